"""Running parts of a strategy side by side, so that none waits for another's proposal or slowest trial."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

from harnessgit.search.protocol import Search
from harnessgit.search.requests import Request, Start, Steps

T = TypeVar("T")


def together(search: Search, lanes: Sequence[Steps[T]]) -> Steps[list[T]]:
    """What each lane returns. A lane runs undisturbed from one of its requests to the next."""
    if len(lanes) == 1:
        return [(yield from lanes[0])]
    returned: dict[int, T] = {}
    waiting: dict[int, tuple[Any, dict[int, Any]]] = {}  # what each lane asked, and the answers so far
    new: dict[Hashable, Request] = {}

    def go_on(lane: int, answer: Any) -> None:
        try:
            asked: Any = lanes[lane].send(answer)
            while asked == []:
                asked = lanes[lane].send([])
        except StopIteration as stop:
            returned[lane] = stop.value
            return
        requests = asked if isinstance(asked, list) else [asked]
        waiting[lane] = asked, {}
        new.update({(lane, place): request for place, request in enumerate(requests)})
        search.set_aside(requests)

    for lane in range(len(lanes)):
        go_on(lane, None)
    while waiting:
        start = Start(dict(new))
        new.clear()
        (lane, place), answer = yield start
        asked, answers = waiting[lane]
        answers[place] = answer
        if not isinstance(asked, list) or len(answers) == len(asked):
            del waiting[lane]
            go_on(lane, [answers[place] for place in sorted(answers)] if isinstance(asked, list) else answer)
    return [returned[lane] for lane in range(len(lanes))]
