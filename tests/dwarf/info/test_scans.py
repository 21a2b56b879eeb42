"""Units and line tables that other threads scan give what one thread finds."""

import gc
import os
import struct
import tracemalloc
from pathlib import Path

import pytest
from support import symbolizers
from support.debug_info_builder import (
    BLOCK,
    CODE_START,
    FUNCTION,
    INDIRECT,
    NAME,
    STRING,
    DebugInfoBuilder,
    Die,
    function,
    inlined,
    line_table,
    sequence,
)
from support.symbolizers import debug_info, our_chains, seeded_addresses
from support.tools import run, tool

from reperf.base import pool
from reperf.errors import CorruptInput
from reperf.objects.elf.sources import MOST_HELD_OPEN

NAMESPACE, LOCATION, BLOCK4, UDATA = 0x39, 0x02, 0x04, 0x0F
UNITS = 40
ADDRESSES = [CODE_START + 32 * index + 4 for index in range(UNITS)]
UNIT_SOURCE = Path(__file__).parents[3] / "benchmarks/workloads/unit.cpp"


@pytest.fixture(params=["1", "2", "7"])
def threads(request, monkeypatch):
    monkeypatch.setenv("REPERF_THREADS", request.param)
    return int(request.param)


@pytest.fixture
def helpers(monkeypatch):
    """The threads that get started."""
    started, start = [], pool.start_helper

    def start_and_note(work, name):
        started.append(start(work, name))
        return started[-1]

    monkeypatch.setattr(pool, "start_helper", start_and_note)
    return started


def many_units(size=40_000, odd_entries=None, odd_programs=None, order=range(UNITS), **numbering):
    """Unit `n` has `space::fn` with `leafn` inlined at line `n + 1`. Ballast makes it large."""
    builder = DebugInfoBuilder(**numbering)
    ballast = Die(BLOCK, [(LOCATION, BLOCK4, struct.pack("<I", size) + bytes(size))])
    unknown_instruction = b"\0\xff\x7f\x80" + bytes(0x3FFE)
    for index in order:
        low = CODE_START + 32 * index
        own = function(f"f{index}", low, 32, inlined(f"leaf{index}", low + 4, 4))
        entries = [ballast, Die(NAMESPACE, [(NAME, STRING, "space")], [own])]
        program = 2 * unknown_instruction + sequence(low, (0, 0), (4, index), (28, 0))
        builder.unit(
            *entries,
            *(odd_entries or {}).get(index, ()),
            low=low,
            size=32,
            lines=line_table(program + (odd_programs or {}).get(index, b"")),
        )
    return builder


def answers(info, addresses=ADDRESSES):
    chains = our_chains(info, addresses)
    return [([level.name for level in chain], chain[0].line) for chain in chains]


EXPECTED = [([f"leaf{index}", f"space::f{index}"], index + 1) for index in range(UNITS)]


@pytest.mark.parametrize(
    "order",
    [range(UNITS), range(UNITS)[::-1], [*range(0, UNITS, 2), *range(1, UNITS, 2)]],
    ids=["in order", "reversed", "interleaved"],
)
@pytest.mark.parametrize("compress", [False, True])
def test_each_unit_gives_its_own_names_and_lines(threads, helpers, order, compress):
    info = many_units(order=order).open(compress)
    assert answers(info) == EXPECTED
    assert bool(helpers) == (threads > 1)
    assert not any(helper.is_alive() for helper in helpers)


def test_a_unit_is_scanned_once_whatever_is_asked_later(threads, helpers):
    info = many_units().open()
    assert answers(info, ADDRESSES[::3]) == EXPECTED[::3]
    assert answers(info) == EXPECTED
    helpers.clear()
    assert answers(info) == EXPECTED
    assert not helpers


def test_a_small_question_starts_no_thread(threads, helpers):
    assert answers(many_units().open(), ADDRESSES[:3]) == EXPECTED[:3]
    assert not helpers


def test_small_line_tables_that_lie_apart_get_no_job_each(threads, helpers):
    """They do so where the linker has ordered the functions."""
    builder = DebugInfoBuilder()
    addresses = range(CODE_START, CODE_START + 16 * 1000, 16)
    padding = b"\0\xff\x07\x80" + bytes(0x3FE)
    for line, low in enumerate(reversed(addresses)):
        lines = line_table(padding + sequence(low, (0, line % 60), (16, 0)))
        builder.unit(function("f", low, 16), low=low, size=16, lines=lines)
    expected = [(["f"], line % 60 + 1) for line in reversed(range(1000))]
    assert answers(builder.open(), addresses) == expected
    assert not helpers


def test_abbreviation_codes_may_come_in_any_order(threads):
    assert answers(many_units(first_code=40, code_step=-1).open()) == EXPECTED


def test_it_needs_no_thread_to_start(threads, no_new_threads):
    assert answers(many_units().open()) == EXPECTED


