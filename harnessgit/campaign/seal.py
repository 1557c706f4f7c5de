"""Counting looks at sealed tasks, and giving sealed tasks up for good."""

from collections.abc import Sequence

from harnessgit.errors import InputError
from harnessgit.events import Look, Unsealed
from harnessgit.project import Project
from harnessgit.records import Task
from harnessgit.store import NO_CAMPAIGN, Index, Ledger


def next_look(index: Index, project: Project) -> int:
    """One more than the looks, in any campaign, that share a sealed task with this project."""
    sealed = {task.input_hash for task in project.splits["test"]}
    return 1 + sum(any(task[1] in sealed for task in look.tasks) for _, look in index.everywhere(Look))


def exposed(index: Index, project: Project) -> int:
    """How many sealed tasks are not what they seem: they were run as dev or val, or unsealed since."""
    used = index.tasks_used_in_search()
    unsealed = {input_hash for _, event in index.everywhere(Unsealed) for input_hash in event.inputs}
    return sum(task.key in used or task.input_hash in unsealed for task in project.splits["test"])


def unseal(project: Project, ids: Sequence[str] | None) -> list[Task]:
    """Move the named sealed tasks, or all, to dev. Those that share their input or group go with them."""
    sealed = project.splits["test"]
    for name in ids or ():
        if not any(task.id == name for task in sealed):
            known = next((task.split for task in project.tasks if task.id == name), None)
            raise InputError(
                f"task {name} is in {known}, so it is not sealed" if known else f"there is no task {name}"
            )
    clusters = {task.cluster for task in sealed if ids is None or task.id in ids}
    moved = [task for task in sealed if task.cluster in clusters]
    if moved:
        Ledger(project.repo).append(
            NO_CAMPAIGN, [Unsealed(inputs=tuple(sorted({t.input_hash for t in moved})))]
        )
    return moved
