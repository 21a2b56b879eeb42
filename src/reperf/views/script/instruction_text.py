"""The fields of `script` that show machine code: the sampled instruction, and those before it."""

import logging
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
from reperf.views.script.fields import PATH_FIELDS, Fields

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


class BlockText(NamedTuple):
    text: str  # each line starts with its line break
    last_symbol: Symbol | None
    instructions: int  # 0 unless it ends in a branch, whose notes are to follow


@lru_cache(maxsize=16384)
def _branch_notes(flags: int, instructions: int) -> tuple[str, int, str]:
    """What precedes the total of cycles, the cycles to add to that, and what follows it."""
    outcomes = "".join(word for bit, word in _OUTCOMES if flags & bit)
    if not (cycles := branch_flags.cycles_of(flags)):
        return outcomes, 0, ""
    rate = f" {instructions / cycles:.2f} IPC" if instructions else ""
    return f"{outcomes} {cycles} cycles [", cycles, f"]{rate}"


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
        self._block_text = lru_cache(maxsize=16384)(self._new_block_text)
        self._symbol = lru_cache(maxsize=1 << 17)(self._find_symbol)
        self._disassembler = cache(lambda owner: Disassembler(view.session.code(owner)))
        self._counter_width, _ = counter_layout(view.session.recording)
        self._letters = counted_events(view.session.events)

    def length(self, frame: int) -> str:
        return f" ilen: {sum(len(each.encoding) for each in self.at(frame))}"

    def encoding(self, frame: int) -> str:
        return "".join(f" insn: {each.encoding.hex(' ')}" for each in self.at(frame))

    def assembly(self, frame: int) -> str:
        return "".join(f"\t\t{each.assembly}" for each in self.at(frame, with_assembly=True))

    def path(self, name: str, sample: int) -> str:
        """All that ran from the oldest branch to the sample, once for the fields that show it."""
        view, batch = self._view, self._view.batch
        fields = view.fields[batch.events[sample]]
        first, end = batch.branch_starts[sample], batch.branch_starts[sample + 1]
        if view.options.max_blocks:
            end = min(end, first + view.options.max_blocks + 1)
        if first == end or name != min(fields & set(PATH_FIELDS)):
            return ""
        return "".join([*self._path_texts(fields, sample, first, end), "\n"])

    def at(self, frame: int, with_assembly: bool = False) -> list[Instruction]:
        """The one instruction there, if it can be read."""
        return self._block(frame, 0, with_assembly)

    def _path_texts(self, fields: Fields, sample: int, first: int, end: int) -> list[str]:
        batch, edges = self._view.batch, self._session.edges
        address, frame = batch.sources[end - 1], edges.source_frames[batch.branch_edges[end - 1]]
        texts, symbol = [], None
        flags = total_cycles = 0
        for entry in reversed(range(first, end)):
            follows_gap, flags = flags & branch_flags.BEFORE_GAP, batch.branch_flags[entry]
            if not follows_gap:
                size = batch.sources[entry] - address
                text, symbol, count = self._block_text(fields, frame, address, size, True, symbol)
                texts.append(text)
                if count:
                    if "brcntr" in fields:
                        texts.append(f" br_cntr: {self._counters(batch.events[sample], entry)} ")
                    before, cycles, after = _branch_notes(flags, count if entry + 1 < end else 0)
                    total_cycles += cycles
                    texts.append(f"{before}{total_cycles}{after}" if cycles else before)
            address, frame = batch.targets[entry], edges.target_frames[batch.branch_edges[entry]]
        sampled = batch.ips[sample]
        unfinished = branch_flags.ABORTED | branch_flags.BEFORE_GAP
        if batch.sources[first] != sampled and not flags & unfinished:
            # Branches that came after the last recorded one may have led anywhere.
            texts.append(
                self._block_text(fields, frame, address, sampled - address, False, symbol).text
                or self._block_text(fields, batch.leaves[sample], sampled, 0, False, symbol).text
            )
        return texts

    def _new_block_text(
        self,
        fields: Fields,
        frame: int,
        address: int,
        size: int,
        ends_in_branch: bool,
        last_symbol: Symbol | None,
    ) -> BlockText:
        """Its last instruction lies `size` bytes on. `last_symbol` needs no heading again."""
        block = self._block(frame, size, "brstackdisasm" in fields)
        owner, offset = self._session.frames.object_of(frame), self._session.frames.offset_of(frame)
        lines, count, mark = [], 0, ""
        for distance, encoding, assembly in block:
            symbol = self._symbol(owner, offset + distance)
            if symbol and symbol != last_symbol:
                last_symbol, into = symbol, offset + distance - symbol.offset
                lines.append(f"{printable(symbol.name)}{f'{into:+}' if into else ''}:")
            text = assembly if "brstackdisasm" in fields else f"insn: {encoding.hex(' ')} "
            length = f"\tilen: {len(encoding)}" if "brstackinsnlen" in fields else ""
            if distance == size and ends_in_branch:
                text, count = text.ljust(30), len(block)
                mark = "\t\t#" if "brcntr" in fields else "\t#"
            lines.append(f"{address + distance:016x}\t{text}{length}{mark}")
        if block and block[-1].distance != size:
            lines.append("mismatch of LBR data and executable")
        return BlockText("".join(f"\n\t{line}" for line in lines), last_symbol, count)

    def _counters(self, own: int, entry: int) -> str:
        """The counted events of the group of `own` have a few bits each, the first the lowest."""
        events = self._session.events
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
