import pytest


def write(program, path, *events, **periods):
    data = program.recording(*events, chains=False)
    for function, period in periods.items():
        program.add(data, function, period=period)
    return data.write(path)


def rows(text):
    return [line.split() for line in text.splitlines() if not line.startswith("#")]


def test_functions_match_by_name_across_a_rebuild(program, rebuild, command, tmp_path):
    moved = rebuild("KEEP void leaf", "KEEP void added(void) { sink = 9; }\nKEEP void leaf")
    assert moved.address("mid") != program.address("mid")
    old = write(program, tmp_path / "old", leaf=50, mid=10, other=40)
    new = write(moved, tmp_path / "new", leaf=160, mid=30, added=10)
    assert rows(command("diff", old, new).out) == [
        ["40.00%", "-40.00%", "app", "[.]", "other"],
        ["50.00%", "+30.00%", "app", "[.]", "leaf"],
        ["10.00%", "+5.00%", "app", "[.]", "mid"],
        ["+5.00%", "app", "[.]", "added"],
    ]
    assert "added" not in command("diff", "--baseline-only", old, new).out


def test_the_default_files_and_filters(program, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(program, "perf.data.old", leaf=1, mid=1)
    write(program, "perf.data", leaf=3, mid=1)
    assert rows(command("diff", "-C", "app", "-S", "leaf", "-s", "sym").out) == [
        ["50.00%", "+25.00%", "[.]", "leaf"]
    ]
    assert command("diff", "perf.data").out == command("diff").out


def test_events_match_despite_modifiers_and_strays_are_named(program, command, tmp_path):
    old = write(program, tmp_path / "old", "cpu-clock", leaf=1)
    data = program.recording("cpu-clock:u", "page-faults", chains=False)
    program.add(program.add(data, "leaf"), "mid", event=1)
    printed = command("diff", old, data.write(tmp_path / "new"))
    assert rows(printed.out) == [["100.00%", "+0.00%", "app", "[.]", "leaf"]]
    assert "left out page-faults" in printed.err


def test_recordings_of_different_events_are_refused(program, refused, tmp_path):
    old = write(program, tmp_path / "old", leaf=1)
    data = program.add(program.recording("cpu-clock", "page-faults"), "leaf", event=1)
    assert "no sampled event in common" in refused("diff", old, data.write(tmp_path / "new"))


@pytest.mark.parametrize("flags", ["-c cycles", "-c wdiff", "-o 2", "-s overhead", "-s bogus"])
def test_bad_flags_are_refused_before_any_file_is_read(refused, flags):
    line = refused("diff", *flags.split(), "absent", "absent")
    assert line.startswith("reperf: --")
