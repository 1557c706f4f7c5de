"""The grader. It compares syntax trees and runs nothing, so no agent's code runs outside a sandbox."""

import ast
import re
from pathlib import Path


def score(expected: list[list[str]], folder: str) -> tuple[bool, str]:
    """`expected` lists the substitutions that make the change."""
    wrong = []
    for original in sorted(Path(__file__).parent.glob("project/*.py")):
        wanted = original.read_text(encoding="utf-8")
        for pattern, replacement in expected:
            wanted = re.sub(pattern, replacement, wanted)
        if tree(Path(folder, "project", original.name)) != ast.dump(ast.parse(wanted)):
            wrong.append(f"project/{original.name}")
    return not wrong, f"Not as asked: {', '.join(wrong)}" if wrong else ""


def tree(path: Path) -> str | None:
    try:
        return ast.dump(ast.parse(path.read_bytes())) if path.is_file() and not path.is_symlink() else None
    except (SyntaxError, ValueError, RecursionError):
        return None
