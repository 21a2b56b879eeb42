"""What the reader of lines and inline frames needs from the files that hold them."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from reperf.base.types import Buffer


class DwarfSection(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def flags(self) -> int:
        """As in the section header."""

    @property
    def compressed(self) -> bool: ...

    @property
    def address(self) -> int: ...

    @property
    def offset(self) -> int: ...

    @property
    def size(self) -> int:
        """In the file, so before any decompression."""


class DwarfFile(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def big_endian(self) -> bool: ...

    @property
    def sections(self) -> Sequence[DwarfSection]: ...

    def section(self, name: str) -> DwarfSection | None: ...

    def has_data(self, name: str) -> bool: ...

    def section_data(self, name: str) -> Buffer | None:
        """Decompressed."""

    def section_chunks(self, name: str) -> Iterable[Buffer]:
        """Decompressed, a piece at a time."""

    def read(self, offset: int, size: int) -> Buffer: ...

    def hold_open(self) -> int:
        """A descriptor to read from, or -1. A later `read` fails if the file has changed."""


class SplitFiles(Protocol):
    """Opens the other files that hold parts of one object's debug information."""

    def shared_files(self, path: str, identity: bytes) -> Iterable[DwarfFile]:
        """Candidates for the file into which dwz moved what several objects have in common.

        `path` is as the debug file spells it, so it may be relative to that file's folder.
        `identity` is the build id that the file must have, if it has one at all: a file named by
        `.debug_sup` has a checksum instead, which the caller compares.
        """

    def split_files(self, path: str) -> Iterable[DwarfFile]:
        """Candidates for the `.dwo` file that the compiler wrote to `path`, best first.

        The caller takes the first with the right unit id.
        """

    def packages(self) -> Iterable[DwarfFile]:
        """Candidates for the object's `.dwp` file."""
