"""A patch format for small models: a diff with no numbers to get wrong, and as little context as will do.

    @@ agent.py
     a line that stays
    -a line that goes
    +a line that comes

The lines that stay and go must be in the file once, whole and in a row. With none, the new lines go at the
end, of a new file if need be. Any other line ends the hunk, so talk and code fences do no harm.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from harnessgit.edits.operations import EditError, Read
from harnessgit.edits.patch import changes_of
from harnessgit.edits.paths import checked_path
from harnessgit.edits.text import decode, encode, is_binary, splice, split_lines, with_lf
from harnessgit.records import REGULAR, SYMLINK, Change, File

_HUNK = re.compile(r"^@@ +(\S[^\n]*)\n((?:[ +-][^\n]*\n)+)", re.M)
MOST_HUNKS = 200
MOST_CONTEXT = 20  # lines on each side


def apply_compact(text: str, read: Read) -> list[Change]:
    hunks = _HUNK.findall(text.replace("\r\n", "\n") + "\n")
    if not hunks:
        raise EditError("the reply holds no patch")
    if len(hunks) > MOST_HUNKS:
        raise EditError(f"the patch has more than {MOST_HUNKS} hunks")
    edited: dict[str, File] = {}
    for name, body in hunks:
        path = checked_path(name.strip())
        file = edited.get(path) or read(path) or File(b"")
        if file.mode == SYMLINK:
            raise EditError(f"{path}: is a symlink")
        edited[path] = File(_applied(path, file.data, split_lines(encode(body))), file.mode)
    return changes_of(edited, read)


def write_compact(changes: Sequence[Change]) -> str | None:
    """None where the format cannot say it: a deletion, a mode, or a file that is not text."""
    hunks = []
    for path, before, after in changes:
        old = before or File(b"", REGULAR)
        if not after or after.mode != old.mode or is_binary(old.data) or is_binary(after.data):
            return None
        hunks += [
            b"@@ %s\n%s" % (encode(path), hunk) for hunk in _hunks(_lines(old.data), _lines(after.data))
        ]
    try:
        text = b"".join(hunks).decode().removesuffix("\n")
        again = apply_compact(text, {change.path: change.before for change in changes}.get)
    except (EditError, UnicodeDecodeError):
        return None
    return text if _outcome(again) == _outcome(changes) else None


def quoted_lines(text: str) -> list[str]:
    """What a patch's author must have read."""
    return [
        line[1:] for _, body in _HUNK.findall(f"{text}\n") for line in body.split("\n") if line[:1] in " -"
    ]


def _applied(path: str, data: bytes, hunk: list[bytes]) -> bytes:
    old, new = (b"".join(line[1:] for line in hunk if line[:1] != other) for other in (b"+", b"-"))
    lines, is_open = split_lines(data), data[-1:] not in (b"", b"\n")
    if not old:
        return splice(data, len(data), len(data), b"\n" * is_open + new)
    text = b"\n" + b"".join(_lines(data))
    if (found := text.find(b"\n" + old)) < 0:
        raise EditError(f"{path}: has no such lines as {decode(old)[:200]!r}")
    if text.find(b"\n" + old, found + 1) >= 0:
        raise EditError(f"{path}: has these lines more than once: {decode(old)[:200]!r}")
    first = text.count(b"\n", 0, found)
    start, end = (sum(map(len, lines[:place])) for place in (first, first + old.count(b"\n")))
    return splice(data, start, end, new.removesuffix(b"\n") if is_open and end == len(data) else new)


def _lines(data: bytes) -> list[bytes]:
    return [line.removesuffix(b"\n") + b"\n" for line in split_lines(with_lf(data))]


def _hunks(old: list[bytes], new: list[bytes]) -> list[bytes]:
    """Each is for the file as those before it left it."""
    hunks: list[bytes] = []
    for kind, gone_from, gone_to, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal" or len(hunks) > MOST_HUNKS:
            continue
        head, gone, tail = new[:start], old[gone_from:gone_to], old[gone_to:]
        text = b"".join([b"\n", *head, *gone, *tail])
        for context in range(2 * MOST_CONTEXT):
            above, below = head[max(0, start - (context + 1) // 2) :], tail[: context // 2]
            quoted = b"".join([b"\n", *above, *gone, *below])
            if not (gone or tail) or (quoted.strip() and text.find(quoted) == text.rfind(quoted)):
                break
        marked = ((b" ", above), (b"-", gone), (b"+", new[start:end]), (b" ", below))
        hunks.append(b"".join(mark + line for mark, lines in marked for line in lines))
    return hunks


def _outcome(changes: Sequence[Change]) -> dict[str, list[bytes]]:
    return {path: _lines(after.data) for path, _, after in changes if after}
