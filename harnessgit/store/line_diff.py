"""Git's own diff, on lines that are in no file."""

from collections.abc import Iterator, Sequence

import pygit2
from pygit2.enums import DiffOption


def changed_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    """Where each changed run starts and ends in the old lines, then in the new. From 0, ends exclusive."""
    before, after = ("\n".join([*lines, ""]).encode(errors="surrogatepass") for lines in (old, new))
    flag = DiffOption.FORCE_TEXT | DiffOption.PATIENCE
    for hunk in pygit2.Patch.create_from(before, after, flag=flag, context_lines=0).hunks:
        # Git names an empty run by the line before it.
        start, new_start = hunk.old_start - bool(hunk.old_lines), hunk.new_start - bool(hunk.new_lines)
        yield start, start + hunk.old_lines, new_start, new_start + hunk.new_lines
