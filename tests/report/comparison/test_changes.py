"""`diff --children`, on recordings whose every sample is chosen."""

import json
import os
import random
from collections import Counter

import pytest
from support.known_profile import HOSTILE, SHOWN, counted_recording, known_recording

from reperf.cli.main import main

LEAVES = [f"leaf{number}" for number in range(30)]
STEADY = {"main serve parse": 300, "main serve plan": 200, "main serve execute": 500}


@pytest.fixture
def diff(tmp_path, capsys):
    """Each side is the samples of each stack, or a list of such for a folder."""

    def side(name, runs):
        if isinstance(runs, dict):
            return counted_recording(tmp_path / f"{name}.data", runs)
        (tmp_path / name).mkdir(exist_ok=True)
        for number, counts in enumerate(runs):
            counted_recording(tmp_path / name / f"{number}.data", counts)
        return tmp_path / name

    def compare(old, new, *flags):
        status = main(["diff", *flags, str(side("old", old)), str(side("new", new))])
        return status, capsys.readouterr()

    return compare


@pytest.fixture
def changes(diff):
    def event(old, new, *flags):
        return json.loads(diff(old, new, "--format", "json", *flags)[1].out)["events"][0]

    return event


def causes(event):
    return [row["name"] for row in event["functions"] if row["cause"]]


def scaled(counts, factor):
    return {stack: round(count * factor) for stack, count in counts.items()}


def test_the_function_leads_and_not_its_callers_or_its_thirty_leaves(diff):
    def run(each):
        return {"main serve other": 770} | {f"main serve load {leaf}": each for leaf in LEAVES}

    status, printed = diff(run(8), run(20), "--children")
    rows = [line.split() for line in printed.out.splitlines() if not line.startswith("#")]
    assert status == 0 and "# Total: 1,010.0 ms -> 1,370.0 ms: +35.6%, beyond" in printed.out
    assert rows[0][:7] == ["240.0", "ms", "600.0", "ms", "+360.0", "ms", "+35.64%"]
    assert [row[-1] for row in rows[:3]] == ["load", "serve", "main"]
    assert rows[0][-3:-1] == ["grew,", "cause"] and rows[-1][-2:] == ["noise", "other"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ({"main serve parse": 200}, ["parse"]),
        ({"main serve parse a b": 200}, ["b"]),
        ({"main serve parse": 250, "main serve plan": 150}, ["parse", "plan"]),
        ({"main serve parse": 200, "main serve execute": -300}, ["execute", "parse"]),
        ({f"main serve {name} alloc": 70 for name in ("parse", "plan", "execute")}, ["alloc"]),
        ({"main serve plan plan plan": 200}, ["plan"]),
        (scaled(STEADY, 0.5), ["serve"]),
        ({}, []),
    ],
)
def test_causes(changes, added, expected):
    new = Counter(STEADY)
    new.update(added)
    event = changes(STEADY, dict(new))
    assert causes(event) == expected
    assert event["total"]["change"] == 10**6 * sum(added.values())


def test_other_changes_come_before_the_callers_of_a_cause(changes):
    old = STEADY | {"main serve plan sort": 100, "main serve plan scan": 100, "main zip": 40}
    new = STEADY | {
        "main serve plan sort": 400,
        "main serve plan scan": 300,
        "main serve plan": 600,
    }
    event = changes(old, new)
    names = [row["name"] for row in event["functions"]]
    assert names[:6] == ["plan", "sort", "scan", "zip", "serve", "main"]


def test_what_is_new_or_gone_is_called_so(changes):
    event = changes(STEADY | {"main before": 100}, STEADY | {"main after": 100, "main rare": 2})
    verdicts = {row["name"]: row["verdict"] for row in event["functions"]}
    assert [verdicts[name] for name in ("before", "after", "rare")] == ["gone", "new", "noise"]


@pytest.mark.heavy
def test_the_gate_in_twenty_noisy_pairs(diff):
    """Runs vary by 3%, and each sample falls at random on one of 35 functions."""
    choose = random.Random(1)
    shares = STEADY | {f"main serve execute {leaf}": 10 for leaf in LEAVES}

    def run(weights):
        count = round(sum(weights.values()) * choose.gauss(1, 0.03))
        return dict(Counter(choose.choices(list(weights), list(weights.values()), k=count)))

    planted = shares | {"main serve plan": 330}
    alarms = sum(diff(run(shares), run(shares), "--fail-above", "5")[0] for _ in range(20))
    results = [diff(run(shares), run(planted), "--fail-above", "5") for _ in range(20)]
    assert alarms <= 1
    assert sum(status == 1 and " plan grew" in said.err for status, said in results) >= 19


@pytest.mark.heavy
def test_the_gate_needs_both_size_and_certainty(diff):
    grown = STEADY | {"main serve plan": 320}
    status, printed = diff(STEADY, grown, "--fail-above", "10")
    assert status == 1 and "plan grew by 12.0% of the old total" in printed.err
    assert diff(STEADY, grown, "--fail-above", "12.5%")[0] == 0
    assert diff(grown, STEADY, "--fail-above", "0")[0] == 0
    assert diff(scaled(STEADY, 0.02), scaled(grown, 0.02), "--fail-above", "5")[0] == 0
    assert diff(STEADY, grown, "--fail-above", "5", "--noise", "30")[0] == 0


@pytest.mark.heavy
def test_repeats_measure_the_noise(changes):
    def runs(*factors):
        return [scaled(STEADY, factor) for factor in factors]

    assert changes(STEADY, scaled(STEADY, 1.07))["total"]["verdict"] == "noise"
    quiet = changes(runs(1, 1.002, 0.998, 1), runs(1.07, 1.072, 1.068, 1.07))
    assert (quiet["total"]["verdict"], quiet["total"]["old"]) == ("grew", 10**9)
    assert quiet["recordings"] == {"old": 4, "new": 4}
    assert changes(runs(0.8, 1.2), runs(1.0, 1.5))["total"]["verdict"] == "noise"


