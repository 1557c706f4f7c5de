"""The files that a campaign copies from the work tree at its start, so that they need not be committed
and cannot change under it."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec

from harnessgit import tasks
from harnessgit.config import FILE_NAME, Config, suggest
from harnessgit.errors import InputError
from harnessgit.records import EXECUTABLE, REGULAR, File, Snapshot

MAX_GRADER_FILES = 10_000


@dataclass(frozen=True)
class Pins:
    config: bytes
    tasks: tuple[bytes, ...]  # in the order of the config's paths
    grader: dict[str, File]
    wrapper: dict[str, File]  # the harness's entry file, where it is not committed
    unsealed: tuple[str, ...]

    def files(self) -> dict[str, File]:
        """As the private ref holds them."""
        return {
            FILE_NAME: File(self.config),
            "unsealed.json": File(msgspec.json.encode(self.unsealed)),
            **{f"tasks/{number}": File(data) for number, data in enumerate(self.tasks)},
            **{f"grader/{path}": file for path, file in self.grader.items()},
            **{f"wrapper/{path}": file for path, file in self.wrapper.items()},
        }

    @classmethod
    def stored(cls, snapshot: Snapshot) -> "Pins":
        files = {path: File(snapshot.read(blob), mode) for path, (blob, mode) in snapshot.entries.items()}

        def under(folder: str) -> dict[str, File]:
            return {
                path.removeprefix(folder): file for path, file in files.items() if path.startswith(folder)
            }

        return cls(
            files[FILE_NAME].data,
            tuple(file.data for _, file in sorted(under("tasks/").items())),
            under("grader/"),
            under("wrapper/"),
            msgspec.json.decode(files["unsealed.json"].data, type=tuple[str, ...]),
        )

    @classmethod
    def take(
        cls, root: Path, text: bytes, config: Config, committed: Collection[str], unsealed: Collection[str]
    ) -> "Pins":
        def on_disk(path: str) -> bool:
            return (root / path).is_file()

        harness = program_files(config.harness.entry, config.harness.command, on_disk)
        own = program_files(config.grader.entry, config.grader.command, on_disk)
        if shared := set(own) & set(harness):
            if config.grader.entry or shared == set(own):
                raise InputError(
                    f"{shared.pop()} is both the harness and the grader",
                    hint="Move the grader to a file of its own, since candidates may not see it.",
                )
            own = [path for path in own if path not in shared]  # a runner that is told the harness's file
        grader = [*own, *_matching(root, config.grader.files)]
        if len(grader) > MAX_GRADER_FILES:
            raise InputError(f"[grader] files matches more than {MAX_GRADER_FILES:,} files")
        return cls(
            text,
            tuple(_read_tasks(root, path) for path in config.tasks.paths),
            {path: _read(root / path) for path in grader},
            {
                path: _read(root / path)
                for path in harness
                if path not in committed and not mounted(config, path)
            },
            tuple(sorted(unsealed)),
        )


def mounted(config: Config, path: str) -> bool:
    return any(Path(path).is_relative_to(os.path.normpath(mount)) for mount in config.run.mounts)


def program_files(entry: str | None, command: Sequence[str], exists: Callable[[str], bool]) -> list[str]:
    """The project's own files that an entry point or a command names."""
    modules = [entry.partition(":")[0]] if entry else []
    modules += [name for flag, name in pairwise(command) if flag == "-m"]
    guesses = [*command, *modules]
    for module in modules:
        stem = module.replace(".", "/")
        guesses += [
            f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py", "/__main__.py")
        ]
    paths = dict.fromkeys(
        os.path.normpath(guess) for guess in guesses if len(guess) < 250 and "\n" not in guess
    )
    return [path for path in paths if _is_own(path) and exists(path)]


def _is_own(path: str) -> bool:
    # An interpreter or a tool in an environment is not the project's.
    parts = Path(path).parts
    installed = "node_modules" in parts or (parts[-2:-1] == ("bin",) and "env" in "".join(parts[:-2]))
    return not path.startswith(("/", "..")) and not installed


def _matching(root: Path, globs: Sequence[str]) -> Iterator[str]:
    for glob in globs:
        if not glob or not _is_own(os.path.normpath(glob)):
            raise InputError(f"[grader] files: {glob!r} is not inside {root}")
        found = [
            inner for match in root.glob(glob) for inner in (match, *match.rglob("*")) if inner.is_file()
        ]
        if not found:
            raise InputError(f"[grader] files: {glob!r} matches no file in {root}")
        yield from sorted(
            {path.relative_to(root).as_posix() for path in found if "__pycache__" not in path.parts}
        )


def _read_tasks(root: Path, name: str) -> bytes:
    path = root / name
    if not path.is_file():
        beside = [
            other.name for other in path.parent.glob("*") if other.suffix.lower() == path.suffix.lower()
        ]
        hint = suggest(path.name, beside[:20]) if beside else "[tasks] path starts from the config's folder."
        raise InputError(f"the tasks file {name} is not in {root}", hint=hint)
    return _read(path).data


def _read(path: Path) -> File:
    try:
        if path.stat().st_size > tasks.MAX_BYTES:
            raise InputError(f"{path} is larger than {tasks.MAX_BYTES:,} bytes")
        return File(path.read_bytes(), EXECUTABLE if os.access(path, os.X_OK) else REGULAR)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
