"""Knowing which files of a folder were written to, without looking at the others. Linux only, by inotify."""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass, field

MOVED_OR_DELETED, CREATED, WATCH_ENDED, IS_DIRECTORY = 0x40 | 0x80 | 0x200, 0x100, 0x8000, 0x4000_0000
# Also: modified, attributes changed, closed after writing, and the directory's own end. Never through a link.
WRITES = MOVED_OR_DELETED | CREATED | 0x2 | 0x4 | 0x8 | 0x400 | 0x800 | 0x0200_0000
EVENT = struct.Struct("iIII")


@dataclass
class Writes:
    paths: set[str] = field(default_factory=set)
    kinds: int = 0


class Notifier:
    """Tracks writes to its owners' directories. Where it cannot tell them all, it says so."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._watches: dict[int, tuple[object, str]] = {}
        self._writes: dict[object, Writes] = {}  # of the owners whose writes are all known

    def watch(self, owner: object, directory: str, prefix: str) -> None:
        """Its files are reported with the prefix before their names."""
        if self._fd < 0:
            return
        watch = self._libc.inotify_add_watch(self._fd, os.fsencode(directory), WRITES)
        if watch < 0:  # the system's watches are used up
            self.close()
        else:
            self._watches[watch] = owner, prefix

    def touched(self, owner: object) -> set[str] | None:
        """The files that were written, made or removed since `settle`. None: there may be others."""
        self._poll()
        writes = self._writes.get(owner)
        # What came and went may have been a hard link, through which another file was written.
        if self._fd < 0 or not writes or (writes.kinds & CREATED and writes.kinds & MOVED_OR_DELETED):
            return None
        return writes.paths

    def settle(self, owner: object) -> None:
        """All writes so far are accounted for."""
        self._writes.pop(owner, None)
        self._poll()
        self._writes[owner] = Writes()

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def __del__(self) -> None:
        self.close()

    def _poll(self) -> None:
        with suppress(BlockingIOError):
            while self._fd >= 0:
                events, offset = os.read(self._fd, 2**16), 0
                while offset < len(events):
                    watch, mask, _, size = EVENT.unpack_from(events, offset)
                    offset += EVENT.size + size
                    self._note(watch, mask, events[offset - size : offset].rstrip(b"\0"))

    def _note(self, watch: int, mask: int, name: bytes) -> None:
        if watch < 0:  # events were lost
            self._writes.clear()
        owner, prefix = self._watches.get(watch, (None, ""))
        if mask & IS_DIRECTORY or not name:  # a new directory has no watch, so anything may happen in it
            self._writes.pop(owner, None)
        elif writes := self._writes.get(owner):
            writes.paths.add(prefix + os.fsdecode(name))
            writes.kinds |= mask
        if mask & WATCH_ENDED:
            self._watches.pop(watch, None)
