"""Turns a server's complaint into a Fault: what to do about it, and what to tell the user."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from nerfconsole.config import header_variables
from nerfconsole.providers.base import Fault, Request, too_long
from nerfconsole.providers.keys import key_name, key_variable, locate_key
from nerfconsole.providers.presets import Kind, endpoint, preset_of
from nerfconsole.providers.redaction import redact
from nerfconsole.providers.wire import Json, as_json, count, first, number, string, table, tables
from nerfconsole.records import FaultKind, Model
from nerfconsole.text import one_line

_LONGEST_READ = 20_000

# What an error inside a 200 stands for, by a word in its type, code or status.
_STATUSES = {
    "authentication|unauthenticated|invalid_api_key": 401,
    "permission": 403,
    "not_found": 404,
    "rate_limit|resource_exhausted|too_many_requests": 429,
    "invalid|policy|content_filter|context_length|context_size|too_large|bad_?request": 400,
}
_QUOTA_CODES = re.compile(
    "insufficient_quota|credit_balance_exhausted|usage_limit_exceeded|spend_limit|billing"
)
_QUOTA_WORDS = re.compile(
    r"credit balance is too low|specified [\w ]{0,20}usage limits|insufficient (balance|credits)"
    r"|used all available credits|\blimit: 0(?![\d.]\d)|free-models-per-day"
)
_WRONG_KEY = re.compile(
    r"api_key_invalid|invalid_api_key|(invalid|incorrect) (x-)?api.key|api key (not valid|expired)"
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_(found|available|supported)|invalid_model\b|model_decommissioned|deploymentnotfound"
    r"|(invalid|unknown|unsupported|unrecognized|no such|not a valid) model(?! (output|resp|input))"
    r"|unexpected model name|model (identifier|id|name) is invalid|model not exist"
    r"|\bmodels?\b[:/]? ?(\S+ )?(is |was )?(not found|does not exist|doesn't exist)"
)
_TOO_LONG = re.compile(
    r"context.?(length|size|window|limit)|(prompt|input|request).{0,12}too.(long|large)"
    r"|exceeds the maximum number of tokens|maximum prompt length"
)
_HTML = re.compile("<(!doctype|html|head|body|title|h1)", re.IGNORECASE)
_EXTRAS = re.compile("logprobs|tool|function.call|requested parameters")
_SETTINGS = {
    "temperature": re.compile("temperature"),
    "top_p": re.compile("top_?p"),
    "effort": re.compile("effort|thinking"),
    "system": re.compile("(system|developer) (role|instruction|message)|'system'"),
    "max_tokens": re.compile(r"max_(completion_|output_)?tokens|maxoutputtokens"),
}
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)(ms|s|m|h)")


@dataclass
class Complaint(Exception):  # noqa: N818
    """An error as it arrived. `status` is None for one inside a 200, or from a CLI."""

    body: object
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return "the server reported an error"  # the body may hold a key

    __repr__ = __str__

    @property
    def error(self) -> Json:
        return _error_of(self.body)

    @property
    def is_block_page(self) -> bool:
        """A vendor's API refuses in JSON, so a web page comes from something on the way."""
        page = isinstance(self.body, str) and _HTML.search(self.body[:_LONGEST_READ])
        return bool(page) and self.status in (401, 403, 407, 451)


def quoted(text: str) -> str:
    """A server's own words, fit to show."""
    return one_line(redact(text[:_LONGEST_READ]), 240).rstrip(".")


def explain(complaint: Complaint, model: Model, request: Request | None = None) -> Fault:
    error = complaint.error
    said = _message_of(error)[:_LONGEST_READ]
    codes = _codes_of(error)
    status = complaint.status or _implied_status(error, codes)
    words = f"{codes} {said}".lower()
    kind, cause, step = _classify(status, words, error, model, request)
    stated = f"HTTP {status}" if complaint.status else ""
    detail = ": ".join(filter(None, (stated, quoted(said or codes))))
    message = f"{preset_of(model.provider).title} {cause}{f' ({detail})' if detail else ''}."
    fault = (
        too_long(message)
        if kind is FaultKind.TOO_LONG
        else Fault(kind, f"{message}\n{step}".strip())
    )
    if kind in (FaultKind.PASSING, FaultKind.RATE_LIMIT):
        if complaint.headers.get("x-should-retry") == "false":
            fault.kind = FaultKind.ITEM
        else:
            fault.retry_after = asked_wait(complaint.headers, error)
    fault.rejection = words if status in (400, 404, 422) else ""
    return fault


