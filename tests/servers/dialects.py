"""Builds each vendor's replies. Every builder returns the whole body and its stream of events."""

import json
import re

_STOP_REASONS = {
    "chat": {"answer": "stop", "truncated": "length", "refused": "content_filter"},
    "responses": {"answer": None, "truncated": "max_output_tokens", "refused": "content_filter"},
    "anthropic": {"answer": "end_turn", "truncated": "max_tokens", "refused": "refusal"},
    "gemini": {"answer": "STOP", "truncated": "MAX_TOKENS", "refused": "SAFETY"},
}
_ANTHROPIC_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_OPENAI_CODES = {400: "invalid_prompt", 401: "invalid_api_key", 429: "rate_limit_exceeded"}
_CREATED = 1_798_000_000


def reply(request, answer):
    reason = _STOP_REASONS[request.dialect].get(answer.ending, answer.ending)
    build = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    return build[request.dialect](request, answer, answer.served_model or request.model, reason)


def error(dialect, answer):
    status = 500 if answer.status == 200 else answer.status
    fields = {"message": answer.text}
    if dialect == "anthropic":
        fields["type"] = _ANTHROPIC_ERRORS.get(status, "api_error")
        return {"type": "error", "error": fields | answer.error, "request_id": "req_error"}
    if dialect == "gemini":
        return {"error": fields | {"code": status, "status": "UNKNOWN"} | answer.error}
    code = _OPENAI_CODES.get(status, "server_error" if status >= 500 else None)
    fields |= {"type": "error", "param": None, "code": code} | answer.error
    if dialect == "responses" and answer.stream_error:
        return fields | {"sequence_number": 0}
    return {"error": fields}


def models(request, names):
    if "x-goog-api-key" in request.headers:
        methods = {"supportedGenerationMethods": ["generateContent"]}
        return {"models": [{"name": f"models/{name}"} | methods for name in names]}
    entry = {"object": "model", "created": _CREATED, "owned_by": "tests"}
    return {"object": "list", "data": [{"id": name} | entry for name in names]}


def _pieces(text):
    """Word by word, but a long text in a few hundred pieces."""
    if len(text) > 20_000:
        size = len(text) // 200
        return [text[at : at + size] for at in range(0, len(text), size)]
    return re.findall(r"\s*\S+|\s+", text)


def _output_tokens(answer):
    if answer.output_tokens is not None:
        return answer.output_tokens
    return len(_pieces(answer.text)) + answer.reasoning_tokens


def _halves(arguments):
    text = json.dumps(arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]


def _openai_logprobs(answer):
    top = [
        {"token": token, "logprob": logprob, "bytes": list(token.encode())}
        for token, logprob in (answer.logprobs or {}).items()
    ]
    return [top[0] | {"top_logprobs": top}] if top else []


def _chat(request, answer, model, reason):
    reason = "tool_calls" if answer.tool_calls and reason == "stop" else reason
    head = {"id": f"chatcmpl-{request.number}", "created": _CREATED, "model": model}
    head |= {"system_fingerprint": answer.fingerprint} | answer.extra
    head |= {"provider": answer.host} if answer.host else {}
    usage = {
        "prompt_tokens": answer.input_tokens,
        "completion_tokens": _output_tokens(answer),
        "total_tokens": answer.input_tokens + _output_tokens(answer),
        "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
    }
    usage = {"usage": usage} if answer.usage else {}
    logprobs = {"content": _openai_logprobs(answer), "refusal": None} if answer.logprobs else None

    def chunk(delta, **fields):
        choice = {"index": 0, "delta": delta, "finish_reason": None} | fields
        return head | {"object": "chat.completion.chunk", "choices": [choice]}

    events = [chunk({"role": "assistant", "content": ""})]
    events += [chunk({"reasoning_content": piece}) for piece in _pieces(answer.reasoning)]
    for at, piece in enumerate(_pieces(answer.text)):
        events.append(chunk({"content": piece}, logprobs=None if at else logprobs))
    signed = [{"type": "reasoning.encrypted", "data": answer.signature}]
    signed = {"reasoning_details": signed} if answer.signature else {}
    events += [chunk(signed)] if signed else []
    calls = []
    for index, (name, arguments) in enumerate(answer.tool_calls):
        start, rest = _halves(arguments)
        call = {"id": f"call_{index}", "type": "function"}
        calls.append(call | {"function": {"name": name, "arguments": start + rest}})
        opening = call | {"function": {"name": name, "arguments": start}}
        for fragment in (opening, {"function": {"arguments": rest}}):
            events.append(chunk({"tool_calls": [{"index": index} | fragment]}))
    events.append(chunk({}, finish_reason=reason))
    events += [chunk({}) | {"choices": []} | usage] if usage else []
    message = {"role": "assistant", "content": answer.text, "tool_calls": calls or None} | signed
    message |= {"reasoning_content": answer.reasoning} if answer.reasoning else {}
    choice = {"index": 0, "message": message, "finish_reason": reason, "logprobs": logprobs}
    return head | {"object": "chat.completion", "choices": [choice]} | usage, [*events, "[DONE]"]


