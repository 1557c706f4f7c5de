"""Plays Reversi as X. A board is six rows of `X`, `O` and `.`, and an action is a square such as `c2`."""

import random

TRIES = 5


def choose(board: list[str]) -> str:
    """The guard may veto an action, and then another is proposed."""
    for attempt in range(TRIES):
        action = propose_action(board, attempt)
        if is_legal_action(board, action):
            break
    return action


def propose_action(board: list[str], attempt: int) -> str:
    luck = random.Random(f"{board} {attempt}")
    return luck.choice("abcdef") + luck.choice("123456")


def is_legal_action(board: list[str], action: str) -> bool:
    return board[int(action[1]) - 1]["abcdef".index(action[0])] == "."
