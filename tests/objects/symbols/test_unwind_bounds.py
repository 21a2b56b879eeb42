"""Unwind entries bound the symbols that have no size, and the functions that have no symbol."""

import re

import pytest
from support.elf_builder import NOTYPE, ElfBuilder
from support.frame_builder import FRAMES_AT, eh_frame
from support.objects import names_at, open_object
from support.programs import compile_program
from support.tools import run, tool

from reperf.objects.elf.file import EM_AARCH64, EM_RISCV, EM_X86_64
from reperf.objects.symbols.extent import reached_size


@pytest.fixture
def code(tmp_path):
    entries = {(0x1000, 4): b"", (0x1010, 0x10): b"", (0x1040, 0x10): b"", (0x1060, 0x10): b""}
    builder = ElfBuilder().section(".text", b"\x50" * 0x100, 0x1000)
    builder.section(".eh_frame", eh_frame(entries), FRAMES_AT)
    builder.function("with_entry", 0x1000, 0).function("without", 0x1030, 0, kind=NOTYPE)
    return open_object(builder.function("sized", 0x1060, 0x20).write(tmp_path / "app"))


def test_a_symbol_without_a_size_ends_with_its_entry(code):
    assert code.find_symbols("with_entry") == [("with_entry", 0x1000, 4)]
    assert names_at(code, 0x1003, 0x1004, 0x1010) == ["with_entry", None, None]


def test_one_without_an_entry_ends_where_the_next_entry_starts(code):
    assert names_at(code, 0x103F, 0x1040, 0x1050) == ["without", None, None]


def test_a_size_outranks_an_entry(code):
    assert names_at(code, 0x107F) == ["sized"]


def test_a_nameless_function_has_its_start_and_size(code):
    assert code.function_at(0x1010) == code.function_at(0x101F) == ("", 0x1010, 0x10)
    assert code.function_at(0x1020) is None
    assert code.symbol_at(0x1010) is None


STUBS = """
.globl stub, looping, last
stub: jmp hidden
skipped: ret
looping: jmp 2f
.p2align 4
1: dec %rdi
2: jnz 1b
   ret
.p2align 4
hidden: dec %rdi
   jnz hidden
last: ret
.section .note.GNU-stack,"",@progbits
"""


@pytest.mark.parametrize("how", ["--strip-all", "--discard-all"])
def test_with_no_entries_a_symbol_ends_with_the_code_that_it_reaches(tmp_path, how):
    library = compile_program(tmp_path / "lib.so", STUBS, "-shared", suffix=".s")
    rows = re.findall(r"^(\w+) [tT] (\w+)$", run(tool("nm"), library).stdout, re.MULTILINE)
    run(tool("strip"), how, library)
    code = open_object(library)
    at = {name: code.offset_of(int(address, 16)) for address, name in rows}
    places = at["stub"], at["skipped"], at["stub"] + 16 + 3, at["hidden"], at["last"]
    assert names_at(code, *places) == ["stub", None, "looping", None, "last"]


@pytest.mark.parametrize(
    ("machine", "own", "other"),
    [
        (EM_X86_64, "0f8401000000 c3 e800000000 ffe0", "90 48ffcf c3"),  # je; ret; call; jmp *rax
        (EM_X86_64, "eb01 90 0f0b", "c3"),  # jmp; nop; ud2
        (EM_X86_64, "e301 c3 f4", "c3"),  # jrcxz; ret; hlt
        (EM_X86_64, "e800000000 cc", "cc c3"),  # call; int3
        (EM_AARCH64, "00003ed4 007d20d4", "c0035fd6"),  # brk #0xf000; brk #1000
        (EM_AARCH64, "400000b4 c0035fd6 00023fd6 ffffff17", "c0035fd6"),  # cbz; ret; blr; b
        (EM_AARCH64, "60000036 c0035fd6 1f2003d5 00021fd6", "000400d1"),  # tbz; ret; nop; br
    ],
)
def test_branches_are_followed(machine, own, other):
    assert reached_size(bytes.fromhex(own + other), machine) == len(bytes.fromhex(own))
    assert reached_size(bytes.fromhex(own), EM_RISCV) is None


def test_a_stripped_program_has_the_bounds_of_its_symbols(tmp_path):
    program = compile_program(tmp_path / "app")
    listing = run(tool("nm"), "-S", program).stdout
    rows = re.findall(r"^(\w+) (\w+) T (?:leaf|mid|main)$", listing, re.MULTILINE)
    run(tool("strip"), program)
    code = open_object(program)
    assert len(rows) == 3
    for address, size in rows:
        start, size = code.offset_of(int(address, 16)), int(size, 16)
        assert code.function_at(start + size - 1) == ("", start, size)
