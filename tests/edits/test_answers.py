"""A visible copy of the hidden tasks is found in any format, and what only resembles one is not."""

import csv
import io
import json
import textwrap

import pytest

from harnessgit.edits import AnswerFinder
from tests.edits.helpers import task

ROWS = [(f'Which "pier" does ferry {n} leave from,\non Zoë\'s route?', f"Pier {n * 7}") for n in range(100)]
FINDER = AnswerFinder([task(*row) for row in ROWS])


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        as_csv(ROWS).encode(),
        as_csv(ROWS).encode("utf-8-sig"),
        as_csv(ROWS).encode("utf-16"),
        json.dumps(ROWS).encode(),
        json.dumps({"log": json.dumps(ROWS)}).encode(),
        repr(ROWS).encode(),
        textwrap.fill(" ".join(f"Q: {q} A: {a}" for q, a in ROWS).upper(), 30).encode(),
    ],
    ids=["csv", "bom", "utf-16", "json", "json in json", "python", "prose"],
)
def test_a_copy_is_found_in_any_format(data):
    assert FINDER.count(data) == 100
    assert FINDER.holds_answers(data)


@pytest.mark.parametrize(("total", "many"), [(3, 3), (20, 5), (100, 10)])
def test_a_few_shared_examples_are_not_many(total, many):
    finder = AnswerFinder([task(*row) for row in ROWS[:total]])
    assert not finder.holds_answers(as_csv(ROWS[: many - 1] * 50).encode())
    assert finder.holds_answers(as_csv(ROWS[:many]).encode())


def test_a_knowledge_base_is_not_a_copy():
    facts = [
        f"Ferry {n} has sailed since {1900 + n}, and each morning it leaves from pier {n * 7}."
        for n in range(100)
    ]
    assert FINDER.count("\n".join(facts).encode()) == 0
    for inputs in (
        [{"context": fact, "question": f"Ferry {n}'s pier?"} for n, fact in enumerate(facts)],
        [f"{fact} From where?" for fact in facts],
    ):
        finder = AnswerFinder([task(value, n * 7) for n, value in enumerate(inputs)])
        assert finder.count("\n".join(facts).encode()) == 0
        assert finder.count(json.dumps(inputs).encode()) == 100


@pytest.mark.parametrize(
    "rows",
    [
        [(f"word{n}", f"mot{n}") for n in range(40)],
        [(f"{n} + 3", n + 3) for n in range(40)],
        [({"a": a, "b": b}, f"{a}x{b}") for a in range(8) for b in range(5)],
    ],
    ids=["words", "sums", "fields"],
)
def test_short_inputs_count_only_beside_their_answers(rows):
    finder = AnswerFinder([task(*row) for row in rows])
    assert finder.holds_answers(json.dumps(rows).encode())
    assert finder.holds_answers(
        as_csv([*q.values(), a] if isinstance(q, dict) else [q, a] for q, a in rows).encode()
    )
    assert not finder.holds_answers("\n\n".join(f"{q}\n{'filler ' * 12}" for q, _ in rows).encode())


def test_inputs_that_differ_in_a_few_words_of_a_template_are_each_found():
    rows = [(f"What is {a} plus {b}? " + "Think with care. " * 9, a + b) for a in range(7) for b in range(7)]
    assert AnswerFinder([task(*row) for row in rows]).count(as_csv(rows).encode()) == 49


def test_a_list_of_numbers_is_no_copy_of_numeric_tasks():
    finder = AnswerFinder([task(n, n + 1) for n in range(50)])
    assert not finder.holds_answers(json.dumps(list(range(300))).encode())
    assert finder.count(as_csv((n, n + 1) for n in range(50)).encode()) == 50


def test_nothing_is_found_in_nothing():
    assert not FINDER.holds_answers(b"")
    assert not FINDER.holds_answers(bytes(range(256)) * 100)
    assert not AnswerFinder([]).holds_answers(b"text")
