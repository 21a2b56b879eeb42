"""The callers at each instruction of ARM, arm64 and RISC-V functions that clang assembled.

A line has the size of the frame before its instruction, where the return address then is, and the
instruction. That place is `lr`, or a distance below the CFA. Everything else holds a decoy. A size
with a `*` is also what the frame pointer leads to, and the stack pointer lies lower.
"""

import re

import pytest
from support.frame_builder import STACK, Process, advance, def_cfa, saved, undefined
from support.tools import run, tool

from reperf.unwind.arch import ARM, ARM64, RISCV64
from reperf.unwind.outcome import FrameFlag, StopReason
from reperf.unwind.risc.frames import Frames

pytestmark = pytest.mark.heavy

SAMPLED, CALLER, OUTER, DECOY = 0x1400, 0x1110, 0x1210, 0x1220
KINDS = {  # clang's target, a directive, and the frame pointer
    "arm": (ARM, "armv7a-linux-gnueabihf", ".syntax unified; .fpu neon; .arm", 11),
    "thumb": (ARM, "armv7a-linux-gnueabihf", ".syntax unified; .fpu neon; .thumb", 7),
    "arm64": (ARM64, "aarch64-linux-gnu", ".arch armv8.3-a", 29),
    "riscv": (RISCV64, "riscv64-linux-gnu", ".option norelax", 8),
    "riscv, full": (RISCV64, "riscv64-linux-gnu", ".option norelax; .option norvc", 8),
}

ARM64_FRAME = """
    0 lr cbz x0, 1f
    0 lr sub sp, sp, #48
    48 lr stp x29, x30, [sp, #16]
    48 24 str x19, [sp, #32]
    48 24 bl f
    48 24 ldp x29, x30, [sp, #16]
    48 lr ldr x19, [sp, #32]
    48 lr add sp, sp, #48
    0 lr mov x0, #1
    0 lr ret
    0 lr 1: mov x0, #0
    0 lr ret
"""
RISCV_FRAME = """
    0 lr bnez a0, 1f
    0 lr ret
    0 lr 1: addi sp, sp, -208
    208 lr sd ra, 200(sp)
    208 8 lui t1, 1
    208 8 jal f
    208 8 j 2f
    - - ebreak
    208 8 2: ld ra, 200(sp)
    208 lr ld s1, 192(sp)
    208 lr addi sp, sp, 208
    0 lr li a0, 1
    0 lr ret
"""
ARM_FRAME = """
    0 lr strd r4, r5, [sp, #-16]!
    16 lr str lr, [sp, #12]
    16 4 movw r3, #1000
    - - sub sp, sp, r3
    1016 4 bl f
    1016 4 movw r3, #1000
    - - add sp, r3
    16 4 ldr lr, [sp, #12]
    16 lr ldrd r4, r5, [sp], #16
    0 lr bx lr
"""
ARM_ALLOCA = """
    8 4 mov r{0}, sp
    8* 4 sub sp, sp, r0
    8* 4 bl f
    8* 4 mov sp, r{0}
    8 4 pop {{r{0}, pc}}
"""
WITHOUT_RULES = {
    "arm64: a frame": ("arm64", ARM64_FRAME),
    "arm64: a leaf that saves vectors": (
        "arm64",
        """
        0 lr sub sp, sp, #32
        32 lr st1 {v8.8b-v11.8b}, [sp]
        32 lr ld1 {v8.8b-v11.8b}, [sp], #32
        0 lr ret
        """,
    ),
    "arm64: alloca and a signature": (
        "arm64",
        """
        0 lr paciasp
        0 lr stp x29, x30, [sp, #-32]!
        32 24 mov x29, sp
        32* 24 sub sp, sp, x0
        32* 24 bl f
        32* 24 mov sp, x29
        32 24 ldp x29, x30, [sp], #32
        0 lr retaa
        """,
    ),
    "arm64: a helper in its caller's frame": (
        "arm64",
        """
        0 -8 mov x30, #1
        0 -8 ldr x30, [sp, #8]
        0 lr ret
        """,
    ),
    "arm64: a switch": (
        "arm64",
        """
        16 8 add x1, x1, x0
        - - br x1
        16 8 ldp x29, x30, [sp], #16
        - - br x2
        """,
    ),
    "riscv: a frame": ("riscv", RISCV_FRAME),
    "riscv: full instructions": ("riscv, full", RISCV_FRAME),
    "riscv: routines that save and restore": (
        "riscv",
        """
        0 lr jal t0, 1f
        16 8 jal f
        16 8 j 2f
        - - 1: addi sp, sp, -16
        - - sd ra, 8(sp)
        - - jr t0
        16 8 2: ld ra, 8(sp)
        16 lr addi sp, sp, 16
        0 lr ret
        """,
    ),
    "riscv: alloca": (
        "riscv",
        """
        16 lr mv s0, sp
        16* lr sd ra, 8(sp)
        16* 8 sub sp, sp, a0
        16* 8 jal f
        16* 8 mv sp, s0
        16 8 ld ra, 8(sp)
        16 lr addi sp, sp, 16
        0 lr ret
        """,
    ),
    "arm: no push": ("arm", ARM_FRAME),
    "thumb: no push": ("thumb", ARM_FRAME),
    "arm: alloca": ("arm", ARM_ALLOCA.format(11)),
    "thumb: alloca": ("thumb", ARM_ALLOCA.format(7)),
    "thumb: a switch": (
        "thumb",
        """
        8 4 tbb [pc, r0]
        - - .inst.n 0xde02
        - - udf #0
        8 4 pop {r4, pc}
        """,
    ),
    "arm: a realigned frame": (
        "arm",
        ARM_ALLOCA.format(11).replace("sub sp, sp, r0", "bfc sp, #0, #6"),
    ),
    "arm: NEON": ("arm", "8 4 vadd.i16 q0, q1, q2\n" * 20 + "8 4 pop {r4, pc}"),
    "arm: conditional runs": (
        "arm",
        "0 lr mov r3, r0\n" + "0 lr stmhs r3!, {r1, r12}\n" * 8 + "0 lr bx lr",
    ),
    "arm: a conditional pop": (
        "arm",
        """
        4 lr cmp r0, #0
        4 lr ldrlo r8, [sp], #4
        - - blo 1f
        4 lr ldr r8, [sp], #4
        0 lr bx lr
        0 lr 1: bx lr
        """,
    ),
}


