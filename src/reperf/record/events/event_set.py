"""Everything that a recording holds open in the kernel: its events and their rings."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import chain

from reperf.errors import ReperfError, UsageError
from reperf.kernel import syscall
from reperf.kernel.event_names import Event, EventGroup
from reperf.kernel.refusals import FORBIDDEN, HARMLESS, open_error
from reperf.kernel.targets import Target, allow_open_files, online_cpus, threads_of
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, ReadFormat, SampleType
from reperf.perfdata.encoding import StoredEvent
from reperf.perfdata.fields.unwound_chains import with_plain_chains
from reperf.record.events import attributes, fallbacks, pacing
from reperf.record.events.open_events import OpenGroup
from reperf.record.options import RecordOptions
from reperf.record.ring import CpuRings, RingPlan, open_rings

log = logging.getLogger(__name__)

_SPARE_DESCRIPTORS = 256
_LEAST_RING_SIZE = 64 << 10
_ATTACH_ATTEMPTS = 3


class EventSet:
    """The events that sample, and one more that only reports threads and mappings.

    That side-band event has rings of its own, which are all that the recorder has to parse. In
    the recording the first event stands in for it, so readers see only the events asked for.
    """

    def __init__(self, options: RecordOptions, command_pid: int | None, cleanup: ExitStack) -> None:
        self._options = options
        self._cleanup = cleanup
        self._held = cleanup.enter_context(ExitStack())
        self.target = _found_target(options.target, command_pid)
        thread_count = len(self.target.threads(command_pid))
        self._cpus = online_cpus()
        self.groups = self._settled_groups()
        self.side_band_flags = attributes.side_band_flags(self.groups, options)
        self.rings = self._open_rings()
        free_rates = [pacing.has_free_rate(group, options) for group in self.groups]
        self._fit_groups_to_rings(free_rates)
        merged = not self._has_descriptors(thread_count, 0) and self._first_event_sees_all()
        groups = list(self.groups) if options.traced_branches is None else []
        self.shares_rings = merged
        if merged:
            groups[0] = attributes.with_leader_flags(groups[0], self._side_band_request())
        has_twins = self._has_descriptors(thread_count, len(pacing.SLOWDOWNS) * sum(free_rates))
        by_rate = [
            [group, *pacing.slower_twins(group)] if is_free and has_twins else [group]
            for group, is_free in zip(groups, free_rates, strict=False)
        ]
        self._by_rate, self.side_band = self._open_on_all_threads(by_rate, merged, command_pid)
        self._held.close()
        self.losses = [0] * len(self.events)
        self.sampling = [rates[0] for rates in self._by_rate]  # each at its present rate
        self._is_enabled = [not options.control.delay.starts_disabled] * len(self.sampling)
        self.ids = [
            list(chain(*ids))
            for rates in self._by_rate
            for ids in zip(*(group.ids for group in rates), strict=True)
        ] or [[]]
        if not merged:
            self.ids[0] = self.ids[0] + self.side_band.ids[0]

    @property
    def events(self) -> list[Event]:
        return [event for group in self.groups for event in group.events]

    def switch(self, indexes: Sequence[int], enabled: bool) -> None:
        """Starts or stops those of `groups`."""
        for index in indexes:
            self._is_enabled[index] = enabled
            if enabled:
                self.sampling[index].enable()
            else:
                self.sampling[index].disable()

    def lower_rate(self) -> int | None:
        """Returns the new frequency, or None if no event may or can go slower."""
        frequency = None
        for index, rates in enumerate(self._by_rate):
            running = self.sampling[index]
            if running is not rates[-1]:
                slower = self.sampling[index] = rates[rates.index(running) + 1]
                running.disable()
                self.switch([index], self._is_enabled[index])
                frequency = slower.events[0].attr.sample_period
        return frequency

    def lost_counts(self) -> list[int]:
        """For each event, the records that have been lost so far."""
        return [
            sum(counts)
            for rates in self._by_rate
            for counts in zip(*(group.lost_counts() for group in rates), strict=True)
        ]

    def new_losses(self) -> list[int]:
        """For each event, the records that were lost since the last call."""
        before, self.losses = self.losses, self.lost_counts()
        return [now - then for now, then in zip(self.losses, before, strict=False)]

    def target_lives(self) -> bool:
        return (
            not self._options.target.attaches
            or (self.sampling or [self.side_band])[0].threads_live()
        )

    def stored(self) -> list[StoredEvent]:
        return self._with_ids([_as_stored(event.attr) for event in self.events])

    def as_opened(self) -> list[StoredEvent]:
        """The events as they write to the rings."""
        return self._with_ids([event.attr for event in self.events])

    def _with_ids(self, attrs: list[EventAttr]) -> list[StoredEvent]:
        with_ids = AttrFlag.BUILD_ID if self._options.build_ids.in_mappings else 0
        attrs[0] = attrs[0]._replace(flags=attrs[0].flags | self.side_band_flags | with_ids)
        size = max(len(attr.pack(syscall.BIG_ENDIAN)) for attr in attrs)
        return [
            StoredEvent(attr.pack(syscall.BIG_ENDIAN, size), ids)
            for attr, ids in zip(attrs, self.ids, strict=True)
        ]

    def _settled_groups(self) -> list[EventGroup]:
        groups = attributes.sampling_groups(self._options)
        if self._options.traced_branches is not None:
            from reperf.record.stepping.traced_sample import EVENT_NAME, traced_attr

            return [EventGroup((Event(EVENT_NAME, traced_attr(groups[0].events[0].attr)),))]
        groups = [group for group in groups if self._cpus_of(group)]
        if not groups:
            raise UsageError("none of these events can run on the CPUs that -C names")
        if fallbacks.kernel_counts_losses():
            groups = [attributes.with_lost_counts(group) for group in groups]
        thread = syscall.ANY if self._options.target.whole_machine else 0
        self._hold_tracepoints(groups)
        settled = [
            each
            for group in groups
            for each in fallbacks.settle(group, thread, self._cpus_of(group)[0])
        ]
        if self._options.events:
            fallbacks.warn_of_substitutes(groups, settled)
        return settled

    def _hold_tracepoints(self, groups: list[EventGroup]) -> None:
        """Closing a tracepoint's last event takes tens of milliseconds, which a trial must not."""
        attrs = [each.attr for group in groups for each in group.events if each.tracepoint]
        if attrs and allow_open_files(len(attrs) * (len(self._cpus) + 1) + _SPARE_DESCRIPTORS):
            for attr in attrs:
                with suppress(OSError):  # the trial will say why
                    idle = HARMLESS._replace(type=attr.type, config=attr.config)
                    self._held.callback(os.close, syscall.open_event(idle, 0, syscall.ANY))

    def _cpus_of(self, group: EventGroup) -> list[int]:
        wanted = self._options.target.cpus or self._cpus
        return [cpu for cpu in wanted if cpu in (group.cpus or wanted)]

    def _open_rings(self) -> CpuRings:
        chosen, attrs = self._options.ring_size, [event.attr for event in self.events]
        plan = RingPlan(
            chosen or pacing.default_ring_size(len(self._cpus), attrs),
            chosen or _LEAST_RING_SIZE,
            self._options.clock,
            AttrFlag.MMAP_DATA in self.side_band_flags,
        )
        return open_rings(self._cpus, plan, self._cleanup)

    def _fit_groups_to_rings(self, free_rates: list[bool]) -> None:
        size = self.rings.samples[self._cpus[0]].size
        frequency = usual = attributes.default_frequency()
        for index, is_free in enumerate(free_rates):
            group = pacing.with_copies_that_fit(self.groups[index], size)
            if is_free:
                group = pacing.with_rate_that_fits(group, size)
                frequency = group.events[0].attr.sample_period
            self.groups[index] = group
        if frequency < usual:
            log.info(
                "sampling at %d Hz, since each buffer is only %d KiB (see -m and 'ulimit -l')",
                frequency,
                size >> 10,
            )

    def _has_descriptors(self, thread_count: int, more_events: int) -> bool:
        """For the events, the side band and the rings."""
        for_each_cpu = thread_count * (len(self.events) + more_events + 1) + 2
        return allow_open_files(for_each_cpu * len(self._cpus) + _SPARE_DESCRIPTORS)

    def _first_event_sees_all(self) -> bool:
        """Whether it could carry the side band itself, as it does in perf."""
        everywhere = len(self._cpus_of(self.groups[0])) == len(self._cpus)
        options = self._options
        always = not (options.control.delay.starts_disabled or options.control.channel)
        in_cgroup = self.events[0].cgroup
        return everywhere and always and not in_cgroup and options.traced_branches is None

    def _side_band_request(self) -> AttrFlag:
        """Only the kernel can identify the files of a process that ends before we look."""
        wanted = self._options.build_ids.collect or self._options.build_ids.in_mappings
        if wanted and fallbacks.kernel_reads_build_ids():
            return self.side_band_flags | AttrFlag.BUILD_ID
        return self.side_band_flags

    def _open_on_all_threads(
        self, by_rate: list[list[EventGroup]], merged: bool, command_pid: int | None
    ) -> tuple[list[list[OpenGroup]], OpenGroup]:
        """The sampling groups, each at all its rates, and the side band.

        A thread that starts meanwhile may have inherited all of its events, some or none, and
        nothing tells which. Opening them on it could count it twice, so we start afresh.
        """
        attempts_left = _ATTACH_ATTEMPTS
        while True:
            attempts_left -= 1
            with ExitStack() as opened:
                threads = self.target.threads(command_pid)
                sampling = [
                    [self._open_sampling(group, threads, opened) for group in rates]
                    for rates in by_rate
                ]
                side_band = sampling[0][0] if merged else self._open_side_band(threads, opened)
                target = _found_target(self._options.target, command_pid)
                now = {tid for pid in target.pids for tid in threads_of(pid)}
                if now.issubset(threads) or not attempts_left:
                    self._cleanup.enter_context(opened.pop_all())
                    return sampling, side_band
                self.target = target

    def _open_sampling(self, group: EventGroup, threads: list[int], opened: ExitStack) -> OpenGroup:
        rings = {cpu: self.rings.samples[cpu] for cpu in self._cpus_of(group)}
        return OpenGroup(group, threads, rings, opened)

    def _open_side_band(self, threads: list[int], opened: ExitStack) -> OpenGroup:
        """On every CPU and sibling thread, since any of them may map a file that we sample."""
        siblings = [each for tid in self._options.target.tids for each in threads_of(tid)]
        threads = list(dict.fromkeys(threads + siblings))
        first = self.events[0].attr
        attr = attributes.side_band_attr(first, self._side_band_request(), self._options)
        group = EventGroup((Event(self.events[0].name, attr),))
        return OpenGroup(group, threads, self.rings.side_band, opened)


def _found_target(wanted: Target, command_pid: int | None) -> Target:
    """Of the processes that nobody named, it leaves out those that we may not watch."""
    found = wanted.with_found_processes(command_pid)
    unnamed = set(found.pids) - set(wanted.pids)
    forbidden = {pid for pid in unnamed if open_error(HARMLESS, pid) in FORBIDDEN}
    target = found._replace(pids=tuple(pid for pid in found.pids if pid not in forbidden))
    if wanted.user is not None and not target.pids:
        whose = "that we may watch; run as root" if found.pids else "running"
        raise ReperfError(f"-u: user {wanted.user} has no process {whose}")
    return target


def _as_stored(attr: EventAttr) -> EventAttr:
    """We count losses for ourselves. An old reader need not hear of it, unless records do."""
    if attributes.is_unwound_live(attr):
        attr = with_plain_chains(attr)
    if attr.sample_type & SampleType.READ or attr.flags & AttrFlag.INHERIT_STAT:
        return attr
    return attr._replace(read_format=attr.read_format & ~ReadFormat.LOST)
