"""OpenRouter, held to one host: its routing alone would look like a change in the model."""

import asyncio
from contextlib import suppress

from nerfconsole.providers.base import NoListError
from nerfconsole.providers.dialects.chat import ChatReader
from nerfconsole.providers.dialects.chat_vendors import OpenAI
from nerfconsole.providers.wire import Json, number, present, table, tables
from nerfconsole.records import Item, Model, Reply


class _OpenRouterReader(ChatReader):
    def conclude(self) -> None:
        super().conclude()
        endpoints = table(table(self.fields.get("openrouter_metadata")).get("endpoints"))
        serving = (each for each in tables(endpoints.get("available")) if each.get("selected"))
        self.draft.host = next(serving, self.fields).get("provider")

    def read_usage(self, usage: Json) -> None:
        super().read_usage(usage)
        cost = number(usage.get("cost"))
        if cost is not None and usage.get("is_byok"):  # the host bills the user's own key too
            cost += number(table(usage.get("cost_details")).get("upstream_inference_cost")) or 0
        self.draft.cost_usd = cost


class OpenRouter(OpenAI):
    reader = _OpenRouterReader

    def __init__(self, model: Model, key: str | None) -> None:
        super().__init__(model, key)
        self._host = model.host
        self._settled = model.host is not None
        self._choosing = asyncio.Lock()

    def headers(self) -> dict[str, str]:
        return super().headers() | {"X-OpenRouter-Metadata": "enabled"}

    def body(self, item: Item) -> Json:
        body = super().body(item)
        if effort := body.pop("reasoning_effort", None):
            body["reasoning"] = {"effort": effort}
        body["provider"] = present(
            only=[self._host] if self._host else None,
            allow_fallbacks=False if self._host else None,
            # Logprobs are welcome where the host has them, but are no reason to be turned away.
            require_parameters="logprobs" not in body,
        )
        return body

    async def list_models(self) -> list[str]:
        with suppress(NoListError):  # the list is public, and so proves nothing about the key
            await self.get(f"{self.base_url}/key")
        return await super().list_models()

    async def ask(self, item: Item) -> Reply:
        """With no host given, the first request goes alone, and its host serves the rest."""
        if not self._settled:
            async with self._choosing:
                if not self._settled:
                    reply = await super().ask(item)
                    self._host, self._settled = reply.host, True
                    return reply
        return await super().ask(item)
