"""Rows from JSON Lines and from JSON, which is a list of tasks or an object that holds one such list."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from harnessgit.errors import InputError
from harnessgit.tasks.columns import INPUTS, fold
from harnessgit.tasks.rows import FEWER, MAX_COLUMNS, MAX_DEPTH, Row, short

SHAPE = 'Write each task as an object, such as {"input": "...", "expected": "..."}.'
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"

_SPACE = re.compile(r"[\s\ufeff]*")  # files joined end to end keep their byte-order marks
_SURROGATE = re.compile("[\ud800-\udfff]")
_WRAPPERS = ("tasks", "data", "examples", "rows", "items", "records", "cases", "tests", "samples")


def json_rows(name: str, text: str) -> Iterator[Row]:
    """Reads one task at a time, so that each has its line, and too long a list is refused early."""
    reader = _Reader(name, text)
    if reader.take("["):
        yield from reader.listed_rows()
        if not reader.done:
            raise reader.error("there is more after the list of tasks", SHAPE)
    elif not reader.done and name.lower().endswith(".json") and reader.enter_wrapper():
        yield from reader.listed_rows()
    else:
        while not reader.done:
            yield reader.row()


class _Reader:
    """A position in the text. It always rests on something other than space."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.at, self.line = 0, 1
        self._decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
        self._move(0)

    @property
    def done(self) -> bool:
        return self.at == len(self.text)

    def error(self, problem: str, hint: str | None = None) -> InputError:
        return InputError(f"{self.name}, line {self.line}: {problem}", hint=hint)

    def take(self, mark: str) -> bool:
        if found := self.text.startswith(mark, self.at):
            self._move(self.at + 1)
        return found

    def row(self) -> Row:
        line, cells = self.line, self._value(check=True)
        row = Row(self.name, line, cells)
        if not isinstance(cells, dict):
            raise InputError(f"{row.place}: a task must be a JSON object", hint=SHAPE)
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{row.place}: the task has more than {MAX_COLUMNS} keys", hint=FEWER)
        return row

    def listed_rows(self) -> Iterator[Row]:
        while not self.take("]"):
            yield self.row()
            if not (self.take(",") or self.text.startswith("]", self.at)):
                raise self.error("not valid JSON: a comma or a closing bracket is missing")

    def enter_wrapper(self) -> bool:
        """If the file is like {"version": 1, "tasks": [...]}, move into that list."""
        start = self.at, self.line
        whole = self._value()
        alone = self.done
        self.at, self.line = start
        if not (alone and isinstance(whole, dict)):
            return False
        lists = [key for key, value in whole.items() if isinstance(value, list) and _holds_objects(value)]
        lists = [key for key in lists if fold(key) in _WRAPPERS] or lists
        if not lists or (fold(lists[0]) not in _WRAPPERS and any(fold(key) in INPUTS for key in whole)):
            raise self.error(
                "the file holds one object, and no list of tasks",
                f'{SHAPE} Put them in a list; from pandas, save with orient="records".',
            )
        if len(lists) > 1:
            raise self.error(
                f"both {short(lists[0])} and {short(lists[1])} could be the list of tasks",
                "Put them in one list with a `split` for each task, or in a file for each split.",
            )
        self.take("{")
        while self._value() != lists[0]:
            self.take(":")
            self._value()
            self.take(",")
        return self.take(":") and self.take("[")

    def _value(self, check: bool = False) -> Any:
        try:
            value, end = self._decoder.raw_decode(self.text, self.at)
            if check:
                _check(value, MAX_DEPTH)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{self.name}, line {error.lineno}, column {error.colno}: not valid JSON: "
                + error.msg.removesuffix(" at").removesuffix(" starting"),
                hint=f"{SHAPE} JSON has double quotes, no comments and no comma after a last item.",
            ) from None
        except RecursionError:
            raise self.error(TOO_DEEP) from None
        except ValueError as error:
            raise self.error(str(error).partition(";")[0]) from None
        self._move(end)
        return value

    def _move(self, to: int) -> None:
        space = _SPACE.match(self.text, to)
        end = space.end() if space else to
        self.at, self.line = end, self.line + self.text.count("\n", self.at, end)


def _holds_objects(values: list[Any]) -> bool:
    return bool(values) and isinstance(values[0], dict)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {short(key)} occurs twice in one object")
        found[key] = value
    return found


def _check(value: Any, depth_left: int) -> None:
    """Python reads some values that cannot be written as JSON again, and so cannot reach a harness."""
    if isinstance(value, str):
        if not value.isascii() and (half := _SURROGATE.search(value)):
            raise ValueError(f"{half[0]!a} is half of a character, as left by cutting an emoji in two")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{json.dumps(value)} is not a JSON number, so write null or a string")
    elif isinstance(value, dict | list):
        if not depth_left:
            raise ValueError(TOO_DEEP)
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(item, depth_left - 1)
