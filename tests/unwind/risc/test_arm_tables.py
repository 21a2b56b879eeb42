"""Reading ahead in ARM and Thumb code that clang assembled."""

import re

import pytest
from support.frame_builder import STACK, Process, def_cfa, saved, undefined
from support.tools import run, tool

from reperf.dwarf.cfi.exidx import LR, SP
from reperf.unwind.arch import ARM
from reperf.unwind.outcome import FrameFlag
from reperf.unwind.risc.search import CodeSearch

PROLOGUE = ["push {r4, r5, lr}", "movs r4, r0", "vpush {d8, d9}", "sub sp, sp, #1024", "sub sp, #8"]
EPILOGUE = ["add sp, #8", "add sp, sp, #1024", "vpop {d8, d9}", "movs r0, r4"]
FRAME_SIZES = [0, 12, 12, 28, 1052, 1060, 1060, 1052, 28, 12, 12]


def assembled(folder, mode, instructions):
    """The code, and where each instruction starts."""
    source, linked, raw = folder / "f.s", folder / "f.o", folder / "f.bin"
    source.write_text("\n".join([".syntax unified", mode, "f:", *instructions, *["nop"] * 8, ""]))
    run(tool("clang-19"), "--target=armv7a-linux-gnueabihf", "-c", source, "-o", linked)
    run(tool("llvm-objcopy-19"), "-O", "binary", linked, raw)
    listing = run(tool("llvm-objdump-19"), "-d", linked).stdout
    starts = [int(start, 16) for start in re.findall(r"^ +(\w+):", listing, re.M)]
    return raw.read_bytes(), starts[: len(instructions)]


def outlooks(folder, mode, instructions, past_calls=False):
    code, starts = assembled(folder, mode, instructions)
    search = CodeSearch(ARM, lambda offset, size: code[offset : offset + size])
    return [search.ahead(at, past_calls) for at in starts]


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
@pytest.mark.parametrize("ending", [["pop {r4, r5, pc}"], ["pop {r4, r5, lr}", "b f"]])
@pytest.mark.heavy
def test_every_instruction_of_a_function_has_its_frame(tmp_path, mode, ending):
    found = outlooks(tmp_path, mode, [*PROLOGUE, "bl f", *EPILOGUE, *ending])
    whole = FRAME_SIZES[len(PROLOGUE)]
    assert [whole + outlook.pending[SP] for outlook in found[:6]] == FRAME_SIZES[:6]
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
@pytest.mark.parametrize("instruction", ["sub sp, sp, r3", "ldr sp, [r0]"])
@pytest.mark.heavy
def test_an_instruction_that_is_not_followed_ends_the_path(tmp_path, mode, instruction):
    assert outlooks(tmp_path, mode, [instruction, "pop {r7, pc}"])[0] == (None, None)


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
@pytest.mark.heavy
def test_a_call_through_a_register_ends_the_path(tmp_path, mode):
    assert outlooks(tmp_path, mode, ["blx r3", "pop {r7, pc}"])[0] == (None, {SP: 0})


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


SAMPLED, CALLER, OUTER = 0x1000, 0x1110, 0x1210
BOTH_CALLERS = [(CALLER - 1, FrameFlag.IN_CALL), (OUTER - 1, FrameFlag.IN_CALL)]
CALLER_FRAME = [0, OUTER]  # which a rule that is off by one frame takes for the sampled one


def program(folder, mode, instructions, entry=None, rule=None):
    """The function has an `entry` in ARM's table or a DWARF `rule`. Gives its addresses too."""
    code, starts = assembled(folder, mode, instructions)
    functions = {0x1100: def_cfa(SP, 8) + saved(LR, -4), 0x1200: undefined(LR)}
    calls = dict.fromkeys((CALLER - 4, OUTER - 4), bytes.fromhex("000000eb"))
    app = Process(
        folder,
        functions | ({SAMPLED: rule} if rule else {}),
        {SAMPLED: code, **calls},
        ARM,
        entry and {SAMPLED: entry},
    )
    return app, [SAMPLED + start for start in starts]


@pytest.mark.parametrize(
    ("mode", "pointer", "opcodes"),
    [(".arm", 11, 0x809B8480), (".thumb", 7, 0x80978408), (".thumb", 11, 0x809B8480)],
)
@pytest.mark.parametrize("setting", ["mov r{}, sp", "add r{}, sp, #0"])
@pytest.mark.heavy
def test_a_frame_pointer_is_not_used_before_it_is_set(tmp_path, mode, pointer, opcodes, setting):
    code = [f"push {{r{pointer}, lr}}", setting.format(pointer), "bl f"]
    app, places = program(tmp_path, mode, code, opcodes)
    pushed = [STACK + 8, CALLER, *CALLER_FRAME]
    for place, stack, value in zip(places, [CALLER_FRAME, pushed, pushed], [0, 8, 0], strict=True):
        found = app.unwind(place, stack, {pointer: STACK + value, LR: CALLER})
        assert found.frames[1:] == BOTH_CALLERS


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
@pytest.mark.heavy
def test_a_tail_call_does_not_borrow_its_targets_prologue(tmp_path, mode):
    code = ["b 1f", "1: push {r4, lr}", "bl f"]
    app, places = program(tmp_path, mode, code, 0x8001A8B0)
    assert app.unwind(places[0], CALLER_FRAME, {LR: CALLER}).frames[1:] == BOTH_CALLERS


@pytest.mark.parametrize(
    ("mode", "code"),
    [
        (".arm", ["bx r3"]),
        (".arm", ["ldm sp, {r11, sp, pc}", "bx lr"]),
        (".thumb", ["strd r4, lr, [sp]", "bl f"]),
        *((mode, ["str lr, [sp, #4]", "bl f"]) for mode in (".arm", ".thumb")),
    ],
)
@pytest.mark.heavy
def test_the_table_is_a_guess_where_the_code_cannot_confirm_it(tmp_path, mode, code):
    app, places = program(tmp_path, mode, code, 0x80A8B0B0)
    found = app.unwind(places[0], [0, CALLER, *CALLER_FRAME], {LR: OUTER})
    assert found.frames[1] == (CALLER - 1, FrameFlag.IN_CALL | FrameFlag.GUESSED)


@pytest.mark.parametrize("mode", [".arm", ".thumb"])
def test_an_epilogue_that_has_the_rule_of_the_body(tmp_path, mode):
    code = [*["movs r0, #0"] * 3, "add sp, #8", "pop {r4, pc}", ".rept 8; .word 4; .endr"]
    app, places = program(tmp_path, mode, code, rule=def_cfa(SP, 16) + saved(LR, -4))
    assert app.unwind(places[4], [0, CALLER, *CALLER_FRAME]).frames[1:] == BOTH_CALLERS
