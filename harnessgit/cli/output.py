"""Printing. Text from users and models stays text: it is never read as markup or as terminal commands."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
PIPE_WIDTH = 10_000  # so that no line is wrapped for grep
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


def columns(rows: Iterable[Sequence[Part]], header: Sequence[str] = ()) -> None:
    """Aligned, with the last column wrapped to the terminal."""
    table = Table(*header, box=None, show_header=bool(header), pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*map(text, row))
    for column in table.columns:
        column.no_wrap, column.overflow = column is not table.columns[-1], "fold"
    for line in out.render_lines(table, pad=False):
        shown = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        shown.rstrip()
        out.print(shown, soft_wrap=True)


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
