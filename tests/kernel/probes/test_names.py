"""A name stands for the same functions, and each call fires once, however it was compiled."""

import pytest
from support.breakpoints import hits, plan
from support.programs import compile_program
from support.tools import reperf

pytestmark = pytest.mark.heavy

SOURCE = r"""#include <cstdio>
#define KEEP __attribute__((noinline))
namespace geo {
struct Shape { virtual ~Shape() {} long id = 1; };
struct Tag { virtual int label(int) = 0; virtual ~Tag() {} };
struct Rect : Shape, Tag {
    ~Rect() override { puts("~"); }
    int label(int z) override { return printf("%d", z) + 1; }
};
namespace { struct Own : Shape { ~Own() override { puts("own"); } }; }
struct List { List *next; ~List() { puts("l"); delete next; } };
struct Tree { Tree *left; Tree(int n) : left(n ? new Tree(n - 1) : 0) { puts("t"); }
              virtual ~Tree() { puts("~t"); delete left; } };
struct Root {};
struct Mid : virtual Root { KEEP Mid(int q) { printf("%d", q); } };
struct Leaf : Mid { Leaf() : Mid(8) {} };
template <class T> T twice(T v) { puts("2"); return v + v; }
template <class T> struct Box { KEEP void put(T x) { printf("%ld", (long)x); } };
struct V {
    KEEP bool operator<(int k) const { return printf("<%d", k); }
    KEEP int operator()(int k) const { return printf("(%d", k); }
    int open() { return puts("method"); }
};
inline int both(int n) { return printf("%d", n) + 1; }
}
extern "C" KEEP int open() { return puts("C"); }
int main(int c, char **) {
    using namespace geo;
    Tag *volatile tag = new Rect;
    tag->label(c); tag->label(c); delete tag;
    Shape *volatile shape = new Rect;
    delete shape;
    shape = new Own;
    delete shape;
    { Rect rect; Mid mid(c); Leaf leaf; }
    List *volatile list = new List{new List{new List{}}};
    delete list;
    Tree *volatile tree = new Tree(c + 3);
    delete tree;
    twice(c); twice(1.5 * c);
    Box<int>().put(c); Box<long>().put(c);
    V v; (void)(v < c); v(c + 1); v.open(); v.open(); open();
    int (*volatile pointer)(int) = both;
    both(c); pointer(c);
}
"""
CALLS = {
    "geo::Rect::~Rect": 3,
    "geo::Rect::label": 2,
    "geo::Own::~Own": 1,
    "geo::List::~List": 3,
    "geo::Tree::Tree": 5,
    "geo::Tree::~Tree": 5,
    "geo::Mid::Mid": 2,
    "geo::twice": 2,
    "geo::Box::put": 2,
    "geo::Box<int>::put": 1,
    "Box::put": 2,
    "both": 2,
    "open": 1,
    "V::open": 2,
}


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("flag", ["-O0", "-O1", "-O2", "-O3", "-Os"])
def test_each_call_fires_once(tmp_path, compiler, flag):
    program = compile_program(tmp_path / "app", SOURCE, flag, compiler=compiler, suffix=".cc")
    assert dict(zip(CALLS, map(len, hits(program, *CALLS)), strict=True)) == CALLS


def test_variants_and_operators_without_optimization(tmp_path):
    program = compile_program(tmp_path / "app", SOURCE, "-O0", compiler="g++", suffix=".cc")
    found = hits(program, "geo::V::operator< k", "geo::V::operator() k", "geo::Rect::label z")
    assert found == [[(1,)], [(2,)], [(1,), (1,)]]
    assert len(hits(program, "app.cc:7")[0]) == 3
    assert len(plan(program, "geo::Rect::~Rect%return")) == 1
    program = compile_program(tmp_path / "app", SOURCE, "-O0", "-g0", compiler="g++", suffix=".cc")
    assert list(map(len, hits(program, "geo::Rect::~Rect", "geo::Rect::label"))) == [3, 2]


def test_a_return_probe_warns_of_exceptions(tmp_path):
    program = compile_program(tmp_path / "app", SOURCE, "-O0", compiler="g++", suffix=".cc")
    assert "exception" in reperf("probe", "-x", program, "-D", "geo::both%return").stderr
    assert not reperf("probe", "-x", program, "-D", "open%return").stderr
