"""The tools that a model proposer is offered. Their docstrings are what the model reads."""

import inspect
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

Positive = Annotated[int, Meta(ge=1)]
Schema = tuple[str, str, dict[str, Any]]  # a tool's name, description and JSON schema


class Tool(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class ListFiles(Tool, frozen=True):
    """List the files under a folder, with their sizes and whether you may edit them."""

    path: str = "."


class Read(Tool, frozen=True):
    """Read a file from a line and column on.

    Each line starts with its number and a tab, which are not in the file.
    """

    path: str
    line: Positive = 1
    lines: Positive = 500
    column: Positive = 1


class Search(Tool, frozen=True):
    """Find the lines that match a Python regular expression, in a file or under a folder.

    `(?i)` ignores case.
    """

    pattern: str
    path: str = "."


class Outline(Tool, frozen=True):
    """List a file's symbols with their lines: for Python, TypeScript, JavaScript, Markdown and YAML."""

    path: str


class ReplaceText(Tool, frozen=True):
    """Replace `old`, which must occur exactly once in the file, with `new`."""

    path: str
    old: str
    new: str


class EditSymbol(Tool, frozen=True):
    """Replace or delete a symbol that `outline` names, or insert one beside it.

    `text` is a whole symbol, with its decorators and first line, its heading or its key.
    """

    path: str
    symbol: str
    action: Literal["replace", "insert_before", "insert_after", "delete"]
    text: str = ""


class WriteFile(Tool, frozen=True):
    """Create a file, or replace all of one."""

    path: str
    text: str


class DeleteFile(Tool, frozen=True):
    """Delete a file."""

    path: str


class Revert(Tool, frozen=True):
    """Undo all your changes to a file."""

    path: str


class Check(Tool, frozen=True):
    """Show your changes so far as a diff, and what the static checks find wrong with them."""


class StartFrom(Tool, frozen=True):
    """Make an earlier candidate your parent. The folder becomes its files, and your changes are lost."""

    candidate: Annotated[int, Meta(ge=0)]


class Finish(Tool, frozen=True):
    """Hand in the edit.

    `summary` is one short imperative line, like a commit's subject. `reason` gives the cause that you
    found, and why the edit should help.
    """

    summary: Annotated[str, Meta(min_length=1)]
    reason: str


TOOLS: dict[str, type[Tool]] = {
    "list_files": ListFiles,
    "read": Read,
    "search": Search,
    "outline": Outline,
    "replace_text": ReplaceText,
    "edit_symbol": EditSymbol,
    "write_file": WriteFile,
    "delete_file": DeleteFile,
    "revert": Revert,
    "check": Check,
    "start_from": StartFrom,
    "finish": Finish,
}


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Any  # the text as it came, if it is not JSON


@dataclass(frozen=True)
class ToolResult:
    id: str
    text: str
    failed: bool = False


@cache
def schemas(any_parent: bool) -> list[Schema]:
    _, components = msgspec.json.schema_components(list(TOOLS.values()))
    found = []
    for name, tool in TOOLS.items():
        if tool is StartFrom and not any_parent:
            continue
        schema = {key: components[tool.__name__][key] for key in ("type", "properties", "required")}
        found.append((name, " ".join((inspect.getdoc(tool) or "").split()), schema))
    return found
