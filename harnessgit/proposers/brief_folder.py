"""The brief's folder: BRIEF.md, focus.jsonl and history/. Writing it again costs only what is new."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from harnessgit.edits import render_diff
from harnessgit.proposers.brief import Brief, trace_path
from harnessgit.proposers.material import Earlier, Material


class BriefFolder:
    def __init__(self, path: Path, material: Material) -> None:
        self.path = path
        self.material = material
        self._written: dict[str, object] = {}

    def write(self, brief: Brief) -> str:
        """Returns the text of BRIEF.md."""
        text, parent, focus = brief.text(), brief.parent, brief.focus
        for past in brief.earlier:
            self._write_history(past, brief.earlier, shows_val="val" not in brief.hide)
            if brief.any_parent and not past.candidate.fault:
                self._write_files(past)
        rows = [
            {key: getattr(case, key) for key in ("id", "input", "expected", "output", "score", "feedback")}
            | {"trace": trace_path(parent, case.id, trial)}
            for trial, case in focus
        ]
        self._put("focus.jsonl", msgspec.json.Encoder().encode_lines(rows))
        self._put("BRIEF.md", text.encode())
        return text

    def _write_files(self, past: Earlier) -> None:
        project, folder = self.material.project, f"history/{past.candidate.number}/files"
        if self._is_new(folder, True):
            snapshot = project.snapshot(past.candidate.tree)
            for path in filter(project.surface.covers, snapshot.entries):
                self._put(f"{folder}/{path}", snapshot.read(snapshot.entries[path].blob))

    def _write_history(self, past: Earlier, earlier: Sequence[Earlier], shows_val: bool) -> None:
        project, candidate = self.material.project, past.candidate
        folder = f"history/{candidate.number}"
        trials = self.material.dev_trials(candidate.tree) if not candidate.fault else []
        val = self.material.val_average(candidate.tree) if shows_val and not candidate.fault else None
        if not self._is_new(folder, (past.standing, len(trials), val)):
            return
        dev = self.material.dev_means(candidate.tree) if trials else {}
        about = {
            "summary": past.note.summary,
            "reason": past.note.reason,
            "parents": candidate.parents,
            "state": candidate.fault or past.standing or ("pending" if candidate.number else "base"),
            "problems": past.note.problems,
            "val": val and {"mean": val[0], "tasks": val[1]},
            "dev": {project.by_key[task].id: mean for task, mean in dev.items()},
        }
        self._put(f"{folder}/scores.json", msgspec.json.format(msgspec.json.encode(about)))
        if candidate.parents and self._is_new(f"{folder}/diff", True):
            parent = earlier[candidate.parents[0]].candidate
            changes = (
                project.repo.changes(parent.tree, candidate.tree, project.folder) if candidate.tree else []
            )
            self._put(
                f"{folder}/diff.patch", (past.note.diff or render_diff(changes)).encode(errors="replace")
            )
        for trial in trials:
            path = trace_path(candidate.number, project.by_key[trial.task].id, trial)
            if self._is_new(path, trial.trace):
                self._put(path, msgspec.json.format(project.repo.read(trial.trace)))

    def _is_new(self, name: str, version: object) -> bool:
        is_new = self._written.get(name) != version
        self._written[name] = version
        return is_new

    def _put(self, name: str, data: bytes) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # a proposer may have left a link here
        path.write_bytes(data)
