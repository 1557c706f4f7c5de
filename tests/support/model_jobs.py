"""A small harness and its brief on disk, as a Job for the model proposers."""

from random import Random
from threading import Event

from harnessgit.edits import Surface, check_changes, folder_reader
from harnessgit.proposers.job import Job
from harnessgit.records import Change

PROMPT = "# Role\n\nBe brief.\n\n# Refunds\n\nRefund at once.\n"
AGENT = "LIMIT = 3\n\n\ndef solve(text):\n    return text\n\n\ndef helper():\n    return 1\n"
BRIEF = "Make the agent look up the order before it refunds.\n"
FILES = {"prompts/system.md": PROMPT, "agent.py": AGENT, "notes.txt": "Not editable.\n"}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode() if isinstance(text, str) else text)


def make_job(place, meter, edit=("prompts/**", "agent.py"), brief=BRIEF):
    folder, surface = place / "code", Surface(edit)
    write(folder, FILES)
    write(place / "parent", FILES)
    focus = '{"id": "t1", "input": "Refund order 7", "feedback": "refunded a missing order"}\n'
    write(place / "brief", {"BRIEF.md": brief, "focus.jsonl": focus, "history/1/diff.patch": "+Be kind.\n"})

    def check():
        before, after = folder_reader(place / "parent"), folder_reader(folder)
        paths = {*FILES, *(file.relative_to(folder).as_posix() for file in folder.glob("prompts/*"))}
        changes = [Change(path, before(path), after(path)) for path in sorted(paths)]
        return check_changes([c for c in changes if c.before != c.after], surface, "agent:solve")

    return Job(
        folder=folder,
        parent=0,
        surface=surface,
        focus=(),
        attempts=(),
        brief=lambda: place / "brief",
        check=check,
        meter=meter,
        rng=Random(0),
        cancelled=Event(),
    )
