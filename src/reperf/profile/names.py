"""The function, inline chain and source line of each frame."""

from reperf.base.lists import IntList
from reperf.tuples import NamedTuple


class Function(NamedTuple):
    """A symbol, or all that was inlined under one name in one object."""

    name: str  # empty where no symbol covers the code; it then has a size if its bounds are known
    object: int
    inlined: bool = False
    offset: int = 0  # where a symbol starts in its object
    size: int = 0
    start_line: int = 0  # only of a Go function, and only with `Needs.start_lines`


class InlineLevel(NamedTuple):
    function: Function
    file: str  # empty when it is not known, or lines were not asked for
    line: int
    discriminator: int


class FrameNames:
    """Frame `f` has the levels `level_starts[f]` up to `level_starts[f + 1]`.

    There is always at least one. The innermost inlined function comes first, and the symbol last.
    """

    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.files = [""]
        self.level_starts = IntList([0])
        self.level_functions = IntList()
        self.level_files = IntList()
        self.level_lines = IntList()
        self.level_discriminators = IntList()

    def __len__(self) -> int:
        """How many frames have been named."""
        return len(self.level_starts) - 1

    def keep_frames(self, frames: list[int]) -> None:
        """Frame `f` gets the levels that `frames[f]` had."""
        levels, starts = IntList(), IntList([0])
        for frame in frames:
            levels.extend(IntList(range(self.level_starts[frame], self.level_starts[frame + 1])))
            starts.append(len(levels))
        self.level_starts = starts
        self.level_functions = self.level_functions.picked(levels)
        self.level_files = self.level_files.picked(levels)
        self.level_lines = self.level_lines.picked(levels)
        self.level_discriminators = self.level_discriminators.picked(levels)

    def symbol(self, frame: int) -> Function:
        return self.functions[self.level_functions[self.level_starts[frame + 1] - 1]]

    def symbols(self) -> IntList:
        """For each frame, the index of the function that is its symbol."""
        return self.level_functions.picked(self.level_starts.part(1, len(self) + 1), -1)

    def levels(self, frame: int) -> list[InlineLevel]:
        return [
            InlineLevel(
                self.functions[self.level_functions[level]],
                self.files[self.level_files[level]],
                self.level_lines[level],
                self.level_discriminators[level],
            )
            for level in range(self.level_starts[frame], self.level_starts[frame + 1])
        ]
