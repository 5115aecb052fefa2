"""OpenAI's Responses dialect."""

from nerfconsole.providers import wire
from nerfconsole.providers.base import TOP_LOGPROBS, Fault, Request
from nerfconsole.providers.complaints import Complaint
from nerfconsole.providers.http.client import HttpProvider
from nerfconsole.providers.http.reader import Reader
from nerfconsole.providers.reply_builder import Call
from nerfconsole.providers.wire import Json, count, string, table, tables, without
from nerfconsole.records import Constraints, Ending, FaultKind, Message

_TERMINAL = ("response.completed", "response.incomplete", "response.failed")
_INCOMPLETE = {"max_output_tokens": Ending.TRUNCATED, "content_filter": Ending.REFUSED}
_ECHOED = ("instructions", "tools")  # our own request, sent back
_OUTPUT_FIELDS = ("content", "summary", "arguments", "encrypted_content")


class ResponsesReader(Reader):
    """The terminal event holds the whole response, so the deltas only time and bill it."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._response: Json = {}
        self._finished_items: list[Json] = []
        self._deltas: list[str] = []

    @property
    def has_output(self) -> bool:
        return bool(self._deltas)

    def read_event(self, event: Json) -> None:
        kind = event.get("type")
        if "delta" in event:
            self._deltas.append(string(event["delta"]) or "")
        elif kind == "response.output_item.done":
            self._finished_items.append(table(event.get("item")))
        elif kind in _TERMINAL:
            # The status inside wins: vLLM wraps an incomplete response in response.completed.
            named = {"status": kind.removeprefix("response.")}
            if response := table(event.get("response")):
                self._response, self.ended = named | response, True

    def read_whole(self, body: Json) -> None:
        self._response = body
        self.ended = isinstance(body.get("output"), list)

    def conclude(self) -> None:
        reply, response = self.reply, self._response
        if response.get("status") in ("failed", "cancelled", "in_progress", "queued"):
            said = response.get("error") or {"message": "the response did not complete"}
            self.complaint = self.complaint or Complaint(said)
        usage = table(response.get("usage"))
        reply.input_tokens = count(usage.get("input_tokens"))
        inputs = table(usage.get("input_tokens_details"))
        reply.cached_tokens = count(inputs.get("cached_tokens"))
        reply.cache_writes = count(inputs.get("cache_write_tokens")) or 0, 0
        reply.output_tokens = count(usage.get("output_tokens"))
        details = table(usage.get("output_tokens_details"))
        reply.reasoning_tokens = count(details.get("reasoning_tokens"))
        self._read_ending(response)
        if not response:
            reply.text = self._deltas
        outputs = tables(response.get("output")) or (self._finished_items if response else [])
        for output in outputs:
            self._read_output(output)
        reply.served_model, reply.request_id = response.get("model"), response.get("id")
        reply.native = outputs
        reply.raw = without(response, *_ECHOED) | {
            "output": [without(output, *_OUTPUT_FIELDS) for output in outputs]
        }

    def _read_ending(self, response: Json) -> None:
        reply = self.reply
        reason = string(table(response.get("incomplete_details")).get("reason"))
        status = string(response.get("status", "completed")) if response else None
        reply.stop_reason = reason or status
        if status != "completed":
            reply.ending = _INCOMPLETE.get(reason or "", Ending.FAILED)
        elif self.cap is not None and (reply.output_tokens or 0) >= self.cap:
            reply.ending = Ending.TRUNCATED  # llama.cpp says "completed" even then

    def _read_output(self, output: Json) -> None:
        reply, kind = self.reply, output.get("type")
        if kind == "function_call":
            arguments = [string(output.get("arguments")) or ""]
            name = string(output.get("name")) or ""
            reply.calls[len(reply.calls)] = Call(name, arguments, output.get("call_id"))
        elif kind == "reasoning":
            parts = tables(output.get("content")) or tables(output.get("summary"))
            reply.reasoning.extend(string(part.get("text")) or "" for part in parts)
        elif kind == "message" and output.get("phase") != "commentary":
            for part in tables(output.get("content")):
                self._read_part(part)

    def _read_part(self, part: Json) -> None:
        reply = self.reply
        if part.get("type") == "refusal":
            reply.ending = Ending.REFUSED
            reply.text.append(string(part.get("refusal")) or "")
        elif part.get("type") == "output_text":
            reply.text.append(string(part.get("text")) or "")
            reply.logprobs = reply.logprobs or wire.first_token({"content": part.get("logprobs")})


class Responses(HttpProvider):
    reader = ResponsesReader

    def route(self, request: Request) -> str:
        return "/responses"

    def body(self, request: Request) -> Json:
        settings, wanted = request.settings, request.constraints
        if wanted.stop:
            raise Fault(FaultKind.ITEM, "The Responses API cannot be given an item's `stop`.")
        forced = wanted.forced_tool and {"type": "function", "name": wanted.forced_tool}
        # Strict mode is the default here, and would have the server write valid arguments for it.
        function = {"type": "function", "strict": False}
        body = wire.present(
            model=self.model.model_id,
            instructions=settings.system,
            input=[entry for turn in request.messages for entry in _entries(turn)],
            stream=settings.stream,
            store=False,
            temperature=settings.temperature,
            top_p=settings.top_p,
            max_output_tokens=settings.max_tokens,
            reasoning={"effort": settings.effort} if settings.effort else None,
            tools=[function | wire.declared(tool) for tool in request.tools] or None,
            tool_choice=forced or wanted.tool_choice,
            text=_text_format(wanted),
        )
        if settings.logprobs:
            body |= {"include": ["message.output_text.logprobs"], "top_logprobs": TOP_LOGPROBS}
        elif request.continues and not request.adaptations.no_encrypted_reasoning:
            # Nothing is stored at the vendor, so reasoning can go back only in this form.
            body["include"] = ["reasoning.encrypted_content"]
        return body


def _text_format(wanted: Constraints) -> Json | None:
    if wanted.json_schema:
        return {"format": {"type": "json_schema", **wanted.json_schema}}
    return {"format": {"type": "json_object"}} if wanted.json else None


def _entries(turn: Message) -> list[Json]:
    if turn.role == "tool":
        return [{"type": "function_call_output", "call_id": turn.call_id, "output": turn.content}]
    text = [{"role": turn.role, "content": turn.content}]
    if not turn.tool_calls:
        return text
    calls = []
    for call in turn.tool_calls:
        name, arguments = wire.sendable(call)
        fields = {"call_id": call.id, "name": name, "arguments": wire.as_json(arguments)}
        calls.append({"type": "function_call", **fields})
    entries = []
    for entry in tables(wire.native(turn)) or (text if turn.content else []):
        if entry.get("type") == "function_call" and calls:
            entries.append(calls.pop(0))
        elif entry.get("type") == "message":
            # With its id, it would be refused wherever the reasoning before it is missing.
            said = "".join(string(part.get("text")) or "" for part in tables(entry.get("content")))
            message = wire.present(role="assistant", content=said, phase=entry.get("phase"))
            entries += [message] if said else []
        elif entry.get("encrypted_content") or entry.get("content"):  # an id alone finds nothing
            entries.append(wire.present(**without(entry, "status")))
    return entries + calls
