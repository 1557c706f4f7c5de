"""What every command shares: `--json`, errors and exit statuses, and asking before a risky step."""

import functools
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from harnessgit.errors import HarnessgitError, InputError


@dataclass(frozen=True)
class Answer:
    """A command's result, for programs and for people."""

    value: Any
    show: Callable[[], None]
    exit_status: int = 0


def command(name: str | None = None) -> Callable[[Callable[..., Answer]], click.Command]:
    def decorate(function: Callable[..., Answer]) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, **arguments: Any) -> None:
            try:
                answer = function(**arguments)
                if as_json:
                    _print_json(answer.value)
                else:
                    answer.show()
            except HarnessgitError as error:
                _fail(str(error), error.hint, 2 if isinstance(error, InputError) else 1, as_json)
            except KeyboardInterrupt as stop:
                _fail("interrupted", next(iter(getattr(stop, "__notes__", ())), None), 130, as_json)
            except BrokenPipeError:
                raise  # click ends quietly
            except OSError as error:
                _fail(
                    str(error),
                    "If the disk is full, free some space." if error.errno == 28 else None,
                    1,
                    as_json,
                )
            else:
                sys.exit(answer.exit_status)

        made = click.command(name)(run)
        made.params.append(
            click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON.")
        )
        return made

    return decorate


def agreed(doubt: str, question: str, flag: str) -> None:
    """Go on only with a yes. Without a terminal nobody can give one."""
    from harnessgit.cli.output import safe

    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError(doubt, hint=f"To go on all the same, pass {flag}.")
    if not click.confirm(f"{safe(doubt)}.\n{question}", err=True):
        raise HarnessgitError("nothing was changed")


def _print_json(value: Any) -> None:
    import msgspec

    # Through msgspec, which writes null for infinity, and then in ASCII, which every console can show.
    click.echo(json.dumps(json.loads(msgspec.json.encode(value)), indent=2))


def _fail(message: str, hint: str | None, status: int, as_json: bool) -> None:
    from harnessgit.cli.output import err, text

    if as_json:
        _print_json({"error": message, "hint": hint})
    err.print(text(("error: ", "bold red"), message))
    if hint:
        err.print(text(("hint: ", "cyan"), hint))
    sys.exit(status)
