"""What to do about stacks that end early or have a guess, by the cause and by the code."""

from collections.abc import Sequence

from reperf import COMPILED
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import ARM64_LINK_REGISTER, AttrFlag, EventType, SampleType
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.unwind.languages import Language
from reperf.unwind.outcome import StopReason

LARGEST_STACK_COPY = 65528
_ROOM_FOR_OTHER_FIELDS = 9 << 10  # the kernel takes it from the largest copy
_MOST_NAMES = 3

# The code that these generate keeps frame pointers.
FRAMED_JITS = (Language.NODE, Language.DOTNET, Language.JAVA, Language.DART, Language.SBCL)
_C_POINTER_FLAG = "-fno-omit-frame-pointer"
_POINTER_FLAGS = {Language.RUST: "-C force-frame-pointers=yes"}
_JIT_REMEDIES = {
    Language.JAVA: "record with --jit, or start java with -XX:+PreserveFramePointer",
    Language.NODE: "V8 was between two frames, or in code that keeps none; no flag changes that",
    Language.DOTNET: ".NET was in a stub that keeps no frame; no flag changes that",
    Language.DART: "Dart was in a stub that keeps no frame; no flag changes that",
    Language.SBCL: "SBCL was between two frames, or where C calls Lisp; no flag changes that",
    Language.ERLANG: "start erl with +JPperf true; a stack that ends in normal_exit is then whole",
    Language.LUAJIT: "LuaJIT's traces keep no frame pointer; 'luajit -joff' gives whole stacks",
}
_ANY_JIT_REMEDY = (
    "have the JIT keep frame pointers, or have it write a jitdump (with unwinding data, "
    "except on x86-64) and record with --call-graph dwarf"
)
_NO_RULE_REMEDIES = {
    Language.GO: "this assembly or C code in {} has no rules, and no flag of Go's adds them",
    Language.OCAML: "{} lacks rules here; an OCaml built with frame pointers leads past that",
    Language.HASKELL: "GHC keeps Haskell's callers on a stack of its own, which is not sampled",
    Language.OPENSSL: "this assembly in {} has no rules, and no compiler flag adds them",
}


class Culprit(NamedTuple):
    ref: ObjectRef
    language: Language


def remedy(reason: StopReason, culprits: Sequence[Culprit], attrs: Sequence[EventAttr]) -> str:
    """`culprits` are where the stacks end, the most frequent first."""
    if not culprits:
        return "none is needed: a process in exit or execve has no user stack"
    first, names = culprits[0], _names(culprits)
    size = max((attr.sample_stack_user for attr in attrs), default=0)
    keeps_copies = any(AttrFlag.EXCLUDE_CALLCHAIN_USER in attr.flags for attr in attrs)
    add_pointers, unwind = _add_pointers(culprits), unwinding_remedy(attrs)
    could_use_g = keeps_copies and _g_would_unwind(attrs)
    match reason:
        case StopReason.NO_RULE | StopReason.BAD_RETURN_ADDRESS if any(map(_is_precise, attrs)):
            return (
                "a precise event's address is older than its stack copy; record with -e cycles, "
                "without :p or :P"
            )
        case StopReason.NO_RULE | StopReason.BAD_RETURN_ADDRESS | StopReason.NO_FRAME_POINTER:
            if special := _special_remedy(first):
                return special
            return _rule_remedy(reason, culprits) if size else _chain_remedy(culprits, unwind)
        case StopReason.STACK_TOO_SMALL if size >= LARGEST_STACK_COPY - _ROOM_FOR_OTHER_FIELDS:
            if could_use_g:
                add_pointers = unwind if _keeps_pointers(first) else f"{add_pointers}, and {unwind}"
            return f"no larger copy is possible; {add_pointers}"
        case StopReason.STACK_TOO_SMALL if keeps_copies:
            larger = f"--call-graph dwarf,{min(max(4 * size, 8192), LARGEST_STACK_COPY)}"
            return f"{unwind}, or with {larger}" if could_use_g else f"record with {larger}"
        case StopReason.STACK_TOO_SMALL:
            return f"the copies held {size} bytes; give a larger -m, or {add_pointers}"
        case StopReason.OTHER_STACK if first.language is Language.SBCL:
            return "none is needed: Lisp has a stack of its own, and only SBCL's start is missing"
        case StopReason.OTHER_STACK:
            how = unwind if could_use_g else add_pointers
            return f"a copy holds one stack, and only frame pointers lead to the other; {how}"
        case StopReason.PAGE_ABSENT:
            how = f"{add_pointers}, and {unwind}" if could_use_g else add_pointers
            return (
                "a copy ends at an untouched page, as in a large local array, until 'reperf "
                f"record' has mapped it, and always with a segment of a split stack; {how}"
            )
        case StopReason.RED_ZONE:
            return (
                f"assembly in {names} keeps its way back below the stack pointer, where no copy "
                "reaches; no flag changes that"
            )
        case StopReason.NON_LOCAL_JUMP:
            return (
                "none is needed: an exception, longjmp or a switch of fibers or greenlets was "
                "replacing the callers"
            )
        case StopReason.BINARY_MISSING:
            return f"supply {names} with --symfs, or read a bundle made by 'reperf archive'"
        case StopReason.NO_REGISTERS:
            return unwind
        case StopReason.SEVERAL_CALLERS | StopReason.ASLEEP:
            return "record from before the thread sleeps, as root and without --off-cpu-thresh"
        case StopReason.DEPTH_LIMIT:
            return "raise --max-stack"
        case StopReason.KERNEL_DEPTH_LIMIT if size:
            return "they outgrow both the copy and the chain; raise kernel.perf_event_max_stack"
        case StopReason.KERNEL_DEPTH_LIMIT:
            return f"{unwind}, or raise kernel.perf_event_max_stack"
        case StopReason.RETURN_PROBE:
            return "the kernel hides a caller until the probe has fired; record without that probe"
    return ""


