"""What the recorder learns from a JIT's code in its process. Here that is the test's own."""

import ctypes
import mmap
import os
from pathlib import Path

import pytest
from support.frame_builder import assembled
from support.programs import compile_program, symbol_addresses
from support.recording import running, wait_until
from support.traced import x86_only

from reperf.live.running_code import MOST_SEARCHES, RunningCode
from reperf.objects.identity import ProcessLife
from reperf.unwind.arch import X86_64

pytestmark = x86_only

OWN = ProcessLife(os.getpid(), 0, 0.0)
MAP_FIXED = 0x10
LEAF = "inc %eax; here: inc %eax; ret"
FRAMED = "push %rbp; mov %rsp, %rbp; here: dec %eax; leave; ret"


class Jit:
    def __init__(self, folder):
        self.folder, self.code = folder, RunningCode()
        self.memory = mmap.mmap(-1, 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
        self.start = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))

    def write(self, source, offset):
        """Starts a round, with the label `here` at `offset`. Gives its address."""
        code, labels = assembled(self.folder, source, at=0)
        start = offset - labels["here"]
        self.memory[start : start + len(code)] = code
        self.code.start_round()
        return self.start + offset

    def lose_second_page(self):
        """A page past the end of a file cannot be read, and unlike a gap it is not used again."""
        with open(self.folder / "empty", "wb+") as empty:
            flags = mmap.MAP_SHARED | MAP_FIXED
            hole = ctypes.c_void_p(self.start + mmap.PAGESIZE)
            ctypes.CDLL(None).mmap(
                hole, mmap.PAGESIZE, mmap.PROT_READ, flags, empty.fileno(), ctypes.c_long(0)
            )

    def frame_size(self, source, offset=0x100, exact=True):
        """The CFA less the stack pointer, or None if the frame pointer is to be followed."""
        return size_of(self.code.shape_at(OWN, self.write(source, offset) - (not exact), exact))


def size_of(shape):
    return shape.cfa_offset if shape and shape.cfa_register == X86_64.stack_pointer else None


@pytest.fixture
def jit(tmp_path):
    return Jit(tmp_path)


SAMPLED = {
    "leaf": (LEAF, 8),
    "body": (FRAMED, None),
    "prologue": ("push %rbp; here: mov %rsp, %rbp; ud2", 16),
    ".NET's prologue": ("push %rbp; push %r15; sub $8, %rsp; here: lea 16(%rsp), %rbp; ud2", 32),
    "HotSpot's prologue": (
        "mov %rbp, 32(%rsp); {load} mov %rsp, %rbp; here: add $32, %rbp; ud2",
        48,
    ),
    "epilogue": ("push %rbp; mov %rsp, %rbp; pop %rbp; here: ret", 8),
    "calls": ("sub $24, %rsp; here: call *%rax; add $24, %rsp; ret", 32),
    "entry": ("here: sub $24, %rsp; call *%rax; add $24, %rsp; ret", 8),
    "the next leaf": ("here: push %rax; call *%rax; pop %rax; call *%rax; ret", None),
    "a buffer": ("here: lea 16(%rsp), %rbp; call *%rax; add $64, %rsp; pop %rbp; ret", 80),
    "a buffer, and no return": ("nop; here: lea 16(%rsp), %rbp; ud2", None),
    "LuaJIT's exit": ("here: push %rbp; lea 64(%rsp), %rbp; ud2", None),
    "paths differ": ("here: jz 1f; leave; ud2; 1: ret", None),
    "zeros": ("here: inc %eax; .short 0; ret", None),
    "tail call": ("here: mov (%rbp), %rbp; add $32, %rsp; push %rbp; mov %rsp, %rbp; ud2", None),
    ".NET's dispatch": ("here: mov 16(%rax), %rax; pop %rdx; jmp *%rax", 16),
    "HotSpot's dispatch": ("here: mov 456(%rax), %rbx; jmp *64(%rbx)", 8),
    "a jump table": ("here: mov (%rcx,%rdx,8), %rax; jmp *%rax", None),
}
AFTER_A_CALL = {
    "no record": ("add $24, %rsp; ret", 32),
    "a record": ("leave; ret", None),
    "other data": ("mov 5(%rbp), %eax; pop %rbx; pop %rbp; ret", 24),
    "the next prologue": ("push %rbp; mov %rsp, %rbp; leave; ret", None),
    "the next leaf": ("inc %eax; ret", None),
    "a local subroutine": ("mov -64(%rbp), %r13; add $8, %rsp; ret", None),
}


@pytest.mark.parametrize(("source", "size"), SAMPLED.values(), ids=SAMPLED)
def test_a_sampled_function_shows_its_frame(jit, source, size):
    assert jit.frame_size(source) == size


