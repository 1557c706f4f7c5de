"""A row with its place, and the limits on a tasks file."""

from typing import Any, NamedTuple

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000
MAX_COLUMNS = 200
MAX_DEPTH = 64  # of a JSON value

FEWER = "Keep a sample of the tasks, and leave out what neither the harness nor the grader reads."


class Row(NamedTuple):
    file: str
    line: int  # where it starts
    cells: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def short(text: str) -> str:
    """Quoted for a message, on one line."""
    return repr(text if len(text) <= 40 else text[:39] + "…")