def guess_remedy(
    reason: StopReason, culprits: Sequence[Culprit], attrs: Sequence[EventAttr]
) -> str:
    """A JIT's callers count as guessed even if it keeps frame pointers."""
    advice = remedy(reason, culprits, attrs)
    if advice == _ANY_JIT_REMEDY:
        return f"none is needed if the JIT keeps frame pointers; if not, {advice}"
    return advice


def unwinding_remedy(attrs: Sequence[EventAttr]) -> str:
    if _g_would_unwind(attrs):
        return "record with 'reperf record -g'"  # perf's own -g follows frame pointers
    return "record with --call-graph dwarf"


def _g_would_unwind(attrs: Sequence[EventAttr]) -> bool:
    """It follows frame pointers in the minimal build, and with --trace-branches or --user-regs."""
    return COMPILED and not any(_is_traced(attr) or _has_user_regs(attr) for attr in attrs)


def _is_traced(attr: EventAttr) -> bool:
    return attr.type == EventType.SOFTWARE and SampleType.BRANCH_STACK in attr.sample_type


def _has_user_regs(attr: EventAttr) -> bool:
    return attr.sample_regs_user not in (0, ARM64_LINK_REGISTER) and not attr.sample_stack_user


def _is_precise(attr: EventAttr) -> bool:
    """With PEBS or IBS the address is the event's, but the stack is that of a later interrupt."""
    return bool(attr.precise_ip and attr.sample_stack_user) and attr.type != EventType.SOFTWARE


def _special_remedy(culprit: Culprit) -> str:
    """For code that the way of recording does not help."""
    if culprit.language is Language.HASKELL:
        return _NO_RULE_REMEDIES[culprit.language]
    is_jit_code = culprit.ref.life or culprit.ref.is_injected
    if culprit.language in _JIT_REMEDIES and (is_jit_code or _has_generated_code(culprit)):
        return _JIT_REMEDIES[culprit.language]
    if is_jit_code:
        return _ANY_JIT_REMEDY
    if culprit.ref.kind is not ObjectKind.UNKNOWN:
        return ""
    if culprit.ref.path.startswith("/") and not culprit.ref.path.startswith("//"):
        return "no file here can be shown to be the one that ran; record with 'reperf record'"
    return "the recording lacks their mappings; record with larger buffers (-m)"


def _has_generated_code(culprit: Culprit) -> bool:
    """V8's built-in functions and the others' precompiled ones lie in files, with no rules."""
    return culprit.language in (Language.NODE, Language.DOTNET, Language.DART, Language.SBCL)


def _chain_remedy(culprits: Sequence[Culprit], unwind: str) -> str:
    if culprits[0].language in _NO_RULE_REMEDIES:  # no flag of a C compiler reaches that code
        return unwind
    return f"{unwind}, or build {_names(culprits)} with {_pointer_flag(culprits[0])}"


def _add_pointers(culprits: Sequence[Culprit]) -> str:
    """The code where a copy ends may have them already: any callee can break the chain."""
    if culprits[0].ref.kind is ObjectKind.VDSO:  # the kernel's code, which libc calls
        return f"use a libc that was built with {_C_POINTER_FLAG}"
    if _keeps_pointers(culprits[0]):
        return (
            "the chain breaks in a callee that keeps no frame pointer: if that is C, build it with "
            f"{_C_POINTER_FLAG}; if it is assembly, no flag helps"
        )
    if culprits[0].language is Language.OCAML:  # its binary does not tell how it was configured
        return (
            "the chain needs frame pointers in all C code that OCaml calls, libc too "
            f"({_C_POINTER_FLAG}), and in OCaml itself (--enable-frame-pointers)"
        )
    flag = _pointer_flag(culprits[0])
    return f"build {_names(culprits)}, and the code that is called from there, with {flag}"


def _keeps_pointers(culprit: Culprit) -> bool:
    return culprit.language is Language.GO or culprit.language in FRAMED_JITS


def _pointer_flag(culprit: Culprit) -> str:
    return _POINTER_FLAGS.get(culprit.language, _C_POINTER_FLAG)


def _rule_remedy(reason: StopReason, culprits: Sequence[Culprit]) -> str:
    first, names = culprits[0], _names(culprits)
    if reason is StopReason.NO_FRAME_POINTER and first.language is Language.GO:
        return "Go's runtime keeps no frame there, as in its write barrier; no flag changes that"
    if reason is StopReason.NO_FRAME_POINTER:  # only -g meets this, where it had no copy to go by
        return "the unwinder fell behind, so lower the rate, or give a larger -m"
    if first.language in _NO_RULE_REMEDIES:
        return _NO_RULE_REMEDIES[first.language].format(printable(first.ref.name))
    if reason is StopReason.BAD_RETURN_ADDRESS:
        return f"the rules of {names} do not fit its stack, as in assembly with wrong .cfi lines"
    return (
        f"build {names} with -fasynchronous-unwind-tables, give its assembly .cfi directives, "
        "or install debug files"
    )


def _names(culprits: Sequence[Culprit]) -> str:
    files = (ref for ref, _ in culprits if ref.kind is not ObjectKind.UNKNOWN and not ref.life)
    names = list(dict.fromkeys(ref.name for ref in files)) or ["that code"]
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return printable(", ".join(names[:_MOST_NAMES])) + more
