"""Which early ends and guesses `report` warns of, and what it advises."""

from types import SimpleNamespace

import pytest
from support.elf_builder import ElfBuilder
from support.perfdata_builder import BASIC, KERNEL, KERNEL_START, USER, PerfDataBuilder
from support.tools import reperf

from reperf import COMPILED
from reperf.objects.identity import MappedFile, ObjectKind, ObjectRef
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import CpuMode, EventType, SampleType
from reperf.perfdata.fields.unwound_chains import STOP_SHIFT
from reperf.profile.quality.remedies import Culprit, remedy
from reperf.unwind.arch import X86_64
from reperf.unwind.languages import Language, language_of
from reperf.unwind.outcome import StopReason

DWARF_FIELDS = BASIC | SampleType.CALLCHAIN | SampleType.REGS_USER | SampleType.STACK_USER


@pytest.mark.parametrize("in_execve", [False, True])
def test_unmapped_registers_are_warned_of_except_inside_the_kernel(tmp_path, in_execve):
    data = PerfDataBuilder(
        DWARF_FIELDS, sample_regs_user=X86_64.register_mask, sample_stack_user=16
    )
    ip, chain = (KERNEL_START, [KERNEL, KERNEL_START]) if in_execve else (0x5000, [])
    data.kernel().sample(7, ip, chain=chain, registers=[0x5000] * 20, stack=bytes(16))
    warnings = reperf("report", "--stdio", "-i", data.write(tmp_path / "perf.data")).stderr
    assert ("100.0% of stacks end early (no rule)" in warnings) != in_execve


@pytest.mark.parametrize(
    ("path", "advice"), [("[unknown]", "larger buffers"), ("/bin/app", "the one that ran")]
)
def test_a_withheld_file_is_told_from_a_lost_mapping(path, advice):
    culprit = Culprit(ObjectRef(ObjectKind.UNKNOWN, path, path), next(iter(Language)))
    assert advice in remedy(StopReason.NO_RULE, [culprit], [EventAttr()])


@pytest.mark.parametrize(
    ("comm", "advice"), [("java", "+PreserveFramePointer"), ("app", "the JIT")]
)
def test_a_file_of_perfs_inject_jit_gets_the_advice_for_its_jit(comm, advice):
    name = "jitted-7-1.so"
    ref = ObjectRef(ObjectKind.FILE, f"/{name}", name, mapped=MappedFile(1, is_injected=True))
    threads = [SimpleNamespace(pid=7, comm=comm), SimpleNamespace(pid=71, comm="node")]
    culprit = Culprit(ref, language_of(SimpleNamespace(ref=ref), threads))
    assert advice in remedy(StopReason.NO_RULE, [culprit], [EventAttr()])


APP_ID = b"a" * 20
UNWIND = "'reperf record -g'" if COMPILED else "--call-graph dwarf"


def recording(
    folder, name="app", section=None, comm="app", symbol=b"caml_program", function="f", **attr
):
    """As `record -g` makes it, unless `attr` says otherwise. JIT code lies at 0x9000."""
    app = ElfBuilder(build_id=APP_ID).function(function, 0x1000, 0x100)
    if section:
        app.section(section, b"\0%b\0rustc version 1.80\0" % symbol)
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN, **{"sample_stack_user": 65528} | attr)
    data.comm(7, comm).mmap(7, 0, app.write(folder / name), size=0x2000, build_id=APP_ID)
    return data.mmap(7, 0x9000, "//anon")


def add(data, stop, *chain):
    return data.sample(7, chain[0], chain=[USER, *chain], misc=CpuMode.USER | stop << STOP_SHIFT)


def stack_notices(printed):
    return [line for line in printed.err.splitlines() if "of stacks" in line]


@pytest.mark.parametrize(
    ("program", "address", "advice"),
    [
        ({}, 0x1000, "build app with -fasynchronous-unwind-tables"),
        ({"section": ".go.buildinfo"}, 0x1000, "no flag of Go's"),
        ({"section": ".dynstr"}, 0x1000, "an OCaml built with frame pointers"),
        ({"function": "caml_program"}, 0x1000, "an OCaml built with frame pointers"),
        ({"section": ".debug-ghc-link-info"}, 0x1000, "GHC keeps Haskell's callers"),
        ({"section": ".dynstr", "symbol": b"_kDartIsolateSnapshotData"}, 0x1000, "Dart was"),
        ({"section": ".dynstr", "symbol": b"lisp_sig_handlers"}, 0x1000, "SBCL was"),
        ({"name": "sbcl.core"}, 0x1000, "SBCL was"),
        ({"comm": "erts_sched_1"}, 0x9000, "+JPperf true"),
        ({"name": "libcrypto.so.3"}, 0x1000, "assembly in libcrypto.so.3 has no rules"),
        ({"comm": "java"}, 0x9000, "-XX:+PreserveFramePointer"),
        ({"comm": "node"}, 0x9000, "V8 was"),
        ({"comm": "luajit"}, 0x9000, "luajit -joff"),
        ({}, 0x9000, "have the JIT keep frame pointers"),
        ({"type": EventType.HARDWARE, "precise_ip": 2}, 0x1000, "a precise event's address"),
        ({"precise_ip": 3}, 0x1000, "-fasynchronous-unwind-tables"),
    ],
)
def test_advice_fits_the_code(tmp_path, report, program, address, advice):
    data = add(recording(tmp_path, **program), StopReason.NO_RULE, address)
    (notice,) = stack_notices(report(data))
    assert "100.0% of stacks end early (no rule)" in notice
    assert advice in notice


