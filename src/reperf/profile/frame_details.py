"""A frame spelled out, as the Python API and `stalls` give it."""

from typing import NamedTuple

from reperf.profile.calls import function_call
from reperf.profile.model import Profile
from reperf.text import printable
from reperf.unwind.outcome import FrameFlag


class Frame(NamedTuple):
    """One level of a stack. A function without a symbol goes by its place: `[libz.so.1+0x1a20]`."""

    name: str
    dso: str
    offset: int  # in the file; for the kernel and JIT code, the address
    file: str | None  # these two need `lines=True`
    line: int | None
    inlined: bool
    kernel: bool
    guessed: bool  # found through the frame pointer, where no unwind rule applied


def frame_details(profile: Profile, frame: int) -> list[Frame]:
    """The innermost inlined function comes first."""
    flags = FrameFlag(profile.frames.flags_of(frame))
    return [
        Frame(
            *function_call(profile, level.function)[:2],
            profile.frames.offset_of(frame),
            printable(level.file) or None,
            level.line or None,
            level.function.inlined,
            FrameFlag.KERNEL in flags,
            FrameFlag.GUESSED in flags,
        )
        for level in profile.names.levels(frame)
    ]
