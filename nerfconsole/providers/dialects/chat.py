"""The Chat Completions dialect, as any compatible server speaks it."""

from itertools import zip_longest

from nerfconsole.providers import wire
from nerfconsole.providers.base import TOP_LOGPROBS, Request
from nerfconsole.providers.complaints import Complaint
from nerfconsole.providers.dialects.responses import Responses
from nerfconsole.providers.http.client import HttpProvider
from nerfconsole.providers.http.reader import Reader
from nerfconsole.providers.reply_builder import Call
from nerfconsole.providers.wire import Json, count, first, string, table, tables, without
from nerfconsole.records import Constraints, Ending, Message

_ENDINGS = {
    **dict.fromkeys(("stop", "tool_calls", "function_call", "tool_use"), Ending.ANSWER),
    **dict.fromkeys(("eos", "eos_token", "end_turn", "stop_sequence"), Ending.ANSWER),
    **dict.fromkeys(("length", "model_length", "max_tokens"), Ending.TRUNCATED),
    **dict.fromkeys(("content_filter", "refusal"), Ending.REFUSED),
}
_BREAKDOWNS = ("error", "insufficient_system_resource", "aborted", "abort")
# At DeepSeek, Mistral and Moonshot.
_CACHED_COUNTS = ("prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens")
_DETAIL_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}
_TEXT_FIELDS = ("role", "content", "refusal", "tool_calls")
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks")


