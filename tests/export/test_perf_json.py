"""`data convert --to-json`."""

import json
import struct

import pytest
from support.known_profile import SHOWN, known_recording
from support.perfdata_builder import BASIC, PerfDataBuilder, S
from support.programs import compile_program, perf_record
from support.tools import newest_perf
from support.trace_builder import TraceBuilder
from support.tracefs import format_file, tracing_data

from reperf.perfdata.constants import EventType, Feature


def test_every_sample_comes_with_its_names(command, tmp_path):
    path = known_recording(tmp_path / "perf.data")
    samples = json.loads(command("data", "convert", "-i", path, "--to-json", "-").out)["samples"]
    assert len(samples) == 11
    assert [frame["symbol"] for frame in samples[6]["callchain"]] == [SHOWN, "render", "main"]
    assert (samples[6]["comm"], samples[6]["tid"], samples[6]["period"]) == ("x;y:z", 8, 1_249_999)


def test_a_file_is_replaced_only_if_forced_and_a_recording_never(command, refused, tmp_path):
    path, output = known_recording(tmp_path / "perf.data"), tmp_path / "out.json"
    output.write_text("mine")
    assert "-f replaces it" in refused("data", "convert", "-i", path, "--to-json", output)
    assert "input" in refused("data", "convert", "-f", "-i", path, "--to-json", path)
    command("data", "convert", "-f", "-i", path, "--to-json", output)
    assert json.loads(output.read_text())["headers"]["arch"] == "x86_64"


@pytest.mark.heavy
def test_it_holds_all_that_perfs_does(command, tmp_path):
    program = compile_program(tmp_path / "app")
    flags = ("-k", "mono", "--sample-cpu")
    path = perf_record(tmp_path / "perf.data", program, *flags, recorder="perf-new")
    newest_perf("data", "convert", "-i", path, "--to-json", tmp_path / "perfs.json")
    theirs = json.loads((tmp_path / "perfs.json").read_text())
    ours = json.loads(command("data", "convert", "-i", path, "--to-json", "-").out)
    # perf writes only the first word of the command line.
    del ours["headers"]["cmdline"][1:], theirs["headers"]["cmdline"][1:]
    assert ours["headers"] == theirs["headers"]
    pairs = zip(ours["samples"], theirs["samples"], strict=True)
    own = [pair for pair in pairs if pair[1]["callchain"][0].get("dso") == "app"]
    assert own
    assert all(sample.items() >= perfs.items() for sample, perfs in own)


def converted(command, path):
    return json.loads(command("data", "convert", "-i", path, "--to-json", "-").out)["samples"]


@pytest.mark.heavy
def test_the_fields_of_a_tracepoint_are_perfs(command, tmp_path):
    data = TraceBuilder("sched:sched_switch", "raw_syscalls:sys_exit")
    path = data.switch_to(7, 8, names=("a b", "c")).leave(8, 1, 42).write(tmp_path / "perf.data")
    newest_perf("data", "convert", "-i", path, "--to-json", tmp_path / "perfs.json")
    theirs = json.loads((tmp_path / "perfs.json").read_text())["samples"]
    switch, leave = converted(command, path)
    for name in ("prev_comm", "prev_pid", "prev_state", "next_comm", "next_prio"):
        assert switch[name] == theirs[0][name]
    assert leave["ret"] == theirs[1]["ret"] == "42"


@pytest.mark.parametrize("order", "<>")
def test_each_kind_of_field_has_its_value_unless_it_was_cut_off(command, tmp_path, order):
    layout = format_file(
        '""',
        ("int pid", 0, 8, 0),  # as a system call's argument, it fills a word
        ("s64 least", 8, 8, 1),
        ("bool flag", 16, 1, 0),
        ("u8 bytes[3]", 17, 3, 0),
        ("short pair[2]", 20, 4, 1),
        ("__data_loc char[] name", 24, 4, 0),
        ("u64 most", 36, 8, 0),
    )
    values = 2**32 - 5, -(2**63), 2, b"\1\2\xff", -1, 3, 8 << 16 | 28, b'"\xff\0junk', 2**64 - 1
    raw = struct.pack(f"{order}QqB3s2hI8sQ", *values)
    data = PerfDataBuilder(
        BASIC | S.RAW, big_endian=order == ">", type=EventType.TRACEPOINT, config=7
    )
    data.features[Feature.TRACING_DATA] = tracing_data(layout, order=order)
    data.sample(7, 1, raw=raw).sample(7, 1, raw=raw[:28])
    whole, cut = converted(command, data.write(tmp_path / "perf.data"))
    first = {
        "field_pid": "-5",
        "least": str(-(2**63)),
        "flag": "1",
        "bytes": [1, 2, 255],
        "pair": [-1, 3],
    }
    assert whole.items() >= {**first, "pid": 7, "name": '"\\xff', "most": str(2**64 - 1)}.items()
    assert cut.items() >= first.items()
    assert not cut.keys() & {"name", "most"}
