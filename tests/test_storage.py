import pytest

from fracjax import InputError
from fracjax.storage import staged


def write(folder, inputs=(), error=None):
    with staged(folder, inputs) as scratch:
        for name in ("a.txt", "b.txt"):
            (scratch / name).write_text("new")
        if error:
            raise error


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_files_replace_earlier_ones_and_leave_others(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path)
    assert contents(tmp_path) == {"a.txt": "new", "b.txt": "new", "notes": "mine"}


def test_a_failed_write_changes_nothing(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="full"):
        write(tmp_path, error=OSError("disk full"))
    assert contents(tmp_path) == {"a.txt": "old"}


def test_an_input_is_never_replaced(tmp_path):
    (tmp_path / "b.txt").write_text("input")
    with pytest.raises(InputError, match="replace the input"):
        write(tmp_path, [tmp_path / ".." / tmp_path.name / "b.txt"])
    assert contents(tmp_path) == {"b.txt": "input"}
