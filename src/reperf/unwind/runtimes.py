"""What a few functions' names say about a stack: in a few runtimes, and where threads begin."""

from contextlib import suppress

from reperf.errors import ReperfError
from reperf.objects.code import CodeObject
from reperf.unwind.outcome import StopReason

# A stack ends in these, whatever their rule says.
GO_STOPS = {
    "runtime.goexit": StopReason.ROOT,
    "runtime.rt0_go": StopReason.ROOT,
    "runtime.mstart": StopReason.ROOT,
    "runtime.mcall": StopReason.ROOT,  # the scheduler starts afresh, and leaves the goroutine
    "runtime.systemstack": StopReason.OTHER_STACK,
    "runtime.morestack": StopReason.OTHER_STACK,
    "runtime.asmcgocall": StopReason.OTHER_STACK,
    "runtime.cgocallback": StopReason.OTHER_STACK,
    "runtime.nanotime1": StopReason.OTHER_STACK,
    "runtime.walltime": StopReason.OTHER_STACK,
}
# A signal handler makes these look as if the interrupted instruction had called them.
GO_INJECTED_CALLS = ("runtime.asyncPreempt", "runtime.sigpanic")
# It moves from C's stack to OCaml's, and unlike the functions that move back, it makes no frame.
OCAML_ENTRY = "caml_start_program"
# SBCL 2.2's way from C to Lisp keeps the frame pointer, though its rule does not say so.
SBCL_ENTRY = "call_into_lisp_"

# These call `main`, or the first function of a thread or a fiber.
_STARTS = (
    "__libc_start_call_main",
    "__libc_start_main",
    "libc_start_main_stage2",
    "start_thread",
    "execute_native_thread_routine",
    "make_fcontext",
    "__start_context",
    "makecontext",  # on i386, a fiber returns into it
)
# In stripped libraries three of those have no name, but each lies just before one of these.
_AFTER_STARTS = (
    "__libc_start_main",
    "pthread_create",
    "__pthread_create_2_1",
    "std::thread::_State::~_State",
    "_ZNSt6thread6_StateD",
)
_LONGEST_PADDING = 32
# musl has no rules either. There each is known by the function to which it passes the result.
_EXITS = ("exit", "pthread_exit", "__pthread_exit")


def is_go(code: CodeObject) -> bool:
    return _has_section(code, ".go.buildinfo")


def is_greenlet(code: CodeObject) -> bool:
    return code.ref.name.startswith("_greenlet.")


def restores_greenlet(code: CodeObject, offset: int) -> bool:
    """Such a function copies one greenlet's stack over another's, just above its own frame."""
    return "slp_restore_state" in function_name(code, offset)


def is_cpython(code: CodeObject) -> bool:
    return _has_section(code, ".PyRuntime")


def is_ocaml(code: CodeObject) -> bool:
    """Most builds export every symbol, so a stripped program has them too."""
    return any(_section_holds(code, name, b"caml_program") for name in (".dynstr", ".strtab"))


def is_in_ocaml_runtime(code: CodeObject, offset: int) -> bool:
    return function_name(code, offset).startswith("caml_")


def is_rust(code: CodeObject) -> bool:
    return _section_holds(code, ".comment", b"rustc version")


def is_haskell(code: CodeObject) -> bool:
    return _has_section(code, ".debug-ghc-link-info")


def is_dart(code: CodeObject) -> bool:
    """A snapshot, or the runtime to which one is appended."""
    marks = b"_kDartIsolateSnapshot", b"Dart_EnterScope"
    return any(_section_holds(code, ".dynstr", mark) for mark in marks)


def is_sbcl(code: CodeObject) -> bool:
    return _section_holds(code, ".dynstr", b"lisp_sig_handlers")


def function_name(code: CodeObject, offset: int) -> str:
    """Without a symbol version or the mark of Go's older calling convention. Empty if unknown."""
    symbol = code.symbol_at(offset)
    return symbol.name.partition("@")[0].removesuffix(".abi0") if symbol else ""


def starts_thread(code: CodeObject, offset: int, function_end: int | None) -> bool:
    if name := function_name(code, offset):
        return name.removesuffix("_impl") in _STARTS
    if function_end is None:
        return False
    return function_name(code, function_end + _LONGEST_PADDING).startswith(_AFTER_STARTS)


def is_exit(code: CodeObject, offset: int) -> bool:
    """Whether a function that ends the program or the thread starts here."""
    symbol = code.symbol_at(offset)
    return symbol is not None and symbol.offset == offset and symbol.name in _EXITS


def _has_section(code: CodeObject, name: str) -> bool:
    binary = code.binary()
    return binary is not None and binary.section(name) is not None


def _section_holds(code: CodeObject, name: str, text: bytes) -> bool:
    binary = code.binary()
    with suppress(ReperfError):
        data = binary.section_data(name) if binary else None
        return text in bytes(data or b"")
    return False
