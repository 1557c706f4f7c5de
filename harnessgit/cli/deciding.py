"""accept, reject and rollback."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from harnessgit.cli.common import Answer, agreed, command

if TYPE_CHECKING:
    from harnessgit.review.accept import Decided

commit_option = click.option(
    "--commit/--no-commit", default=True, help="Or leave the change in the work tree."
)


@command()
@click.argument("candidate", default="best")
@commit_option
@click.option("--force", is_flag=True, help="Accept it even if its gain was not shown.")
def accept(candidate: str, commit: bool, force: bool) -> Answer:
    """Land a candidate on the current branch, as one commit.

    Where the branch has moved, both changes are kept. A conflict leaves everything as it was.
    """
    from harnessgit.campaign.catalog import Catalog
    from harnessgit.review import accept as library

    with Catalog(Path.cwd()) as catalog:
        history, found = library.edited(catalog, candidate)
        if not force and (doubt := library.doubt(catalog, history, found)):
            agreed(doubt, "Accept it all the same?", "--force")
        return _answer(library.accept(catalog, history, found, commit))


@command()
@click.argument("candidate")
@click.option("--reason", default="", help="Why. Later briefs quote it.")
def reject(candidate: str, reason: str) -> Answer:
    """Turn a candidate down, and tell later proposers why."""
    from harnessgit.campaign.catalog import Catalog
    from harnessgit.review import accept as library

    with Catalog(Path.cwd()) as catalog:
        return _answer(library.reject(catalog, *library.edited(catalog, candidate), reason))


@command()
@click.argument("candidate", required=False)
@commit_option
@click.option("--reason", default="", help="Why. Later briefs quote it.")
def rollback(candidate: str | None, commit: bool, reason: str) -> Answer:
    """Revert an acceptance, by default the last on this branch."""
    from harnessgit.campaign.catalog import Catalog
    from harnessgit.review import accept as library

    with Catalog(Path.cwd()) as catalog:
        return _answer(library.rollback(catalog, candidate, reason, commit))


def _answer(decided: "Decided") -> Answer:
    from harnessgit.cli.output import say, state

    where = f" as commit {decided.commit[:12]}" if decided.commit else " in the work tree"
    detail = f"{where}: {', '.join(decided.files)}" if decided.files else ""
    return Answer(decided, lambda: say(state(decided.action, "bold"), f" {decided.candidate}{detail}"))
