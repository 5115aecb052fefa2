"""Decides whether the model that answered is the one that was asked for."""

import re
from functools import lru_cache

from nerfconsole.records import Model

# A date or a three-digit revision. "-mini", "-turbo" and "-5" name other models.
_SNAPSHOT = re.compile(
    r"[-@_](?:20\d\d-?[01]\d-?[0-3]\d|[01]\d-?[0-3]\d|2\d[01]\d|[01]\d-20\d\d|00\d)"
    r"(?:-v\d+(?::\d+)?)?$"
)
# Endings that choose a route or the newest snapshot, and that a server leaves off its reply.
_ALIAS = re.compile(r"(?:[-:@]latest|:free|:nitro|:floor|:exacto|-customtools|\[1m\]|\.gguf)$")
# Bedrock's region and vendor, as in "us.anthropic.claude-opus-4-5".
_VENDOR = re.compile(r"^(?:[a-z]+\.){1,2}(?=[a-z]+-)")


@lru_cache(maxsize=256)
def is_expected(requested: str, served: str | None, usual: str | None) -> bool:
    """`usual` answered most of the series' first run, and is None while that run lasts.

    Until then, any id may turn out to be the usual one: a file's name, say, or a deployment's.
    A reply that names no model is given the benefit of the doubt.
    """
    if not served or usual is None or served == usual or _is_or_dates(served, requested):
        return True
    # Behind an alias or a deployment's name, a newer snapshot is still the same model.
    pinned = _family(requested) != _bare(requested)
    return (
        not pinned
        and _same_owner(served, usual)
        and _parts(_family(served)) == _parts(_family(usual))
    )


def is_listed(requested: str, listed: list[str]) -> bool:
    """Whether a provider's list has this id. Lists often give an alias by its snapshots alone."""
    wanted = _ALIAS.sub("", requested.removeprefix("models/"))
    return any(wanted in (_ALIAS.sub("", name), _SNAPSHOT.sub("", name)) for name in listed)


def credit_models(model: Model, outputs: dict[str, int | None]) -> tuple[str | None, bool]:
    """Which of the models that a CLI used served the reply, and whether that is a substitute.

    `outputs` holds how much each one wrote. As configured, a CLI may give chores to a small
    model. A hermetic one has no chores, so any second model counts.
    """
    by_output = sorted(outputs, key=lambda name: -(outputs[name] or 0))
    strangers = [name for name in by_output if not _answers_to(name, model.model_id)]
    if model.hermetic and strangers:
        return strangers[0], True
    return next(iter(by_output), None), bool(strangers) and strangers[0] == by_output[0]


def _answers_to(served: str, requested: str) -> bool:
    name = _bare(requested)
    if name == "opusplan":  # Opus plans, and Sonnet does the rest
        return _answers_to(served, "opus") or _answers_to(served, "sonnet")
    if name.isalpha():  # a CLI's short alias, such as "opus"
        return name in _bare(served).split("-") or name in ("auto", "default", "best")
    return _is_or_dates(served, requested)


def _is_or_dates(served: str, requested: str) -> bool:
    """Also true of an undated name for a requested snapshot, which names no other snapshot."""
    return _same_owner(served, requested) and (
        _parts(_bare(requested)) in (_parts(_bare(served)), _parts(_family(served)))
        or _parts(_bare(served)) == _parts(_family(requested))
    )


def _parts(name: str) -> list[str]:
    """OpenRouter spells one model claude-sonnet-4.5 and claude-4.5-sonnet. Numbers keep order."""
    return sorted(re.split("[-._]", name), key=lambda part: "" if part.isdigit() else part)


def _same_owner(first: str, second: str) -> bool:
    """Either may leave out the owner in "owner/name"."""
    owners = {name.lower().split("/")[-2] for name in (first, second) if "/" in name}
    return len(owners) < 2 or first.lower().endswith(".gguf") or second.lower().endswith(".gguf")


def _bare(model_id: str) -> str:
    name = re.split(r"[/\\]", model_id.strip().lower())[-1]
    return _ALIAS.sub("", _VENDOR.sub("", name))


def _family(model_id: str) -> str:
    return _SNAPSHOT.sub("", _bare(model_id))
