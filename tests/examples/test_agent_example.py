import importlib
import json
import sys

import pytest

from tests.examples.shop_answers import ANSWERS, FOLDER, spell
from tests.support.model_server import ModelServer, Reply


@pytest.fixture
def solve(monkeypatch):
    """Runs the agent on a script of replies. Returns its answer and its requests."""
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def solve(script):
        with ModelServer(script) as server:
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return importlib.import_module("agent").solve("A question"), server.requests

    yield solve
    for name in ("agent", "tools"):
        sys.modules.pop(name, None)


def results(request):
    return request.messages[-1]["content"]


def test_every_expected_answer_follows_from_the_shops_data():
    tasks = [json.loads(line) for line in (FOLDER / "tasks.jsonl").read_bytes().splitlines()]
    assert {task["id"]: task["expected"] for task in tasks} == {
        name: spell(answer) for name, answer in ANSWERS.items()
    }


def test_the_agent_runs_tools_and_returns_the_last_lines_answer(solve):
    calls = [("look_up", {"id": "T4"}), ("read_policy", {"topic": "discounts"})]
    answer, requests = solve([Reply(tools=calls), "It is 24.50 a tin.\n\n**Answer: 24.50**"])
    product, policy = (json.loads(result["content"]) for result in results(requests[1]))
    assert (answer, product["name"]) == ("24.50", "Matcha")
    assert "10%" in policy
    assert "tea shop" in requests[0].system


def test_browsing_reaches_every_order(solve):
    calls = [("browse", {"table": "orders", "page": page}) for page in range(1, 8)]
    _, requests = solve([Reply(tools=calls), "Answer: 70"])
    pages = [json.loads(result["content"]) for result in results(requests[1])]
    assert [page["more"] for page in pages] == [True] * 6 + [False]
    assert len({name for page in pages for name in page["rows"]}) == 70


def test_a_wrong_tool_call_goes_back_to_the_model(solve):
    calls = [("look_up", {"id": "O999"}), ("look_up", {}), ("guess", {})]
    answer, requests = solve([Reply(tools=calls), "Answer: no"])
    assert [result["is_error"] for result in results(requests[1])] == [True] * 3
    assert answer == "no"


def test_the_loop_ends_although_the_model_never_answers(solve):
    answer, requests = solve(Reply(tools=[("look_up", {"id": "T1"})]))
    assert (answer, len(requests)) == ("", 8)
