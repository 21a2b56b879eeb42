"""The same event in several recordings, with rows matched by text, so binaries may be rebuilt."""

from collections.abc import Sequence

from reperf.perfdata.events import Event
from reperf.profile.event_choice import paired_events
from reperf.report.table import Table, joined
from reperf.tuples import NamedTuple


class EventTable(NamedTuple):
    event: Event
    table: Table


def matched_events(recordings: Sequence[Sequence[EventTable]]) -> list[list[EventTable]]:
    """For each event of the first recording that all have, its table in each of them."""
    events = [dict(enumerate(each.event for each in tables)) for tables in recordings]
    pairs = [paired_events(events[0], theirs) for theirs in events]
    return [
        [tables[twins[number]] for tables, twins in zip(recordings, pairs, strict=True)]
        for number in events[0]
        if all(number in twins for twins in pairs)
    ]


def side_by_side(tables: Sequence[Table]) -> Table:
    """One row for each distinct text of the keys, with a column of weights for each table."""
    texts = [zip(*(key.texts for key in table.keys.values()), strict=True) for table in tables]
    firsts, weights = joined(texts, [table.weights[0] for table in tables])
    keys = {
        name: key._replace(
            texts=[tables[table].keys[name].texts[row] for table, row in firsts],
            ranks=[tables[table].keys[name].ranks[row] for table, row in firsts],
            width=max(table.keys[name].width for table in tables),
            function_of=None,
        )
        for name, key in tables[0].keys.items()
    }
    return Table(weights, keys)
