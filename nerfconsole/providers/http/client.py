"""What the HTTP dialects share: sending a request, its deadline, and faults in plain words."""

import asyncio
import logging
import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from time import perf_counter
from typing import Any

import httpx
import msgspec

from nerfconsole import __version__
from nerfconsole.providers.base import Fault, NoListError, Request, Setup, fatal, too_slow
from nerfconsole.providers.complaints import Complaint, explain, quoted
from nerfconsole.providers.http.reader import NotAReplyError, Reader
from nerfconsole.providers.presets import endpoint, is_local, preset_of
from nerfconsole.providers.reply_builder import MAX_BODY_BYTES, too_large
from nerfconsole.providers.wire import Json, merged, parse, string, table, tables
from nerfconsole.records import Ending, FaultKind, Model, Reply

log = logging.getLogger(__name__)

MAX_PAGES = 20  # of a list of models

_CONNECT_SECONDS = 15
_LOOKUP_SECONDS = 20
_LINGER_SECONDS = 1  # for the body's end after the terminal marker, so the connection is reused
_MAX_ERROR_BYTES = 256_000
_HIT = re.compile(r": .*(?<![a-z])hit(?![a-z])|(hit|cached): true", re.IGNORECASE)
_LITELLM_HIT = "x-litellm-cache-key"


