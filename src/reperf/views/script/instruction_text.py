"""The fields of `script` that show machine code: the sampled instruction, and those before it."""

import logging
from collections.abc import Iterator
from functools import cache, lru_cache
from string import ascii_uppercase
from typing import TYPE_CHECKING

from reperf.objects.code import Symbol
from reperf.objects.disassembly import Disassembler, NoCode
from reperf.objects.elf.file import EM_ARM
from reperf.objects.instruction_sets import INSTRUCTION_SETS
from reperf.objects.x86_encoding import LONGEST_INSTRUCTION
from reperf.perfdata import machine_features
from reperf.perfdata.constants import BranchSampleType
from reperf.perfdata.events import Event
from reperf.perfdata.fields import branch_flags
from reperf.perfdata.metadata import Metadata
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.script.fields import PATH_FIELDS

if TYPE_CHECKING:
    from reperf.views.script.sample_view import SampleView

log = logging.getLogger(__name__)

_LONGEST_BLOCK = 16384
_OUTCOMES = (
    (branch_flags.PREDICTED, " PRED"),
    (branch_flags.MISPREDICTED, " MISPRED"),
    (branch_flags.IN_TRANSACTION, " INTX"),
    (branch_flags.ABORTED, " ABORT"),
)


class Instruction(NamedTuple):
    distance: int  # from the start of its block
    encoding: bytes
    assembly: str  # only if that was asked for


def counted_events(events: list[Event]) -> dict[int, str]:
    """A letter for each event that is counted between branches, by its index."""
    counted = [
        index
        for index, event in enumerate(events)
        if BranchSampleType.COUNTERS in event.attr.branch_sample_type
    ]
    return dict(zip(counted, ascii_uppercase, strict=False))


def counter_legend(events: list[Event]) -> str:
    letters = counted_events(events).items()
    lines = [
        "Branch counter abbr list:",
        *(f"{printable(events[index].name)} = {letter}" for index, letter in letters),
        "'-' No event occurs",
        "'+' Event occurrences may be lost due to branch counter saturated",
    ]
    return "".join(f"# {line}\n" for line in lines)


def counter_layout(recording: Metadata) -> tuple[int, int]:
    """How many bits each counter of a branch has, and how many counters there can be."""
    others = (pairs for _, pairs in machine_features.pmu_capabilities(recording))
    for capabilities in map(dict, (machine_features.cpu_capabilities(recording), *others)):
        width, count = (capabilities.get(f"branch_counter_{name}", "") for name in ("width", "nr"))
        if width.isdecimal() and count.isdecimal():
            return min(int(width[:3]), 8), int(count[:3])
    return 0, 0


