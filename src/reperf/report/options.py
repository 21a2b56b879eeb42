"""What tells the rows of a report apart, and what each row shows."""

import re
from collections.abc import Sequence

from reperf.tuples import NamedTuple

DEFAULT_KEYS = ("comm", "dso", "symbol")
MEMORY_KEYS = (
    *("local_weight", "mem", "sym", "dso", "symbol_daddr", "dso_daddr", "snoop", "tlb", "locked"),
    *("blocked", "local_ins_lat", "local_p_stage_cyc"),
)
DEFAULT_PARENT = "^sys_|^do_page_fault"
DEFAULT_TIME_QUANTUM = 100_000_000


class RowOptions(NamedTuple):
    keys: Sequence[str] = DEFAULT_KEYS
    children: bool = True  # callers get rows too, with the weight of all that they call
    tree_order: str | None = "caller"  # what a table's trees start from: caller, callee or none
    tree_key: str = "function"
    relative: bool = False  # shares are of the samples shown, not of all that the event took
    full_paths: bool = False
    time_quantum: int = DEFAULT_TIME_QUANTUM  # nanoseconds
    nanoseconds: bool = False  # times are shown to these

    @property
    def follows_stacks(self) -> bool:
        return self.children or self.tree_order is not None


class Regrouping(NamedTuple):
    """What changes in a profile before it is tabulated. The patterns are for symbols."""

    parent: re.Pattern[str] | None = None  # a stack's innermost match is its parent
    exclude_other: bool = False  # drop the samples that have no parent
    ignore_callees: re.Pattern[str] | None = None  # a stack ends at its outermost match
    resolved_only: bool = False  # drop the samples and the callers that have no name
    sampled_name: str = ""  # keep the samples whose symbol has this in it
    by_weight: bool = False  # a sample counts for its weight, and not its period
    parallelism: frozenset[int] = frozenset()  # keep the samples taken while so many threads ran
    parts: Sequence[str] = ()  # further columns of weights

    def counts_threads(self, options: RowOptions) -> bool:
        return bool(self.parallelism) or "latency" in self.parts or "parallelism" in options.keys
