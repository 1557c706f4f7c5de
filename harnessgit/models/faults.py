"""Whose fault an error is: the request's, or the provider's."""

from typing import Any

from harnessgit.models.apis import Json
from harnessgit.models.apis.base import count, dig, objects, word
from harnessgit.models.providers import Provider
from harnessgit.records import as_text


def said(reply: Any) -> str:
    """An error's own words, on one short line."""
    text = word(reply, "error", "message") or word(reply, "message") or as_text(reply or "")
    return " ".join(text[:300].split())


def out_of_credit(status: int, reply: Any) -> bool:
    """Waiting does not mend this, although it can arrive as a rate limit or a bad request."""
    if status == 429:
        return any(code in as_text(reply) for code in ("insufficient_quota", "spend_limit_reached"))
    return status == 402 or said(reply).startswith("Your credit balance is too low")


def outage(provider: Provider, status: int, reply: Any) -> str | None:
    """Why this answer says nothing about the request. None: the request itself was at fault."""
    if status in (401, 403):
        problem = f"rejected the key in {provider.key_name}"
    elif out_of_credit(status, reply):
        problem = "says that the account is out of credit"
    elif status == 429:
        problem = "is limiting the rate of calls"
    elif status == 529:
        problem = "is overloaded"
    elif status < 400:
        problem = "sent a redirect, which is not followed with a key"
    elif status >= 500 or status in (407, 408, 409):
        problem = "failed"
    else:
        return None
    # OpenAI's 401 quotes part of the key, which masking would miss.
    words = "" if status == 401 else provider.mask(said(reply))
    return f"{provider.host} {problem} (HTTP {status}{words and ': '}{words})"


def inner_error(body: Json) -> Json | None:
    """The error in a reply or an event that came with status 200."""
    if error := body.get("error") or dig(body, "response", "error"):
        return error if isinstance(error, dict) else {"message": as_text(error)}
    if body.get("type") in ("error", "response.failed"):
        return body
    return next(
        (choice["error"] for choice in objects(body, "choices") if word(choice, "error", "message")), None
    )


def inner_status(error: Json) -> int:
    """The status that such an error would have had by itself."""
    if 400 <= count(error, "code") < 600:
        return count(error, "code")
    names = f"{word(error, 'type')} {word(error, 'code')}"
    if "rate_limit" in names:
        return 429
    if "overloaded" in names:
        return 529
    return 400 if any(name in names for name in ("invalid", "context_length", "policy")) else 502
