"""Made-up frame-pointer chains: judged alone, and joined to an unwound stack."""

import pytest
from support.frame_builder import STACK, Process, advance, assembled, def_cfa, saved, undefined

from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.unwind.arch import ARM64
from reperf.unwind.outcome import FrameFlag, StopReason

RBP, RSP, RIP = 6, 7, 16
IN_CALL, GUESSED = FrameFlag.IN_CALL, FrameFlag.GUESSED

# Each is a return address in a function named for what it does with the frame pointer.
KEEPS, ALSO_KEEPS, LEAVES, REUSES, UNDECLARED, START = range(0x1010, 0x1610, 0x100)
JIT, JUNK = 0x9010, 0xDEAD00
FRAMED = def_cfa(RBP, 16) + saved(RBP, -16)
FUNCTIONS = {
    KEEPS - 0x10: FRAMED,
    ALSO_KEEPS - 0x10: FRAMED,
    LEAVES - 0x10: advance(4) + def_cfa(RSP, 16),
    REUSES - 0x10: advance(4) + def_cfa(RSP, 32) + saved(RBP, -16),
    UNDECLARED - 0x10: advance(4) + def_cfa(RSP, 32),
    START - 0x10: undefined(RIP),
}


@pytest.fixture
def app(tmp_path):
    app = Process(tmp_path, FUNCTIONS, {UNDECLARED - 0x10: bytes.fromhex("554889e5")})
    app.refs.append(ObjectRef(ObjectKind.ANONYMOUS, "/tmp/perf-0.map", "[JIT] tid 0"))
    app.space = app.spaces.add(app.space, 0x9000, 0xA000, 0x9000, 2)
    return app


def judged(app, leaf, *callers, registers=None, max_frames=1000):
    """The callers that are kept, with a guessed one in a list; and the stop."""
    frames, stop = app.unwinder.chain_of(app.state(leaf, [], registers, chain=callers), max_frames)
    assert frames[0] == (leaf, 0)
    return [[address] if flags & GUESSED else address for address, flags in frames[1:]], stop


def test_a_sound_chain_is_kept_up_to_its_root(app):
    callers = [ALSO_KEEPS, JIT, UNDECLARED, KEEPS, START]
    assert judged(app, KEEPS, *callers, KEEPS, JUNK) == (callers, StopReason.ROOT)


@pytest.mark.parametrize("leaf", [LEAVES, REUSES])
def test_a_leaf_without_a_frame_has_lost_its_caller(app, leaf):
    assert judged(app, leaf, KEEPS, START) == ([[KEEPS], START], StopReason.ROOT)


@pytest.mark.parametrize("junk", [JUNK, KEEPS + 3, LEAVES, 0, 2**64 - 1])
def test_junk_after_a_function_without_a_frame_pointer_is_dropped(app, junk):
    assert judged(app, KEEPS, LEAVES, junk, KEEPS) == ([LEAVES], StopReason.NO_FRAME_POINTER)


@pytest.mark.parametrize("chain", [[JIT], [KEEPS, JIT], [LEAVES]])
def test_a_lone_record_that_points_into_a_jits_memory_is_dropped(app, chain):
    """PyPy keeps an object in the frame pointer, and the kernel takes it for a record."""
    assert judged(app, *chain, JIT + 8) == (chain[1:], StopReason.NO_FRAME_POINTER)


@pytest.mark.parametrize("chain", [[KEEPS, JIT], [JIT, JIT + 8, JIT + 16], [JIT, KEEPS, JIT]])
def test_other_chains_may_end_in_a_jits_memory(app, chain):
    assert judged(app, *chain) == (chain[1:], StopReason.RECORDED)


def test_nothing_counts_after_a_caller_that_reuses_the_frame_pointer(app):
    assert judged(app, KEEPS, REUSES, KEEPS, START) == ([REUSES], StopReason.NO_FRAME_POINTER)


@pytest.mark.parametrize(
    "before",
    [
        "lea -344(%rsp), %r10; cmp 40(%r14), %r10; jb 9f",
        "cmp %fs:0x70, %rsp; jae 1f; call 9f; ret; 1:",
        "test %edi, %edi; jne 1f; ret; 1:",
        "mov $70000, %eax; call 9f",
        "endbr64; .nops 16",
    ],
    ids=["stack check", "split stack", "shrink-wrapping", "stack probe", "patchable entry"],
)
def test_a_frame_that_no_rule_mentions_may_follow_other_code(tmp_path, before):
    source = f"{before}; push %rbp; mov %rsp, %rbp; call 9f; body: leave; ret; 9: int3"
    code, at = assembled(tmp_path, source, at=UNDECLARED - 0x10)
    app = Process(tmp_path, FUNCTIONS, {UNDECLARED - 0x10: code})
    callers = [at["body"], KEEPS, START]
    assert judged(app, at["body"], *callers) == (callers, StopReason.ROOT)


def test_code_that_passes_the_prologue_by_has_no_frame(tmp_path):
    source = "jb 1f; push %rbp; mov %rsp, %rbp; leave; ret; 1: push $36; grow: nop"
    code, at = assembled(tmp_path, source, at=UNDECLARED - 0x10)
    app = Process(tmp_path, FUNCTIONS, {UNDECLARED - 0x10: code})
    assert judged(app, at["grow"], KEEPS, START) == ([[KEEPS], START], StopReason.ROOT)


