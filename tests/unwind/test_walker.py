"""Made-up stacks, unwound frame by frame."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.frame_builder import STACK, Process, advance, block, def_cfa, saved, undefined

from reperf.errors import MissingLibrary
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.unwind.arch import ARM, ARM64, I386, RISCV64, S390X, X86_64
from reperf.unwind.libdw import api
from reperf.unwind.outcome import FrameFlag, StopReason
from reperf.unwind.styles import make_unwinder

RBX, RBP, RSP, RIP = 3, 6, 7, 16
IN_CALL, GUESSED = FrameFlag.IN_CALL, FrameFlag.GUESSED
BAD = StopReason.BAD_RETURN_ADDRESS

# Each function's address is also a return address, which follows a call.
LEAF, PLAIN, FRAMED, SAVES_RBX, ON_RBX, REALIGNED, START, BARE = range(0x1010, 0x1800, 0x100)
TRAMPOLINE = 0x1900
FUNCTIONS = {
    LEAF - 0x10: b"",
    PLAIN - 0x10: advance(4) + def_cfa(RSP, 24),
    FRAMED - 0x10: def_cfa(RBP, 16) + saved(RBP, -16),
    SAVES_RBX - 0x10: def_cfa(RSP, 16) + saved(RBX, -16),
    ON_RBX - 0x10: def_cfa(RBX, 8),
    REALIGNED - 0x10: b"\x0f" + block(b"\x76\x78\x06") + b"\x10\x06" + block(b"\x76\x00"),
    START - 0x10: undefined(RIP),
}
CODE = {TRAMPOLINE: X86_64.trampolines[0].code}


@pytest.fixture
def app(tmp_path):
    return Process(tmp_path, FUNCTIONS, CODE)


def chain(leaf, *callers):
    return [(leaf, 0), *((address - 1, IN_CALL) for address in callers)]


def test_a_stack_reaches_its_root(app):
    stack = [PLAIN, 0, 0, FRAMED, 0, 0, START]
    found = app.unwind(LEAF, stack, {RBP: STACK + 40})
    assert found == (chain(LEAF, PLAIN, FRAMED, START), StopReason.ROOT)


def test_a_cfa_may_hang_on_a_register_that_callees_saved(app):
    stack = [0xBAD, PLAIN, 0, 0, SAVES_RBX, STACK + 64, ON_RBX, 0, START]
    found = app.unwind(SAVES_RBX, stack, {RBX: 0xBAD})
    assert found == (chain(SAVES_RBX, PLAIN, SAVES_RBX, ON_RBX, START), StopReason.ROOT)


def test_a_realigned_frame_is_found_through_memory(app):
    stack = [REALIGNED, STACK + 48, STACK + 48, 0, 0, FRAMED, 0, START]
    found = app.unwind(LEAF, stack, {RBP: STACK + 16})
    assert found == (chain(LEAF, REALIGNED, FRAMED, START), StopReason.ROOT)


@pytest.mark.parametrize("pointer", [STACK - 2**24, STACK + 2**24], ids=["below", "above"])
def test_a_cfa_far_from_the_stack_pointer_is_on_another_stack(app, pointer):
    found = app.unwind(LEAF, [ON_RBX, 0], {RBX: pointer})
    assert found == (chain(LEAF, ON_RBX), StopReason.OTHER_STACK)


def test_a_large_realigned_frame_is_on_the_same_stack(app):
    found = app.unwind(LEAF, [REALIGNED, 0], {RBP: STACK + 2**18})
    assert found == (chain(LEAF, REALIGNED), StopReason.STACK_TOO_SMALL)


def test_a_cfa_that_is_kept_in_the_red_zone_is_named_as_the_cause(tmp_path):
    """As in OpenSSL's SHA-512: the CFA is 8 more than the word at -8(%rsp)."""
    app = Process(tmp_path, {LEAF - 0x10: b"\x0f" + block(bytes.fromhex("7778 06 2308"))})
    assert app.unwind(LEAF, [0, 0]) == (chain(LEAF), StopReason.RED_ZONE)


def test_a_register_that_the_epilogue_popped_keeps_its_value(tmp_path):
    app = Process(tmp_path, {**FUNCTIONS, LEAF - 0x10: saved(RBP, -16) + saved(RBX, -24)})
    found = app.unwind(LEAF, [FRAMED, 0, ON_RBX, START], {RBP: STACK + 8, RBX: STACK + 24})
    assert found == (chain(LEAF, FRAMED, ON_RBX, START), StopReason.ROOT)


