"""Maps a range over whatever is there, except some objects."""

from collections.abc import Callable

from reperf.machine.code_loads import CodeMapping
from reperf.machine.spaces import AddressSpaces


def add_sparing(
    spaces: AddressSpaces, space: int, mapping: CodeMapping, is_spared: Callable[[int], bool]
) -> int:
    """Returns the new space. `is_spared` takes the number of an object."""
    start, end, offset, number = mapping
    for old in spaces.overlapping(space, start, end):
        if is_spared(spaces.objects[old]):
            space = spaces.add(space, start, spaces.starts[old], offset, number)
            offset, start = (offset + spaces.ends[old] - start) % 2**64, spaces.ends[old]
    return spaces.add(space, start, end, offset, number)
