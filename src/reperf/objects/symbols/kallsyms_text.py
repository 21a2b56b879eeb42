"""One list of kernel symbols, and what shows that it is not of the recorded kernel."""

import re
from collections.abc import Iterator

from reperf.objects.identity import ObjectRef
from reperf.tuples import NamedTuple

_MAX_TEXT_SIZE = 128 << 20  # a larger mapping runs on to the modules, or to the end of memory
_PROBES = 16
_FUNCTION = rb"\n *([0-9a-fA-F]{1,16})[ \t]+[tT][ \t]+(\S+)[ \t]*\n"


class Kallsyms(NamedTuple):
    path: str
    text: bytes
    is_vouched_for: bool  # named by the user or packed in the bundle, rather than found by us

    def address_of(self, symbol: str) -> int | None:
        return next(self.addresses_of(symbol), None)

    def addresses_of(self, symbol: str) -> Iterator[int]:
        name = symbol.encode(errors="surrogateescape")
        for found in re.finditer(re.escape(name) + rb"[ \t\r]*$", self.text, re.MULTILINE):
            fields = self.text[self.text.rfind(b"\n", 0, found.start()) + 1 : found.end()].split()
            if fields[2:] == [name] and re.fullmatch(rb"[0-9a-fA-F]{1,16}", fields[0]):
                yield int(fields[0], 16)


def contradiction(listing: Kallsyms, kernel: ObjectRef, known: Kallsyms | None) -> str | None:
    """`known` is a list of the recorded kernel, from any boot."""
    anchor_symbol = kernel.anchor_symbol or "_text"
    anchor = listing.address_of(anchor_symbol)
    if anchor is None and kernel.anchor_address and listing.address_of("_etext"):
        return f"it has no {anchor_symbol}"
    if not anchor:
        return None
    if kernel.anchor_address and (anchor >> 32 == 0) != (kernel.anchor_address >> 32 == 0):
        return "its addresses have another width"
    if known and (known_anchor := known.address_of(anchor_symbol)):
        if _places_functions_elsewhere(listing, known, known_anchor - anchor):
            return f"its functions lie elsewhere than in {known.path}"
        return None
    # Recorders end the kernel's mapping at _etext, or since perf 6.9 at _edata where it is listed.
    text_end, data_end = listing.address_of("_etext"), listing.address_of("_edata")
    end = anchor + kernel.text_size
    if not (text_end and 0 < kernel.text_size < _MAX_TEXT_SIZE) or end in (text_end, data_end):
        return None
    may_be_data_end = not data_end and end - text_end > (text_end - anchor) // 8
    if may_be_data_end:
        return None
    return f"its code is {text_end - anchor} bytes long, and not {kernel.text_size}"


def _places_functions_elsewhere(listing: Kallsyms, known: Kallsyms, slide: int) -> bool:
    for probe in range(_PROBES):
        if line := re.compile(_FUNCTION).search(listing.text, probe * len(listing.text) // _PROBES):
            # Static functions may share a name.
            addresses = list(known.addresses_of(line[2].decode(errors="surrogateescape")))
            if addresses and int(line[1], 16) + slide not in addresses:
                return True
    return False