def test_bytes_that_the_kernel_did_not_fill_are_never_read(app):
    stack = [PLAIN, 0, 0, START]
    assert app.unwind(LEAF, stack, filled=31) == (chain(LEAF, PLAIN), StopReason.STACK_TOO_SMALL)
    assert app.unwind(LEAF, stack, filled=0) == (chain(LEAF), StopReason.STACK_TOO_SMALL)
    assert app.unwind(LEAF, stack) == (chain(LEAF, PLAIN, START), StopReason.ROOT)


def test_the_depth_limit_counts_only_if_a_frame_is_left_out(app):
    stack = [LEAF, START]
    assert app.unwind(LEAF, stack, max_frames=2) == (chain(LEAF, LEAF), StopReason.DEPTH_LIMIT)
    assert app.unwind(LEAF, stack, max_frames=3).stop is StopReason.ROOT


def test_a_return_address_outside_all_code_is_no_caller(app):
    assert app.unwind(LEAF, [PLAIN, 0, 0, 0xDEAD00]) == (chain(LEAF, PLAIN), BAD)


def test_a_return_address_in_mapped_data_is_no_caller(app):
    app.refs.append(ObjectRef(ObjectKind.UNKNOWN, "//anon", "anon"))
    app.space = app.spaces.add(app.space, 0x9000, 0xA000, 0x9000, 2)
    assert app.unwind(LEAF, [0x9010]) == (chain(LEAF), BAD)
    assert app.unwind(BARE, [0, 0x9010], {RBP: STACK}) == (chain(BARE), StopReason.NO_RULE)


def test_a_frame_pointer_that_points_at_itself_does_not_loop(app):
    found = app.unwind(FRAMED, [STACK, FRAMED], {RBP: STACK})
    assert found == (chain(FRAMED, FRAMED), StopReason.NO_RULE)


@pytest.mark.parametrize("style", ["native", "libdw"])
def test_a_sample_without_registers(app, style):
    state = app.state(LEAF, [START])
    state.abi = 0
    assert app.new_unwinder(style).stack_of(state, 9) == ([], StopReason.NO_REGISTERS)


@pytest.mark.parametrize("style", ["native", "libdw"])
def test_a_missing_binary(app, style):
    app.path.unlink()
    found = app.new_unwinder(style).stack_of(app.state(LEAF, [START]), 9)
    assert found == (chain(LEAF), StopReason.BINARY_MISSING)


def test_without_a_rule_the_frame_pointer_gives_a_guess(app):
    found = app.unwind(BARE, [0, 0, PLAIN, 0, 0, START], {RBP: STACK + 8})
    assert found.frames == [(BARE, 0), (PLAIN - 1, IN_CALL | GUESSED), (START - 1, IN_CALL)]


@pytest.mark.parametrize("leaf", [BARE, 0x7000_0000], ids=["no rule", "no mapping"])
def test_a_guess_by_the_frame_pointer_leaves_other_registers_unknown(app, leaf):
    """The leaf has put its own value in %rbx, which points at a call that has ended."""
    stack = [0, 0, ON_RBX, PLAIN, 0, 0, START]
    found = app.unwind(leaf, stack, {RBP: STACK + 8, RBX: STACK + 24})
    assert found == ([(leaf, 0), (ON_RBX - 1, IN_CALL | GUESSED)], StopReason.NO_RULE)


@pytest.mark.parametrize(
    ("pointer", "caller"),
    [
        (0, PLAIN),
        (STACK + 9, PLAIN),
        (STACK + 2**30, PLAIN),
        (STACK + 8, PLAIN + 9),
        (STACK + 8, 0),
    ],
)
def test_an_implausible_guess_is_not_made(app, pointer, caller):
    found = app.unwind(BARE, [0, 0, caller, 0, 0, START], {RBP: pointer})
    assert found == (chain(BARE), StopReason.NO_RULE)


def test_a_zero_beyond_a_guess_is_no_root(app):
    assert app.unwind(LEAF, [PLAIN, 0, 0, 0]).stop is StopReason.ROOT
    assert app.unwind(BARE, [0, PLAIN, 0, 0, 0], {RBP: STACK}).stop is BAD
    assert app.unwind(BARE, [0, START], {RBP: STACK}).stop is StopReason.ROOT


