"""The columns of tracepoints' fields, which are made a run of samples at a time."""

import pytest
from pyarrow import parquet
from support.trace_builder import SYSCALLS, TraceBuilder

import reperf

POINTER = 0xFFFF_8880_0000_0001


@pytest.mark.parametrize("big_endian", [False, True])
def test_a_value_in_a_late_run_decides_the_type_of_all(command, tmp_path, monkeypatch, big_endian):
    monkeypatch.setattr("reperf.export.arrow._ROWS_WITH_FIELDS", 2)
    data = TraceBuilder(*SYSCALLS, "lock:contention_end", big_endian=big_endian)
    data.enter(7, 1, [0x80]).trace("lock:contention_end", 7, 16, -4)
    data.enter(7, 2, [POINTER]).trace("lock:contention_end", 7, POINTER, 0).enter(7, 3)
    path, output = str(data.write(tmp_path / "perf.data")), str(tmp_path / "out.parquet")
    command("export", "--format", "parquet", "-i", path, "-o", output)
    assert parquet.ParquetFile(output).num_row_groups == 3
    for table in (parquet.read_table(output), reperf.open(path).to_arrow()):
        assert "raw_syscalls:sys_exit" not in table.column_names
        calls = table["raw_syscalls:sys_enter"].to_pylist()
        assert [call and call["args"][0] for call in calls] == [0x80, None, POINTER, None, 0]
        locks = table["lock:contention_end"].to_pylist()
        assert locks[1::2] == [{"lock_addr": 16, "ret": -4}, {"lock_addr": POINTER, "ret": 0}]
