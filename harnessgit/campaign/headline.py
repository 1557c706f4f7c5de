"""A campaign's result in words, as the terminal, pull requests, reports and the editor all give it."""

from harnessgit.campaign.views import Status
from harnessgit.evidence.wording import amount, count, points

STOPS = {
    "candidates": "its candidates were used up",
    "trials": "its trials were used up",
    "usd": "its dollars were used up",
    "minutes": "its time was used up",
    "solved": "val has no failure left",
    "exhausted": "the proposer had nothing left to try",
    "finished": "it was told to finish",
    "rebased": "a rebased candidate is only measured",
    "unmeasured": "its candidate has not been measured on the new base",
    "waiting": "it waits for `harnessgit propose`",
    "interrupted": "it was interrupted",
    "outage": "a service that it needs was down",
    "error": "it met an error",
}


def word(status: Status) -> str:
    return status.verdict or ("paused" if status.stopped else "running")


def headline(status: Status) -> str:
    """What follows the verdict's word. A score that was selected on is never called a gain."""
    gain, effects, bounds = status.gain, status.effects, status.range
    if not status.verdict:
        return why_stopped(status) or f"{status.spent.candidates} of {status.budget.candidates} candidates"
    if not effects:
        return f"no candidate beat the base on val, of {status.spent.candidates} tried"
    flips = f"{effects.fixed} fixed, {effects.broken} broken"
    if effects.cost_change:
        flips += f", cost per task {effects.cost_change:+z.0%}"
    if gain:
        claim = f"{amount(gain.estimate, bounds)} on {count(gain.tasks, 'sealed task')}"
        if gain.low is not None and gain.high is not None:
            claim += (
                f" ({100 - 200 * gain.level:.4g}%: {points(gain.low, bounds)} to {points(gain.high, bounds)})"
            )
        return f"{claim}, {flips}"
    if effects.split == "test":
        return "the sealed test could not be scored"
    lead = "" if effects.selection_gain is None else f"leads by {amount(effects.selection_gain, bounds)}, "
    return f"the test stayed sealed; on val, which chose it, the finalist {lead}{flips}"


def why_stopped(status: Status) -> str:
    return STOPS.get(status.stopped or "", status.stopped or "")


def what_would_settle(status: Status) -> str | None:
    needed, have = status.effects.tasks_to_settle if status.effects else None, status.tasks["test"]
    if status.verdict != "unproven" or not needed or needed <= have:
        return None
    in_all = round((needed - have) * sum(status.tasks.values()) / have)
    return (
        f"If a difference of this size is real, about {needed:,} sealed tasks would likely show it. "
        f"There are {have:,}, so add about {count(in_all, 'task')} to the file."
    )


def dollars(usd: float | None) -> str:
    if usd is None:
        return "no cost seen"
    return f"${usd:,.2f}" if usd >= 0.01 or not usd else f"${usd:.2g}"
