"""speedscope's own format: a sampled profile for each thread, in time order."""

from __future__ import annotations

from typing import BinaryIO

import cython

from reperf import __version__
from reperf.profile.calls import Calls, by_name_and_object
from reperf.profile.model import Profile
from reperf.profile.quality.notices import notices
from reperf.text import printable

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.text_buffer import TextTable
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.export.stack_text import StackText
    from reperf.export.stream import Stream
    from reperf.profile.call_stacks import CallStacks
    from reperf.profile.sinks.sample_log import SampleLog
    from reperf.profile.stacks import StackTable

COMMA, OPEN, CLOSE = b",[]"
_SCHEMA = "https://www.speedscope.app/file-format-schema.json"  # how it knows its own files


def write_speedscope(
    profile: Profile, log: SampleLog, chosen: IntList, event: int, output: BinaryIO
) -> None:
    """`chosen` numbers the samples of `log` to write."""
    calls = Calls(by_name_and_object)
    table = StackTable()
    stacks = CallStacks(profile, calls.of_levels(profile), calls.of_stops(), table)
    numbers = TextTable()
    for number in range(len(calls.items)):
        numbers.add(b"%d," % number)
    tids = {thread.task: thread.tid for thread in profile.threads}
    tasks = log.by_task(profile, chosen)
    sizes = [len(samples) for samples in tasks.values()]
    stream = Stream(output)
    stream.open_object(
        {
            "$schema": _SCHEMA,
            "exporter": f"reperf {__version__}",
            "name": "; ".join([printable(profile.events[event].name), *notices(profile)]),
            "activeProfileIndex": sizes.index(max(sizes)),
            "shared": {
                "frames": [{"name": call.name, "file": call.object} for call in calls.items]
            },
        }
    )
    for index, (task, samples) in enumerate(tasks.items()):
        stream.add(b"," if index else b',"profiles":[')
        stream.open_object(
            {
                "type": "sampled",
                "name": f"{printable(profile.task_names[task])} ({tids[task]})",
                "unit": "nanoseconds" if profile.events[event].is_clock else "none",
            }
        )
        weights = _add_stacks(stream, stacks, StackText(table, numbers), log, samples)
        stream.add_amounts(b"weights", weights, False)
        stream.add(b',"startValue":0,"endValue":%d}' % sum(weights))
    stream.add(b"]}\n")
    stream.flush()


def _add_stacks(
    stream: Stream, stacks: CallStacks, stack: StackText, log: SampleLog, samples: IntList
) -> WordList:
    """Returns the weight of each. A run of samples with one stack is written once."""
    weights: WordList = WordList()
    previous: I32 = -1
    index: I64
    stream.add(b',"samples":[')
    for index in range(samples.count):
        sample: I32 = samples.items[index]
        node: I32 = stacks.node_of(log.stacks.items[sample], log.stops.items[sample], 0)
        period: U64 = log.periods.items[sample]
        if node == previous:
            last: I64 = weights.count - 1
            weights.items[last] = (weights.items[last] + period) & ALL_BITS
            continue
        if index:
            stream.text.add_byte(COMMA)
        previous = node
        weights.append(period)
        stack.move_to(node)
        stream.text.add_byte(OPEN)
        stream.text.add_part(stack.text, 0, max(stack.text.size - 1, 0))  # less the last comma
        stream.text.add_byte(CLOSE)
        stream.spill()
    stream.add(b"]")
    return weights
