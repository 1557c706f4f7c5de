"""The errors that users see. Each names the cause and the place; its hint gives the next step."""


class HarnessgitError(Exception):
    """The work could not be done."""

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class InputError(HarnessgitError):
    """Wrong usage, config or input: something that the user can mend."""


class OutOfBudget(HarnessgitError):
    """The next piece of work does not fit under a cap."""

    def __init__(self, cap: str) -> None:
        super().__init__(f"the {cap} budget is spent", hint=f"Raise it with --{cap}.")
        self.cap = cap


class Outage(HarnessgitError):
    """A service is down or refuses for now. It says nothing about a candidate."""


class Cancelled(HarnessgitError):
    """The work was stopped from outside, and its result must not be recorded."""

    def __init__(self) -> None:
        super().__init__("cancelled")
