"""A patch applies whole or not at all, and bytes outside it never change."""

import ast
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnessgit.edits import (
    Create,
    Delete,
    DeleteSymbol,
    Diff,
    EditError,
    InsertSymbol,
    Replace,
    ReplaceSymbol,
    Surface,
    apply_patch,
    folder_reader,
    render_diff,
    symbols,
    write_changes,
)
from tests.edits.helpers import change, edited, patched

BOM = b"\xef\xbb\xbf"
TEXT = [
    b"a",
    b"b c",
    b" ",
    b"\t",
    b"\n",
    b"\n",
    b"\r\n",
    b"\r",
    b"\x0c",
    b"-- ",
    b"++ ",
    b"@@",
    b"\\",
    "🙂\u2028".encode(),
]
utf8 = st.lists(st.sampled_from([*TEXT, BOM]), max_size=25).map(b"".join)
any_bytes = st.lists(st.sampled_from([*TEXT, BOM, b"caf\xe9", b"\0"]), max_size=25).map(b"".join)


@given(any_bytes, any_bytes, st.sampled_from([b"\n", b"\r\n"]), st.text("xy🙂\n", max_size=8))
def test_replace_leaves_every_other_byte(head, tail, ending, new):
    after = edited(head + b"<" + ending + b">" + tail, Replace("f", "<\n>", new))
    assert after.startswith(head)
    assert after.endswith(tail)
    assert after[len(head) : len(after) - len(tail)] == new.encode().replace(b"\n", ending)


@given(utf8, utf8)
def test_a_rendered_diff_applies_to_exactly_the_other_side(before, after):
    if diff := render_diff([change("f", before, after)]):
        assert patched({"f": before}, Diff(diff)) == {"f": after}


@given(utf8, st.data())
def test_a_diff_that_is_cut_off_inside_a_file_is_refused(tail, data):
    files = {"f": b"one\n" + tail, "g": b"one\ntwo\n"}
    first = render_diff([change("f", files["f"], b"1\n" + tail)])
    lines = render_diff([change("g", files["g"], b"1\n2\n")]).splitlines(keepends=True)
    with pytest.raises(EditError):
        patched(files, Diff(first + "".join(lines[: data.draw(st.integers(1, len(lines) - 1))])))


paths = st.sampled_from(["a", "b", "d", "d/c", "d/e/f", "../x"])
words = st.sampled_from(["one", "two", "o", "three\n"])
operations = (
    st.builds(Replace, paths, words, words) | st.builds(Create, paths, words) | st.builds(Delete, paths)
)


@given(st.lists(operations, min_size=1, max_size=4))
def test_a_folder_gets_all_of_a_patch_or_none_of_it(patch):
    files = {"a": b"one\r\ntwo", "d/c": b"caf\xe9 two\n"}
    with TemporaryDirectory() as name:
        folder = Path(name, "inner")
        (folder / "d").mkdir(parents=True)
        for path, content in files.items():
            (folder / path).write_bytes(content)
        try:
            write_changes(folder, apply_patch(patch, folder_reader(folder)))
        except EditError:
            pass
        else:
            files = patched(files, *patch)
        left = {path: path.read_bytes() for path in Path(name).rglob("*") if path.is_file()}
        assert left == {folder / path: content for path, content in files.items()}


# For each language: a symbol with a name and a value, and what may stand between two symbols.
LANGUAGES = {
    "a.py": (b"def %s():\n    return '%s'", [b"\n# %s\n", b"\ntry: '%s'\nexcept A : pass\n\n"]),
    "a.ts": (b"export function %s(): string {\n  return '%s';\n}", [b"\n/* %s */\n", b"\n\nlog('%s')\n"]),
    "a.js": (b"const %s = () =>\n  '%s';", [b"\n// %s\n", b"\n\nlog('%s');\n\n"]),
    "a.md": (b"## %s\n\n- %s.", [b"\n# Part %s\n", b"\n\nPart %s\n====\n\n"]),
    "a.yaml": (b"%s:\n  text: '%s'", [b"\n# %s\n", b"\n\n#%s\n\n"]),
}
values = st.sampled_from([b"plain", "🙂 é".encode(), b"caf\xe9"])


@st.composite
def sources(draw, path):
    """What comes before a symbol named `target`, the symbol, what comes after it, and the line ending."""
    shape, fillers = LANGUAGES[path]

    def filler():
        return draw(st.sampled_from(fillers)) % draw(values)

    head = b"".join(
        shape % (name, draw(values)) + filler() for name in [b"a", b"b"][: draw(st.integers(0, 2))]
    )
    tail = b"".join(
        filler() + shape % (name, draw(values)) for name in [b"y", b"z"][: draw(st.integers(0, 2))]
    )
    ending = draw(st.sampled_from([b"\n", b"\r\n"]))
    parts = (
        draw(st.sampled_from([b"", BOM])) + head,
        shape % (b"target", draw(values)),
        tail + draw(st.sampled_from([b"", b"\n"])),
    )
    return *(part.replace(b"\n", ending) for part in parts), ending


@pytest.mark.parametrize("path", LANGUAGES)
@given(data=st.data())
def test_edits_by_symbol_leave_every_other_byte(path, data):
    head, old, tail, ending = data.draw(sources(path))
    before = head + old + tail
    name = next(symbol.name for symbol in symbols(path, before) if symbol.parts[-1] == "target")
    new, extra = (LANGUAGES[path][0] % (word, "new 🙂".encode()) for word in (b"target", b"extra"))

    replaced = edited(before, ReplaceSymbol(path, name, new.decode()))
    assert replaced == head + new.replace(b"\n", ending) + tail
    assert Surface([f"{path}::{name}"]).violations([change(path, before, replaced)]) == []

    inserted = edited(before, InsertSymbol(path, name, extra.decode()))
    added = inserted.removeprefix(head + old).removesuffix(tail)
    assert added.lstrip() == extra.replace(b"\n", ending)
    assert Surface([f"{path}::{name}"]).violations([change(path, before, inserted)])

    deleted = edited(before, DeleteSymbol(path, name))
    assert deleted.startswith(head.rstrip())
    assert deleted[len(head.rstrip()) :].strip() == tail.strip()


@given(st.text("a \n#'\\{", max_size=12), st.sampled_from(["", "  ", "        "]))
def test_moving_python_to_its_depth_never_changes_a_string(content, indent):
    literal = f'"""{content.replace(chr(92), chr(92) * 2)}"""'
    text = f"{indent}def f(self):\n{indent}    return {literal}"
    after = edited("class A:\n    def f(self):\n        pass\n", ReplaceSymbol("a.py", "A.f", text))
    assert ast.parse(after).body[0].body[0].body[0].value.value == content
