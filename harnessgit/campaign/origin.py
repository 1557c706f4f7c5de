"""Starting a campaign from an edit that exists. It becomes candidate 1, and the first incumbent."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from harnessgit.edits import Safety, check_changes, mask_secrets
from harnessgit.errors import InputError
from harnessgit.events import AnyEvent, Candidate, Decided
from harnessgit.project import Project
from harnessgit.records import Note
from harnessgit.store import (
    Recorder,
    Repo,
    branch_name,
    candidate_trailers,
    message,
    private_ref,
    proposal_folder,
)

COMMENTS = "comments.json"


@dataclass(frozen=True, kw_only=True)
class Origin:
    name: str
    tree: str  # its edit, on the new base
    note: Note
    searches: bool = True
    pull: int | None = None
    pull_head: str | None = None  # a further git parent, so that the pull request's branch only moves forward
    comments: Sequence[str] = ()


def imported(project: Project, recorder: Recorder, origin: Origin) -> list[AnyEvent]:
    _check(project, origin)
    campaign, note = recorder.campaign, origin.note
    blob = recorder.add_file(f"{proposal_folder(1)}/note.json", msgspec.json.encode(note))
    candidate = Candidate(number=1, parents=(0,), proposer=f"from {origin.name}", tree=origin.tree, note=blob)
    text = message(note.summary, [note.reason], candidate_trailers(campaign, candidate))
    commit = project.repo.write_commit(origin.tree, [project.base, *filter(None, [origin.pull_head])], text)
    recorder.keep(commit)
    if origin.comments:
        recorder.add_file(COMMENTS, msgspec.json.encode([mask_secrets(text) for text in origin.comments]))
    branch = branch_name(campaign, 1, note.summary)
    return [
        msgspec.structs.replace(candidate, commit=commit, branch=branch),
        Decided(candidate=1, standing="kept"),
    ]


def pull_comments(repo: Repo, campaign: str) -> list[str]:
    private = repo.resolve(private_ref(campaign))
    blob = repo.find(private, COMMENTS) if private else None
    return msgspec.json.decode(repo.read(blob), type=list[str]) if blob else []


def _check(project: Project, origin: Origin) -> None:
    """It is held to the same rules as any candidate, whoever wrote it."""
    repo, config = project.repo, project.config
    changes = repo.changes(project.base_tree, origin.tree, project.folder)
    everywhere = [path for path, _, _ in repo.differences(project.base_tree, origin.tree)]
    if not everywhere:
        raise InputError(
            f"HEAD already has all that {origin.name} changes",
            hint="Check out the branch that it is meant for.",
        )
    problems = check_changes(changes, project.surface, config.harness.entry) if changes else []
    problems += [f"it changes files outside {project.folder}"] * (len(everywhere) > len(changes))
    safety = Safety(project.splits["dev"], config.gates, config.proposer.examples)
    if problems := problems or [flag.detail for flag in safety.flags(changes)]:
        raise InputError(f"{origin.name} cannot be a candidate here: " + "\n".join(problems))
