"""What an object's layout and instructions say about a frame, where its tables do not."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from reperf.objects.code import CodeObject
from reperf.objects.elf.file import ET_EXEC, PF_X, SHT_NOBITS, ElfFile
from reperf.objects.identity import ObjectKind
from reperf.objects.symbols.plt import STUB_SECTIONS
from reperf.unwind import runtimes
from reperf.unwind.arch import ARM, I386, X86_64, Architecture, FrameShape
from reperf.unwind.code_reader import CodeReader

if TYPE_CHECKING:
    from reperf.unwind.risc.frames import Frames

_ENTRY_CODE_SIZE = 96  # the dynamic loader's entry code makes its last call within this
_CALL_AND_HALT = rb"(\xe8|\xff\x15)....\xf4"  # as x86's entry code ends
_WINDOW = 16
_PAGE_SIZE = 4096
_ENDBR64 = bytes.fromhex("f30f1efa")
_LEAVING = bytes.fromhex("4889ec5d")  # mov %rbp, %rsp; pop %rbp
_DATA_AREAS = ("/", "[stack", "[heap", "[anon", "[vvar")


class CodeAnalysis:
    """`offset` is a sampled or interrupted address if `exact`, else a return address less one."""

    def __init__(self, code: CodeObject, arch: Architecture, reader: CodeReader) -> None:
        self._code = code
        self._arch = arch
        self._read = reader.read

    def is_data(self, offset: int) -> bool:
        """A recording lists mappings that cannot be run, too."""
        ref, binary = self._code.ref, self._code.binary()
        if binary is None:
            return ref.kind is ObjectKind.UNKNOWN and ref.path.startswith(_DATA_AREAS)
        loads = (load for load in binary.loads if load.flags & PF_X)
        is_in_text = any(0 <= offset - load.offset < load.file_size for load in loads)
        return not (is_in_text or self._is_appended(binary, offset))

    def _is_appended(self, binary: ElfFile, offset: int) -> bool:
        """Dart and SBCL append code to their executables, and map it themselves.

        A `.bss` may have such offsets too, but there the file has a section, or has ended.
        """
        ends = [load.offset + load.file_size for load in binary.loads]
        ends += [each.offset + each.size for each in binary.sections if each.type != SHT_NOBITS]
        return offset >= max(ends, default=offset) + _PAGE_SIZE and bool(self._read(offset, 1))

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
        return code.startswith(self._arch.returns) or any(
            instruction.begins(code) for instruction in self._arch.openings
        )

    def is_plain(self, offset: int) -> bool:
        """Whether reading the code is enough: in `_init` or `_fini`, or where a call has landed.

        The C runtime's start files have no rules, and a short process faults in them often.
        """
        in_start_files = any(offset in each for each in self._init_and_fini)
        return in_start_files or self._read(offset, len(_ENDBR64)) == _ENDBR64

    def epilogue(self, offset: int) -> FrameShape | None:
        """What is left of the frame of a function that is about to return."""
        if self._arch is ARM:
            return self.risc.epilogue(offset)
        returns = self._read(offset, _WINDOW).startswith(self._arch.returns)
        if self._arch is X86_64:  # a tail call may follow
            returns = self._read(offset - len(_LEAVING), len(_LEAVING)) == _LEAVING or returns
        return self._arch.entry_shape if returns else None

    def is_root(self, offset: int, exact: bool) -> bool:
        """Whether this is a program's entry code, or a call after which the thread exits."""
        if offset in self._entry_code:
            symbol = self._code.symbol_at(offset)
            return not symbol or symbol.offset <= self._entry_code.start or "_start" in symbol.name
        if exact:
            return False
        code = self._read(offset + 1, _WINDOW)
        return code.startswith(self._arch.thread_exits) or self._exits_with_result(offset, code)

    def _exits_with_result(self, offset: int, code: bytes) -> bool:
        """As in `exit(main(...))`, in a stripped libc. `code` follows the call.

        libc calls through a pointer. A direct call is the program's own, and has callers.
        """
        for passes in self._arch.result_passes:
            if (
                code.startswith(passes)
                and self._is_indirect(offset)
                and not self._code.symbol_at(offset)
            ):
                end = len(passes) + 4
                distance = int.from_bytes(code[len(passes) : end], "little", signed=True)
                return runtimes.is_exit(self._code, (offset + 1 + end + distance) % 2**64)
        return False

    def _is_indirect(self, offset: int) -> bool:
        return any(
            call.begins(self._read(offset + 1 - len(call.value), len(call.value)))
            for call in self._arch.indirect_calls
        )

    def is_in_clone(self, offset: int) -> bool:
        """Whether parent and child both run this code, which libc therefore gives no rule."""
        return any(
            call.begins(self._read(start, len(call.value)))
            for call in self._arch.clone_calls
            for start in range(max(offset + 1 - len(call.value), 0), offset + 1)
        )

    def is_last_call(self, offset: int) -> bool:
        """Whether a trap follows this call through a register, as where a fiber begins."""
        call_size = 4 if self._arch.has_link_register else 2
        code = self._read(offset + 1 - call_size, _WINDOW)
        return any(call.begins(code) for call in self._arch.last_calls)

    @cached_property
    def risc(self) -> "Frames":
        """For an architecture with `preserved` registers."""
        from reperf.unwind.risc.frames import Frames

        return Frames(self._code, self._arch, self._read, self._stubs)

    @cached_property
    def _stubs(self) -> list[range]:
        return self._ranges_of(STUB_SECTIONS)

    @cached_property
    def _init_and_fini(self) -> list[range]:
        return self._ranges_of((".init", ".fini"))

    def _ranges_of(self, names: Iterable[str]) -> list[range]:
        binary = self._code.binary()
        sections = [binary.section(name) for name in names] if binary else []
        return [range(found.offset, found.offset + found.size) for found in sections if found]

    @cached_property
    def _entry_code(self) -> range:
        binary = self._code.binary()
        if binary is None or not binary.entry or self._code.ref.kind is ObjectKind.VDSO:
            return range(0)
        text = binary.section(".text")
        is_program = binary.type == ET_EXEC or binary.section(".interp")
        # Older linkers give a library that has no entry point the start of its code for one.
        if not is_program and (text is None or text.address == binary.entry):
            return range(0)
        start = binary.file_offset(binary.entry & self._arch.code_mask)
        if start is None:
            return range(0)
        code = self._read(start, _ENTRY_CODE_SIZE) if self._arch in (X86_64, I386) else b""
        last_call = re.search(_CALL_AND_HALT, code, re.DOTALL)
        return range(start, start + (last_call.end() if last_call else _ENTRY_CODE_SIZE))
