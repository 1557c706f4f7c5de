"""Writing git's objects and refs. Nothing here touches the user's HEAD, index, work tree or config."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pygit2
from filelock import FileLock, Timeout

from harnessgit.errors import HarnessgitError, InputError
from harnessgit.records import Change, Entry
from harnessgit.store.checkout import EMAIL, NAME, GitFailed, git
from harnessgit.store.objects import TREE, Objects
from harnessgit.store.staging import Staging

STALE_LOCK_SECONDS = 2.0

UNSUPPORTED = {
    "objectformat": ("uses SHA-256 object ids", "Work in a SHA-1 copy of it."),
    "refstorage": ("keeps its refs in a reftable", "Run `git refs migrate --ref-format=files`."),
    "partialclone": ("is a partial clone", "Clone it again without --filter; --depth is fine."),
}


class Conflict(HarnessgitError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"both sides changed the same lines of {', '.join(paths)}")
        self.paths = paths


class Repo(Objects):
    def __init__(self, start: Path) -> None:
        try:
            found = git(start, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        except GitFailed as error:
            raise InputError(
                f"{start} is not in a git work tree ({error.detail.removeprefix('fatal: ').splitlines()[0]})",
                hint="Run this in your agent's repo, or make one with `git init` and a first commit.",
            ) from None
        self.top, self.git_dir = map(Path, found.splitlines())
        self.cache = self.git_dir / "harnessgit"
        self._staging: Staging | None = None
        self._is_together = False
        super().__init__(self._open())
        self._write_lock = FileLock(self.cache / "write.lock")

    def _open(self) -> pygit2.Repository:
        try:
            opened = pygit2.Repository(str(self.top))
        except pygit2.GitError as error:
            settings = git(self.top, "config", "--local", "--list").lower()
            for extension, (cause, hint) in UNSUPPORTED.items():
                if f"extensions.{extension}=" in settings:
                    raise InputError(f"{self.top} {cause}, which libgit2 cannot open", hint=hint) from None
            raise InputError(f"libgit2 cannot open {self.top}: {error}") from None
        # libgit2 has one switch for all syncing. For refs it reads that once, on the first look at one.
        pygit2.settings.enable_fsync_gitdir(True)
        opened.references.get("HEAD")
        if self._staging:  # with the highest priority, so it gets the writes
            opened.odb.add_backend(pygit2.OdbBackendLoose(str(self._staging.folder), 1, False), 10)
        return opened

    def reopen(self) -> None:
        """libgit2 keeps every pack that it has seen open, even once it is deleted."""
        with self._lock:
            old, self._git = self._git, self._open()
            old.free()

    def write(self, data: bytes) -> str:
        with self._writing_objects():
            return self._staging.write(data) if self._staging else str(self._git.create_blob(data))

    def write_tree(self, base: str | None, entries: Mapping[str, Entry | None]) -> str:
        """A tree like `base` with these paths set or removed. It costs what changed, not the tree's size."""
        with self._writing_objects():
            return str(self._build(self._tree(base) if base else None, entries).write())

    def _build(self, base: pygit2.Tree | None, entries: Mapping[str, Entry | None]) -> pygit2.TreeBuilder:
        builder = self._git.TreeBuilder() if base is None else self._git.TreeBuilder(base)
        folders: dict[str, dict[str, Entry | None]] = {}
        for path, entry in entries.items():
            name, slash, rest = path.partition("/")
            if slash:
                folders.setdefault(name, {})[rest] = entry
            elif entry:
                builder.insert(name, pygit2.Oid(hex=entry.blob), entry.mode)
            elif builder.get(name) is not None:
                builder.remove(name)
        for name, inner in folders.items():
            old = builder.get(name)
            folder = self._build(old if isinstance(old, pygit2.Tree) else None, inner)
            if len(folder):
                builder.insert(name, folder.write(), TREE)
            elif isinstance(old, pygit2.Tree):
                builder.remove(name)
        return builder

    def write_changes(self, base: str, changes: Sequence[Change], folder: str = "") -> str:
        prefix = f"{folder}/" if folder else ""
        return self.write_tree(
            base,
            {
                prefix + path: Entry(self.write(after.data), after.mode) if after else None
                for path, _, after in changes
            },
        )

    def merge(self, ancestor: str, ours: str, theirs: str) -> str:
        """The tree of a three-way merge of trees or commits. Raises Conflict."""
        with self._writing_objects():
            index = self._git.merge_trees(self._tree(ancestor), self._tree(ours), self._tree(theirs))
            if index.conflicts:
                raise Conflict(sorted({side.path for sides in index.conflicts for side in sides if side}))
            return str(index.write_tree(self._git))

    def write_commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        # Not the user's identity: they did not write these commits, and need not have one.
        author = pygit2.Signature(NAME, EMAIL)
        with self._writing_objects():
            parent_ids = [pygit2.Oid(hex=parent) for parent in parents]
            return str(
                self._git.create_commit(None, author, author, message, pygit2.Oid(hex=tree), parent_ids)
            )

    def move(self, ref: str, old: str | None, new: str) -> None:
        """Compare and swap, where None means that the ref must not exist."""
        with self.together():
            self._moves[ref] = self._moves.get(ref, (old,))[0], new

    @contextmanager
    def together(self) -> Iterator[None]:
        """Refs move at the end, in the order of their first moves, once all objects are safe.

        Moves that fail are tried again before any later ones, so that the ledger can have no gap.
        """
        with self.exclusive():
            is_inner, self._is_together = self._is_together, True
            try:
                yield
            finally:
                self._is_together = is_inner
            if is_inner or not self._moves:
                return
            with self._writing_objects():
                if self._staging and self._staging.land():
                    self.reopen()
                for ref, (old, new) in list(self._moves.items()):
                    self._swap(ref, old, new)
                    del self._moves[ref]

    @contextmanager
    def staging(self, folder: Path) -> Iterator[None]:
        """For many writes. Until a ref moves, no other program sees the new objects."""
        self._staging = staging = Staging(self.git_dir, folder)
        self.reopen()
        try:
            yield
            with self._writing_objects():
                staging.land()
        finally:
            self._staging, self._moves = None, {}
            staging.close()
            self.reopen()

    def _swap(self, ref: str, old: str | None, new: str) -> None:
        self._clear_stale_lock(ref)
        with self._git.transaction() as transaction:
            transaction.lock_ref(ref)
            found = self._git.references.get(ref)
            if (str(found.target) if found else None) != old:
                raise HarnessgitError(f"{ref} was moved by another program", hint="Run the command again.")
            transaction.set_target(ref, pygit2.Oid(hex=new))

    def remove(self, ref: str, old: str) -> None:
        """Delete a ref, unless another program has moved it."""
        with self.exclusive(), self._writing_objects(), self._git.transaction() as transaction:
            transaction.lock_ref(ref)
            if self.resolve(ref) == old:
                transaction.remove(ref)

    def append(
        self, ref: str, entries: Mapping[str, Entry | None], message: str, also: Sequence[str] = ()
    ) -> str:
        """Add files to one of our refs, with `also` as further parents. Returns the new commit."""
        with self.together():
            tip = self.resolve(ref)
            commit = self.write_commit(self.write_tree(tip, entries), [*filter(None, [tip]), *also], message)
            self.move(ref, tip, commit)
            return commit

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other harnessgit processes from moving refs. The system frees this lock if we are killed."""
        try:
            self._write_lock.acquire(timeout=120)
        except Timeout:
            raise HarnessgitError("another harnessgit process has been writing for two minutes") from None
        try:
            yield
        finally:
            self._write_lock.release()

    def _clear_stale_lock(self, ref: str) -> None:
        # We hold the write lock, and git itself holds a ref's for milliseconds, so one that stays was
        # left by a killed process.
        lock = self.git_dir / f"{ref}.lock"
        deadline = time.monotonic() + STALE_LOCK_SECONDS
        while lock.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        if time.monotonic() >= deadline:
            lock.unlink(missing_ok=True)

    @contextmanager
    def _writing_objects(self) -> Iterator[None]:
        with self._lock:
            pygit2.settings.enable_fsync_gitdir(not self._staging)
            try:
                yield
            except (OSError, pygit2.GitError, GitFailed) as error:
                raise HarnessgitError(
                    f"cannot write to {self.git_dir}: {error}",
                    hint="If the disk is full, free some space. All that was recorded before is sound, "
                    "and `harnessgit evolve --resume` continues from it.",
                ) from None
