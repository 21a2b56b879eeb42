"""Reading ahead in ARM and Thumb code that clang assembled."""

import re

import pytest
from support.tools import run, tool

from reperf.unwind.arm_code import look_ahead

PROLOGUE = ["push {r4, r5, lr}", "movs r4, r0", "vpush {d8, d9}", "sub sp, sp, #1024", "sub sp, #8"]
EPILOGUE = ["add sp, #8", "add sp, sp, #1024", "vpop {d8, d9}", "movs r0, r4"]
FRAME_SIZES = [0, 12, 12, 28, 1052, 1060, 1060, 1052, 28, 12, 12]


def outlooks(folder, mode, instructions, past_calls=False):
    source, linked, raw = folder / "f.s", folder / "f.o", folder / "f.bin"
    source.write_text("\n".join([".syntax unified", mode, "f:", *instructions, *["nop"] * 8, ""]))
    run(tool("clang-19"), "--target=armv7a-linux-gnueabihf", "-c", source, "-o", linked)
    run(tool("llvm-objcopy-19"), "-O", "binary", linked, raw)
    listing = run(tool("llvm-objdump-19"), "-d", linked).stdout
    starts = [int(start, 16) for start in re.findall(r"^ +(\w+):", listing, re.M)]
    code = raw.read_bytes()
    return [look_ahead(code, at, past_calls) for at in starts[: len(instructions)]]


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
@pytest.mark.parametrize("ending", [["pop {r4, r5, pc}"], ["pop {r4, r5, lr}", "b f"]])
@pytest.mark.heavy
def test_every_instruction_of_a_function_has_its_frame(tmp_path, mode, ending):
    found = outlooks(tmp_path, mode, [*PROLOGUE, "bl f", *EPILOGUE, *ending])
    whole = FRAME_SIZES[len(PROLOGUE)]
    assert [whole - outlook.unallocated for outlook in found[:6]] == FRAME_SIZES[:6]
    assert [outlook.shape for outlook in found[:6]] == [None] * 6
    assert [outlook.shape.cfa_offset for outlook in found[6:11]] == FRAME_SIZES[6:]
    assert all(outlook.shape.saved == {4: -12, 5: -8, 14: -4} for outlook in found[6:11])


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
def test_a_function_that_calls_nothing_is_followed_to_its_return(tmp_path, mode):
    code = ["str r8, [sp, #-4]!", "cmp r0, #0", "bne f", "ldr r8, [sp], #4", "bx lr"]
    shapes = [outlook.shape for outlook in outlooks(tmp_path, mode, code)]
    assert [(shape.cfa_offset, shape.saved) for shape in shapes] == [
        (0, {}),
        *[(4, {8: -4})] * 3,
        (0, {}),
    ]


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
@pytest.mark.parametrize(
    "instruction", ["mov sp, r7", "sub sp, sp, r3", "ldrd r4, r5, [sp], #8", "blx r3"]
)
@pytest.mark.heavy
def test_an_instruction_that_is_not_followed_ends_the_path(tmp_path, mode, instruction):
    assert outlooks(tmp_path, mode, [instruction, "pop {r7, pc}"])[0] == (None, 0)


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
@pytest.mark.parametrize("gap", [2, 1500])
@pytest.mark.heavy
def test_without_a_table_the_path_leads_past_calls_and_branches(tmp_path, mode, gap):
    body = [
        "bl f",
        "movs r1, r0",
        "movs r2, r0",
        "beq 2f",
        "bl abort",
        "push {r7, lr}",
        "pop {r7, pc}",
    ]
    tail = [f".rept {gap}; udf #0; .endr", "1: add sp, #16", "pop {r4, pc}"]
    code = [*body, *tail, f".rept {gap}; udf #0; .endr", "2: b 1b"]
    shape = outlooks(tmp_path, mode, code, past_calls=True)[0].shape
    assert (shape.cfa_offset, shape.saved) == (24, {4: -8, 14: -4})


def test_a_call_that_never_returns_gives_no_frame(tmp_path):
    code = ["bl abort", "push {r7, lr}", "pop {r7, pc}", "bl abort", "bx lr"]
    found = outlooks(tmp_path, ".thumb", code, past_calls=True)
    assert (found[0].shape, found[3].shape) == (None, None)
