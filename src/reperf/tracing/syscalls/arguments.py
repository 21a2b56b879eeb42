"""Where a system call has its arguments on an ABI, and what they and its result stand for."""

from functools import cache

from reperf.tracing.syscalls.abis import Abi
from reperf.tracing.syscalls.constants import constants, names_in
from reperf.tracing.syscalls.signatures import SIGNATURES
from reperf.tuples import NamedTuple

REGISTERS = 6
OPENING_CALLS = ("open", "openat", "openat2", "creat")
DUPLICATING_CALLS = ("dup", "dup2", "dup3")
RING_CALLS = ("io_uring_setup", "io_uring_enter")
_CLOSING_CALLS = ("close", "close_range")
_SHARING_CALLS = ("clone", "clone3", "fork", "vfork", "unshare")
# Whoever follows descriptors must see all of these, or one would keep the name of an earlier file.
DESCRIPTOR_CALLS = frozenset(
    OPENING_CALLS
    + DUPLICATING_CALLS
    + RING_CALLS
    + _CLOSING_CALLS
    + _SHARING_CALLS
    + ("fcntl", "fcntl64")
)

_UNKNOWN = " ".join(f"*arg{register}" for register in range(REGISTERS))
_TLS_BEFORE_CHILD = "clone_flags:CLONE *newsp *parent_tidptr *tls *child_tidptr"
_OWN_SIGNATURES = {
    ("i386", "mmap"): "*arg",
    ("i386", "select"): "*arg",
    ("s390x", "mmap"): "*arg",
    ("s390x", "clone"): "*newsp clone_flags:CLONE *parent_tidptr *child_tidptr *tls",
} | {
    (abi, "clone"): _TLS_BEFORE_CHILD
    for abi in ("i386", "arm", "arm64", "ppc", "ppc64", "riscv32", "riscv64")
}
_ALIGNS_PAIRS = ("arm", "ppc")  # a 64-bit argument starts in an even register
_RESULTS = {
    "pointer": "brk mmap mmap2 mremap shmat",
    "pid": "clone clone3 fork vfork getpid getppid gettid getpgid set_tid_address wait4 waitpid",
    "timeout": "poll ppoll select _newselect",
}
# The tables of constants whose value says which of the later arguments count.
_DECIDING = ("OPEN", "MAP", "MREMAP", "FUTEX", "FCNTL", "CLONE")
_UNUSED_BY_FUTEX = {
    "WAIT": "uaddr2 val3",
    "WAKE": "utime uaddr2 val3",
    "REQUEUE": "utime val3",
    "CMP_REQUEUE": "utime",
    "CMP_REQUEUE_PI": "utime",
    "LOCK_PI": "val uaddr2 val3",
    "LOCK_PI2": "val uaddr2 val3",
    "UNLOCK_PI": "val utime uaddr2 val3",
    "TRYLOCK_PI": "val utime uaddr2 val3",
    "WAIT_BITSET": "uaddr2",
    "WAKE_BITSET": "utime uaddr2",
}
_NEEDED_FLAGS = {
    "OPEN": {"mode": {"CREAT", "TMPFILE"}},
    "MREMAP": {"new_addr": {"FIXED", "DONTUNMAP"}},
    "CLONE": {
        "parent_tidptr": {"PARENT_SETTID", "PIDFD"},
        "child_tidptr": {"CHILD_SETTID", "CHILD_CLEARTID"},
        "tls": {"SETTLS"},
    },
}
_FCNTL_ARGUMENTS = {"SETFD": "FD_FLAGS", "SETFL": "OPEN", "DUPFD": "int", "DUPFD_CLOEXEC": "int"}
_FCNTL_RESULTS = {"GETFD": "FD_FLAGS", "GETFL": "OPEN"}
_FCNTL_WITHOUT_ARGUMENT = ("GETFD", "GETFL", "GETOWN", "GETSIG", "GETLEASE", "GETPIPE_SZ")


class Argument(NamedTuple):
    name: str
    type: str  # as signatures write it, or int, pointer or string
    register: int
    second_register: int = -1  # of a 64-bit argument on a 32-bit ABI


class Signature(NamedTuple):
    arguments: tuple[Argument, ...]
    result: str = "l"
    duplicates: bool = False  # its result is another descriptor for its first argument
    hides_closes: bool = False  # from then on, a descriptor of the process may change unseen

    @property
    def deciding(self) -> Argument | None:
        return next((each for each in self.arguments if each.type in _DECIDING), None)


def signature_of(abi: Abi, call: str) -> Signature:
    # The variants for 64-bit times and for 32-bit user ids take what the plain call takes.
    names = (call, call.removesuffix("_time64"), call.removesuffix("32"), call.removesuffix("64"))
    text = _OWN_SIGNATURES.get((abi.name, call))
    if text is None:
        text = next((_texts()[name] for name in names if name in _texts()), _UNKNOWN)
    arguments, register = [], 0
    for word in text.split():
        name, _, kind = word.lstrip('*"').partition(":")
        kind = {"*": "pointer", '"': "string"}.get(word[0], kind or "int")
        is_pair = kind == "ll" and abi.word_size == 4
        if is_pair and abi.name in _ALIGNS_PAIRS:
            register += register % 2
        if register + is_pair < REGISTERS:
            arguments.append(Argument(name, kind, register, register + 1 if is_pair else -1))
        register += 2 if is_pair else 1
    result = next((kind for kind, calls in _RESULTS.items() if call in calls.split()), "l")
    return Signature(tuple(arguments), result, call in DUPLICATING_CALLS, call in RING_CALLS)


def variant_of(abi: Abi, signature: Signature, value: int) -> Signature:
    """The signature when its `deciding` argument has this value. Unused registers hold junk."""
    assert signature.deciding
    table = signature.deciding.type
    names, _ = names_in(value, constants(abi.name)[table])
    first = names[0] if names else ""
    unused = [
        name for name, flags in _NEEDED_FLAGS.get(table, {}).items() if flags.isdisjoint(names)
    ]
    if table == "MAP" and "ANONYMOUS" in names:
        unused = ["fd", "off", "pgoff"]
    elif table == "FUTEX":
        unused = _UNUSED_BY_FUTEX.get(first, "").split()
    elif table == "CLONE":  # a process that shares its descriptors, or a thread with its own
        signature = signature._replace(hides_closes=("FILES" in names) != ("THREAD" in names))
    elif table == "FCNTL":
        *others, last = signature.arguments
        signature = Signature(
            (*others, last._replace(type=_FCNTL_ARGUMENTS.get(first, last.type))),
            _FCNTL_RESULTS.get(first, signature.result),
            first.startswith("DUPFD"),
        )
        unused = [last.name] if first in _FCNTL_WITHOUT_ARGUMENT else []
    used = tuple(each for each in signature.arguments if each.name not in unused)
    return signature._replace(arguments=used)


def takes(abi: Abi, call: str, *types: str) -> bool:
    return any(each.type in types for each in signature_of(abi, call).arguments)


@cache
def _texts() -> dict[str, str]:
    lines = (line.removesuffix(")").partition("(") for line in SIGNATURES.splitlines())
    return {name: text for names, _, text in lines for name in names.split()}