@pytest.mark.parametrize("stop", [stop for stop in StopReason if stop.is_early])
@pytest.mark.parametrize("size", [0, 65528])
def test_every_early_end_has_a_remedy(tmp_path, report, stop, size):
    (notice,) = stack_notices(
        report(add(recording(tmp_path, sample_stack_user=size), stop, 0x1000))
    )
    assert len(notice.partition(f"({stop.label}): ")[2]) > 10


def test_a_c_flag_is_advised_only_for_c(tmp_path, report):
    def notice(**program):
        data = recording(tmp_path, sample_stack_user=0, **program)
        return stack_notices(report(add(data, StopReason.NO_FRAME_POINTER, 0x1000)))[0]

    assert notice().endswith(f"{UNWIND}, or build app with -fno-omit-frame-pointer")
    assert notice(section=".dynstr").endswith(UNWIND)
    assert notice(section=".comment").endswith("build app with -C force-frame-pointers=yes")


@pytest.mark.parametrize("stop", [StopReason.STACK_TOO_SMALL, StopReason.OTHER_STACK])
@pytest.mark.parametrize(
    ("program", "address", "advice"),
    [
        ({}, 0x1000, "build app, and the code that is called from there, with -fno-omit"),
        ({"section": ".comment"}, 0x1000, "-C force-frame-pointers=yes"),
        ({"section": ".dynstr"}, 0x1000, "--enable-frame-pointers"),
        ({"section": ".dynstr"}, 0x1000, "all C code that OCaml calls"),
        ({"section": ".go.buildinfo"}, 0x1000, "if it is assembly, no flag helps"),
        ({"comm": "java"}, 0x9000, "if that is C, build it with"),
        ({}, 0x20000, "use a libc that was built with"),
    ],
)
def test_past_the_copy_the_flag_fits_the_language(tmp_path, report, stop, program, address, advice):
    data = recording(tmp_path, **program).mmap(7, 0x20000, "[vdso]")
    (notice,) = stack_notices(report(add(data, stop, address)))
    assert advice in notice


@pytest.mark.parametrize("stop", [StopReason.STACK_TOO_SMALL, StopReason.KERNEL_DEPTH_LIMIT])
def test_a_recording_made_with_g_is_not_told_to_use_it(tmp_path, report, stop):
    data = add(recording(tmp_path, sample_stack_user=4096), stop, 0x1000)
    assert "record " not in stack_notices(report(data))[0]


@pytest.mark.parametrize(
    "attr",
    [
        EventAttr(type=EventType.SOFTWARE, sample_type=SampleType.BRANCH_STACK),
        EventAttr(sample_type=SampleType.REGS_USER, sample_regs_user=1),
    ],
    ids=["--trace-branches", "--user-regs"],
)
def test_g_is_not_advised_where_it_would_record_frame_pointers(attr):
    culprit = Culprit(ObjectRef(ObjectKind.FILE, "/bin/app", "app"), next(iter(Language)))
    advice = remedy(StopReason.NO_FRAME_POINTER, [culprit], [attr])
    assert advice.startswith("record with --call-graph dwarf, or ")


def test_chains_that_cannot_be_judged_count_in_the_share(tmp_path, report):
    data = add(recording(tmp_path), StopReason.NO_RULE, 0x1000)
    for _ in range(3):
        data.sample(7, 0x9000, callers=[0x9010])
    assert "25.0% of stacks end early" in report(data).err


@pytest.mark.parametrize(
    ("comm", "address", "expected"),
    [
        ("app", 0x1000, ["100.0% of stacks have a guessed caller (no rule in app): build app"]),
        ("app", 0x9000, ["(no rule in [JIT] tid 7): none is needed if the JIT keeps"]),
        ("node", 0x9000, []),
    ],
)
def test_guesses_are_stated_like_cuts_unless_frame_pointers_are_kept_by_design(
    tmp_path, report, comm, address, expected
):
    data = add(recording(tmp_path, comm=comm), StopReason.ROOT, address, USER, USER, 0x1010)
    notices = stack_notices(report(data))
    assert all(text in notice for text, notice in zip(expected, notices, strict=True))


@pytest.mark.parametrize(("name", "is_stated"), [("py::f:app.py", False), ("numba_kernel", True)])
def test_only_cpythons_own_generated_code_is_guessed_by_design(tmp_path, name, is_stated):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text(f"9000 100 {name}\n")
    data = add(recording(tmp_path, comm="python3"), StopReason.ROOT, 0x9000, USER, USER, 0x1010)
    printed = reperf("report", "--stdio", "--symfs", tmp_path, "-i", data.write(tmp_path / "data"))
    assert ("have a guessed caller" in printed.stderr) == is_stated


@pytest.mark.parametrize(
    ("name", "ending"), [("python3.13", "--jit"), ("libpython3.11.so.1.0", "3.12 or later")]
)
def test_an_interpreter_without_names_gets_a_hint(tmp_path, report, name, ending):
    (hint,) = report(add(recording(tmp_path, name), StopReason.ROOT, 0x1000)).err.splitlines()
    assert f"100.0% of samples are in {name}" in hint
    assert hint.endswith(ending)
