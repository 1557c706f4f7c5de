"""Hands out workers, and keeps each on the candidate that it has loaded for as long as that pays."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from harnessgit.runner.site import Site
from harnessgit.runner.worker import Worker

MAX_PATIENCE = 2.0


class Pool:
    def __init__(self, site: Site, size: int) -> None:
        self.site = site
        self._names = itertools.count()
        self._idle = {self._new(): 0.0 for _ in range(size)}  # with the time at which each fell idle
        self._busy: dict[Worker, str] = {}
        self._waiting: list[tuple[str, asyncio.Future[Worker]]] = []
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def worker(self, tree: str) -> AsyncIterator[Worker]:
        turn: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        self._waiting.append((tree, turn))
        self._dispatch()
        try:
            yield await turn
        finally:
            if turn.done() and not turn.cancelled():
                self._give_back(turn.result())

    def close(self) -> None:
        workers = [*self._idle, *self._busy]
        with ThreadPoolExecutor(len(workers)) as threads:
            list(threads.map(Worker.close, workers))

    def _new(self) -> Worker:
        return Worker(self.site, self.site.workshop / str(next(self._names)))

    def _give_back(self, worker: Worker) -> None:
        del self._busy[worker]
        self._idle[worker] = time.monotonic()
        # Soon and not now, so that whoever had it can ask for it again first.
        asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        if self._timer:
            self._timer.cancel()
        for choose in (self._warm, self._cold):
            for tree, turn in self._waiting:
                if self._idle and not turn.done() and (worker := choose(tree)):
                    del self._idle[worker]
                    if worker.interrupted:
                        worker.close()
                        worker = self._new()
                    self._busy[worker] = tree
                    turn.set_result(worker)
        self._waiting = [(tree, turn) for tree, turn in self._waiting if not turn.done()]
        if self._waiting and self._idle:
            wait = self._patience_left(next(iter(self._idle)))
            self._timer = asyncio.get_running_loop().call_later(wait, self._dispatch)

    def _warm(self, tree: str) -> Worker | None:
        return next((worker for worker in reversed(self._idle) if worker.tree == tree), None)

    def _cold(self, tree: str) -> Worker | None:
        """A worker changes candidates once it has sat idle for as long as a change takes, or if it must."""
        worker = next(iter(self._idle))
        return worker if self._patience_left(worker) <= 0 or tree not in self._busy.values() else None

    def _patience_left(self, worker: Worker) -> float:
        return self._idle[worker] + min(worker.load_seconds, MAX_PATIENCE) - time.monotonic()
