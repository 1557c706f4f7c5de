"""From a strategy's request to a recorded candidate: scratch copy, brief, checks and commit."""

import functools
import itertools
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harnessgit.campaign.running import Campaign
from harnessgit.edits import Safety, check_changes, mask_secrets, matcher, render_diff
from harnessgit.errors import InputError
from harnessgit.events import Candidate, Fault
from harnessgit.execution import Folder
from harnessgit.proposers.brief import FAILURES, Brief
from harnessgit.proposers.brief_folder import BriefFolder
from harnessgit.proposers.job import Job, Proposal, Proposer
from harnessgit.proposers.material import Earlier
from harnessgit.records import Change, Meter, Note, as_text
from harnessgit.search import Merge, Propose
from harnessgit.store import Conflict, branch_name, edit_message, one_line

# What tools leave in a folder that they work in. It is no part of a proposal.
LEFTOVERS = (
    "__pycache__",
    ".git",
    ".DS_Store",
    ".aider*",
    ".claude",
    ".codex",
    ".*_cache",
    ".*.sw?",
    "*~",
    "*.orig",
)
MAX_DIFF_CHARS = 100_000
NO_CHANGE = "nothing was changed"


@dataclass(frozen=True)
class Desk:
    """A scratch copy and a brief, for one proposal at a time. Using one again costs only what differs."""

    folder: Folder
    brief: BriefFolder


