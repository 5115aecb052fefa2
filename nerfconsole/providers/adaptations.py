"""Learns the form that requests must take from what an endpoint says, never from a model's name.

Only the form changes. A setting of the user's is never dropped: that would change the measurement.
"""

import re

from msgspec.structs import replace

from nerfconsole.providers.base import Request
from nerfconsole.providers.presets import speaks_chat
from nerfconsole.records import Adaptations, Ending, Model, Reply

_CAP = re.compile(r"max_?(completion_|output_?)?tokens")
_FLOOR = re.compile(r"(?:>=|at least|greater than or equal to) `?(\d{1,4})\b")
_CEILING = re.compile(r"(?:\d > |at most |less than or equal to )`?(\d{3,7})\b")
_NO_ROOM_TO_REASON = re.compile("output limit was reached|budget_tokens")
_NOT_TAKEN = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|extra.(inputs|forbidden)"
    r"|not (allowed|permitted|enabled)|must be verified|instead"
)
_NO_HOST = "can handle the requested parameters"  # OpenRouter's 404, which names none of them


def after_rejection(model: Model, request: Request, words: str) -> Adaptations:
    """The form to try next. It is the same one when the refusal teaches nothing."""
    form, settings, chat = request.adaptations, request.settings, speaks_chat(model)
    if chat and request.tools and "/responses" in words:
        return replace(form, tools_by_responses=True)
    if request.continues and "encrypted" in words and _NOT_TAKEN.search(words):
        return replace(form, no_encrypted_reasoning=True)
    if model.provider == "anthropic" and settings.effort != "adaptive" and "adaptive" in words:
        return replace(form, no_adaptive_thinking=True)
    if settings.logprobs and "logprobs" in words:
        return replace(form, no_logprobs=True)
    if chat and settings.stream and re.search("stream_options|include_usage", words):
        return replace(form, no_stream_options=True)
    if _CAP.search(words) and (adapted := _with_another_cap(model, request, words)) != form:
        return adapted
    names_cap = _CAP.search(words) and _NOT_TAKEN.search(words)
    if chat and settings.max_tokens and (names_cap or _NO_HOST in words):
        return replace(form, other_cap_field=True)
    if settings.stream and re.search(r"\bstream(ing)?\b", words) and _NOT_TAKEN.search(words):
        return replace(form, no_stream=True)
    return form


def _with_another_cap(model: Model, request: Request, words: str) -> Adaptations:
    form, cap = request.adaptations, request.settings.max_tokens
    if cap is None:
        ceiling = _CEILING.search(words)
        if ceiling and model.provider == "anthropic" and "context" not in words:
            return replace(form, default_cap=int(ceiling[1]))
    elif cap != model.max_tokens:  # an item's cut
        if _NO_ROOM_TO_REASON.search(words):
            return replace(form, reasons=True)
        if (floor := _FLOOR.search(words)) and int(floor[1]) > cap:
            return replace(form, least_cap=int(floor[1]))
    return form


def shows_reasoning(reply: Reply) -> bool:
    return bool(reply.reasoning_tokens or reply.reasoning)


def used_up_by_reasoning(model: Model, request: Request, reply: Reply) -> bool:
    """Whether an item's cut ended the reply before its first word."""
    cut = request.settings.max_tokens != model.max_tokens
    if not cut or reply.ending is not Ending.TRUNCATED or reply.text or reply.tool_calls:
        return False
    # A first token that is half a character has no text either, but it has logprobs.
    return shows_reasoning(reply) or not reply.logprobs or "<think>" in reply.logprobs
