"""Made-up stacks through assembly that has no rules."""

from functools import partialmethod

import pytest
from support.elf_builder import NOTYPE, ElfBuilder
from support.frame_builder import STACK, Process, assembled, def_cfa, saved, undefined
from support.objects import JitDumpBuilder
from support.programs import compile_program

from reperf.objects.elf.file import ElfFile
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.jitdump import JitDump
from reperf.unwind.arch import I386, X86_64
from reperf.unwind.outcome import FrameFlag, StopReason

RBX, RBP = 3, 6
# Return addresses in functions with rules. STALE is that of a call that has ended.
LEAF, CALLER, FRAMED, ON_RBX, STALE, START = range(0x1010, 0x1610, 0x100)
BARE, JIT = 0x1800, 0x9000


def process(folder, source, arch=X86_64, name=None):
    """`source` lies at BARE. Also gives the addresses of its labels."""
    word, pointer = arch.word_size, arch.frame_pointer
    functions = {
        LEAF - 0x10: b"",
        CALLER - 0x10: b"",
        FRAMED - 0x10: def_cfa(pointer, 2 * word) + saved(pointer, -2 * word),
        ON_RBX - 0x10: def_cfa(RBX, word),
        STALE - 0x10: b"",
        START - 0x10: undefined(arch.entry_shape.return_column),
    }
    code, labels = assembled(folder, source, arch, BARE)
    return Process(folder, functions, {BARE: code}, arch, names=name and {BARE: name}), labels


def callers(app, *sample):
    frames, stop = app.unwind(*sample)
    return [address + 1 for address, _ in frames[1:]], stop


def from_leaf(app, returns_to, frame):
    """The callers of a function with this frame. The frame pointer is still FRAMED's."""
    stack = [returns_to, *frame, CALLER, FRAMED, 0, START]
    record = STACK + app.arch.word_size * (len(stack) - 2)
    found, stop = callers(app, LEAF, stack, {app.arch.frame_pointer: record})
    assert found[0] == returns_to
    return found[1:], stop


WHOLE = [CALLER, FRAMED, START], StopReason.ROOT
CUT = [], StopReason.NO_RULE


@pytest.mark.parametrize(
    "source",
    [
        "push %ebx; call *%eax; here: call *%eax; pop %ebx; ret",
        "push %ebx; jz 1f; jmp *%eax; 1: push %eax; call *%eax; call *%eax; here: call *%eax;"
        " pop %ebx; ret",
        "push %ebx; push %eax; call *%eax; here: push %eax; push %eax; call *%eax; pop %ebx; ret",
    ],
    ids=["plain", "a table's case after a call that never returns", "callees pop"],
)
def test_i386_code_is_not_left_by_the_frame_pointer_of_a_caller(tmp_path, source):
    app, at = process(tmp_path, source, I386, "bare")
    assert from_leaf(app, at["here"], [STALE]) == CUT


@pytest.mark.parametrize(
    ("load", "slot"), [("mov 76(%esp), %esp", 19), ("pop %esp", 0)], ids=["OpenSSL", "libjpeg"]
)
def test_i386_assembly_keeps_its_old_stack_pointer_in_its_frame(tmp_path, load, slot):
    app, at = process(tmp_path, f"here: nop; {load}; pop %ebx; ret", I386)
    stack = [*[STALE] * 24, CALLER, START]
    stack[slot] = STACK + 4 * 23
    assert callers(app, at["here"], stack) == ([CALLER, START], StopReason.ROOT)


def test_an_i386_leaf_that_calls_a_thunk_keeps_no_frame_pointer(tmp_path):
    app, at = process(tmp_path, "call .; here: ret; .rept 50; mov $1, %eax; .endr", I386, "leaf")
    assert from_leaf(app, at["here"], []) == CUT


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("push %edi; and $-16, %esp; push %ebp; mov %esp, %ebp", "realigned"),
        ("push %eax", "framed.cold"),
    ],
)
def test_an_odd_start_does_not_hide_an_i386_frame_pointer(tmp_path, source, name):
    app, at = process(tmp_path, f"{source}; call *%eax; here: ud2", I386, name)
    stack = [at["here"], STALE, 0, CALLER, START]
    found = callers(app, LEAF, stack, {I386.frame_pointer: STACK + 8})
    assert found == ([at["here"], CALLER, START], StopReason.ROOT)


