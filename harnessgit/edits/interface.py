"""Whether the harness's entry can still be called with one argument. What only running can tell passes."""

import ast
from collections.abc import Iterator, Sequence

from harnessgit.edits.trees import ParseError, parse_python
from harnessgit.records import Change

_UNDEFINED = "is no longer defined"
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def broken_entry(changes: Sequence[Change], entry: str) -> list[str]:
    module, _, name = entry.partition(":")
    stem = module.removeprefix("./").removesuffix(".py")
    if not module.endswith(".py"):
        stem = stem.replace(".", "/")
    paths = {f"{root}{stem}{ending}" for root in ("", "src/") for ending in (".py", "/__init__.py")}
    changed = [change for change in changes if change.path in paths]
    moved = any(change.before is None for change in changed)  # as from agent.py to agent/__init__.py
    problems = []
    for path, before, after in changed:
        if before and _problem(before.data, name):
            continue  # it is bound in some way that cannot be seen from here
        if after and (problem := _problem(after.data, name)):
            problems.append(f"{path}: the entry {entry} {problem}")
        elif not after and not moved:
            problems.append(f"{path}: the entry {entry} {_UNDEFINED}, since its file is deleted")
    return problems


def _problem(data: bytes, name: str) -> str | None:
    try:
        module = parse_python(data)
    except ParseError:
        return None
    first, *attributes = name.split(".")
    node = _binding(module, first)
    instance = False
    for attribute in attributes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            node, instance = _binding(module, node.func.id) or node, True
        if not isinstance(node, ast.ClassDef):
            return None if node else _UNDEFINED
        holder, node = node, _binding(node, attribute)
        if node is None:
            set_later = any(
                isinstance(other, ast.Attribute)
                and other.attr == attribute
                and isinstance(other.ctx, ast.Store)
                for other in ast.walk(module)
            )
            return None if holder.bases or holder.decorator_list or set_later else _UNDEFINED
    return _call_problem(node, instance) if node else _UNDEFINED


def _call_problem(node: ast.AST, instance: bool) -> str | None:
    if isinstance(node, ast.Constant | ast.JoinedStr | ast.List | ast.Tuple | ast.Set | ast.Dict):
        return "is no longer a function"
    if not isinstance(node, _Function | ast.Lambda):
        return None
    decorators = {getattr(decorator, "id", "") for decorator in getattr(node, "decorator_list", ())}
    if decorators - {"staticmethod", "classmethod"}:
        return None  # a decorator can change what a function takes
    given = 1 + ("classmethod" in decorators or (instance and not decorators))
    takes = node.args
    places = len(takes.posonlyargs) + len(takes.args)
    if (
        places - len(takes.defaults) > given
        or (places < given and not takes.vararg)
        or None in takes.kw_defaults
    ):
        return f"(line {node.lineno}) can no longer be called with one argument, the task's input"
    return None


def _binding(scope: ast.Module | ast.ClassDef, name: str) -> ast.AST | None:
    """What a name is last bound to. For a binding that cannot be followed, the statement that makes it."""
    found: ast.AST | None = None
    for node, direct in _own_nodes(scope):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if node.name == name:
                found = node if direct else ast.Pass()
            case (
                ast.Assign(targets=[ast.Name(id=target)], value=value)
                | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
            ) if target == name:
                found = value if direct else node
            case ast.Delete(targets=[ast.Name(id=target)]) if target == name and direct:
                found = None
            case ast.alias() if name == (node.asname or node.name.partition(".")[0]):
                found = node
            case ast.alias(name="*") | ast.FunctionDef(name="__getattr__"):
                found = found or ast.Pass()
            case ast.Name(id=target, ctx=ast.Store()) if target == name:
                found = node
    return found


def _own_nodes(scope: ast.Module | ast.ClassDef) -> Iterator[tuple[ast.AST, bool]]:
    """A scope's nodes, each statement after its parts, and whether each is sure to run."""
    for statement in scope.body:
        inner, stack = [], list[ast.AST]([statement])
        while stack:
            inner.append(node := stack.pop())
            if not isinstance(node, _Function | ast.ClassDef | ast.Lambda):
                stack += ast.iter_child_nodes(node)
        yield from ((node, node is statement) for node in reversed(inner))
