"""Runs a strategy: answers its requests from the ledger if they are on record, else by doing the work."""

import asyncio
import math
from typing import Any

from harnessgit.campaign.proposing import Proposing
from harnessgit.campaign.running import Campaign
from harnessgit.errors import OutOfBudget
from harnessgit.events import Answered, Decided, Searching, Standing, Trial
from harnessgit.proposers.job import NothingLeft
from harnessgit.records import digest
from harnessgit.search import Measure, Merge, Propose, Request, Result, Search, strategy_named, thrift


class Diverged(Exception):
    """The strategy asked for something other than what it asked for when the ledger was written."""


async def run_search(campaign: Campaign, proposing: Proposing, noise: float) -> str:
    """Search until a cap is reached or nothing is left to try, and return which."""
    allowance, history = campaign.allowance, campaign.history
    try:
        async with asyncio.timeout(None) as clock:
            if history.searching:
                replay = Engine(campaign, proposing, noise, clock)
                try:
                    reason = await replay.run()
                    # Else it ended on what it was told in an earlier run, and the budget may have grown.
                    if replay.is_live or reason != "budget":
                        return _named(campaign, reason)
                except Diverged:
                    campaign.watcher.note(
                        "The search does not replay as recorded, so it goes on from the incumbent."
                    )
            campaign.record(Searching(repeats=allowance.repeats, **_room(campaign)))
            return _named(campaign, await Engine(campaign, proposing, noise, clock).run())
    except TimeoutError:
        return "minutes"
    except OutOfBudget as error:
        return error.cap
    except NothingLeft:
        return "exhausted"


def _named(campaign: Campaign, reason: str) -> str:
    if reason != "budget":
        return reason
    history = campaign.history
    return (
        "candidates" if history.proposals >= history.budget.candidates else campaign.allowance.for_search()[1]
    )


def _room(campaign: Campaign) -> dict[str, Any]:
    history = campaign.history
    trials, _ = campaign.allowance.for_search()
    if trials is not None and history.incumbent:
        # The finalist's val is completed after the search, so that is not the strategy's to spend.
        tree = history.candidates[history.incumbent].tree
        trials = max(
            0, trials - len(campaign.project.splits["val"]) + len(campaign.results.means(tree, "val"))
        )
    return {"candidates_left": max(0, history.budget.candidates - history.proposals), "trials_left": trials}


class Engine:
    def __init__(
        self, campaign: Campaign, proposing: Proposing, noise: float, clock: asyncio.Timeout
    ) -> None:
        history, project = campaign.history, campaign.project
        assert history.searching
        self.campaign = campaign
        self.proposing = proposing
        self.clock = clock
        self.is_live = False
        self._keys = 0
        self._proposing = 0
        self._decisions_on_record = history.decisions
        self.search = Search(
            dev=tuple(task.key for task in campaign.shuffled(project.splits["dev"])),
            val=tuple(task.key for task in campaign.shuffled(project.splits["val"])),
            rng=campaign.rng("search", history.first_incumbent),
            candidates_left=history.searching.candidates_left,
            trials_left=_or_infinite(history.searching.trials_left),
            incumbent=history.first_incumbent,
            lowest=project.config.grader.lowest,
            highest=project.config.grader.range[1],
            noise=noise,
            repeats=history.searching.repeats,
            tags={task.key: task.tags for task in project.tasks if task.split != "test"},
            must_pass=tuple(task.key for task in project.must_pass if task.split != "test"),
            gates=project.config.gates,
            on_decision=self._decided,
        )

    async def run(self) -> str:
        started, search = self.campaign.history.started, self.search
        steps = (
            thrift(search, started.margin)
            if started.goal == "cost"
            else strategy_named(started.strategy)(search)
        )
        answer: Any = None
        while True:
            try:
                asked = steps.send(answer)
            except StopIteration as stop:
                return str(stop.value)
            answers = await self._answer_all(asked if isinstance(asked, list) else [asked])
            answer = answers if isinstance(asked, list) else answers[0]

    async def _answer_all(self, requests: list[Request]) -> list[Any]:
        keys = range(self._keys, self._keys + len(requests))
        self._keys += len(requests)
        on_record = self.campaign.history.answers
        asked = list(zip(keys, requests, strict=True))
        if any(key in on_record and on_record[key].request != digest(request) for key, request in asked):
            raise Diverged
        if work := [self._do(key, request) for key, request in asked if key not in on_record]:
            self.is_live = True
            # All of them, even after one has failed: what is under way is paid for.
            for error in filter(None, await asyncio.gather(*work, return_exceptions=True)):
                raise error
        if asked:
            self.search.candidates_left = min(on_record[key].candidates_left for key in keys)
            self.search.trials_left = min(_or_infinite(on_record[key].trials_left) for key in keys)
        return [self._told(request, on_record[key]) for key, request in asked]

    async def _do(self, key: int, request: Request) -> None:
        campaign, history = self.campaign, self.campaign.history
        campaign.allowance.reserve()
        if (seconds := campaign.allowance.seconds_for_search) <= 0:
            raise OutOfBudget("minutes")
        if seconds < math.inf:
            self.clock.reschedule(asyncio.get_running_loop().time() + seconds)
        number = None
        if isinstance(request, Propose | Merge):
            if history.proposals + self._proposing >= history.budget.candidates:
                raise OutOfBudget("candidates")
            campaign.step = f"proposing {history.proposals + 1}"
            self._proposing += 1
            try:
                if isinstance(request, Merge):
                    number = await self.proposing.merge(request)
                else:
                    number = await self.proposing.propose(request)
            finally:
                self._proposing -= 1
        else:
            tasks = [campaign.project.by_key[task] for task in request.tasks]
            if any(task.split == "test" for task in tasks):
                raise ValueError("a strategy may not measure sealed tasks")
            campaign.step = (
                f"measuring {request.candidate or 'the base'} on {tasks[0].split if tasks else 'nothing'}"
            )
            await campaign.measure(request.candidate, tasks, request.repeat)
        # No await comes between a new candidate and this, so the two are saved together.
        campaign.record(Answered(key=key, request=digest(request), candidate=number, **_room(campaign)))

    def _told(self, request: Request, answered: Answered) -> int | list[Result] | None:
        candidates = self.campaign.history.candidates
        if isinstance(request, Measure):
            tree = candidates[request.candidate].tree
            results = [
                _result(self.campaign.results.get(tree, task, request.repeat)) for task in request.tasks
            ]
            self.search.learn(request, results)
            return results
        assert answered.candidate is not None
        return None if candidates[answered.candidate].fault else answered.candidate

    def _decided(self, candidate: int, standing: Standing) -> None:
        self._decisions_on_record -= 1
        if self._decisions_on_record < 0:
            self.campaign.record(Decided(candidate=candidate, standing=standing))
            if candidate:
                self.campaign.announce(candidate)


def _result(trial: Trial | None) -> Result:
    return Result(trial.score, trial.state == "failed", trial.cost, trial.seconds) if trial else Result(None)


def _or_infinite(trials: int | None) -> float:
    return math.inf if trials is None else trials
