"""Builds call-frame sections, and made-up processes whose stacks can be unwound."""

import struct

from reperf.base.cursor import Cursor
from reperf.machine.spaces import AddressSpaces
from reperf.objects.elf.file import ElfFile
from reperf.objects.identity import UNKNOWN_OBJECT, ObjectKind, ObjectRef, RecordedHost
from reperf.objects.store import ObjectStore, SymbolOptions
from reperf.perfdata.constants import ChainMarker
from reperf.unwind.arch import X86_64
from reperf.unwind.base import UserState
from reperf.unwind.styles import make_unwinder
from support.elf_builder import ElfBuilder
from support.programs import symbol_addresses
from support.tools import run, tool

TEXT_AT, FRAMES_AT, EXIDX_AT = 0x1000, 0x3000, 0x4000
STACK = 0x7000_0000


def uleb(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + uleb(value >> 7)


def sleb(value):
    if -0x40 <= value < 0x40:
        return bytes([value & 0x7F])
    return bytes([value & 0x7F | 0x80]) + sleb(value >> 7)


def def_cfa(register, offset):
    return b"\x0c" + uleb(register) + uleb(offset)


def saved(register, offset):
    """With the builder's data alignment of 1, the offset is in bytes from the CFA."""
    return b"\x11" + uleb(register) + sleb(offset)


def undefined(register):
    return b"\x07" + uleb(register)


def advance(distance):
    return b"\x04" + struct.pack("<I", distance)


def block(code):
    return uleb(len(code)) + code


def eh_frame(functions, initial=b"", return_column=16, address=FRAMES_AT, letters=b"zR"):
    """`functions` maps (start, size) to instructions. It is little-endian, with one CIE."""

    def entry(body):
        body += bytes(-len(body) % 4)
        return struct.pack("<I", len(body)) + body

    data = entry(b"\0\0\0\0\1" + letters + b"\0\1\1" + bytes([return_column, 1, 0x1B]) + initial)
    for (start, size), instructions in functions.items():
        place = struct.pack("<Iii", len(data) + 4, start - (address + len(data) + 8), size)
        data += entry(place + b"\0" + instructions)
    return data


def assembled(folder, source, arch=X86_64, at=TEXT_AT):
    """The machine code of some x86 assembly, and the address of each label if it lies at `at`."""
    (folder / "code.s").write_text(source + "\n")
    run(tool("as"), f"--{8 * arch.word_size}", folder / "code.s", "-o", folder / "code.o")
    labels = {name: at + value for name, value in symbol_addresses(folder / "code.o").items()}
    return bytes(ElfFile.open(folder / "code.o").section_data(".text")), labels


class Process:
    """One binary, mapped so that its link addresses are its run-time ones.

    `functions` maps the start of each 0x100-byte function to its call-frame instructions, which
    follow those for a function's entry. `code` maps addresses to machine code, and `exidx` to the
    one-word entries of ARM's table. A call ends at 0x10 and at 0x20 in each function, unless `code`
    says otherwise, and the rest traps. `names` maps the starts of functions to their symbols.
    `letters` is the augmentation string.
    """

    def __init__(
        self, folder, functions, code=None, arch=X86_64, exidx=None, names=None, letters=b"zR"
    ):
        self.arch = arch
        shape = arch.entry_shape
        initial = def_cfa(*shape[:2]) + b"".join(saved(*slot) for slot in shape.saved.items())
        frames = {(start, 0x100): instructions for start, instructions in functions.items()}
        text = bytearray(b"\xcc" * 0x1000 if not arch.has_link_register else 0x1000)
        call = arch.calls[0].value
        if not arch.has_link_register:
            call = call[:1] + b"\1\2\3\4"
        for start in range(0, len(text), 0x100):
            for end in (start + 0x10, start + 0x20):
                text[end - len(call) : end] = call
        for address, instructions in (code or {}).items():
            text[address - TEXT_AT : address - TEXT_AT + len(instructions)] = instructions
        elf = ElfBuilder(bits=8 * arch.word_size, machine=arch.machine)
        elf.section(".text", text, TEXT_AT)
        entries = eh_frame(frames, initial, shape.return_column, letters=letters)
        elf.section(".eh_frame", entries, FRAMES_AT)
        for start, name in (names or {}).items():
            elf.function(name, start, 0x100)
        if exidx:
            entries = (
                struct.pack("<II", start - (EXIDX_AT + 8 * number) & 0x7FFF_FFFF, word)
                for number, (start, word) in enumerate(exidx.items())
            )
            elf.section(".ARM.exidx", b"".join(entries), EXIDX_AT)
        self.path = elf.write(folder / "app")
        self.refs = [UNKNOWN_OBJECT, ObjectRef(ObjectKind.FILE, str(self.path), "app")]
        self.spaces = AddressSpaces()
        self.space = self.spaces.add(0, TEXT_AT, FRAMES_AT, TEXT_AT, 1)
        self.unwinder = self.new_unwinder()

    def new_unwinder(self, style="native"):
        store = ObjectStore(SymbolOptions(), RecordedHost())
        refs = self.refs
        return make_unwinder(style, self.arch.machine, self.spaces, lambda n: store.open(refs[n]))

    def state(self, pc, stack, registers=None, filled=None, chain=None):
        """`stack` lists the words from STACK up, of which the kernel wrote `filled` bytes.

        `chain` lists the return addresses that the kernel found by frame pointers.
        """
        arch = self.arch
        values = {arch.perf_registers[number]: value for number, value in (registers or {}).items()}
        values |= {arch.perf_pc: pc, arch.perf_registers[arch.stack_pointer]: STACK}
        recorded = [values.get(bit, 0) for bit in range(64) if arch.register_mask >> bit & 1]
        copy = b"".join(word.to_bytes(arch.word_size, "little") for word in stack)
        words = [] if chain is None else [ChainMarker.USER, pc, *chain]
        data = struct.pack(f"<{len(recorded)}Q", *recorded) + copy
        state = UserState(Cursor(data + struct.pack(f"<{len(words)}Q", *words), "sample"))
        state.chain_at, state.chain_size = len(data), len(words)
        state.space, state.abi, state.register_mask = (
            self.space,
            arch.word_size // 4,
            arch.register_mask,
        )
        state.stack_at = 8 * len(recorded)
        state.stack_size = len(copy) if filled is None else filled
        return state

    def unwind(self, *sample, max_frames=100, **options):
        return self.unwinder.stack_of(self.state(*sample, **options), max_frames)
