"""What is exchanged with a remote."""

from harnessgit.store.checkout import GitFailed, git
from harnessgit.store.ledger import REF, Ledger
from harnessgit.store.repo import Repo

FETCH_SECONDS = 30


def default_remote(repo: Repo) -> str | None:
    remotes = git(repo.top, "remote").split()
    return "origin" if "origin" in remotes else next(iter(remotes), None)


def fetch_ledger(repo: Repo) -> bool:
    """Merge the remote's ledger into ours. False if there is a remote and it could not be read."""
    remote = default_remote(repo)
    if remote is None:
        return True
    copy = f"refs/harnessgit/remotes/{remote}/ledger"
    options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"]
    try:
        # With a star, a remote that has no ledger yet is no error.
        git(repo.top, "fetch", *options, "--", remote, f"+{REF}*:{copy}*", timeout=FETCH_SECONDS)
    except GitFailed:
        return False
    if theirs := repo.resolve(copy):
        Ledger(repo).merge(theirs)
    return True