def test_a_function_beyond_a_guess_casts_no_doubt_on_the_rule(app):
    found = app.unwind(BARE, [0, PLAIN, 0, 0, PLAIN - 0x10], {RBP: STACK})
    assert (len(found.frames), found.stop) == (2, StopReason.NO_RULE)


@pytest.mark.parametrize("word", [0, PLAIN - 0x10], ids=["zero", "a function"])
def test_a_planted_word_is_a_root_only_under_a_rule_that_can_be_trusted(app, word):
    """SAVES_RBX has one row, as has assembly without directives."""
    planted = [(word, 0)] if word else []
    assert app.unwind(LEAF, [PLAIN, 0, 0, word]) == (chain(LEAF, PLAIN) + planted, StopReason.ROOT)
    assert app.unwind(LEAF, [SAVES_RBX, 0, word]) == (chain(LEAF, SAVES_RBX), BAD)
    assert app.unwind(PLAIN, [0, 0, word]) == (chain(PLAIN), BAD)


def test_a_sampled_function_is_a_root_if_its_code_would_return_to_zero(tmp_path):
    app = Process(tmp_path, FUNCTIONS, {PLAIN: bytes.fromhex("5b5bc3")})
    assert app.unwind(PLAIN, [0, 0, 0]) == (chain(PLAIN), StopReason.ROOT)


@pytest.mark.parametrize(("pushes", "is_root"), [("5353", True), ("535353", False)])
def test_a_sampled_function_that_never_returns_is_a_root_if_its_entry_fits(
    tmp_path, pushes, is_root
):
    """As Boost.Context's first function is. The third push is one that the rule leaves out."""
    app = Process(tmp_path, FUNCTIONS, {PLAIN - 0x10: bytes.fromhex(pushes).ljust(17, b"\x90")})
    assert app.unwind(PLAIN, [0, 0, 0]) == (chain(PLAIN), StopReason.ROOT if is_root else BAD)


@pytest.mark.parametrize(("name", "is_root"), [("make_fcontext", True), ("callback", False)])
def test_past_a_guess_a_fiber_begins_only_at_a_known_start(tmp_path, name, is_root):
    start = FRAMED - 0x10 + 4 * is_root
    app = Process(tmp_path, FUNCTIONS, {BARE: b"\x5b\xc3"}, names={FRAMED - 0x10: name})
    frames, stop = app.unwind(BARE, [0, PLAIN, 0, 0, start])
    assert (len(frames), stop) == ((3, StopReason.ROOT) if is_root else (2, StopReason.NO_RULE))


def test_a_fiber_that_has_returned_still_has_its_root(tmp_path):
    """The word above `__start_context` is the address of the next context."""
    app = Process(tmp_path, FUNCTIONS, names={LEAF - 0x10: "__start_context"})
    found = app.unwind(PLAIN, [0, 0, LEAF, 0xDEAD00])
    assert found == (chain(PLAIN, LEAF), StopReason.ROOT)


@pytest.mark.parametrize("name", ["slp_restore_state_trampoline", "slp_save_state_trampoline"])
def test_a_stack_that_greenlet_is_overwriting_gives_no_callers(tmp_path, name):
    app = Process(tmp_path, FUNCTIONS, names={PLAIN - 0x10: name})
    app.refs[1] = app.refs[1]._replace(name="_greenlet.cpython-311-x86_64-linux-gnu.so")
    cut = chain(LEAF, PLAIN), StopReason.NON_LOCAL_JUMP
    whole = chain(LEAF, PLAIN, START), StopReason.ROOT
    assert app.unwind(LEAF, [PLAIN, 0, 0, START]) == (cut if "restore" in name else whole)


def test_a_call_through_a_register_before_a_trap_begins_a_fiber(tmp_path):
    app = Process(tmp_path, FUNCTIONS, {BARE - 2: bytes.fromhex("ffd30f0b")})
    assert app.unwind(LEAF, [BARE, 7, 7]) == (chain(LEAF, BARE), StopReason.ROOT)


@pytest.mark.parametrize("function", [LEAF, PLAIN, BARE], ids=["one row", "two rows", "no rule"])
def test_the_code_tells_of_pushes_that_no_rule_describes(tmp_path, function):
    app = Process(tmp_path, FUNCTIONS, {function: bytes.fromhex("5b5b5b5dc3")})
    found = app.unwind(function, [START + 5] * 3 + [STACK + 40, FRAMED, 0, START])
    assert found.frames == [(function, 0), (FRAMED - 1, IN_CALL | GUESSED), (START - 1, IN_CALL)]


