"""Patches, symbols, the edit surface and the static checks. Nothing here runs a candidate's code."""

from harnessgit.edits.checks import check_changes
from harnessgit.edits.diffs import render_diff
from harnessgit.edits.folder import folder_reader, write_changes
from harnessgit.edits.operations import (
    Create,
    Delete,
    DeleteSymbol,
    Diff,
    EditError,
    InsertSymbol,
    Operation,
    Read,
    Replace,
    ReplaceSymbol,
)
from harnessgit.edits.outline import Symbol, symbols
from harnessgit.edits.patch import apply_patch
from harnessgit.edits.paths import escape_glob, matcher
from harnessgit.edits.surface import Surface

__all__ = [
    "Create",
    "Delete",
    "DeleteSymbol",
    "Diff",
    "EditError",
    "InsertSymbol",
    "Operation",
    "Read",
    "Replace",
    "ReplaceSymbol",
    "Surface",
    "Symbol",
    "apply_patch",
    "check_changes",
    "escape_glob",
    "folder_reader",
    "matcher",
    "render_diff",
    "symbols",
    "write_changes",
]
