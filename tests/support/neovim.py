"""Real Neovim, and the installing of editors from conda-forge under the test cache."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

# Taken before the tests move HOME, under which the installers keep their settings and downloads.
INSTALLERS_HOME = {"HOME": str(Path.home())}


def cache_folder(name):
    folder = Path(os.environ.get("HARNESSGIT_TEST_CACHE", "/tmp/harnessgit-test-cache"), name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def install(*command):
    done = subprocess.run(command, env=os.environ | INSTALLERS_HOME, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"{command[0]} could not install what this needs: {(done.stdout + done.stderr)[-600:]}")


def conda_prefix(package):
    cache = cache_folder(package)
    prefix, installed = cache / "env", cache / "installed"
    with FileLock(cache / "lock"):
        if not installed.exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"installing {package} takes micromamba, which is not on the PATH")
            shutil.rmtree(prefix, ignore_errors=True)
            channel = ["--override-channels", "--channel", "conda-forge"]
            install("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channel, package)
            installed.touch()
    return prefix


def run_lua(script, folder):
    """What a script returns, run in headless Neovim with no settings and with harnessgit on the PATH."""
    program = [conda_prefix("nvim") / "bin" / "nvim", "--clean", "--headless", "-n", "-l", "-"]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        program,
        input=f"io.stdout:write(vim.json.encode((function()\n{script}\nend)()))",
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        encoding="utf-8",
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
