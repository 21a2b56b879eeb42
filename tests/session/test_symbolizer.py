"""Naming frames ahead of need, a few at a time, changes no name."""

import re
from types import SimpleNamespace

import pytest
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import compile_program
from support.tools import run, tool

from reperf.base.lists import IntList
from reperf.dwarf.info.source import InlineChains
from reperf.objects.code import CodeObject
from reperf.objects.symbols.named import NamedRange, Symbols
from reperf.perfdata.constants import SampleType
from reperf.perfdata.reader import Recording
from reperf.profile.frames import FrameTable
from reperf.profile.sinks.needs import NAMED_STACKS
from reperf.session.session import ReadOptions, Session
from reperf.session.symbolizer import Symbolizer

FRAMES = 2000


class Library(CodeObject):
    """Each function has 16 bytes, and a call is inlined at its odd ones."""

    def __init__(self, damaged_from=FRAMES, prefix="f"):
        super().__init__(SimpleNamespace(in_kernel=False), str)
        self.damaged_from, self.prefix = damaged_from, prefix

    def try_ahead(self, asking):
        self.has_met_damage = False
        asking()
        return not self.has_met_damage

    def _read_symbols(self):
        return Symbols.of(NamedRange(f"{self.prefix}{at}", at, 16) for at in range(0, FRAMES, 16))

    def inline_chains(self, offsets, lines):
        if any(offset >= self.damaged_from for offset in offsets):
            self.has_met_damage = True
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
    assert steps > 1 or not works_ahead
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


def test_the_warning_names_the_same_damage_whichever_is_met_first(tmp_path, caplog):
    units = [
        compile_program(tmp_path / f"{name}.o", f"int {name}(int n) {{ return n * 7; }}", "-c")
        for name in ("early", "late")
    ]
    app = compile_program(tmp_path / "app", "int main(void) { return 0; }", *units, "-fPIE", "-pie")
    described = run(tool("readelf"), "-SWsn", "--debug-dump=info", app).stdout
    section = int(re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", described)[1], 16)
    contents = bytearray(app.read_bytes())
    for code, entry in enumerate(re.findall(r"<1><(\w+)>.*DW_TAG_subprogram", described), 120):
        contents[section + int(entry, 16)] = code  # of an abbreviation that the unit lacks
    app.write_bytes(contents)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", described)[1])
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).mmap(
        7, 1 << 20, str(app), build_id=build_id
    )
    for name in ("late", "early"):
        address = int(re.search(rf"(\w+) +\d+ FUNC .* {name}$", described, re.M)[1], 16)
        data.sample(7, (1 << 20) + address).round().round().round()
    stream = data.build(pipe=True)
    pieces = [stream[start : start + 16] for start in range(0, len(stream), 16)]
    outcomes = []
    for works_ahead in (False, True):
        caplog.clear()
        with Session(Recording.from_chunks(pieces, "pieces"), ReadOptions()) as session:
            for _ in session.batches(NAMED_STACKS):
                while works_ahead and session._symbolizer.work_ahead():
                    pass
            names = [function.name for function in session.profile_so_far().names.functions]
        outcomes.append((names, [text for text in caplog.messages if "no lines" in text]))
    assert outcomes[0] == outcomes[1]
    assert (outcomes[0][0], len(outcomes[0][1])) == (["late", "early"], 1)
