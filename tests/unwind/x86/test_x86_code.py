"""Reading x86 code, judged by objdump and by the compiler's own unwind tables."""

import re
from collections import Counter, deque

import pytest
from support.tools import run, tool

from reperf.dwarf.cfi.rules import RuleSet
from reperf.dwarf.cfi.table import CfiTable
from reperf.objects.elf.file import ElfFile
from reperf.objects.elf.unwind_sections import eh_frame_index
from reperf.unwind.arch import I386, X86_64
from reperf.unwind.code_reader import CodeReader
from reperf.unwind.x86.code import ReturnSearch
from reperf.unwind.x86.entry import EntrySearch
from reperf.unwind.x86.instructions import Decoder

NOT_RUN_PAST = r"hlt|ud2|int3|iret|pusha|popa|sysenter|\(bad\)|%[c-gs]s$"


@pytest.fixture(scope="module", params=[X86_64, I386], ids=lambda arch: arch.name)
def loader(request):
    """The dynamic loader has both compiled and vector code. Gives each instruction's address."""
    arch = request.param
    name = "ld-linux-x86-64.so.2" if arch is X86_64 else "ld-linux.so.2"
    path = run(tool("gcc"), f"-m{8 * arch.word_size}", f"-print-file-name={name}").stdout.strip()
    text = run(tool("objdump"), "-d", "-j", ".text", "--insn-width=15", path).stdout
    lines = re.findall(r"^ *(\w+):\t([\w ]+)\t(.*)", text, re.MULTILINE)
    return arch, ElfFile.open(path), [(int(at, 16), code.split(), text) for at, code, text in lines]


@pytest.mark.heavy
def test_lengths_equal_objdumps(loader):
    arch, elf, instructions = loader
    decoder = Decoder(CodeReader(elf, deque()), arch.word_size)
    assert len(instructions) > 10_000
    for address, code, text in instructions:
        if not re.search(NOT_RUN_PAST, text.strip()):
            offset = elf.file_offset(address)
            assert decoder.decode(offset), text
            assert decoder.end - offset == len(code), text


@pytest.mark.heavy
def test_frames_equal_the_compilers(loader):
    arch, elf, instructions = loader
    index, rules = eh_frame_index(elf), RuleSet()
    table, search = CfiTable(index, rules), ReturnSearch(CodeReader(elf, deque()), arch)
    agrees = Counter()
    for address, _, text in instructions:
        rule, fde, offset = table.rule_at(address), index.find(address), elf.file_offset(address)
        is_padding = re.search(r"nop|xchg +%ax,%ax|lea +0x0\(%e[sd]i", text)
        if rule < 0 or rules.column(rule) != arch.stack_pointer or is_padding:
            continue
        if rules.operand(rule) < 0:  # glibc's own i386 assembly has such wrong rules
            continue
        start, end = (offset - address + bound[fde] for bound in (index.starts, index.ends))
        shape = search.shape_at(offset, True, start, end, False, 4000)
        if shape and shape.cfa_register == arch.stack_pointer:
            agrees[shape.cfa_offset == rules.operand(rule)] += 1
    assert agrees[True] > 2000
    assert agrees[False] < agrees[True] / 200


@pytest.mark.heavy
@pytest.mark.parametrize("loader", [X86_64], ids=["x86_64"], indirect=True)
def test_frames_at_calls_equal_the_compilers_by_the_code_from_the_entry(loader):
    arch, elf, instructions = loader
    index, rules, reader = eh_frame_index(elf), RuleSet(), CodeReader(elf, deque())
    table, search = CfiTable(index, rules), EntrySearch(reader, arch)
    agrees = Counter()
    for address in (address for address, _, text in instructions if text.startswith("call")):
        rule, fde, offset = table.rule_at(address), index.find(address), elf.file_offset(address)
        if rule < 0 or rules.column(rule) != arch.stack_pointer or rules.operand(rule) <= 0:
            continue
        if rules.operand(table.rule_at(index.starts[fde])) != arch.word_size:  # a cold part
            continue
        start, end = (offset - address + bound[fde] for bound in (index.starts, index.ends))
        if shape := search.shape_at(offset, start, end):
            agrees[shape[:2] == (arch.stack_pointer, rules.operand(rule))] += 1
    assert agrees[True] > 500
    assert agrees[False] < agrees[True] / 200
