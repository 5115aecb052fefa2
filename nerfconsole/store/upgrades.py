"""Turns what formats 1 and 2 stored, or left implied, into the data of today."""

import json
import re
from datetime import datetime
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from nerfconsole.records import Adaptations, Stop
from nerfconsole.text import short_date

_HEADLINES = {
    "baseline": "Learning what is normal.",
    "stable": "No change seen.",
    "watch": "Something may have moved. Not proven yet.",
    "unreliable": "No verdict: the run could not be judged.",
    "changed": "Its behaviour changed since {}.",
    "degraded": "Less accurate since {}.",
    "improved": "More accurate since {}.",
}
_BANDS = {"accuracy": "accuracy_band", "output_tokens": "tokens_band"}
_COLLAPSES = {
    "accuracy": -0.15, "output_tokens": -0.4, "refused": 0.2, "other_model": 0.2,
    "truncated": 0.2, "unparsed": 0.2,
}  # fmt: skip


_PLAIN_EFFORTS = ("low", "medium", "high", "xhigh", "max")  # neither a budget nor a mode
# Release 0.1 took these ids to reason. Never change the list.
_FIRST_REASONERS = re.compile(
    r"(?:^|[/.:])(?:o[1-9]\b|gpt-[5-9]|gpt-oss|gemini-(?:2\.5|[3-9]|[a-z-]+-latest)|grok-[4-9]"
    r"|claude-[a-z]+-[5-9]|deepseek-(?:r1|reasoner|v[4-9])|qwq|magistral)|thinking",
    re.IGNORECASE,
)


def old_form(settings: dict[str, Any], stored: dict[str, Any] | None) -> Adaptations:
    """How a series of an older format was asked and counted. Format 1 `stored` nothing."""
    provider = settings.get("provider")
    if stored is None:
        by_name = _FIRST_REASONERS.search(str(settings.get("model_id")))
        stored = {"legacy": True, "reasons": bool(by_name) and "effort" not in settings}
    if stored.get("revised"):
        return convert(stored, Adaptations)
    is_first = bool(stored.get("legacy"))
    form = replace(
        convert(stored, Adaptations),
        no_adaptive_thinking=provider == "anthropic" and settings.get("effort") in _PLAIN_EFFORTS,
        no_thinking_blocks=True,
        no_alias_lookup=True,
        no_inferred_reasoning=is_first,
        no_effort_check=provider == "claude-cli" and "effort" in settings,
        open_items_in_accuracy=is_first,
    )
    if provider not in ("claude-cli", "codex-cli", "gemini-cli") or "hermetic" in settings:
        return form
    return replace(form, isolation="flags" if is_first or provider == "claude-cli" else "folder")


def old_stop(error: str | None) -> Stop | None:
    """What stopped a run, which formats 1 to 3 said only in its error's words."""
    words = error or ""
    if cap := re.match(r"Stopped at the cap .*\s+Raise ((run|month)_(usd|tokens)) ", words):
        return Stop(cap[1])
    if words.startswith("The run was cancelled."):
        return Stop.CANCEL
    return Stop.INTERRUPTION if words.startswith("The run was interrupted.") else None


def as_record(stored: str | None, times: dict[int, str]) -> str | None:
    """A verdict that was mostly one sentence. `times` holds when each run began, by number."""
    return stored and json.dumps(_record(json.loads(stored), times))


def _record(old: dict[str, Any], times: dict[int, str]) -> dict[str, Any]:
    state, incident = old["state"], old.get("incident")
    effects = [_change(effect, old, times) for effect in old.get("effects", ())]
    steps = [_change(effect, old, times) for effect in old.get("steps", ())]
    began = short_date(datetime.fromisoformat(incident["started_at"])) if incident else ""
    record = old | {
        "headline": _HEADLINES[state].format(began),
        "account": old["sentence"],
        "grounds": old.get("reasons", ()),
        "effects": effects,
        "changes": steps or [effect for effect in effects if effect.get("alarmed")],
        "collapsed": state == "watch" and any(map(_is_collapse, effects)),
        "findings": [_finding(finding) for finding in old.get("findings", ())],
        "unflagged": old.get("unflagged") and _record(old["unflagged"], times),
    }
    return {
        key: value for key, value in record.items() if key not in ("sentence", "reasons", "steps")
    }


def _change(
    effect: dict[str, Any], verdict: dict[str, Any], times: dict[int, str]
) -> dict[str, Any]:
    latest = verdict["present"][-1][1] if verdict.get("present") else max(times)
    start = verdict["incident"]["start_run"] if verdict.get("incident") else latest
    first, last = effect.get("runs") or (start, latest)
    band = None if effect.get("probe") else verdict.get(_BANDS.get(effect["signal"], ""))
    before, size = band and band["centre"], effect["change"]
    return effect | {
        "before": before,
        "after": before and (before * (1 + size) if effect["unit"] == "ratio" else before + size),
        "since": times.get(first, min(times.values())),
        "until": times.get(last) if last < latest else None,
        "runs": (first, last),
        "run_count": sum(first <= number <= last for number in times),
        "items": verdict.get("moved_items", ()) if effect.get("alarmed") else (),
    }


def _is_collapse(effect: dict[str, Any]) -> bool:
    gross = None if effect.get("probe") else _COLLAPSES.get(effect["signal"])
    return gross is not None and bool(effect["change"] / gross >= 1)


def _finding(old: dict[str, Any]) -> dict[str, Any]:
    """Its text may not quote a reply. The samples that prove it still hold the quotes."""
    return old | {"text": f"{old['text'].partition(', such as ')[0].removesuffix('.')}."}
