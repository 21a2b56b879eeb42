"""Notices when most of a command's threads end before their first sample.

An inherited event starts with a whole period, and what is left of that ends with the thread.
"""

import logging

from reperf.kernel.event_names import EventGroup
from reperf.kernel.workload import CpuTime
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, EventType
from reperf.record.events.attributes import has_steady_rate
from reperf.record.options import RecordOptions

log = logging.getLogger(__name__)

_NOTABLE_SECONDS = 0.1
_NOTABLE_SHARE = 0.5


def samples_whole_command(options: RecordOptions, group: EventGroup) -> bool:
    """Whether all of the command's CPU time is due to be sampled by this group's leader."""
    leader, control = group.events[0], options.control
    may_pause = control.delay.starts_disabled or control.delay.times or control.channel
    is_partial = may_pause or leader.cgroup or group.cpus
    is_inherited = AttrFlag.INHERIT in leader.attr.flags
    return options.target.is_command and is_inherited and not is_partial


def warn_of_short_threads(attr: EventAttr, used: CpuTime, samples: int, threads: int) -> None:
    """`samples` includes those that were lost, and `threads` are those that the command started."""
    period = _period_seconds(attr)
    seconds = 0.0 if AttrFlag.EXCLUDE_USER in attr.flags else used.user
    if AttrFlag.EXCLUDE_KERNEL not in attr.flags:
        seconds += used.system
    missed = seconds - samples * period
    # A thread loses up to a period. Much more would have another cause, such as throttling.
    # Time in the mode that is not sampled shows too that the threads are long.
    are_short = sum(used) - samples * period <= threads * period
    if are_short and missed >= max(_NOTABLE_SECONDS, _NOTABLE_SHARE * seconds):
        log.warning(
            "%.0f%% of the command's CPU time has no samples, since it started %d threads and "
            "most ran for less than a period (%.3g ms); raise -F, or record with -a",
            100 * missed / seconds,
            threads,
            1000 * period,
        )


def _period_seconds(attr: EventAttr) -> float:
    """0 unless the period is a time."""
    if not (attr.sample_period and has_steady_rate(attr)):
        return 0
    if AttrFlag.FREQ in attr.flags:
        return 1 / attr.sample_period
    return attr.sample_period / 1e9 if attr.type == EventType.SOFTWARE else 0
