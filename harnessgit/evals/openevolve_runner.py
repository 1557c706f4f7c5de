"""Calls an OpenEvolve evaluator. It runs in a trial, so it needs only the standard library of Python 3.9."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any


def run(task: dict[str, Any]) -> dict[str, Any]:
    evaluator = Path(task["evaluator"]).absolute()
    sys.path.insert(0, str(evaluator.parent))
    result = importlib.import_module(evaluator.stem).evaluate(str(Path(task["program"]).absolute()))
    return {
        "metrics": dict(getattr(result, "metrics", result)),
        "artifacts": dict(getattr(result, "artifacts", {})),
    }
