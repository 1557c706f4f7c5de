"""The process that imports one candidate, and then runs its trials.

After a fork, each page that Python touches is copied, and that is most of a trial's overhead. So the path of
a trial keeps to plain system calls, and builds no message that it can do without.
"""

from __future__ import annotations

import inspect
import json
import os
import socket
import struct
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from . import answers, forking, importing, processes, wire

TWO_FILES = struct.Struct("ii")
ROOM = socket.CMSG_LEN(TWO_FILES.size)
parse_value = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def serve(link: socket.socket) -> None:
    request, _ = wire.next_request(link)
    inherited, known, pid = forking.open_files(), list(sys.modules), os.getpid()
    processes.set_private(False)
    try:
        with importing.noting_variables() as variables:
            function = Function(importing.import_entry(request["entry"]))
    except BaseException as error:
        link.sendall(wire.line(answers.failure(error)))
        return
    if os.getpid() != pid:
        os._exit(0)
    _flush()
    hazard = forking.hazard(inherited)
    report = {
        "hazard": hazard,
        "native_threads": not hazard and forking.has_native_threads(),
        "modules": importing.installed_since(known),
        "variables": variables,
    }
    trials = Trials(function, forking.positions(inherited))
    processes.set_private(True)
    link.sendall(wire.line(report))
    trials.serve(link)


class Trials:
    def __init__(self, function: Function, positions: dict[int, int]) -> None:
        self._function = function
        self._positions = list(positions.items())
        self._modules = list(sys.modules)
        self._environment = dict(os.environb)

    def serve(self, link: socket.socket) -> NoReturn:
        """A request is two flags, with a pipe that brings the input and one that takes the result."""
        while True:
            flags, files, _, _ = link.recvmsg(2, ROOM)
            if not flags:
                os._exit(0)
            (forks, keywords), (job, result) = flags, TWO_FILES.unpack(files[0][2])
            status = 0
            if not forks:
                self._run(keywords, job, result)
            elif child := forking.fork():
                status = forking.wait(child)
            else:
                try:
                    os.close(link.detach())  # so that a trial cannot speak for later ones
                    for fd, position in self._positions:
                        os.lseek(fd, position, os.SEEK_SET)
                    self._run(keywords, job, result)
                    os._exit(0)
                finally:
                    os._exit(1)
            os.close(job)
            os.close(result)
            link.sendall(b'{"status": %d}\n' % status)

    def _run(self, keywords: int, job: int, result: int) -> None:
        """The result is a sign, JSON, and a line with the modules that were imported."""
        pid = os.getpid()
        processes.set_private(False)
        os.set_inheritable(job, False)
        os.set_inheritable(result, False)
        # An earlier trial's children may have changed this for all who share these pipes.
        os.set_blocking(1, True)
        os.set_blocking(2, True)
        chunks: list[bytes] = []
        while chunk := os.read(job, 2**16 if chunks else 400):
            chunks.append(chunk)
        try:
            value = parse_value(b"".join(chunks).decode(), 0)[0]
            report = "=" + answers.to_json(self._function(value, bool(keywords)))
        except BaseException as error:
            report = "!" + json.dumps(answers.failure(error))
        if os.getpid() != pid:  # a fork of the user's own has come back here
            os._exit(0)
        _flush()
        # Packages may have read variables that the trial set, and then they must not be preloaded.
        if len(sys.modules) != len(self._modules) and os.environb == self._environment:
            report += "\n" + " ".join(importing.installed_since(self._modules))
        data = report.encode()
        while data:
            data = data[os.write(result, data) :]


class Function:
    """The entry, called in the way that it asks for."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._loop: Any = None
        if inspect.iscoroutinefunction(function):
            import asyncio  # noqa: F401  (once, and not in each trial)

    def __call__(self, value: Any, keywords: bool) -> Any:
        output = self._call_by_name(value) if keywords else self._function(value)
        if not hasattr(type(output), "__await__"):
            return output
        import asyncio

        # One loop for the life of the process, since clients that are kept between trials are bound to it.
        self._loop = self._loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(output)

    def _call_by_name(self, offered: dict[str, Any]) -> Any:
        positional, named = [], {}
        for name, parameter in inspect.signature(self._function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                named.update(offered)
            elif parameter.kind is parameter.VAR_POSITIONAL:
                continue
            elif name not in offered and parameter.default is parameter.empty:
                title = getattr(self._function, "__name__", "the function")
                raise TypeError(f"{title}() asks for {name!r}, but the choices are: {', '.join(offered)}")
            elif parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(offered.get(name, parameter.default))
            elif name in offered:
                named[name] = offered[name]
        return self._function(*positional, **named)


def _flush() -> None:
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except Exception:  # the user's code may have closed or replaced them
        pass