@pytest.mark.parametrize("name", [None, "serve"])
def test_i386_code_that_never_returns_is_left_by_its_frame_pointer(tmp_path, name):
    source = "push %ebp; mov %esp, %ebp; call *%eax; here: call *%eax; push %ebx; pop %ebx; ret"
    app, at = process(tmp_path, source, I386, name)
    whole = [at["here"], CALLER, START]
    stack = [at["here"], STALE, 0, CALLER, START]
    assert callers(app, LEAF, stack, {I386.frame_pointer: STACK + 8}) == (whole, StopReason.ROOT)
    chain = app.unwinder.chain_of(app.state(FRAMED, [], chain=[at["here"], FRAMED, START]), 9)
    assert (len(chain.frames), chain.stop) == (4, StopReason.ROOT)


@pytest.mark.parametrize("arch", [I386, X86_64], ids=["i386", "x86-64"])
def test_a_label_in_a_leaf_is_not_taken_for_its_entry(tmp_path, arch):
    app, at = process(tmp_path, "again: dec %ecx; jnz again; popf; popf; ret", arch, "again")
    found = callers(app, at["again"], [STALE, STALE, CALLER, START])
    assert found == ([CALLER, START], StopReason.ROOT)


@pytest.mark.parametrize("arch", [I386, X86_64], ids=["i386", "x86-64"])
def test_a_plain_label_is_no_entry(tmp_path, monkeypatch, arch):
    monkeypatch.setattr(ElfBuilder, "function", partialmethod(ElfBuilder.function, kind=NOTYPE))
    app, at = process(tmp_path, "pushf; call .; here: ud2", arch, "again")
    stack = [at["here"], 0, STALE, 0, CALLER, START]
    found = callers(app, LEAF, stack, {arch.frame_pointer: STACK + 3 * arch.word_size})
    assert found == ([at["here"], CALLER, START], StopReason.ROOT)


def under_one_rule(folder, source):
    """As Dart's code is: its FDE says that the frame pointer is set up everywhere."""
    code, labels = assembled(folder, source, X86_64, BARE)
    framed = def_cfa(X86_64.frame_pointer, 16) + saved(X86_64.frame_pointer, -16)
    functions = {BARE: framed, LEAF - 0x10: b"", CALLER - 0x10: b"", FRAMED - 0x10: framed}
    functions[START - 0x10] = undefined(X86_64.entry_shape.return_column)
    return Process(folder, functions, {BARE: code}), labels["here"]


@pytest.mark.parametrize(
    ("source", "is_pushed"),
    [
        ("here: dec %ecx; jnz here; ret", False),
        ("here: cmp %eax, %ebx; push %rbp; mov %rsp, %rbp; call *%rax; leave; ret", False),
        ("push %rbp; here: mov %rsp, %rbp; call *%rax; leave; ret", True),
        ("push %rbp; mov %rsp, %rbp; call *%rax; leave; here: ret", False),
    ],
    ids=["leaf", "before the prologue", "in the prologue", "after the epilogue"],
)
def test_code_without_a_frame_keeps_its_caller_whatever_its_one_rule_says(
    tmp_path, source, is_pushed
):
    app, here = under_one_rule(tmp_path, source)
    record = STACK + (24 if is_pushed else 16)
    stack = [CALLER, FRAMED, 0, START]
    stack = [record, *stack] if is_pushed else stack
    assert callers(app, here, stack, {X86_64.frame_pointer: record}) == WHOLE
    chain = app.unwinder.chain_of(app.state(here, [], chain=[START]), 9)
    assert chain.frames[1][1] & FrameFlag.GUESSED


@pytest.mark.parametrize(
    "body", ["leave; ret", "add $8, %rsp; pop %rbp; ret", "call *%rax; push %rbp; mov %rsp, %rbp"]
)
def test_code_with_a_frame_goes_by_its_one_rule(tmp_path, body):
    app, here = under_one_rule(tmp_path, f"push %rbp; mov %rsp, %rbp; push %rax; here: {body}")
    frames, stop = app.unwind(here, [STALE, 0, CALLER, START], {X86_64.frame_pointer: STACK + 8})
    assert ([address + 1 for address, _ in frames[1:]], stop) == ([CALLER, START], StopReason.ROOT)
    assert not any(flags & FrameFlag.GUESSED for _, flags in frames)


