"""Instruction boundaries and branch targets, beside llvm-objdump's."""

import re

import pytest
from support.elf_builder import ElfBuilder
from support.objects import JitDumpBuilder, open_object
from support.programs import compile_program
from support.tools import run, tool

from reperf.errors import ReperfError
from reperf.objects.disassembly import Disassembler
from reperf.objects.identity import ObjectKind
from reperf.objects.instruction_sets import Flow

pytestmark = pytest.mark.heavy

PROGRAM = """
volatile unsigned sink;
#if defined(__arm__)
__attribute__((target("arm")))
#endif
__attribute__((noinline)) void leaf(unsigned n) { while (n--) sink += 0x12345678; }
int main(int n, char **words) { while (sink < 0x87654321) leaf(n); return sink; }
"""
TARGETS = ["x86_64", "i386", "aarch64", "aarch64_be", "thumbv6t2", "thumbv7", "riscv64", "s390x"]


def disassemble(path, name, sampled=(), kind=ObjectKind.FILE, **options):
    code = open_object(path, kind=kind)
    (symbol,) = code.find_symbols(name)
    return Disassembler(code, **options).function(symbol.offset, symbol.size, sampled)


def objdump(path, name):
    code = open_object(path)
    (symbol,) = code.find_symbols(name)
    start = code.link_address(symbol.offset)
    span = (f"--start-address={start}", f"--stop-address={start + symbol.size}")
    text = run(tool("llvm-objdump-19"), "-dz", "--no-show-raw-insn", *span, path).stdout
    return {int(at, 16): rest for at, rest in re.findall(r"^ +([0-9a-f]+):\s+(.*)", text, re.M)}


@pytest.mark.parametrize("target", TARGETS)
def test_every_architecture_agrees_with_objdump(tmp_path, target):
    flags = (f"--target={target}-linux-gnu{'eabi' * ('thumb' in target)}", "-fuse-ld=lld-19")
    flags += ("-nostdlib", "-Wl,-e,main", "-fno-unroll-loops")
    app = compile_program(tmp_path / "app", PROGRAM, *flags, compiler="clang-19")
    for name in ("main", "leaf"):
        ours, theirs = disassemble(app, name), objdump(app, name)
        assert [row.address for row in ours] == list(theirs)
        branches = [
            (row, found) for row in ours if (found := re.search(r"(?<!# )\b(\w+) <", row.text))
        ]
        assert branches
        for row, found in branches:
            assert f"0x{found[1]}" in theirs[row.address]
        for row in ours:
            assert row.text.startswith(".word") == theirs[row.address].count(".word")
    assert any(row.text.endswith(" <leaf>") for row in disassemble(app, "main"))
    assert {row.flow for row in disassemble(app, "main") if "<leaf>" in row.text} == {Flow.CALL}
    assert {row.flow for row in disassemble(app, "leaf")} >= {Flow.NEXT, Flow.JUMP, Flow.RETURN}


def holding(tmp_path, code, machine=62, bits=64, thumb=False):
    elf = ElfBuilder(machine=machine, bits=bits).section(".text", code, 0x1000)
    return elf.function("f", 0x1000 + thumb, len(code)).write(tmp_path / "app")


def test_thumb_is_known_without_mapping_symbols(tmp_path):
    app = holding(tmp_path, bytes.fromhex("0130 7047"), machine=40, bits=32, thumb=True)
    assert [row.text for row in disassemble(app, "f")] == ["adds   r0, #1", "bx     lr"]


@pytest.mark.parametrize(
    ("machine", "code", "expected"),
    [
        (62, "48c7c0d8ffffff", "movq   $-40, %rax"),
        (62, "b8d8ffffff", "movl   $-40, %eax"),
        (62, "4883f8d8", "cmpq   $-40, %rax"),
        (62, "4883e0f0", "andq   $-16, %rax"),
        (62, "48c745d8d8ffffff", "movq   $-40, -0x28(%rbp)"),
        (62, "48b8d8ffffff00000000", "movabsq $0xffffffd8, %rax"),
        (62, "48b8abaaaaaaaaaaaaaa", "movabsq $0xaaaaaaaaaaaaaaab, %rax"),
        (183, "e0048092", "mov    x0, #-40"),
        (243, "130581fd", "addi   a0, sp, -40"),
    ],
)
def test_a_small_negative_immediate_has_its_sign(tmp_path, machine, code, expected):
    app = holding(tmp_path, bytes.fromhex(code), machine)
    assert disassemble(app, "f")[0].text == expected
    assert ("-40" in disassemble(app, "f", intel_syntax=True)[0].text) == ("-40" in expected)


def test_both_x86_syntaxes_name_what_an_operand_points_at(tmp_path):
    app = holding(tmp_path, bytes.fromhex("488d05f9ffffff"))
    (att,), (intel,) = disassemble(app, "f"), disassemble(app, "f", intel_syntax=True)
    assert att.text == "leaq   -7(%rip), %rax        # 1000 <f>"
    assert intel.text == "lea    rax, [rip - 7]        # 1000 <f>"


def test_vector_instructions_newer_than_capstone_keep_their_length(tmp_path):
    source = """
        .type f, @function
        f: vaddph 0x12345(%rax,%rbx), %zmm1, %zmm2
        vcmpph $1, 64(%rax), %zmm1, %k1
        tdpbssd %tmm1, %tmm2, %tmm3
        {vex} vpdpbusd f(%rip), %ymm1, %ymm2
        ret
        .size f, . - f
    """
    flags = ("-nostdlib", "-Wl,-e,0")
    app = compile_program(tmp_path / "app", source, *flags, compiler="clang-19", suffix=".s")
    assert [row.address for row in disassemble(app, "f")] == list(objdump(app, "f"))


def test_apx_instructions_keep_their_length(tmp_path):
    source = """
        .type f, @function
        f: add $8, %r20
        pushp %rbx
        push2 %rbx, %r17
        movabs $0x123456789a, %r31
        cmovne 0x1234(%r16,%r17), %eax
        add $0x12345, %rax, %rbx
        add $0x1234, %ax, %bx
        {nf} imul $3, (%rax), %ecx
        shld $5, %eax, %ebx, %ecx
        cteste {dfv=} $0x12345, %eax
        not %rax, %rbx
        call *%r20
        ret
        .size f, . - f
    """
    flags = ("-nostdlib", "-Wl,-e,0")
    app = compile_program(tmp_path / "app", source, *flags, compiler="clang-19", suffix=".s")
    assert [row.address for row in disassemble(app, "f")] == list(objdump(app, "f"))


def test_a_sample_puts_decoding_back_in_step(tmp_path):
    app = holding(tmp_path, bytes.fromhex("eb01 b8 31c0 9090 c3"))  # jumps over a stray byte
    rows = disassemble(app, "f", sampled=[0x1003])
    assert [row.text.split()[0] for row in rows] == ["jmp", ".byte", "xorl", "nop", "nop", "retq"]


def test_jit_code_is_shown_where_it_ran(tmp_path):
    builder = JitDumpBuilder().load("f", 0x7000, bytes.fromhex("75fe eb48"))
    dump = builder.load("next in the file", 0x9000, b"\x90" * 99).write(tmp_path / "jit-42.dump")
    rows = disassemble(dump, "f", kind=ObjectKind.JITDUMP)
    assert [row.text for row in rows] == ["jne    7000 <f>", "jmp    704c"]


def test_an_unknown_machine_is_refused(tmp_path):
    with pytest.raises(ReperfError, match="cannot disassemble ELF machine 258"):
        disassemble(holding(tmp_path, bytes(8), machine=258), "f")
