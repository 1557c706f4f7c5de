"""Which paths an edit may name, and how globs match them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from harnessgit.edits.operations import EditError
from harnessgit.errors import InputError

MAX_PATH_CHARACTERS = 1024

LANGUAGES = {
    suffix: language
    for language, suffixes in {
        "python": ".py .pyi",
        "typescript": ".ts .mts .cts",
        "tsx": ".tsx",
        "javascript": ".js .jsx .mjs .cjs",
        "markdown": ".md .markdown .mdx .mdc",
        "yaml": ".yaml .yml",
        "json": ".json",
        "jsonl": ".jsonl .ndjson",
        "toml": ".toml",
    }.items()
    for suffix in suffixes.split()
}
SCRIPTS = ("typescript", "tsx", "javascript")

# With the characters that reorder text, or that macOS leaves out when it compares names.
_CONTROL = re.compile(
    "[\x00-\x1f\x7f-\x9f\u200c-\u200f\u2028-\u202e\u2066-\u206f\ufeff\ud800-\udc7f\udd00-\udfff]"
)


def language_of(path: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(path).suffix.lower())


def folded(path: str) -> str:
    """One spelling for all that macOS or Windows would take for the same path."""
    parts = unicodedata.normalize("NFC", path).casefold().split("/")
    # A backslash is left over where a glob had escaped the last space.
    return "/".join(part.rstrip(". \\") or part for part in parts)


def is_git_name(path: str, *names: str) -> bool:
    return any(part in names for part in folded(path).split("/"))


def path_problem(path: str) -> str | None:
    """Why this is not a plain path inside the repo, if it is not."""
    parts = path.split("/")
    if len(path) > MAX_PATH_CHARACTERS:
        return f"{path[:60]!r}...: a path may have at most {MAX_PATH_CHARACTERS:,} characters"
    if _CONTROL.search(path):
        return f"{path!r}: a path may not hold control characters"
    if "\\" in path:
        return f"{path}: a path may not hold a backslash; use forward slashes"
    if re.match("/|[A-Za-z]:/", path):
        return f"{path}: a path may not be absolute"
    if ".." in parts:
        return f"{path}: a path may not hold '..'"
    if "" in parts or "." in parts:
        return f"{path!r}: a path may not have an empty or '.' part"
    if is_git_name(path, ".git", "git~1"):
        return f"{path}: protected, as is everything in .git"
    return None


def checked_path(path: str) -> str:
    path = path.removeprefix("./")
    if problem := path_problem(path):
        raise EditError(problem, hint="Name a file from the top of the folder, such as prompts/system.md.")
    return path


def plain_glob(glob: str) -> str:
    """The glob without a leading `./` or `/`."""
    rest = re.sub(r"^(\.?/)+", "", glob)
    return "**" if glob and rest in ("", ".") else rest


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """A test for paths. Globs are anchored at the root, and one that names a folder covers what is in it."""
    from pathspec import PathSpec

    try:
        spec = PathSpec.from_lines("gitignore", [f"/{plain_glob(glob)}" for glob in globs if glob.strip()])
    except (ValueError, re.error) as error:
        raise InputError(f"a glob is not valid: {error}", hint="Use forward slashes, *, ** and ?.") from None
    return spec.match_file


def escape_glob(path: str) -> str:
    """The glob that matches just this path."""
    return re.sub(r"[\\*?\[\]]| \Z", r"\\\g<0>", path)