def test_a_pushed_return_address_is_no_caller(tmp_path):
    app = Process(tmp_path, FUNCTIONS, {LEAF: bytes.fromhex("5bc3")})
    assert app.unwind(LEAF, [LEAF, START]).frames == [(LEAF, 0), (START - 1, IN_CALL | GUESSED)]


def test_a_return_probe_is_named_as_the_cause(app):
    found = app.unwind(LEAF, [PLAIN, 0, 0, X86_64.return_probe_address])
    assert found == (chain(LEAF, PLAIN), StopReason.RETURN_PROBE)


def test_a_signal_trampoline_without_a_rule_is_known_by_its_code(app):
    context = [0] * 22
    context[20:22] = STACK + 8 * 23, PLAIN - 0x10
    found = app.unwind(LEAF, [TRAMPOLINE, *context, START])
    exact = [(LEAF, 0), (TRAMPOLINE, 0), (PLAIN - 0x10, 0)]
    assert found == ([*exact, (START - 1, IN_CALL)], StopReason.ROOT)


def test_rules_follow_the_address_space(app):
    moved = app.state(LEAF, [START, 0, START + 0x100])
    moved.space = app.spaces.add(
        app.spaces.add(0, 0x1000, 0x1100, 0x1100, 1), 0x1100, 0x2000, 0x1000, 1
    )
    assert app.unwind(LEAF, [START, 0, START + 0x100]).frames == chain(LEAF, START)
    assert app.unwinder.stack_of(moved, 9).frames == chain(LEAF, START + 0x100)


WORDS = st.sampled_from(
    [0, 2**64 - 8, TRAMPOLINE, *range(LEAF, 0x1800, 0x100), *range(STACK, STACK + 160, 16)]
)
SAMPLES = st.tuples(
    WORDS, st.lists(WORDS, max_size=30), st.fixed_dictionaries({RBP: WORDS, RBX: WORDS})
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(SAMPLES, max_size=4))
def test_a_stack_never_depends_on_earlier_samples(app, samples):
    for sample in samples:
        assert app.unwind(*sample) == app.new_unwinder().stack_of(app.state(*sample), 100)


@pytest.mark.parametrize("arch", [I386, ARM64, ARM, RISCV64, S390X], ids=lambda arch: arch.name)
def test_a_leaf_and_its_callers_on_each_architecture(tmp_path, arch):
    column, word, bias = arch.entry_shape.return_column, arch.word_size, arch.cfa_bias
    functions = {
        0x1000: b"",
        0x1100: def_cfa(arch.stack_pointer, bias + 4 * word) + saved(column, -bias - word),
        0x1200: undefined(column),
    }
    app = Process(tmp_path, functions, arch=arch)
    stack = [0, 0, 0, 0x1120, 0, 0, 0, 0x1210]
    if arch.has_link_register:
        found = app.unwind(0x1010, stack, {column: 0x1110})
    else:
        found = app.unwind(0x1010, [0x1110, *stack])
    assert found == (chain(0x1010, 0x1110, 0x1120, 0x1210), StopReason.ROOT)
    stack[3] += 8  # still in code, but after no call
    if arch.has_link_register:
        found = app.unwind(0x1010, stack, {column: 0x1110})
    else:
        found = app.unwind(0x1010, [0x1110, *stack])
    assert found == (chain(0x1010, 0x1110), BAD)


@pytest.mark.parametrize(
    ("arch", "call", "ret"),
    [(ARM64, "00000094", "c0035fd6"), (RISCV64, "ef000000", "8280"), (S390X, "a7e50000", "07fe")],
    ids=["arm64", "riscv64", "s390x"],
)
def test_a_return_instruction_that_has_the_rule_of_the_body(tmp_path, arch, call, ret):
    column, bias = arch.entry_shape.return_column, arch.cfa_bias
    body = def_cfa(arch.stack_pointer, bias + 16) + saved(column, -bias - 8)
    functions = {0x1000: body, 0x1100: body, 0x1200: undefined(column)}
    code = {0x1020: bytes.fromhex(ret), 0x110C: bytes.fromhex(call)}
    app = Process(tmp_path, functions, code, arch)
    in_body = app.unwind(0x1010, [0, 0x1110, 0, 0x1210])
    assert in_body == (chain(0x1010, 0x1110, 0x1210), StopReason.ROOT)
    at_return = app.unwind(0x1020, [0, 0x1210], {column: 0x1110})
    assert at_return == (chain(0x1020, 0x1110, 0x1210), StopReason.ROOT)


