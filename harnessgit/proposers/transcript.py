"""A trial's model calls as one conversation, whichever protocol they used."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harnessgit.records import ModelCall, as_text


class Turn(NamedTuple):
    role: str  # system, user, assistant, tool call, tool result or error
    text: str
    call: int  # counted from 0


def transcript(calls: Sequence[ModelCall]) -> list[Turn]:
    """Each request repeats the conversation so far, so only what it adds is kept."""
    turns: list[Turn] = []
    before: list[tuple[str, str]] = []
    for number, call in enumerate(calls):
        if call.api in ("embeddings", "count_tokens"):
            continue
        asked = list(_request(call.request))
        answered = list(_reply(call.reply)) if call.status == 200 else [("error", as_text(call.reply))]
        same = next(
            (n for n, pair in enumerate(zip(before, asked, strict=False)) if pair[0] != pair[1]), len(before)
        )
        turns += [Turn(role, text, number) for role, text in asked[same:] + answered]
        before = asked + answered
    return turns


def _request(request: Any) -> Iterator[tuple[str, str]]:
    if isinstance(request, dict):
        yield from _parts("system", request.get("system") or request.get("instructions"))
        yield from _parts("user", request.get("messages") or request.get("input"))


def _reply(reply: Any) -> Iterator[tuple[str, str]]:
    match reply:
        case {"choices": [{"message": content}, *_]} | {"output": content} | {"content": content}:
            yield from _parts("assistant", content)


def _parts(role: str, content: Any) -> Iterator[tuple[str, str]]:
    match content:
        case None | "":
            pass
        case list():
            for item in content:
                yield from _parts(role, item)
        case (
            {"type": "tool_use", "name": name, "input": arguments}
            | {"type": "function_call", "name": name, "arguments": arguments}
            | {"function": {"name": name, "arguments": arguments}}
        ):
            yield "tool call", f"{name}({as_text(arguments)})"
        case (
            {"type": "tool_result", "content": result}
            | {"type": "function_call_output", "output": result}
            | {"role": "tool", "content": result}
        ):
            yield from _parts("tool result", result)
        case {"role": str(speaker)}:
            yield from _parts(speaker, [content.get("content"), content.get("tool_calls")])
        case {"text": str(text)}:
            yield role, text
        case {"type": str(kind)}:
            yield role, f"[{kind}]"
        case _:
            yield role, as_text(content)
