"""The instructions of a function, decoded by Capstone, with their targets named."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from reperf.errors import LimitExceeded, ReperfError
from reperf.objects.code import CodeObject
from reperf.objects.elf.file import EM_AARCH64, EM_ARM, SHT_DYNSYM, SHT_SYMTAB, ElfFile
from reperf.objects.instruction_sets import INSTRUCTION_SETS, THUMB, Flow, InstructionSet
from reperf.objects.jitdump import CodeLoad
from reperf.objects.symbols.named import linked_section, symbol_section, table_contents, whole_rows
from reperf.objects.x86_encoding import LONGEST_INSTRUCTION
from reperf.optional import CAPSTONE
from reperf.tuples import NamedTuple

MAX_FUNCTION_SIZE = 4 << 20
STT_NOTYPE, STT_FUNC, STT_GNU_IFUNC = 0, 2, 10

_WINDOW = 1 << 14  # bytes handed to Capstone at a time
_MOST_FIXED_MEANINGS = 1 << 15
_PC_RELATIVE = re.compile(r"(?P<att>-?\w+)\(%rip\)|\[rip (?P<intel>[+-] \w+)\]")
_IMMEDIATE = re.compile(r"(?P<mark>[$#]?)(?P<value>-?(?:0x[0-9a-f]+|[1-9]\d*))")
_SMALL = 1 << 16  # a negative number beyond this is more likely a mask
_MAPPING_SYMBOLS = {
    b"$a": INSTRUCTION_SETS[EM_ARM],
    b"$t": THUMB,
    b"$x": INSTRUCTION_SETS[EM_AARCH64],
    b"$d": None,
}


class NoCode(ReperfError):
    """The instructions of a function cannot be had."""


class Instruction(NamedTuple):
    offset: int
    address: int  # the link address, or where a JIT first put the code
    encoding: bytes
    text: str
    brief: str  # with names for addresses, and a jump's distance from the function's start
    flow: Flow = Flow.NEXT
    target: int | None = None  # the offset that a direct jump or call leads to


class _Meaning(NamedTuple):
    """The last fields of an Instruction."""

    text: str
    brief: str
    flow: Flow = Flow.NEXT
    target: int | None = None


class Disassembler:
    """For the functions of one object."""

    def __init__(self, code: CodeObject, intel_syntax: bool = False) -> None:
        CAPSTONE.require("annotate")
        self._code = code
        self._intel_syntax = intel_syntax
        file = code.jitdump() or code.binary()
        if file is None:
            raise NoCode(f"{code.ref.name}: {_why_no_code(code)}")
        if file.machine not in INSTRUCTION_SETS:
            raise NoCode(f"{code.ref.name}: cannot disassemble ELF machine {file.machine}")
        self._big_endian = file.big_endian
        dump = code.jitdump()
        self._loads = {load.offset: load for load in dump.functions()} if dump else {}
        self._load: CodeLoad | None = None  # of the function in hand
        self._addresses = range(0)  # of that function
        self._modes: dict[int, InstructionSet | None] = {}
        if file.machine in (EM_ARM, EM_AARCH64):
            for holder in filter(None, dict.fromkeys([code.binary(), code.debug_file()])):
                self._modes.update(_arm_modes(holder))
        self._default = INSTRUCTION_SETS[file.machine]
        self._changes = sorted(self._modes)
        # Of the instructions whose text does not depend on where they lie. Most of those repeat.
        self._fixed_meanings: dict[tuple[bool, str, str], _Meaning] = {}

    def function(self, offset: int, size: int, sampled: Collection[int]) -> list[Instruction]:
        """The result covers every byte, and an instruction starts at each `sampled` offset."""
        name = self._code.ref.name
        if size > MAX_FUNCTION_SIZE:
            raise LimitExceeded(f"{name}: a function is over {MAX_FUNCTION_SIZE >> 20} MiB")
        data, address = self._code.code(offset, size), self._code.link_address(offset)
        self._load = self._loads.get(offset)
        if self._load:
            address = self._load.address
        if not data or address is None or len(data) < size or address + size > 2**64:
            raise NoCode(f"{name}: the file does not hold the code at offset {offset:#x}")
        self._addresses = range(address, address + size)
        anchors = sorted({at - offset + address for at in sampled} | {address + size})
        changes = self._changes[bisect_left(self._changes, address) :]
        starts = sorted({address, *changes[: bisect_left(changes, address + size)]})
        found = []
        for start, end in zip(starts, [*starts[1:], address + size], strict=True):
            piece = data[start - address : end - address]
            for at, length, meaning in self._decode(piece, start, anchors):
                encoding = data[at - address : at - address + length]
                found.append(Instruction(at - address + offset, at, encoding, *meaning))
        return found

    def _decode(
        self, data: bytes, base: int, anchors: list[int]
    ) -> Iterator[tuple[int, int, _Meaning]]:
        """Yields addresses, lengths and meanings, for a stretch that is all of one kind."""
        kind = self._modes.get(base, self._default)
        address, end = base, base + len(data)

        def room() -> int:
            """A sample proves where an instruction starts, which puts us back in step."""
            return min(anchors[bisect_right(anchors, address)], end) - address

        while address < end:
            start = address
            window = data[address - base : address - base + (_WINDOW if kind else 4)]
            rows = _capstone(kind, self._intel_syntax).disasm_lite(window, address) if kind else ()
            for _, length, mnemonic, operands in rows:
                if kind is None or length > room():
                    break
                yield address, length, self._meaning(kind, address, length, mnemonic, operands)
                address += length
            if address == start:
                length = min(kind.length(window[:LONGEST_INSTRUCTION]) if kind else 4, room())
                text = self._data_text(window[:length], is_data=kind is None)
                yield address, length, _Meaning(text, text)
                address += length

    def _data_text(self, data: bytes, is_data: bool) -> str:
        if is_data and len(data) == 4:
            return f".word  {int.from_bytes(data, 'big' if self._big_endian else 'little'):#010x}"
        return ".byte  " + ", ".join(f"{byte:#04x}" for byte in data)

    def _meaning(
        self, kind: InstructionSet, address: int, length: int, mnemonic: str, operands: str
    ) -> _Meaning:
        key = kind is THUMB, mnemonic, operands
        if known := self._fixed_meanings.get(key):
            return known
        flow, target, found = kind.flow(mnemonic, operands), None, None
        if branch := kind.target(mnemonic, operands, address):
            before, place = branch
            name = self._name(place)
            operands = before + _labelled(place, name)
            if flow is Flow.JUMP and place in self._addresses:
                name = f"{place - self._addresses.start:x}"
            brief = before + (name or f"{place:#x}")
            target = None if flow is Flow.NEXT else self._offset_of(place)
        else:
            brief = operands = self._with_signs(kind, mnemonic, operands)
            if found := _PC_RELATIVE.search(operands):
                distance = int((found["att"] or found["intel"]).replace(" ", ""), 0)
                name = self._name(place := (address + length + distance) % 2**64)
                if name:
                    brief = brief.replace(
                        found[0], f"{name}(%rip)" if found["att"] else f"[rip + {name}]"
                    )
                operands += f"        # {_labelled(place, name)}"
                brief = brief if name else operands
        texts = (f"{mnemonic:6} {each}".rstrip() for each in (operands, brief))
        meaning = _Meaning(next(texts), next(texts), flow, target)
        if not (branch or found) and len(self._fixed_meanings) < _MOST_FIXED_MEANINGS:
            self._fixed_meanings[key] = meaning
        return meaning

    def _with_signs(self, kind: InstructionSet, mnemonic: str, operands: str) -> str:
        """Capstone spells -40 as -0x28, 0xffffffd8 or 18446744073709551576, by the opcode."""
        is_x86 = kind.architecture == "X86"
        # Only movabs takes 32 bits that are set into 64 without extending the sign.
        widths = (64, 32) if is_x86 and not mnemonic.startswith("movabs") else (64,)

        def signed(operand: str) -> str:
            found = _IMMEDIATE.fullmatch(operand)
            if not found or (is_x86 and not self._intel_syntax and not found["mark"]):
                return operand
            value = int(found["value"], 0)
            for candidate in (value, *(value - 2**width for width in widths)):
                if -_SMALL <= candidate < 0:
                    return f"{found['mark']}{candidate}"
            return f"{found['mark']}{value:#x}" if value >= 2**32 else operand

        return ", ".join(map(signed, operands.split(", ")))

    def _offset_of(self, address: int) -> int | None:
        if load := self._load:  # what else lay at an address depends on the time
            distance = address - load.address
            return load.offset + distance if 0 <= distance < load.size else None
        return self._code.offset_of(address)

    def _name(self, address: int) -> str:
        """Empty where no symbol lies."""
        offset = self._offset_of(address)
        if offset is not None:
            symbol = self._code.symbol_at(offset)
            name, distance = (symbol.name, offset - symbol.offset) if symbol else ("", 0)
        else:
            name, distance = ("", 0) if self._load else self._code.variable_at(address)
        return f"{name}+{distance:#x}" if distance else name


def _labelled(address: int, name: str) -> str:
    return f"{address:x} <{name}>" if name else f"{address:x}"


def _why_no_code(code: CodeObject) -> str:
    if code.ref.in_kernel:
        return "kernel code needs its ELF file: pass --vmlinux, or install the debug package"
    return code.problem or "no file holds its code; a JIT must write a jitdump for that"


@cache
def _capstone(kind: InstructionSet, intel_syntax: bool) -> Any:
    capstone = CAPSTONE.require("annotate")
    mode = sum(getattr(capstone, f"CS_MODE_{name}") for name in kind.modes)
    decoder = capstone.Cs(getattr(capstone, f"CS_ARCH_{kind.architecture}"), mode)
    if kind.architecture == "X86" and not intel_syntax:
        decoder.syntax = capstone.CS_OPT_SYNTAX_ATT
    return decoder


def _arm_modes(file: ElfFile) -> dict[int, InstructionSet | None]:
    """Where ARM, Thumb and data (None) begin: at mapping symbols, and at each function."""
    functions: dict[int, InstructionSet | None] = {}
    marks: dict[int, InstructionSet | None] = {}
    layout = file.layout("IB3xQ8x" if file.bits == 64 else "II4xB3x")
    for kind in (SHT_DYNSYM, SHT_SYMTAB):
        if (section := symbol_section(file, kind)) is None:
            continue
        names = bytes(table_contents(file, linked_section(file, section)))
        for name, *fields in whole_rows(layout, table_contents(file, section)):
            info, address = fields if file.bits == 64 else reversed(fields)
            if info & 0xF == STT_NOTYPE and names[name : name + 2] in _MAPPING_SYMBOLS:
                marks[address] = _MAPPING_SYMBOLS[names[name : name + 2]]
            elif info & 0xF in (STT_FUNC, STT_GNU_IFUNC) and address & 1 and file.bits == 32:
                functions[address - 1] = THUMB
    return {**marks, **functions}