def _responses(request, answer, model, reason):
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    part["logprobs"] = _openai_logprobs(answer)
    summary = [{"type": "summary_text", "text": answer.reasoning}]
    output = [{"type": "reasoning", "id": "rs_0", "summary": summary}] if answer.reasoning else []
    if answer.signature and "reasoning.encrypted_content" in request.body.get("include", ()):
        output[0]["encrypted_content"] = answer.signature
    message = {"type": "message", "id": "msg_0", "role": "assistant", "status": "completed"}
    output.append(message | {"content": [part]})
    output += [
        {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(arguments)}
        for name, arguments in answer.tool_calls
    ]
    usage = {
        "input_tokens": answer.input_tokens,
        "input_tokens_details": {"cached_tokens": answer.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": _output_tokens(answer),
        "output_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
        "total_tokens": answer.input_tokens + _output_tokens(answer),
    }
    head = {"id": f"resp_{request.number}", "object": "response", "created_at": _CREATED}
    head |= {"model": model, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    status = "incomplete" if reason else "completed"
    whole = head | {"status": status, "output": output, "usage": usage if answer.usage else None}
    whole |= {"incomplete_details": {"reason": reason} if reason else None} | answer.extra
    place = {"item_id": "msg_0", "output_index": 0, "content_index": 0, "logprobs": []}
    deltas = [{"delta": piece} | place for piece in _pieces(answer.text)]
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {
            "type": "response.output_item.added",
            "output_index": 0,
            "item": message | {"content": []},
        },
        *({"type": "response.output_text.delta"} | delta for delta in deltas),
        *(
            {"type": "response.output_item.done", "output_index": at, "item": item}
            for at, item in enumerate(output)
        ),
        {"type": f"response.{status}", "response": whole},
    ]
    return whole, [event | {"sequence_number": at} for at, event in enumerate(events)]


def _anthropic(request, answer, model, reason):
    reason = "tool_use" if answer.tool_calls and reason == "end_turn" else reason
    blocks = []  # each: the whole block, what it lacks at its start, and its deltas
    if answer.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in _pieces(answer.reasoning)]
        signature = {"signature": answer.signature or "c2ln"}
        deltas.append({"type": "signature_delta"} | signature)
        block = {"type": "thinking", "thinking": answer.reasoning} | signature
        blocks.append((block, {"thinking": "", "signature": ""}, deltas))
    deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(answer.text)]
    blocks.append(({"type": "text", "text": answer.text}, {"text": ""}, deltas))
    for name, arguments in answer.tool_calls:
        deltas = [{"type": "input_json_delta", "partial_json": h} for h in _halves(arguments)]
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}
        blocks.append((block, {"input": {}}, deltas))
    inputs = {
        "input_tokens": answer.input_tokens - answer.cached_tokens,
        "cache_read_input_tokens": answer.cached_tokens,
    }
    if written := sum(answer.cache_writes):
        lives = ("ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
        inputs["input_tokens"] -= written
        inputs["cache_creation_input_tokens"] = written
        inputs["cache_creation"] = dict(zip(lives, answer.cache_writes, strict=True))
    outputs = {
        "output_tokens": _output_tokens(answer),
        "output_tokens_details": {"thinking_tokens": answer.reasoning_tokens},
    }

    def usage(counts):
        return {"usage": counts} if answer.usage else {}

    head = {"id": f"msg_{request.number}", "type": "message", "role": "assistant", "model": model}
    head |= answer.extra
    start = head | {"content": [], "stop_reason": None} | usage(inputs | {"output_tokens": 1})
    events = [{"type": "message_start", "message": start}]
    for index, (block, empty, deltas) in enumerate(blocks):
        at = {"index": index}
        events.append({"type": "content_block_start", "content_block": block | empty} | at)
        events += [{"type": "content_block_delta", "delta": delta} | at for delta in deltas]
        events.append({"type": "content_block_stop"} | at)
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}} | usage(outputs))
    whole = head | {"content": [block for block, _, _ in blocks], "stop_reason": reason}
    return whole | usage(inputs | outputs), [*events, {"type": "message_stop"}]


def _gemini(request, answer, model, reason):
    head = {"modelVersion": model, "responseId": f"gemini-{request.number}"} | answer.extra
    parts = [{"text": piece, "thought": True} for piece in _pieces(answer.reasoning)]
    parts += [{"text": piece} for piece in _pieces(answer.text)]
    parts += [{"functionCall": {"name": name, "args": args}} for name, args in answer.tool_calls]
    if answer.signature:
        parts[-1]["thoughtSignature"] = answer.signature
    usage = {
        "promptTokenCount": answer.input_tokens,
        "cachedContentTokenCount": answer.cached_tokens,
        "candidatesTokenCount": _output_tokens(answer) - answer.reasoning_tokens,
        "thoughtsTokenCount": answer.reasoning_tokens,
        "totalTokenCount": answer.input_tokens + _output_tokens(answer),
    }
    last = {"finishReason": reason}
    if answer.logprobs:
        top = [{"token": t, "logProbability": value} for t, value in answer.logprobs.items()]
        last["logprobsResult"] = {"topCandidates": [{"candidates": top}]}

    def response(parts, **fields):
        return head | {"candidates": [{"content": {"role": "model", "parts": parts}} | fields]}

    tail = {"usageMetadata": usage} if answer.usage else {}
    events = [*(response([part]) for part in parts), response([], **last) | tail]
    return response(parts, **last) | tail, events
