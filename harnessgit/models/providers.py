"""Where each maker's calls go, and with which key."""

import json
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from urllib.parse import unquote, urlsplit

from harnessgit.errors import InputError

Maker = Literal["anthropic", "openai"]

HOSTS: dict[Maker, str] = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
MASK = "[masked]"
# Anything shorter is a placeholder for a local server, and masking it would garble ordinary text.
SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Provider:
    maker: Maker
    url: str = field(repr=False)  # as the maker's SDK takes it, so with /v1 for OpenAI only
    key: str = field(repr=False)  # empty for a server that needs none
    bearer: bool  # whether the key goes in the Authorization header
    extra_headers: Mapping[str, str] = field(repr=False)
    proxy: str | None = field(repr=False)

    @property
    def key_name(self) -> str:
        return (
            "ANTHROPIC_AUTH_TOKEN"
            if self.maker == "anthropic" and self.bearer
            else f"{self.maker.upper()}_API_KEY"
        )

    @property
    def host(self) -> str:
        """For messages: the rest of a URL can hold a password."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def bare_url(self) -> str:
        """Without a user and password, which `headers` carries."""
        return urlsplit(self.url)._replace(netloc=self.host).geturl()

    @property
    def usable(self) -> bool:
        """The makers' own hosts need a key. Another server may not."""
        return bool(self.key) or self.url != HOSTS[self.maker]

    @property
    def headers(self) -> dict[str, str]:
        signed = {"authorization": f"Bearer {self.key}"} if self.bearer else {"x-api-key": self.key}
        # As in the SDKs, a password in the URL takes the Authorization header from a key.
        basic = {"authorization": f"Basic {login}"} if (login := _login(self.url)) else {}
        return {**(signed if self.key else {}), **self.extra_headers, **basic}

    @cached_property
    def secrets(self) -> list[str]:
        """Each secret, in every spelling that a reply could quote."""
        passwords = []
        for url in (self.url, self.proxy or ""):
            password = urlsplit(url).password or ""
            passwords += [password, unquote(password), _login(url)]
        signing = [
            value.removeprefix("Bearer ")
            for name, value in self.extra_headers.items()
            if any(word in name for word in ("auth", "key", "token", "secret"))
        ]
        plain = [secret for secret in (self.key, *passwords, *signing) if len(secret) >= SHORTEST_SECRET]
        in_json = [json.dumps(secret)[1:-1] for secret in plain]
        return list(dict.fromkeys([*plain, *in_json, *(each.replace("/", r"\/") for each in in_json)]))

    def mask(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text


def find_provider(
    maker: Maker, environ: Mapping[str, str], base_url: str | None = None, source: str = "[proposer] base_url"
) -> Provider:
    """Read the variables that the maker's own SDK reads."""

    def variable(name: str) -> str:
        return environ.get(f"{maker.upper()}_{name}", "").strip()

    url = (base_url or variable("BASE_URL") or HOSTS[maker]).rstrip("/")
    host = _host(url, source if base_url else f"{maker.upper()}_BASE_URL")
    key, bearer = variable("API_KEY"), maker == "openai"
    if not key and maker == "anthropic" and variable("AUTH_TOKEN"):
        key, bearer = variable("AUTH_TOKEN"), True
    lines = (line.partition(":") for line in variable("CUSTOM_HEADERS").splitlines())
    headers = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    if maker == "openai":
        account = {"openai-organization": variable("ORG_ID"), "openai-project": variable("PROJECT_ID")}
        headers |= {name: value for name, value in account.items() if value}
    provider = Provider(maker, url, key, bearer, headers, _proxy(url, host, environ))
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            f"{provider.key_name} holds characters that no key has", hint="Copy the key again, by itself."
        )
    return provider


def _login(url: str) -> str:
    """The URL's user and password, as basic authentication sends them."""
    parts = urlsplit(url)
    if not (parts.username or parts.password):
        return ""
    return b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()


def _host(url: str, source: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(f"{source} is not a URL", hint="It must look like https://host or http://host:port.")


def _proxy(url: str, host: str, environ: Mapping[str, str]) -> str | None:
    proxies = {
        name.lower().removesuffix("_proxy"): value
        for name, value in sorted(environ.items())  # so that lower case wins, as it does elsewhere
        if value and name.lower().endswith("_proxy")
    }
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    if not proxy or host in ("localhost", "127.0.0.1", "::1"):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    return None if proxy_bypass_environment(host, proxies) else proxy
