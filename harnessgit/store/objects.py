"""Reading git's objects and refs."""

import re
import threading
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

import pygit2
from pygit2.enums import FileMode, SortMode

from harnessgit.errors import HarnessgitError, InputError
from harnessgit.records import Change, Entry, File, Snapshot

TREE = int(FileMode.TREE)
OBJECT_ID = re.compile("[0-9a-f]{40}")
Kind = TypeVar("Kind", pygit2.Blob, pygit2.Commit, pygit2.Tree)


class Objects:
    """Ids are hex strings. Safe to use from several threads."""

    def __init__(self, opened: pygit2.Repository) -> None:
        self._git = opened
        self._lock = threading.RLock()
        self._moves: dict[str, tuple[str | None, str]] = {}  # of refs: made, but not yet on disk

    def resolve(self, revision: str) -> str | None:
        """The commit that a revision or a ref names."""
        with self._lock:
            if revision in self._moves:
                return self._moves[revision][1]
            try:
                return str(self._git.revparse_single(revision).peel(pygit2.Commit).id)
            except (KeyError, ValueError, pygit2.GitError):
                return None

    def head(self) -> str:
        if commit := self.resolve("HEAD"):
            return commit
        raise InputError("this repo has no commit yet", hint="Commit your agent first: HEAD is the base.")

    def has(self, oid: str) -> bool:
        with self._lock:
            return bool(OBJECT_ID.fullmatch(oid)) and oid in self._git

    def read(self, blob: str) -> bytes:
        with self._lock:
            return self._object(blob, pygit2.Blob).data

    def tree_of(self, commit: str) -> str:
        with self._lock:
            return str(self._commit(commit).tree_id)

    def parents(self, commit: str) -> list[str]:
        with self._lock:
            return [str(parent) for parent in self._commit(commit).parent_ids]

    def message(self, commit: str) -> str:
        with self._lock:
            return self._commit(commit).raw_message.decode(errors="replace")

    def descends(self, commit: str, ancestor: str) -> bool:
        with self._lock:
            return commit == ancestor or self._git.descendant_of(commit, ancestor)

    def first_parents(self, tip: str, since: str, most: int) -> list[str]:
        """The latest commits on the way to `tip` that `since` does not have, oldest first."""
        with self._lock:
            walker = self._git.walk(tip, SortMode.TOPOLOGICAL)
            walker.simplify_first_parent()
            walker.hide(since)
            return [str(commit.id) for commit in islice(walker, most)][::-1]

    def commits(self, tip: str, since: str | None = None) -> list[str]:
        """All that `tip` has and `since` does not, children first."""
        with self._lock:
            walker = self._git.walk(tip, SortMode.TOPOLOGICAL)
            if since:
                walker.hide(since)
            return [str(commit.id) for commit in walker]

    def merge_base(self, one: str, other: str) -> str | None:
        with self._lock:
            found = self._git.merge_base(one, other)
            return str(found) if found else None

    def time(self, commit: str) -> int:
        with self._lock:
            return self._commit(commit).commit_time

    def current_branch(self) -> str | None:
        with self._lock:
            target = self._git.references["HEAD"].target
            return target.removeprefix("refs/heads/") if isinstance(target, str) else None

    def holds(self, tree: str, path: str, before: Entry | None, after: Entry | None) -> bool:
        """Whether a tree or commit has this change to a file, with or without other changes to it."""
        now = self.find(tree, path)
        if not (now and before and after) or now in (before.blob, after.blob):
            return now == (after.blob if after else None)
        with self._lock:
            if not isinstance(self._git[now], pygit2.Blob):
                return False
            sides = (
                pygit2.IndexEntry(path, pygit2.Oid(hex=blob), FileMode.BLOB)
                for blob in (before.blob, now, after.blob)
            )
            try:
                merged = self._git.merge_file_from_index(next(sides), next(sides), next(sides))
            except UnicodeDecodeError:  # pygit2 gives merged files only as UTF-8
                return False
            assert not isinstance(merged, str)
            return merged.automergeable and merged.contents.encode() == self.read(now)

    def find(self, tree: str, path: str) -> str | None:
        """The id of what a tree or commit holds at a path."""
        with self._lock:
            root = self._tree(tree)
            return str(root.id) if not path else str(root[path].id) if path in root else None

    def children(self, tree: str | None) -> dict[str, Entry]:
        with self._lock:
            items = self._tree(tree) if tree else ()
            return {item.name or "": Entry(str(item.id), int(item.filemode)) for item in items}

    def differences(
        self, old: str | None, new: str | None, prefix: str = ""
    ) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        """The files that differ between two trees, in order. Equal subtrees are never opened."""
        before, after = self.children(old), self.children(new)
        for name in sorted(before.keys() | after.keys()):
            sides = before.get(name), after.get(name)
            if sides[0] == sides[1]:
                continue
            trees = [side.blob if side and side.mode == TREE else None for side in sides]
            # A submodule is neither: its files are in another repo, and reach a trial only as a mount.
            files = [side if side and side.mode not in (TREE, FileMode.COMMIT) else None for side in sides]
            if any(files):
                yield prefix + name, files[0], files[1]
            if any(trees):
                yield from self.differences(trees[0], trees[1], f"{prefix}{name}/")

    def snapshot(self, tree: str, folder: str = "") -> Snapshot:
        entries = {path: new for path, _, new in self.differences(None, self.find(tree, folder)) if new}
        return Snapshot(f"{tree}:{folder}", entries, self.read)

    def changes(self, old: str, new: str, folder: str = "") -> list[Change]:
        def file(entry: Entry | None) -> File | None:
            return File(self.read(entry.blob), entry.mode) if entry else None

        found = self.differences(self.find(old, folder), self.find(new, folder))
        return [Change(path, file(before), file(after)) for path, before, after in found]

    def refs(self, prefix: str | tuple[str, ...], wanted: Callable[[str], bool] = bool) -> dict[str, str]:
        with self._lock:
            names = [name for name in self._git.references if name.startswith(prefix) and wanted(name)]
            return {name: commit for name in names if (commit := self.resolve(name))}

    def is_checked_out(self, branch: str) -> bool:
        with self._lock:
            found = self._git.lookup_branch(branch)
            return found is not None and found.is_checked_out()

    def ignores(self, path: str) -> bool:
        with self._lock:
            return self._git.path_is_ignored(path)

    def _commit(self, oid: str) -> pygit2.Commit:
        return self._object(oid, pygit2.Commit)

    def _tree(self, oid: str) -> pygit2.Tree:
        return self._object(oid, pygit2.Tree)

    def _object(self, oid: str, kind: type[Kind]) -> Kind:
        try:
            return self._git[oid].peel(kind)
        except KeyError:
            raise _missing(oid) from None
        except (ValueError, pygit2.GitError) as error:
            raise HarnessgitError(
                f"git object {oid[:12]} is damaged, or of the wrong kind: {error}"
            ) from None


def _missing(oid: str) -> HarnessgitError:
    return HarnessgitError(
        f"git object {oid[:12]} is not in this clone",
        hint="`harnessgit sync` shares candidates between clones, and with --traces their traces and tasks.",
    )
