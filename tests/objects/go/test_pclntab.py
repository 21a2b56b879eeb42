"""A stripped Go program gives what its unstripped twin gives to LLVM and to nm."""

import os
import random
import re

import pytest
from support.go_builder import go_program
from support.objects import linker_flags, names_at, open_object
from support.symbolizers import chains_of, llvm_chains
from support.tools import run, tool

from reperf.base.lists import WordList

SOURCE = """package main

var sink int

func innermost(n int) { sink += n * sink }
func inner(n int)     { innermost(n + 1); sink ^= n }

//go:noinline
func leaf(n int) {
	for ; n > 0; n-- {
		inner(n)
	}
}

func main() { leaf(1000) }
"""


def build(folder, name, *flags, link="", **env):
    (folder / "main.go").write_text(SOURCE)
    env = {"CGO_ENABLED": "0", "GOFLAGS": "", "GO111MODULE": "off", **env}
    command = (tool("go"), "build", *flags, f"-ldflags={link}", "-o", name, "main.go")
    run(*command, cwd=folder, env=env)
    return folder / name


def stripped(program):
    copy = program.with_name("stripped")
    run(tool("strip"), program, "-o", copy)
    return copy


def functions_of(program):
    """The address and size of each function of the program, and of some of the runtime."""
    listing = run(tool("llvm-nm-19"), "-S", program).stdout
    rows = re.findall(r"^(\w+) (\w+) [tT] (main\.\w+|runtime\.gc[A-Z]\w+)$", listing, re.MULTILINE)
    return {name: (int(at, 16), int(size, 16)) for at, size, name in rows if int(size, 16)}


def assert_equals_twin(program, twin):
    code, functions = open_object(program), functions_of(twin)
    for name, (address, _) in functions.items():
        symbol = code.symbol_at(code.offset_of(address))
        assert symbol[:2] == (name, code.offset_of(address))
    leaf, size = functions["main.leaf"]
    addresses = [*range(leaf, leaf + size - 16), *(at + n // 3 for at, n in functions.values())]
    ours = chains_of(code.inline_chains(WordList(map(code.offset_of, addresses)), True))
    names = [[level.name for level in chain] for chain in ours]
    assert ["main.innermost", "main.inner", "main.leaf"] in names
    theirs = llvm_chains(twin, addresses)
    for found, expected in zip(ours, theirs, strict=True):
        if not expected[0].line:  # Go 1.16's DWARF omits the end of a function
            continue
        assert [(level.name, level.line) for level in found] == [
            (level.name, level.line) for level in expected
        ]
        assert os.path.basename(found[0].file) == os.path.basename(expected[0].file)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("go"), "app")


def test_names_lines_and_inlines(program):
    assert_equals_twin(stripped(program), program)


def test_a_program_without_section_headers(program):
    run(tool("llvm-strip-19"), "--strip-sections", program, "-o", program.with_name("bare"))
    assert_equals_twin(program.with_name("bare"), program)


def test_a_program_with_symbols_but_no_dwarf_has_lines(program):
    assert_equals_twin(build(program.parent, "no-dwarf", link="-w"), program)


@pytest.mark.heavy
def test_a_pie_whose_pointers_are_only_in_its_relocations(tmp_path):
    """lld also merges the table into a section that holds other things."""
    link = f"-linkmode=external -extld=gcc -extldflags '{' '.join(linker_flags('lld'))}'"
    program = build(tmp_path, "app", "-buildmode=pie", link=link, CGO_ENABLED="1")
    assert_equals_twin(stripped(program), program)


@pytest.mark.parametrize(("bits", "big_endian"), [(64, False), (32, False), (64, True)])
@pytest.mark.parametrize("version", [16, 18, 20])
def test_each_layout_of_the_table(tmp_path, version, bits, big_endian):
    (tmp_path / "app").write_bytes(go_program(version, bits, big_endian))
    code = open_object(tmp_path / "app")
    assert names_at(code, 0xFFF, 0x1000, 0x100F, 0x1010) == [None, "main.f", "main.f", None]
    outer, inlined = ("main.f", "f.go", 10, 0), ("main.g", "f.go", 20, 0)
    chains = chains_of(code.inline_chains(WordList([0x1007, 0x1008, 0x1010]), True))
    assert chains == [[outer], [inlined, outer], []]
    start_lines = {"main.f": 7, "main.g": 17} if version == 20 else {}
    assert code.go_start_lines(WordList([0x1008, 0x1010])) == start_lines


def test_a_wrapper_does_not_lend_its_start_line_to_its_namesake(tmp_path):
    (tmp_path / "app").write_bytes(go_program(20, 64, False, wrapped=True))
    lines = open_object(tmp_path / "app").go_start_lines(WordList([0x1008, 0x1000]))
    assert lines == {"main.g": 17}


def test_a_damaged_table_costs_only_names(tmp_path, caplog):
    chance = random.Random(1)
    for _ in range(200):
        data = bytearray(go_program(chance.choice([16, 18, 20]), 64, False))
        for _ in range(3):
            data[0x2000 + chance.randrange(240)] = chance.choice([0, 1, 0x80, 0xFF])
        (tmp_path / "app").write_bytes(data)
        code = open_object(tmp_path / "app")
        names_at(code, 0x1000, 0x100F)
        code.inline_chains(WordList([0x1000, 0x100F]), True)
        code.go_start_lines(WordList([0x1000, 0x100F]))
    assert any("no Go names" in message for message in caplog.messages)
