"""Made-up stacks of OCaml 5 with frame pointers.

Its rules do not mention them, and its runtime marks each switch of stacks as a signal frame.
"""

import pytest
from support.frame_builder import STACK, Process, advance, assembled, block, def_cfa, saved

from reperf.unwind.outcome import FrameFlag, StopReason

RBP, RSP = 6, 7
FAR = STACK - 2**24
# Return addresses. MAIN is where C calls OCaml, and FIRST is what calls that.
C_CALL, INNER, OUTER, ENTRY, MAIN, FIRST = range(0x1020, 0x1620, 0x100)
HANDLER = OUTER + 0x10
SWITCHED = b"\x0f" + block(bytes.fromhex("7708 06 2310"))  # the CFA is 16 more than 8(%rsp)
UNDECLARED = advance(16) + def_cfa(RSP, 16)
FUNCTIONS = {
    C_CALL: (SWITCHED, "caml_c_call"),
    INNER: (UNDECLARED, "caml_inner"),
    OUTER: (UNDECLARED, "caml_program"),
    ENTRY: (SWITCHED + saved(RBP, -24), "caml_start_program"),
    MAIN: (def_cfa(RBP, 16) + saved(RBP, -16), "caml_startup"),
    FIRST: (b"\x07\x10", "caml_first"),
}
CHAIN = [OUTER, ENTRY, MAIN, FIRST]
WHOLE = [OUTER, ENTRY, [MAIN], FIRST], StopReason.ROOT


@pytest.fixture
def app(tmp_path):
    prologue, _ = assembled(tmp_path, "cmp 40(%r14), %r10; jb .; push %rbp; mov %rsp, %rbp")
    handler, _ = assembled(tmp_path, "lea (%rsp), %rbp; nop")
    return Process(
        tmp_path,
        {at - 0x20: rules for at, (rules, _) in FUNCTIONS.items()},
        {at - 0x20: prologue for at in (C_CALL, INNER, OUTER)} | {HANDLER: handler},
        names={at - 0x20: name for at, (_, name) in FUNCTIONS.items()},
        letters=b"zRS",
    )


def callers(stack):
    """Return addresses, with a guessed one in a list; and the stop."""
    found = []
    for address, flags in stack.frames[1:]:
        address += bool(flags & FrameFlag.IN_CALL)
        found.append([address] if flags & FrameFlag.GUESSED else address)
    return found, stack.stop


def test_a_chain_leads_through_both_switches(app):
    state = app.state(INNER, [], chain=[C_CALL, *CHAIN])
    assert callers(app.unwinder.chain_of(state, 9)) == ([C_CALL, *WHOLE[0]], StopReason.ROOT)


def test_a_copy_alone_ends_at_either_switch(app):
    assert callers(app.unwind(C_CALL, [0, FAR])) == ([], StopReason.OTHER_STACK)
    found = app.unwind(OUTER, [FAR, ENTRY, 0, FAR])
    assert callers(found) == ([ENTRY], StopReason.OTHER_STACK)


def test_from_the_c_stack_the_chain_leads_on(app):
    assert callers(app.unwind(C_CALL, [0, FAR], {RBP: FAR}, chain=CHAIN)) == WHOLE


def test_the_chain_joins_past_the_frames_that_rules_have_found(app):
    stack = [STACK + 16, OUTER, FAR, ENTRY, 0, FAR]
    assert callers(app.unwind(INNER, stack, {RBP: STACK}, chain=CHAIN)) == WHOLE


def test_a_chain_is_cut_until_a_handler_has_restored_the_frame_pointer(app):
    state = app.state(HANDLER, [], chain=[INNER, *CHAIN])
    assert callers(app.unwinder.chain_of(state, 9)) == ([], StopReason.NON_LOCAL_JUMP)
    state = app.state(HANDLER + 4, [], chain=CHAIN[1:])
    assert callers(app.unwinder.chain_of(state, 9)) == (WHOLE[0][1:], StopReason.ROOT)


@pytest.mark.parametrize("sampled", [HANDLER, OUTER])
def test_where_an_exception_lands_the_dropped_frames_are_not_joined(app, sampled):
    found = app.unwind(sampled, [FAR, ENTRY, 0, FAR], {RBP: STACK - 32}, chain=[INNER, *CHAIN])
    assert callers(found) == ([ENTRY], StopReason.OTHER_STACK)
