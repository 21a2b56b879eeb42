"""--focus, --ignore and --hide, for a profile that has been read already."""

from copy import copy
from itertools import pairwise

from reperf.base.lists import IntList
from reperf.profile.calls import function_calls
from reperf.profile.function_names import NamePatterns
from reperf.profile.model import Profile
from reperf.profile.names import FrameNames
from reperf.profile.sinks.sample_log import SampleLog
from reperf.profile.stacks import StackTable
from reperf.tuples import NamedTuple


def samples_holding(
    profile: Profile, log: SampleLog, samples: IntList, focus: NamePatterns, ignore: NamePatterns
) -> IntList:
    """Those of `samples` that --focus and --ignore would keep. The log must have details."""
    for patterns, wanted in ((focus, True), (ignore, False)):
        if patterns:
            frames = _matching_frames(profile, patterns)
            stacks = _matching_stacks(profile, frames)
            samples = IntList(
                sample
                for sample in samples
                if (stacks[log.stacks[sample]] or frames[log.leaves[sample]]) == wanted
            )
    return samples


class ShownStacks(NamedTuple):
    names: FrameNames
    table: StackTable
    # These go by sample. One that has no frame left has the empty stack.
    stacks: IntList
    leaves: IntList


def shown_stacks(profile: Profile, log: SampleLog, hide: NamePatterns) -> ShownStacks:
    """What --hide would leave of the samples. The log must have details."""
    names, is_hidden = _shown_names(profile.names, _matching_levels(profile, hide))
    table, renumbered = StackTable(), [0]
    callers, frames = (column.to_array()[1:] for column in profile.stacks.columns())
    for caller, frame in zip(callers, frames, strict=True):
        stack = renumbered[caller]
        renumbered.append(stack if is_hidden[frame] else table.push(stack, frame))
    stacks, leaves = IntList(), IntList()
    for old, leaf in zip(log.stacks, log.leaves, strict=True):
        stack = renumbered[old]
        stacks.append(stack if stack or is_hidden[leaf] else table.push(0, leaf))
        leaves.append(table.frame(stack) if stack and is_hidden[leaf] else leaf)
    return ShownStacks(names, table, stacks, leaves)


def _shown_names(names: FrameNames, hidden_levels: list[bool]) -> tuple[FrameNames, list[bool]]:
    """Also which frames are hidden. Each keeps its symbol, since a branch may end there."""
    shown, is_hidden, levels = copy(names), [], []
    shown.level_starts = IntList([0])
    for start, end in pairwise(names.level_starts):
        kept = [level for level in range(start, end) if not hidden_levels[level]]
        is_hidden.append(not kept)
        levels += kept or [end - 1]
        shown.level_starts.append(len(levels))

    def cut(column: IntList) -> IntList:
        return IntList([column[level] for level in levels])

    shown.level_functions = cut(names.level_functions)
    shown.level_files = cut(names.level_files)
    shown.level_lines = cut(names.level_lines)
    shown.level_discriminators = cut(names.level_discriminators)
    return shown, is_hidden


def _matching_levels(profile: Profile, patterns: NamePatterns) -> list[bool]:
    names = profile.names
    functions = [patterns.match(call.name) for call in function_calls(profile)]
    return [functions[function] for function in names.level_functions]


def _matching_frames(profile: Profile, patterns: NamePatterns) -> list[bool]:
    levels = _matching_levels(profile, patterns)
    return [any(levels[start:end]) for start, end in pairwise(profile.names.level_starts)]


def _matching_stacks(profile: Profile, frames: list[bool]) -> list[bool]:
    """Those that hold any of the frames that are marked."""
    stacks: list[bool] = []
    for caller, frame in zip(*profile.stacks.columns(), strict=True):
        stacks.append(frame >= 0 and (stacks[caller] or frames[frame]))
    return stacks
