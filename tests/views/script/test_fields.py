"""The rarer fields and flags of `script`."""

import random
import re

import pytest
from support.memory_accesses import L1_HIT, accesses, memory_recording
from support.perfdata_builder import BASIC, PerfDataBuilder, S
from support.tools import newest_perf, run, shared, tool

from reperf.perfdata.constants import BranchSampleType, Feature, RecordType
from reperf.perfdata.fields import data_source

COUNTED_BRANCHES = BranchSampleType.ANY | BranchSampleType.COUNTERS


def with_clock(data):
    data.features[Feature.CLOCK_DATA] = data.pack("IIQQ", 1, 1, 1_700_000_000 * 10**9, 10**9)
    return data


def with_registers(arch, mask):
    fields = BASIC | S.REGS_USER | S.REGS_INTR
    data = PerfDataBuilder(fields, sample_regs_user=mask, sample_regs_intr=5)
    data.text_feature(Feature.ARCH, arch).comm(7, "app")
    return data.sample(7, 0x10, registers=range(mask.bit_count())).sample(7, 0x20)


def with_branches(program):
    """`main` calls `mid`, which calls `leaf`. The sample is at its third instruction."""
    listing = run(tool("objdump"), "-d", "--no-show-raw-insn", program.path).stdout
    calls = {
        name: int(at, 16)
        for at, name in re.findall(r"(\w+):\s+call\s+\w+ <(mid|leaf)>", listing)[::-1]
        if name == "leaf" or 0 <= int(at, 16) - program.address("main", 0) < 32
    }
    sampled = re.search(r"<leaf>:\n.*\n.*\n\s+(\w+):", listing)
    if len(calls) < 2:
        pytest.skip("not x86 code")
    data = PerfDataBuilder(BASIC | S.BRANCH_STACK, branch_sample_type=COUNTED_BRANCHES)
    capabilities = ("branch_counter_nr", "4", "branch_counter_width", "2")
    data.features[Feature.CPU_PMU_CAPS] = data.pack("I", 2) + b"".join(
        map(data._string, capabilities)
    )
    data.comm(7, "app").mmap(7, 0x400000, program.path, build_id=program.build_id)
    branches = [
        (calls["leaf"], program.address("leaf", 0), 1 | 7 << 4),
        (calls["mid"], program.address("mid", 0), 2 | 3 << 4),
    ]
    return data.sample(7, int(sampled[1], 16), branches=branches)


def side_records(program):
    data = with_clock(program.recording()).cgroup(2, "/jobs").fork(7, 8).comm(8, "x", is_exec=True)
    program.add(data, "main mid leaf").switch(7, out=True).switch(7, out=False)
    data.record(RecordType.BPF_EVENT, data.pack("HHI8x", 1, 0, 42), pid=7)
    return program.add(data, "main again mid other", time=3 * 10**9)


def on_two_cpus(_):
    data = PerfDataBuilder(BASIC | S.CPU).comm(7, "app").sample(7, 0x10, cpu=0)
    data.switch(7, out=True, cpu=0).switch(7, out=False, cpu=1).sample(7, 0x20, cpu=1)
    return data.switch(7, out=True, cpu=1).switch(7, out=False, cpu=0).sample(7, 0x30, cpu=0)


def every_source(program):
    choose, data = random.Random(1), accesses(program)
    for _ in range(2000):
        parts = choose.getrandbits(43) & choose.getrandbits(43) & choose.getrandbits(43)
        data.sample(7, 0x10, source=parts | choose.randrange(5) << 43)
    return data


RECORDINGS = {
    "memory": memory_recording,
    "big-endian": lambda program: memory_recording(program, big_endian=True),
    "sides": side_records,
    "cpus": on_two_cpus,
    "branches": with_branches,
    "x86": lambda _: with_registers("x86_64", (1 << 24) - 1),
}


@pytest.fixture
def recording(program, tmp_path):
    return lambda name: RECORDINGS[name](program).write(tmp_path / "perf.data")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "line",
    [
        "memory",
        "memory -F +cgroup --show-cgroup-events",
        "memory -F tid,weight --reltime",
        "big-endian -F data_src,phys_addr,data_page_size",
        "sides --reltime",
        "sides --deltatime --ns --show-switch-events --show-task-events",
        "sides -F +misc,+tod --show-switch-events --show-task-events --show-mmap-events",
        "sides -F tod --ns --show-bpf-events",
        "sides --stop-bt mid,nothing",
        "cpus --cpu 1 --show-switch-events --show-task-events",
        "cpus --cpu 0 --show-switch-events --deltatime --ns",
        "x86 -F ip,uregs,iregs",
        "branches -F ip,insn,insnlen",
        "branches -F ip,brstackinsn",
        "branches -F ip,brstackinsnlen --max-blocks 1",
        "branches -F ip,brstackinsn,brcntr",
    ],
)
def test_the_text_is_perfs(recording, command, line):
    name, *flags = line.split()
    arguments = ("script", "-i", recording(name), *flags)
    assert command(*arguments).out.split("\n") == newest_perf(*arguments).stdout.split("\n")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "line",
    [
        "weight_struct -F comm,time,addr,data_src,weight,ins_lat,retire_lat,misc",
        "ctx_switch_namespaces-4.14 -F tid,time,misc --show-namespace-events",
    ],
)
def test_fields_of_real_hardware_are_perfs(command, line):
    name, *flags = line.split()
    path = shared(f"recordings/public/perf_data_converter/perf.data.{name}")
    arguments = ("script", "-f", "-i", path, *flags)
    assert command(*arguments).out == newest_perf(*arguments).stdout != ""


