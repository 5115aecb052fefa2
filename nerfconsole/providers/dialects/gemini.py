"""Gemini's generateContent dialect."""

from collections.abc import Iterable
from itertools import groupby
from urllib.parse import quote

from nerfconsole.providers import wire
from nerfconsole.providers.base import TOP_LOGPROBS, Request
from nerfconsole.providers.http.client import MAX_PAGES, HttpProvider, ids_in
from nerfconsole.providers.http.reader import Reader
from nerfconsole.providers.presets import thinking_budget
from nerfconsole.providers.reply_builder import Call
from nerfconsole.providers.wire import Json, count, first, string, table, tables, without
from nerfconsole.records import Constraints, Ending, Message

_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION")
_ENDINGS = {
    "STOP": Ending.ANSWER,
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), Ending.TRUNCATED),
    **dict.fromkeys(_REFUSALS, Ending.REFUSED),
}
_BUDGETS = {"none": 0, "adaptive": -1}
_ROLES = {"user": "user", "assistant": "model"}
_NOT_GEMINIS_OWN = "skip_thought_signature_validator"  # Google's stand-in for a signature


class GeminiReader(Reader):
    """Its streams have no terminal marker."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._fields: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def read_event(self, event: Json) -> None:
        candidate = first(event.pop("candidates", None))
        self._fields.update(event)
        for part in tables(table(candidate.pop("content", None)).get("parts")):
            self._read_part(part)
        if (result := table(candidate.pop("logprobsResult", None))) and not self.reply.logprobs:
            likeliest = tables(first(result.get("topCandidates")).get("candidates"))
            # A logprob of zero is left out, as is every default in Google's JSON.
            self.reply.logprobs = [(c.get("token"), c.get("logProbability", 0)) for c in likeliest]
        self._candidate.update(candidate)

    def read_whole(self, body: Json) -> None:
        self.ended = self.ended or "candidates" in body or "promptFeedback" in body
        self.read_event(body)

    def conclude(self) -> None:
        reply, fields = self.reply, self._fields
        reason = self._finish_reason()
        reply.stop_reason = reason or self._block_reason()
        reply.ending = _ENDINGS.get(reason, Ending.FAILED) if reason else Ending.REFUSED
        usage = table(fields.get("usageMetadata"))
        reply.input_tokens = count(usage.get("promptTokenCount"))
        reply.cached_tokens = count(usage.get("cachedContentTokenCount"))
        reply.reasoning_tokens = count(usage.get("thoughtsTokenCount"))
        visible = count(usage.get("candidatesTokenCount"))
        reply.output_tokens = wire.total(visible, reply.reasoning_tokens)
        reply.served_model, reply.request_id = fields.get("modelVersion"), fields.get("responseId")
        reply.native = self._parts
        reply.raw = fields | {"candidates": [without(self._candidate, "continuationToken")]}

    def _finish_reason(self) -> str | None:
        reason = string(self._candidate.get("finishReason"))
        return None if reason == "FINISH_REASON_UNSPECIFIED" else reason

    def _block_reason(self) -> str | None:
        return string(table(self._fields.get("promptFeedback")).get("blockReason"))

    def _read_part(self, part: Json) -> None:
        reply = self.reply
        if self.offers_tools:
            self._keep_part(part)
        if text := string(part.get("text")):
            (reply.reasoning if part.get("thought") else reply.text).append(text)
        elif call := table(part.get("functionCall")):
            arguments = [wire.as_json(call.get("args", {}))]
            reply.calls[len(reply.calls)] = Call(string(call.get("name")) or "", arguments)

    def _keep_part(self, part: Json) -> None:
        """Streamed text is joined. A part with a signature must stay as it came."""
        if part.keys() - {"text", "thought"}:
            self._parts.append(part)
        elif (text := string(part.get("text"))) and not part.get("thought"):
            if self._parts and self._parts[-1].keys() == {"text"}:
                text = self._parts.pop()["text"] + text
            self._parts.append({"text": text})


class Gemini(HttpProvider):
    reader = GeminiReader

    def route(self, request: Request) -> str:
        name = quote(self.model.model_id.removeprefix("models/"), safe="@")
        method = "streamGenerateContent?alt=sse" if request.settings.stream else "generateContent"
        return f"/models/{name}:{method}"

    def headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self._key} if self._key else {}

    def body(self, request: Request) -> Json:
        settings, system = request.settings, request.settings.system
        config = wire.present(
            maxOutputTokens=settings.max_tokens,
            temperature=settings.temperature,
            topP=settings.top_p,
            thinkingConfig=_thinking(settings.effort),
            stopSequences=list(request.constraints.stop) or None,
            responseMimeType="application/json" if request.constraints.json else None,
            responseJsonSchema=table(request.constraints.json_schema).get("schema"),
        )
        if settings.logprobs:
            config |= {"responseLogprobs": True, "logprobs": TOP_LOGPROBS}
        declarations = [wire.declared(tool, "parametersJsonSchema") for tool in request.tools]
        return wire.present(
            systemInstruction={"parts": [{"text": system}]} if system else None,
            contents=_contents(request.messages),
            generationConfig=config or None,
            tools=[{"functionDeclarations": declarations}] if declarations else None,
            toolConfig=_tool_config(request.constraints),
        )

    async def list_models(self) -> list[str]:
        entries: list[Json] = []
        token = None
        for _ in range(MAX_PAGES):
            query = wire.present(pageSize=1000, pageToken=token)
            page = table(await self.get(f"{self.base_url}/models", **query))
            entries += filter(_can_answer, tables(page.get("models")))
            if not (token := string(page.get("nextPageToken"))):
                break
        return [name.removeprefix("models/") for name in ids_in(entries, "name")]


def _tool_config(wanted: Constraints) -> Json | None:
    if wanted.tool_choice is None:
        return None
    mode = "NONE" if wanted.tool_choice == "none" else "ANY"
    names = [wanted.forced_tool] if wanted.forced_tool else None
    return {"functionCallingConfig": wire.present(mode=mode, allowedFunctionNames=names)}


def _contents(turns: Iterable[Message]) -> list[Json]:
    contents: list[Json] = []
    called: dict[str | None, Json] = {}  # by our id: the call's name, and any id of Gemini's
    for are_results, group in groupby(turns, lambda turn: turn.role == "tool"):
        if are_results:  # those of one turn's calls must come in one content
            results = (
                called.get(t.call_id, {}) | {"response": {"output": t.content}} for t in group
            )
            contents.append({"role": "user", "parts": [{"functionResponse": r} for r in results]})
            continue
        for turn in group:
            parts = _parts(turn)
            calls = (table(part["functionCall"]) for part in parts if part.get("functionCall"))
            for ours, theirs in zip(turn.tool_calls, calls, strict=False):
                called[ours.id] = without(theirs, "args")
            contents.append({"role": _ROLES[turn.role], "parts": parts})
    return contents


def _parts(turn: Message) -> list[Json]:
    if not turn.tool_calls:
        return [{"text": turn.content}]
    if parts := tables(wire.native(turn)):
        return parts
    calls = map(wire.sendable, turn.tool_calls)
    parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
    parts[0]["thoughtSignature"] = _NOT_GEMINIS_OWN
    return [{"text": turn.content}, *parts] if turn.content else parts


def _can_answer(entry: Json) -> bool:
    methods = entry.get("supportedGenerationMethods")
    return isinstance(methods, list) and "generateContent" in methods


def _thinking(effort: str | None) -> Json | None:
    if effort is None:
        return None
    budget = _BUDGETS.get(effort, thinking_budget(effort))
    return {"thinkingLevel": effort.upper()} if budget is None else {"thinkingBudget": budget}
