"""The lines of a perf map that name the same memory, against a list of what was loaded when."""

from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from reperf.objects.identity import LASTING
from reperf.objects.jit_files import NewLines, SkippedLines
from reperf.objects.perf_map.lines import MapLines
from reperf.objects.perf_map.reuse import Layers
from reperf.record.capture import map_tail
from reperf.record.capture.compilation_log import CompilationLog, CompiledMethod
from reperf.record.capture.map_history import MapGrowth, with_logged_code
from reperf.record.capture.map_tail import MapTail

LINES = st.lists(
    st.tuples(st.integers(1, 24), st.integers(1, 8), st.sampled_from("abcd"), st.integers(0, 2)),
    min_size=1,
    max_size=12,
)


def name_at(text, times, address, time):
    """As the machine replays the loads, and the layer's symbols name the address."""
    map_lines = MapLines(text)
    layers, layer = Layers(map_lines, times), LASTING
    for load in sorted(layers.loads(), key=lambda load: load.time):
        if load.time <= time and load.start <= address < load.end:
            layer = load.layer
    own_text = map_lines.text_of(layers.members.get(layer, ()))
    if layer == LASTING:
        own_text = map_lines.text_without(layers.of_lines)
    lines = [line.split(maxsplit=2) for line in own_text.decode().splitlines() if line]
    names = {name for start, size, name in lines if 0 <= address - int(start, 16) < int(size, 16)}
    assert len(names) <= 1
    return names.pop() if names else None


@given(LINES, st.sampled_from(["\n", "\r\n"]))
def test_an_address_has_the_name_of_its_code_or_none_between_two_looks(lines, ending):
    text, growth, loaded, now = b"", MapGrowth(), [], 0
    for start, size, name, looks in lines:
        text += f"{start:x} {size:x} {name}{ending}".encode()
        loaded.append((now + 1, range(start, start + size), name))
        for _ in range(looks):
            now += 2
            growth.see(len(text), now, now)
    growth.see(len(text), now + 2, now + 2)
    times = growth.times(text, 0)
    for time in range(now + 3):
        for address in range(33):
            true = [name for since, span, name in loaded if since <= time and address in span]
            is_replaced_next = any(since == time + 1 and address in s for since, s, _ in loaded)
            if true:
                is_in_doubt = is_replaced_next or any(since == time for since, _, _ in loaded)
                assert name_at(text, times, address, time) in {
                    true[-1],
                    None if is_in_doubt else true[-1],
                }


def test_a_look_takes_time_and_the_next_may_see_more():
    text, growth = b"10 8 old\n10 8 new\n", MapGrowth()
    growth.see(9, 10, 12)
    growth.see(18, 20, 22)
    times = growth.times(text, 0)
    assert [name_at(text, times, 0x10, time) for time in (5, 15, 22)] == ["old", None, "new"]


def test_code_that_is_replaced_between_two_looks_is_never_loaded():
    text, growth = b"".join(b"10 8 f%d\n" % number for number in range(100)), MapGrowth()
    growth.see(len(text), 10, 10)
    times = growth.times(text, 0)
    assert len(Layers(MapLines(text), times).loads()) == 2
    assert name_at(text, times, 0x10, 10) == "f99"


def test_the_time_of_the_file_tells_when_it_last_grew():
    text, growth = b"10 8 old\n10 8 new\n", MapGrowth()
    growth.see(9, 10, 10)
    growth.see(18, 90, 90, written_by=30)
    assert name_at(text, growth.times(text, 0), 0x10, 30) == "new"


def test_a_buffered_line_may_have_been_loaded_long_before_it_is_seen():
    text, growth = b"10 8 old\n" + b"20 8 f\n" * 600 + b"10 8 new\n", MapGrowth()
    for time, size in ((10, 4096), (20, 4096), (30, len(text))):
        growth.see(size, time, time)
    times = growth.times(text, 0)
    assert [name_at(text, times, 0x10, time) for time in (15, 30)] == [None, "new"]


def test_a_buffered_line_may_have_been_loaded_before_the_last_buffer_was_seen():
    text = b"10 8 first\n10 8 old\n" + b"20 8 f\n" * 1200 + b"10 8 new\n"
    growth = MapGrowth()
    for time, size in ((10, 4096), (20, 4096), (30, 8192), (40, len(text))):
        growth.see(size, time, time)
    times = growth.times(text, 0)
    assert [name_at(text, times, 0x10, time) for time in (15, 25, 35, 40)] == [
        "old",
        None,
        None,
        "new",
    ]


def test_a_buffered_line_is_not_covered_by_the_buffer_before_it():
    text = b"10 8 first\n10 8 old\n" + b"20 8 f\n" * 600 + b"10 8 new\n"
    growth = MapGrowth()
    for time, size in ((10, 4096), (30, len(text))):
        growth.see(size, time, time)
    assert name_at(text, growth.times(text, 0), 0x10, 15) is None


