"""Unwinds a sleeping thread, of whose registers only the stack pointer and the pc are known.

That is enough until a function needs its frame pointer, which none of its callees has saved. On
x86 the pointer is then looked for: it points just below that function's return address.
"""

import os
import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from itertools import islice
from operator import attrgetter

from reperf.base.cursor import Cursor
from reperf.kernel.syscall import BIG_ENDIAN
from reperf.live.prologues import LARGEST_FUNCTION, FrameSize, frame_size
from reperf.machine.machine import Machine
from reperf.objects.code import CodeObject, Symbol
from reperf.record.off_cpu.sleepers import UserStack
from reperf.record.off_cpu.snapshots import Unwound
from reperf.record.side_band import ENCODER
from reperf.tuples import NamedTuple
from reperf.unwind.arch import ABI_32, Architecture, architecture, machine_of_uname
from reperf.unwind.base import UserState
from reperf.unwind.outcome import FrameFlag, Stack, StopReason
from reperf.unwind.styles import make_unwinder

_ABI_64 = 2
_DIRECT_CALL = struct.Struct("<Bi")
_CALL_OPCODE = 0xE8
_MOST_TRIES = 64


class _Evidence(IntEnum):
    """For a frame pointer, the strongest first."""

    PROLOGUE = 0  # the function's first instructions put it there, and no later one moves it
    CALL = 1  # the return address above it follows a call of the function, which may have ended
    NONE = 2


class _Candidate(NamedTuple):
    pointer: int
    return_address: int
    evidence: _Evidence


