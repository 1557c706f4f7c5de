"""Column names: matching them however they are typed, and guessing what each holds."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from harnessgit.records import as_text
from harnessgit.tasks.rows import is_blank

RESERVED = ("id", "split", "group", "tags")

# The likeliest first.
INPUTS = (
    *("input", "inputs", "question", "prompt", "query", "instruction", "text", "problem", "message"),
    *("messages", "utterance", "sentence", "request", "ticket", "task", "body", "content", "source"),
)
ANSWERS = (
    *("expected", "expected_output", "expected_answer", "answer", "ground_truth", "gold", "ideal", "target"),
    *("label", "reference", "output", "category", "intent", "class", "solution", "completion", "response"),
)


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """The same for `Expected Output`, `expected-output` and `expected_output`."""
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def guess_columns(rows: Sequence[Mapping[str, Any]]) -> tuple[str | None, str | None]:
    """The likely columns of the input and of the expected answer: by name, else by what they hold."""
    lengths: dict[str, int] = {}
    for row in rows[:1000]:
        for name, value in row.items():
            if fold(name) not in RESERVED and not is_blank(value):
                lengths[name] = lengths.get(name, 0) + len(as_text(value))
    by_fold = {fold(name): name for name in reversed(lengths)}
    given, expected = (
        next((by_fold[name] for name in names if name in by_fold), None) for names in (INPUTS, ANSWERS)
    )
    others = [name for name in lengths if name not in (given, expected) and not fold(name).endswith("_id")]
    if given is None and others:
        given = max(others, key=lengths.__getitem__)
        others.remove(given)
    if expected is None:
        # Such as `Expected result` and `Correct answer`.
        likely = re.compile(r"expected|(correct|right|true|gold)_")
        others = [name for name in others if likely.match(fold(name))] or others
        expected = others[0] if len(others) == 1 else None
    return given, expected
