"""Finds a frame by following the code, to a return or from the function's entry.

Each path through a function leaves the stack alike, so any one will do.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count

from reperf.tuples import NamedTuple
from reperf.unwind.arch import ARM, ARM64, RISCV64, Architecture, FrameShape
from reperf.unwind.risc import arm, arm64, riscv
from reperf.unwind.risc.effects import NOTHING, PC, STORE, TRAP, ZERO, Effect
from reperf.unwind.risc.path import AFTER_CALL, Path

Decoder = Callable[[bytes, int], tuple[Effect, int]]
DECODERS = {ARM.name: arm.decode_thumb, ARM64.name: arm64.decode, RISCV64.name: riscv.decode}
STEP_LIMIT = 4000
_NOWHERE = 1 << 64  # as a goal, it makes forward branches go first
_REMEMBERED_EFFECTS = 4096
_BLOCK_SIZE = 1024
_LONGEST = 6  # an instruction, and the first entry of a table


class Outlook(NamedTuple):
    """A path to a return gives the whole frame. One to a call says what the prologue has yet to do:
    `pending` is how far above the present stack pointer it will leave sp and any frame pointer.
    """

    shape: FrameShape | None = None
    pending: Mapping[int, int] | None = None


class CodeSearch:
    """For one object. A branch into one of the `stubs` is a tail call."""

    def __init__(
        self, arch: Architecture, read: Callable[[int, int], bytes], stubs: Sequence[range] = ()
    ) -> None:
        self._arch = arch
        self._read = read
        self._stubs = stubs
        self._link = arch.entry_shape.return_column
        self._effect = lru_cache(_REMEMBERED_EFFECTS)(self._decode)
        self._block = lru_cache(8)(lambda n: read(n * _BLOCK_SIZE, _BLOCK_SIZE + _LONGEST))

    def ahead(
        self, start: int, past_calls: bool, after_call: bool = False, steps: int = STEP_LIMIT
    ) -> Outlook:
        """Past a call the outlook is a guess: it may not return."""
        first = Path(self._arch, start)
        if after_call:
            first.values[self._link] = AFTER_CALL
        at_call = None
        for path, effect in self._walk(first, _NOWHERE, past_calls, steps):
            if effect.calls:
                at_call = at_call or self._outlook_at_call(path)
            elif shape := self._shape_at_exit(path, effect):
                return Outlook(shape)
        return at_call or Outlook()

    def from_entry(self, entry: int, goal: int, steps: int = STEP_LIMIT) -> FrameShape | None:
        for path, effect in self._walk(Path(self._arch, entry), goal, True, steps):
            if effect is NOTHING:
                return path.shape_at_end()
        return None

    def is_plain_leaf(self, start: int, end: int) -> bool:
        """Whether this code leaves the stack pointer alone, and returns by the link register."""
        decoder, watched = self._decoder(start), (self._arch.stack_pointer, self._link)
        while start < end:
            effect, size = self._decode(decoder, start)
            for _, register, base, _ in effect.operations:
                returns_otherwise = register == PC and effect.returns and base != self._link
                if register in watched or returns_otherwise:
                    return False
            start += size
        return True

    def _walk(
        self, first: Path, goal: int, past_calls: bool, steps: int
    ) -> Iterator[tuple[Path, Effect]]:
        """Yields each path where it goes no further, with its last effect; at the goal, NOTHING.

        The path with the fewest doubts goes first, and of those the nearest to the goal.
        """
        decoder, start = self._decoder(first.position), first.position
        seen: set[int] = set()
        queue: list[tuple[int, int, int, Path]] = [(0, 0, 0, first)]
        numbers = count(1)

        def add(path: Path, doubts: int) -> None:
            heappush(queue, (doubts, abs(goal - path.position), next(numbers), path))

        while queue:
            doubts, _, _, path = heappop(queue)
            is_committed = False
            while (position := path.position) not in seen and len(seen) < steps:
                if position == goal:
                    yield path, NOTHING
                seen.add(position)
                effect, size = self._effect(decoder, position)
                path.position += size
                if effect is NOTHING:
                    continue
                if effect.calls and past_calls:
                    path.values[self._link] = AFTER_CALL
                    add(path, doubts + 1)
                elif effect.calls:
                    yield path, effect
                if effect.calls or effect is TRAP or self._begins_function(path, effect):
                    break
                path_if_not = path.copy() if effect.is_conditional and not is_committed else None
                path.run(effect.operations)
                if PC not in path.values:
                    # After a conditional pop, the branch on that condition is taken too.
                    is_committed |= effect.is_conditional
                    continue
                if path_if_not:
                    add(path_if_not, doubts)
                target = path.offset(PC, ZERO)
                if target is None or any(target in stubs for stubs in self._stubs):
                    yield path, effect
                    del path.values[PC]
                    # A switch is taken to lead to the code after it, if all else fails.
                    if past_calls and target is None and not effect.returns and position != start:
                        add(path, doubts + steps)
                else:
                    del path.values[PC]
                    path.position = target
                    if not past_calls and path.slot_of(self._link) is None:
                        path.at_branch = path.shape_at_start(self._link) or path.at_branch
                    add(path, doubts)
                break

    def _begins_function(self, path: Path, effect: Effect) -> bool:
        """After a call that never returns, the next function saves the link register."""
        return path.values.get(self._link) == AFTER_CALL and any(
            operation[:2] == (STORE, self._link) for operation in effect.operations
        )

    def _shape_at_exit(self, path: Path, effect: Effect) -> FrameShape | None:
        if effect.returns or path.value(PC) == (self._link, 0, False):
            return path.shape_at_start(PC)
        # A jump through a register is a tail call if the frame is gone. Else it is a switch.
        shape = path.shape_at_start(self._link)
        if shape is None or self._link in shape.saved or path.offset(PC, ZERO) is not None:
            return shape
        # An exception that is raised takes the stack pointer from another register.
        is_popped = shape.cfa_register == self._arch.stack_pointer and shape.cfa_offset
        return shape if is_popped else None

    def _outlook_at_call(self, path: Path) -> Outlook | None:
        stack = self._arch.stack_pointer
        slot = path.slot_of(self._link)
        if slot is not None and slot >= 0:  # a prologue that does not push may be half done
            return None
        # A prologue that lies beyond a branch may be another function's.
        if path.at_branch and (slot or self._link in path.at_branch.saved):
            return Outlook(path.at_branch)
        offsets = {each: path.offset(each, stack) for each in (stack, *self._arch.preserved)}
        pending = {each: offset for each, offset in offsets.items() if offset is not None}
        if stack in pending:
            pending[stack] = min(pending[stack], 0)
        return Outlook(pending=pending)

    def _decoder(self, start: int) -> Decoder:
        if self._arch is ARM and start % 4 == 0:
            before = min(start, arm.VOTING_SIZE)
            if arm.is_arm(self._read(start - before, before), self._read(start, arm.VOTING_SIZE)):
                return arm.decode_arm
        return DECODERS[self._arch.name]

    def _decode(self, decoder: Decoder, position: int) -> tuple[Effect, int]:
        block, at = divmod(position, _BLOCK_SIZE)
        code = self._block(block)[at : at + _LONGEST] if position >= 0 else b""
        return decoder(code.ljust(_LONGEST, b"\0"), position) if code else (TRAP, 4)
