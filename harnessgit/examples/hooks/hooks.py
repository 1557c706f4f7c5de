"""The four hooks. Only their bodies may change, and those may not use import, while, try or any I/O.

`context` is a copy, with `goal`, and `history`: each `action` so far with its `feedback`. `notebook` is kept
from hook to hook until the episode ends.
"""

from typing import Any

Notes = dict[str, Any]


def episode_start(context: Notes, notebook: Notes) -> dict[str, str]:
    """May return `skills` and `tool_hints`, which join the system prompt."""
    # EVOLVE-BLOCK-START
    return {}
    # EVOLVE-BLOCK-END


def before_decision(context: Notes, notebook: Notes) -> dict[str, str]:
    """May return a `hint` for the model."""
    # EVOLVE-BLOCK-START
    return {}
    # EVOLVE-BLOCK-END


def before_action(context: Notes, notebook: Notes) -> dict[str, str]:
    """The context has the `action`. May return `block` (why), `rewrite` (another), or `force` (the next)."""
    # EVOLVE-BLOCK-START
    return {}
    # EVOLVE-BLOCK-END


def after_feedback(context: Notes, notebook: Notes) -> dict[str, str]:
    """The context has the `action` and its `feedback`. May return a `hint`, or `force` the next action."""
    # EVOLVE-BLOCK-START
    return {}
    # EVOLVE-BLOCK-END
