"""The checks that every edit passes, whoever made it, and its record as a candidate."""

from collections.abc import Sequence

import msgspec

from harnessgit.campaign.running import Campaign
from harnessgit.edits import Flag, Safety, check_changes, mask_secrets
from harnessgit.events import Candidate, Fault
from harnessgit.records import Change, Note
from harnessgit.runner import Site
from harnessgit.store import branch_name, edit_message, proposal_folder

NO_CHANGE = "nothing was changed"


class Checks:
    def __init__(self, site: Site) -> None:
        self.project = project = site.project
        self._secrets = (*site.place({}).secrets, *site.gateway.secrets)
        self._safety = Safety(
            project.splits["dev"], project.config.gates, project.config.proposer.examples, self._secrets
        )

    def problems(self, changes: Sequence[Change]) -> list[str]:
        """What keeps it from being a well-formed edit."""
        entry = self.project.config.harness.entry
        return check_changes(changes, self.project.surface, entry) if changes else [NO_CHANGE]

    def flags(self, parent_tree: str, changes: Sequence[Change]) -> list[Flag]:
        """Against the base, so that nothing gets in a little at a time."""
        project = self.project
        base = project.snapshot(project.base_tree)
        inherited = project.repo.changes(project.base_tree, parent_tree, project.folder)
        own = [Change(path, base.file(path), after) for path, _, after in changes]
        return self._safety.flags(list({change.path: change for change in [*inherited, *own]}.values()))

    def mask(self, text: str) -> str:
        return mask_secrets(text.encode(errors="replace").decode(), self._secrets)


class Vetting:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self.project = campaign.project
        self.checks = Checks(campaign.runner.site)

    def flags(self, parent: int, changes: Sequence[Change]) -> list[str]:
        return [
            flag.detail for flag in self.checks.flags(self.campaign.history.candidates[parent].tree, changes)
        ]

    async def vet(
        self, parent: int, changes: Sequence[Change], problems: list[str]
    ) -> tuple[str, Fault, list[str]]:
        """The edit's tree if it is well-formed, and why it must not be measured, if so."""
        if problems:
            return "", "empty" if problems == [NO_CHANGE] else "invalid", problems
        history = self.campaign.history
        flags = self.checks.flags(history.candidates[parent].tree, changes)
        if any(flag.kind == "secret" for flag in flags):  # not even as an unreachable object
            return "", "flagged", [flag.detail for flag in flags]
        tree = self.project.repo.write_changes(history.candidates[parent].tree, changes, self.project.folder)
        failure = None
        if not flags and tree not in history.first_with_tree:
            failure = await self.campaign.runner.check(tree)
        if twin := history.first_with_tree.get(tree):
            return tree, "repeat", [f"it has the same files as candidate {twin.number}"]
        problems = [failure] if failure else [flag.detail for flag in flags]
        return tree, "flagged" if problems else "", problems

    def record(self, parents: tuple[int, ...], tree: str, fault: Fault, note: Note, proposer: str) -> int:
        campaign, candidates = self.campaign, self.campaign.history.candidates
        number = len(candidates)
        blob = campaign.recorder.add_file(f"{proposal_folder(number)}/note.json", msgspec.json.encode(note))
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
