"""Anthropic's Messages dialect."""

from nerfconsole.providers.asking import output_cap, system_prompt, turns
from nerfconsole.providers.http.client import MAX_PAGES, HttpProvider, ids_in
from nerfconsole.providers.http.reader import Reader, cut_short
from nerfconsole.providers.presets import thinking_budget
from nerfconsole.providers.reply_builder import Call, Draft
from nerfconsole.providers.wire import (
    Json,
    as_json,
    count,
    present,
    string,
    table,
    tables,
    total,
    without,
)
from nerfconsole.records import Ending, Item

_VERSION = "2026-10-21"
_DEFAULT_CAP = 32_000  # a cap is required; every current model accepts this one
_THINKING = {"none": "disabled", "adaptive": "adaptive"}

ENDINGS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), Ending.ANSWER),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), Ending.TRUNCATED),
    "refusal": Ending.REFUSED,
}


def read_usage(draft: Draft, usage: Json) -> None:
    """Anthropic alone leaves cached tokens out of its input count."""
    draft.cached_tokens = count(usage.get("cache_read_input_tokens"))
    fresh = count(usage.get("input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    draft.input_tokens = None if fresh is None else total(fresh, written, draft.cached_tokens)
    draft.output_tokens = count(usage.get("output_tokens"))
    draft.reasoning_tokens = count(table(usage.get("output_tokens_details")).get("thinking_tokens"))


class MessagesReader(Reader):
    def __init__(self, cap: int | None = None) -> None:
        super().__init__(cap)
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: list[Json] = []
        self._inputs: dict[int | None, str] = {}  # a call's arguments, if no fragments follow

    def read_event(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._read_delta(event)
            case "content_block_start":
                self._read_block(count(event.get("index")), table(event.get("content_block")))
            case "message_start":
                self._read_message(table(event.get("message")))
            case "message_delta":
                self._read_message(without(event, "type", "delta") | table(event.get("delta")))
            case "message_stop":
                self.ended = True

    def read_whole(self, body: Json) -> None:
        self.ended = isinstance(body.get("content"), list)
        self._read_message(body)

    def conclude(self) -> None:
        draft, message = self.draft, self._message
        reason = draft.stop_reason = string(message.get("stop_reason"))
        if reason is None:
            raise cut_short()
        draft.ending = ENDINGS.get(reason, Ending.FAILED)
        read_usage(draft, self._usage)
        for index, call in draft.calls.items():
            call.arguments = call.arguments or [self._inputs[index]]
        draft.served_model, draft.request_id = message.get("model"), message.get("id")
        draft.raw = message | {"content": self._blocks, "usage": self._usage}

    def _read_message(self, message: Json) -> None:
        for index, block in enumerate(tables(message.get("content"))):
            self._read_block(index, block)
        # Usage is cumulative, and a null in a later event takes nothing back.
        for kept, fields in ((self._message, message), (self._usage, table(message.get("usage")))):
            kept.update({name: value for name, value in fields.items() if value is not None})

    def _read_block(self, index: int | None, block: Json) -> None:
        self._blocks.append(without(block, "text", "thinking", "signature", "data", "input"))
        if block.get("type") == "tool_use":
            self.draft.calls[index] = Call(string(block.get("name")) or "")
            self._inputs[index] = as_json(block.get("input", {}))
        elif block.get("type") in ("text", "thinking"):
            self._read_delta({"delta": block})

    def _read_delta(self, event: Json) -> None:
        delta = table(event.get("delta"))
        if text := string(delta.get("text")):
            self.draft.text.append(text)
        elif thought := string(delta.get("thinking")):
            self.draft.reasoning.append(thought)
        elif (fragment := string(delta.get("partial_json"))) and (
            call := self.draft.calls.get(count(event.get("index")))
        ):
            call.arguments.append(fragment)


class Anthropic(HttpProvider):
    reader = MessagesReader

    def route(self) -> str:
        return "/messages"

    def headers(self) -> dict[str, str]:
        return super().headers() | {"anthropic-version": _VERSION}

    def body(self, item: Item) -> Json:
        model = self.model
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in item.tools
        ]
        return present(
            model=model.model_id,
            max_tokens=output_cap(model, item) or _DEFAULT_CAP + (thinking_budget(model) or 0),
            system=system_prompt(model, item),
            messages=[{"role": turn.role, "content": turn.content} for turn in turns(item)],
            stream=True,
            tools=tools or None,
            **self._effort(),
        )

    def _effort(self) -> Json:
        effort = self.model.effort
        if budget := thinking_budget(self.model):
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        if effort in _THINKING:
            return {"thinking": {"type": _THINKING[effort]}}
        return {"output_config": {"effort": effort}} if effort else {}

    async def list_models(self) -> list[str]:
        entries, after = [], None
        for _ in range(MAX_PAGES):
            query = present(limit=1000, after_id=after)
            page = table(await self.get(f"{self.base_url}/models", **query))
            entries += tables(page.get("data"))
            if not (page.get("has_more") and (after := string(page.get("last_id")))):
                break
        return ids_in(entries)
