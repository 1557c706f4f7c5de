"""A Dask worker's copies of candidates. Each file's content is fetched once, by its hash."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harnessgit.records import Entry, Snapshot
from harnessgit.runner.dask.messages import Question

Asker = Callable[[Question, Any], Any]

MOST_SNAPSHOTS = 256


class Cache:
    def __init__(self, folder: Path, base: Mapping[str, Entry]) -> None:
        self.folder = folder
        folder.mkdir(parents=True)
        self._base = Snapshot("", base, lambda blob: (folder / blob).read_bytes())
        self._lacking = {entry.blob for entry in base.values()}
        self._fetched: set[str] = set()
        self._snapshots: dict[str, Snapshot] = {}

    def known(self, id: str) -> Snapshot | None:
        return self._snapshots.get(id)

    def fetch(self, id: str, ask: Asker) -> Snapshot:
        """For one thread at a time."""
        if snapshot := self.known(id):
            return snapshot
        changes: dict[str, Entry | None] = ask("listing", id)
        wanted = {entry.blob for entry in changes.values() if entry} | self._lacking
        while wanted := wanted - self._fetched:
            for blob, data in ask("blobs", (id, list(wanted))).items():
                # Never over one that `setup` made here, which a trial may be reading.
                if not (self.folder / blob).exists():
                    (self.folder / "partial").write_bytes(data)
                    (self.folder / "partial").replace(self.folder / blob)
                self._fetched.add(blob)
        self._lacking = set()
        if len(self._snapshots) >= MOST_SNAPSHOTS:
            del self._snapshots[next(iter(self._snapshots))]
        self._snapshots[id] = snapshot = self._base.changed(id, changes)
        return snapshot
