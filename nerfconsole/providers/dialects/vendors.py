"""Where vendors and local servers depart from plain Chat Completions."""

import asyncio
from contextlib import aclosing, suppress

from nerfconsole.providers.base import (
    MOST_CHARACTERS_A_TOKEN,
    Fault,
    NoListError,
    Request,
    Setup,
    too_long,
)
from nerfconsole.providers.complaints import quoted
from nerfconsole.providers.dialects.chat import ChatCompletions, ChatReader
from nerfconsole.providers.wire import Json, count, number, string, table, tables, without
from nerfconsole.records import Model, Reply

_OTHER_LLAMA_URL = "http://localhost:8080/v1"


class OpenAI(ChatCompletions):
    """Also Azure, Bedrock and Groq."""

    cap_fields = ("max_completion_tokens", "max_tokens")


class _XAIReader(ChatReader):
    def reasoning_left_out(self, usage: Json) -> int:
        if usage.get("total_tokens") is None:
            return self.reply.reasoning_tokens or 0
        return super().reasoning_left_out(usage)


class XAI(OpenAI):
    reader = _XAIReader


class DeepSeek(ChatCompletions):
    def body(self, request: Request) -> Json:
        body = super().body(request)
        if request.settings.effort == "none":
            return without(body, "reasoning_effort") | {"thinking": {"type": "disabled"}}
        return body | {"thinking": {"type": "enabled"}} if request.settings.effort else body


class Mistral(ChatCompletions):
    def body(self, request: Request) -> Json:
        # It rejects fields outside its schema, and sends usage unasked.
        return without(super().body(request), "stream_options")


class Together(ChatCompletions):
    def body(self, request: Request) -> Json:
        body = super().body(request)
        if "top_logprobs" in body:
            body["logprobs"] = body.pop("top_logprobs")
        return body


class Fireworks(ChatCompletions):
    def body(self, request: Request) -> Json:
        body = super().body(request)
        if request.settings.max_tokens:  # or it would lower the cap without a word
            body["context_length_exceeded_behavior"] = "error"
        return body


class _LocalServer(ChatCompletions):
    async def entries(self, url: str, field: str) -> list[Json]:
        try:
            return tables(table(await self.get(url)).get(field))
        except Fault:
            return []  # the first question meets the same fault, where it is retried and explained


class Ollama(_LocalServer):
    _context: int | None = None

    async def setup(self) -> Setup:
        digest = string((await self._entry("tags")).get("digest"))
        return Setup(digest=quoted(digest) if digest else None)

    async def ask(self, request: Request) -> Reply:
        """Without a word, it cuts a prompt to its context, or drops the earlier messages."""
        reply = await super().ask(request)
        # Known only once the model is loaded.
        self._context = self._context or count((await self._entry("ps")).get("context_length"))
        if self._context and reply.input_tokens:
            characters = sum(len(message.content) for message in request.messages)
            dropped = (
                len(request.messages) > 1
                and characters > MOST_CHARACTERS_A_TOKEN * reply.input_tokens
                and characters > self._context
            )
            if dropped or reply.input_tokens >= self._context:
                cause = f"Ollama cut it to its context of {self._context:,} tokens."
                step = "Raise OLLAMA_CONTEXT_LENGTH, or num_ctx in the Modelfile."
                raise too_long(f"{cause}\n{step}")
        return reply

    async def _entry(self, listing: str) -> Json:
        names = (self.model.model_id.lower(), f"{self.model.model_id.lower()}:latest")
        entries = await self.entries(f"{self.base_url.removesuffix('/v1')}/api/{listing}", "models")
        return next((e for e in entries if (string(e.get("name")) or "").lower() in names), {})


class LlamaCpp(_LocalServer):
    def body(self, request: Request) -> Json:
        # With the prompt cache, a reply depends a little on which item was asked before it.
        body = super().body(request) | {"cache_prompt": False}
        if effort := request.settings.effort:  # builds before August 2026 read it only from here
            thinking = {"enable_thinking": False} if effort == "none" else None
            body["chat_template_kwargs"] = thinking or {"reasoning_effort": effort}
        return body

    async def setup(self) -> Setup:
        """It gives no hash, but the size of the weights tells one quantisation from another."""
        await self._find_port()
        entries = await self.entries(f"{self.base_url}/models", "data")
        if len(entries) > 1:  # router mode
            entries = [entry for entry in entries if entry.get("id") == self.model.model_id]
        size = number(table(entries[0].get("meta")).get("size")) if entries else None
        return Setup(digest=f"{size:.0f} bytes" if size else None)

    async def list_models(self) -> list[str]:
        await self._find_port()
        return await super().list_models()

    async def _find_port(self) -> None:
        """Builds differ in their default port. Whatever else is on 8080 is sent no key."""
        if self.model.base_url:
            return
        async with aclosing(LlamaCpp(self.model, None, {})) as keyless:
            for url in (self.base_url, _OTHER_LLAMA_URL):
                entries = await keyless.entries(f"{url}/models", "data")
                if any(entry.get("owned_by") == "llamacpp" for entry in entries):
                    self.base_url = url
                    return


class _OpenRouterReader(ChatReader):
    def read_usage(self, usage: Json) -> None:
        super().read_usage(usage)
        cost = number(usage.get("cost"))
        if cost is not None and usage.get("is_byok"):  # the host bills the user's own key too
            cost += number(table(usage.get("cost_details")).get("upstream_inference_cost")) or 0
        self.reply.cost_usd = cost


class OpenRouter(OpenAI):
    """Held to one host: its routing alone would look like a change in the model."""

    reader = _OpenRouterReader

    def __init__(self, model: Model, key: str | None, own_headers: dict[str, str]) -> None:
        super().__init__(model, key, own_headers)
        self._host_chosen = model.host is not None
        self._choosing = asyncio.Lock()

    def headers(self) -> dict[str, str]:
        return super().headers() | {"X-OpenRouter-Metadata": "enabled"}

    def body(self, request: Request) -> Json:
        body = super().body(request)
        if effort := body.pop("reasoning_effort", None):
            body["reasoning"] = {"effort": effort}
        # Logprobs are welcome where the host has them, but are no reason to be turned away.
        body.setdefault("provider", {})["require_parameters"] = "logprobs" not in body
        return body

    async def list_models(self) -> list[str]:
        with suppress(NoListError):  # the list is public, and so proves nothing about the key
            await self.get(f"{self.base_url}/key")
        return await super().list_models()

    async def ask(self, request: Request) -> Reply:
        """With no host given, the first request goes alone, and its host serves the rest."""
        if not self._host_chosen:
            async with self._choosing:
                if not self._host_chosen:
                    reply = await super().ask(request)
                    self.host, self._host_chosen = reply.host, True
                    return reply
        return await super().ask(request)
