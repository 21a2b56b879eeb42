"""Naming frames ahead of need, a few at a time, changes no name."""

from types import SimpleNamespace

import pytest

from reperf.base.lists import IntList
from reperf.dwarf.info.source import InlineChains
from reperf.objects.code import CodeObject
from reperf.objects.symbols.named import NamedRange, Symbols
from reperf.profile.frames import FrameTable
from reperf.session.symbolizer import Symbolizer

FRAMES = 2000


class Library(CodeObject):
    """Each function has 16 bytes, and a call is inlined at its odd ones."""

    def __init__(self, damaged_from=FRAMES, prefix="f"):
        super().__init__(SimpleNamespace(in_kernel=False), str)
        self.damaged_from, self.prefix = damaged_from, prefix
        self.is_lost = False

    def _read_symbols(self):
        return Symbols.of(NamedRange(f"{self.prefix}{at}", at, 16) for at in range(0, FRAMES, 16))

    def inline_chains(self, offsets, lines):
        self.is_lost = self.is_lost or any(offset >= self.damaged_from for offset in offsets)
        if self.is_lost:
            return None
        starts, names = [0], []
        for offset in offsets:
            names += [0, -1] if offset % 2 else [-1]
            starts.append(len(names))
        unknown = (IntList([-1] * len(names)) for _ in range(3))
        return InlineChains(IntList(starts), IntList(names), *unknown, ["inner"])


def named(library, works_ahead, finally_found=None):
    machine = SimpleNamespace(
        objects=[library.ref], code=lambda _: library, store=SimpleNamespace(prefetch=list)
    )
    frames = FrameTable()
    symbolizer, steps = Symbolizer(frames, machine, True, False), 0
    for offset in range(FRAMES):
        frames.intern(0, offset, 0)
        while works_ahead and offset % 300 == 299 and symbolizer.work_ahead():
            steps += 1
    assert steps > 3 or not works_ahead
    library = finally_found or library
    symbolizer.catch_up(False)
    levels = map(symbolizer.names.levels, range(FRAMES))
    return [[level.function.name for level in each] for each in levels]


@pytest.mark.parametrize("works_ahead", [False, True])
def test_every_frame_has_its_function_and_its_inlined_call(works_ahead):
    expected = [["inner"] * (at % 2) + [f"f{at - at % 16}"] for at in range(FRAMES)]
    assert named(Library(), works_ahead) == expected


@pytest.mark.parametrize("works_ahead", [False, True])
@pytest.mark.parametrize("damaged_from", [0, 700, FRAMES - 1])
def test_damage_costs_all_frames_their_inlined_calls_whenever_it_is_met(works_ahead, damaged_from):
    expected = [[f"f{at - at % 16}"] for at in range(FRAMES)]
    assert named(Library(damaged_from), works_ahead) == expected


def test_the_answers_of_a_file_that_proves_to_be_another_are_dropped():
    assert named(Library(), True, Library(prefix="g")) == named(Library(prefix="g"), False)
