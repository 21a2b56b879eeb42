"""A made-up stack of SBCL 2.2, whose Lisp code runs on a stack of its own."""

import pytest
from support.frame_builder import STACK, Process, block, def_cfa, saved

from reperf.unwind.outcome import StopReason

RBP = 6
ENTRY, MAIN, FIRST = range(0x1020, 0x1320, 0x100)
THROUGH_POINTER = b"\x0f" + block(bytes.fromhex("7600 06 2310"))  # the CFA is 16 more than (%rbp)
RULES = {
    ENTRY - 0x20: THROUGH_POINTER + saved(RBP, -16),
    MAIN - 0x20: def_cfa(RBP, 16) + saved(RBP, -16),
    FIRST - 0x20: b"\x07\x10",
}


@pytest.mark.parametrize(("name", "is_whole"), [("call_into_lisp_", True), ("other", False)])
def test_the_chain_leads_from_lisp_back_to_c(tmp_path, name, is_whole):
    app = Process(tmp_path, RULES, {}, names={ENTRY - 0x20: name})
    stack = app.unwind(ENTRY, [0, 0], {RBP: STACK - 2**24}, chain=[MAIN, FIRST])
    assert (stack.stop is StopReason.ROOT, len(stack.frames)) == (is_whole, 3 if is_whole else 1)
