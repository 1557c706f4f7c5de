"""Replace, create and delete, and what a proposer is told when they cannot be done."""

import pytest

from harnessgit.edits import Create, Delete, Replace, apply_patch
from harnessgit.records import EXECUTABLE, SYMLINK, File
from tests.edits.helpers import change, edited, file, patched, refusal

BOM = b"\xef\xbb\xbf"
AGENT = "def solve(text):\n    words = text.split()\n    return words[0]\n\n\ndef other():\n    return 1\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"Be brief.\n", "brief", "exact", b"Be exact.\n"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\nb\r\nc\n", "a\nb\nc", "a\nB\nc", b"a\nB\r\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (BOM + b"a\n", "a", "b", BOM + b"b\n"),
        (b"caf\xe9\nx\n", "x", "y", b"caf\xe9\ny\n"),
        ("🙂 a 🙂".encode(), "🙂 a", "🙃 é", "🙃 é 🙂".encode()),
        (b"a\rb\r", "b", "c", b"a\rc\r"),
        (b"keep drop\n", " drop", "", b"keep\n"),
        (b"", "", "first\n", b"first\n"),
    ],
)
def test_replace_changes_only_what_it_quotes(before, old, new, after):
    assert edited(before, Replace("f.txt", old, new)) == after


def test_text_that_occurs_twice_is_refused_with_every_place():
    message = refusal({"a.py": AGENT}, Replace("a.py", "return", "yield"))
    assert "occurs 2 times" in message
    assert "3|     return words[0]" in message
    assert "7|     return 1" in message


def test_matches_that_overlap_are_two():
    assert "occurs 2 times" in refusal({"f": "aaa"}, Replace("f", "aa", "b"))


def test_a_flood_of_matches_gets_a_short_message():
    message = refusal({"f": "x\n" * 50_000}, Replace("f", "x", "y"))
    assert "more than 20 times" in message
    assert len(message) < 500


@pytest.mark.parametrize(
    "old", ["words = text.split()\nreturn words[0]", "    words = txt.split()", "WORDS = text.split()"]
)
def test_text_that_is_not_there_is_refused_with_the_nearest(old):
    assert "2|     words = text.split()" in refusal({"a.py": AGENT}, Replace("a.py", old, "x"))


@pytest.mark.parametrize(
    ("before", "old", "said"),
    [
        ("if a:\n\tgo()\n", "if a:\n    go()", r"Line 2 has '\tgo()' where you have '    go()'"),
        ("one two \nthree\n", "two\nthree", "Line 1 has 'two ' where you have 'two'"),
        ("pay 5\xa0euros now\n", "pay 5 euros", r"'pay 5\xa0euros now' where you have 'pay 5 euros'"),
        ("Filler. " * 200 + "Refund within 30 days.\n", "Refund within 60 days.", "Refund within 30 days."),
        (b"caf\xe9 au lait\n", "caf\ufffd au lait", "not UTF-8"),
    ],
    ids=["tab", "trailing space", "no-break space", "long line", "latin-1"],
)
def test_a_difference_that_is_hard_to_see_is_spelled_out(before, old, said):
    assert said in refusal({"f": before}, Replace("f", old, "x"))


def test_no_nearest_is_made_up():
    assert "nearest" not in refusal({"a.py": AGENT}, Replace("a.py", "SELECT * FROM zzz", "x"))


@pytest.mark.parametrize(
    ("operation", "said"),
    [
        (Replace("a.py", "", "x"), "is empty"),
        (Replace("b.py", "x", "y"), "b.py: there is no such file"),
        (Delete("b.py"), "b.py: there is no such file"),
        (Create("a.py/inner.py", ""), "a.py is not a folder"),
        (Create("link", "x"), "is a symlink"),
        (Create("link/inner", "x"), "link is not a folder"),
        (Create("b.py", "\ud83d"), "not valid Unicode"),
        (Create("../b.py", ""), "'..'"),
        (Create("x/../../b.py", ""), "'..'"),
        (Create("/b.py", ""), "absolute"),
        (Create("C:/b.py", ""), "absolute"),
        (Create("x\\b.py", ""), "backslash"),
        (Create("x//b.py", ""), "empty"),
        (Create("", ""), "empty"),
        (Create("b\n.py", ""), "control characters"),
        (Create("x/.GIT/config", ""), ".git"),
        (Create("x" * 2000, ""), "at most 1,024"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(operation, said):
    assert said in refusal({"a.py": AGENT, "link": File(b"a.py", SYMLINK)}, operation)


def test_each_operation_sees_those_before_it():
    operations = Create("./new.md", "one\n"), Replace("new.md", "one", "two"), Delete("old.md")
    assert patched({"old.md": "x"}, *operations) == {"new.md": b"two\n"}


def test_a_patch_that_ends_where_it_began_is_empty():
    operations = Replace("f", "a", "b"), Replace("f", "b", "a"), Create("g", "x"), Delete("g")
    assert apply_patch(operations, {"f": file("a")}.get) == []


def test_writing_over_a_file_keeps_its_mode_its_bom_and_its_endings():
    before = File(BOM + b"a\r\nb\r\n", EXECUTABLE)
    after = File(BOM + b"a\r\nx\r\ny\r\n", EXECUTABLE)
    assert apply_patch([Create("f", "a\nx\ny\n")], {"f": before}.get) == [change("f", before, after)]
