"""The pause that every worker keeps when a provider says that it has had enough."""

import random
import time
from collections.abc import Mapping

PATIENCE = 60.0  # the most seconds that one call waits
ATTEMPTS = 8
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 16.0


class Backoff:
    def __init__(self) -> None:
        self.until = 0.0  # by time.monotonic
        self.reason = ""

    def strike(self, reason: str, seconds: float) -> None:
        self.until = max(self.until, time.monotonic() + min(seconds, PATIENCE))
        self.reason = reason

    def remaining(self, deadline: float) -> float:
        """With jitter, so that the workers do not all come back at once."""
        now = time.monotonic()
        return min((self.until - now) * random.uniform(1, 1.2), deadline - now)


def pause(headers: Mapping[str, str], attempt: int) -> float:
    """The seconds that the provider asks for, or else twice those of the attempt before."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            if (seconds := float(headers.get(name, "")) * unit) >= 0:
                return seconds
        except ValueError:
            continue
    return min(FIRST_PAUSE * 2.0**attempt, LONGEST_PAUSE)
