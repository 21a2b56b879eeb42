"""The build id of a binary, at its true length."""

from reperf.tuples import NamedTuple

RECORDED_SIZE = 20  # all that perf.data has room for
_USUAL_SIZES = (8, 16, 20)  # lld's hash, MD5 or a UUID, SHA-1


class BuildId(NamedTuple):
    data: bytes
    # False for an id from an old recording, which padded it with zeros and kept no length.
    sized: bool = True

    def __str__(self) -> str:
        return self.spellings()[0].data.hex()

    def spellings(self) -> list["BuildId"]:
        """The ids that this one may stand for, the likeliest first."""
        if self.sized:
            return [self]
        sizes = range(max(len(self.data.rstrip(b"\0")), 1), len(self.data) + 1)
        likeliest = sorted(sizes, key=lambda size: size not in _USUAL_SIZES)
        return [BuildId(self.data[:size]) for size in likeliest] or [self]

    def matches(self, actual: "BuildId") -> bool:
        """Whether this recorded id is that of a file whose own id is `actual`."""
        if not self.sized:
            return self.data == actual.data[:RECORDED_SIZE].ljust(RECORDED_SIZE, b"\0")
        return self.data in (actual.data, actual.data[:RECORDED_SIZE])
