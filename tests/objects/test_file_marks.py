"""Following a JIT's file."""

from reperf.objects import file_marks
from reperf.objects.file_marks import FileMark, GrowingFile


def test_a_file_is_opened_only_when_it_has_changed(tmp_path, monkeypatch):
    path = tmp_path / "map"
    path.write_bytes(b"read\nhal")
    file = GrowingFile(str(path), FileMark().after(b"read\n"))
    assert file.read_rest() == b"hal"
    with monkeypatch.context() as patch:
        patch.delattr(file_marks, "open_regular")
        assert file.read_rest() == b""
    path.write_bytes(b"read\nhalf\n")
    assert file.read_rest() == b"half\n"
