"""Rows from CSV and TSV, as spreadsheets save them and as people type them."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from harnessgit.errors import InputError
from harnessgit.tasks.columns import RESERVED, fold
from harnessgit.tasks.rows import FEWER, MAX_BYTES, MAX_COLUMNS, Row, short

SEPARATORS = ",\t;|"
TOP = 30  # the header is among so many first rows that are not empty
MAX_CELLS = 2_000_000
MAX_RECORDS, MAX_WIDTH = 2_000_000, 20_000  # with the empty rows and columns of a whole Excel sheet
QUOTING = 'Put a cell in double quotes if it holds the separator or a quote, and write each " inside as "".'


class _Record(NamedTuple):
    line: int
    cells: list[str]  # up to the last that is not empty
    width: int  # with the empty ones
    after_gap: bool  # an empty row is above it


def table_rows(name: str, text: str, separator: str, likely_columns: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    separators = separator + SEPARATORS.replace(separator, "")
    if declared := re.match(r'"?sep=(.)"?[,;\t ]*$', text, re.IGNORECASE | re.MULTILINE):
        if declared[1] not in SEPARATORS:
            raise InputError(f"{name}, line 1: {declared[1]!r} cannot be the separator", hint="Use commas.")
        separators, text = declared[1], text[declared.end() :]

    names = {fold(column) for column in (*likely_columns, *RESERVED)}
    separator, skip = _find_header(name, text[:1_000_000], separators, names)
    records = islice(_records(name, text, separator, strict=True), skip, None)
    if not (header := next(records, None)):
        return
    columns = _columns(name, header)
    wider, as_wide = None, None
    for number, record in enumerate(records):
        if number * len(header.cells) >= MAX_CELLS:
            raise InputError(f"{name} has more than {MAX_CELLS:,} cells", hint=FEWER)
        if record.cells == header.cells:  # files joined end to end repeat it
            continue
        yield _row(name, record, columns, len(header.cells))
        if record.width > header.width:
            wider = wider or record
        elif record.width == header.width:
            as_wide = record
        # Some exports end every row with a separator. In only some rows, one may have shifted the cells.
        if wider and as_wide:
            raise InputError(
                f"{name}, line {wider.line}: {wider.width} cells, where the header has {header.width}",
                hint=QUOTING,
            )


def _records(name: str, text: str, separator: str, *, strict: bool) -> Iterator[_Record]:
    lines = (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line, after_gap = 1, False
    try:
        for number, raw in enumerate(reader):
            if number > MAX_RECORDS:
                raise InputError(f"{name} has more than {MAX_RECORDS:,} rows", hint="Delete the empty ones.")
            if len(raw) > MAX_WIDTH:
                raise InputError(f"{name}, line {line}: more than {MAX_COLUMNS} columns", hint=FEWER)
            if filled := bool("".join(raw).strip()):
                # Spaces around one line are slips. In a cell of several lines they may be indentation.
                cells = [cell if "\n" in cell else cell.strip().lstrip("\ufeff") for cell in raw]
                while cells and not cells[-1]:
                    cells.pop()
                yield _Record(line, cells, len(raw), after_gap)
            line, after_gap = reader.line_num + 1, not filled
    except csv.Error as error:
        problem = "a quote is never closed" if "end of data" in str(error) else "text follows a closing quote"
        raise InputError(f"{name}, line {line}: {problem}", hint=QUOTING) from None


def _find_header(name: str, text: str, separators: str, names: set[str]) -> tuple[str, int]:
    """The separator, and the rows above the header.

    The header is the row with the most known names, or else the first that the rows under it fit.
    """
    best, choice = (-1, -1.0, False), (separators[0], 0)
    for separator in separators:
        records: list[_Record] = []
        with suppress(InputError):  # reported when the file is read in earnest
            records.extend(islice(_records(name, text, separator, strict=False), 2 * TOP))
        for index, record in enumerate(records[:TOP]):
            known = len(names.intersection(fold(cell) for cell in record.cells if len(cell) < 200))
            # What is above must not look like tasks, or they would be lost without a word.
            under_title = all(_filled(above) < _filled(record) for above in records[:index])
            if not (under_title or (known and record.after_gap) or (known > 1 and index == 1)):
                continue
            several = _filled(record) > 1
            if not several and separator != separators[0]:
                continue  # a lone name is no sign of another separator
            below = records[index + 1 :]
            fit = sum(len(row.cells) <= len(record.cells) <= row.width for row in below) / max(len(below), 1)
            if (rank := (known, fit if several or known else 0.5, several)) > best:
                best, choice = rank, (separator, index)
    return choice


def _filled(record: _Record) -> int:
    return len(record.cells) - record.cells.count("")


def _columns(name: str, header: _Record) -> dict[str, int]:
    """Each name, and which cell of a row it stands for."""
    if len(header.cells) > MAX_COLUMNS:
        raise InputError(f"{name}, line {header.line}: more than {MAX_COLUMNS} columns", hint=FEWER)
    columns = {}
    for index, cell in enumerate(header.cells):
        if (column := " ".join(cell.split())) in columns:
            raise InputError(
                f"{name}, line {header.line}: two columns are named {short(column)}",
                hint="Rename one. If that row is a task, add a header above it, such as `input,expected`.",
            )
        if column:
            columns[column] = index
    return columns


def _row(name: str, record: _Record, columns: dict[str, int], width: int) -> Row:
    cells = record.cells + [""] * (width - len(record.cells))
    row = Row(name, record.line, {column: cells[index] for column, index in columns.items()})
    if record.width == 1 < len(columns):
        raise InputError(
            f"{row.place}: one cell, {short(cells[0])}, where the header has {len(columns)}",
            hint="Delete it if it is a note. Put a cell in double quotes if it has several lines.",
        )
    if len(cells) > len(columns):
        named = set(columns.values())
        for index, cell in enumerate(cells):
            # pandas and R number the rows in a first column that has no name.
            if cell and index not in named and not (index == 0 and cell.isdecimal()):
                raise InputError(
                    f"{row.place}: {short(cell)} is in column {index + 1}, which has no name",
                    hint=f"Name it in the header. {QUOTING}",
                )
    return row
