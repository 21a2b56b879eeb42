"""Reads one recording with all that a page shows of it."""

from posixpath import basename

from reperf.annotate.source_text import SourceFiles, SourceRoot
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import NAMED_STACKS, Needs
from reperf.profile.sinks.sample_log import SampleLog
from reperf.session.session import Session
from reperf.session.waits.events import waiting_event
from reperf.session.waits.log import make_wait_log, missing_wakers
from reperf.text import printable
from reperf.views.flame.graph import Details, Line
from reperf.views.flame.slicing import time_column
from reperf.views.flame.timeline import Times, Waits

_LONGEST_LINE = 200


def read_for_page(
    session: Session, timed: bool, sources: SourceRoot | None
) -> tuple[Profile, Details]:
    """With `sources`, it has the text of the lines that were sampled."""
    filters, ranges = session.options.filters, session.time_ranges
    column = time_column(session.recording, ranges)
    columns = frozenset([column] if timed else [])
    needs = NAMED_STACKS | Needs(lines=sources is not None, columns=columns)
    waiting = waiting_event(session) if timed else None
    intervals = None if waiting is None else make_wait_log(session)
    if waiting is None or intervals is None:
        profile, waits = session.profile(needs), None
    else:
        log = SampleLog(needs)
        profile = session.run(log, intervals)
        by_stack = filters.judges_stacks or filters.dsos or filters.symbols
        has_gaps = by_stack or filters.cpus or len(ranges) > 1 or profile.lost_samples
        missing = missing_wakers(profile, intervals, "This recording")
        waits = Waits(log, intervals, waiting, bool(has_gaps), missing)
    lines = None if sources is None else _sampled_lines(session, profile, sources)
    return profile, Details(Times(column, waits) if timed else None, lines)


def _sampled_lines(session: Session, profile: Profile, root: SourceRoot) -> dict[int, Line]:
    """No folder is named, since a page gets shared."""
    files = SourceFiles(session.machine.store.search_paths, root)
    frames = sorted(set(profile.totals.leaves))
    owners = set(map(profile.frames.object_of, frames))
    built_at = {owner: files.build_time(session.code(owner)) for owner in owners}
    lines = {}
    for frame in frames:
        level = profile.names.levels(frame)[0]
        if level.file and level.line:
            text = files.line(level.file, level.line, built_at[level.function.object])
            place = f"{basename(level.file)}:{level.line}"
            lines[frame] = Line(printable(place), printable(text[:_LONGEST_LINE]))
    return lines
