"""Made-up stacks in a JIT's code, whose frames the recorder has read from that code."""

import pytest
from support.frame_builder import STACK, Process

from reperf.objects.identity import ProcessLife, perf_map_object
from reperf.unwind.arch import FrameShape
from reperf.unwind.outcome import StopReason

RBP, RSP, RIP = 6, 7, 16
JIT = 0x9000_0000
FRAMED, FIXED, OTHER_FIXED = JIT + 0x10, JIT + 0x20, JIT + 0x30
FIRST, STALE = 0x1020, 0x1120
FOUR_WORDS = FrameShape(RSP, 32, RIP, {RIP: -8, RBP: -16})


@pytest.fixture
def callers(tmp_path):
    """Gives the return addresses and the stop. The sampled function has a record at word `at`."""
    app = Process(tmp_path, {FIRST - 0x20: b"\x07\x10", STALE - 0x20: b"\x07\x10"})
    app.refs.append(perf_map_object(ProcessLife(7, 0, 0.0)))
    app.space = app.spaces.add(app.space, JIT, JIT + 0x1000, JIT, len(app.refs) - 1)
    app.unwinder.readers.running_shape = lambda _, __, exact: None if exact else FOUR_WORDS

    def unwind(stack, at=0, **options):
        found = app.unwind(FRAMED, stack, {RBP: STACK + 8 * at}, **options)
        return [address + 1 for address, _ in found.frames[1:]], found.stop

    return unwind


def test_a_frame_is_crossed_whatever_its_frame_pointer_holds(callers):
    assert callers([7, FIXED, 0, 0, 7, FIRST]) == ([FIXED, FIRST], StopReason.ROOT)


@pytest.mark.parametrize("monitors", [STACK + 8, 2**64 - 9], ids=["address", "index"])
def test_the_interpreter_tells_its_callers_stack_pointer(callers, monitors):
    stack = [1, monitors, *[1] * 7, STACK + 8 * 14, 7, FIXED, 0, 0, 0, STALE, 7, FIRST]
    assert callers(stack, at=10) == ([FIXED, FIRST], StopReason.ROOT)


def test_another_frames_stale_word_does_not(callers):
    stack = [*[1] * 9, STACK + 8 * 14, 7, FIXED, 0, 0, 7, FIRST, 7, STALE]
    assert callers(stack, at=10) == ([FIXED, FIRST], StopReason.ROOT)


def test_a_frame_past_the_copy_is_not_skipped_by_the_chain(callers):
    found = callers([STACK + 0x1000, FIXED, 0], chain=[FIXED, FIRST])
    assert found == ([FIXED], StopReason.STACK_TOO_SMALL)


def test_a_caller_that_always_lacks_a_record_is_soon_believed(callers):
    for framed in range(FIXED + 0x100, FIXED + 0x200):
        callers([STACK + 32, framed, 0, 0, 0, FIRST])
    stack = [STACK + 48, FIXED, 0, 0, 0, STALE, 0, FIRST]
    assert [callers(stack)[0][-1] for _ in range(20)] == [FIRST] * 16 + [STALE] * 4


def test_where_callers_have_records_one_that_seems_not_to_goes_by_the_pointer(callers):
    assert callers([STACK + 32, FIXED, 0, 0, 0, FIRST])[0] == [FIXED, FIRST]
    stack = [STACK + 48, OTHER_FIXED, 0, 0, 0, STALE, 0, FIRST]
    assert [callers(stack)[0][-1] for _ in range(2)] == [FIRST, STALE]
