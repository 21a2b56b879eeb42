"""The build id of a binary, at its true length."""

from typing import NamedTuple

RECORDED_SIZE = 20  # all that perf.data has room for


class BuildId(NamedTuple):
    data: bytes
    # False for an id from an old recording, which padded it with zeros and kept no length.
    sized: bool = True

    def __str__(self) -> str:
        return self.data.hex()

    def matches(self, actual: "BuildId") -> bool:
        """Whether this recorded id is that of a file whose own id is `actual`."""
        if not self.sized:
            return self.data == actual.data[:RECORDED_SIZE].ljust(RECORDED_SIZE, b"\0")
        return self.data in (actual.data, actual.data[:RECORDED_SIZE])