class Proposing:
    def __init__(self, campaign: Campaign, proposer: Proposer, reviews: Sequence[str] = ()) -> None:
        self.campaign = campaign
        self.project = project = campaign.project
        self.proposer = proposer
        self.reviews = reviews
        site = campaign.runner.site
        self._secrets = (*site.place({}).secrets, *site.gateway.secrets)
        self._safety = Safety(
            project.splits["dev"], project.config.gates, project.config.proposer.examples, self._secrets
        )
        self._is_leftover = matcher(f"**/{name}" for name in LEFTOVERS)
        self._is_protected = matcher(project.protected)
        self._desks: list[Desk] = []
        self._desk_numbers = itertools.count()

    async def propose(self, request: Propose) -> int:
        campaign, allowance = self.campaign, self.campaign.allowance
        desk = self._desks.pop() if self._desks else self._new_desk()
        cancelled, started = threading.Event(), time.monotonic()
        async with campaign.runner.spending.expense("proposer", allowance.proposal_usd) as purse:
            job, briefs = self._job(request, desk, purse, cancelled)

            def work() -> Proposal:
                desk.folder.sync(self.project.snapshot(campaign.history.candidates[job.parent].tree))
                return self.proposer.propose(job)

            proposal = await campaign.runner.spending.in_thread(work, cancelled.set)
        allowance.proposal_usd = purse.paid or 0.0
        allowance.proposal_seconds = time.monotonic() - started
        changes, problems = ([], [proposal.failure]) if proposal.failure else self._inspect(desk)
        self._desks.append(desk)
        fault: Fault = "failed" if proposal.failure else "empty" if problems == [NO_CHANGE] else "invalid"
        tree = ""
        if not problems:
            tree, fault, problems = await self._vet(job.parent, changes)
        failures = [case for case in job.focus[:FAILURES] if not case.passed]
        note = Note(
            summary=one_line(self._mask(proposal.summary)) or _described(changes),
            reason=self._mask(proposal.reason),
            problems=tuple(map(self._mask, problems)),
            diff="" if tree else self._mask(render_diff(changes))[:MAX_DIFF_CHARS],
            focus=tuple(case.id for case in failures),
            first_failure=one_line(self._mask(as_text(failures[0].input))) if failures else "",
        )
        number = self.record(self._parents(request, proposal), tree, fault, note, self.proposer.name)
        for text in briefs:
            campaign.recorder.add_file(f"proposals/{number}/BRIEF.md", text.encode())
        if proposal.calls or proposal.log:
            said = msgspec.json.encode({"calls": proposal.calls, "log": proposal.log}).decode()
            campaign.recorder.add_file(f"proposals/{number}/replies.json", self._mask(said).encode())
        return number

    async def merge(self, request: Merge) -> int:
        """Two sound edits may be unsound together, so a merge is checked like any proposal."""
        project, candidates = self.project, self.campaign.history.candidates
        ancestor = max(self._ancestors(request.ours) & self._ancestors(request.theirs))
        old, ours, theirs = (candidates[number].tree for number in (ancestor, *request))
        try:
            changes = project.repo.changes(ours, project.repo.merge(old, ours, theirs), project.folder)
            problems = self._problems(changes)
        except Conflict as conflict:
            problems = [str(conflict)]
        fault: Fault = "empty" if problems == [NO_CHANGE] else "invalid"
        tree = ""
        if not problems:
            tree, fault, problems = await self._vet(request.ours, changes)
        summary = one_line(f"Merge {request.theirs}: {self.campaign.notes[request.theirs].summary}")
        note = Note(summary=summary, problems=tuple(map(self._mask, problems)))
        return self.record(tuple(request), tree, fault, note, "merge")

    def record(self, parents: tuple[int, ...], tree: str, fault: Fault, note: Note, proposer: str) -> int:
        campaign, candidates = self.campaign, self.campaign.history.candidates
        number = len(candidates)
        blob = campaign.recorder.add_file(f"proposals/{number}/note.json", msgspec.json.encode(note))
        candidate = Candidate(
            number=number, parents=parents, proposer=proposer, fault=fault, tree=tree, note=blob
        )
        if tree:
            message = edit_message(campaign.name, candidate, note)
            commit = campaign.repo.write_commit(
                tree, [candidates[parent].commit for parent in parents], message
            )
            branch = branch_name(campaign.name, number, note.summary)
            candidate = msgspec.structs.replace(candidate, commit=commit, branch=branch)
            campaign.recorder.keep(commit)
        campaign.notes.append(note)
        campaign.record(candidate)
        campaign.publish([number])
        if fault:
            campaign.announce(number)
        return number

    def _job(
        self, request: Propose, desk: Desk, meter: Meter, cancelled: threading.Event
    ) -> tuple[Job, list[str]]:
        """With a list that gets the brief's text, if the proposer asks for one."""
        campaign, history = self.campaign, self.campaign.history
        parent = request.parents[0]
        earlier = [
            Earlier(one, campaign.notes[one.number], history.standings.get(one.number))
            for one in history.candidates
        ]
        trials = campaign.material.focus(history.candidates[parent].tree, request.focus)
        cases = campaign.material.cases(trials)
        briefs: list[str] = []

        @functools.cache
        def brief() -> Path:
            focus = list(zip(trials, cases, strict=True))
            briefs.append(Brief(campaign.material, parent, focus, earlier, self.reviews).text())
            desk.brief.write(briefs[0], parent, focus, earlier)
            return desk.brief.path

        attempts = [past.attempt for past in earlier[1:]]
        rng = campaign.rng("proposal", len(earlier), desk.folder.path.parent.name)
        job = Job(
            desk.folder.path,
            parent,
            self.project.surface,
            cases,
            attempts,
            brief,
            lambda: self._review(desk, parent),
            meter,
            rng,
            cancelled,
        )
        return job, briefs

    def _review(self, desk: Desk, parent: int) -> list[str]:
        """All that can be said against the folder without running it, so that a proposer can mend it."""
        changes, problems = self._inspect(desk)
        return problems or [flag.detail for flag in self._safety.flags(self._from_base(parent, changes))]

    def _inspect(self, desk: Desk) -> tuple[list[Change], list[str]]:
        project = self.project

        def ignore(path: str) -> bool:
            if path in desk.folder.snapshot.entries or self._is_protected(path):
                return False
            return self._is_leftover(path) or project.repo.ignores(f"{project.folder}/{path}".lstrip("/"))

        try:
            changes = desk.folder.changes(ignore)
        except InputError as error:
            return [], [str(error)]
        return changes, self._problems(changes)

    def _problems(self, changes: list[Change]) -> list[str]:
        entry = self.project.config.harness.entry
        return check_changes(changes, self.project.surface, entry) if changes else [NO_CHANGE]

    async def _vet(self, parent: int, changes: list[Change]) -> tuple[str, Fault, list[str]]:
        """The tree of a well-formed edit, and why it must not be measured, if so."""
        candidates = self.campaign.history.candidates
        flags = self._safety.flags(self._from_base(parent, changes))
        if any(flag.kind == "secret" for flag in flags):  # not even as an unreachable object
            return "", "flagged", [flag.detail for flag in flags]
        tree = self.project.repo.write_changes(candidates[parent].tree, changes, self.project.folder)
        failure = None
        if not flags and all(candidate.tree != tree for candidate in candidates):
            failure = await self.campaign.runner.check(tree)
        if twin := next((candidate for candidate in candidates if candidate.tree == tree), None):
            return tree, "repeat", [f"it has the same files as candidate {twin.number}"]
        problems = [failure] if failure else [flag.detail for flag in flags]
        return tree, "flagged" if problems else "", problems

    def _from_base(self, parent: int, changes: list[Change]) -> list[Change]:
        """Against the base, so that nothing gets in a little at a time."""
        project = self.project
        base, tree = project.snapshot(project.base_tree), self.campaign.history.candidates[parent].tree
        inherited = {
            change.path: change for change in project.repo.changes(project.base_tree, tree, project.folder)
        }
        return list(
            (inherited | {path: Change(path, base.file(path), after) for path, _, after in changes}).values()
        )

    def _parents(self, request: Propose, proposal: Proposal) -> tuple[int, ...]:
        candidates, chosen = self.campaign.history.candidates, proposal.parent
        is_usable = chosen is not None and chosen < len(candidates) and candidates[chosen].commit
        return (chosen,) if chosen is not None and is_usable else request.parents

    def _ancestors(self, number: int) -> set[int]:
        """With the candidate itself."""
        found = {number}
        for candidate in self.campaign.history.candidates[number::-1]:  # children come after their parents
            if candidate.number in found:
                found.update(candidate.parents)
        return found

    def _new_desk(self) -> Desk:
        top = self.campaign.runner.site.scratch / f"desk-{next(self._desk_numbers)}"
        return Desk(Folder(top / "work"), BriefFolder(top / "brief", self.campaign.material))

    def _mask(self, text: str) -> str:
        return mask_secrets(text.encode(errors="replace").decode(), self._secrets)


def _described(changes: Sequence[Change]) -> str:
    return one_line(f"Edit {', '.join(change.path for change in changes)}") if changes else "No edit"
