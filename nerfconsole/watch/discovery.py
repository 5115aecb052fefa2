"""Finds local servers, keys and CLIs that could reach a model. It asks only loopback."""

import asyncio
import os
import shutil

import httpx
import msgspec
from msgspec import Struct

from nerfconsole.providers.presets import PRESETS, Kind
from nerfconsole.records import Model

SERVERS_VARIABLE = "NERFCONSOLE_SERVERS"
_LLAMACPP_BUILDS = "http://localhost:8080/v1"
_SECONDS = 1.0
_MOST_MODELS = 20  # of one server


# A model that seems to be within reach, as far as it is known, and how it was found.
Candidate = tuple[Model, str]


class _Listed(Struct):
    id: str
    owned_by: str | None = None


class _Listing(Struct):
    data: list[_Listed]


def blank(provider: str, model_id: str = "", base_url: str | None = None) -> Model:
    """A model that the user has still to fill in."""
    return Model(name="", provider=provider, model_id=model_id, base_url=base_url)


async def find_candidates() -> list[Candidate]:
    # No proxy, no redirect and no key: a look around must send nothing anywhere else.
    async with httpx.AsyncClient(trust_env=False) as client:
        served = await asyncio.gather(*(_served(client, url) for url in _addresses()))
    keys = [
        (blank(name), f"key in {preset.key_env}")
        for name, preset in PRESETS.items()
        if preset.kind is Kind.HOSTED and os.environ.get(preset.key_env or "")
    ]
    programs = [
        (blank(name), f"{preset.title} is installed")
        for name, preset in PRESETS.items()
        if preset.kind is Kind.CLI and shutil.which(preset.title)
    ]
    return [*(each for own in served for each in own), *keys, *programs]


def _usual_servers() -> dict[str, str]:
    return {p.base_url: name for name, p in PRESETS.items() if p.kind is Kind.SERVER and p.base_url}


def _addresses() -> list[str]:
    if (ports := os.environ.get(SERVERS_VARIABLE)) is None:
        return list(dict.fromkeys([*_usual_servers(), _LLAMACPP_BUILDS]))
    numbers = (port for port in ports.replace(",", " ").split() if port.isdecimal())
    return [f"http://127.0.0.1:{port}/v1" for port in numbers if int(port) < 2**16]


async def _served(client: httpx.AsyncClient, url: str) -> list[Candidate]:
    try:
        async with asyncio.timeout(_SECONDS):
            response = await client.get(f"{url}/models")
        listing = msgspec.json.decode(response.content, type=_Listing)
    except (httpx.HTTPError, TimeoutError, ValueError, RecursionError):
        return []  # nothing listens there, or something else does
    usual, found = _usual_servers(), f"running on port {httpx.URL(url).port}"
    candidates = []
    for model in listing.data[:_MOST_MODELS]:
        # A gateway may sit on any server's usual port, and would be taken as free.
        known = model.owned_by if model.owned_by in usual.values() else None
        provider = known or (usual.get(url) if usual.get(url) in ("ollama", "lmstudio") else None)
        candidates.append((blank(provider or "openai-compatible", model.id, url), found))
    return candidates
