"""Where following arm64's code must not mislead: damaged code, damaged stacks and sound tables."""

import struct

from support.frame_builder import STACK, Process, advance, def_cfa, saved, undefined

from reperf.unwind.arch import ARM64
from reperf.unwind.outcome import StopReason

SAMPLED, OUTERMOST = 0x1400, 0x1210
CALL, RETURN, POP_RECORD = 0x9400_0001, 0xD65F_03C0, 0xA8C1_7BFD


def process(folder, words, rule=None):
    functions = {0x1200: undefined(30)} | ({} if rule is None else {SAMPLED: rule})
    return Process(folder, functions, {SAMPLED: struct.pack(f"<{len(words)}I", *words)}, ARM64)


def test_a_frame_too_large_for_any_rule(tmp_path):
    # mov x1, #1; add x1, x1, x1 again and again; add sp, sp, x1
    app = process(tmp_path, [0xD280_0021, *[0x8B21_6021] * 70, 0x8B21_63FF, RETURN])
    assert app.unwind(SAMPLED, [0] * 4).stop is StopReason.NO_RULE


def test_a_frame_record_that_leads_to_itself(tmp_path):
    # After the call: mov sp, x29
    app = process(tmp_path, [CALL, 0x9100_03BF, POP_RECORD, RETURN])
    found = app.unwind(SAMPLED + 4, [STACK, SAMPLED + 4, 0, 0], {29: STACK})
    assert len(found.frames) <= 2


def test_a_complete_table_gives_way_to_no_guess(tmp_path):
    """The call never returns, so the code after it shows another frame."""
    rule = def_cfa(31, 32) + saved(30, -8) + advance(16) + def_cfa(31, 0)
    app = process(tmp_path, [CALL, POP_RECORD, RETURN], rule)
    found = app.unwind(SAMPLED, [0, OUTERMOST, 0, 0x1234, 0, 0])
    assert (len(found.frames), found.stop) == (1, StopReason.BAD_RETURN_ADDRESS)


def test_a_chain_gets_the_caller_of_assembly_that_saves_the_link_register(tmp_path):
    app = process(tmp_path, [0xF841_07FE, RETURN])  # ldr x30, [sp], #16
    app.space = app.spaces.add(app.space, 0x11000, 0x12000, 0x1000, 1)
    caller = 0x10000 + OUTERMOST
    frames, _ = app.unwinder.chain_of(app.state(SAMPLED, [], {30: caller}, chain=[]), 9)
    assert [address for address, _ in frames] == [SAMPLED, caller]
