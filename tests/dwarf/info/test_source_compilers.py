"""What real compilers and linkers write, beside what other symbolizers make of it."""

import logging
import shutil

import pytest
from support import symbolizers
from support.inlining_programs import CPP, compile_go, compile_rust
from support.programs import compile_program
from support.symbolizers import EQUAL, QUALIFIED, debug_info, our_chains, seeded_addresses
from support.tools import run, tool, unavailable

from reperf.objects.elf.file import ElfFile

HEADER = r"""
#define INLINE static inline __attribute__((always_inline))
extern volatile unsigned sink;
INLINE void inner(unsigned n) { for (unsigned i = 0; i < n; i++) sink += i; }
INLINE void outer(unsigned n) {
    inner(n);
    if (__builtin_expect(sink == 7, 0)) __builtin_trap();
    inner(n + sink);
}
"""
MAIN = r"""
#include "spin.h"
volatile unsigned sink;
void other(unsigned n);
__attribute__((noinline)) void first(unsigned n) { outer(n); sink++; }
int main(int argc, char **argv) { first(argc); other(argc); outer(3 * argc); return 0; }
"""
OTHER = r"""
#include "spin.h"
__attribute__((noinline)) static void second(unsigned n) { sink--; outer(n); }
void other(unsigned n) { second(n); outer(n + 1); second(sink); }
"""
CHAINS = {
    ("inner", "outer", "first"),
    ("inner", "outer", "second"),
    ("inner", "outer", "main"),
}


def build(folder, compiler, *flags, other_flags=(), other=OTHER, name="app"):
    """Two units that share a header. They need no C library, so any target will do."""
    for file, text in (("spin.h", HEADER), ("main.c", MAIN), ("other.c", other)):
        (folder / file).write_text(text)
    command = (tool(compiler), "-O2", "-g", *flags)
    run(*command, "-c", "main.c", "-o", f"{name}-main.o", cwd=folder)
    run(*command, *other_flags, "-c", "other.c", "-o", f"{name}-other.o", cwd=folder)
    objects = (f"{name}-main.o", f"{name}-other.o")
    run(*command, "-nostdlib", "-Wl,-e,main", *objects, "-o", name, cwd=folder)
    return folder / name


def all_chains(binary):
    return our_chains(debug_info(binary), sorted(seeded_addresses(binary, 5000)))


def name_chains(chains):
    return {tuple(level.name for level in chain) for chain in chains}


def verdicts_of_llvm(binary, count=5000):
    addresses = seeded_addresses(binary, count)
    ours = our_chains(debug_info(binary), addresses)
    verdicts, differences = symbolizers.compare(
        addresses, ours, symbolizers.llvm_chains(binary, addresses)
    )
    assert not differences[:3]
    assert any(len(chain) > 1 for chain in ours)
    return set(verdicts)


