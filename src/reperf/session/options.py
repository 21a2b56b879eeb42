"""How to read a recording."""

from collections.abc import Callable

from reperf.objects.options import SymbolOptions
from reperf.session.filters import Filters
from reperf.tuples import NamedTuple

DEFAULT_MAX_STACK = 4096


class ReadOptions(NamedTuple):
    symbols: SymbolOptions = SymbolOptions()
    filters: Filters = Filters()
    inline: bool = True
    unwind_style: str = "native"
    max_stack: int = DEFAULT_MAX_STACK
    force: bool = True  # read a file that another user owns
    # Told the bytes read and the bytes in all (0 if unknown) along the way, and None at the end.
    progress: Callable[[tuple[int, int] | None], None] | None = None
