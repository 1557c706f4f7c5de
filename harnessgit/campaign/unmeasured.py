"""A campaign that is there only to judge one edit, such as a rebased or a smaller candidate."""

from pathlib import Path

from harnessgit.campaign.origin import Origin
from harnessgit.campaign.setup import Options, first_events, new_name, new_project
from harnessgit.events import Candidate, Stopped
from harnessgit.store import Branches, Index, Recorder


def start_unmeasured(index: Index, start: Path, origin: Origin) -> tuple[str, Candidate]:
    """A new campaign on HEAD, paused before its first trial, and its one candidate."""
    project, _ = new_project(index, start, Options())
    recorder = Recorder(index.repo, new_name())
    events = first_events(project, recorder, origin)
    for event in [*events, Stopped(reason="unmeasured", paused=True)]:
        recorder.add(event)
    recorder.flush()
    new = [event for event in events if isinstance(event, Candidate)][1]
    Branches(recorder).publish(new, {})
    return recorder.campaign, new