@pytest.mark.parametrize(("after", "size"), AFTER_A_CALL.values(), ids=AFTER_A_CALL)
def test_a_caller_shows_it_too(jit, after, size):
    assert jit.frame_size(f"call *%rax; here: {after}", exact=False) == size


def test_a_leaf_may_end_where_the_memory_does(jit):
    jit.lose_second_page()
    assert jit.frame_size("here: inc %eax; ret", offset=mmap.PAGESIZE - 3) == 8


def test_code_that_replaces_sampled_code_is_not_trusted_with_older_samples(jit):
    assert jit.frame_size(FRAMED) is None
    assert jit.frame_size(LEAF) is None
    assert jit.frame_size(LEAF) == 8  # it has been there for a whole round


def test_nor_is_the_next_new_code_of_that_process(jit):
    jit.frame_size(FRAMED)
    jit.frame_size(LEAF)
    assert jit.frame_size(LEAF, offset=mmap.PAGESIZE + 0x100) is None


def test_nor_is_what_was_last_seen_of_code_that_is_gone(jit):
    jit.frame_size(FRAMED)
    jit.frame_size(LEAF)
    address = jit.write(LEAF, mmap.PAGESIZE + 0x100)
    jit.code.shape_at(OWN, address, True)
    jit.lose_second_page()
    jit.code.start_round()
    assert size_of(jit.code.shape_at(OWN, address, True)) is None


def test_code_that_was_unmapped_names_no_frame_of_what_ran_there_next(jit):
    address = jit.write(LEAF, mmap.PAGESIZE + 0x100)
    assert size_of(jit.code.shape_at(OWN, address, True)) == 8
    jit.lose_second_page()
    jit.code.start_round()
    assert size_of(jit.code.shape_at(OWN, address, True)) is None


def test_code_that_stays_is_trusted_while_its_neighbour_is_replaced(jit):
    address = jit.write(LEAF, 0x200)
    jit.frame_size(FRAMED)
    assert jit.frame_size(LEAF) is None
    assert size_of(jit.code.shape_at(OWN, address, True)) == 8


def test_a_patched_call_is_no_replacement(jit):
    for target in (".+0x1000", ".-0x1000"):
        assert jit.frame_size(f"call {target}; here: pop %rax; ret", exact=False) == 16
    assert jit.frame_size(LEAF, offset=0x200) == 8


def test_changed_code_is_trusted_if_its_frame_is_as_before(jit):
    assert jit.frame_size(LEAF) == 8
    assert jit.frame_size("here: dec %eax; ret") == 8


def test_a_frame_changes_with_an_epilogue_far_from_the_sample(jit):
    for size in (8, 24):
        assert jit.frame_size(f"here: .fill 500, 1, 0x90; add ${size}, %rsp; ret") == size + 8


def test_a_return_address_that_follows_no_call_shows_nothing(jit):
    assert jit.frame_size("add $32, %rsp; here: pop %rbp; ret", exact=False) is None


def test_addresses_past_a_rounds_limit_wait_for_the_next(jit):
    first = jit.write(f"here: .fill {MOST_SEARCHES + 1}, 1, 0x90; ret", 0x100)
    addresses = range(first, first + MOST_SEARCHES + 1)
    for last in (None, 8):
        sizes = [size_of(jit.code.shape_at(OWN, address, True)) for address in addresses]
        assert sizes == [8] * MOST_SEARCHES + [last]
        jit.code.start_round()


def test_code_that_is_added_beside_sampled_code_is_trusted(jit):
    jit.frame_size(FRAMED)
    assert jit.frame_size(LEAF, offset=0x200) == 8


LEAVES_A_THREAD = r"""
#include <pthread.h>
#include <unistd.h>
void *idle(void *unused) { char byte; write(1, "\n", 1); _exit(read(0, &byte, 1)); }
__asm__(".globl leaf; leaf: inc %eax; ret");
int main(void) { pthread_t thread; pthread_create(&thread, 0, idle, 0); pthread_exit(0); }
"""


def test_a_process_is_read_after_its_first_thread_and_remembered_after_its_last(tmp_path):
    program = compile_program(tmp_path / "app", LEAVES_A_THREAD, "-pthread", "-no-pie")
    address = symbol_addresses(program)["leaf"]
    code = RunningCode()
    with running(program) as process:
        wait_until(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text())
        life = ProcessLife(process.pid, 0, 0.0)
        assert size_of(code.shape_at(life, address, True)) == 8
    code.start_round()
    assert size_of(code.shape_at(life, address, True)) == 8
    assert code.shape_at(life._replace(since=1), address, True) is None


def test_a_refusal_does_not_hold_for_the_next_process_with_that_pid(jit, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    address = jit.write(LEAF, 0x100)
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        assert jit.code.shape_at(OWN, address, True) is None
    jit.code.start_round()
    assert jit.code.shape_at(OWN, address, True) is None
    assert size_of(jit.code.shape_at(OWN._replace(since=1), address, True)) == 8