class InstructionText:
    def __init__(self, view: "SampleView") -> None:
        self._view = view
        self._session = view.session
        self._block = lru_cache(maxsize=16384)(self._read_block)
        self._symbol = lru_cache(maxsize=1 << 17)(self._find_symbol)
        self._disassembler = cache(lambda owner: Disassembler(view.session.code(owner)))
        self._counter_width, _ = counter_layout(view.session.recording)
        self._letters = counted_events(view.session.events)
        self._last_symbol: Symbol | None = None
        self._event = self._total_cycles = 0

    def length(self, frame: int) -> str:
        return f" ilen: {sum(len(each.encoding) for each in self.at(frame))}"

    def encoding(self, frame: int) -> str:
        return "".join(f" insn: {each.encoding.hex(' ')}" for each in self.at(frame))

    def assembly(self, frame: int) -> str:
        return "".join(f"\t\t{each.assembly}" for each in self.at(frame, with_assembly=True))

    def path(self, name: str, sample: int) -> str:
        """All that ran from the oldest branch to the sample, once for the fields that show it."""
        view, batch = self._view, self._view.batch
        self._event = batch.events[sample]
        first, end = batch.branch_starts[sample], batch.branch_starts[sample + 1]
        if view.options.max_blocks:
            end = min(end, first + view.options.max_blocks + 1)
        if first == end or name != min(view.fields[self._event] & set(PATH_FIELDS)):
            return ""
        self._last_symbol, self._total_cycles = None, 0
        return "".join(f"\n{line}" for line in self._path_lines(sample, first, end)) + "\n"

    def at(self, frame: int, with_assembly: bool = False) -> list[Instruction]:
        """The one instruction there, if it can be read."""
        return self._block(frame, 0, with_assembly)

    def _path_lines(self, sample: int, first: int, end: int) -> Iterator[str]:
        batch, edges = self._view.batch, self._session.edges
        address, frame = batch.sources[end - 1], edges.source_frames[batch.branch_edges[end - 1]]
        for entry in reversed(range(first, end)):
            if entry + 1 == end or not batch.branch_flags[entry + 1] & branch_flags.BEFORE_GAP:
                size = batch.sources[entry] - address
                yield from self._block_lines(frame, address, size, entry, is_whole=entry + 1 < end)
            address, frame = batch.targets[entry], edges.target_frames[batch.branch_edges[entry]]
        sampled = batch.ips[sample]
        unfinished = branch_flags.ABORTED | branch_flags.BEFORE_GAP
        if batch.sources[first] == sampled or batch.branch_flags[first] & unfinished:
            return
        # Branches that came after the last recorded one may have led anywhere.
        lines = list(self._block_lines(frame, address, sampled - address))
        yield from lines or self._block_lines(batch.leaves[sample], sampled, 0)

    def _block_lines(
        self, frame: int, address: int, size: int, entry: int | None = None, is_whole: bool = True
    ) -> Iterator[str]:
        """Its last instruction lies `size` bytes on, and is the branch of this `entry`."""
        fields = self._view.fields[self._event]
        with_lengths = "brstackinsnlen" in fields
        block = self._block(frame, size, "brstackdisasm" in fields)
        owner, offset = self._session.frames.object_of(frame), self._session.frames.offset_of(frame)
        for distance, encoding, assembly in block:
            symbol = self._symbol(owner, offset + distance)
            if symbol and symbol != self._last_symbol:
                self._last_symbol, into = symbol, offset + distance - symbol.offset
                yield f"\t{printable(symbol.name)}{f'{into:+}' if into else ''}:"
            text = assembly if "brstackdisasm" in fields else f"insn: {encoding.hex(' ')} "
            line, length = f"\t{address + distance:016x}\t", f"ilen: {len(encoding)}"
            if distance == size and entry is not None:
                notes = self._branch_notes(entry, len(block) if is_whole else 0)
                yield "\t".join([f"{line}{text:30}", *([length] if with_lengths else []), notes])
            else:
                yield f"{line}{text}\t{length}" if with_lengths else line + text
        if block and block[-1].distance != size:
            yield "\tmismatch of LBR data and executable"

    def _branch_notes(self, entry: int, instructions: int) -> str:
        flags = self._view.batch.branch_flags[entry]
        has_counters = "brcntr" in self._view.fields[self._event]
        text = f"\t# br_cntr: {self._counters(entry)} " if has_counters else "#"
        text += "".join(word for bit, word in _OUTCOMES if flags & bit)
        if cycles := branch_flags.cycles_of(flags):
            self._total_cycles += cycles
            text += f" {cycles} cycles [{self._total_cycles}]"
            if instructions:
                text += f" {instructions / cycles:.2f} IPC"
        return text

    def _counters(self, entry: int) -> str:
        """The counted events of the sample's group have a few bits each, the first the lowest."""
        events, own = self._session.events, self._event
        word, most = self._view.batch.branch_counters[entry], (1 << self._counter_width) - 1
        text = ""
        for index, letter in self._letters.items():
            leader = events[index].leader
            if index == own or (leader is not None and leader == events[own].leader):
                count, word = word & most, word >> self._counter_width
                text += letter * count + ("+" if 0 < count == most else "")
        return text or "-"

    def _read_block(self, frame: int, size: int, with_assembly: bool) -> list[Instruction]:
        """Those that start in the first `size` bytes from a frame, or just after them."""
        owner, offset = self._session.frames.object_of(frame), self._session.frames.offset_of(frame)
        code = self._session.code(owner)
        file = code.jitdump() or code.binary()
        if file is None or file.machine not in INSTRUCTION_SETS or not 0 <= size < _LONGEST_BLOCK:
            return []
        if with_assembly or file.machine == EM_ARM:  # only its symbols tell ARM from Thumb
            decoded = self._disassembled(owner, offset, size)
        else:
            decoded, distance = [], 0
            data = code.code(offset, size + LONGEST_INSTRUCTION) or b""
            while distance <= size and (window := data[distance : distance + LONGEST_INSTRUCTION]):
                encoding = window[: INSTRUCTION_SETS[file.machine].length(window)]
                decoded.append((distance, encoding, ""))
                distance += len(encoding)
        return list(map(Instruction._make, decoded))

    def _find_symbol(self, owner: int, offset: int) -> Symbol | None:
        return self._session.code(owner).symbol_at(offset)

    def _disassembled(self, owner: int, offset: int, size: int) -> list[tuple[int, bytes, str]]:
        code = self._session.code(owner)
        function, binary = code.function_at(offset + size), code.binary()
        # Only from its start can we tell a JIT function's address, or ARM's mode and conditions.
        needs_start = binary is None or binary.machine == EM_ARM
        start = min(function.offset, offset) if function and needs_start else offset
        end = function.offset + function.size if function else offset + size + LONGEST_INSTRUCTION
        end = min(end, offset + size + LONGEST_INSTRUCTION)
        try:
            found = self._disassembler(owner).function(start, end - start, [offset])
        except NoCode as reason:
            log.debug("%s", reason)
            return []
        return [
            (each.offset - offset, each.encoding, printable(each.text))
            for each in found
            if offset <= each.offset <= offset + size
        ]
