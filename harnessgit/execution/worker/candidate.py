"""The process that imports one candidate, and then runs its trials."""

from __future__ import annotations

import inspect
import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import answers, forking, importing, processes, wire
from .wire import Message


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
    positions, known, environment = forking.positions(inherited), list(sys.modules), dict(os.environb)
    processes.set_private(True)
    link.sendall(wire.line(report))
    while True:
        request, (job, result) = wire.next_request(link)
        status = 0
        if not request["fork"]:
            _trial(function, request["keywords"], job, result, list)
        elif child := forking.fork():
            os.close(job)
            os.close(result)
            status = forking.wait(child)
        else:
            try:
                os.close(link.detach())
                for fd, position in positions.items():
                    os.lseek(fd, position, os.SEEK_SET)
                _trial(function, request["keywords"], job, result, lambda: _imported(known, environment))
                os._exit(0)
            finally:
                os._exit(1)
        link.sendall(wire.line({"status": status}))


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


def _trial(
    function: Function, keywords: bool, job: int, result: int, imported: Callable[[], list[str]]
) -> None:
    pid = os.getpid()
    processes.set_private(False)
    for fd in (1, 2):  # an earlier trial's children may have changed this for all who share the pipe
        with suppress(OSError):
            os.set_blocking(fd, True)
    with open(job, "rb", buffering=0) as file:
        value = json.loads(file.readall())
    report: Message
    try:
        report = {"json": answers.to_json(function(value, keywords))}
    except BaseException as error:
        report = answers.failure(error)
    if os.getpid() != pid:  # a fork of the user's own has come back here
        os._exit(0)
    _flush()
    with open(result, "wb") as pipe:
        pipe.write(wire.line({**report, "modules": imported()}))


def _imported(known: list[str], environment: dict[bytes, bytes]) -> list[str]:
    """What a trial imported, unless it also set variables that those packages may have read."""
    if len(sys.modules) == len(known) or os.environb != environment:
        return []
    return importing.installed_since(known)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
