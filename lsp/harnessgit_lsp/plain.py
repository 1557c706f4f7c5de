"""Text from users and models stays text, wherever an editor would read markup in it."""

import re
from functools import lru_cache

from harnessgit.store import one_line

MOST_CHARS = 1500
JOINER = "\u2060"  # has no width


@lru_cache(maxsize=1024)
def label(text: str) -> str:
    """For lenses, menus and messages, where VS Code reads `$(icon)` and `[text](command:...)`."""
    return re.sub(r"(?<=[$\]])(?=\()", JOINER, one_line(text, MOST_CHARS))


def markdown(text: str) -> str:
    """For the inside of a line. It escapes no more than it must, since some editors show the backslashes."""
    marks = r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])"
    escaped = re.sub(marks, r"\\\g<0>", one_line(text, MOST_CHARS))
    # A bare address becomes a link, escaped or not.
    return re.sub(r"(?i)(?<=:)(?=//)|(?<=www)(?=\.)|(?<=\S)(?=@)", JOINER, escaped)