def test_a_function_that_calls_without_a_frame_keeps_its_caller_under_one_rule(tmp_path):
    app, here = under_one_rule(tmp_path, "call *%rax; here: inc %eax; ret")
    found = callers(app, here + 2, [here, CALLER, FRAMED, 0, START], {RBP: STACK + 24})
    assert found == ([here, *WHOLE[0]], StopReason.ROOT)


@pytest.mark.parametrize("stale", [STALE, 0])
def test_a_call_that_never_returns_does_not_go_on_in_the_next_prologue(tmp_path, stale):
    app, here = under_one_rule(tmp_path, "call *%rax; here: push %rbp; mov %rsp, %rbp; leave; ret")
    found = callers(app, LEAF, [here, stale, 0, CALLER, START], {RBP: STACK + 16})
    assert found == ([here, CALLER, START], StopReason.ROOT)


def test_a_call_that_never_returns_does_not_go_on_in_the_next_leaf(tmp_path):
    app, here = under_one_rule(tmp_path, "call *%rax; here: inc %eax; ret")
    found = callers(app, LEAF, [here, 0, 0, CALLER, START], {RBP: STACK + 16})
    assert found == ([here, CALLER, START], StopReason.ROOT)


def test_a_function_that_follows_a_stripped_programs_entry_code_is_no_root(tmp_path):
    entry = r'__asm__("_start: .globl _start; call after; hlt; after: nop; ret");'
    program = compile_program(tmp_path / "other", entry, "-nostdlib", "-static", "-s")
    binary = ElfFile.open(program)
    after = 0x100000 + binary.file_offset(binary.entry) + 6
    app, _ = process(tmp_path, "ud2")
    app.refs.append(ObjectRef(ObjectKind.FILE, str(program), "other"))
    app.space = app.spaces.add(app.space, 0x100000, 0x200000, 0, 2)
    assert callers(app, after, [after - 1, STALE]) == ([after - 1], StopReason.ROOT)


@pytest.mark.parametrize(
    "apx", ["0xd5, 0x18, 0x83, 0xc4, 8", "0x62, 0xf4, 0x7c, 0x18, 0x83, 0xc0, 0x58"]
)
def test_apx_code_does_not_overrule_a_rule(tmp_path, apx):
    """Misread, the first is an addition to the stack pointer, and the second ends in a pop."""
    code, _ = assembled(tmp_path, f".byte {apx}; ret")
    functions = {BARE: b"", CALLER - 0x10: b"", START - 0x10: undefined(16)}
    app = Process(tmp_path, functions, {BARE: code})
    assert callers(app, BARE, [CALLER, START]) == ([CALLER, START], StopReason.ROOT)


@pytest.mark.parametrize("has_section", [False, True], ids=["past the file", "in a section"])
def test_a_bss_is_not_taken_for_appended_code(tmp_path, has_section):
    """A loader's first mapping spans it, and is executable if the first segment is."""
    calls = ".section .junk; .rept 40000; call *%rax; .endr" if has_section else ""
    source = f'__asm__("{calls}; .text"); char nodes[1 << 20]; int main(void) {{}}'
    app, _ = process(tmp_path, "ud2")
    program = compile_program(tmp_path / "other", source)
    app.refs.append(ObjectRef(ObjectKind.FILE, str(program), "other"))
    app.space = app.spaces.add(app.space, 0x100000, 0x200000, 0, 2)
    for junk in (0x110000, 0x110001):
        assert callers(app, LEAF, [junk, START]) == ([], StopReason.BAD_RETURN_ADDRESS)


def test_code_that_is_appended_to_a_program_can_be_a_caller(tmp_path):
    app, _ = process(tmp_path, "ud2")
    code, at = assembled(tmp_path, "call *%rax; here: pop %rbx; ret", X86_64, JIT)
    app.path.write_bytes(app.path.read_bytes().ljust(0x20000, b"\0") + code)
    app.space = app.spaces.add(app.space, JIT, JIT + 0x1000, 0x20000, 1)
    assert from_leaf(app, at["here"], [STALE]) == WHOLE