class ChatReader(Reader):
    may_omit_stop_reason = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # The latest value of every field, at each of the three levels of a chunk.
        self.fields: Json = {}
        self._choice: Json = {}
        self._message: Json = {}
        self._refused = False
        self._details: list[Json] = []  # OpenRouter's reasoning blocks
        self._blocks: list[Json] = []  # LiteLLM's
        self._signatures: dict[object, Json] = {}  # Gemini's, by call
        self._thinks_in_parts = False

    def read_event(self, event: Json) -> None:
        choice = first(event.pop("choices", None))
        _keep(self.fields, event)
        if not choice:
            return
        if choice.get("error"):
            self.complaint, self.ended = Complaint(dict(choice)), True
        message = table(choice.pop("delta", None) or choice.get("message"))
        _keep(self._choice, choice)
        if (logprobs := choice.get("logprobs")) and not self.reply.logprobs:
            self.reply.logprobs = wire.first_token(table(logprobs))
        content = message.get("content")
        if isinstance(content, str) and content:
            self.reply.text.append(content)
        self._read_rest(message)

    def read_whole(self, body: Json) -> None:
        self.ended = isinstance(first(body.get("choices")).get("message"), dict)
        self.read_event(body)

    def conclude(self) -> None:
        reply, fields = self.reply, self.fields
        self.read_usage(table(fields.get("usage") or table(fields.get("x_groq")).get("usage")))
        reply.stop_reason = string(self._choice.get("finish_reason"))
        reply.ending = self._ending(reply.stop_reason)
        reply.served_model = fields.get("model")
        # A router names the host, whichever provider it is reached through.
        endpoints = table(table(fields.get("openrouter_metadata")).get("endpoints"))
        serving = (entry for entry in tables(endpoints.get("available")) if entry.get("selected"))
        reply.host = next(serving, fields).get("provider")
        reply.fingerprint = fields.get("system_fingerprint")
        reply.request_id = fields.get("id")
        choice = without(self._choice, "message", "logprobs", "text")
        if unfamiliar := without(self._message, *_TEXT_FIELDS, *_REASONING_FIELDS):
            choice["message"] = unfamiliar
        if reply.calls:
            reply.native = self._wanted_back()
        reply.raw = without(fields, "obfuscation") | {"choices": [choice]}

    def read_usage(self, usage: Json) -> None:
        reply = self.reply
        reply.input_tokens = count(usage.get("prompt_tokens"))
        cached = [usage.get(name) for name in _CACHED_COUNTS]
        inputs = table(usage.get("prompt_tokens_details"))
        cached.append(inputs.get("cached_tokens"))
        written = inputs.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
        reply.cache_writes = count(written) or 0, 0
        reply.cached_tokens = max((n for n in map(count, cached) if n is not None), default=None)
        reply.output_tokens = count(usage.get("completion_tokens"))
        details = table(usage.get("completion_tokens_details"))
        reply.reasoning_tokens = count(details.get("reasoning_tokens"))
        if reply.output_tokens is not None and (left_out := self.reasoning_left_out(usage)):
            reply.reasoning_tokens = left_out
            reply.output_tokens += left_out

    def reasoning_left_out(self, usage: Json) -> int:
        """Reasoning tokens that the total has and the output count lacks, as at xAI and Gemini."""
        reply = self.reply
        counted = (reply.input_tokens or 0) + (reply.output_tokens or 0)
        surplus = (count(usage.get("total_tokens")) or 0) - counted
        if reply.reasoning_tokens:
            return surplus if surplus == reply.reasoning_tokens else 0
        if self.adaptations.no_inferred_reasoning or not reply.input_tokens:
            return 0
        # Some gateways leave cached tokens out of the input count alone.
        return 0 if surplus == reply.cached_tokens else max(0, surplus)

    def _wanted_back(self) -> Json:
        """Reasoning goes back in the field that it came in: a server that has it expects it."""
        text, thought = "".join(self.reply.text), "".join(self.reply.reasoning)
        fields: Json = {}
        if self._details:
            fields["reasoning_details"] = self._details
        elif self._thinks_in_parts:
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
            fields["content"] = [thinking, {"type": "text", "text": text}] if text else [thinking]
        elif self._message.get("reasoning"):
            fields["reasoning"] = thought
        elif self._message.get("reasoning_content") is not None:
            fields["reasoning_content"] = thought
        elif "</think>" in text:
            fields["content"] = text
        if self._blocks and not self.adaptations.no_thinking_blocks:
            fields["thinking_blocks"] = self._blocks
        if self._signatures:
            fields["tool_calls"] = [self._signatures.get(key, {}) for key in self.reply.calls]
        return fields

    def _read_detail(self, detail: Json) -> None:
        """A block is streamed in pieces, and its signature comes with the last."""
        last = self._details[-1] if self._details else {}
        field = _DETAIL_FIELDS.get(str(last.get("type")))
        if field and all(detail.get(name) == last.get(name) for name in ("type", "index")):
            joined = (string(last.get(field)) or "") + (string(detail.get(field)) or "")
            _keep(last, detail | {field: joined})
        else:
            self._details.append(detail)

    def _read_block(self, block: Json) -> None:
        """LiteLLM streams Anthropic's thinking in pieces, and the signature ends each block."""
        last = self._blocks[-1] if self._blocks else {}
        if last.get("type") == block.get("type") == "thinking" and not last.get("signature"):
            before, piece = (string(own.get("thinking")) or "" for own in (last, block))
            _keep(last, without(block, "index") | {"thinking": before + piece})
        else:
            self._blocks.append(without(block, "index"))

    def _read_rest(self, message: Json) -> None:
        reply = self.reply
        _keep(self._message, message)
        if thought := string(message.get("reasoning_content") or message.get("reasoning")):
            reply.reasoning.append(thought)
        for detail in tables(message.get("reasoning_details")) if self.offers_tools else ():
            self._read_detail(detail)
        for block in tables(message.get("thinking_blocks")):
            self._read_block(block)
        if refusal := string(message.get("refusal")):
            reply.text.append(refusal)
            self._refused = True
        for part in tables(message.get("content")):  # Mistral's form
            if part.get("type") == "thinking":
                self._thinks_in_parts = True
                thoughts = (string(entry.get("text")) for entry in tables(part.get("thinking")))
                reply.reasoning.extend(filter(None, thoughts))
            elif text := string(part.get("text")):
                reply.text.append(text)
        for fragment in tables(message.get("tool_calls")):
            self._read_call(fragment)

    def _read_call(self, fragment: Json) -> None:
        calls, function = self.reply.calls, table(fragment.get("function"))
        name, index = string(function.get("name")), count(fragment.get("index"))
        identity = string(fragment.get("id"))
        arguments = function.get("arguments")
        # Some servers give every call the same index or id, or none at all.
        latest = next((key for key in reversed(calls) if key[0] == index), None)
        if latest is None or _begins_another(calls[latest], name, identity, index, arguments):
            named = calls[latest].name if latest and not name else ""
            latest = (index, len(calls))
            calls[latest] = Call(named)
        call = calls[latest]
        call.name, call.id = call.name or name or "", call.id or identity
        if signature := fragment.get("extra_content"):
            self._signatures[latest] = {"extra_content": signature}
        if arguments is not None:
            call.arguments.append(
                arguments if isinstance(arguments, str) else wire.as_json(arguments)
            )

    def _ending(self, reason: str | None) -> Ending:
        if reason in _BREAKDOWNS:
            said = {"message": f"it ended the reply with '{reason}'"}
            self.complaint = self.complaint or Complaint(said)
        if self._refused:
            return Ending.REFUSED
        if reason:
            return _ENDINGS.get(reason.lower(), Ending.FAILED)
        reached_cap = self.cap is not None and (self.reply.output_tokens or 0) >= self.cap
        return Ending.TRUNCATED if reached_cap else Ending.ANSWER


