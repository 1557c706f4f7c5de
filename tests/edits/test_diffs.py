"""Diffs go both ways between us and the git program, and a faulty one changes nothing."""

import subprocess

import pytest

from harnessgit.edits import Diff, apply_patch, folder_reader, render_diff, write_changes
from harnessgit.records import EXECUTABLE, SYMLINK, File
from tests.edits.helpers import change, patched, refusal

BOM = b"\xef\xbb\xbf"
LONG = "".join(f"line {number}\n" for number in range(40))
CHANGES = [
    change("far apart.txt", LONG, LONG.replace("line 3\n", "").replace("line 30\n", "thirty\n")),
    change("crlf.txt", "a\r\nb\r\n", "a\r\nB\r\nc\r\n"),
    change("to-crlf.txt", "a\nb\n", "a\r\nb\r\n"),
    change("to-lf.txt", "a\r\nb\r\n", "a\nb\n"),
    change("bom.txt", BOM + b"a\nb\n", BOM + b"A\nb\n"),
    change("gains-newline", "a\nb", "a\nb\n"),
    change("loses-newline", "a\nb\n", "a\nc"),
    change("dashes.sql", "-- one\n++ two\n@@ x @@\r\n", "++ one\n-- two\n@@ x @@\r\n"),
    change("odd-breaks", "a\rb\x0cc\u2028d\n", "a\rB\x0cc\u2028d\n"),
    change("é/🙂.md", "🙂\n", "🙃\n"),
    change('say "hi".md', "a\n", "b\n"),
    change("a/b/nested", "a\n", "b\n"),
    change("new/file.py", None, "x = 1\n"),
    change("new empty", None, ""),
    change("new.sh", None, File(b"exit\n", EXECUTABLE)),
    change("gone.txt", "bye\n", None),
    change("emptied", "a\n", ""),
    change("mode.sh", "true\n", File(b"true\n", EXECUTABLE)),
]


def git(folder, *arguments, input=None):
    done = subprocess.run(["git", *arguments], cwd=folder, input=input, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def start(folder, changes):
    git(folder, "init")
    write_changes(folder, [change(path, None, before) for path, before, _ in changes if before])
    git(folder, "add", ".")
    return git(folder, "write-tree").decode().strip()


def test_git_applies_what_we_render(tmp_path):
    numbers = [f"{number}\n" for number in range(12_000)]
    changes = [
        *CHANGES,
        change("gone-empty", "", None),
        change("link", None, File(b"crlf.txt", SYMLINK)),
        change("becomes-link", "text\n", File(b"crlf.txt", SYMLINK)),
        change("large", "".join(numbers), "".join([*numbers[:9], *numbers[-10:8:-1], *numbers[-9:]])),
    ]
    start(tmp_path, changes)
    git(tmp_path, "apply", input=render_diff(changes).encode())
    read = folder_reader(tmp_path)
    assert [change(path, before, read(path)) for path, before, _ in changes] == changes


@pytest.mark.parametrize("options", [[], ["-U0"], ["--no-renames", "-U9"]], ids=str)
def test_we_apply_what_git_writes(tmp_path, options):
    moved = LONG.replace("line", "row")
    changes = [
        *CHANGES,
        change("latin-1", b"caf\xe9\nx\n", b"caf\xe9\n\xe0\n"),
        change("old name.txt", moved, None),
        change("new name.txt", None, moved + "more\n"),
        change("before.md", "only moved\n", None),
        change("after.md", None, "only moved\n"),
    ]
    base = start(tmp_path, changes)
    write_changes(tmp_path, changes)
    git(tmp_path, "add", ".")
    diff = git(tmp_path, "diff", "--cached", *options, base).decode(errors="surrogateescape")
    assert apply_patch([Diff(diff)], {path: before for path, before, _ in changes}.get) == sorted(changes)


def test_a_small_change_to_a_large_file_is_a_small_diff():
    before = "".join(f"{number % 300}\n" for number in range(60_000))
    assert render_diff([change("f", before, before + "end\n")]).endswith(
        "@@ -59998,3 +59998,4 @@\n 297\n 298\n 299\n+end\n"
    )


def test_binary_files_and_stray_bytes_render_as_text():
    diff = render_diff([change("image", b"\0a", b"\0b"), change("f", b"caf\xe9\n", b"tea\n")])
    assert "Binary files a/image and b/image differ" in diff
    assert "-caf\ufffd\n" in diff


HEAD = "--- a/f\n+++ b/f\n"
HUNK = "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"


@pytest.mark.parametrize(
    ("before", "diff", "after"),
    [
        (b"zero\none\ntwo\n", HEAD + HUNK, b"zero\none\n2\n"),
        (b"one\r\ntwo\r\n", HEAD + HUNK, b"one\r\n2\r\n"),
        (b"one\ntwo\n", (HEAD + HUNK).replace("\n", "\r\n"), b"one\n2\n"),
        (BOM + b"one\ntwo\n", HEAD + HUNK, BOM + b"one\n2\n"),
        (b"one\ntwo\n", f"Here it is:\n```diff\n{HEAD}{HUNK}```\n", b"one\n2\n"),
        (b"one\ntwo\n", "--- f.orig\n+++ f\n" + HUNK.rstrip(), b"one\n2\n"),
        (b"one\ntwo\n", "diff --git f f\n--- f\n+++ f\n" + HUNK, b"one\n2\n"),
        (b"one\n\ntwo\n", HEAD + "@@ -1,3 +1,3 @@\n one\n\n-two\n+2\n", b"one\n\n2\n"),
        (b"one\ntwo", HEAD + "@@ -2 +2,2 @@\n two\n+three\n", b"one\ntwo\nthree\n"),
    ],
    ids=[
        "offset",
        "crlf file",
        "crlf diff",
        "bom",
        "fenced",
        "diff -u",
        "no prefix",
        "bare blank",
        "no newline",
    ],
)
def test_a_diff_as_a_model_writes_it_applies(before, diff, after):
    assert patched({"f": before}, Diff(diff)) == {"f": after}


@pytest.mark.parametrize(
    ("diff", "said"),
    [
        ("Change two to 2.", "names no file"),
        (HEAD + HUNK.replace("two", "twoo"), "f: hunk 1 (line 1) does not match the file. The nearest"),
        (HEAD + HUNK + "@@ -3 +3 @@\n-four\n+4\n", "hunk 2"),
        (HEAD + HUNK + "+more\n", "line 7 of the diff belongs to no hunk"),
        (HEAD + HUNK + "--- a comment\n", "line 7 of the diff belongs to no hunk"),
        (HEAD + "@@ -1,9 +1,9 @@\n one\n-two\n+2\n", "line counts"),
        (HEAD + "@@\n one\n-two\n+2\n", "line counts"),
        (HEAD + HUNK + "diff --git a/link b/link\n", "link: the diff names this file, but has no hunk"),
        (HEAD.replace("/f", "/g") + HUNK, "g: the diff changes this file, but it does not exist"),
        ("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+x\n", "but it exists"),
        ("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "does not remove all of its lines"),
        ("--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n", "'..'"),
        ("diff --git a/f b/.git/x\nrename from f\nrename to .git/x\n", ".git"),
        ("diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+f\n", "symlink"),
        ("diff --git a/f b/f\nindex 1..2 100644\nBinary files a/f and b/f differ\n", "binary"),
    ],
    ids=range(15),
)
def test_a_faulty_diff_is_refused_with_its_cause(diff, said):
    assert said in refusal({"f": "one\ntwo\nthree\n", "link": "x\n"}, Diff(diff))
