"""Strategies. A strategy asks for work and never does it: no git, no clock, no global state."""

from harnessgit.records import Change, File
from harnessgit.search import blocks
from harnessgit.search.protocol import Reader, Search, Strategy
from harnessgit.search.requests import (
    Adopt,
    Ask,
    Embed,
    Measure,
    Merge,
    Propose,
    Request,
    Result,
    Rule,
    Start,
    Steps,
    Write,
)

__all__ = [
    "Adopt",
    "Ask",
    "Change",
    "Embed",
    "File",
    "Measure",
    "Merge",
    "Propose",
    "Reader",
    "Request",
    "Result",
    "Rule",
    "Search",
    "Start",
    "Steps",
    "Strategy",
    "Write",
    "blocks",
]