def check(folder, kind, listing, rule=None, name=None):
    """Returns the flags of each caller that was found."""
    arch, target, directive, pointer = KINDS[kind]
    lines = [line.split(maxsplit=2) for line in listing.strip().splitlines()]
    source, linked, raw = folder / "f.s", folder / "f.o", folder / "f.bin"
    source.write_text("\n".join([directive, "f:", *(line[2] for line in lines), ""]))
    run(tool("clang-19"), f"--target={target}", "-w", "-mno-relax", "-c", source, "-o", linked)
    run(tool("llvm-objcopy-19"), "-O", "binary", linked, raw)
    starts = re.findall(r"^ +(\w+):", run(tool("llvm-objdump-19"), "-d", linked).stdout, re.M)
    link, word = arch.entry_shape.return_column, arch.word_size
    functions = {0x1100: def_cfa(arch.stack_pointer, 32) + saved(link, -word)}
    functions |= {0x1200: undefined(link)} | ({} if rule is None else {SAMPLED: rule})
    app = Process(folder, functions, {SAMPLED: raw.read_bytes()}, arch, names=name)
    flags = set()
    for start, (size, place, instruction) in zip(starts, lines, strict=True):
        if size == "-":
            continue
        gap = 64 * size.endswith("*")
        cfa = gap + int(size.rstrip("*"))
        stack = [DECOY] * ((cfa + 32) // word - 1) + [OUTER] + [DECOY] * 8
        if place != "lr":
            stack[(cfa - int(place)) // word] = CALLER
        registers = {link: CALLER if place == "lr" else DECOY, pointer: STACK + gap}
        found = app.unwind(SAMPLED + int(start, 16), stack, registers)
        callers = [address + 1 for address, _ in found.frames[1:]]
        assert (callers, found.stop) == ([CALLER, OUTER], StopReason.ROOT), instruction
        assert not found.frames[2][1] & FrameFlag.GUESSED
        flags.add(found.frames[1][1] & FrameFlag.GUESSED)
    return flags


@pytest.mark.parametrize(("kind", "listing"), WITHOUT_RULES.values(), ids=WITHOUT_RULES)
def test_code_without_rules(tmp_path, kind, listing):
    check(tmp_path, kind, listing)


def test_such_a_caller_is_marked_as_guessed(tmp_path):
    assert check(tmp_path, "arm64", "16 8 ldp x29, x30, [sp], #16\n- - ret") == {FrameFlag.GUESSED}


@pytest.mark.parametrize(
    ("kind", "listing", "rule"),
    [
        ("arm64", ARM64_FRAME, advance(16) + def_cfa(31, 48) + saved(30, -24)),
        ("riscv, full", RISCV_FRAME, advance(20) + def_cfa(2, 208) + saved(1, -8)),
        ("arm64", "16 8 ldp x29, x30, [sp], #16\n0 lr ret", b""),  # from the machine outliner
    ],
)
def test_rules_that_hold_only_at_calls(tmp_path, kind, listing, rule):
    assert check(tmp_path, kind, listing, rule) == {0}


@pytest.mark.parametrize(
    ("size", "slot", "epilogue"),
    [
        (48, 24, "48 24 ldp x29, x30, [sp, #16]; 48 lr add sp, sp, #48"),
        (48, 8, "48 8 add sp, sp, #32; 16 8 ldp x29, x30, [sp], #16"),
        (32, 16, "32 16 add sp, sp, #16; 16 16 ldp x30, x19, [sp], #16"),
        (32, 16, "32 16 add sp, sp, #16; 16 16 ldr x30, [sp], #16"),
        (16, 8, "16 8 ldr x30, [sp, #8]; 16 lr add sp, sp, #16"),
    ],
)
def test_only_the_ends_of_a_function_are_searched(tmp_path, monkeypatch, size, slot, epilogue):
    searched = []
    correction = Frames.correction
    monkeypatch.setattr(Frames, "correction", lambda *a: searched.append(a[1]) or correction(*a))
    body = ["bl f", "1: cmp x0, #1", "b.eq 2f", "str x1, [sp]", "nop", "2: mov x0, #1"]
    lines = ["- - nop", *(f"{size} {slot} {each}" for each in body), *epilogue.split("; ")]
    rule = advance(4) + def_cfa(31, size) + saved(30, -slot)
    listing = "\n".join([*lines, "0 lr mov x0, #0", "0 lr ret"])
    assert check(tmp_path, "arm64", listing, rule) == {0}
    assert min(searched) >= SAMPLED + 4 * len(body) + 4


def test_an_epilogue_that_pops_other_registers_first(tmp_path):
    listing = """
        32 8 ldr d8, [sp], #8
        24 8 ldr x19, [sp], #8
        16 8 ldp x29, x30, [sp], #16
        0 lr ret
    """
    assert check(tmp_path, "arm64", listing, def_cfa(31, 32) + saved(30, -8)) == {0}


def test_a_rule_stands_where_an_exception_is_raised(tmp_path):
    listing = "32 8 mov sp, x26\n- - ldp x26, x16, [sp], #16\n- - br x16"
    assert check(tmp_path, "arm64", listing, def_cfa(31, 32) + saved(30, -8)) == {0}


def test_a_function_that_never_returns_is_followed_from_its_entry(tmp_path):
    # The first path to the loop leaves the link register intact, but a later one does not.
    listing = """
        0 lr addi sp, sp, -16
        16 lr sd ra, 8(sp)
        16 8 1: li a0, 1
        16 8 jal f
        16 8 j 1b
    """
    check(tmp_path, "riscv", listing, name={SAMPLED: "serve"})


def test_a_caller_whose_rule_does_not_save_the_link_register(tmp_path):
    """The outliner's callers have such rules, and so has RISC-V's dynamic loader."""
    code = bytes.fromhex("01000094 fe0741f8 c0035fd6")  # bl; ldr x30, [sp], #16; ret
    functions = {0x1000: b"", 0x1200: undefined(30), SAMPLED: b""}
    app = Process(tmp_path, functions, {SAMPLED: code, 0x1000: code[8:]}, ARM64)
    found = app.unwind(0x1000, [OUTER, DECOY, DECOY], {30: SAMPLED + 4})
    assert [address + 1 for address, _ in found.frames[1:]] == [SAMPLED + 4, OUTER]


def test_the_stub_that_calls_the_loader_has_pushed(tmp_path, monkeypatch):
    monkeypatch.setattr("reperf.unwind.code_analysis.STUB_SECTIONS", [".text"])
    code = bytes.fromhex("f07bbfa9 20021fd6")  # stp x16, x30, [sp, #-16]!; br x17
    functions = {0x1100: def_cfa(31, 16) + saved(30, -8), 0x1200: undefined(30)}
    app = Process(tmp_path, functions, {0x1000: code}, ARM64)
    found = app.unwind(0x1004, [0, CALLER, 0, OUTER], {30: CALLER})
    assert [address + 1 for address, _ in found.frames[1:]] == [CALLER, OUTER]