class SleeperUnwinder:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._spaces = machine.spaces
        self._own = machine_of_uname(os.uname().machine)
        self._unwinder = make_unwinder("native", self._own, machine.spaces, machine.code)
        self._frame_size = cache(_frame_size)

    def unwind(self, pid: int, tid: int, found: UserStack, limit: int) -> Unwound:
        abi = _ABI_64 if (found.pc | found.stack_pointer) >> 32 else ABI_32
        arch = architecture(self._own, abi)
        if arch is None:
            return Unwound(Stack([(found.pc, 0)], StopReason.NO_RULE), abi, {})
        tasks = self._machine.tasks
        space = tasks.spaces[tasks.processes[tasks.find(pid, tid)]]
        self._spaces.freeze()

        def walk(registers: dict[int, int]) -> Unwound:
            values = ENCODER.words([registers[number] for number in sorted(registers)])
            values += ENCODER.words([len(found.memory)])  # as in a sample, its size comes first
            state = UserState(Cursor(values + found.memory, "a stack", BIG_ENDIAN))
            state.space, state.abi = space, abi
            state.register_mask = sum(1 << number for number in registers)
            state.stack_at, state.stack_size = len(values), len(found.memory)
            return Unwound(self._unwinder.stack_of(state, limit), abi, registers)

        known = {
            arch.perf_pc: found.pc,
            arch.perf_registers[arch.stack_pointer]: found.stack_pointer,
        }
        first = walk(known)
        frames, stop = first.stack
        guesses = [index for index, (_, flags) in enumerate(frames) if flags & FrameFlag.GUESSED]
        if not frames or not (stop.is_early or guesses) or not arch.frame_pointer_shape:
            return first
        # If just any values of the other registers change the outcome, they are what it lacks.
        past_copy = found.stack_pointer + len(found.memory)
        if (
            walk(dict.fromkeys(arch.perf_registers.values(), past_copy) | known).stack
            != first.stack
        ):
            for index in guesses[:1]:
                frames[index] = frames[index][0], frames[index][1] | FrameFlag.SEARCHED
            first = first._replace(
                stack=Stack(frames, StopReason.ASLEEP if stop.is_early else stop)
            )
        if arch.has_link_register or not stop.is_early:
            return first
        pointer_register = arch.perf_registers[arch.frame_pointer]
        candidates = _best_first(self._frame_pointers(arch, space, found, frames[-1][0]))
        for pointer, _, evidence in candidates:
            tried = walk(known | {pointer_register: pointer})
            longer, stop = tried.stack
            address, flags = longer[len(frames)] if len(longer) > len(frames) else (0, 0)
            # A pointer to a function may pass for the start of a fiber, but follows no call.
            if not flags & FrameFlag.IN_CALL:
                continue
            if evidence is _Evidence.PROLOGUE:
                return tried
            if evidence is _Evidence.CALL and _has_rival(candidates, tried.stack):
                return first._replace(stack=Stack(frames, StopReason.SEVERAL_CALLERS))
            if evidence is _Evidence.CALL or stop is StopReason.ROOT:
                longer[len(frames)] = address, flags | FrameFlag.GUESSED | FrameFlag.SEARCHED
                return tried
        return first

    def _frame_pointers(
        self, arch: Architecture, space: int, found: UserStack, stuck_at: int
    ) -> Iterator[_Candidate]:
        """Each that the function may have, lowest first.

        A frame may hold the return addresses of calls that ended long ago, so the others go.
        """
        code, offset = self._code_at(space, stuck_at)
        function = code.function_at(offset)
        size = arch.word_size
        values = memoryview(found.memory).cast("Q" if size == 8 else "I").tolist()
        # Its frame begins above the return address that leads into it.
        lowest = values.index(stuck_at + 1) + 1 if stuck_at + 1 in values else 0
        frame = self._frame_size(code, function, offset) if function and size == 8 else FrameSize()
        lowest += frame.words
        for index, word in enumerate(values[lowest + 1 :], lowest):
            if not self._spaces.find(space, word):
                continue
            caller, call_at = self._code_at(space, word - _DIRECT_CALL.size)
            call = (caller.code(call_at, _DIRECT_CALL.size) or b"").ljust(_DIRECT_CALL.size)
            opcode, distance = _DIRECT_CALL.unpack(call)
            target = call_at + _DIRECT_CALL.size + distance
            callee = caller.symbol_at(target) if opcode == _CALL_OPCODE and target >= 0 else None
            pointer = found.stack_pointer + index * size
            fits_prologue = frame.is_exact and index == lowest
            if opcode == _CALL_OPCODE and caller is code and function and target == function.offset:
                evidence = _Evidence.PROLOGUE if fits_prologue else _Evidence.CALL
            elif callee is None or callee.name.endswith("@plt"):
                evidence = _Evidence.PROLOGUE if fits_prologue else _Evidence.NONE
            elif fits_prologue:  # the callee may have jumped here
                evidence = _Evidence.NONE
            else:
                continue
            yield _Candidate(pointer, word, evidence)

    def _code_at(self, space: int, address: int) -> tuple[CodeObject, int]:
        mapping = self._spaces.find(space, address)
        code = self._machine.code(self._spaces.objects[mapping])
        return code, self._spaces.offset_of(mapping, address)


def _frame_size(code: CodeObject, function: Symbol, offset: int) -> FrameSize:
    body = code.code(function.offset, min(function.size, LARGEST_FUNCTION)) or b""
    return frame_size(body, offset - function.offset)


def _best_first(candidates: Iterator[_Candidate]) -> list[_Candidate]:
    """Nearly always the lowest fits the prologue, and the search for others is spared."""
    found = list(islice(candidates, 1))
    if not any(each.evidence is _Evidence.PROLOGUE for each in found):
        found += islice(candidates, _MOST_TRIES - 1)
    return sorted(found, key=attrgetter("evidence"))


def _has_rival(candidates: list[_Candidate], stack: Stack) -> bool:
    """Whether another call of the function, which is not on this stack, may be the live one."""
    returns = {address + 1 for address, _ in stack.frames}
    calls = (each for each in candidates if each.evidence is _Evidence.CALL)
    return any(each.return_address not in returns for each in calls)
