"""The waits that a file is saved for."""

import io
from collections.abc import Callable, Collection, Sequence

from reperf.record.output.header import Header
from reperf.tuples import NamedTuple

_MOST_VERDICTS = 20_000

# Takes a recording in the pipe layout, and gives the thread and start of each idle sleep in it.
FindIdle = Callable[[bytes], Collection[tuple[int, int]]]


class LongWait(NamedTuple):
    tid: int
    since: int
    chain: bytes
    records: bytes  # its sample, and the switches at both ends


class IdleFilter:
    """Naming a stack is slow, so each distinct one is judged once."""

    def __init__(self, header: Header, find_idle: FindIdle) -> None:
        self._header = header
        self._find_idle = find_idle
        self._is_idle: dict[bytes, bool] = {}

    def stalls(self, waits: Sequence[LongWait], side_band: Callable[[], bytes]) -> list[LongWait]:
        """Those that are no idle sleeps. `side_band` gives the mappings that name their stacks."""
        if len(self._is_idle) > _MOST_VERDICTS:
            self._is_idle.clear()
        fresh = {wait.chain: wait for wait in waits if wait.chain not in self._is_idle}
        if fresh:
            recording = io.BytesIO()
            writer = self._header.pipe_writer(recording, {})
            writer.write(side_band(), *(wait.records for wait in fresh.values()))
            idle = self._find_idle(recording.getvalue())
            for chain, wait in fresh.items():
                self._is_idle[chain] = (wait.tid, wait.since) in idle
        return [wait for wait in waits if not self._is_idle[wait.chain]]
