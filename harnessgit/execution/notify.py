"""Knowing that nothing wrote to a folder, without looking at its files. Linux only, by inotify."""

import ctypes
import os
import struct
import sys
from contextlib import suppress

# Modified, attributes changed, closed after writing, moved, created or deleted; never through a symlink.
WRITES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800 | 0x0200_0000
EVENT = struct.Struct("iIII")


class Notifier:
    """Tracks which owners' directories were written to. Where it cannot tell, it says that they were."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._owners: dict[int, object] = {}
        self._quiet: set[object] = set()

    def watch(self, owner: object, directory: str) -> None:
        if self._fd < 0:
            return
        watch = self._libc.inotify_add_watch(self._fd, os.fsencode(directory), WRITES)
        if watch < 0:  # the system's watches are used up
            self.close()
        else:
            self._owners[watch] = owner

    def poll(self) -> None:
        with suppress(BlockingIOError):
            while self._fd >= 0:
                events, offset = os.read(self._fd, 2**16), 0
                while offset < len(events):
                    watch, mask, _, size = EVENT.unpack_from(events, offset)
                    offset += EVENT.size + size
                    if watch < 0:  # events were lost
                        self._quiet.clear()
                    self._quiet.discard(self._owners.get(watch))
                    if mask & 0x8000:  # the directory is gone
                        self._owners.pop(watch, None)

    def is_quiet(self, owner: object) -> bool:
        self.poll()
        return self._fd >= 0 and owner in self._quiet

    def settle(self, owner: object) -> None:
        """All writes so far are accounted for."""
        self.poll()
        self._quiet.add(owner)

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1
