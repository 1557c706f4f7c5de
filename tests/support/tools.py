"""Programs and files that real tests need, fetched once into the test cache."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

CACHE = Path(os.environ.get("HARNESSGIT_TEST_CACHE", "/tmp/harnessgit-test-cache"))
# Taken before the tests move HOME, under which installers keep their settings.
INSTALLERS_HOME = {"HOME": str(Path.home())}


def fetched(path, *command):
    """A path in the cache, which the command makes if it is not there."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{Path(path).parts[0]}.lock"):
        if not (CACHE / path).exists():
            if not shutil.which(command[0]):
                pytest.skip(f"{command[0]} is not installed, so {path} cannot be fetched")
            done = subprocess.run(
                command, cwd=CACHE, env=os.environ | INSTALLERS_HOME, capture_output=True, text=True
            )
            if done.returncode:
                pytest.skip(f"{path} could not be fetched: {done.stderr[-300:]}")
    return CACHE / path


def conda_program(name):
    return fetched(
        f"{name}/bin/{name}", "micromamba", "create", "-qy", "-p", CACHE / name, "-c", "conda-forge", name
    )
