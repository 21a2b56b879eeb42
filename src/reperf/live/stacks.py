"""Unwinds stacks while they are recorded, and says how good they are."""

import logging
import time
from typing import TYPE_CHECKING

from reperf.base.types import Buffer
from reperf.live.absent_pages import AbsentPages
from reperf.live.converter import SampleConverter, Treatment
from reperf.live.machine_feed import MachineFeed
from reperf.live.running_code import RunningCode
from reperf.live.stack_copies import stack_copies
from reperf.live.stack_sizes import StackSizes
from reperf.live.verdict import Verdict, share
from reperf.machine.forgetting import burden, forget_dead
from reperf.objects.options import SymbolOptions
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.metadata import Metadata
from reperf.profile.quality.summary import Quality, tallied_stops
from reperf.record.events.attributes import (
    has_frame_pointer_chains,
    is_unwound_live,
    keeps_stack_copies,
)

if TYPE_CHECKING:
    from reperf.live.sleeper_unwinder import SleeperUnwinder
    from reperf.record.off_cpu.sleepers import UserStack
    from reperf.record.off_cpu.snapshots import Unwound

log = logging.getLogger(__name__)

_SECONDS_BEFORE_WARNING = 1  # a program's first stacks say little of the rest
_STACKS_BEFORE_WARNING = 16
MOST_REMEMBERED = 200_000  # how much the machine's burden grows before it forgets


class LiveStacks:
    def __init__(self, metadata: Metadata, cache_folder: str | None) -> None:
        attrs = [event.attr for event in metadata.events]
        # The file keeps any other stacks as they are, and we only try a few of those.
        self._only_tries = not any(map(is_unwound_live, attrs))
        treatments = [_treatment(attr, self._only_tries) for attr in attrs]
        self._feed = MachineFeed(metadata, SymbolOptions(buildid_dir=cache_folder, download=False))
        depths = [attr.sample_max_stack if is_unwound_live(attr) else 0 for attr in attrs]
        running = None if self._only_tries else RunningCode()  # a try must do as a reader will
        self._converter = SampleConverter(self._feed, metadata.layouts, treatments, depths, running)
        self._keeps_copies = any(map(keeps_stack_copies, attrs))
        self._sleepers: SleeperUnwinder | None = None
        self._sizes = StackSizes()
        self._absent_pages = AbsentPages()
        self._metadata = metadata
        self._verdict = Verdict(metadata.events)
        self._most_remembered = MOST_REMEMBERED
        self._too_small = 0
        self._warning_time: float | None = time.monotonic() + _SECONDS_BEFORE_WARNING

    @property
    def skipped(self) -> int:
        return self._converter.skipped

    def add_side_band(self, records: bytes) -> None:
        self._feed.add(records)

    def unwind(self, records: Buffer) -> bytes:
        converted = self._converter.convert(records) if records else b""
        if records and len(self._converter.page_absent):
            self._absent_pages.map_in(
                stack_copies(self._metadata, records, self._converter.page_absent)
            )
        if records and self._only_tries:
            self._sizes.measure(stack_copies(self._metadata, records, self._converter.too_small))
            self._too_small += len(self._converter.too_small)
            self._warn_if_most_are_cut()
        self._feed.end_round()
        machine = self._feed.machine
        if burden(machine) > self._most_remembered:
            self._take_counts()
            forget_dead(machine)
            self._converter.follow_machine()
            self._sleepers = None
            self._most_remembered = MOST_REMEMBERED + burden(machine)
        return converted

    def unwind_sleeper(self, pid: int, tid: int, found: "UserStack", limit: int) -> "Unwound":
        from reperf.live.sleeper_unwinder import SleeperUnwinder

        self._feed.advance(0)  # what was there before the start
        if self._sleepers is None:
            self._sleepers = SleeperUnwinder(self._feed.machine)
        return self._sleepers.unwind(pid, tid, found, limit)

    def summary(self) -> str:
        if self._keeps_copies and not self._only_tries:  # it would be of the other events alone
            return ""
        self._take_counts()
        self._converter.follow_machine()
        which = f"{self._converter.stacks} stacks tried" if self._only_tries else "stacks"
        return self._verdict.line(which, self.skipped, self._larger_copy())

    def _take_counts(self) -> None:
        converter, machine = self._converter, self._feed.machine
        stops, guesses = (
            tallied_stops(tally, machine.code, machine.tasks.threads)
            for tally in (converter.stops, converter.guesses)
        )
        self._verdict.add(Quality(stops=stops, guesses=guesses), machine.objects)

    def _larger_copy(self) -> str:
        """The remedy, where we have measured a size that is enough."""
        size = self._sizes.enough()
        return f"record with -g, or with --call-graph dwarf,{size}" if size else ""

    def _warn_if_most_are_cut(self) -> None:
        if self._warning_time is None or time.monotonic() < self._warning_time:
            return
        total = self._converter.stacks
        if total >= _STACKS_BEFORE_WARNING and 2 * self._too_small > total:
            self._warning_time = None
            log.warning(
                "%s of stacks do not fit their copy; %s",
                share(self._too_small, total),
                self._larger_copy() or "record with -g",
            )


def _treatment(attr: EventAttr, only_tries: bool) -> Treatment:
    if is_unwound_live(attr) or (only_tries and keeps_stack_copies(attr)):
        return Treatment.UNWIND
    return Treatment.JUDGE if only_tries and has_frame_pointer_chains(attr) else Treatment.COPY
