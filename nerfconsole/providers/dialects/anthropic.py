"""Anthropic's Messages dialect."""

from collections.abc import Iterable
from itertools import groupby

from nerfconsole.providers import wire
from nerfconsole.providers.base import Request
from nerfconsole.providers.http.client import MAX_PAGES, HttpProvider, ids_in
from nerfconsole.providers.http.reader import Reader
from nerfconsole.providers.presets import thinking_budget
from nerfconsole.providers.reply_builder import Call, ReplyBuilder
from nerfconsole.providers.wire import Json, count, string, table, tables, without
from nerfconsole.records import Constraints, Ending, Message

_VERSION = "2026-10-21"
_DEFAULT_CAP = 32_000  # a cap is required; a model that refuses this one names its own
_THINKING = {"none": "disabled", "adaptive": "adaptive"}

ENDINGS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), Ending.ANSWER),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), Ending.TRUNCATED),
    "refusal": Ending.REFUSED,
}


def read_usage(reply: ReplyBuilder, usage: Json) -> None:
    """Anthropic alone leaves cached tokens out of its input count."""
    reply.cached_tokens = count(usage.get("cache_read_input_tokens"))
    fresh = count(usage.get("input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    reply.input_tokens = None if fresh is None else wire.total(fresh, written, reply.cached_tokens)
    for_an_hour = count(table(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")) or 0
    reply.cache_writes = max(0, (written or 0) - for_an_hour), min(for_an_hour, written or 0)
    reply.output_tokens = count(usage.get("output_tokens"))
    reply.reasoning_tokens = count(table(usage.get("output_tokens_details")).get("thinking_tokens"))


class MessagesReader(Reader):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: list[Json] = []
        # Blocks go by their place in the reply, since some servers give each the same index.
        self._places: dict[int | None, int] = {}  # of the latest block with each index
        self._native: dict[int | None, Json] = {}  # whole blocks
        self._inputs: dict[int, str] = {}  # a call's arguments, if no fragments follow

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
        reply, message = self.reply, self._message
        reason = reply.stop_reason = string(message.get("stop_reason"))
        reply.ending = ENDINGS.get(reason or "", Ending.FAILED)
        read_usage(reply, self._usage)
        for index, call in reply.calls.items():
            call.arguments = call.arguments or [self._inputs[index]]
        reply.served_model, reply.request_id = message.get("model"), message.get("id")
        reply.native = [b for b in self._native.values() if _says_something(b)]
        reply.raw = message | {"content": self._blocks, "usage": self._usage}

    def _read_message(self, message: Json) -> None:
        for index, block in enumerate(tables(message.get("content"))):
            self._read_block(index, block)
        # Usage is cumulative, and a null in a later event takes nothing back.
        for kept, fields in ((self._message, message), (self._usage, table(message.get("usage")))):
            kept.update({name: value for name, value in fields.items() if value is not None})

    def _read_block(self, index: int | None, block: Json) -> None:
        place = self._places[index] = len(self._blocks)
        self._blocks.append(without(block, "text", "thinking", "signature", "data", "input"))
        if block.get("type") == "tool_use":
            self.reply.calls[place] = Call(string(block.get("name")) or "", id=block.get("id"))
            self._inputs[place] = wire.as_json(block.get("input", {}))
            self._native[place] = {"type": "tool_use"}
        elif (kind := block.get("type")) in ("text", "thinking"):
            self._native[place] = {"type": kind, kind: ""}
            self._read_delta({"index": index, "delta": block})
        else:
            self._native[place] = block

    def _read_delta(self, event: Json) -> None:
        delta, place = table(event.get("delta")), self._places.get(count(event.get("index")))
        if self.offers_tools and (block := self._native.get(place)):
            _extend(block, delta)
        if text := string(delta.get("text")):
            self.reply.text.append(text)
        elif thought := string(delta.get("thinking")):
            self.reply.reasoning.append(thought)
        elif (fragment := string(delta.get("partial_json"))) and (
            call := self.reply.calls.get(place)
        ):
            call.arguments.append(fragment)


def _says_something(block: Json) -> bool:
    """The API writes blank text blocks, and refuses to take them back."""
    return block.get("type") != "text" or bool(block["text"].strip())


def _extend(block: Json, delta: Json) -> None:
    for name in ("text", "thinking", "signature"):
        if piece := string(delta.get(name)):
            block[name] = (string(block.get(name)) or "") + piece


class Anthropic(HttpProvider):
    reader = MessagesReader

    def route(self, request: Request) -> str:
        return "/messages"

    def headers(self) -> dict[str, str]:
        return super().headers() | {"anthropic-version": _VERSION}

    def body(self, request: Request) -> Json:
        settings = request.settings
        usual_cap = _DEFAULT_CAP + (thinking_budget(settings.effort) or 0)
        return wire.present(
            model=self.model.model_id,
            max_tokens=settings.max_tokens or request.adaptations.default_cap or usual_cap,
            system=settings.system,
            messages=_messages(request.messages),
            stream=settings.stream,
            tools=[wire.declared(tool, "input_schema") for tool in request.tools] or None,
            **wire.merged(_thinking(request), _constraints(request.constraints)),
        )

    async def list_models(self) -> list[str]:
        entries, after = [], None
        for _ in range(MAX_PAGES):
            query = wire.present(limit=1000, after_id=after)
            page = table(await self.get(f"{self.base_url}/models", **query))
            entries += tables(page.get("data"))
            if not (page.get("has_more") and (after := string(page.get("last_id")))):
                break
        return ids_in(entries)


def _constraints(wanted: Constraints) -> Json:
    """It has no JSON mode without a schema. OpenAI's needs a prompt that asks for JSON anyway."""
    kind = {"required": "any", "none": "none", None: None}[wanted.tool_choice]
    choice = wire.present(type="tool" if wanted.forced_tool else kind, name=wanted.forced_tool)
    schema = table(wanted.json_schema).get("schema")
    return wire.present(
        tool_choice=choice or None,
        output_config={"format": {"type": "json_schema", "schema": schema}} if schema else None,
        stop_sequences=list(wanted.stop) or None,
    )


def _messages(turns: Iterable[Message]) -> list[Json]:
    messages: list[Json] = []
    for are_results, group in groupby(turns, lambda turn: turn.role == "tool"):
        if are_results:  # those of one turn's calls must come in one message
            results = [
                {"type": "tool_result", "tool_use_id": turn.call_id, "content": turn.content}
                for turn in group
            ]
            messages.append({"role": "user", "content": results})
        else:
            messages += ({"role": turn.role, "content": _content(turn)} for turn in group)
    return messages


def _content(turn: Message) -> str | list[Json]:
    if not turn.tool_calls:
        return turn.content
    calls = []
    for call in turn.tool_calls:
        name, arguments = wire.sendable(call)
        calls.append({"type": "tool_use", "id": call.id, "name": name, "input": arguments})
    text = [{"type": "text", "text": turn.content}] if turn.content.strip() else []
    # Thinking blocks must go back unchanged and in their places.
    blocks = tables(wire.native(turn)) or text
    placed = [calls.pop(0) if calls and b.get("type") == "tool_use" else b for b in blocks]
    return placed + calls


def _thinking(request: Request) -> Json:
    effort = request.settings.effort
    if budget := thinking_budget(effort):
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    if effort in _THINKING:
        return {"thinking": {"type": _THINKING[effort]}}
    if not effort:
        return {}
    # An effort alone leaves thinking off in many models.
    thinking = None if request.adaptations.no_adaptive_thinking else {"type": "adaptive"}
    return wire.present(output_config={"effort": effort}, thinking=thinking)
