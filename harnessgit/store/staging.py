"""New objects wait in a scratch folder, and enter the repo many at a time, as packs.

To sync one file costs as much as ten writes, and a loose object takes a whole block of the disk.
"""

import hashlib
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harnessgit.store.checkout import GitFailed, git

MOST_PACKS = 16  # git looks in each for an object, and starts `gc` at 50
SETTINGS = ("core.fsync=pack,pack-metadata", "core.bigFileThreshold=256k", "pack.threads=1")


class Staging:
    def __init__(self, git_dir: Path, folder: Path) -> None:
        self.folder = folder
        self._git_dir = git_dir
        self._packs: list[Path] = []  # ours. The user's are never touched
        self._thread = ThreadPoolExecutor(1)
        self._merging: Future[list[Path]] | None = None
        folder.mkdir(parents=True)

    def write(self, data: bytes) -> str:
        """A blob. libgit2 would first search every pack for it, twice, which costs five times as much."""
        whole = b"blob %d\0%s" % (len(data), data)
        blob = hashlib.sha1(whole).hexdigest()
        file = self.folder / blob[:2] / blob[2:]
        if file.exists():
            return blob
        file.parent.mkdir(exist_ok=True)
        try:
            file.write_bytes(zlib.compress(whole, 0))
        except BaseException:
            file.unlink(missing_ok=True)
            raise
        return blob

    def land(self) -> bool:
        """Move all that is staged into the repo. True if earlier packs have gone since the last time."""
        if files := list(self.folder.glob("??/" + "[0-9a-f]" * 38)):
            ids = [file.parent.name + file.name for file in files]
            self._packs += self._pack(ids, "--window=0", "--compression=1")
            for file in files:
                file.unlink()
        if self._merging and self._merging.done():
            self._collect()
            return True
        if not self._merging and len(self._packs) >= MOST_PACKS:
            self._start_merging()
        return False

    def close(self) -> None:
        self._collect()
        self._start_merging()
        self._collect()
        self._thread.shutdown()

    def _start_merging(self) -> None:
        """The small ones, so that sizes grow geometrically and each object is copied only a few times."""
        sizes = {}
        # `git gc` may have taken one meanwhile, or `git maintenance` may have listed it.
        listed = self._git_dir / "objects/pack/multi-pack-index"
        for pack in self._packs:
            with suppress(FileNotFoundError):
                if not listed.exists() or listed.stat().st_mtime < pack.stat().st_mtime:
                    sizes[pack] = pack.stat().st_size
        packs = sorted(sizes, key=sizes.__getitem__)
        count = len(packs)
        while count and sizes[packs[count - 1]] > 2 * sum(sizes[pack] for pack in packs[: count - 1]):
            count -= 1
        self._packs = packs[count:]
        if count:
            self._merging = self._thread.submit(self._merge, packs[:count])

    def _collect(self) -> None:
        if self._merging:
            self._packs += self._merging.result()
            self._merging = None

    def _merge(self, packs: list[Path]) -> list[Path]:
        try:
            merged = self._pack([pack.name for pack in packs], "--stdin-packs")
        except GitFailed:  # as on a full disk. The small packs are sound
            return packs
        for pack in set(packs) - set(merged):
            for suffix in (".idx", ".rev", ".pack"):  # the index first, since git finds a pack by that
                pack.with_suffix(suffix).unlink(missing_ok=True)
        return merged

    def _pack(self, lines: list[str], *options: str) -> list[Path]:
        stem = self._git_dir / "objects/pack/pack"
        names = git(
            self._git_dir,
            *(word for setting in SETTINGS for word in ("-c", setting)),
            *("pack-objects", "--quiet", "--delta-base-offset", *options, str(stem)),
            stdin="".join(f"{line}\n" for line in lines),
            env={"GIT_DIR": str(self._git_dir), "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self.folder)},
            apart=True,
        )
        return [stem.with_name(f"pack-{name}.pack") for name in names.split()]
