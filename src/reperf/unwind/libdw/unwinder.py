"""elfutils' unwinder, as an independent check on ours. It reads only the files that we chose."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_bool, c_size_t, c_uint64, c_void_p
from typing import Any, TypeVar

from reperf.errors import CorruptInput
from reperf.files import open_regular
from reperf.machine.spaces import AddressSpaces
from reperf.objects.code import CodeObject
from reperf.objects.elf.file import ET_EXEC, ElfFile
from reperf.objects.frame_sections import is_missing
from reperf.unwind.arch import Architecture, architecture
from reperf.unwind.base import UserState
from reperf.unwind.libdw import api
from reperf.unwind.outcome import FrameFlag, Stack, StopReason

T = TypeVar("T")

_OPEN_SPACES = 16
_THREAD = 1
_GO_ON, _STOP = 0, 1
_SIGNATURE_MASK = -2  # the register number by which libdw takes arm64's
_IN_CALL, _GUESSED = FrameFlag.IN_CALL.value, FrameFlag.GUESSED.value


class _Space:
    """One address space, whose modules libdw is told of as the stacks reach them."""

    def __init__(self, callbacks: api.FileCallbacks) -> None:
        self.dwfl = api.load_libdw().dwfl_begin(byref(callbacks))
        weakref.finalize(self, api.load_libdw().dwfl_end, self.dwfl)
        self.attached = False
        self.modules: dict[tuple[int, int], int | None] = {}  # by object and load bias
        self.obstacles: dict[int, StopReason | None] = {}  # by address


class LibdwUnwinder:
    """Serves one thread. The sample in hand is kept in fields, for libdw's callbacks."""

    def __init__(
        self, machine: int, spaces: AddressSpaces, open_object: Callable[[int], CodeObject]
    ) -> None:
        self._libdw = api.load_libdw()
        self._machine = machine
        self._spaces = spaces
        self._open_object = open_object
        self._open: dict[int, _Space] = {}
        self._error: BaseException | None = None
        self._files = api.FileCallbacks(
            find_debuginfo=api.FindDebugFile(self._guarded(self._find_debug_file, -1))
        )
        self._threads = api.ThreadCallbacks(
            next_thread=api.NextThread(lambda *_: _THREAD),
            memory_read=api.ReadMemory(self._guarded(self._read_memory, False)),
            set_initial_registers=api.SetRegisters(self._guarded(self._set_registers, False)),
        )
        self._visitor = api.VisitFrame(self._guarded(self._visit, _STOP))
        self._pc, self._is_exact = c_uint64(), c_bool()
        self._pc_reference, self._exact_reference = byref(self._pc), byref(self._is_exact)

    def stack_of(self, state: UserState, max_frames: int) -> Stack:
        arch = architecture(self._machine, state.abi)
        if arch is None:
            return Stack([], StopReason.NO_RULE)
        mask = state.register_mask if state.has_registers() else 0
        numbers = [number for number in range(64) if (mask >> number) & 1]
        self._registers = {
            number: state.data.u64_at(state.registers_at + 8 * index) % 256**arch.word_size
            for index, number in enumerate(numbers)
        }
        if not {arch.perf_pc, arch.perf_registers[arch.stack_pointer]} <= self._registers.keys():
            return Stack([], StopReason.NO_REGISTERS)
        self._begin(arch, state, max_frames)
        leaf = self._registers[arch.perf_pc]
        obstacle = self._obstacle(leaf)
        if not self._space.attached:  # libdw learns the architecture from the first module
            self._space.attached = self._libdw.dwfl_attach_state(
                self._space.dwfl, None, _THREAD, byref(self._threads), None
            )
        self._libdw.dwfl_getthread_frames(self._space.dwfl, _THREAD, self._visitor, None)
        if self._error is not None:
            raise self._error
        if not self._frames and max_frames:
            return Stack([(leaf, 0)], obstacle or StopReason.NO_RULE)
        return Stack(self._frames, self._stop or StopReason.NO_RULE)

    def _begin(self, arch: Architecture, state: UserState, max_frames: int) -> None:
        self._arch = arch
        self._state = state
        self._stack_address = self._registers[arch.perf_registers[arch.stack_pointer]]
        self._max_frames = min(max_frames, state.stack_size + 2)
        self._frames: list[tuple[int, int]] = []
        self._stop: StopReason | None = None
        self._guessing = False
        known = self._open.pop(state.space, None)
        self._space = known or _Space(self._files)
        self._open[state.space] = self._space
        if len(self._open) > _OPEN_SPACES:
            del self._open[next(iter(self._open))]

    def _guarded(self, callback: Callable[..., T], failure: T) -> Callable[..., T]:
        """ctypes would print an exception and carry on, so it is kept until libdw returns."""

        def call(*arguments: object) -> T:
            try:
                return callback(*arguments)
            except BaseException as error:
                self._error = error
                return failure

        return call

    def _set_registers(self, thread: int, _: object) -> bool:
        numbers = self._arch.perf_registers
        count = min(max(numbers) + 1, 32)
        values = [self._registers.get(numbers.get(number, -1), 0) for number in range(count)]
        self._libdw.dwfl_thread_state_register_pc(thread, self._registers[self._arch.perf_pc])
        if self._arch.narrower_address_bits:
            signature = c_uint64(~self._arch.code_mask)
            self._libdw.dwfl_thread_state_registers(thread, _SIGNATURE_MASK, 1, byref(signature))
        words = (c_uint64 * count)(*values)
        return bool(self._libdw.dwfl_thread_state_registers(thread, 0, count, words))

    def _read_memory(self, _dwfl: int, address: int, result: Any, _: object) -> bool:
        state, size = self._state, self._arch.word_size
        distance = address - self._stack_address
        if 0 <= distance <= state.stack_size - size:
            result[0] = state.data.unsigned_at(state.stack_at + distance, size)
            return True
        if distance >= 0:
            self._stop = self._stop or StopReason.STACK_TOO_SMALL
        return False

    def _visit(self, frame: int, _: object) -> int:
        if not self._libdw.dwfl_frame_pc(frame, self._pc_reference, None):
            return _STOP
        address = self._pc.value & self._arch.code_mask
        if self._frames and not self._spaces.find(self._state.space, max(address - 1, 0)):
            self._stop = self._stop or StopReason.NO_RULE
            return _STOP
        if len(self._frames) >= self._max_frames:
            self._stop = StopReason.DEPTH_LIMIT
            return _STOP
        # Asked whether an address is exact, libdw unwinds a frame ahead, so it needs the module.
        self._obstacle(address - 1 if self._frames else address)
        self._stop = None
        self._libdw.dwfl_frame_pc(frame, self._pc_reference, self._exact_reference)
        flags = _GUESSED if self._guessing else 0
        if not self._is_exact.value:
            address, flags = address - 1, flags | _IN_CALL
        self._frames.append((address, flags))
        obstacle = self._obstacle(address)
        self._guessing = obstacle is not None
        self._stop = obstacle or self._stop
        return _GO_ON

    def _obstacle(self, address: int) -> StopReason | None:
        """Why no rule leads on from an address. Without one, libdw tries the frame pointer."""
        if address not in self._space.obstacles:
            self._space.obstacles[address] = self._report(address)
        return self._space.obstacles[address]

    def _report(self, address: int) -> StopReason | None:
        mapping = self._spaces.find(self._state.space, address)
        owner = self._spaces.objects[mapping]
        code = self._open_object(owner)
        binary = code.binary()
        if binary is None:
            return StopReason.BINARY_MISSING if is_missing(code) else StopReason.NO_RULE
        link_address = binary.link_address(self._spaces.offset_of(mapping, address))
        # libdw cannot move a fixed-address program, so a second mapping would evict the first.
        if link_address is None or (binary.type == ET_EXEC and link_address != address):
            return StopReason.NO_RULE
        key = (owner, address - link_address)
        if key not in self._space.modules:
            descriptor = _descriptor(binary)
            self._space.modules[key] = self._libdw.dwfl_report_elf(
                self._space.dwfl, b"%d" % owner, b"", descriptor, key[1], True
            )
            if self._space.modules[key] is None:
                os.close(descriptor)
        return self._judge_rule(self._space.modules[key], address)

    def _judge_rule(self, module: int | None, address: int) -> StopReason | None:
        libdw, bias, rule = self._libdw, c_uint64(), c_void_p()
        for open_table in (libdw.dwfl_module_eh_cfi, libdw.dwfl_module_dwarf_cfi):
            table = module and open_table(module, byref(bias))
            if table and not libdw.dwarf_cfi_addrframe(table, address - bias.value, byref(rule)):
                column = libdw.dwarf_frame_info(rule, None, None, None)
                room, steps, count = (c_uint64 * 12)(), c_void_p(), c_size_t()
                libdw.dwarf_frame_register(rule, column, room, byref(steps), byref(count))
                libdw.free(rule)
                is_undefined = steps.value and not count.value
                return StopReason.ROOT if is_undefined else None
        return StopReason.NO_RULE

    def _find_debug_file(self, _module: int, _data: int, name: bytes, *_: object) -> int:
        debug_file = self._open_object(int(name)).debug_file()
        if debug_file is None or not debug_file.has_data(".debug_frame"):
            return -1
        return _descriptor(debug_file)


def _descriptor(file: ElfFile) -> int:
    """A descriptor for libdw to keep. The vdso has no file of its own, so it gets a copy."""
    with suppress(OSError, CorruptInput), open_regular(file.path) as opened:
        if ElfFile.from_file(opened, file.path).build_id == file.build_id:
            return os.dup(opened.fileno())
    with tempfile.TemporaryFile() as copy:
        copy.writelines(file.chunks())
        copy.flush()
        return os.dup(copy.fileno())
