"""A mapping that is told as its differences from a larger one, which many such mappings share."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

V = TypeVar("V")


class Layered(Mapping[str, V]):
    """Changing, comparing and searching those with one base cost what differs, and not the base's size."""

    def __init__(self, base: Mapping[str, V]) -> None:
        self._base = base
        self._over: dict[str, V | None] = {}  # None: removed
        self._found: dict[Callable[[str], bool], list[str]] = {}  # in the base

    def changed(self, over: Mapping[str, V | None]) -> "Layered[V]":
        other = Layered(self._base)
        other._over, other._found = {**self._over, **over}, self._found
        return other

    def differing(self, other: "Layered[V]") -> list[str]:
        """The keys that only one has, or whose values differ."""
        keys = {*self._over, *other._over}
        if self._base is not other._base:
            keys.update(self._base, other._base)
        return [key for key in keys if self.get(key) != other.get(key)]

    def where(self, test: Callable[[str], bool]) -> list[str]:
        """The keys that pass, sorted. What a test finds in the base is kept, so use the same one again."""
        if test not in self._found:
            self._found[test] = list(filter(test, self._base))
        return sorted(key for key in {*self._found[test], *filter(test, self._over)} if key in self)

    def __getitem__(self, key: str) -> V:
        value = self._over[key] if key in self._over else self._base[key]
        if value is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        yield from (key for key in self._base if key not in self._over)
        yield from (key for key, value in self._over.items() if value is not None)

    def __len__(self) -> int:
        return len(self._base) + sum(
            (new is not None) - (key in self._base) for key, new in self._over.items()
        )