LLD = "-fuse-ld=lld-19"
VARIANTS = {
    "gcc 2": ("gcc", "-gdwarf-2"),
    "gcc 3": ("gcc", "-gdwarf-3", "-ffunction-sections"),
    "gcc 4": ("gcc", "-gdwarf-4"),
    "gcc 5": ("gcc", "-gdwarf-5"),
    "gcc 4, 64-bit offsets": ("gcc", "-gdwarf-4", "-gdwarf64"),
    "gcc 5, 64-bit offsets": ("gcc", "-gdwarf-5", "-gdwarf64", "-gno-as-loc-support"),
    "gcc lto": ("gcc", "-flto"),
    "gcc i386": ("gcc", "-m32"),
    "gcc lines only": ("gcc", "-g1"),
    "clang 2": ("clang-19", "-gdwarf-2"),
    "clang 4": ("clang-19", "-gdwarf-4", "-ffunction-sections"),
    "clang 5": ("clang-19", "-gdwarf-5", "-ffunction-sections", "-fdebug-info-for-profiling"),
    "clang 5, 64-bit offsets": ("clang-19", "-gdwarf-5", "-gdwarf64"),
    "clang lto": ("clang-19", "-flto", LLD),
    "clang thin lto": ("clang-19", "-flto=thin", LLD),
    "clang lines only": ("clang-19", "-gline-tables-only"),
    "big-endian 64-bit": ("clang-19", "--target=s390x-linux-gnu", LLD),
    "big-endian 32-bit": ("clang-19", "--target=powerpc-linux-gnu", "-gdwarf-4", LLD),
    "thumb": ("clang-19", "--target=thumbv7-linux-gnueabihf", LLD),
    "riscv": ("clang-19", "--target=riscv64-linux-gnu", LLD),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_chains_equal_llvm_symbolizers(tmp_path, variant):
    binary = build(tmp_path, *VARIANTS[variant])
    assert verdicts_of_llvm(binary) == {EQUAL}
    assert name_chains(all_chains(binary)) >= CHAINS


@pytest.mark.parametrize("other", ["-gdwarf-5", "-gdwarf64"])
def test_each_unit_is_read_by_its_own_version_and_offset_size(tmp_path, other):
    flags = ("-ffunction-sections", "-gdwarf-2")
    binary = build(tmp_path, "gcc", *flags, other_flags=("-gdwarf-5", other))
    assert verdicts_of_llvm(binary) == {EQUAL}
    assert name_chains(all_chains(binary)) >= CHAINS


@pytest.mark.parametrize("codec", ["zlib", "zlib-gnu"])
def test_compression_changes_no_chain(tmp_path, codec):
    binary = build(tmp_path, "gcc")
    expected = all_chains(binary)
    run(tool("objcopy"), f"--compress-debug-sections={codec}", binary)
    assert ElfFile.open(binary).section(".debug_info").compressed
    assert all_chains(binary) == expected


def test_units_that_the_list_of_ranges_omits_are_found(tmp_path):
    binary = build(tmp_path, "clang-19", other_flags=["-gdwarf-aranges"])
    assert ElfFile.open(binary).has_data(".debug_aranges")
    assert name_chains(all_chains(binary)) >= CHAINS


def test_discriminators_are_kept(tmp_path):
    chains = all_chains(build(tmp_path, "clang-19", "-fdebug-info-for-profiling"))
    assert any(chain[0].discriminator for chain in chains if chain)


def test_names_alone_need_no_line_table(tmp_path):
    binary = build(tmp_path, "gcc")
    expected = name_chains(all_chains(binary))
    (tmp_path / "junk").write_bytes(b"\xff" * 7)
    run(tool("objcopy"), f"--update-section=.debug_line={tmp_path / 'junk'}", binary)
    chains = our_chains(debug_info(binary), seeded_addresses(binary, 5000), lines=False)
    assert name_chains(chains) - {()} == expected - {(), ("",)}


def test_an_unlinked_object_has_no_sites(tmp_path):
    build(tmp_path, "gcc")
    assert our_chains(debug_info(tmp_path / "app-main.o"), range(64)) == [[]] * 64


# Long enough to cover the live code, once the linker has moved it to address 0.
DEAD_FIRST = (
    '#include "spin.h"\n'
    'INLINE void filler(void) { __asm__(".fill 30000, 1, 0x90"); }\n'
    "void dead(unsigned n) { outer(n); filler(); outer(n); }\n"
    + OTHER.replace('#include "spin.h"', "")
    + "void dead_too(unsigned n) { outer(n + 2); filler(); }\n"
)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld-19", "mold"])
@pytest.mark.parametrize("compiler", [("gcc", "-gdwarf-4"), ("gcc", "-g"), ("clang-19", "-g")])
def test_discarded_code_never_matches(tmp_path, compiler, linker):
    choice = f"-fuse-ld={linker.removesuffix('-19')}"
    (tmp_path / f"ld.{linker.removesuffix('-19')}").symlink_to(tool(f"ld.{linker}"))
    flags = ("-ffunction-sections", "-Wl,--gc-sections", f"-B{tmp_path}", choice, "-pie", "-fPIE")
    binary = build(tmp_path, *compiler, *flags, other=DEAD_FIRST)
    chains = our_chains(debug_info(binary), range(0x3000))
    levels = {level for chain in chains for level in chain}
    assert name_chains(chains) >= CHAINS
    assert not {level.name for level in levels} & {"dead", "dead_too", "filler"}
    assert {level.line for level in levels if level.file.endswith("other.c")} <= {0, 6, 7}


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("main_is_first", [True, False])
def test_functions_in_a_section_that_gold_discarded_never_match(tmp_path, version, main_is_first):
    dead = "".join(f"void dead{n}(unsigned n) {{ inner(n + {n}); }}\n" for n in range(80))
    main = "volatile unsigned sink; int main(int n, char **words) { outer(n); outer(sink); }\n"
    source = HEADER + (main + dead if main_is_first else dead + main)
    flags = (version, "-fuse-ld=gold", "-Wl,--gc-sections", "-pie", "-fPIE")
    chains = all_chains(compile_program(tmp_path / "app", source, *flags))
    assert ("inner", "outer", "main") in name_chains(chains)
    assert {chain[-1].name for chain in chains if chain} == {"main"}


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_split_units_give_the_chains_of_the_whole_build(tmp_path, compiler, version, caplog):
    flags = (version, "-ffunction-sections")
    expected = all_chains(build(tmp_path, compiler, *flags, name="whole"))
    binary = build(tmp_path, compiler, *flags, "-gsplit-dwarf")
    assert name_chains(expected) >= CHAINS
    assert all_chains(binary) == expected

    pieces = list(tmp_path.glob("*.dwo"))
    packer = tool("dwp" if version == "-gdwarf-4" else "llvm-dwp-19")
    run(packer, *pieces, "-o", f"{binary}.dwp", timeout=20)
    for piece in pieces:
        piece.unlink()
    assert all_chains(binary) == expected
    assert not caplog.records


def test_split_files_from_another_build_cost_only_the_inline_frames(tmp_path, caplog):
    binary = build(tmp_path, "gcc", "-gsplit-dwarf")
    expected = [chain[0][1:] for chain in all_chains(binary) if chain]
    shutil.copy(binary, tmp_path / "old")
    build(tmp_path, "gcc", "-gsplit-dwarf", "-O1", "-Dinner=renamed")
    chains = all_chains(tmp_path / "old")
    assert name_chains(chains) <= {(), ("",)}
    assert [chain[0][1:] for chain in chains if chain] == expected
    (warning,) = caplog.get_records("call")
    assert ".dwo files are missing or from another build" in warning.getMessage()


@pytest.fixture(params=[[], ["--dwarf-5"]], ids=["altlink", "sup"])
def after_dwz(request, tmp_path):
    """A binary whose inline functions moved to a shared file, and its chains from before."""
    binary, twin = build(tmp_path, "gcc"), build(tmp_path, "gcc", "-Dsecond=third", name="twin")
    before = all_chains(binary)
    run(tool("dwz"), *request.param, "-m", tmp_path / "common.debug", binary, twin)
    return binary, before


def test_dwz_changes_no_chain(after_dwz):
    binary, before = after_dwz
    assert all_chains(binary) == before


@pytest.mark.parametrize("after_dwz", [[]], indirect=True)
def test_dwz_chains_equal_eu_addr2lines(after_dwz):
    binary, _ = after_dwz
    addresses = seeded_addresses(binary, 5000)
    ours = our_chains(debug_info(binary), addresses)
    pairs = zip(ours, symbolizers.elfutils_chains(binary, addresses), strict=True)
    in_functions = [(mine, other) for mine, other in pairs if mine and mine[-1].name]
    assert {symbolizers.verdict(*pair, discriminators=False) for pair in in_functions} == {EQUAL}


def test_without_the_dwz_file_lines_stay_and_one_warning_names_it(after_dwz, caplog):
    binary, before = after_dwz
    (binary.parent / "common.debug").unlink()
    chains = all_chains(binary)
    assert [chain[0].line for chain in chains if chain] == [c[0].line for c in before if c]
    assert max(map(len, chains)) == 1
    (warning,) = caplog.get_records("call")
    assert warning.levelno == logging.WARNING
    assert "common.debug" in warning.getMessage()


SCOPES = r"""
#define INLINE inline __attribute__((always_inline))
#define SPIN { for (int i = 0; i < n; i++) sink += i; }
volatile unsigned sink;
struct InTypeUnit { int a, b; } shared;
namespace a { namespace { struct F { INLINE void operator()(int n) const SPIN }; } }
namespace b { namespace { struct F { struct G; }; struct F::G { INLINE void operator()(int n); }; }
INLINE void F::G::operator()(int n) SPIN
static INLINE void helper(int n) SPIN
template <class T> static void __attribute__((noinline)) run(T k) {
    a::F()(k); F::G()(k); helper(k);
    [](int n) __attribute__((always_inline)) SPIN (k);
} }
int main(int argc, char **) { b::run(argc); }
"""


@pytest.mark.parametrize(
    "flags", ["", "-flto", "-fdebug-types-section", "-gsplit-dwarf -fdebug-types-section"]
)
def test_functions_without_a_linkage_name_get_their_scopes(tmp_path, flags):
    binary = compile_program(tmp_path / "app", SCOPES, *flags.split(), compiler="g++", suffix=".cc")
    assert {chain[0].name for chain in all_chains(binary) if len(chain) > 1} == {
        "a::(anonymous namespace)::F::operator()",
        "b::(anonymous namespace)::F::G::operator()",
        "b::helper",
        "b::run<int>()::{lambda}::operator()",
    }


def libc_debug_file():
    libc = run(tool("gcc"), "-print-file-name=libc.so.6").stdout.strip()
    path = symbolizers.system_debug_file(libc)
    return path if path.exists() else unavailable("libc6-dbg is not installed")


REAL_PROGRAMS = {
    "libc": lambda output: libc_debug_file(),
    "c++": lambda output: compile_program(output, CPP, compiler="g++", suffix=".cc"),
    "rust": compile_rust,
    "go": compile_go,
}


@pytest.mark.heavy
@pytest.mark.parametrize("program", REAL_PROGRAMS)
def test_real_programs_equal_llvm_symbolizers(tmp_path, program):
    assert verdicts_of_llvm(REAL_PROGRAMS[program](tmp_path / "app"), 3000) <= {EQUAL, QUALIFIED}


@pytest.mark.parametrize("flags", [("gcc",), ("gcc", "-gsplit-dwarf"), ("clang-19",)])
def test_every_inlined_copy_and_every_copy_of_a_line_is_found(tmp_path, flags):
    info = debug_info(build(tmp_path, *flags))
    hosts = ["first", "main", "other", "second"]

    def copies_of(file, line):
        lines = info.copies_of_lines(file, line, line).values()
        return list({each.call: each for found in lines for each in found}.values())

    def hosts_of(scopes):
        addresses = [scope.address for scope in scopes]
        return sorted(chain[-1].name for chain in our_chains(info, addresses))

    assert hosts_of(info.inlined_copies("outer")) == hosts
    assert hosts_of(info.inlined_copies("inner")) == sorted(hosts * 2)
    assert hosts_of(copies_of("spin.h", 7)) == hosts
    assert hosts_of(copies_of(str(tmp_path / "other.c"), 3)) == ["second"]
    assert copies_of("pin.h", 7) == copies_of("spin.h", 99) == []
    assert info.inlined_copies("first") == []
