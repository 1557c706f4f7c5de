"""The steps that strategies are made of."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from harnessgit.search.protocol import Measure, Propose, Result, Search, Steps

FOCUS = 6  # failures that lead one brief
STEP = 8  # the fewest trials that keep workers busy
MOST_VOID = 0.1  # the share of a comparison that may be void


def unmeasured(search: Search, candidate: int, tasks: Iterable[str], repeat: int = 0) -> tuple[str, ...]:
    known = search.results[candidate]
    return tuple(task for task in tasks if repeat not in known.get(task, ()))


def measure(search: Search, candidate: int, tasks: Iterable[str], repeat: int = 0) -> Steps[None]:
    """Measure what is not known yet."""
    if missing := unmeasured(search, candidate, tasks, repeat):
        yield Measure(candidate, missing, repeat)


def measure_again(search: Search, candidate: int, tasks: Iterable[str]) -> Steps[None]:
    """One more trial of each task, however many it has had."""
    by_repeat = defaultdict(list)
    for task in tasks:
        by_repeat[len(search.results[candidate].get(task, ()))].append(task)
    if by_repeat:
        yield [Measure(candidate, tuple(tasks), repeat) for repeat, tasks in by_repeat.items()]


def failures(search: Search, candidate: int, tasks: Sequence[str]) -> list[str]:
    """The measured tasks that fell short of the top score, worst first."""
    means = {task: mean for task in tasks if (mean := search.mean(candidate, task)) is not None}
    return sorted((task for task in means if means[task] < search.highest), key=means.__getitem__)


def choose_focus(search: Search, parent: int, shown: Counter[str]) -> tuple[str, ...]:
    """The parent's failures that have led the fewest briefs, so that each brief brings something new."""
    focus = sorted(failures(search, parent, search.dev), key=shown.__getitem__)[:FOCUS]
    shown.update(focus)
    return tuple(focus)


def is_solved(search: Search, candidate: int) -> Steps[bool]:
    """Whether val has no room left to show a better candidate."""
    for repeat in range(2 if search.noise else 1):  # a noisy clean sweep may be luck
        if unmeasured(search, candidate, search.val) or failures(search, candidate, search.val):
            return False
        yield from measure(search, candidate, search.val, repeat)
    return not failures(search, candidate, search.val)


def propose_and_smoke_test(
    search: Search, parent: int, focus: tuple[str, ...], meanwhile: Sequence[Measure] = ()
) -> Steps[int | None]:
    """A new candidate that runs. One dev trial shows a crash, and its trace tells the proposer why.

    That trial leaves the other workers free for `meanwhile`.
    """
    child: int | None = yield Propose((parent,), focus)
    if child is None:
        return None
    known = search.results[parent]
    sound = [task for task in (*focus, *search.dev) if task in known and not _failed(known[task].values())]
    for task in list(dict.fromkeys(sound))[:2]:  # one crash alone may be that task's
        yield [Measure(child, (task,)), *meanwhile]
        meanwhile = ()
        if not _failed(search.results[child][task].values()):
            return child
    if not sound:
        return child
    search.decide(child, "crashed")
    return None


def differences(search: Search, child: int, parent: int, tasks: Iterable[str]) -> list[float] | None:
    """Child less parent on each task that the parent scored. None if too many of the child's are void.

    The few that are count as the lowest score, so that voiding a hard task gains nothing.
    """
    pairs = [(search.mean(child, task), search.mean(parent, task)) for task in tasks]
    scored = [(ours, theirs) for ours, theirs in pairs if theirs is not None]
    if not scored or sum(ours is None for ours, _ in scored) > max(1, MOST_VOID * len(scored)):
        return None
    return [(search.lowest if ours is None else ours) - theirs for ours, theirs in scored]


def passes_gates(search: Search, child: int, parent: int) -> Steps[bool]:
    """A candidate that the verdict would reject must not take the place of one that it would not."""
    for candidate in (parent, child):
        yield from measure(search, candidate, search.must_pass)
    if set(failures(search, child, search.must_pass)) - set(failures(search, parent, search.must_pass)):
        return False
    limits = {"usd": search.gates.max_cost_increase, "seconds": search.gates.max_latency_increase}
    if any(limit is not None for limit in limits.values()):
        tasks = [task for task in search.val if task in search.results[child]]
        yield from measure(search, 0, tasks)
        for name, limit in limits.items():
            ours, base = (_mean_of(search, candidate, tasks, name) for candidate in (child, 0))
            if limit is not None and ours is not None and base is not None and ours > base * (1 + limit):
                return False
    return True


def _mean_of(search: Search, candidate: int, tasks: Sequence[str], name: str) -> float | None:
    values = [getattr(result, name) for task in tasks for result in search.results[candidate][task].values()]
    seen = [value for value in values if value is not None]
    return fmean(seen) if seen else None


def _failed(results: Iterable[Result]) -> bool:
    return any(result.failed for result in results)
