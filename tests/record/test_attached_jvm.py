"""Which of a running JVM's code has names, by its two maps and its counters."""

import struct

import pytest

from reperf.record.capture.attached_jvm import JvmCounts, lasting_lines, read_counts

KEPT, NEW = b"10 8 void A.kept()\n", b"50 8 void A.new()\n"
BEFORE = JvmCounts(compiled_methods=100, unloaded_classes=3)


def test_new_code_has_its_name_if_no_method_was_freed():
    first, last = KEPT + b"20 8 buffer\n", KEPT + b"24 8 void A.inItsPlace()\n" + NEW
    assert lasting_lines(first, last, BEFORE, JvmCounts(102, 3)) == KEPT + NEW


@pytest.mark.parametrize(
    ("gone", "after"),
    [
        pytest.param(b"40 8 void A.freed()\n", JvmCounts(101, 3), id="a method is gone"),
        pytest.param(b"", JvmCounts(102, 3), id="one came and went"),
        pytest.param(b"", JvmCounts(101, 4), id="a class was unloaded"),
        pytest.param(b"", BEFORE, id="the counters are a dead JVM's"),
        pytest.param(b"", None, id="it has no counters"),
    ],
)
def test_new_code_has_no_name_if_a_method_may_have_been_freed(gone, after):
    assert lasting_lines(KEPT + gone, KEPT + NEW, BEFORE, after) == KEPT


def test_counters_are_found_by_name(tmp_path):
    def counter(name, value):
        return struct.pack("=4iI28sq", 56, 20, 0, 0, 48, name, value)

    entries = counter(b"java.cls.unloadedClasses", 3), counter(b"sun.ci.totalCompiles", 100)
    for count, expected in ((1, None), (2, BEFORE)):
        (tmp_path / "7").write_bytes(bytes(32) + b"".join(entries[:count]))
        with (tmp_path / "7").open("rb") as file:
            assert read_counts(file.fileno()) == expected
