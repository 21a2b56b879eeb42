"""The text of `stalls`."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from reperf.perfdata.fields.waits import WaitKind
from reperf.profile.frame_details import Frame
from reperf.report.stalls.model import Activity, Stall, Task, Wait, Waker
from reperf.report.stalls.reasons import LOCK, is_known, is_system, place_of, short_names
from reperf.tuples import NamedTuple

_MARGIN = 13
_STACK_LINES = 3
_LISTED_WAITS = 3
_JOINT = " < "
_VERBS = {
    WaitKind.NONE.label: "ran",
    WaitKind.SLEEP.label: "slept",
    WaitKind.DISK.label: "waited for the disk",
    WaitKind.CPU.label: "waited for a CPU",
}
_SYSTEM_CALL = re.compile(r"(__\w+_)?sys_|.*syscall", re.IGNORECASE)
_THREAD_START = re.compile(r"__libc_start_|start_thread$")
_WAKING = re.compile(r"wake_up|wake_function|wakeup$|sched_wak|^complete$|pollwake|poll_callback")


class StallStyle(NamedTuple):
    width: int
    whole_stacks: bool
    has_wakers: bool  # whether the recording has wake-ups


def stall_lines(stalls: Sequence[Stall], style: StallStyle) -> Iterator[str]:
    for number, stall in enumerate((each for each in stalls if not each.idle), 1):
        yield from _entry(number, stall, style)
        yield ""
    if idle := [stall for stall in stalls if stall.idle]:
        yield "# Idle sleeps"
        yield f"# {'Longest':>9}  {'Total':>9}  {'Waits':>5}  {'Thread':<15}  Waited for"
    for stall in idle:
        counts = f"{duration_text(stall.duration):>11}  {duration_text(stall.total):>9}"
        place = f"{stall.reason}{_place(stall.frames)}"
        yield f"{counts}  {len(stall.waits):5}  {stall.waits[0].thread.comm:<15}  {place}"
        if style.whole_stacks:
            yield from _field("", _stack(stall.frames, style))


def duration_text(nanoseconds: int) -> str:
    if nanoseconds >= 10**9:
        return f"{nanoseconds / 1e9:.3f} s"
    return f"{nanoseconds / 1e6:.{1 if nanoseconds >= 10**6 else 3}f} ms"


def _entry(number: int, stall: Stall, style: StallStyle) -> Iterator[str]:
    longest = stall.waits[0]
    length = ("" if longest.is_whole else "at least ") + duration_text(stall.duration)
    yield f"{number}. {_name(longest.thread)} waited {length} for {stall.reason}"
    if cause := _cause(stall, style):
        yield from _field("cause", [cause])
    yield from _field("when", [_when(longest, stall)])
    if stall.waits[1:]:
        yield from _field("like it", _others(stall))
    yield from _field("stack", _stack(stall.frames, style, stall.state == WaitKind.DISK.label))
    for _, run in groupby(stall.wakers, _likeness):
        first, *rest = run
        yield from _waker(first, style, first is stall.wakers[0])
        if rest:
            names = ", ".join(_name(each.thread) for each in rest[-_LISTED_WAITS:] if each.thread)
            earlier = "..., " if len(rest) > _LISTED_WAITS else ""
            yield from _field("woken by", [f"{len(rest)} more like it in turn: {earlier}{names}"])
    for index, rival in enumerate(stall.rivals):
        what = f"{_name(rival.thread)} ran for {duration_text(rival.duration)}"
        yield from _field("" if index else "meanwhile", [what + _place(rival.frames)])


def _cause(stall: Stall, style: StallStyle) -> str:
    if cause := stall.cause:
        who = _name(cause.thread)
        if cause.threads > 1:
            who += f" and {cause.threads - 1} more, in turn,"
        return f"{who} {_doing(cause)}{_place(cause.frames)}"
    if not stall.ended and stall.reason == LOCK.text:
        return "it never got the lock; if that is a deadlock, the holder waits here too"
    if stall.state != WaitKind.SLEEP.label or not (stall.ended and style.has_wakers):
        return ""
    if not stall.wakers:
        return "no wake-up was recorded: a timeout, a device, another process or an exit woke it"
    waker = stall.wakers[0].thread
    return f"the recording does not show what delayed {_name(waker)}" if waker else ""


def _when(wait: Wait, stall: Stall) -> str:
    text = f"--time {_moment(wait.start)},{_moment(wait.start + wait.duration + 999)}"
    if not stall.ended:
        end = "a signal ended the thread" if stall.wakers else "it was still waiting at the end"
        return f"{text}; {end}"
    if wait.duration > wait.runnable >= wait.duration / 100:
        return f"{text}; the last {duration_text(wait.runnable)} were a wait for a CPU"
    return text


def _others(stall: Stall) -> Iterator[str]:
    others, threads = stall.waits[1:], len({wait.thread for wait in stall.waits})
    spread = f", in {threads} threads" if threads > 1 else ""
    yield f"{len(others)} more{spread}; {duration_text(stall.total)} in all"
    for wait in others[:_LISTED_WAITS]:
        yield f"  {duration_text(wait.duration)} from {_moment(wait.start)}, {_name(wait.thread)}"


def _waker(waker: Waker, style: StallStyle, is_first: bool) -> Iterator[str]:
    who = _name(waker.thread) if waker.thread else "an interrupt"
    frames = waker.frames
    if not style.whole_stacks:
        frames = tuple(
            frame for frame in frames if not (frame.kernel and _WAKING.search(frame.name))
        )
    label = "woken by" if is_first else "  woken by"
    yield from _field(label, [f"{who} at {_moment(waker.time)}", *_stack(frames, style)])
    for index, activity in enumerate(waker.meanwhile):
        stack = _stack(activity.frames, style) if activity.frames else []
        is_brief = index and not style.whole_stacks
        lines = (
            [_doing(activity) + _place(activity.frames)] if is_brief else [_doing(activity), *stack]
        )
        yield from _field("" if index else "  which", lines)


def _likeness(waker: Waker) -> object:
    """The threads of a queue for a lock wake each other in one way."""
    doing = [(each.state, short_names(each.frames)) for each in waker.meanwhile[:1]]
    return short_names(waker.frames), doing


def _doing(activity: Activity) -> str:
    return f"{_VERBS[activity.state]} for {duration_text(activity.duration)}"


def _field(label: str, lines: Iterator[str] | Sequence[str]) -> Iterator[str]:
    for index, line in enumerate(lines):
        yield f"   {'' if index else label:<{_MARGIN - 3}} {line}"


def _place(frames: Sequence[Frame]) -> str:
    return f" in {_JOINT.join(place_of(frames))}" if is_known(frames) else ""


def _stack(frames: Sequence[Frame], style: StallStyle, with_kernel: bool = False) -> list[str]:
    if not is_known(frames):
        return ["not recorded"]
    if style.whole_stacks:
        return [f"{frame.name} ({'inlined' if frame.inlined else frame.dso})" for frame in frames]
    kernel = [frame for frame in frames if frame.kernel and not frame.inlined]
    user = [each for each in frames if not (each.kernel or (each.inlined and is_system(each)))]
    user = list(takewhile(lambda frame: not _THREAD_START.match(frame.name), user)) or user
    if user:
        inner = [frame for frame in kernel if not _SYSTEM_CALL.match(frame.name)]
        kernel = inner[:1] + (inner[1:][-2:] if with_kernel else [])
    return _wrapped(
        [f"{name} [k]" for name in short_names(kernel)] + short_names(user), style.width
    )


def _wrapped(names: list[str], width: int) -> list[str]:
    lines = names[:1]
    for name in names[1:]:
        if _MARGIN + len(lines[-1] + _JOINT + name) < width:
            lines[-1] += _JOINT + name
        elif len(lines) < _STACK_LINES:
            lines.append(f" {_JOINT}{name}")
        else:
            lines[-1] += f"{_JOINT}..."
            break
    return lines


def _name(thread: Task) -> str:
    return f"thread {thread.tid}" if thread.comm[:1] == ":" else f"{thread.comm} {thread.tid}"


def _moment(nanoseconds: int) -> str:
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9 // 1000:06}"
