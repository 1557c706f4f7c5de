"""The way to the gateway from a sandbox with a network of its own: a loopback port, led to a unix socket."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress

MAX_CONNECTIONS = 256


def start_relay(port: int, path: str) -> None:
    server = socket.create_server(("127.0.0.1", port), backlog=MAX_CONNECTIONS)
    threading.Thread(target=_accept, args=(server, path), daemon=True).start()


def _accept(server: socket.socket, path: str) -> None:
    room = threading.Semaphore(MAX_CONNECTIONS)
    while room.acquire():
        try:
            threading.Thread(target=_join, args=(server.accept()[0], path, room), daemon=True).start()
        except (OSError, RuntimeError):  # out of files or threads: this connection is dropped
            room.release()


def _join(client: socket.socket, path: str, room: threading.Semaphore) -> None:
    with suppress(OSError, RuntimeError), client, socket.socket(socket.AF_UNIX) as gateway:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        gateway.connect(path)
        upward = threading.Thread(target=_copy, args=(client, gateway), daemon=True)
        upward.start()
        _copy(gateway, client)
        upward.join()
    room.release()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(2**16):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
