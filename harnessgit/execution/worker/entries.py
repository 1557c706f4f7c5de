"""The supervisor's side of `entry` programs: which candidates are loaded, and what the zygote preloads."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Collection
from typing import Any

from . import processes, wire
from .links import PATIENCE, Candidate, Gone, Zygote, parse
from .monitor import Failure, Monitor, Sink, Source, exit_failure
from .wire import Message

WORTH_PRELOADING = 0.01  # seconds. A trial that took less cannot have spent much on imports
AGAIN: Message = {"again": True}  # asks the slot to clean the folder and start over


class Entries:
    def __init__(self, monitor: Monitor, python: str | None, env: dict[str, str]) -> None:
        self._monitor = monitor
        self._python = python
        self._env = env
        self._zygote: Zygote | None = None
        self._loaded: dict[str, Candidate] = {}
        self._wanted: dict[str, None] = {}  # installed modules to preload, in order
        self._refused: set[str] = set()  # packages that leave the zygote unfit to fork
        self._preloading = True
        # Packages read variables as they load, so the zygote sets those that the candidates set first.
        self._variables: Any = {}

    def keys(self) -> list[str]:
        return list(self._loaded)

    def pids(self, but: Candidate | None = None) -> set[int]:
        """The processes that outlive a trial."""
        loaded = [candidate for candidate in self._loaded.values() if candidate is not but]
        pids = {pid for candidate in loaded for pid in (candidate.pid, *candidate.helpers)}
        pids.update(
            pid for each in loaded for helper in each.helpers for pid in processes.descendants(helper)
        )
        return pids | {self._zygote.pid} if self._zygote else pids

    def keep_only(self, keys: Collection[str]) -> None:
        for key in [key for key in self._loaded if key not in keys]:
            self._drop(key)

    def reset(self) -> None:
        self.keep_only(())
        self._retire_zygote()

    def load(self, request: Message) -> Message:
        """Import a candidate. The reply has `slow` if each trial will need an import of its own."""
        try:
            zygote = self._ready_zygote(request["timeout"])
            candidate = zygote.fork()
        except Gone:
            self._retire_zygote()
            return dict(AGAIN)
        key, others, started = request["key"], self.pids(), time.monotonic()
        self._loaded[key] = candidate
        try:
            candidate.send(wire.request({"entry": request["entry"]}))
            report = candidate.reply(request["timeout"], [candidate.stdout, candidate.stderr], None, others)
            if "cause" in report:
                raise _claimed(report)
        except (Failure, Gone) as failure:
            reply = self._failed(key, failure, started)
            return {**reply, "error": f"while importing {request['entry']}: {reply['error']}"}

        if report.get("variables") != self._variables:
            self._variables, self._wanted = report.get("variables"), {}
            if zygote.preloaded:
                self._drop(key)
                self._retire_zygote()
                return dict(AGAIN)
        learned = self._learn(report.get("modules"))
        hazard = str(report.get("hazard") or "")
        if report.get("native_threads") and not hazard:
            # Threads that a package starts on its own import are harmless. Preloading it tells them apart.
            if learned and not request["last"]:
                self._drop(key)
                return dict(AGAIN)
            hazard = "leaves native threads running, such as a pool for inference"
        spare = self.pids()
        new = [pid for pid in processes.descendants(os.getpid()) if pid not in spare]
        candidate.helpers = [pid for pid in new if processes.resident(pid) is not None]
        if candidate.helpers:
            hazard = "leaves a child process running"
        candidate.forks = request["isolate"] == "trial" and not hazard
        candidate.reusable = candidate.forks or request["isolate"] == "candidate"
        return {"slow": "" if candidate.reusable else hazard, "busy": bool(hazard)}

    def call(self, request: Message) -> Message:
        """Run one trial of a loaded candidate."""
        key = request["key"]
        candidate = self._loaded.get(key)
        if not candidate or processes.resident(candidate.pid) is None:
            self._drop(key)
            return dict(AGAIN)
        (job, feed), (back, result) = os.pipe(), os.pipe()
        sink, returned = Sink(feed, request["input"].encode()), Source(back)
        started = time.monotonic()
        try:
            processes.send_signal(candidate.helpers, signal.SIGCONT)
            candidate.send(bytes([candidate.forks, request["keywords"]]), [job, result])
            ended = candidate.reply(
                request["timeout"],
                [returned, candidate.stdout, candidate.stderr],
                sink,
                self.pids(but=None if candidate.forks else candidate),
            )
            seconds = time.monotonic() - started
            self._monitor.end_all(self.pids())
            returned.drain()
        except (Failure, Gone) as failure:
            return self._failed(key, failure, started)
        finally:
            sink.close()
            os.close(back)
        reply = {"seconds": seconds, "stdout": candidate.stdout.take(), "stderr": candidate.stderr.take()}
        body, _, modules = returned.data.partition(b"\n")
        if body.startswith(b"="):
            reply["json"] = body[1:].decode(errors="replace")
        else:
            report = parse(body[1:])
            problem = _claimed(report) if report else _no_answer(ended.get("status"))
            reply.update(cause=problem.cause, error=problem.error)
        # Packages that a trial imports would be imported again by every trial, unless they are preloaded.
        matters = candidate.forks and seconds > WORTH_PRELOADING
        if (matters and self._learn(modules.decode(errors="replace").split())) or not candidate.reusable:
            self._drop(key)
        return reply

    def _ready_zygote(self, timeout: float) -> Zygote:
        if self._zygote and self._zygote.tainted:
            self._retire_zygote()
        if not self._zygote:
            assert self._python
            self._zygote = Zygote(self._monitor, self._python, self._env)
        zygote = self._zygote
        while self._preloading and (modules := list(self._wanted)[zygote.preloaded :]):
            zygote.ask({})  # a zygote that an earlier trial killed is no reason to stop preloading
            modules = [name for name in modules if name.partition(".")[0] not in self._refused]
            try:
                reply = zygote.ask({"preload": modules, "variables": self._variables}, (), timeout + PATIENCE)
            except Gone:
                self._preloading = False
                raise
            zygote.preloaded = len(self._wanted)
            if reply["refused"]:
                self._refused.add(reply["refused"])
                self._retire_zygote()
                return self._ready_zygote(timeout)
        return zygote

    def _learn(self, modules: object) -> bool:
        """Note modules to preload. True if any is new."""
        before = len(self._wanted)
        if self._preloading and isinstance(modules, list):
            self._wanted.update(dict.fromkeys(name for name in modules if isinstance(name, str)))
        return len(self._wanted) > before

    def _failed(self, key: str, failure: Failure | Gone, started: float) -> Message:
        seconds, candidate = time.monotonic() - started, self._loaded[key]
        self._monitor.end_all(self.pids(but=candidate))
        reply = {"seconds": seconds, "stdout": candidate.stdout.take(), "stderr": candidate.stderr.take()}
        status = self._drop(key)
        problem = failure if isinstance(failure, Failure) else _no_answer(status)
        return {**reply, "cause": problem.cause, "error": problem.error}

    def _drop(self, key: str) -> int | None:
        """End a candidate's processes, and give its exit status."""
        if candidate := self._loaded.pop(key, None):
            self._monitor.end_all(self.pids())
            candidate.close()
            try:
                if self._zygote and candidate.pid in self._zygote.children:
                    return self._zygote.reap(candidate.pid)
            except Gone:
                self._retire_zygote()
        return None

    def _retire_zygote(self) -> None:
        """The candidates that it forked stay loaded."""
        if self._zygote:
            self._zygote.close()
            self._zygote = None
        self._monitor.end_all(self.pids())


def _claimed(report: Message) -> Failure:
    """A failure as the user's process reports it. It cannot lay the blame on the sandbox."""
    cause = report.get("cause")
    return Failure(cause if cause in ("outage", "memory") else "crash", str(report.get("error"))[-20_000:])


def _no_answer(status: object) -> Failure:
    if isinstance(status, int) and status and -signal.NSIG < status < 256:
        return exit_failure(status)
    return Failure("crash", "ended without an answer")