class HttpProvider(ABC):
    reader: type[Reader]

    def __init__(self, model: Model, key: str | None, own_headers: dict[str, str]) -> None:
        self.model = model
        self.base_url = endpoint(model) or ""
        self.host = model.host  # the one that a router may use
        self._key, self._own_headers = key, own_headers
        self._client: httpx.AsyncClient | None = None
        self._gateway_fields: Json = {}  # for the gateway alone, so no part of the measurement
        self._has_answered = False

    @abstractmethod
    def route(self, request: Request) -> str:
        """The path after the base URL."""

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def dialect_for(self, request: Request) -> "HttpProvider":
        """The adapter that words this request and reads its reply."""
        return self

    def encode(self, request: Request) -> tuple[str, Json]:
        """The address and the body, exactly as they are sent."""
        dialect = self.dialect_for(request)
        body = merged(dialect.body(request), request.settings.extra_body)
        return self.base_url + dialect.route(request), body

    async def setup(self) -> Setup:
        return Setup()

    async def ask(self, request: Request) -> Reply:
        reader = self.dialect_for(request).reader(request)
        sent_with = self._gateway_fields
        try:
            with self._explained(request.settings.timeout, request):
                reply = await self._exchange(request, reader)
        except Fault as fault:
            # A server that refuses before the first token bills nothing. Any other failure may be.
            if reader.has_output or (fault.kind is FaultKind.PASSING and not reader.complaint):
                fault.partial = reader.partial()
            raise
        self._has_answered = True
        if reply.ending is Ending.CACHED and self._gateway_fields != sent_with:
            return await self.ask(request)
        return reply

    async def list_models(self) -> list[str]:
        listing = await self.get(f"{self.base_url}/models")
        return ids_in(table(listing).get("data", listing))

    async def get(self, url: str, **query: str | int) -> Any:
        """A small JSON resource that costs nothing."""
        with self._explained(_LOOKUP_SECONDS):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                response = await self._send("GET", url, params=query)
                body = await _read(response, MAX_BODY_BYTES)
            if len(body) > MAX_BODY_BYTES:
                raise too_large()
            if (value := parse(body)) is None:
                raise NotAReplyError
            if table(value).get("error"):
                raise Complaint(value)
            return value

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _exchange(self, request: Request, reader: Reader) -> Reply:
        url, body = self.encode(request)
        content = msgspec.json.encode(self._gateway_fields | body)
        started, first_token, ended = perf_counter(), None, None
        headers: dict[str, str] = {}
        try:
            async with asyncio.timeout(request.settings.timeout) as limit:
                response = await self._send("POST", url, content=content)
                headers = dict(response.headers.items())
                try:
                    async for chunk in response.aiter_bytes():
                        reader.feed(chunk)
                        if first_token is None and reader.has_output:
                            first_token = (perf_counter() - started) * 1000
                        if request.on_output and reader.has_output:
                            request.on_output(reader.reply.so_far)
                        if ended is None and reader.ended:
                            ended = perf_counter()
                            limit.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)
                finally:
                    await response.aclose()
        except Complaint as complaint:
            reader.complaint = complaint
        except (TimeoutError, httpx.RequestError):
            if ended is None:  # after the terminal marker, nothing is lost
                raise
        latency = ((ended or perf_counter()) - started) * 1000
        reply = reader.finish()
        header_id = headers.get("x-request-id") or headers.get("request-id")
        reply.request_id = header_id or reply.request_id
        upstream = headers.get("x-litellm-model-name")
        if upstream and not request.adaptations.no_alias_lookup:
            # LiteLLM's reply names its own alias. The header is PROVIDER/MODEL.
            reply.served_model = upstream.split("/", 1)[-1]
        if _LITELLM_HIT in headers:
            self._gateway_fields = {"cache": {"no-cache": True}}
        if _is_cache_hit(headers):
            reply.ending = Ending.CACHED
        return reply.build(latency, first_token)

    def _connect(self) -> httpx.AsyncClient:
        try:
            return httpx.AsyncClient(
                verify=_certificates(),
                trust_env=not is_local(self.model),  # a proxy would be used for localhost too
                follow_redirects=False,  # which could hand a key to another host
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            )
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            # Not quoted: a proxy's address may hold its password.
            cause = f"The proxy or certificate settings cannot be used ({type(error).__name__})."
            step = "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            raise fatal(cause, f"{step} SOCKS needs the socksio package.") from None

    async def _send(self, method: str, url: str, **parts: Any) -> httpx.Response:
        self._client = self._client or self._connect()
        # Not built by the client, whose cookies could tie a run to one back end.
        request = httpx.Request(method, url, headers=self._headers, **parts)
        name = self.model.name
        log.debug("%s: %s %s %s", name, request.method, request.url, request.content)
        response = await self._client.send(request, stream=True)
        log.debug("%s: HTTP %s", name, response.status_code)
        if response.is_success:
            return response
        try:
            body = await _read(response, _MAX_ERROR_BYTES)
        except httpx.RequestError:
            body = b""  # the status says enough
        said = parse(body) or body.decode(errors="replace")
        log.debug("%s: %s", name, said)
        raise Complaint(said, response.status_code, dict(response.headers))

    @cached_property
    def _headers(self) -> httpx.Headers:
        common = {
            "User-Agent": f"nerfconsole/{__version__}",
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",  # so that the size limit is one on memory too
        }
        headers = httpx.Headers(common | self.headers())
        headers.update(self._own_headers)
        return headers

    @contextmanager
    def _explained(self, seconds: float, request: Request | None = None) -> Iterator[None]:
        try:
            yield
        except Complaint as complaint:
            if complaint.is_block_page:
                raise self._blocked(complaint) from None
            if request is None and complaint.status in (403, 404, 405, 501):
                cause = f"{self.base_url} lists no models (HTTP {complaint.status})."
                step = "Check that the base URL ends with the version, as in /v1."
                raise NoListError(FaultKind.FATAL, f"{cause}\n{step}") from None
            raise explain(complaint, self.model, request) from None
        except TimeoutError:
            raise too_slow(seconds) from None
        except NotAReplyError:
            raise self._not_a_reply() from None
        except (httpx.InvalidURL, UnicodeError):
            step = "Correct it in config.toml."
            raise Fault(FaultKind.FATAL, f"The base URL is not valid. {step}") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._unreachable(error) from None
        except (httpx.RequestError, OSError) as error:
            cause = quoted(str(error)) or type(error).__name__
            message = f"The connection broke before the reply's end ({cause}).\nTry again later."
            raise Fault(FaultKind.PASSING, message) from None

    def _blocked(self, complaint: Complaint) -> Fault:
        said = quoted(str(complaint.error["message"]))
        return Fault(
            # Once others have got through, it may be a firewall that dislikes this one question.
            FaultKind.PASSING if self._has_answered else FaultKind.FATAL,
            f"Something between here and {self.base_url} blocked the request, with a web page"
            f" (HTTP {complaint.status}: {said}).\nCheck any proxy, VPN, firewall or gateway.",
        )

    def _not_a_reply(self) -> Fault:
        return Fault(
            FaultKind.PASSING if self._has_answered else FaultKind.UNREACHABLE,
            f"What {self.base_url} sent is not a reply of the {self.model.provider} API.\n"
            "Check the provider, and that the base URL ends with the version, as in /v1.",
        )

    def _unreachable(self, error: httpx.RequestError) -> Fault:
        if "SSL" in str(error) and "EOF" not in str(error):
            step = "Check that it speaks https. For a private authority, set SSL_CERT_FILE."
            return fatal(f"No secure connection to {self.base_url} ({quoted(str(error))}).", step)
        step = "Check the network, any proxy and the base URL."
        if is_local(self.model):
            step = "Start the server, or correct the base URL."
        if is_local(self.model) and self.base_url == preset_of(self.model.provider).base_url:
            step = "Start the server, or give its address with --base-url."
        return Fault(FaultKind.UNREACHABLE, f"Cannot connect to {self.base_url}.\n{step}")


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _is_cache_hit(headers: dict[str, str]) -> bool:
    """Gateways name the header as they please. A hit in a prompt cache is a fresh reply."""
    return _LITELLM_HIT in headers or any(
        _HIT.search(f"{name}: {value}") and not re.search("prompt|prefix|kv|token", name)
        for name, value in headers.items()
        if "cache" in name
    )


def ids_in(entries: object, name: str = "id") -> list[str]:
    ids = (string(entry.get(name)) for entry in tables(entries))
    return sorted({quoted(entry) for entry in ids if entry})


async def _read(response: httpx.Response, most: int) -> bytes:
    """The body, or a little more than `most` bytes of it."""
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > most:
                break
    finally:
        await response.aclose()
    return bytes(body)
