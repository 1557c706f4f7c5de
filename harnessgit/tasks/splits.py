"""Which tasks are related, and which split each family of them is in."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from harnessgit.errors import InputError
from harnessgit.records import SPLITS, Split, as_text, digest
from harnessgit.tasks.columns import fold
from harnessgit.tasks.rows import is_blank, short

SPELLINGS: dict[str, Split] = {
    **dict.fromkeys(("dev", "development", "train", "training"), "dev"),
    **dict.fromkeys(("val", "valid", "validation", "validate"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "hold_out", "heldout", "held_out", "sealed"), "test"),
}


class Member(NamedTuple):
    """All of a task that its split depends on."""

    place: str
    input_hash: str
    group: str | None
    split: Split | None  # as the user set it

    @property
    def anchor(self) -> str:
        return self.input_hash if self.group is None else digest({"group": self.group})


def parse_split(value: Any, place: str) -> Split | None:
    if is_blank(value):
        return None
    if split := SPELLINGS.get(fold(as_text(value)).removesuffix("set").rstrip("_")):
        return split
    raise InputError(
        f"{place}: {short(as_text(value))} is not a split",
        hint="Write dev, val or test, or leave it empty to have one chosen.",
    )


def assign(
    members: Sequence[Member], shares: Sequence[float], unsealed: Collection[str]
) -> list[tuple[str, Split]]:
    """The cluster and the split of each member."""
    clusters = _clusters(members)
    families = defaultdict(list)
    for cluster, member in zip(clusters, members, strict=True):
        families[cluster].append(member)
    opened = set(unsealed)
    splits = {cluster: _split(family, shares, opened) for cluster, family in families.items()}
    return [(cluster, splits[cluster]) for cluster in clusters]


def _clusters(members: Sequence[Member]) -> list[str]:
    """Equal inputs and shared groups link tasks, also in chains. The least anchor names a cluster."""
    parents = {member.anchor: member.anchor for member in members}

    def root(anchor: str) -> str:
        while parents[anchor] != anchor:
            parents[anchor] = parents[parents[anchor]]
            anchor = parents[anchor]
        return anchor

    first: dict[str, str] = {}
    for member in members:
        other = first.setdefault(member.input_hash, member.anchor)
        least, most = sorted((root(other), root(member.anchor)))
        parents[most] = least
    return [root(member.anchor) for member in members]


def _split(family: list[Member], shares: Sequence[float], unsealed: set[str]) -> Split:
    given = {member.split: member for member in reversed(family) if member.split}
    if len(given) > 1:
        one, other, *_ = (given[split] for split in SPLITS if split in given)
        why = "are linked by equal inputs and groups"
        if one.input_hash == other.input_hash:
            why = "have the same input"
        elif one.group and one.group == other.group:
            why = f"are both in the group {short(one.group)}"
        raise InputError(
            f"{one.place} ({one.split}) and {other.place} ({other.split}) {why}, so they must share a split",
            hint="Give them one split, or delete one of them.",
        )
    # Where a new task joins two clusters, the more open split wins: what was seen must not become sealed.
    split = next(iter(given), None) or _drawn(min(_position(member.anchor) for member in family), shares)
    if split == "test" and any(member.input_hash in unsealed for member in family):
        return "dev"
    return split


def _position(anchor: str) -> float:
    """A place from 0 to 1 that nothing else in the file can move."""
    return int(anchor[:12], 16) / 16**12


def _drawn(position: float, shares: Sequence[float]) -> Split:
    total = sum(shares)
    if position < shares[0] / total:
        return "dev"
    return "val" if position < (shares[0] + shares[1]) / total else "test"
