"""Real Neovim."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.tools import conda_program


def run_lua(script, folder):
    """What a script returns, run in headless Neovim with no settings and with harnessgit on the PATH."""
    program = [conda_program("nvim"), "--clean", "--headless", "-n", "-l", "-"]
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
