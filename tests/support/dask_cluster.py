"""A real Dask scheduler and worker processes on 127.0.0.1."""

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskCluster:
    def __init__(self, top, env=(), protocol="tcp"):
        self.top, self.env, self.protocol = Path(top), os.environ | dict(env), protocol
        self.top.mkdir()
        self.file, self.workers, self._names = self.top / "scheduler.json", [], itertools.count()
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", self.file)
        self.address = json.loads(self._once_written(self.file, "}"))["address"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self.workers, self.scheduler]:
            process.kill()
            process.wait()

    def add_worker(self, threads=2, env=(), without=None, wait=True):
        """`without` is a folder that it must not be able to see."""
        hiding = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--tmpfs", without]
        options = ("--no-nanny", "--nthreads", threads, "--memory-limit", "0", "--local-directory", self.top)
        worker = self._start("worker", self.address, *options, env=env, before=hiding if without else ())
        self.workers.append(worker)
        if wait:
            self._once_written(worker.log, "Registered to")
        return worker

    def kill(self, worker):
        self.workers.remove(worker)
        worker.kill()
        worker.wait()

    def _start(self, role, *options, env=(), before=()):
        log = self.top / f"{role}-{next(self._names)}.log"
        words = [
            *before,
            sys.executable,
            "-m",
            "dask",
            role,
            *options,
            *LOOPBACK,
            "--protocol",
            self.protocol,
        ]
        with log.open("w") as file:
            process = subprocess.Popen(
                list(map(str, words)), cwd=self.top, env=self.env | dict(env), stdout=file, stderr=file
            )
        process.log = log
        return process

    def _once_written(self, path, word):
        deadline = time.monotonic() + 90
        while not (path.exists() and word in (text := path.read_text())):
            assert time.monotonic() < deadline, [log.read_text() for log in self.top.glob("*.log")]
            time.sleep(0.05)
        return text