ARM64_FUNCTIONS = {
    0x1000: b"",
    0x1100: def_cfa(31, 32) + saved(29, -32) + saved(30, -24),
    0x1200: undefined(30),
}


@pytest.mark.parametrize("signature", [0x002A << 48, 0x5555 << 39], ids=["48 bits", "39 bits"])
def test_signed_return_addresses_are_stripped(tmp_path, signature):
    app = Process(tmp_path, ARM64_FUNCTIONS, arch=ARM64)
    found = app.unwind(0x1010, [0, signature | 0x1210], {30: signature | 0x1110})
    assert found == (chain(0x1010, 0x1110, 0x1210), StopReason.ROOT)


def test_the_link_register_serves_one_frame_only(tmp_path):
    app = Process(tmp_path, ARM64_FUNCTIONS, arch=ARM64)
    assert app.unwind(0x1010, [0], {30: 0x1020}) == (chain(0x1010, 0x1020), StopReason.NO_RULE)


def test_after_a_guess_on_arm64_the_stack_pointer_is_not_trusted(tmp_path):
    call = bytes.fromhex("00000094")
    app = Process(tmp_path, ARM64_FUNCTIONS, {0x110C: call, 0x120C: call}, arch=ARM64)
    stack = [STACK + 48, 0x1110, 0, 0x1120, 0, 0, 0, 0x1210]  # a stale address among the locals
    found = app.unwind(0x1810, stack, {29: STACK})
    assert [address for address, _ in found.frames] == [0x1810, 0x110F, 0x120F]


def test_an_architecture_without_a_table_is_warned_of_once(app, caplog):
    unwinder = make_unwinder("native", 4242, app.spaces, None)
    stacks = [unwinder.stack_of(app.state(LEAF, [START]), 9) for _ in range(2)]
    assert stacks == [([], StopReason.NO_RULE)] * 2
    assert caplog.text.count("cannot unwind this architecture (ELF machine 4242)") == 1


def test_libdw_follows_the_same_rules(app):
    state = app.state(SAVES_RBX, [STACK + 24, ON_RBX, 0, FRAMED, 0, 0, START], {RBP: STACK + 40})
    expected = (chain(SAVES_RBX, ON_RBX, FRAMED, START), StopReason.ROOT)
    assert (
        app.new_unwinder("libdw").stack_of(state, 9) == app.unwinder.stack_of(state, 9) == expected
    )


def test_asking_for_an_absent_libdw_names_the_package(app, monkeypatch):
    monkeypatch.setattr(api, "LIBRARY_NAME", "libdw-absent.so")
    api.load_libdw.cache_clear()
    with pytest.raises(MissingLibrary, match="apt install libdw1"):
        app.new_unwinder("libdw")


def test_an_sve_frame_is_sized_by_the_vector_length(tmp_path):
    """clang's rule: the CFA is sp + 16 + 8 * VG."""
    cfa = b"\x0f" + block(bytes.fromhex("8f00 1110 22 1108 922e00 1e 22"))
    functions = {0x1000: b"", 0x1100: cfa + saved(30, -8), 0x1200: undefined(30)}
    with_vg = ARM64._replace(register_mask=ARM64.register_mask | 1 << 46)
    app = Process(tmp_path, functions, arch=with_vg)
    frames, stop = app.unwind(0x1010, [0, 0, 0, 0, 0, 0x1210], {30: 0x1110, 46: 4})
    assert ([address for address, _ in frames], stop) == ([0x1010, 0x110F, 0x120F], StopReason.ROOT)


def test_a_function_without_a_rule_needs_no_guess_where_a_call_has_landed(tmp_path):
    """endbr64; nop; nop; ret"""
    app = Process(tmp_path, {0x1200: undefined(16)}, {0x1040: bytes.fromhex("f30f1efa9090c3")})
    assert app.unwind(0x1040, [0x1210]).frames[1] == (0x120F, FrameFlag.IN_CALL)
    assert app.unwind(0x1044, [0x1210]).frames[1] == (0x120F, FrameFlag.IN_CALL | FrameFlag.GUESSED)
