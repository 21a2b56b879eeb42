"""What a system call's number and an error's number mean, for each kind of program."""

import os
from collections.abc import Iterator
from functools import cache

from reperf.tracing.syscalls.numbers import CALLS, ERRORS
from reperf.tuples import NamedTuple

# A call that a signal interrupts ends with one of these, which the program never sees.
_KERNEL_ERRORS = {
    512: ("ERESTARTSYS", "To be restarted if SA_RESTART is set"),
    513: ("ERESTARTNOINTR", "To be restarted"),
    514: ("ERESTARTNOHAND", "To be restarted if there is no handler"),
    516: ("ERESTART_RESTARTBLOCK", "Interrupted by a signal"),
    524: ("ENOTSUPP", "Operation is not supported"),
}
# By how `uname -m` starts: the ABIs of 64-bit and of 32-bit programs, and the machine's own width.
_FAMILIES = {
    ("x86_64",): ("x86_64", "i386", 8),
    ("i386", "i486", "i586", "i686"): ("x86_64", "i386", 4),
    ("aarch64", "arm64"): ("arm64", "arm", 8),
    ("arm",): ("arm64", "arm", 4),
    ("riscv64",): ("riscv64", "riscv32", 8),
    ("riscv32",): ("riscv64", "riscv32", 4),
    ("s390x",): ("s390x", "", 8),
    ("ppc64",): ("ppc64", "ppc", 8),
    ("ppc",): ("ppc64", "ppc", 4),
    ("loongarch64",): ("loongarch64", "", 8),
}


class Abi(NamedTuple):
    name: str  # empty if we have no table for it
    word_size: int

    @property
    def calls(self) -> dict[int, str]:
        return _calls(self.name)

    def call_name(self, number: int) -> str:
        return self.calls.get(number) or f"syscall_{number}"

    def error(self, number: int) -> tuple[str, str]:
        """Its name and its message."""
        if number in _KERNEL_ERRORS:
            return _KERNEL_ERRORS[number]
        if self.name.startswith("ppc") and number == 58:
            return "EDEADLOCK", "File locking deadlock error"
        name = _errors().get(number) if self.name else None
        return (name, os.strerror(number)) if name else (f"errno {number}", "Unknown error")


def abis_of(machine: str) -> tuple[Abi, Abi]:
    """For what `uname -m` prints: that machine's own ABI, and that of the other word size."""
    for starts, (wide, narrow, word_size) in _FAMILIES.items():
        if machine.startswith(starts):
            both = Abi(wide, 8), Abi(narrow, 4)
            return both if word_size == 8 else (both[1], both[0])
    return Abi("", 8), Abi("", 4)


def all_call_names() -> set[str]:
    return {name for abi in CALLS for name in _calls(abi).values()}


def numbered(words: str) -> Iterator[tuple[int, str]]:
    """Each name has the number after that of the last, or else is written `name=number`."""
    number = -1
    for word in words.split():
        name, _, given = word.partition("=")
        number = int(given, 0) if given else number + 1
        yield number, name


@cache
def _calls(abi: str) -> dict[int, str]:
    if not abi:
        return {}
    like, changes = CALLS[abi]
    names = _calls(like) | dict(numbered(changes))
    return {number: name for number, name in names.items() if name != "-"}


@cache
def _errors() -> dict[int, str]:
    return dict(numbered(ERRORS))
