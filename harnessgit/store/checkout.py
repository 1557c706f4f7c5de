"""The git program. Whatever touches the user's work tree or the network goes through it, so that their
hooks, signing, filters and credentials work."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harnessgit.errors import HarnessgitError


class GitFailed(HarnessgitError):
    def __init__(self, command: str, detail: str, stdout: str = "") -> None:
        super().__init__(f"git {command} failed: {detail}")
        self.detail = detail
        self.stdout = stdout


def git(
    folder: Path, *args: str, stdin: str = "", env: Mapping[str, str] = {}, timeout: float | None = None
) -> str:
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            # Without the first, even `git status` rewrites the user's index.
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **env},
            timeout=timeout,
        )
    except FileNotFoundError:
        raise HarnessgitError("the git program was not found", hint="Install git.") from None
    except subprocess.TimeoutExpired:
        raise GitFailed(args[0], f"no answer in {timeout} s") from None
    if done.returncode:
        raise GitFailed(args[0], (done.stderr or done.stdout).strip(), done.stdout)
    return done.stdout


def uncommitted(folder: Path) -> list[str]:
    """Paths under a folder, and relative to it, that differ from HEAD or are untracked and not ignored."""
    prefix = git(folder, "rev-parse", "--show-prefix").rstrip("\n")
    status = git(folder, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", ".")
    return [line[3:].removeprefix(prefix) for line in status.split("\0") if line]
