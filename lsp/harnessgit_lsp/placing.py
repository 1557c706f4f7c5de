"""Finding a candidate's hunks in a file that has changed since: by symbol, then by context.

A hunk fits only where its lines are unchanged and nothing else could be meant.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

from harnessgit.edits import EditError, symbols
from harnessgit.review.lines import Hunk, Lines, Span, hunks, trace_back

# Lines of context above and below, from the most to the least.
CONTEXTS = ((12, 12), (3, 3), (2, 2), (3, 1), (1, 3), (1, 1), (1, 0), (0, 1), (0, 0))
EDGE = "\r"  # stands for the line above a region and the one below it, since no line holds it

Fit = Literal["fits", "applied", "stale"]


class Placed(NamedTuple):
    fit: Fit
    span: Span  # in the buffer; for a stale hunk, a guess
    removed: Lines
    written: Lines


@lru_cache(maxsize=64)
def place(path: str, before: Lines, after: Lines, now: Lines) -> tuple[Placed, ...]:
    found = []
    for hunk in _joined(before, hunks(before, after)):
        if now in (before, after):
            fit: tuple[Fit, Span] | None = ("fits", hunk.old) if now == before else ("applied", hunk.new)
        else:
            fit = _search(path, before, after, now, hunk)
        fit = fit or ("stale", trace_back(hunks(now, before), hunk.old))
        found.append(Placed(*fit, hunk.old.of(before), hunk.new.of(after)))
    return tuple(one._replace(fit="stale") if _collides(one, found) else one for one in found)


def applied(lines: Lines, placed: list[Placed]) -> Lines:
    result = list(lines)
    for one in sorted(placed, key=lambda one: one.span, reverse=True):
        result[one.span.start : one.span.end] = one.written
    return tuple(result)


def _joined(before: Lines, found: tuple[Hunk, ...]) -> list[Hunk]:
    """Hunks with only blank lines between them are one: blank lines are no context."""
    joined: list[Hunk] = []
    for old, new in found:
        if joined and not "".join(before[joined[-1].old.end : old.start]).strip():
            first = joined.pop()
            old, new = Span(first.old.start, old.end), Span(first.new.start, new.end)
        joined.append(Hunk(old, new))
    return joined


def _search(path: str, before: Lines, after: Lines, now: Lines, hunk: Hunk) -> tuple[Fit, Span] | None:
    was, here = _regions(path, before, now, hunk.old)
    start, end = hunk.old.start - was.start + 1, hunk.old.end - was.start + 1
    old, text = (EDGE, *was.of(before), EDGE), _text((EDGE, *here.of(now), EDGE))
    removed, written = hunk.old.of(before), hunk.new.of(after)
    # Where a line could be confused with another, in either version, it is no evidence alone.
    versions = _text(old), _text((*old[:start], *written, *old[end:]))
    # Once an equal line has come or gone, another may have taken our place, so ask for much real context.
    twins = text.count(_text(removed)) if removed else 0
    is_doubtful = twins not in (0, versions[0].count(_text(removed)))
    for up, down in CONTEXTS[:2] if is_doubtful else CONTEXTS:
        above, below = old[max(is_doubtful, start - up) : start], old[end : len(old) - is_doubtful][:down]
        found: list[tuple[Fit, Span]] = []
        sides: tuple[tuple[Fit, Lines], ...] = (("fits", removed), ("applied", written))
        for (fit, lines), version in zip(sides, versions, strict=True):
            quote = (*above, *lines, *below)
            # A gap is known only by both of its sides, and blank lines say nothing.
            is_telling = (lines or (up and down)) and any(line.strip(" \t") for line in quote)
            if is_telling and _only(quote, version) is not None and (row := _only(quote, text)) is not None:
                first = here.start + row - 1 + len(above)
                found.append((fit, Span(first, first + len(lines))))
        if found:
            return (
                found[0]
                if len(found) == 1 and not _strays(path, before, now, hunk.old, found[0][1])
                else None
            )
    return None


def _strays(path: str, before: Lines, now: Lines, span: Span, found: Span) -> bool:
    """Whether context has led into a symbol that the edit never touched."""
    old = _symbols(path, before)
    return any(
        name in old and not old[name].meets(span) and region.start < found.start < region.end
        for name, region in _symbols(path, now).items()
    )


def _regions(path: str, before: Lines, now: Lines, span: Span) -> tuple[Span, Span]:
    """The innermost symbol that holds a span and is still there, in both versions. Else the whole files."""
    old, new = _symbols(path, before), _symbols(path, now)
    for name, region in reversed(old.items()):
        if name in new and region.start < span.start < region.end and span.end <= region.end:
            return region, new[name]
    return Span(0, len(before)), Span(0, len(now))


@lru_cache(maxsize=16)
def _symbols(path: str, lines: Lines) -> dict[tuple[str, ...], Span]:
    """Those with a name of their own, outer ones first. A file that does not parse has none."""
    try:
        every = symbols(path, "\n".join([*lines, ""]).encode(errors="replace"))
    except EditError:
        return {}
    spans: dict[tuple[str, ...], list[Span]] = {}
    for symbol in every:
        spans.setdefault(symbol.parts, []).append(Span(symbol.first_line - 1, symbol.last_line))
    return {name: found[0] for name, found in spans.items() if len(found) == 1}


def _text(lines: Lines) -> str:
    return "\n".join(["", *lines, ""])


def _only(quote: Lines, text: str) -> int | None:
    """The row at which a quote starts, if it occurs just once."""
    wanted = _text(quote)
    first = text.find(wanted)
    return text.count("\n", 0, first) if first >= 0 and text.find(wanted, first + 1) < 0 else None


def _collides(one: Placed, every: list[Placed]) -> bool:
    return one.fit == "fits" and any(
        other is not one and other.fit == "fits" and other.span.meets(one.span) for other in every
    )
