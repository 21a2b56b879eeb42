"""One line for each stack: the thread's name, the calls from the outermost in, and a period."""

from __future__ import annotations

import re
from typing import BinaryIO

import cython

from reperf.profile.calls import Calls, by_name
from reperf.profile.model import Profile
from reperf.text import printable

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.text_buffer import TextTable
    from reperf.base.types import I64
    from reperf.export.stack_text import StackText
    from reperf.export.stream import Stream
    from reperf.profile.call_stacks import CallStacks
    from reperf.profile.stacks import StackTable
    from reperf.profile.totals import Totals

SPACE, NEWLINE = b" \n"
# At the end of a stack, readers would take such a number for a baseline's weight.
_TRAILING_NUMBER = re.compile(r"\s+(?=[\d.]+\s*$)")


def write_folded(profile: Profile, event: int, output: BinaryIO) -> None:
    calls = Calls(by_name)
    table: StackTable = StackTable()
    stacks: CallStacks = CallStacks(profile, calls.of_levels(profile), calls.of_stops(), table)
    comms: dict[str, int] = {}
    groups = IntList([comms.setdefault(thread.comm, len(comms)) for thread in profile.threads])
    events = IntList([0 if index == event else -1 for index in range(len(profile.events))])
    rows: Totals = stacks.fold(events, groups)

    heads: TextTable = TextTable()
    for comm in comms:
        heads.add(_field(printable(comm) or "[unnamed]"))
    names: TextTable = TextTable()
    for call in calls.items:
        names.add(b";" + _field(_TRAILING_NUMBER.sub("_", call.name)))

    stream: Stream = Stream(output)
    stack: StackText = StackText(table, names)
    row: I64
    for row in range(rows.samples.count):
        stack.move_to(rows.stacks.items[row])
        stream.text.add_text(heads, rows.threads.items[row])
        stream.text.add_part(stack.text, 0, stack.text.size)
        stream.text.add_byte(SPACE)
        stream.text.add_decimal(rows.periods.items[row], 0, SPACE)
        stream.text.add_byte(NEWLINE)
        stream.spill()
    stream.flush()


def _field(name: str) -> bytes:
    """The format has no escapes."""
    return name.replace(";", ":").encode()
