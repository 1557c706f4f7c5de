"""The game player, improved by a scripted model through the real tools."""

import json

import pytest

from tests.support.model_server import ModelServer, Reply
from tests.support.repos import Folder

pytestmark = pytest.mark.slow

GUARD = """\
def is_legal_action(board: list[str], action: str) -> bool:
    row, column = int(action[1]) - 1, "abcdef".index(action[0])
    for down, right in [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]:
        steps = [(row + n * down, column + n * right) for n in range(1, 6)]
        line = "".join(board[r][c] for r, c in steps if 0 <= r < 6 and 0 <= c < 6)
        if board[row][column] == "." and line.startswith("O") and line.lstrip("O").startswith("X"):
            return True
    return False
"""
PROPOSAL = """\
def propose_action(board: list[str], attempt: int) -> str:
    return next(c + r for c in "afcdbe" for r in "163425" if is_legal_action(board, c + r))
"""


def rewriting(name, source):
    return "edit_symbol", {"path": "player.py", "symbol": name, "action": "replace", "text": source}


def finishing(summary):
    return "finish", {"summary": summary, "reason": "It broke the rules."}


@pytest.fixture
def game(tmp_path):
    Folder(tmp_path).run("demo", "game", "--output", "game")
    return Folder(tmp_path / "game")


def test_the_guard_is_refined_until_every_action_is_legal(game):
    def model(request):
        if "tools" not in request.body:
            return "A move must enclose the other side's pieces."
        if "so leave it alone" in request.prompt:
            return Reply(tools=[rewriting("propose_action", PROPOSAL), finishing("Propose only legal moves")])
        guard = f"{GUARD}    # try {len(server.requests)}\n"
        return Reply(tools=[rewriting("is_legal_action", guard), finishing("Teach the guard the rules")])

    with ModelServer(model) as server:
        game.env = server.env
        result = game.json("evolve", "--seed", 1)
    assert (result["verdict"], result["stopped"]) == ("improved", "legal")
    assert result["best"]["summary"] == "Propose only legal moves"
    assert "must enclose the other side's pieces" in server.requests[1].prompt


def test_a_model_picks_its_own_parent_and_reviews_its_design_twice(game):
    done = finishing("A design")
    first, review = Reply(tools=[rewriting("is_legal_action", GUARD), done]), Reply(tools=[done])
    second = Reply(tools=[("start_from", {"candidate": 1}), rewriting("propose_action", PROPOSAL), done])
    with ModelServer([first, review, review, second, review]) as server:
        game.env = server.env
        result = game.json("evolve", "--strategy", "adas", "--candidates", 2)
    assert "You are editing candidate 0" in server.requests[3].prompt
    reviews = [json.dumps(request.messages).count("Not final yet") for request in server.requests]
    assert reviews == [0, 1, 2] * 2
    assert game.json("log")[2]["parents"] == [f"{result['campaign']}/1"]
    assert result["verdict"] == "improved"
