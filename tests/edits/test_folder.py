"""Reading and writing a real folder never follows a symlink, and a refusal changes nothing."""

import pytest

from harnessgit.edits import EditError, folder_reader, write_changes
from harnessgit.records import EXECUTABLE, SYMLINK, File
from tests.edits.helpers import change


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/kept").write_text("kept")
    inside = tmp_path / "inside"
    (inside / "dir").mkdir(parents=True)
    (inside / "dir/file").write_text("text")
    (inside / "door").symlink_to("../outside")
    (inside / "link").symlink_to("../outside/kept")
    return inside


def test_only_files_and_links_are_read(folder):
    read = folder_reader(folder)
    assert read("dir/file") == File(b"text")
    assert read("link") == File(b"../outside/kept", SYMLINK)
    assert [read(path) for path in ("dir", "door/kept", "dir/file/x", "missing/x")] == [None] * 4
    with pytest.raises(EditError, match=r"'\.\.'"):
        read("../outside/kept")


@pytest.mark.parametrize(
    "bad",
    [
        change("door/kept", None, "x"),
        change("door/kept", "kept", None),
        change("dir", None, "x"),
        change("../x", None, "x"),
    ],
)
def test_one_refused_change_stops_them_all(folder, bad):
    listed = sorted(folder.parent.rglob("*"))
    with pytest.raises(EditError):
        write_changes(folder, [change("dir/file", "text", "new"), change("added", None, "x"), bad])
    assert sorted(folder.parent.rglob("*")) == listed
    assert (folder / "dir/file").read_text() == "text"
    assert (folder / "door/kept").read_text() == "kept"


def test_writing_replaces_a_link_and_leaves_what_it_led_to(folder):
    (folder / "hard").hardlink_to(folder / "door/kept")
    write_changes(folder, [change("link", None, "new"), change("hard", "kept", "new")])
    assert folder_reader(folder)("link") == folder_reader(folder)("hard") == File(b"new")
    assert (folder / "door/kept").read_text() == "kept"


def test_a_file_and_a_folder_can_trade_places(folder):
    script = File(b"exit\n", EXECUTABLE)
    write_changes(folder, [change("dir", None, script), change("dir/file", "text", None)])
    assert folder_reader(folder)("dir") == script
    write_changes(folder, [change("dir", script, None), change("dir/a/b", None, "x")])
    assert (folder / "dir/a/b").read_text() == "x"