def _classify(
    status: int, words: str, error: Json, model: Model, request: Request | None
) -> tuple[FaultKind, str, str]:
    """The kind of fault, its cause and the next step."""
    if status < 400 or status == 405:
        return FaultKind.FATAL, "has no API at this address", _address_step(model)
    if status == 402 or (status < 500 and _is_quota(words, error)):
        step = "Add credit, raise the limit or wait for it to reset, then run again."
        return FaultKind.FATAL, "says that the quota is used up", step
    if _is_too_long(status, words):  # as a 429, it is larger than a whole minute's allowance
        return FaultKind.TOO_LONG, "rejected this request", ""
    if status == 429:
        return FaultKind.RATE_LIMIT, "is limiting the rate of requests", "Try again later."
    if status >= 500 or status in (408, 409, 425, 498, 499):
        return FaultKind.PASSING, "failed", "Try again later."
    if status == 401 or _WRONG_KEY.search(words):
        return FaultKind.FATAL, "did not accept the key", _key_step(model)
    if _UNKNOWN_MODEL.search(words):
        return _unknown_model(model)
    if request and (request.tools or request.settings.logprobs) and _EXTRAS.search(words):
        return FaultKind.ITEM, "cannot serve this item's tools or logprobs", ""
    if setting := _rejected_setting(words, model, request):
        step = f"Change or remove {setting} in config.toml; that starts a new series."
        return FaultKind.FATAL, f"rejected the setting {setting}", step
    if status == 404:
        return _not_found(words, model)
    if status in (403, 407) and not re.search("moderation|flagged|guardrail", words):
        step = f"Check that this account may use '{model.model_id}'. {_key_step(model)}"
        return FaultKind.FATAL, "denied access", step
    return FaultKind.ITEM, "rejected this request", ""


def _is_too_long(status: int, words: str) -> bool:
    if status in (400, 422) and "too many tokens" in words:  # as a 429, that is a rate limit
        return True
    return status == 413 or (status in (400, 422, 429) and bool(_TOO_LONG.search(words)))


def _unknown_model(model: Model) -> tuple[FaultKind, str, str]:
    step = "Correct the model id; `nerfconsole doctor` suggests close ones."
    if model.provider == "ollama":
        step = "Fetch it with `ollama pull`, or correct the model id."
    return FaultKind.FATAL, f"has no model '{model.model_id}'", step


def _not_found(words: str, model: Model) -> tuple[FaultKind, str, str]:
    if model.host and re.search("provider|endpoints", words):
        step = "Choose another with --host; that starts a new series."
        return FaultKind.FATAL, f"no longer serves this model from the host '{model.host}'", step
    if model.model_id.lower() in words or endpoint(model) is None:
        return _unknown_model(model)
    step = f"Check the model id. {_address_step(model)}"
    return FaultKind.FATAL, f"has no model '{model.model_id}', or no API at this address", step


def _is_quota(words: str, error: Json) -> bool:
    quotas = (
        str(violation.get("quotaId"))
        for detail in tables(error.get("details"))
        for violation in tables(detail.get("violations"))
    )
    # Only the codes are searched for "billing": Gemini's ordinary 429 mentions it too.
    return bool(
        _QUOTA_CODES.search(_codes_of(error).lower())
        or _QUOTA_WORDS.search(words)
        or any("PerDay" in quota or "Daily" in quota for quota in quotas)
    )


def _rejected_setting(words: str, model: Model, request: Request | None) -> str | None:
    """A setting that every item would be refused for."""
    if "context" in words:
        return None  # the length of this one prompt is part of the cause
    cut_by_item = request is not None and request.settings.max_tokens != model.max_tokens
    for setting, mention in _SETTINGS.items():
        if setting == "max_tokens" and cut_by_item:
            continue
        if getattr(model, setting) is not None and mention.search(words):
            return setting
    fields = (re.escape(name.lower()) for name in model.extra_body or {})
    return "extra_body" if any(re.search(rf"\b{name}\b", words) for name in fields) else None


