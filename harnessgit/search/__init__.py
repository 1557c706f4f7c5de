"""Strategies. A strategy asks for work and never does it: no git, no clock, no global state."""

from harnessgit.config import suggest
from harnessgit.errors import InputError
from harnessgit.search.greedy import greedy
from harnessgit.search.protocol import Measure, Merge, Propose, Request, Result, Search, Steps, Strategy
from harnessgit.search.race import race
from harnessgit.search.thrift import thrift

STRATEGIES: dict[str, Strategy] = {"race": race, "greedy": greedy}

__all__ = [
    "STRATEGIES",
    "Measure",
    "Merge",
    "Propose",
    "Request",
    "Result",
    "Search",
    "Steps",
    "Strategy",
    "strategy_named",
    "thrift",
]


def strategy_named(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InputError(f"there is no strategy named {name!r}", hint=suggest(name, STRATEGIES))
    return STRATEGIES[name]
