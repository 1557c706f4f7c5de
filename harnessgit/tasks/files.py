"""From a tasks file's bytes to its rows."""

import math
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import webencodings

from harnessgit.errors import InputError
from harnessgit.tasks.columns import ANSWERS, INPUTS, fold
from harnessgit.tasks.json_rows import json_rows
from harnessgit.tasks.rows import FEWER, MAX_BYTES, MAX_ROWS, Row
from harnessgit.tasks.table_rows import table_rows

TABLES = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}  # with the likeliest separator
JSON = (".json", ".jsonl", ".ndjson")
TOTALS = ("total", "totals", "grand_total", "sum")
RESAVE = 'Save it as UTF-8. In Excel that is "CSV UTF-8".'


def read_rows(name: str, data: bytes) -> list[dict[str, Any]]:
    """The rows of a CSV, TSV, JSON Lines or JSON file, by column name. A table's cells are all text."""
    return [row.cells for row in read_file(name, data, INPUTS + ANSWERS)]


def read_file(name: str, data: bytes, likely_columns: Collection[str]) -> list[Row]:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in (*TABLES, *JSON):
        raise InputError(
            f"{name} is not named as a CSV, TSV, JSON Lines or JSON file",
            hint='Save it as .csv, .tsv, .jsonl or .json. In Excel, choose "CSV UTF-8".',
        )
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES:,} bytes", hint=FEWER)
    text = _decode(name, data)
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer and not the tasks", hint="Run `git lfs pull`.")
    if text.lstrip().startswith("```"):
        raise InputError(f"{name} starts with a Markdown code fence", hint="Delete the lines with ```.")
    found = (
        json_rows(name, text) if suffix in JSON else table_rows(name, text, TABLES[suffix], likely_columns)
    )
    rows = list(islice(found, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} tasks", hint=FEWER)
    if not rows:
        raise InputError(f"{name} has no tasks", hint="Write one row for each task, with an `input`.")
    if suffix in TABLES and _ends_with_total(rows):
        raise InputError(f"{rows[-1].place} is a total of the rows above, not a task", hint="Delete the row.")
    return rows


def _ends_with_total(rows: list[Row]) -> bool:
    """The word alone could be a task, so a column must also add up."""
    last = rows[-1].cells
    if len(rows) < 3 or not any(fold(cell[:20].rstrip(":")) in TOTALS for cell in last.values()):
        return False
    for column, cell in last.items():
        with suppress(ValueError):
            total = sum(float(row.cells[column] or 0) for row in rows[:-1])
            if total and math.isclose(float(cell), total, rel_tol=1e-6):
                return True
    return False


def _decode(name: str, data: bytes) -> str:
    # An encoding is never guessed: a wrong guess would change tasks, and so their splits, without a word.
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"the byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
        raise InputError(f"{name}, line {line}: {problem}", hint=RESAVE) from None
    if "\0" in text[:8]:
        raise InputError(f"{name} is not text in UTF-8, nor in UTF-16 with a byte-order mark", hint=RESAVE)
    return text.replace("\r\n", "\n").replace("\r", "\n")
