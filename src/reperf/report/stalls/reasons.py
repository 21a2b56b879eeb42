"""What a thread waits for, going by the names on its stack."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import groupby

from reperf.perfdata.fields.waits import WaitKind
from reperf.profile.frame_details import Frame
from reperf.tuples import NamedTuple

_USER_DEPTH = 8  # functions further out than this say little about the wait
_PLACE_DEPTH = 4
_PLUMBING = re.compile(r"\b(wait|latch|e?poll|futex|park|cond|condvar|mutex|syscall|sync|fsync)\b")
_DECORATION = re.compile(r"^__GI_|@@?[A-Z].*")  # of the C library's aliases and versions
_OFFSET = re.compile(r"\+0x[0-9a-f]+(?=\]$)")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")
_ARGUMENTS = re.compile(r"<[^<>]*>|\([^()]*\)")
_SIGNALLING = re.compile(r"signal_wake_up|complete_signal|send_signal")
_KILLING = re.compile(r"complete_signal|zap_other_threads|zap_process|coredump_wait")
_SYSTEM_LIBRARY = re.compile(r"(lib(c|pthread|rt|stdc\+\+|c\+\+|gcc_s)|ld)([-.].*)?\.so.*|\[vdso\]")


class Rank(IntEnum):
    STALL = 0
    MAY_BE_IDLE = 1
    IDLE = 2


class Reason(NamedTuple):
    text: str
    # How a wait ranks: when no recorded thread woke the sleeper; when one did that had been
    # asleep itself; and when one had been at work meanwhile.
    ranks: tuple[Rank, Rank, Rank]


_STALL = (Rank.STALL,) * 3
_IDLE = (Rank.IDLE,) * 3
_INPUT = (Rank.MAY_BE_IDLE, Rank.MAY_BE_IDLE, Rank.STALL)
_HANDOVER = (Rank.IDLE, Rank.MAY_BE_IDLE, Rank.STALL)
_EVENT_LOOP = (Rank.IDLE, Rank.IDLE, Rank.MAY_BE_IDLE)

LOCK = Reason("a lock", _STALL)
UNKNOWN = Reason("something unknown", _INPUT)
_BY_KIND = {WaitKind.DISK: Reason("the disk", _STALL), WaitKind.CPU: Reason("a CPU", _STALL)}
KERNEL_WORK = Reason("work", _IDLE)
_OTHER = Reason("the kernel", _INPUT)

# The first that matches counts. Each pattern is for whole words, in lower case with blanks between.
_BY_NAME = [
    (Reason("a stop to end", _STALL), r"do signal stop|ptrace stop"),  # inside any other call
    (Reason("a timer", _IDLE), r"nanosleep"),
    # Every thread has `clone` at its root, so that counts only as the innermost call.
    (Reason("a child", _IDLE), r"do wait$|wait[34]$|waitp?id$|(kernel|\A(gi )?) ?clone3?$|vfork$"),
    (Reason("a thread to end", _IDLE), r"pthread (clock|timed)?join"),
    (Reason("a signal", _IDLE), r"(^|(sys|libc) )pause$|sigsuspend$|sig(timed)?wait$"),
    (Reason("a page fault", _STALL), r"handle mm fault|do user addr fault"),
    (Reason("a connection", _IDLE), r"(^|(sys|libc|do) )accept4?$"),
    (Reason("a terminal", _IDLE), r"tty read"),
    (Reason("a pipe", _INPUT), r"pipe (read|write)$"),
    (
        Reason("a socket", _INPUT),
        r"(^|(sock|sys|libc) )(recv|send|connect)(msg|from|to)?$|sock \w+ iter",
    ),
    (Reason("input or output", _INPUT), r"(^|(sys|libc) )p?(read|write)(v|64)?$"),
    (LOCK, r"lock|mutex|rwlock|rwsem|flock|setlk|take gil"),
    (Reason("events", _EVENT_LOOP), r"e?p?poll|p?select|cqring"),
    (Reason("a condition", _HANDOVER), r"futex|futexsleep|cond|sem|semtimedop|syscall$"),
]
_PATTERNS = [(reason, re.compile(rf"\b(?:{text})\b", re.MULTILINE)) for reason, text in _BY_NAME]


def reason_for(kind: WaitKind, frames: Sequence[Frame]) -> Reason:
    if kind in _BY_KIND:
        return _BY_KIND[kind]
    if not is_known(frames):
        return UNKNOWN
    user = [frame for frame in frames if not (frame.kernel or frame.inlined)]
    # Every system call has these frames, whose names would pass for those of a library's.
    kernel = [each.name for each in frames if each.kernel and "syscall" not in each.name.lower()]
    # Only a library's `read` is the system call, but a lock may be the program's own.
    calls = [frame.name for frame in user[:_USER_DEPTH] if frame is user[0] or is_system(frame)]
    system = "\n".join(map(words_of, [*kernel, *calls]))
    everything = "\n".join(map(words_of, [*kernel, *(each.name for each in user[:_USER_DEPTH])]))
    found = (
        reason
        for reason, pattern in _PATTERNS
        if pattern.search(everything if reason is LOCK else system)
    )
    reason = next(found, _OTHER)
    is_kernel_thread = not user and not {"kthread", "kthreadd"}.isdisjoint(kernel)
    return KERNEL_WORK if is_kernel_thread and reason is not LOCK else reason


def is_known(frames: Sequence[Frame]) -> bool:
    """A wait whose start was not recorded has one frame, at no address."""
    return any(frame.offset for frame in frames)


def words_of(name: str) -> str:
    """`lw lock acquire` for `LWLockAcquire(mode)`."""
    name, found = name.partition("@")[0], 1
    while found:
        name, found = _ARGUMENTS.subn("", name)
    return " ".join(_WORDS.findall(name)).lower()


def place_of(frames: Sequence[Frame]) -> tuple[str, ...]:
    """The program's own innermost calls, as far as the first whose name tells more than "wait"."""
    own = [frame for frame in frames if _is_own_and_named(frame)]
    names = short_names(own or [frame for frame in frames if not frame.kernel] or frames)
    telling = (n for n, name in enumerate(names) if not _PLUMBING.search(words_of(name)))
    return tuple(names[: min(next(telling, 0) + 1, _PLACE_DEPTH)])


def short_names(frames: Sequence[Frame]) -> list[str]:
    """One for a run of calls that have the same. Offsets stay only if there is nothing better."""
    names = (_DECORATION.sub("", frame.name) for frame in frames)
    if any(map(_is_own_and_named, frames)):
        names = (_OFFSET.sub("", name) for name in names)
    return [name for name, _ in groupby(names)]


def _is_own_and_named(frame: Frame) -> bool:
    return not is_system(frame) and not frame.name.startswith("[")


def is_system(frame: Frame) -> bool:
    """Whether it is the kernel's or the C library's, as against the program's own."""
    return frame.kernel or bool(_SYSTEM_LIBRARY.fullmatch(frame.dso))


def sends_signal(frames: Sequence[Frame]) -> bool:
    return any(frame.kernel and _SIGNALLING.search(frame.name) for frame in frames)


def may_kill(frames: Sequence[Frame]) -> bool:
    """Not SIGCONT, nor a signal for a signalfd: those wake from elsewhere."""
    return any(frame.kernel and _KILLING.search(frame.name) for frame in frames)


def sends_to_itself(frames: Sequence[Frame]) -> bool:
    """Whether a softirq is only the rest of the thread's own send to this machine."""
    names = {frame.name for frame in frames if frame.kernel}
    return "net_rx_action" in names and any("local_bh_enable" in name for name in names)
