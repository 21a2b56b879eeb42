"""Names from a recording or a binary, made safe to print."""

CLEAR_SCREEN = "\x1b[H\x1b[2J"
_CONTROL_CHARACTERS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


def printable(name: str) -> str:
    """Spell out control characters and bytes that are not UTF-8, so that a name stays text."""
    if name.isprintable():
        return name
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return text.translate(_CONTROL_CHARACTERS)


def decode_name(raw: bytes) -> str:
    """The text up to the first NUL. Odd bytes survive, so that a path still opens."""
    return raw.partition(b"\0")[0].decode(errors="surrogateescape")
