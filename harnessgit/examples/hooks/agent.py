"""A Claude agent that does chores in a kitchen. Its loop is fixed, and calls the hooks at four points."""

from pathlib import Path
from typing import Any

import anthropic
from anthropic.types import MessageParam

import lifecycle
from kitchen import ACTIONS, PLACES, Kitchen

MODEL = "claude-haiku-4-5"
MAX_ACTIONS = 20
PROMPT = f"You are in a kitchen, with {', '.join(PLACES)}. Reply with one action and nothing else: {ACTIONS}."
HOOKS = lifecycle.load(Path(__file__).with_name("hooks.py").read_text(encoding="utf-8"))


def solve(task: dict[str, Any]) -> str:
    kitchen = Kitchen(task)
    episode = lifecycle.Episode(HOOKS, kitchen.goal)
    system = "\n".join([PROMPT, *episode.start()])
    messages: list[MessageParam] = []
    news = [kitchen.goal, kitchen.view()]
    with anthropic.Anthropic() as client:
        for _ in range(MAX_ACTIONS):
            if not (action := episode.forced()):
                messages.append({"role": "user", "content": "\n".join([*news, episode.hint()]).strip()})
                reply = client.messages.create(model=MODEL, max_tokens=50, system=system, messages=messages)
                action = "".join(block.text for block in reply.content if block.type == "text").strip()
                messages.append({"role": "assistant", "content": action or "(nothing)"})
                news = []
            news.append(episode.act(action, kitchen.perform))
            if kitchen.is_done:
                return "done"
    return "not done"
