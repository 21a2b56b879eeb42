"""What an object's layout and instructions say about a frame, where its tables do not."""

from functools import cached_property

from reperf.objects.code import CodeObject
from reperf.objects.elf import ET_EXEC
from reperf.unwind.arch import Architecture, FrameShape
from reperf.unwind.arm_code import REACH, Outlook, look_ahead

_STUB_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")
_ENTRY_CODE_SIZE = 96  # the dynamic loader's entry code makes its last call within this
_WINDOW = 16


class Landmarks:
    """`offset` is a sampled or interrupted address if `exact`, else a return address less one."""

    def __init__(self, code: CodeObject, arch: Architecture) -> None:
        self._code = code
        self._arch = arch

    def signal_frame(self, offset: int, exact: bool) -> FrameShape | None:
        """The kernel's frame, if this is the code that returns from a signal handler."""
        for code, shape in self._arch.trampolines:
            # A sample in the system call itself points just past the code.
            start, size = (offset - len(code), 2 * len(code)) if exact else (offset + 1, len(code))
            if code in self._read(start, size):
                return shape
        return None

    def is_frameless(self, offset: int) -> bool:
        """Whether the stack is as a call leaves it: in a stub, or at a function's either end."""
        if any(offset in stubs for stubs in self._stubs):
            return True
        code = self._read(offset, _WINDOW)
        return any(instruction.begins(code) for instruction in self._arch.frameless)

    def is_root(self, offset: int, exact: bool) -> bool:
        """Whether this is a program's entry code, or a call after which the thread exits."""
        if offset in self._entry_code:
            return True
        code = b"" if exact else self._read(offset + 1, _WINDOW)
        return code.startswith(self._arch.thread_exits)

    def may_follow_call(self, offset: int) -> bool:
        """Whether a call ends at `offset`. Code that we cannot read may have one anywhere."""
        code = self._read(offset + 1 - _WINDOW, _WINDOW)
        calls = self._arch.calls
        return not code or any(call.begins(code[-len(call.value) :]) for call in calls)

    def arm_outlook(self, offset: int, exact: bool, past_calls: bool) -> Outlook:
        place = offset if exact else offset + 1
        first = max(place - REACH, 0) & ~3
        return look_ahead(self._read(first, 2 * REACH), place - first, past_calls, not exact)

    def _read(self, offset: int, size: int) -> bytes:
        """Empty if it cannot be read."""
        return (self._code.code(offset, size) or b"") if offset >= 0 else b""

    @cached_property
    def _stubs(self) -> list[range]:
        binary = self._code.binary()
        sections = [binary.section(name) for name in _STUB_SECTIONS] if binary else []
        return [range(found.offset, found.offset + found.size) for found in sections if found]

    @cached_property
    def _entry_code(self) -> range:
        binary = self._code.binary()
        if binary is None or not binary.entry:
            return range(0)
        text = binary.section(".text")
        is_program = binary.type == ET_EXEC or binary.section(".interp")
        # Older linkers give a library that has no entry point the start of its code for one.
        if not is_program and (text is None or text.address == binary.entry):
            return range(0)
        start = binary.file_offset(binary.entry & self._arch.code_mask)
        return range(0) if start is None else range(start, start + _ENTRY_CODE_SIZE)
