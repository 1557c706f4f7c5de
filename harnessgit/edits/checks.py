"""The static checks that a proposal passes before any money is spent on it."""

from collections.abc import Sequence

from harnessgit.edits.interface import broken_entry
from harnessgit.edits.surface import Surface
from harnessgit.edits.syntax import broken_syntax
from harnessgit.records import Change


def check_changes(changes: Sequence[Change], surface: Surface, entry: str | None = None) -> list[str]:
    """What is wrong, from the cheapest stage that finds anything: the surface, syntax, then the interface."""
    return (
        surface.violations(changes)
        or [problem for problem in map(broken_syntax, changes) if problem]
        or (broken_entry(changes, entry) if entry else [])
    )
