import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from filelock import FileLock

import harnessgit
from tests.support.tools import cache_folder

EXAMPLES = Path(harnessgit.__file__).parent / "examples"


@pytest.fixture
def router(tmp_path):
    """A copy of the router example, with its model."""
    if not find_spec("onnxruntime"):
        pytest.skip("needs the onnx extra")
    cache = cache_folder("huggingface")
    folder = shutil.copytree(EXAMPLES / "router", tmp_path / "router")
    with FileLock(cache / "lock"):
        env = os.environ | {"HF_HUB_CACHE": str(cache)}
        done = subprocess.run(
            [sys.executable, "download.py"], cwd=folder, env=env, capture_output=True, text=True
        )
    if "Could not fetch" in done.stderr:
        pytest.skip(f"the model hub cannot be reached: {done.stderr}")
    assert done.returncode == 0, done.stderr
    return folder
