"""import and export."""

import os
from pathlib import Path

import click

from harnessgit.cli.common import Answer, command

MOST_SHOWN = 20
RUNS_A_NOTE = 10_000


@command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
def import_(files: tuple[Path, ...]) -> Answer:
    """Read past runs from logs as traces, and their inputs as tasks.

    It knows OpenAI and Anthropic message lists, OpenTelemetry and OpenInference spans, ATIF, and the logs of
    Inspect, Claude Code and Codex. A folder stands for the logs in it. It needs no config, and importing a
    run again adds nothing.
    """
    from harnessgit.cli.output import columns, err, say
    from harnessgit.evidence.wording import count
    from harnessgit.interop.importing import import_logs

    def on_run(done: int) -> None:
        if done % RUNS_A_NOTE == 0:
            err.print(f"{done:,} runs read")

    result = import_logs(Path.cwd(), files, os.environ, on_run)

    def show() -> None:
        formats = ", ".join(f"{number:,} {name}" for name, number in result.formats.items())
        known = f"; {result.known:,} were repeats" * bool(result.known)
        new = f"{count(result.traces, 'trace')} and {count(result.tasks, 'task')}"
        say(f"Imported {new} (read {formats}{known}).")
        skipped = result.skipped[:MOST_SHOWN]
        columns((("skipped", "yellow"), f"{one.file}, line {one.line}: {one.reason}") for one in skipped)
        if more := len(result.skipped) - len(skipped) + result.more_skipped:
            say(f"It skipped {more:,} more.")
        say(
            ("`harnessgit trace imported` lists them, and `harnessgit init` sets up a search on them.", "dim")
        )

    return Answer(result, show)


@command()
@click.argument("candidate", required=False)
@click.option("--format", type=click.Choice(["atif", "junit", "csv"]), required=True, help="What to write.")
@click.option(
    "--output",
    "-o",
    type=Path,
    required=True,
    metavar="PATH",
    help="A file, or for ATIF a folder; - is stdout.",
)
@click.option("--task", metavar="ID", help="Only this task.")
def export(candidate: str | None, format: str, output: Path, task: str | None) -> Answer:
    """Write traces as ATIF, or results as JUnit XML or CSV.

    They are those of a candidate, by default `best`, or `imported`. Sealed tasks are left out.
    """
    from harnessgit.campaign import exporting
    from harnessgit.campaign.catalog import Catalog
    from harnessgit.campaign.imported import select_runs
    from harnessgit.cli.output import say
    from harnessgit.evidence.wording import count

    with Catalog(Path.cwd()) as catalog:
        chosen = select_runs(catalog, Path.cwd(), candidate, task)
        if str(output) == "-":
            text = "".join(exporting.texts(chosen, format, catalog.repo.top.name))
            return Answer(
                {"candidate": chosen.name, "text": text}, lambda: click.echo(text.encode(), nl=False)
            )
        done = exporting.export(chosen, format, output, catalog.repo.top.name)
    left_out = f" {count(done.sealed, 'sealed one')} stayed out." * bool(done.sealed)
    return Answer(
        done, lambda: say(f"Wrote {count(done.traces, 'run')} of {done.candidate} to {output}.{left_out}")
    )
