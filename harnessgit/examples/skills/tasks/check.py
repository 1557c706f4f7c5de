"""Passes if the new function is right, and keeps the house rules."""

import importlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path


def complaints() -> Iterator[str]:
    task = json.loads(Path(__file__).with_name("cases.json").read_text())
    sys.path.insert(0, "")
    till, name = importlib.import_module("till"), task["function"]
    function = getattr(till, name)
    for *given, wanted in task["cases"]:
        if (got := function(*given)) != wanted:
            yield f"{name}{tuple(given)} gave {got!r}, and not {wanted!r}."
    if name not in till.__all__:
        yield "House rule: every public function is listed in __all__."
    if name not in Path("CHANGES.md").read_text():
        yield "House rule: every new function gets a line in CHANGES.md."
    try:
        function(-1, *task["cases"][0][1:-1])
    except till.TillError:
        return
    yield "House rule: a negative first argument raises TillError."


if __name__ == "__main__":
    sys.exit("\n".join(complaints()) or 0)