def test_junk_after_a_frame_record_is_dropped(app):
    assert judged(app, KEEPS, KEEPS + 3) == ([], StopReason.BAD_RETURN_ADDRESS)
    assert judged(app, JIT, JUNK, JUNK) == ([], StopReason.NO_FRAME_POINTER)


def test_a_lost_mapping_does_not_cut_a_chain(app):
    assert judged(app, KEEPS, JUNK, KEEPS, START) == ([JUNK, KEEPS, START], StopReason.ROOT)


def test_junk_from_assembly_without_rules_is_not_taken_for_a_lost_mapping(app):
    """A realigned frame may have the old stack pointer where a record has the old frame pointer."""
    bare = 0x1F10
    assert judged(app, bare, JUNK, KEEPS, START) == ([], StopReason.NO_FRAME_POINTER)
    assert judged(app, JIT, JUNK, KEEPS, START) == ([JUNK, KEEPS, START], StopReason.ROOT)


def test_a_chain_is_not_judged_without_its_binary(app):
    app.path.unlink()
    assert judged(app, LEAVES, KEEPS + 3, JUNK) == ([KEEPS + 3, JUNK], StopReason.RECORDED)


def test_a_chain_that_an_unwinder_wrote_is_not_judged(app):
    state = app.state(LEAVES, [], chain=[REUSES - 1, LEAVES - 1, START - 1])
    assert app.unwinder.chain_of(state, 9) == ([], StopReason.RECORDED)


def test_our_depth_limit_and_the_kernels(app):
    assert judged(app, KEEPS, KEEPS, START, max_frames=2) == ([KEEPS], StopReason.DEPTH_LIMIT)
    assert judged(app, *[KEEPS] * 127)[1] is StopReason.KERNEL_DEPTH_LIMIT
    assert judged(app, *[JIT] * 127)[1] is StopReason.KERNEL_DEPTH_LIMIT


def test_on_arm64_the_link_register_fills_the_gap(tmp_path):
    record = def_cfa(31, 32) + saved(29, -32) + saved(30, -24)
    app = Process(tmp_path, {0x1000: b"", 0x1100: record, 0x1200: undefined(30)}, arch=ARM64)
    assert judged(app, 0x1010, 0x1210, registers={30: 0x1110})[0] == [0x1110, 0x1210]
    assert judged(app, 0x1010, 0x1210)[0] == [[0x1210]]


FAR = STACK + 0x10000
BEYOND_COPY = [(KEEPS, 0), (ALSO_KEEPS - 1, IN_CALL)]


def test_past_the_copy_a_stack_goes_on_along_the_chain(app):
    found = app.unwind(KEEPS, [FAR, ALSO_KEEPS], {RBP: STACK}, chain=[ALSO_KEEPS, KEEPS, START])
    assert found == ([*BEYOND_COPY, (KEEPS - 1, IN_CALL), (START - 1, IN_CALL)], StopReason.ROOT)


@pytest.mark.parametrize("chain", [[KEEPS, KEEPS, START], [ALSO_KEEPS, JUNK], [ALSO_KEEPS]])
def test_a_chain_that_does_not_provably_join_leaves_the_stack_cut(app, chain):
    found = app.unwind(KEEPS, [FAR, ALSO_KEEPS], {RBP: STACK}, chain=chain)
    assert found == (BEYOND_COPY, StopReason.STACK_TOO_SMALL)


def test_a_joined_chain_is_cut_where_it_would_skip_a_caller(app):
    chain = [ALSO_KEEPS, LEAVES, KEEPS, START]
    found = app.unwind(KEEPS, [FAR, ALSO_KEEPS], {RBP: STACK}, chain=chain)
    assert found == ([*BEYOND_COPY, (LEAVES - 1, IN_CALL)], StopReason.STACK_TOO_SMALL)


def test_a_chain_does_not_join_at_a_caller_without_a_frame_pointer(app):
    found = app.unwind(KEEPS, [FAR, LEAVES], {RBP: STACK}, chain=[LEAVES, KEEPS, START])
    assert found == ([(KEEPS, 0), (LEAVES - 1, IN_CALL)], StopReason.STACK_TOO_SMALL)


def test_a_joined_chain_that_is_cut_itself_keeps_the_first_reason(app):
    found = app.unwind(KEEPS, [FAR, ALSO_KEEPS], {RBP: STACK}, chain=[ALSO_KEEPS, REUSES, JUNK])
    assert found == ([*BEYOND_COPY, (REUSES - 1, IN_CALL)], StopReason.STACK_TOO_SMALL)


@pytest.mark.parametrize(
    ("pointer", "chain", "kept"),
    [
        (STACK + 2**30, [JIT + 8], 0),
        (STACK - 2**30, [KEEPS, JUNK], 0),
        (STACK + 2**30, [JIT + 8, JIT + 16], 2),
        (STACK + 4096, [JIT + 8], 1),
    ],
    ids=["an object above", "an object below", "another stack", "past the copy"],
)
def test_one_record_off_the_stack_gives_jit_code_no_caller(app, pointer, chain, kept):
    """PyPy keeps an object in the frame pointer. Its second word points among the JIT's code."""
    frames, _ = app.unwind(JIT, [0, 0], {RBP: pointer}, chain=chain)
    assert [address + 1 for address, _ in frames[1:]] == chain[:kept]
