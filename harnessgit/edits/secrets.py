"""Finding and masking secrets: the values that the user passes on, and keys of well-known shapes."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

MASK = "[masked]"
GIVEN = "a value from the environment"
MIN_CHARACTERS = 8
SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL")
SHORTEST_SECRET = 16  # where only its name says that a variable is one

_HARMLESS = re.compile(
    r"(?i:production|development|localhost|disabled|critical|anthropic)|127\.0\.0\.1|\w+\.(?i:utf-?8)"
    r"|(?:claude|gpt|gemini)-[a-z0-9.-]{1,24}"
)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


def _shape(start: str, rest: str) -> re.Pattern[str]:
    # The literal comes first, so that `re` skips to it. It begins a word, or follows an escape such as \n.
    start = re.escape(start)
    begins = rf"(?<![A-Za-z0-9]{start})|(?<=\\[bfnrt]{start})|(?<=\\u\w{{4}}{start})|(?<=%\w\w{start})"
    return re.compile(f"{start}(?:{begins}){rest}", re.ASCII)


_SHAPES = {
    "an Anthropic key": _shape("sk-ant-", r"[\w-]{16,}"),
    "an OpenAI key": _shape("sk-", r"(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    "a GitHub token": _shape("g", r"(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{30,})"),
    "a GitLab token": _shape("glpat-", r"[\w-]{20,}"),
    "a Groq key": _shape("gsk_", r"[A-Za-z0-9]{40,}"),
    "a Hugging Face token": _shape("hf_", r"[A-Za-z0-9]{30,}"),
    "a Google key": _shape("AIza", r"[\w-]{35}(?![\w+/-])"),
    "an AWS key": _shape("A", r"[KS]IA[A-Z0-9]{16}(?![\w+/])"),
    "a Slack token": _shape("xox", r"[abeprs]-\d[\w-]{16,}"),
    "a Stripe key": _shape("sk_live_", r"[A-Za-z0-9]{20,}"),
    "a JSON Web Token": _shape("eyJ", r"(?<![_-]eyJ)[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}"),
    "a private key": re.compile(
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\++[nr])*+[A-Za-z0-9+/]{20}"
        r"(?:(?:\s|\\++[nr/])*+[A-Za-z0-9+/=]++)*+(?:(?:\s|\\++[nr])*+-----END [A-Z ]{0,31}-----)?"
    ),
}


def secret_values(variables: Mapping[str, str]) -> list[str]:
    return [
        value
        for name, value in variables.items()
        if SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET and not value.startswith("/")
    ]


def mask_secrets(text: str, values: Iterable[str] = ()) -> str:
    """The text with each secret replaced by [masked]. In JSON only strings change, so it stays valid."""
    values = tuple(values)
    if not any(secrets_in(text, values)):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return _masked(text, values)

    @lru_cache(maxsize=1024)  # keys and whole messages repeat
    def masked_string(literal: str) -> str:
        value = json.loads(literal)
        masked = _masked(value, values)
        return literal if masked == value else json.dumps(masked)

    return _JSON_STRING.sub(lambda m: m[0] if len(m[0]) < MIN_CHARACTERS else masked_string(m[0]), text)


def find_secrets(text: str, values: Iterable[str] = ()) -> list[str]:
    """The kinds of secret in the text, such as "an AWS key". Never the secrets themselves."""
    return list(dict.fromkeys(kind for kind, _ in secrets_in(text, tuple(values))))


def secrets_in(text: str, values: tuple[str, ...]) -> Iterator[tuple[str, re.Match[str]]]:
    for kind, pattern in _patterns(values):
        for match in pattern.finditer(text):
            yield kind, match


def _masked(text: str, values: tuple[str, ...]) -> str:
    parts, done = [], 0
    for start, end in sorted(match.span() for _, match in secrets_in(text, values)):
        if start >= done:  # secrets that overlap share one mask
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


@lru_cache(maxsize=8)
def _patterns(values: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    spellings = {
        value
        for value in map(str.strip, values)
        if len(value) >= MIN_CHARACTERS and not _HARMLESS.fullmatch(value)
    }
    for _ in range(2):  # a tool call's arguments are JSON inside JSON
        spellings |= {escaped for value in spellings for escaped in _escaped(value)}
    return [*((GIVEN, re.compile(re.escape(spelling))) for spelling in spellings), *_SHAPES.items()]


def _escaped(value: str) -> Iterator[str]:
    """As the JSON writers of Python, JavaScript, PHP and Go spell it."""
    yield (narrow := json.dumps(value)[1:-1])
    yield (wide := json.dumps(value, ensure_ascii=False)[1:-1])
    yield narrow.replace("/", "\\/")
    yield re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", wide)
