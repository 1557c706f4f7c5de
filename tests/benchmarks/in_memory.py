"""Runs a strategy on a simulation, and charges it all that a real campaign runs before the sealed test."""

import math
from contextlib import suppress
from random import Random

from harnessgit.campaign.allowance import PROBE_TASKS
from harnessgit.evidence import choose_repeats, trial_noise
from harnessgit.proposers.brief import FAILURES
from harnessgit.search import Measure, Propose, Result, Search, blocks
from tests.benchmarks.harnesses import Spent

WORKERS = 8


class Campaign:
    def __init__(self, simulation, **fields):
        self.simulation = simulation
        self.standings, self.briefs = {}, []
        self.trials = self.rounds = 0  # a round is one trial's time, for all workers
        self.search = Search(
            dev=simulation.dev,
            val=simulation.val,
            rng=Random(f"search {simulation.seed}"),
            candidates_left=simulation.proposals_left,
            trials_left=simulation.trials_left,
            on_decision=self.standings.__setitem__,
            **fields,
        )

    def run(self, strategy):
        """Returns the finalist, which is 0 if there is none."""
        self._probe()
        self.stopped = "cut short"
        with suppress(Spent):
            self.stopped = self.drive(strategy(self.search))
        return self._finalist()

    def drive(self, steps):
        search, answer = self.search, None
        while True:
            # As in a real campaign, what the finalist lacks of val is not the strategy's to spend.
            held = len(blocks.unmeasured(search, search.incumbent, search.val)) if search.incumbent else 0
            search.trials_left = max(0, self.simulation.trials_left - held)
            search.candidates_left = self.simulation.proposals_left
            try:
                asked = steps.send(answer)
            except StopIteration as stop:
                return stop.value
            before = self.trials
            answer = [self._do(one) for one in asked] if isinstance(asked, list) else self._do(asked)
            self.rounds += math.ceil((self.trials - before) / WORKERS)

    def _do(self, request):
        if isinstance(request, Measure):
            return [self._trial(request.candidate, task, request.repeat) for task in request.tasks]
        if isinstance(request, Propose):
            parent = request.parents[0]
            failed = blocks.failures(self.search, parent, self.search.dev)
            self.briefs.append(sorted(failed, key=lambda task: task not in request.focus)[:FAILURES])
            return self.simulation.propose(parent, self.briefs[-1])
        return self.simulation.merge(request.ours, request.theirs)

    def _trial(self, candidate, task, repeat=0):
        if repeat not in self.search.results[candidate].get(task, ()):
            result = self.simulation.run(candidate, task)
            self.trials += 1
            result = result if isinstance(result, Result) else Result(result)
            self.search.learn(Measure(candidate, (task,), repeat), [result])
        return self.search.results[candidate][task][repeat]

    def _probe(self):
        search, trials = self.search, self.simulation.trials_left
        tasks = search.dev[: int(min(PROBE_TASKS, max(2, min(trials, 1000) // 40)))]
        scores = [[self._trial(0, task, repeat).score for repeat in range(2)] for task in tasks]
        search.noise = trial_noise([[score for score in both if score is not None] for both in scores])
        sealed = len(search.val)  # as if there were that many sealed tasks, paid for apart
        search.repeats = choose_repeats(search.noise, (0, 1), sealed, int(min(100, 0.2 * trials / sealed)))

    def _finalist(self):
        search, number = self.search, self.search.incumbent
        if not number:
            return 0
        with suppress(Spent):
            for task in search.val:
                for candidate in (0, number):
                    self._trial(candidate, task)
        both = [(search.mean(number, task), search.mean(0, task)) for task in search.val]
        lead = [ours - base for ours, base in both if ours is not None and base is not None]
        return 0 if lead and sum(lead) <= 0 else number
