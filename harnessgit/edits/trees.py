"""Syntax trees from Python's own parser and from tree-sitter, within limits that keep both from crashing."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from harnessgit.edits.text import line_number, readable

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_DEPTH = 100
MAX_YAML_LINES = 32_000  # the grammar counts lines in 16 bits
TOO_DEEP = "nested too deeply"

_TITLES = {"yaml": "YAML", "javascript": "JavaScript", "typescript": "TypeScript", "tsx": "TSX"}

# A symbol's names from the outside in, its kind, and its span in bytes.
Span = tuple[tuple[str, ...], str, int, int]


class ParseError(Exception):
    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line

    def at(self, path: str) -> str:
        return f"{path}:{self.line}: {self}" if self.line else f"{path}: {self}"


def parse_python(data: bytes) -> ast.Module:
    """Compiles it too, since only that finds slips such as a `return` outside a function. Nothing is run."""
    # By a filter on the name, since catch_warnings is not safe with threads.
    warnings.filterwarnings("ignore", module="<candidate>")
    try:
        compile(data, "<candidate>", "exec", dont_inherit=True)
        return ast.parse(data, "<candidate>")
    except SyntaxError as error:
        raise ParseError(f"not valid Python: {error.msg}", error.lineno) from None
    except ValueError as error:
        raise ParseError(f"not valid Python: {error}") from None
    except (RecursionError, MemoryError):
        raise ParseError(TOO_DEEP) from None


@cache
def _grammar(language: str) -> "Language":
    from tree_sitter import Language

    if language in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{language}")())
    return Language(import_module(f"tree_sitter_{language}").language())


def parse_tree(language: str, data: bytes) -> "Node":
    from tree_sitter import Parser

    if language == "yaml" and data.count(b"\n") > MAX_YAML_LINES:
        raise ParseError(f"longer than the limit of {MAX_YAML_LINES:,} lines")
    if language in ("markdown", "yaml"):
        _check_block_depth(data)
    # The Markdown grammar misreads a last heading that has no line ending.
    source = readable(data) + (b"\n" if language == "markdown" else b"")
    return Parser(_grammar(language)).parse(source).root_node


def parse_sound_tree(language: str, data: bytes) -> "Node":
    """As `parse_tree`, but an error in the file is raised and not read around."""
    node = parse_tree(language, data)
    if not node.has_error:
        return node
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    # The YAML grammar stops at its first error, and wraps all that it has read so far.
    offset = node.children[-1].end_byte if language == "yaml" and node.children else node.start_byte
    missing = f": {node.type!r} is missing" if node.is_missing else ""
    raise ParseError(f"not valid {_TITLES[language]}{missing}", line_number(data, offset))


def _check_block_depth(data: bytes) -> None:
    """These two grammars keep their open blocks in a buffer of fixed size, and overrun it."""
    columns: list[int] = []
    for line in re.finditer(
        rb"(?:^|(?<=\r))(?:[ \t]*(?:>|(?:[-+*?:]|\d+[.)])(?=[ \t])))*[ \t]*(?=\S)", data, re.M
    ):
        prefix = line[0].expandtabs(4)
        starts = [*(mark.start() for mark in re.finditer(rb"[^\s\d]", prefix)), len(prefix)]
        columns = [column for column in columns if column < starts[0]] + starts
        if len(columns) > MAX_DEPTH:
            raise ParseError(TOO_DEEP, line_number(data, line.start()))


def walk(root: "Node") -> Iterator["Node"]:
    """Every node in order, without recursion."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def text_of(node: "Node | None") -> str:
    return node.text.decode() if node and node.text else ""
