"""Printing. Text from users and models stays text: it is never read as markup or as terminal commands."""

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
PIPE_WIDTH = 10_000  # so that no line is wrapped for grep
GAP, LEAST_ROOM = 2, 20  # between columns, and for the last
STYLES = {
    **dict.fromkeys(
        ("improved", "better", "pass", "ok", "kept", "finalist", "incumbent", "accepted"), "green"
    ),
    **dict.fromkeys(("unproven", "warn", "paused", "unscored", "void", "rolled back"), "yellow"),
    **dict.fromkeys(("rejected", "worse", "fail", "failed", "crashed", "flagged", "invalid"), "red"),
    "helps": "green",
    "hurts": "red",
    "unclear": "yellow",
    "no effect": "dim",
    **dict.fromkeys(("dropped", "empty", "repeat", "not measured"), "dim"),
}
Part = str | tuple[str, str] | Text

out = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPE_WIDTH)
err = Console(
    stderr=True, markup=False, highlight=False, emoji=False, width=None if sys.stderr.isatty() else PIPE_WIDTH
)


def safe(words: str) -> str:
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], words.replace("\r\n", "\n"))


def text(*parts: Part) -> Text:
    return Text.assemble(
        *(p if isinstance(p, Text) else safe(p) if isinstance(p, str) else (safe(p[0]), p[1]) for p in parts)
    )


def state(word: str, style: str = "") -> Text:
    return text((word, f"{style} {STYLES.get(word, '')}".strip()))


def say(*parts: Part) -> None:
    out.print(text(*parts), soft_wrap=True)


def columns(rows: Iterable[Sequence[Part | list[Part]]], header: Sequence[str] = ()) -> None:
    """Aligned, with the last column wrapped to the terminal. Rich's own table takes a millisecond a row."""
    titles: list[Sequence[Part | list[Part]]] = [[(title, "dim") for title in header]] if header else []
    table = [list(map(_segments, row)) for row in (*titles, *rows)]
    lengths = [[sum(cell_len(piece.text) for piece in cell) for cell in row] for row in table]
    widths = [max(column) + GAP for column in zip_longest(*lengths, fillvalue=0)][:-1]
    room, shown = max(LEAST_ROOM, out.width - sum(widths)), list[Segment]()
    for row, sizes in zip(table, lengths, strict=True):
        line: list[Segment] = []
        for cell, size, width in zip(row, sizes, widths, strict=False):
            line += [*cell, Segment(" " * (width - size))]
        last = row[-1] if len(row) > len(widths) else []
        wrapped = [last]
        if last and (sizes[-1] > room or any("\n" in piece.text for piece in last)):
            whole = Text.assemble(*((piece.text, piece.style or "") for piece in last))
            wrapped = list(map(_segments, whole.wrap(out, room, overflow="fold")))
        for more in wrapped:
            shown += [*_stripped([*line, *more]), Segment.line()]
            line = [Segment(" " * sum(widths))]
    out.print(Segments(shown), crop=False)


def _segments(part: Part | list[Part]) -> list[Segment]:
    if isinstance(part, list):
        return [segment for one in part for segment in _segments(one)]
    if isinstance(part, Text):
        styled = part.render(out) if part.spans else [Segment(part.plain, out.get_style(part.style))]
        return list(styled)
    words, style = (part, "") if isinstance(part, str) else part
    return [Segment(safe(words), Style.parse(style) if style else None)] if words else []


def _stripped(line: list[Segment]) -> list[Segment]:
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else []


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def print_diff(diff: str) -> None:
    if not out.is_terminal:  # as it is, so that `git apply` can read it
        sys.stdout.buffer.write(diff.encode(errors="replace"))
        return
    styles = {"+++": "bold", "---": "bold", "diff": "bold", "@@": "cyan", "+": "green", "-": "red"}
    for line in diff.splitlines():
        say((line, next((style for start, style in styles.items() if line.startswith(start)), "")))
