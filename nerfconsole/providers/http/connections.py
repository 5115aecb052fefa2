"""One kept-alive connection for each request in flight.

An httpx client polls every idle connection of its pool twice a request, and collects cookies that
we never send. That was over a quarter of a run's CPU, so requests go straight to a transport.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from nerfconsole.providers.base import fatal


class Connections:
    """A transport follows no redirect, which could hand a key to another host."""

    def __init__(self, url: str, *, local: bool) -> None:
        self._address, self._local = urlsplit(url), local
        self._all: list[httpx.AsyncHTTPTransport] = []
        self._idle: list[httpx.AsyncHTTPTransport] = []

    @contextmanager
    def borrow(self) -> Iterator[httpx.AsyncHTTPTransport]:
        transport = self._idle.pop() if self._idle else self._open()
        try:
            yield transport
        finally:
            self._idle.append(transport)

    async def aclose(self) -> None:
        for transport in self._all:
            await transport.aclose()

    def _open(self) -> httpx.AsyncHTTPTransport:
        try:
            self._all.append(httpx.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy))
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            # Not quoted: a proxy's address may hold its password.
            cause = f"The proxy or certificate settings cannot be used ({type(error).__name__})."
            step = "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            raise fatal(cause, f"{step} SOCKS needs the socksio package.") from None
        return self._all[-1]

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        if self._address.scheme == "http":  # loading the certificates is slow
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.create_ssl_context()

    @cached_property
    def _proxy(self) -> str | None:
        if self._local or proxy_bypass(self._address.netloc):
            return None
        proxies = getproxies()
        proxy = proxies.get(self._address.scheme) or proxies.get("all")
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy
