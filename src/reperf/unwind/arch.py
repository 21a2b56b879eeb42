"""All that the unwinder knows about each architecture, as tables.

Registers go by their DWARF numbers, except where a name says `perf`.
"""

from collections.abc import Iterable, Mapping

from reperf.objects.elf.file import EM_386, EM_AARCH64, EM_ARM, EM_RISCV, EM_S390, EM_X86_64
from reperf.tuples import NamedTuple

ABI_32 = 1  # a flag in the ABI word that comes before a sample's registers
INTERRUPTED_PC = 32  # the column for the program counter, where the ABI numbers none


class FrameShape(NamedTuple):
    """A frame whose layout the ABI fixes, so that no unwind table has to describe it."""

    cfa_register: int
    cfa_offset: int
    return_column: int
    saved: Mapping[int, int]  # register -> offset from the CFA
    lost: tuple[int, ...] = ()  # registers that have changed, and whose old values we cannot find
    # If it has one, the CFA counts from the word at this offset from its register.
    cfa_slot: int | None = None

    @property
    def is_borrowed(self) -> bool:
        """Whether the return address lies in the caller's frame, as in OpenSSL's SHA-3."""
        return self.saved.get(self.return_column, -1) >= 0


class Trampoline(NamedTuple):
    """The code that a signal handler returns to, and where the kernel put the registers."""

    code: bytes
    shape: FrameShape


class Instruction(NamedTuple):
    """A family of instructions: the bytes that equal `value` in the bits of `mask`."""

    value: bytes
    mask: bytes

    def begins(self, code: bytes) -> bool:
        return len(code) >= len(self.value) and all(
            byte & mask == value
            for byte, mask, value in zip(code, self.mask, self.value, strict=False)
        )


class Architecture(NamedTuple):
    name: str
    machine: int
    word_size: int
    register_mask: int  # the perf registers that a DWARF recording asks for
    perf_registers: Mapping[int, int]  # DWARF number -> perf number
    perf_pc: int
    stack_pointer: int
    entry_shape: FrameShape  # at a function's first instruction
    frame_pointer_shape: FrameShape | None
    trampolines: tuple[Trampoline, ...]
    calls: tuple[Instruction, ...]
    system_calls: tuple[Instruction, ...]
    openings: tuple[Instruction, ...]  # found only where the entry shape holds
    returns: tuple[bytes, ...]
    code_mask: int  # the bits of a return address that are neither signature nor mode
    narrower_address_bits: tuple[int, ...] = ()  # other sizes that a kernel may give addresses
    frame_record_floats: bool = False  # a frame pointer does not tell where its frame ends
    callee_saved: tuple[int, ...] = ()  # the others in which assembly may keep its stack pointer
    preserved: tuple[int, ...] = ()  # all that a function restores, where `risc/` reads the code
    thread_exits: tuple[bytes, ...] = ()  # what follows the call of a thread's first function
    result_passes: tuple[bytes, ...] = ()  # a result becomes the argument of a direct call
    indirect_calls: tuple[Instruction, ...] = ()  # those that may come before such code
    clone_calls: tuple[Instruction, ...] = ()  # from that system call to the parent's return
    last_calls: tuple[Instruction, ...] = ()  # a call through a register, then a trap
    python_trampoline_shape: FrameShape | None = None  # for those that keep no frame pointer
    return_probe_address: int = -1  # where the kernel puts its trampoline, if that page is free

    @property
    def frame_pointer(self) -> int:
        """Where the ABI names none, the stack pointer stands in."""
        return (self.frame_pointer_shape or self.entry_shape).cfa_register

    @property
    def guessed_shape(self) -> FrameShape | None:
        """A frame record does not say where other registers went, and a caller may need one."""
        shape = self.frame_pointer_shape
        return shape._replace(lost=self.callee_saved) if shape else None

    @property
    def has_link_register(self) -> bool:
        return not self.entry_shape.saved

    @property
    def cfa_bias(self) -> int:
        """How far the CFA lies above the caller's stack pointer."""
        return self.entry_shape.cfa_offset if self.has_link_register else 0


def _instructions(*patterns: str) -> tuple[Instruction, ...]:
    """Each pattern is hex bytes in memory order, with `/mask` if some bits may vary."""
    return tuple(
        Instruction(bytes.fromhex(value), bytes.fromhex(mask or "f" * len(value)))
        for value, _, mask in (pattern.partition("/") for pattern in patterns)
    )


def _codes(*texts: str) -> tuple[bytes, ...]:
    return tuple(map(bytes.fromhex, texts))


def _trampoline(
    code: str, stack_pointer: int, pc: int, first_slot: int, word: int, order: Iterable[int]
) -> Trampoline:
    """`order` lists the registers that lie one after another from `first_slot`."""
    saved = {register: first_slot + word * index for index, register in enumerate(order)}
    return Trampoline(bytes.fromhex(code), FrameShape(stack_pointer, 0, pc, saved))


def _same_numbers(numbers: Iterable[int]) -> dict[int, int]:
    return {number: number for number in numbers}


_X86_INDIRECT_CALLS = _instructions(
    "ffd0/fff8",  # through a register
    # Through memory, by the size of the displacement, without and with a SIB byte.
    "ff10/fff8",
    "ff1400/ffff00",
    "ff5000/fff800",
    "ff540000/ffff0000",
    "ff1500000000/ffff00000000",
    "ff9000000000/fff800000000",
    "ff140000000000/ff7f0000000000",
)
_X86_CALLS = _instructions("e800000000/ff00000000") + _X86_INDIRECT_CALLS
_X86_LAST_CALLS = _instructions("ffd00f0b/fff8ffff", "ffd0f4/fff8ff", "ffd0cc/fff8ff")

X86_64 = Architecture(
    name="x86_64",
    machine=EM_X86_64,
    word_size=8,
    register_mask=0xFF0FFF,  # a 64-bit kernel refuses to sample ds, es, fs and gs
    perf_registers=dict(enumerate((0, 3, 2, 1, 4, 5, 6, 7, *range(16, 24), 8))),
    perf_pc=8,
    stack_pointer=7,
    entry_shape=FrameShape(7, 8, 16, {16: -8}),
    frame_pointer_shape=FrameShape(6, 16, 16, {16: -8, 6: -16}),
    trampolines=(
        _trampoline(
            "48c7c00f0000000f05", 7, 16, 40, 8, (*range(8, 16), 5, 4, 6, 3, 1, 0, 2, 7, 16)
        ),
    ),
    calls=_X86_CALLS,
    system_calls=_instructions("0f05", "cd80"),
    openings=_instructions("554889e5", "f30f1efa55"),  # push %rbp; endbr64 first
    returns=_codes("c3"),
    code_mask=2**64 - 1,
    callee_saved=(3, 12, 13, 14, 15),
    thread_exits=_codes("89c731c0b03c0f05"),  # musl's; glibc's has a rule
    result_passes=_codes("89c7e8", "4889c7e8", "4863f8e8"),  # an int, a pointer, an int as one
    indirect_calls=_X86_INDIRECT_CALLS,
    # glibc's: syscall; test %rax,%rax; jl; je; ret
    clone_calls=_instructions("0f054885c07c007401c3/ffffffffffff00ffffff"),
    last_calls=_X86_LAST_CALLS,
    python_trampoline_shape=FrameShape(7, 16, 16, {16: -8}),
    return_probe_address=0x7FFF_FFFF_E000,
)

I386 = Architecture(
    name="i386",
    machine=EM_386,
    word_size=4,
    register_mask=0xFFF,
    perf_registers=dict(enumerate((0, 2, 3, 1, 7, 6, 4, 5, 8))),
    perf_pc=8,
    stack_pointer=4,
    entry_shape=FrameShape(4, 4, 8, {8: -4}),
    frame_pointer_shape=FrameShape(5, 8, 8, {8: -4, 5: -8}),
    trampolines=(),  # the vdso and libc describe theirs
    calls=_X86_CALLS,
    system_calls=_instructions("cd80"),  # the vdso's other ways in return past one too
    openings=_instructions("5589e5", "f30f1efb55"),
    returns=_codes("c3"),
    code_mask=2**32 - 1,
    callee_saved=(3, 6, 7),
    last_calls=_X86_LAST_CALLS,
    return_probe_address=0xFFFF_D000,
)

ARM64 = Architecture(
    name="arm64",
    machine=EM_AARCH64,
    word_size=8,
    register_mask=2**33 - 1,
    perf_registers=_same_numbers((*range(33), 46)),  # 46 is the SVE vector length
    perf_pc=32,
    stack_pointer=31,
    entry_shape=FrameShape(31, 0, 30, {}),
    frame_pointer_shape=FrameShape(29, 16, 30, {30: -8, 29: -16}),
    trampolines=(_trampoline("681180d2010000d4", 31, INTERRUPTED_PC, 312, 8, range(33)),),
    calls=_instructions("00000094/000000fc", "000020d6/0000e0fe"),  # bl; blr and blraa
    system_calls=_instructions("010000d4/1f00e0ff"),
    openings=_instructions("3f2303d5", "fd7ba0a9/ff7fe0ff"),  # paciasp; stp x29, x30, [sp, #-n]!
    returns=_codes("c0035fd6", "bf2303d5", "ff0b5fd6"),  # ret; autiasp; retaa
    code_mask=2**48 - 1,
    narrower_address_bits=(47, 42, 39),
    frame_record_floats=True,
    callee_saved=tuple(range(19, 29)),
    preserved=tuple(range(19, 30)),
    thread_exits=_codes("a80b80d2010000d4"),
    last_calls=_instructions("00003fd6000020d4/1ffcffff1f00e0ff"),  # blr; brk
    return_probe_address=0xFFFF_FFFF_F000,
)

ARM = Architecture(
    name="arm",
    machine=EM_ARM,
    word_size=4,
    register_mask=2**16 - 1,
    perf_registers=_same_numbers(range(16)),
    perf_pc=15,
    stack_pointer=13,
    entry_shape=FrameShape(13, 0, 14, {}),
    frame_pointer_shape=FrameShape(11, 4, 14, {14: -4, 11: -8}),
    trampolines=(
        _trampoline("7770a0e3000000ef", 13, 15, 32, 4, range(16)),
        _trampoline("ad70a0e3000000ef", 13, 15, 160, 4, range(16)),
        _trampoline("4ff0770700df", 13, 15, 32, 4, range(16)),  # the same two in Thumb
        _trampoline("4ff0ad0700df", 13, 15, 160, 4, range(16)),
    ),
    calls=_instructions(
        "0000000b/0000000f",  # bl
        "000000fa/000000fe",  # blx
        "30ff2f01/f0ffff0f",  # blx to a register
        "00f000c0/00f800c0",  # Thumb's bl and blx
        "8047/87ff",  # Thumb's blx to a register
        "0fe0a00100000000/ffffff0f00000000",  # mov lr, pc; then any branch
    ),
    system_calls=_instructions("0000000f/ffffff0f", "00df"),
    openings=(),  # risc/ reads further than one instruction
    returns=(),
    code_mask=2**32 - 2,
    preserved=(7, 4, 5, 6, 8, 9, 10, 11),  # Thumb's frame pointer is r7
    thread_exits=_codes("0170a0e3000000ef", "4ff0010700df", "012700df"),
)

RISCV64 = Architecture(
    name="riscv64",
    machine=EM_RISCV,
    word_size=8,
    register_mask=2**32 - 1,
    perf_registers=_same_numbers(range(1, 32)),
    perf_pc=0,
    stack_pointer=2,
    entry_shape=FrameShape(2, 0, 1, {}),
    frame_pointer_shape=FrameShape(8, 0, 1, {1: -8, 8: -16}),
    trampolines=(
        _trampoline("9308b00873000000", 2, INTERRUPTED_PC, 304, 8, (INTERRUPTED_PC, *range(1, 32))),
    ),
    calls=_instructions(
        "ef000000/ff0d0000",  # jal, with ra or t0 for the link
        "e7000000/ff7d0000",  # jalr
        "0290/7ff0",  # c.jalr
    ),
    system_calls=_instructions("73000000"),
    openings=(),
    returns=_codes("8280", "67800000"),
    code_mask=2**64 - 1,
    preserved=(8, 9, *range(18, 28)),
    python_trampoline_shape=FrameShape(2, 16, 1, {1: -8}),
)

# Leaf functions park general registers in the floating-point ones. This is their DWARF order.
_S390_FLOATS = (0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15)


def _s390_trampoline(code: str, pc_slot: int) -> Trampoline:
    saved = {INTERRUPTED_PC: pc_slot}
    saved |= {number: pc_slot + 8 + 8 * number for number in range(16)}
    saved |= {16 + index: pc_slot + 208 + 8 * number for index, number in enumerate(_S390_FLOATS)}
    return Trampoline(bytes.fromhex(code), FrameShape(15, 0, INTERRUPTED_PC, saved))


S390X = Architecture(
    name="s390x",
    machine=EM_S390,
    word_size=8,
    register_mask=2**34 - 1,
    perf_registers=dict(enumerate((*range(16), *(16 + number for number in _S390_FLOATS)))),
    perf_pc=33,
    stack_pointer=15,
    entry_shape=FrameShape(15, 160, 14, {}),
    frame_pointer_shape=None,
    trampolines=(_s390_trampoline("0a77", 184), _s390_trampoline("0aad", 344)),
    calls=_instructions("c00500000000/ff0f00000000", "a7050000/ff0f0000", "0d00/ff00"),
    system_calls=_instructions("0a00/ff00"),
    openings=(),
    returns=_codes("07fe"),  # br %r14
    code_mask=2**64 - 1,
)

ARCHITECTURES = (X86_64, I386, ARM64, ARM, RISCV64, S390X)

_BY_MACHINE = {table.machine: table for table in ARCHITECTURES}
_COMPAT = {EM_X86_64: I386, EM_AARCH64: ARM}
_UNAME_PREFIXES = {
    ("x86_64", "amd64"): EM_X86_64,
    ("i386", "i486", "i586", "i686", "x86"): EM_386,
    ("aarch64", "arm64"): EM_AARCH64,
    ("arm",): EM_ARM,
    ("riscv64",): EM_RISCV,
    ("s390x",): EM_S390,
}


def architecture(machine: int, abi: int = 0) -> Architecture | None:
    """The table for a process on an ELF `machine`, given the ABI word of its sample if any."""
    table = _BY_MACHINE.get(machine)
    if table is not None and abi & ABI_32 and table.word_size == 8:
        return _COMPAT.get(machine)
    return table


def machine_of_uname(text: str) -> int:
    """The ELF machine for what `uname -m` prints, or 0 if we have no table for it."""
    return next(
        (machine for names, machine in _UNAME_PREFIXES.items() if text.startswith(names)), 0
    )
