import threading
from itertools import takewhile

from backtrail_ingest.logs.tail import tail


def test_whole_lines_are_read_once_through_creation_rotation_and_truncation(tmp_path, monkeypatch):
    monkeypatch.setattr("backtrail_ingest.logs.tail._POLL_SECONDS", 0)
    path, old, stop = tmp_path / "log", tmp_path / "log.1", threading.Event()
    chunks = tail(path, 64, stop)

    def news():
        return [(chunk.start.offset, chunk.data) for chunk in takewhile(lambda chunk: chunk.data, chunks)]

    def append(file, text):
        with file.open("ab") as stream:
            stream.write(text)

    assert news() == []
    append(path, b"a\nb")
    assert news() == [(0, b"a\n")]
    path.write_bytes(b"truncated\nand regrown\n")
    assert news() == [(0, b"truncated\nand regrown\n")]
    path.rename(old)
    path.touch()
    assert news() == []
    append(old, b"late")
    append(path, b"new\n")
    assert news() == [(22, b"late"), (0, b"new\n")]
    append(path, b"last\n")
    stop.set()
    assert [chunk.data for chunk in chunks] == [b"last\n"]
