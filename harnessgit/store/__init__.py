"""Git as the database: candidates, the ledger, traces, and an index that can be deleted."""

from harnessgit.store.branches import Branches, branch_name, edit_message, one_line
from harnessgit.store.checkout import git, uncommitted
from harnessgit.store.index import Index
from harnessgit.store.ledger import NO_CAMPAIGN, Ledger
from harnessgit.store.recorder import Recorder, read_note, read_trace
from harnessgit.store.remote import fetch_ledger
from harnessgit.store.repo import Repo

__all__ = [
    "NO_CAMPAIGN",
    "Branches",
    "Index",
    "Ledger",
    "Recorder",
    "Repo",
    "branch_name",
    "edit_message",
    "fetch_ledger",
    "git",
    "one_line",
    "read_note",
    "read_trace",
    "uncommitted",
]