def test_a_register_is_found_where_the_epilogue_pops_it(tmp_path):
    app, at = process(tmp_path, "call *%rax; here: pop %r12; pop %rbx; pop %rcx; ret")
    stack = [at["here"], 0, STACK + 48, 0, ON_RBX, STALE, START]
    found = callers(app, LEAF, stack, {RBX: STACK + 40})
    assert found == ([at["here"], ON_RBX, START], StopReason.ROOT)


def test_a_register_that_is_yet_to_be_pushed_is_not_read_from_the_stack(tmp_path):
    app, at = process(tmp_path, "call *%rax; here: pop %rax; push %rbx; pop %rbx; ret")
    stack = [at["here"], STACK + 24, ON_RBX, STALE, START]
    assert callers(app, LEAF, stack) == ([at["here"], ON_RBX], StopReason.NO_RULE)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("call *%rax; here: call *%rax; ret", 0),
        ("push %rbx; sub $16, %rsp; call *%rax; here: jmp *%rax", 3),
        ("lea -24(%rsp), %rsp; call *%rax; here: mov %rdi, %rsp; jmp *%r8", 3),
        ("push %rbx; jz 1f; pop %rbx; ret; 1: call *%rax; here: ud2", 1),
        ("push %rbp; mov %rsp, %rbp; mov (%rbp), %rbp; pop %rax; call *%rax; here: jmp *%rax", 0),
    ],
    ids=["no frame", "jump table", "context switch", "no return", "frame taken down"],
)
def test_where_no_return_tells_the_frame_the_entry_does(tmp_path, source, words):
    app, at = process(tmp_path, source, name="bare")
    assert from_leaf(app, at["here"], [STALE] * words) == WHOLE


@pytest.mark.parametrize("callee", ["hlt", "call *%rax; ret", "jmp ."])
def test_a_frameless_caller_is_believed_only_if_its_callee_returns(tmp_path, callee):
    app, at = process(tmp_path, f"call 1f; here: ret; 1: {callee}")
    found = callers(app, LEAF, [at["here"], STALE, 0, CALLER, START], {RBP: STACK + 16})
    assert found == ([at["here"], CALLER, START], StopReason.ROOT)


@pytest.mark.parametrize("load", ["mov %rdi, %rsp", "mov (%rdi), %rsp"])
def test_a_switch_of_fibers_does_not_lead_to_the_other_stack(tmp_path, load):
    app, at = process(tmp_path, f"here: {load}; pop %rbx; ret")
    assert callers(app, at["here"], [STACK + 16, 0, 0, STALE, START], {5: STACK + 16}) == CUT


@pytest.mark.parametrize("name", ["bare.isra.0", "bare.part.1", "bare.__uniq.23.llvm.45"])
def test_a_clone_has_an_entry_of_its_own(tmp_path, name):
    app, at = process(tmp_path, "push %rbx; call *%rax; here: jmp *%rax", name=name)
    assert from_leaf(app, at["here"], [STALE]) == WHOLE


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("1: push %rax; dec %ecx; jnz 1b; call *%rax; here: jmp *%rax", "bare"),
        ("call *%rax; here: jmp *%rax", "bare.cold"),
    ],
    ids=["a loop that pushes", "no entry"],
)
def test_an_entry_that_does_not_tell_the_frame_is_not_used(tmp_path, source, name):
    app, at = process(tmp_path, source, name=name)
    assert callers(app, LEAF, [at["here"], STALE, STALE, START])[0] == [at["here"]]


def test_the_entry_is_not_followed_through_a_call_that_may_never_return(tmp_path):
    source = "push %rbx; jz 1f; jmp *%rax; 1: push $7; push $8; call .; call .; here: ud2"
    app, at = process(tmp_path, source, name="bare")
    assert callers(app, LEAF, [at["here"], 0, CALLER, STALE, STALE, START])[0] == [at["here"]]


def test_a_tail_call_is_not_taken_for_a_jump_table(tmp_path):
    source = "push %rbx; call .; call .; here: pop %rbx; jmp *%rax"
    app, at = process(tmp_path, source, name="bare")
    assert from_leaf(app, at["here"], [STALE]) == WHOLE


def test_the_arguments_of_a_call_that_never_returns_are_counted(tmp_path):
    source = "push %rbx; jz here; push $7; push $8; call .; here: pop %rbx; ret"
    app, at = process(tmp_path, source, name="bare")
    assert from_leaf(app, at["here"], [STALE] * 3) == WHOLE


