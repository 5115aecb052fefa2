"""Local servers that can tell which weights they have loaded."""

from nerfconsole.providers.base import Fault, Setup
from nerfconsole.providers.complaints import quoted
from nerfconsole.providers.dialects.chat import ChatCompletions
from nerfconsole.providers.wire import Json, number, string, table, tables
from nerfconsole.records import Item


class _LocalServer(ChatCompletions):
    async def entries(self, url: str, field: str) -> list[Json]:
        try:
            return tables(table(await self.get(url)).get(field))
        except Fault:
            return []  # the first question meets the same fault, where it is retried and explained


class Ollama(_LocalServer):
    async def setup(self) -> Setup:
        names = (self.model.model_id.lower(), f"{self.model.model_id.lower()}:latest")
        for entry in await self.entries(f"{self.base_url.removesuffix('/v1')}/api/tags", "models"):
            digest = string(entry.get("digest"))
            if digest and (string(entry.get("name")) or "").lower() in names:
                return Setup(digest=quoted(digest))
        return Setup()


class LlamaCpp(_LocalServer):
    def body(self, item: Item) -> Json:
        # With the prompt cache, a reply depends a little on which item was asked before it.
        body = super().body(item) | {"cache_prompt": False}
        if effort := self.model.effort:  # builds before August 2026 read it only from here
            thinking = {"enable_thinking": False} if effort == "none" else None
            body["chat_template_kwargs"] = thinking or {"reasoning_effort": effort}
        return body

    async def setup(self) -> Setup:
        """It gives no hash, but the size of the weights tells one quantisation from another."""
        entries = await self.entries(f"{self.base_url}/models", "data")
        if len(entries) > 1:  # router mode
            entries = [entry for entry in entries if entry.get("id") == self.model.model_id]
        size = number(table(entries[0].get("meta")).get("size")) if entries else None
        return Setup(digest=f"{size:.0f} bytes" if size else None)
