"""A candidate's changes as hunks, and its tree without some of them."""

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from harnessgit.edits.text import is_binary
from harnessgit.records import SYMLINK, Change, File
from harnessgit.store import Repo
from harnessgit.store.line_diff import changed_lines


class Hunk(NamedTuple):
    change: Change
    old: range  # lines, from 0
    new: range
    is_whole_file: bool = False  # it is made, removed, binary, a link, or has another mode


def hunks_of(repo: Repo, lineage: Sequence[str]) -> list[Hunk]:
    """From the first of these trees to the last."""
    found = []
    for change in repo.changes(lineage[0], lineage[-1]):
        old, new = _lines(change.before), _lines(change.after)
        if not _is_by_line(change):
            found.append(Hunk(change, range(len(old)), range(len(new)), is_whole_file=True))
            continue
        steps = _steps(repo, lineage, change.path)
        for start, end, new_start, new_end in _changed(old, new):
            # Edits that each added lines at one place, such as rules to a prompt, are weighed apart.
            runs = [list(run) for _, run in groupby(range(new_start, new_end), steps.__getitem__)]
            news = (
                [range(run[0], run[-1] + 1) for run in runs] if start == end else [range(new_start, new_end)]
            )
            found += [Hunk(change, range(start, end), lines) for lines in news]
    return found


def tree_without(repo: Repo, tree: str, hunks: Sequence[Hunk], without: Collection[int]) -> str:
    files: dict[str, File | None] = {}
    for place in sorted(without, reverse=True):  # from the end, so that the other lines stay in place
        (path, before, after), old, new, is_whole_file = hunks[place]
        if is_whole_file or not after:
            files[path] = before
        else:
            lines = _lines(files.get(path, after))
            lines[new.start : new.stop] = _lines(before)[old.start : old.stop]
            files[path] = File(b"".join(lines), after.mode)
    return repo.write_changes(tree, [Change(path, None, file) for path, file in files.items()])


def _is_by_line(change: Change) -> bool:
    _, before, after = change
    if not before or not after or before.mode != after.mode or after.mode == SYMLINK:
        return False
    return not is_binary(before.data) and not is_binary(after.data)


def _steps(repo: Repo, lineage: Sequence[str], path: str) -> list[int]:
    """Which step of the lineage wrote each line."""
    blobs = [repo.find(tree, path) for tree in lineage]
    versions = [repo.read(blob).splitlines(keepends=True) if blob else [] for blob in blobs]
    steps = [0] * len(versions[0])
    for step, (old, new) in enumerate(pairwise(versions), 1):
        for start, end, new_start, new_end in reversed(_changed(old, new)):
            steps[start:end] = [step] * (new_end - new_start)
    return steps


def _lines(file: File | None) -> list[bytes]:
    return file.data.splitlines(keepends=True) if file else []


def _changed(old: list[bytes], new: list[bytes]) -> list[tuple[int, int, int, int]]:
    # As hex, so that any encoding will do and a line's ending counts as part of it.
    return list(changed_lines([line.hex() for line in old], [line.hex() for line in new]))
