"""Reading and writing a folder's files, without following a symlink or leaving the folder."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from harnessgit.edits.operations import EditError, Read
from harnessgit.edits.paths import checked_path
from harnessgit.errors import HarnessgitError
from harnessgit.records import EXECUTABLE, REGULAR, SYMLINK, Change, File


def folder_reader(folder: Path) -> Read:
    """As in git, a symlink reads as its target's name. A folder, or what lies behind a link, is no file."""

    def read(path: str) -> File | None:
        path = checked_path(path)
        place = folder / path
        try:
            if _obstacle(folder, path):
                return None
            mode = place.lstat().st_mode
            if stat.S_ISLNK(mode):
                return File(os.readlink(bytes(place)), SYMLINK)  # noqa: PTH115 (Path would tidy it)
            if stat.S_ISREG(mode):
                return File(place.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise EditError(f"{path}: cannot be read: {error.strerror}") from None
        return None

    return read


def write_changes(folder: Path, changes: Sequence[Change]) -> None:
    """Make the changes. All are checked and staged first, so a refusal or a full disk changes nothing."""
    deleted = {checked_path(path) for path, _, after in changes if after is None}
    written = {checked_path(path): after for path, _, after in changes if after}
    staged = {path: folder / f".{uuid4().hex}.tmp" for path in written}
    path = ""
    try:
        for path in (*deleted, *written):
            _check_place(folder, path, deleted)
        for path, file in written.items():
            _stage(staged[path], file)
        for path in deleted:
            (folder / path).unlink(missing_ok=True)
            with suppress(OSError):  # git has no empty folders
                for parent in Path(path).parents[:-1]:
                    (folder / parent).rmdir()
        for path in written:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            staged[path].replace(folder / path)
    except OSError as error:
        raise HarnessgitError(f"{path}: cannot be written in {folder}: {error.strerror}") from None
    finally:
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)


def _obstacle(folder: Path, path: str) -> str | None:
    """The symlink or file that stands where the path needs a folder."""
    for parent in reversed(Path(path).parents[:-1]):
        place = folder / parent
        if place.is_symlink() or (place.exists() and not place.is_dir()):
            return parent.as_posix()
    return None


def _check_place(folder: Path, path: str, deleted: set[str]) -> None:
    place = folder / path
    if obstacle := _obstacle(folder, path):
        if obstacle not in deleted or path in deleted:
            raise EditError(f"{path}: {obstacle} is a symlink or a file, not a folder")
    elif place.is_dir() and not place.is_symlink():
        inside = {entry for entry in place.rglob("*") if entry.is_symlink() or not entry.is_dir()}
        if not inside or inside - {folder / gone for gone in deleted}:
            raise EditError(f"{path}: is a folder")


def _stage(place: Path, file: File) -> None:
    if file.mode == SYMLINK:
        place.symlink_to(os.fsdecode(file.data))
    else:
        place.touch(0o777 if file.mode == EXECUTABLE else 0o666)
        place.write_bytes(file.data)
