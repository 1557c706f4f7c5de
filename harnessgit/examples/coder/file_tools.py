"""The agent's tools. They are few and blunt: there is no search, and a file is only written whole."""

from collections.abc import Callable
from pathlib import Path

from anthropic.types import ToolParam


def list_files(folder: str) -> str:
    return "\n".join(sorted(path.name + "/" * path.is_dir() for path in inside(folder).iterdir()))


def read_file(path: str) -> str:
    return inside(path).read_text(encoding="utf-8")


def write_file(path: str, text: str) -> str:
    inside(path).parent.mkdir(parents=True, exist_ok=True)
    inside(path).write_text(text, encoding="utf-8")
    return "Written."


def inside(path: str) -> Path:
    if not (found := Path(path).resolve()).is_relative_to(Path.cwd()):
        raise ValueError(f"{path} is outside the working folder")
    return found


def tool(name: str, description: str, *texts: str) -> ToolParam:
    properties = {text: {"type": "string"} for text in texts}
    schema: dict[str, object] = {"type": "object", "properties": properties, "required": texts}
    return {"name": name, "description": description, "input_schema": schema}


FUNCTIONS: dict[str, Callable[..., str]] = {
    "list_files": list_files,
    "read_file": read_file,
    "write_file": write_file,
}
TOOLS = [
    tool("list_files", "List a folder.", "folder"),
    tool("read_file", "Read a file.", "path"),
    tool("write_file", "Replace all of a file, or make a new one.", "path", "text"),
]
