"""One worker: runs a trial, has it graded, and writes its trace. Its methods block, and run in a thread."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from harnessgit.edits import mask_secrets
from harnessgit.errors import Outage, OutOfBudget
from harnessgit.events import Trial
from harnessgit.execution import Outcome, ProcessSandbox, Program
from harnessgit.execution.slot import PARKED
from harnessgit.graders import BUILTIN, Grade, GraderError, grade_builtin, preference, read_grade
from harnessgit.graders.judge import audited
from harnessgit.models import Rules, Traffic
from harnessgit.models.call import ABANDONED
from harnessgit.records import ModelCall, Snapshot, Task, Trace, TrialState, as_text
from harnessgit.runner.presets import Presets, Ran
from harnessgit.runner.site import Site
from harnessgit.runner.station import Station
from harnessgit.runner.wallet import Purse, add_usd


@dataclass(frozen=True)
class Order:
    """A trial that is wanted."""

    tree: str
    task: Task
    repeat: int = 0
    ancestors: tuple[str, ...] = ()  # trees whose model replies may be replayed, nearest first
    control: bool = False


@dataclass(frozen=True)
class Result:
    trial: Trial
    trace: bytes
    error: str
    traffic: Traffic

    def voided(self, cause: str) -> "Result":
        trace = msgspec.structs.replace(msgspec.json.decode(self.trace, type=Trace), state="void", score=None)
        trial = msgspec.structs.replace(self.trial, state="void", score=None, cause=cause)
        return replace(self, trial=trial, trace=msgspec.json.encode(trace))


@dataclass(frozen=True)
class Judgement:
    state: TrialState
    cause: str = ""
    error: str = ""
    grade: Grade | None = None
    calls: tuple[ModelCall, ...] = ()  # a judge's


class Worker:
    def __init__(self, site: Site, directory: Path) -> None:
        self.site = site
        self.project = site.project
        self.config = site.project.config
        self.harness = Station(site, site.sandbox, directory / "harness")
        # The grader is the user's own code and holds the answers, so it runs apart from the candidate.
        own_process = self.config.grader.kind in ("python", "command")
        self.grader = Station(site, ProcessSandbox(), directory / "grader") if own_process else None
        self.presets = Presets(site, self.harness, directory / "left") if self.config.grader.preset else None
        self.judge_line = site.judging.gateway.line() if site.judging else None
        self.trees: list[str] = []  # that it has loaded, the latest first
        self.load_seconds = self.run_seconds = 0.0  # of the latest load, and the latest trial
        self.interrupted = False

    def interrupt(self) -> None:
        self.interrupted = True
        if self.judge_line:
            self.judge_line.end()
        if self.presets:
            self.presets.interrupt()
        for station in filter(None, [self.harness, self.grader]):
            station.slot.interrupt()

    def close(self) -> None:
        for station in filter(None, [self.harness, self.grader]):
            station.slot.close()

    def command(self, snapshot: Snapshot, command: tuple[str, ...], purse: Purse) -> Outcome:
        """Run the user's `setup` or `check` in a candidate's folder."""
        rules = Rules(purse, swap=self.config.harness.model)
        outcome, traffic = self.harness.run(snapshot, Program(command=command), "", rules)
        if traffic.over_budget:
            raise OutOfBudget("usd")
        if traffic.outage or outcome.cause == "sandbox":
            raise Outage(f"{command[0]} could not run: {traffic.outage or outcome.error}")
        error, stdout, stderr = map(self.mask, (outcome.error, outcome.stdout, outcome.stderr))
        return replace(outcome, error=error, stdout=stdout, stderr=stderr)

    def trial(
        self,
        order: Order,
        snapshot: Snapshot,
        rules: Rules,
        purse: Purse,
        base_works: bool,
        base: Trace | None,
    ) -> Result:
        """`base_works`: a control trial has just shown that the services which the harness needs are up.

        `base` is its run of this task, where the score is a preference over that.
        """
        task = order.task
        if (declared := self.config.run.usd_per_trial) is not None:
            purse.settle(0.0, declared)
        started = time.monotonic()
        outcome, traffic, answer = self._run(snapshot, task, rules)
        ran = time.monotonic()
        if self.trees and order.tree not in self.trees:  # the first also starts the worker
            self.load_seconds = ran - started - outcome.seconds
        self.trees = list(dict.fromkeys([order.tree, *self.trees]))[: PARKED + 1]
        trace = Trace(
            task=task.id,
            input=task.input,
            expected=task.expected,
            output=outcome.output,
            state="graded",
            stdout=outcome.stdout,
            stderr=outcome.stderr,
            calls=traffic.calls,
            # Our back-off is not the harness's time, and a replayed call is not as quick as it seemed.
            seconds=max(0.0, outcome.seconds - traffic.waited)
            + sum(c.seconds for c in traffic.calls if c.replayed),
            sandbox=self.site.sandbox_name,
        )
        judgement = _mishap(outcome, traffic, base_works)
        if not judgement and self.config.grader.kind == "preference":
            judgement = self._prefer(order, trace, base, purse)
        judgement = judgement or self._grade(task, trace, answer, purse)
        self.run_seconds = outcome.seconds + time.monotonic() - ran
        return self._result(order, trace, judgement, traffic, purse.paid)

    def _run(self, snapshot: Snapshot, task: Task, rules: Rules) -> Ran:
        harness = self.config.harness
        if self.presets:
            return self.presets.run(snapshot, task.row, rules)
        if self.config.grader.kind == "runner":
            snapshot = self.project.overlay(snapshot, self.project.pins.grader)
            program, given = self._grader_program, _offered(task)
        else:
            program, given = Program(harness.entry, harness.command), task.input
        outcome, traffic = self.harness.run(snapshot, program, given, rules)
        return Ran(outcome, traffic, lambda: outcome.output)

    def unstarted(self, order: Order, error: str) -> Result:
        """The failed trial of a candidate whose `setup` failed."""
        task, sandbox = order.task, self.site.sandbox_name
        trace = Trace(
            task=task.id, input=task.input, expected=task.expected, state="failed", seconds=0, sandbox=sandbox
        )
        return self._result(order, trace, Judgement("failed", "setup", error), Traffic(), None)

    def _result(
        self, order: Order, trace: Trace, judgement: Judgement, traffic: Traffic, paid: float | None
    ) -> Result:
        grade = judgement.grade or Grade(self.config.grader.lowest)
        score = None if judgement.state == "void" else grade.score
        is_runner = self.config.grader.kind == "runner"
        trace = msgspec.structs.replace(
            trace,
            output=grade.output if is_runner else trace.output,
            state=judgement.state,
            score=score,
            feedback=grade.feedback,
            error=judgement.error,
            judge_calls=judgement.calls,
        )
        # A call that the harness walked away from is paid for too, and must not pass for a saving.
        answered = [call for call in trace.calls if call.status in (200, ABANDONED)]
        prices = [call.usd for call in answered if call.api != "count_tokens"]
        full_usd = None if None in prices else add_usd(*prices, self.config.run.usd_per_trial)
        trial = Trial(
            tree=order.tree,
            setting=self.project.setting,
            task=order.task.key,
            split=order.task.split,
            repeat=order.repeat,
            state=judgement.state,
            score=score,
            cause=judgement.cause,
            seconds=round(trace.seconds, 6),
            usd=paid if full_usd is None else paid or 0.0,
            full_usd=full_usd,
            tokens=sum(call.input_tokens + call.output_tokens for call in answered),
            models={call.model: call.version or call.model for call in answered if call.model},
            metrics=grade.metrics,
            sandbox=trace.sandbox,
            control=order.control,
        )
        masked = self.mask(msgspec.json.encode(trace).decode())
        return Result(trial, masked.encode(), self.mask(judgement.error), traffic)

    def mask(self, text: str) -> str:
        return mask_secrets(text, self.harness.secrets)

    @property
    def _grader_program(self) -> Program:
        return Program(self.config.grader.entry, self.config.grader.command, keywords=True)

    def _prefer(self, order: Order, trace: Trace, base: Trace | None, purse: Purse) -> Judgement:
        task, audit = order.task, audited(order.task, trace.output, self.config.grader)
        # Against a base that failed, to answer at all is as good as a win.
        if order.tree == self.project.base_tree or (base and base.state == "failed"):
            return Judgement("graded", grade=Grade(preference.EVEN, metrics=audit))
        if not (base and self.site.judging and self.judge_line):
            return _broken_grader(task, "it has no model, or the base has no run to compare with")
        given, ours, theirs = map(self.mask, (as_text(task.input), *map(preference.shown, (trace, base))))
        grade, traffic = self.site.judging.prefer(self.judge_line, given, ours, theirs, purse)
        if isinstance(grade, Grade):
            grade = replace(grade, metrics=grade.metrics | audit)
        return replace(_judged(task, grade, traffic), calls=traffic.calls)

    def _grade(self, task: Task, trace: Trace, answer: Callable[[], Any], purse: Purse) -> Judgement:
        settings = self.config.grader
        if settings.kind in (*BUILTIN, "promptfoo"):
            return Judgement("graded", grade=grade_builtin(task, trace.output, settings))
        if self.site.judging and self.judge_line:
            output = self.mask(as_text(trace.output))
            grade, traffic = self.site.judging.grade(self.judge_line, task, output, purse)
            return replace(_judged(task, grade, traffic), calls=traffic.calls)
        said = None
        if self.grader:
            seen = {key: getattr(trace, key) for key in ("stdout", "stderr", "calls", "seconds")}
            more = {
                "output": trace.output,
                "trace": msgspec.to_builtins(seen),
                "folder": str(self.harness.slot.folder),
            }
            offered = _offered(task) | more
            outcome, traffic = self.grader.run(
                self.project.grader_snapshot, self._grader_program, offered, Rules(purse)
            )
            if (mishap := _mishap(outcome, traffic, base_works=False)) and mishap.state == "void":
                return mishap
            if outcome.cause:
                return _broken_grader(task, f"{outcome.error}\n{outcome.stderr[-2000:]}".strip())
            said = outcome.output
        try:
            return Judgement("graded", grade=read_grade(said if self.grader else answer(), settings))
        except GraderError as error:
            return _broken_grader(task, str(error))


def _offered(task: Task) -> dict[str, Any]:
    return {"task": task.row, "input": task.input, "expected": task.expected}


def _broken_grader(task: Task, problem: str) -> Judgement:
    return Judgement("void", "grader", f"the grader broke on task {task.id}: {problem}")


def _judged(task: Task, grade: Grade | GraderError, traffic: Traffic) -> Judgement:
    """Whatever goes wrong with a judge says nothing about the harness."""
    if isinstance(grade, Grade):
        return Judgement("graded", grade=grade)
    if traffic.over_budget:
        return Judgement("void", "budget", "a call to the judge did not fit in the usd budget")
    if traffic.outage:
        return Judgement("void", "outage", f"the judge is down: {traffic.outage}")
    return _broken_grader(task, str(grade))


def _mishap(outcome: Outcome, traffic: Traffic, base_works: bool) -> Judgement | None:
    """What went wrong before grading, and whose fault it is."""
    if traffic.over_budget:
        return Judgement("void", "budget", "a model call did not fit in the usd budget")
    if traffic.outage:  # even if the harness caught the error: its answer is not its best
        return Judgement("void", "outage", traffic.outage)
    if outcome.cause == "sandbox":
        return Judgement("void", "sandbox", outcome.error)
    if outcome.cause == "outage":
        # Only the harness says so, and a candidate could say it of every hard task.
        if base_works:
            return Judgement("failed", "crash", f"{outcome.error}\nThe base ran well at the same time.")
        return Judgement("void", "connection", outcome.error)
    if outcome.cause and traffic.refused:
        return Judgement("failed", "model", f"The base does not use {traffic.refused[0]}.\n{outcome.error}")
    return Judgement("failed", outcome.cause, outcome.error) if outcome.cause else None