BAD_FORM = [Die(FUNCTION, [(NAME, INDIRECT, b"\x7f")])]
UNKNOWN_CODE = [Die(BLOCK, [(LOCATION, BLOCK4, bytes(4) + b"\x7f")])]
LONG_NUMBER = [Die(BLOCK, [(LOCATION, UDATA, b"\x80" * 60 + b"\0")])]
ENDLESS_INSTRUCTION = b"\0\xff\xff\xff\x7f"


@pytest.mark.parametrize(
    "damage, cause",
    [
        ({"odd_entries": {20: BAD_FORM, 22: BAD_FORM}}, "no usable form"),
        ({"odd_entries": {20: UNKNOWN_CODE}}, "debug_info.*unknown abbreviation 127"),
        ({"odd_entries": {20: LONG_NUMBER}}, "a number is 61 bytes long"),
        ({"odd_programs": {20: ENDLESS_INSTRUCTION}}, "past the end"),
        ({"odd_entries": {24: BAD_FORM}, "odd_programs": {20: ENDLESS_INSTRUCTION}}, "debug_line"),
        ({"odd_entries": {20: BAD_FORM}, "odd_programs": {24: ENDLESS_INSTRUCTION}}, "debug_info"),
    ],
)
def test_the_first_damage_is_reported_whatever_the_threads(monkeypatch, helpers, damage, cause):
    messages = set()
    for count in ("1", "2", "7"):
        monkeypatch.setenv("REPERF_THREADS", count)
        with pytest.raises(CorruptInput, match=cause) as caught:
            answers(many_units(**damage).open())
        messages.add(str(caught.value))
    assert len(messages) == 1
    assert not any(helper.is_alive() for helper in helpers)


def test_damage_in_a_unit_that_is_not_hit_costs_nothing(threads):
    info = many_units(20_000, {21: BAD_FORM}, {21: ENDLESS_INSTRUCTION}).open()
    assert answers(info, ADDRESSES[::2]) == EXPECTED[::2]


@pytest.mark.parametrize("compress", [False, True])
def test_jobs_read_a_large_section_from_its_file(tmp_path, threads, compress):
    path = many_units(1 << 19).elf(compress).write(tmp_path / "app")
    assert answers(debug_info(path)) == EXPECTED


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_file_that_changes_while_it_is_held_open_gives_no_names(tmp_path, threads, is_cut):
    path = many_units(1 << 19).elf().write(tmp_path / "app")
    os.utime(path, (0, 0))
    info = debug_info(path)
    assert answers(info, ADDRESSES[:1]) == EXPECTED[:1]
    other_build = path.read_bytes().replace(b"leaf", b"LEAF")
    path.write_bytes(other_build[: 1 << 20] if is_cut else other_build)
    with pytest.raises(CorruptInput, match="changed while it was being read"):
        answers(info)


def test_only_a_few_files_are_held_open_and_only_while_they_are_in_use(tmp_path):
    path = many_units(1 << 17).elf().write(tmp_path / "app")

    def descriptors():
        return sum(link.resolve() == path for link in Path("/proc/self/fd").iterdir())

    gc.collect()
    infos = [debug_info(path) for _ in range(MOST_HELD_OPEN + 4)]
    assert all(answers(info, ADDRESSES[:1]) == EXPECTED[:1] for info in infos)
    assert 0 < descriptors() <= MOST_HELD_OPEN
    infos.clear()
    gc.collect()
    assert descriptors() == 0


def test_what_the_jobs_read_is_not_kept(threads):
    info = many_units(1 << 20).open()
    tracemalloc.start()
    try:
        assert answers(info) == EXPECTED
        held, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 6 << 20
    assert most < (10 + 2 * threads) << 20


def linked_many_times(folder, name, compiler, *flags):
    command = (tool(compiler), "-O2", "-g", *flags)
    run(*command, "-c", UNIT_SOURCE, "-o", f"{name}.o", cwd=folder)
    run(*command, UNIT_SOURCE.with_name("units.cpp"), *[f"{name}.o"] * 120, "-o", name, cwd=folder)
    return folder / name


@pytest.mark.heavy
@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_a_program_of_many_units_equals_llvm_symbolizer(
    tmp_path, monkeypatch, helpers, compiler, version
):
    """It takes units with equal ids for one, so the split build is compared with the whole one."""
    monkeypatch.setenv("REPERF_THREADS", "4")
    whole = linked_many_times(tmp_path, "whole", compiler, version)
    addresses = seeded_addresses(whole, 3000)
    ours = our_chains(debug_info(whole), addresses)
    assert helpers
    assert symbolizers.compare(addresses, ours, symbolizers.llvm_chains(whole, addresses))[1] == []

    helpers.clear()
    split = linked_many_times(tmp_path, "split", compiler, version, "-gsplit-dwarf")
    assert our_chains(debug_info(split), addresses) == ours
    assert helpers
