"""Results as CSV and as JUnit XML."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from harnessgit.records import Trace, as_text

COLUMNS = ("task", "split", "repeat", "state", "score", "seconds", "usd")
TEXTS = ("input", "expected", "output", "feedback", "error")
NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+")


class Result(NamedTuple):
    trace: Trace
    split: str | None
    repeat: int
    usd: float | None


def csv_lines(candidate: str, results: Iterable[Result]) -> Iterator[str]:
    yield _csv_line(["candidate", *COLUMNS, *TEXTS])
    for trace, split, repeat, usd in results:
        facts = [trace.task, split, repeat, trace.state, trace.score, round(trace.seconds, 6), usd]
        yield _csv_line([candidate, *facts, *(getattr(trace, name) for name in TEXTS)])


def _csv_line(cells: list[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow("" if cell is None else _inert(as_text(cell)) for cell in cells)
    return line.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula."""
    return f"'{cell}" if FORMULA.match(cell) and not PLAIN_NUMBER.fullmatch(cell) else cell


def junit_text(candidate: str, results: Iterable[Result], top: float) -> str:
    """A trial passes with the `top` score. One with no score is skipped, since it says nothing."""
    suite = ElementTree.Element("testsuite", name=_legal(candidate))
    for trace, split, repeat, _ in results:
        name = _legal(trace.task + f" (repeat {repeat})" * bool(repeat))
        about = {"classname": split or "imported", "name": name, "time": f"{trace.seconds:.3f}"}
        case = ElementTree.SubElement(suite, "testcase", about)
        if trace.score is not None:
            properties = ElementTree.SubElement(case, "properties")
            ElementTree.SubElement(properties, "property", name="score", value=f"{trace.score:g}")
        if trace.score is None or trace.state == "failed" or trace.score < top:
            tag = "error" if trace.state == "failed" else "skipped" if trace.score is None else "failure"
            message = "no score" if trace.score is None else f"score {trace.score:g}"
            ElementTree.SubElement(case, tag, message=message).text = _legal(trace.error or trace.feedback)
        if trace.output is not None:
            ElementTree.SubElement(case, "system-out").text = _legal(as_text(trace.output))
    suite.set("tests", str(len(suite)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"*/{tag}"))))
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(suites, encoding="unicode")}\n'


def _legal(text: str) -> str:
    return NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)