def test_a_tenth_more_of_everything_fails_the_gate(diff):
    status, printed = diff(STEADY, scaled(STEADY, 1.1), "--fail-above", "5")
    assert status == 1 and "serve grew by 10.0%" in printed.err


@pytest.mark.parametrize("entry", ["asm_sysvec_reschedule_ipi", "el0t_64_irq"])
def test_a_burst_of_interrupts_is_noise_and_hides_no_regression(changes, entry):
    disturbed = STEADY | {f"main serve plan {entry} schedule": 150}
    assert {row["verdict"] for row in changes(STEADY, disturbed)["functions"]} == {"noise"}
    assert causes(changes(STEADY, disturbed | {"main serve parse": 420})) == ["parse"]
    assert causes(changes(STEADY, STEADY | {f"{entry} poll": 150})) == ["poll"]


@pytest.mark.heavy
@pytest.mark.parametrize(("kept", "gap"), [(0.5, "cut short"), (0, "could not be read")])
def test_part_of_a_side_does_not_pass_the_gate(diff, tmp_path, capsys, kept, gap):
    assert diff([STEADY] * 2, [STEADY] * 2, "--fail-above", "5")[0] == 0
    damaged = tmp_path / "new/1.data"
    damaged.write_bytes(damaged.read_bytes()[: int(kept * damaged.stat().st_size)])
    sides = [str(tmp_path / "old"), str(damaged.parent)]
    assert main(["diff", "--fail-above", "5", "--format", "markdown", *sides]) == 1
    verdict = capsys.readouterr().out.splitlines()[0]
    assert verdict.startswith("**Failed.** new: ") and gap in verdict
    main(["diff", "--fail-above", "5", "--format", "json", *sides])
    assert json.loads(capsys.readouterr().out)["failed"]


def test_an_event_that_never_fired_before_fails_the_gate(tmp_path, capsys):
    old = known_recording(tmp_path / "old.data", faults=())
    new = known_recording(tmp_path / "new.data", faults=[("x;y:z", ("main", "parse"), [1] * 50)])
    assert main(["diff", "--fail-above", "5", str(old), str(new)]) == 1
    assert "page-faults:u: parse grew" in capsys.readouterr().err


def test_markdown_keeps_names_as_text(diff):
    barred = "operator|(`a`)"
    new = STEADY | {("main", HOSTILE): 300, ("main", barred): 200}
    text = diff(STEADY, new, "--format", "markdown", "--fail-above", "5")[1].out
    table = [line for line in text.splitlines() if line.startswith("|")]
    assert text.startswith(f"**Failed.** `cpu-clock`: `{SHOWN}` grew by 30.0%")
    assert {line.count("|") for line in table} == {9}
    assert table[3].startswith("| **<code>operator&#124;&#40;&#96;a&#96;&#41;</code>** |")


def test_filters_apply_to_both_sides(changes):
    event = changes(STEADY, STEADY | {"main serve plan": 400}, "--focus", "plan", "--hide", "plan")
    assert (event["total"]["change_percent"], causes(event)) == (100, ["serve"])


@pytest.mark.parametrize(
    "flags", ["-c ratio", "-s dso", "-p", "--fail-above x", "--noise 200", "c"]
)
def test_flags_that_do_not_fit_are_refused(refused, flags):
    assert refused("diff", "--children", *flags.split(), "a", "b").startswith("reperf: --")


def test_both_sides_need_call_chains_or_neither(program, refused, tmp_path):
    old = program.add(program.recording(chains=False), "leaf").write(tmp_path / "old")
    new = program.add(program.recording(), "main leaf").write(tmp_path / "new")
    assert "only one side has call chains" in refused("diff", "--children", old, new)


def test_so_do_all_the_recordings_of_a_side(program, refused, tmp_path):
    (tmp_path / "old").mkdir()
    program.add(program.recording(chains=False), "leaf").write(tmp_path / "old/1.data")
    new = program.add(program.recording(), "main leaf").write(tmp_path / "old/2.data")
    assert "only some of the old" in refused("diff", "--children", tmp_path / "old", new)


def test_a_filter_that_keeps_nothing_of_the_new_side_fails_the_gate(diff):
    renamed = {"main serve planning": 900}
    status, printed = diff(STEADY, renamed, "--fail-above", "5", "--focus", "^plan$")
    assert status == 1 and "new: the filters keep no samples" in printed.err
    assert diff(STEADY, renamed, "--children", "--focus", "^plan$")[0] == 0


def test_a_copy_of_part_of_a_side_does_not_pass_either(tmp_path, capsys):
    old, cut = (counted_recording(tmp_path / name, STEADY) for name in ("old", "cut"))
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    assert main(["inject", "-i", str(cut), "-o", str(tmp_path / "new")]) == 0
    capsys.readouterr()
    assert main(["diff", "--fail-above", "5", str(old), str(tmp_path / "new")]) == 1
    assert "cut short" in capsys.readouterr().err


def test_a_bundle_beside_its_recording_is_no_second_run(changes, tmp_path):
    changes([STEADY], [STEADY])
    for _ in range(2):  # the first becomes .old
        main(["archive", str(tmp_path / "new/0.data"), "-o", str(tmp_path / "new/0.data.tar")])
    assert changes([], [])["recordings"] == {"old": 1, "new": 1}
    os.utime(tmp_path / "new/0.data.tar", (0, 0))  # so it is of an earlier run
    assert changes([], [])["recordings"] == {"old": 1, "new": 2}
