"""Takes sealed tasks out of text that quotes them.

No sealed trace is ever read. But a proposer or a harness that nothing confined may have copied the tasks
file into an edit or a log, and the page must not pass that on.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from harnessgit.config import parse_config
from harnessgit.errors import HarnessgitError
from harnessgit.events import Started
from harnessgit.project.pins import Pins
from harnessgit.records import Task
from harnessgit.store import Repo

MASK = "[sealed]"
WORD = re.compile(r"\w+")


class Mask:
    def __init__(self, tasks: Sequence[Task]) -> None:
        phrases = {
            line for task in tasks if task.split == "test" for line in _lines(task) if _is_telling(line)
        }
        # Each is filed under its rarest word, so that a text is searched only for the few that it may hold.
        uses = Counter(word for phrase in phrases for word in WORD.findall(phrase))
        self._by_word: dict[str, set[str]] = defaultdict(set)
        for phrase in phrases:
            self._by_word[min(WORD.findall(phrase), key=uses.__getitem__)].add(phrase)
        # What dev and val tasks say too is no secret.
        self._open: set[str] = set()
        lines = {line for task in tasks if task.split != "test" for line in _lines(task)}
        self._open = {phrase for line in lines for phrase in self._found(line)}

    @classmethod
    def of(cls, repo: Repo, started: Started) -> "Mask | None":
        """None where this clone lacks the campaign's tasks."""
        try:
            pins = Pins.stored(repo.snapshot(started.pins))
        except HarnessgitError:
            return None
        return cls(pins.load_tasks(parse_config(pins.config)))

    def __call__(self, text: str) -> str:
        for phrase in sorted(self._found(text), key=len, reverse=True):
            text = _whole(phrase).sub(MASK, text)
        return text

    def _found(self, text: str) -> Iterator[str]:
        for word in self._by_word.keys() & WORD.findall(text.replace("\\n", " ")):
            for phrase in self._by_word[word] - self._open:
                if phrase in text and _whole(phrase).search(text):
                    yield phrase


def _whole(phrase: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?<!\w)|(?<=\\n)){re.escape(phrase)}(?!\w)")


def _lines(value: Any) -> Iterator[str]:
    """Line by line, since a diff puts a sign before each."""
    match value:
        case Task():
            yield from _lines([value.id, value.input, value.expected])
        case dict():
            yield from _lines(list(value.values()))
        case list():
            for item in value:
                yield from _lines(item)
        case str():
            yield from map(str.strip, value.splitlines())


def _is_telling(line: str) -> bool:
    """Short words and plain numbers turn up by chance."""
    has_letter, has_digit = re.search(r"[^\W\d]", line), re.search(r"\d", line)
    return bool(has_letter) and len(line) >= (5 if has_digit else 16)
