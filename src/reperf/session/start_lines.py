"""The line at which each Go function starts. Without it, Go's compiler refuses a profile."""

from collections import defaultdict
from collections.abc import Callable

from reperf.base.lists import WordList
from reperf.objects.code import CodeObject
from reperf.profile.frames import FrameTable
from reperf.profile.names import FrameNames
from reperf.unwind.runtimes import is_go


def add_start_lines(
    names: FrameNames, frames: FrameTable, open_object: Callable[[int], CodeObject]
) -> None:
    owners = {function.object for function in names.functions}
    in_go = {owner for owner in owners if is_go(open_object(owner))}
    if not in_go:
        return
    offsets: dict[int, WordList] = defaultdict(WordList)
    for frame in range(len(names)):
        if (owner := frames.object_of(frame)) in in_go:
            offsets[owner].append(frames.code_offset_of(frame))
    lines = {owner: open_object(owner).go_start_lines(offsets[owner]) for owner in in_go}
    for number, function in enumerate(names.functions):
        if function.object in lines:
            start_line = lines[function.object].get(function.name, 0)
            names.functions[number] = function._replace(start_line=start_line)
