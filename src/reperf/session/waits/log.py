"""Sets up the sink that keeps a session's waits."""

from reperf.errors import ReperfError
from reperf.perfdata.constants import AttrFlag
from reperf.profile.model import Profile
from reperf.profile.sinks.field_columns import field_column
from reperf.profile.sinks.wait_log import WaitLog, WakeUpFields
from reperf.session.session import Session
from reperf.session.waits.events import waiting_event, wake_up_event


def make_wait_log(session: Session) -> WaitLog | None:
    """None if the recording has no waits. Run it together with a SampleLog."""
    waiting = waiting_event(session)
    if waiting is None:
        return None
    wake_ups = wake_up_event(session)
    fields = WakeUpFields(field_column(wake_ups, "pid"), field_column(wake_ups, "common_flags"))
    return WaitLog(waiting, min(wake_ups, default=-1), fields)


def require_wait_log(session: Session) -> WaitLog:
    waits = make_wait_log(session)
    if waits is None:
        raise no_waits(session.recording.name)
    return waits


def no_waits(name: str) -> ReperfError:
    return ReperfError(f"{name} does not tell when threads waited; record with --off-cpu")


def missing_wakers(profile: Profile, waits: WaitLog, name: str) -> str:
    """Why no wait has a waker, and the remedy. Empty if some may have one."""
    if profile.quality.in_pid_namespace:
        return f"{name} was recorded in a PID namespace, so it cannot show who woke a thread"
    if waits.wake_up_event >= 0:
        return ""
    remedy = "record with --off-cpu as root, with tracefs mounted"
    if AttrFlag.EXCLUDE_KERNEL in profile.events[waits.waiting_event].attr.flags:
        remedy += ", and without --off-cpu-thresh"
    return f"{name} has no wake-ups, so no waker or cause is known; {remedy}"