@pytest.mark.parametrize(
    "last", ["call .; here:", "call .; here: call ."], ids=["in that call", "before it"]
)
def test_no_return_is_sought_past_the_call_that_ends_a_function(tmp_path, last):
    size = 1 + 5 * last.count("call")
    source = f"jmp 1f; .org {0x100 - size}; 1: push %rbx; {last}; add $16, %rsp; ret"
    app, at = process(tmp_path, source, name="bare")
    assert from_leaf(app, at["here"], [STALE]) == WHOLE


def test_the_next_label_does_not_end_a_function_without_a_size(tmp_path, monkeypatch):
    """As in NASM's output. This function is jumped into, with its frame already built."""
    add = ElfBuilder.function

    def add_with_label(elf, name, at, _):
        add(add(elf, name, at, 0), f"{name}.loop", at + 5, 0, kind=NOTYPE)

    monkeypatch.setattr(ElfBuilder, "function", add_with_label)
    app, at = process(tmp_path, "call .; here: pop %rbx; ret", name="bare")
    assert from_leaf(app, at["here"], [STALE]) == WHOLE


def jit_process(folder, source):
    app, _ = process(folder, "nop")
    code, labels = assembled(folder, source, at=JIT)
    path = JitDumpBuilder().load("made", JIT, code).write(folder / "jit-1.dump")
    (load,) = JitDump(str(path)).loads
    app.refs.append(ObjectRef(ObjectKind.JITDUMP, str(path), path.name))
    app.space = app.spaces.add(app.space, JIT, JIT + load.size, load.offset, 2)
    return app, labels


@pytest.mark.parametrize(
    "call", ["call *%rax", "nop"], ids=["a call", "a call yet to be patched in"]
)
def test_jit_code_without_a_frame_pointer_is_read_from_its_dump(tmp_path, call):
    source = f"push %rbx; sub $16, %rsp; {call}; here: add $16, %rsp; pop %rbx; ret"
    app, at = jit_process(tmp_path, source)
    assert from_leaf(app, at["here"], [STALE] * 3) == WHOLE


def test_jit_code_that_has_taken_its_frame_down_keeps_its_caller(tmp_path):
    app, at = jit_process(tmp_path, "push %rbp; mov %rsp, %rbp; call *%rax; pop %rbp; here: ret")
    assert callers(app, at["here"], [CALLER, FRAMED, 0, START], {RBP: STACK + 16}) == WHOLE


@pytest.mark.parametrize(
    "source",
    [
        "push %rbp; mov %rsp, %rbp; call *%rax; here: ret",
        "call *%rcx; call *%rax; here: jmp *%rdx",
        "call *%rcx; call *%rax; here: pop %rax; ret",
    ],
    ids=["its own frame", "stubs build and drop it", "a stub builds it"],
)
def test_other_jit_code_is_left_by_its_frame_pointer(tmp_path, source):
    app, at = jit_process(tmp_path, source)
    stack = [at["here"], STALE, STALE, 0, CALLER, START]
    found = callers(app, LEAF, stack, {X86_64.frame_pointer: STACK + 24})
    assert found == ([at["here"], CALLER, START], StopReason.ROOT)


@pytest.mark.parametrize(
    ("source", "callee", "stop"),
    [
        ("call *%rbx; here: mov %eax, %edi", "exit", StopReason.ROOT),
        ("call *8(%rbx); here: mov %rax, %rdi", "pthread_exit", StopReason.ROOT),
        ("call *(%rbx); here: movslq %eax, %rdi", "pthread_exit", StopReason.ROOT),
        ("call *%rbx; here: mov %eax, %edi", "raise", StopReason.NO_RULE),
        ("call .; here: mov %eax, %edi", "exit", StopReason.NO_RULE),
    ],
)
def test_a_stripped_musl_has_its_roots_where_it_exits_with_a_result(tmp_path, source, callee, stop):
    code, at = assembled(tmp_path, f"{source}; call last; last: hlt", at=BARE)
    app = Process(tmp_path, {LEAF - 0x10: b""}, {BARE: code}, names={at["last"]: callee})
    assert callers(app, LEAF, [at["here"], 0, 0]) == ([at["here"]], stop)