def _begins_another(
    call: Call, name: str | None, identity: str | None, index: int | None, arguments: object
) -> bool:
    if not call.name:
        return False
    if name and (name != call.name or (identity != call.id if identity else index is None)):
        return True
    # Others repeat the name in each fragment, so only a second object of arguments tells.
    opens = isinstance(arguments, dict) or str(arguments).lstrip().startswith("{")
    return opens and wire.parse("".join(call.arguments).encode(errors="replace")) is not None


def _keep(kept: Json, fields: Json) -> None:
    for name, value in fields.items():
        if value or name not in kept:  # a later null or "" takes nothing back
            kept[name] = value


class ChatCompletions(HttpProvider):
    reader: type[Reader] = ChatReader
    cap_fields = ("max_tokens", "max_completion_tokens")  # the usual one first

    def dialect_for(self, request: Request) -> HttpProvider:
        if request.tools and request.adaptations.tools_by_responses:
            return Responses(self.model, None, {})
        return self

    def route(self, request: Request) -> str:
        return "/chat/completions"

    def body(self, request: Request) -> Json:
        settings = request.settings
        messages = [_message(turn) for turn in request.messages]
        if system := settings.system:
            messages.insert(0, {"role": "system", "content": system})
        tools = [{"type": "function", "function": wire.declared(tool)} for tool in request.tools]
        asks_for_usage = settings.stream and not request.adaptations.no_stream_options
        cap_field = self.cap_fields[1 if request.adaptations.other_cap_field else 0]
        body = wire.present(
            model=self.model.model_id,
            messages=messages,
            stream=settings.stream,
            stream_options={"include_usage": True} if asks_for_usage else None,
            temperature=settings.temperature,
            top_p=settings.top_p,
            reasoning_effort=settings.effort,
            tools=tools or None,
            tool_choice=_tool_choice(request.constraints),
            response_format=_response_format(request.constraints),
            stop=list(request.constraints.stop) or None,
            provider={"only": [self.host], "allow_fallbacks": False} if self.host else None,
            **{cap_field: settings.max_tokens},
        )
        if settings.logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        return body


def _tool_choice(wanted: Constraints) -> Json | str | None:
    name = wanted.forced_tool
    return {"type": "function", "function": {"name": name}} if name else wanted.tool_choice


def _response_format(wanted: Constraints) -> Json | None:
    if wanted.json_schema:
        return {"type": "json_schema", "json_schema": wanted.json_schema}
    return {"type": "json_object"} if wanted.json else None


def _message(turn: Message) -> Json:
    message = wire.present(role=turn.role, content=turn.content, tool_call_id=turn.call_id)
    if not turn.tool_calls:
        return message
    native, calls = table(wire.native(turn)), []
    signatures = tables(native.get("tool_calls"))
    for call, signature in zip_longest(turn.tool_calls, signatures[: len(turn.tool_calls)]):
        name, arguments = wire.sendable(call)
        function = {"name": name, "arguments": wire.as_json(arguments)}
        calls.append({"id": call.id, "type": "function", "function": function} | (signature or {}))
    return message | native | {"tool_calls": calls}
