"""USDT markers: probe points that a program declares in its `.note.stapsdt` section."""

import logging
import re
from collections.abc import Iterator

from reperf.dwarf.info.scope import Scope
from reperf.errors import CorruptInput
from reperf.kernel.probes.fetch import REGISTERS, Operand, Target, Unfetchable, static_operand
from reperf.kernel.probes.statics import address_of
from reperf.objects.elf.file import EM_AARCH64, ElfFile, notes_in
from reperf.objects.symbols.named import table_contents
from reperf.text import decode_name
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

NT_STAPSDT = 3

_NUMBER = r"[-+]?(?:0x[0-9a-fA-F]{1,16}|[1-9][0-9]{0,19}|0)"
_ARGUMENT = re.compile(r"(?:(-?)([1248])f?@)?(\[[^\]]*\]|\S+)")
_CONSTANT = re.compile(rf"[$#]?({_NUMBER})")
_X86_MEMORY = re.compile(rf"({_NUMBER})?\((%\w+)\)")
_X86_STATIC = re.compile(rf"(?:({_NUMBER})\+)?([A-Za-z_.][\w.]*)({_NUMBER})?\(%rip\)")
_ARM64_MEMORY = re.compile(rf"\[(\w+)(?:, *#?({_NUMBER}))?\]")
_X86_REGISTER = re.compile(r"%(?:(r\d+)[dwb]?|[er]?([abcd])[xl]|[er]?([sd]i|[sb]p)l?)")


class Marker(NamedTuple):
    provider: str
    name: str
    address: int
    semaphore: int  # the address of a counter that the program tests first, or 0
    arguments: str  # operands in the assembler's syntax


def read_markers(file: ElfFile) -> Iterator[Marker]:
    section, base = file.section(".note.stapsdt"), file.section(".stapsdt.base")
    layout = file.layout("WWW")
    notes = bytes(table_contents(file, section)) if section else b""
    for owner, kind, body in notes_in(notes, file.big_endian):
        if (owner, kind) != (b"stapsdt\0", NT_STAPSDT):
            continue
        texts = body[layout.size :].split(b"\0")
        if len(texts) < 3:
            raise CorruptInput(f"{file.path}: a note in .note.stapsdt is cut short")
        address, old_base, semaphore = layout.unpack_from(body)
        shift = base.address - old_base if base else 0  # prelink moves a file, but not its notes
        provider, name, arguments = map(decode_name, texts[:3])
        yield Marker(provider, name, address + shift, semaphore and semaphore + shift, arguments)


def marker_arguments(
    marker: Marker, file: ElfFile, target: Target, scope: Scope | None
) -> Iterator[str]:
    """`arg1` and so on. One that the kernel cannot fetch is left out, with a warning."""
    for number, (sign, size, text) in enumerate(_ARGUMENT.findall(marker.arguments), 1):
        try:
            operand = _operand(text, marker.address, file, target, scope)
        except Unfetchable as cause:
            log.warning("%s: arg%d, %s, is left out: %s", marker.name, number, text, cause)
        else:
            bits = 8 * int(size or target.word_size)
            yield f"arg{number}={operand}:{'s' if sign else 'u'}{bits}"


def _operand(
    text: str, address: int, file: ElfFile, target: Target, scope: Scope | None
) -> Operand:
    is_arm64 = target.machine == EM_AARCH64
    if (found := _CONSTANT.fullmatch(text)) and (is_arm64 or text.startswith("$")):
        return Operand(f"\\{int(found[1], 0)}")
    if found := _X86_STATIC.fullmatch(text):
        symbol = address_of(found[2], file, address, scope)
        distance = int(found[1] or "0", 0) + int(found[3] or "0", 0)
        return static_operand(target, address, symbol + distance)
    if found := _X86_MEMORY.fullmatch(text):
        return Operand(_register(found[2], target), int(found[1] or "0", 0))
    if found := _ARM64_MEMORY.fullmatch(text):
        return Operand(_register(found[1], target), int(found[2] or "0", 0))
    return Operand(_register(text, target))


def _register(text: str, target: Target) -> str:
    """The kernel names only whole registers."""
    name = re.sub(r"^w(?=\d)", "x", text)
    if found := _X86_REGISTER.fullmatch(text):
        name = found[1] or found[3] or f"{found[2]}x"
    if name not in REGISTERS.get(target.machine, []):
        raise Unfetchable("the kernel cannot fetch it")
    return f"%{name}"
