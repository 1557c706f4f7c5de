"""The gateway's connections to providers."""

import time
from typing import Any

import aiohttp

CONNECTIONS = 512
# A trial's own timeout bounds the wait for a reply.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=15)
UNREAD_SECONDS = 1.0  # a connection that drops sooner, with no reply, is taken not to have been read


class Connections:
    def __init__(self) -> None:
        self._kept, self._new = (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=CONNECTIONS, force_close=used_once),
                timeout=TIMEOUT,
                cookie_jar=aiohttp.DummyCookieJar(),
            )
            for used_once in (False, True)
        )

    async def post(self, url: str, **options: Any) -> aiohttp.ClientResponse:
        """A server may close a kept connection just as it is used again. llama.cpp does, after a stream."""
        began = time.monotonic()
        try:
            return await self._kept.post(url, **options)
        except aiohttp.ClientConnectorError:
            raise
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError):
            if time.monotonic() - began > UNREAD_SECONDS:
                raise
        return await self._new.post(url, **options)

    async def aclose(self) -> None:
        await self._kept.close()
        await self._new.close()
