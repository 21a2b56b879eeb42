"""How many threads to work with."""

import os

from reperf.errors import UsageError


def thread_count() -> int:
    """One for each core that this process may use, unless REPERF_THREADS says otherwise."""
    chosen = os.environ.get("REPERF_THREADS")
    if not chosen:
        return len(os.sched_getaffinity(0))
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 1024:
        raise UsageError(f"REPERF_THREADS={chosen}: not a number from 1 to 1024")
    return int(chosen)
