"""What the agent can look up in shop.json."""

import json
from pathlib import Path
from typing import Any

from anthropic.types import ToolParam

PAGE_SIZE = 10

SHOP = json.loads((Path(__file__).parent / "shop.json").read_bytes())

TOOLS: list[ToolParam] = [
    {
        "name": "look_up",
        "description": "One order, customer or product, by its id.",
        "input_schema": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    },
    {
        "name": "browse",
        "description": "One page of a table. Pages count from 1.",
        "input_schema": {
            "type": "object",
            "properties": {
                "table": {"type": "string", "enum": ["orders", "customers", "products"]},
                "page": {"type": "integer"},
            },
            "required": ["table"],
        },
    },
    {
        "name": "read_policy",
        "description": "One of the shop's policies.",
        "input_schema": {
            "type": "object",
            "properties": {"topic": {"type": "string", "enum": list(SHOP["policies"])}},
            "required": ["topic"],
        },
    },
]


def look_up(id: str) -> Any:
    return (SHOP["orders"] | SHOP["customers"] | SHOP["products"])[id]


def browse(table: str, page: int = 1) -> Any:
    rows = list(SHOP[table].items())
    end = max(page, 1) * PAGE_SIZE
    return {"rows": dict(rows[end - PAGE_SIZE : end]), "more": end < len(rows)}


def read_policy(topic: str) -> Any:
    return SHOP["policies"][topic]


def call(name: str, arguments: dict[str, Any]) -> str:
    """Raises KeyError or TypeError for an unknown tool or id, or for wrong arguments."""
    functions: dict[str, Any] = {"look_up": look_up, "browse": browse, "read_policy": read_policy}
    return json.dumps(functions[name](**arguments))
