"""The `harnessgit` command and its groups of subcommands."""

import io
import signal
import sys

import click

from harnessgit.cli import (
    deciding,
    editor,
    exchanging,
    experiments,
    measuring,
    reading,
    report,
    searching,
    sharing,
    starting,
    training,
)
from harnessgit.cli.examples import examples_of

GROUPS: dict[str, list[click.Command]] = {
    "Starting": [starting.init, starting.doctor, starting.demo],
    "Searching": [searching.evolve, searching.status, searching.brief, searching.propose],
    "Reading": [reading.log, reading.show, reading.diff, reading.trace, editor.blame, report.report],
    "Measuring": [
        measuring.evaluate,
        measuring.compare,
        experiments.ablate,
        experiments.bisect,
        experiments.matrix,
        measuring.unseal,
    ],
    "Deciding": [deciding.accept, deciding.reject, deciding.rollback, deciding.rebase, sharing.pr],
    "Sharing": [sharing.sync, sharing.verify, sharing.archive, exchanging.import_, exchanging.export],
    "Other": [training.train, editor.lsp],
}

COMMANDS = [command for commands in GROUPS.values() for command in commands]
for one in COMMANDS:
    one.epilog = examples_of(one.name or "")


class Grouped(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{one.name:<8}", one.get_short_help_str(90)) for one in commands])


@click.group(
    "harnessgit",
    cls=Grouped,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="A candidate is named by its id (k3f9xa/17), its number in the latest campaign, `best`, "
    "or any git revision. Every command has --json.",
)
@click.version_option(package_name="harnessgit")
def app() -> None:
    """Improve an LLM agent's harness in its own git repo, and show whether the gain is real.

    \b
      harnessgit demo      see it work, with no key
      harnessgit init      set up your own agent
      harnessgit evolve    search for a better harness
    """


def main() -> None:
    if sys.platform == "win32":
        sys.exit("error: harnessgit needs fork and Unix sockets, which Windows lacks\nhint: Run it in WSL.")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console need not have every character
    # A CI job is stopped with these, and must keep its work as on Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    app(prog_name="harnessgit")


def _interrupt(*_: object) -> None:
    handler = signal.getsignal(signal.SIGINT)  # asyncio has its own while it runs
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)