def _key_step(model: Model) -> str:
    preset = preset_of(model.provider)
    if preset.kind is Kind.CLI:
        return f"Start `{preset.title}` and sign in again."
    if variables := header_variables(model):
        own = [key_variable(model)] if locate_key(model) else []
        return f"Check the key in {' and in '.join(filter(None, [*variables, *own]))}."
    if variable := key_variable(model):
        return f"Put a valid key in {variable}, or run `nerfconsole key set {key_name(model)}`."
    return "No key was sent. Name the variable that holds this host's key with --key-env."


def _address_step(model: Model) -> str:
    return f"Check the base URL {endpoint(model)}, which should end with the version, as in /v1."


def _error_of(body: object) -> Json:
    if isinstance(body, str):
        title = re.search("<title>([^<]*)", body[:_LONGEST_READ], re.IGNORECASE)
        return {"message": title[1] if title else re.sub("<[^<>]*>", " ", body[:_LONGEST_READ])}
    outer = table(body) or first(body)
    inner = outer.get("error")
    return outer | {"message": inner} if isinstance(inner, str) else table(inner) or outer


def _message_of(error: Json) -> str:
    message = error.get("message") or error.get("detail") or ""
    said = message if isinstance(message, str) else as_json(message)
    upstream = string(table(error.get("metadata")).get("raw"))  # a router's host, in its own words
    return f"{said}: {upstream}" if upstream else said


def _codes_of(error: Json) -> str:
    details = error.get("details")
    codes = [error.get(name) for name in ("type", "code", "status", "error_code", "param")]
    codes += [
        table(details).get("error_code"),
        table(error.get("provider_specific_fields")).get("code"),  # LiteLLM's upstream
        *(detail.get("reason") for detail in tables(details)),
    ]
    return " ".join(code[:200] for code in codes[:20] if isinstance(code, str))


def _implied_status(error: Json, codes: str) -> int:
    if 400 <= (code := count(error.get("code")) or count(error.get("status_code")) or 0) < 600:
        return code
    if _QUOTA_CODES.search(codes):
        return 402
    implied = (status for words, status in _STATUSES.items() if re.search(words, codes.lower()))
    return next(implied, 500)


def asked_wait(headers: Mapping[str, str], error: Json) -> float | None:
    """The seconds that a server asks us to wait. The names of `headers` are in lower case."""
    milliseconds = number(headers.get("retry-after-ms"))
    now = _moment(headers.get("date", "")) or datetime.now(UTC)  # their clock, if ours is off
    waits = (
        None if milliseconds is None else milliseconds / 1000,
        _seconds(headers.get("retry-after"), now),
        *(_seconds(detail.get("retryDelay"), now) for detail in tables(error.get("details"))),
        _until_reset(headers, now),
    )
    return next((max(0.0, wait) for wait in waits if wait is not None), None)


def _until_reset(headers: Mapping[str, str], now: datetime) -> float | None:
    """The time until every limit that is used up has been refilled."""
    waits = (
        _seconds(headers.get(name.replace("remaining", "reset")), now)
        for name, value in headers.items()
        if "ratelimit" in name and "remaining" in name and value == "0"
    )
    return max((wait for wait in waits if wait is not None), default=None)


def _seconds(value: object, now: datetime) -> float | None:
    """From a number, a duration such as "6m0s", or a moment to wait for."""
    if (plain := number(value)) is not None:
        for per_second in (1000, 1):  # some limits reset at a Unix time
            if plain > 1e9 * per_second:
                return plain / per_second - now.timestamp()
        return plain
    if not isinstance(value, str):
        return None
    if value and not _DURATION.sub("", value):
        return sum(float(size) * _UNITS[unit] for size, unit in _DURATION.findall(value))
    moment = _moment(value)
    return (moment - now).total_seconds() if moment else None


def _moment(text: str) -> datetime | None:
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            moment = read(text)
        except (ValueError, OverflowError):
            continue
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