@pytest.mark.heavy
def test_every_kind_of_source_has_perfs_words(program, command, tmp_path):
    """perf cuts a long one short."""
    arguments = ("script", "-F", "data_src", "-i", every_source(program).write(tmp_path / "data"))
    ours, theirs = command(*arguments).out.split("\n"), newest_perf(*arguments).stdout.split("\n")
    assert [line[:99].rstrip() for line in ours] == [line[:99].rstrip() for line in theirs]


def test_a_memory_access_shows_its_source_and_weights(program, command, tmp_path):
    data = accesses(program).sample(7, 1, addr=0xA0, source=L1_HIT, weight=71 | 5 << 32, cgroup=2)
    fields = "addr,data_src,weight,ins_lat,cgroup"
    text = command("script", "-i", data.write(tmp_path / "data"), "-F", fields).out
    assert " ".join(text.split()) == (
        "a0 10268100142 |OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK N/A 71 5 /jobs/a b"
    )


@pytest.mark.parametrize(("times", "kept"), [("0, 11", 1), ("13, 9,11", 2)])
def test_a_space_may_follow_the_comma_of_a_time(command, tmp_path, times, kept):
    data = PerfDataBuilder()
    for second in (10, 12, 15):
        data.sample(7, 1, time=second * 10**9)
    text = command("script", "-i", data.write(tmp_path / "data"), "-F", "time", "--time", times).out
    assert len(text.split()) == kept


def test_the_time_of_day_carries_into_the_next_second(command, tmp_path):
    data = PerfDataBuilder().sample(7, 1, time=10**9).sample(7, 1, time=1_300_000_000)
    data.features[Feature.CLOCK_DATA] = data.pack("IIQQ", 1, 1, 1_700_000_000_800_000_000, 10**9)
    text = command("script", "-i", data.write(tmp_path / "data"), "-F", "tod").out
    assert re.findall(r":(\d\d\.\d+)", text) == ["20.800000", "21.100000"]


def test_page_sizes_take_the_largest_unit():
    assert [data_source.page_size(size) for size in (0, 512, 4096, 1 << 30)] == [
        "N/A",
        "512B",
        "4K",
        "1G",
    ]


@pytest.mark.parametrize(("flag", "times"), [("--reltime", [0, 2, 5]), ("--deltatime", [0, 2, 3])])
def test_relative_times(command, tmp_path, flag, times):
    data = PerfDataBuilder()
    for second in (10, 12, 15):
        data.sample(7, 1, time=second * 10**9).round()
    text = command("script", "-i", data.write(tmp_path / "data"), "-F", "time", flag).out
    assert text.split() == [f"{second}.000000:" for second in times]


@pytest.mark.parametrize(
    ("arch", "mask", "names"),
    [("aarch64", 7 << 30, "lr sp pc"), ("armv7l", 3 << 10, "r10 fp"), ("riscv64", 1 << 31, "t6")],
)
def test_registers_have_the_names_of_the_recorded_machine(command, tmp_path, arch, mask, names):
    path = with_registers(arch, mask).write(tmp_path / "data")
    text = command("script", "-i", path, "-F", "uregs").out
    assert re.findall(r"(\w+):0x", text) == names.split()


@pytest.mark.heavy
def test_registers_are_each_samples_own_in_a_long_recording(command, tmp_path):
    """It is longer than one run of samples, whose records are gone once the next is read."""
    data = PerfDataBuilder(BASIC | S.REGS_USER | S.STACK_USER, sample_regs_user=1)
    for number in range(1500):
        data.sample(7, 1, registers=[number], stack=bytes(60_000)).round()
    path = data.write(tmp_path / "data")
    text = command("script", "-i", path, "-F", "uregs").out
    path.unlink()
    assert [int(value, 16) for value in re.findall(r"AX:(\w+)", text)] == list(range(1500))


def test_assembly_is_that_of_the_sampled_code(recording, command):
    pytest.importorskip("capstone")
    text = command("script", "-i", recording("branches"), "-F", "ip,disasm,brstackdisasm").out
    assert re.findall(r"call\w* +\w+ <(\w+)>.*# (\w+)", text) == [
        ("mid", "PRED"),
        ("leaf", "MISPRED"),
    ]
    assert text.split("\n")[0].split("\t\t")[1] == text.strip().split("\t")[-1]


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("-F tod", "-k monotonic"),
        ("-F uregs", "--user-regs"),
        ("-F brstackinsn", "-b"),
        ("--reltime --deltatime", "not allowed with"),
    ],
)
def test_what_was_not_recorded_is_refused(recording, refused, flags, advice):
    assert advice in refused("script", "-i", recording("memory"), *flags.split())
