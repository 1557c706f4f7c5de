"""Rate all candidates together, and spend each trial where it is most likely to change which one leads.

Measuring stops when a trial would earn more on the next edit, so the budget sets how sure a decision is.
"""

from harnessgit.search import blocks
from harnessgit.search.field import Field
from harnessgit.search.protocol import Search
from harnessgit.search.requests import Merge, Propose, Steps

MOST_RATED = 150  # then it starts afresh from the incumbent, since a fit takes the cube of this


def race(search: Search) -> Steps[str]:
    briefing = blocks.Briefing(search)
    if search.trials_left >= 3 * len(search.val):
        yield from blocks.measure(search, search.incumbent, search.val)
    field = Field(search)
    while search.candidates_left and search.trials_left >= min(blocks.STEP, len(search.val)) + 2:
        parent = search.incumbent
        allowance = search.trials_left / search.candidates_left
        if not blocks.failures(search, parent, search.val):
            yield from blocks.measure(search, parent, search.val)
            if (yield from blocks.is_solved(search, parent)):
                return "solved"
        if len(field.ratings.lines) > MOST_RATED:
            field = Field(search)
        if (other := field.worth_merging()) is not None:
            if (child := (yield Merge(parent, other))) is not None:
                yield from field.enter(child, parent, other)
            continue
        focus = yield from briefing.focus(parent, allowance)
        child = yield from blocks.new_child(search, Propose((parent,), focus), briefing.ahead(parent))
        if child is not None:
            if allowance >= 8 * blocks.FOCUS:  # so that the next brief can say whether the edit worked
                yield from blocks.measure(search, child, focus)
            yield from field.enter(child, parent)
    return "budget"