def tail_of(path, *contents):
    """What is taken after each of the file's states."""
    tail, growth, taken = MapTail(7, 0), MapGrowth(), []
    for time, text in enumerate(contents, 1):
        path.write_bytes(text)
        growth.see(len(text), time, time)
        with path.open("rb") as file:
            notes = list(tail.take(file.fileno(), growth, 0))
        taken += [note.text if isinstance(note, NewLines) else note for note in notes or [None]]
    return taken


def test_a_stream_gets_each_whole_line_once(tmp_path):
    states = b"10 8 a\n20 8 hal", b"10 8 a\n20 8 half\r\n", b"10 8 a\n20 8 half\r\n"
    assert tail_of(tmp_path / "map", *states) == [b"10 8 a\n", b"20 8 half\n", None]


def test_a_stream_gets_all_of_a_map_that_was_written_anew(tmp_path):
    states = b"10 8 a\n", b"1000 8 longer\n20 8 b\n", b"30 8 c\n"
    taken = tail_of(tmp_path / "map", *states)
    assert taken[::2] == list(states)
    assert taken[1::2] == [SkippedLines(7, 0, 1), SkippedLines(7, 0, 2)]


def test_a_stream_gets_nothing_of_a_map_that_is_written_in_buffers(tmp_path):
    text = b"10 8 a\n" * 2000
    assert tail_of(tmp_path / "map", b"", text[:4096], text[:8192]) == [None, None, None]


def test_the_limit_of_a_stream_is_on_what_a_map_gains_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(map_tail, "MAX_TAKEN_SIZE", 10)
    pieces = b"10 8 a\n", b"20 8 b\n", b"30 8 skipped\n40 8 ", b"50 8 c\n", b"60 8 d\n"
    taken = tail_of(tmp_path / "map", *accumulate(pieces))
    assert taken == [*pieces[:2], SkippedLines(7, 0, 2), None, pieces[-1]]


def test_a_map_that_is_too_large_at_first_is_left_to_the_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(map_tail, "MAX_TAKEN_SIZE", 10)
    pieces = b"10 8 a\n20 8 b\n", b"30 8 c\n"
    assert tail_of(tmp_path / "map", *accumulate(pieces)) == [None, pieces[1]]


def test_a_jvms_stub_in_a_freed_methods_place_leaves_that_place_nameless():
    methods = [CompiledMethod(5, 0x10, 0x20, b"freed"), CompiledMethod(7, 0x40, 0x10, b"alive")]
    listed = b"0x0020 0x0004 stub\n0x0040 0x0008 alive\n0x0060 0x0004 Interpreter\n"
    code = with_logged_code(listed, methods, 100)
    found = [name_at(*code, address, 105) for address in (0x10, 0x20, 0x24, 0x40, 0x60)]
    assert found == ["freed", None, "freed", "alive", "Interpreter"]


def test_a_compilation_log_is_read_as_it_grows(tmp_path):
    text = (
        "<hotspot_log version='160 1' process='7' time_ms='5000'>\n"
        "<nmethod compile_id='1' size='500' address='0x1000' insts_offset='16' "
        "method='a/Ü$$Lambda/0x01 caf\\u00e9 &lt;au lait&gt; ([[ILa/B;)J' stamp='1,250'/>\n"
    ).encode()
    with (tmp_path / "log").open("wb", buffering=0) as file:
        log = CompilationLog((tmp_path / "log").open("rb"), 7)
        for byte in text:
            file.write(bytes([byte]))
            log.catch_up()
    name = "long a.Ü$$Lambda/0x01.café <au lait>(int[][], a.B)".encode()
    assert log.methods == [(6_248_000_000, 0x1010, 484, name)]


def test_memory_that_a_jvm_has_freed_has_no_name_until_it_logs_other_code(tmp_path):
    def method(number, address, stamp):
        return (
            f"<nmethod compile_id='{number}' size='32' address='{address:#x}' insts_offset='16' "
            f"method='A f{number} ()V' stamp='{stamp}.000'/>"
        )

    lines = [
        *(method(number, 0x100 * number, 1) for number in (1, 2, 3)),
        "<make_not_entrant thread='7' compile_id='1' compiler='C1' stamp='2.000'/>",
        "<make_not_entrant thread='7' zombie='1' compile_id='2' compiler='C1' stamp='2.000'/>",
        "<make_unloaded thread='7' compile_id='3' compiler='C1' stamp='2.000'/>",
        method(4, 0x300, 3),
        "<make_not_entrant thread='7' zombie='1' compile_id='3' compiler='C1' stamp='3.000'/>",
    ]
    (tmp_path / "log").write_text("\n".join([*lines, ""]))
    log = CompilationLog((tmp_path / "log").open("rb"), 7)
    log.catch_up()
    text, times = with_logged_code(b"", log.methods, 0)
    found = [
        [name_at(text, times, address, second * 10**9) for address in (0x110, 0x210, 0x310)]
        for second in (1, 2, 3)
    ]
    f1, f2, f3, f4 = (f"void A.f{number}()" for number in (1, 2, 3, 4))
    assert found == [[f1, f2, f3], [f1, None, None], [f1, None, f4]]
