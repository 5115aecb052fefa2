"""Behind the model form: its fields, the model that they describe, and its slow calls."""

import os
import re
from datetime import UTC, datetime
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec

from nerfconsole.config import Home, checked_model
from nerfconsole.console.dialogs.dialog import Choice
from nerfconsole.console.session import run_until_cancelled
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.library import built_in_names, load_panel
from nerfconsole.providers.keys import key_variable, locate_key, needs_key, set_key
from nerfconsole.providers.presets import PRESETS, Kind, Preset, check_model, endpoint, preset_of
from nerfconsole.records import Model
from nerfconsole.runner.budget import estimate
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import panel_names
from nerfconsole.text import counted
from nerfconsole.watch.models import describe_reply, list_models, try_model, with_budget

if TYPE_CHECKING:
    from nerfconsole.watch.discovery import Candidate

LABELS = {
    "base_url": "Base URL",
    "key": "API key",
    "model_id": "Model",
    "budget": "Budget, $",
    "name": "Name",
    "panel": "Panel",
    "effort": "Effort",
    "temperature": "Temperature",
    "max_tokens": "Max tokens",
    "system": "System prompt",
    "host": "Host",
    "pin": "CLI version",
    "key_env": "Key variable",
    "concurrency": "Concurrency",
    "control": "Control",
    "follow_up": "Follow up",
}
_DEFAULT = "the provider's default"
_YES, _NO = ("yes", "y", "true", "1"), ("", "no", "n", "false", "0")
_KINDS = {Kind.HOSTED: "API", Kind.SERVER: "your own server", Kind.CLI: "subscription CLI"}
_NOTES = {
    "openai-compatible": "any Chat Completions server",
    "openai-responses": "OpenAI, Responses API",
}


def provider_choices() -> list[Choice]:
    return [
        Choice(name, _NOTES.get(name) or f"{preset.title}, {_KINDS[preset.kind]}")
        for name, preset in PRESETS.items()
        if preset.kind in _KINDS
    ]


def candidates() -> list["Candidate"]:
    from nerfconsole.watch.discovery import find_candidates  # loads httpx

    return run_until_cancelled(find_candidates())


def hints(preset: Preset) -> dict[str, str]:
    """What each field that this provider takes means when it is left empty."""
    every = {
        "base_url": preset.base_url or f"such as {preset.url_form}",
        "key": "",
        "model_id": "type it, or press enter for the provider's list",
        "budget": "a month, for the schedule: 5 if it bills, or type none",
        "name": "the model id",
        "panel": "standard",
        "effort": _DEFAULT,
        "temperature": _DEFAULT,
        "max_tokens": _DEFAULT,
        "system": "none",
        "host": "the one that serves the first run",
        "pin": "any",
        "key_env": preset.key_env or "none",
        "concurrency": "automatic",
        "control": "no (yes: if it moves too, suspect the route)",
        "follow_up": "no (yes: on a doubt, ask some items again at once)",
    }
    optional = {"base_url", "temperature", "max_tokens", "host", "pin", "key_env"}
    lacking = optional - preset.settings
    lacking |= {"key"} if "key_env" in lacking else set()
    lacking |= set() if preset.efforts else {"effort"}
    return {name: hint for name, hint in every.items() if name not in lacking}


def as_text(model: Model | None, field: str) -> str:
    value = getattr(model, field, None)
    if isinstance(value, bool):
        return "yes" if value else ""
    return "" if value is None else f"{value:g}" if field == "budget" else str(value)


def described_model(provider: str, typed: dict[str, str], before: Model | None) -> Model:
    """Settings that the form does not show, such as prices, stay as they were."""
    if not typed["model_id"]:
        raise InputError("The model id is empty. Type it, or press enter there for a list.")
    switches = {name: typed.get(name, "").lower() for name in ("control", "follow_up")}
    for name, word in switches.items():
        if word not in (*_YES, *_NO):
            raise InputError(f"{LABELS[name]} takes yes or no.")
    fields: dict[str, Any] = {
        **(msgspec.to_builtins(before) if before else {}),
        **{name: text for name, text in typed.items() if name != "budget"},
        "provider": provider,
        "name": before.name if before else typed.get("name") or _short(typed["model_id"]),
        **{name: word in _YES for name, word in switches.items()},
    }
    if not fields.get("base_url") and (form := PRESETS[provider].url_form):
        raise InputError(f"{provider} needs a base URL, such as {form}.")
    model = checked_model({name: value for name, value in fields.items() if value != ""})
    check_model(model)
    return model


def _short(model_id: str) -> str:
    """A local server may list a model by the whole path of its file."""
    return PurePath(model_id).stem if model_id.endswith(".gguf") else model_id


def key_hint(model: Model) -> str:
    if key := locate_key(model):
        return f"found in the {key.source}, as {key.variable}"
    return "paste it; it goes in the keyring" if needs_key(model) else "none, unless it needs one"


def store_key(model: Model, key: str) -> tuple[str | None, str | None]:
    """Returns the model's `key_env`, and a warning if the key will not outlast this console."""
    key_env = model.key_env or _own_variable(model)
    variable = key_env or key_variable(model) or ""
    try:
        set_key(variable, key)
    except InputError:
        raise
    except NerfError as error:
        cause = str(error).partition("\n")[0]
    else:
        if not os.environ.get(variable):
            return key_env, None
        cause = "A key in the environment comes before the keyring's."
    os.environ[variable] = key  # runs that start from here inherit it
    return key_env, f"{cause} This key is used until you quit; to keep it, set {variable}."


def _own_variable(model: Model) -> str | None:
    """One server's key must never be sent to another of the same provider."""
    if preset_of(model.provider).kind is not Kind.SERVER and key_variable(model):
        return None
    address = urlsplit(endpoint(model) or "").netloc.upper()
    return "_".join(["KEY", *re.findall("[A-Z0-9]+", address)])[:64]


def cost(store: Store, model: Model, budget: str) -> str:
    """Of a whole run, and what a month's budget buys."""
    from nerfconsole.watch.budgets import check_budget, month_ahead

    check_budget(model := with_budget(store.home.config(), model, budget or None))
    panel = load_panel(store, model.panel)
    buys = month_ahead(store, model, panel, datetime.now(UTC))[1] if model.budget else None
    return f"{buys or ''} Each run of the whole panel: {estimate(store, model, panel)}."


def panel_choices(store: Store) -> list[Choice]:
    panels = (load_panel(store, name) for name in sorted({*built_in_names(), *panel_names(store)}))
    return [Choice(p.name, f"{counted(len(p.items), 'item')}  {p.description}") for p in panels]


def model_choices(model: Model, home: Home) -> list[Choice]:
    if ids := run_until_cancelled(list_models(model, home)):
        return [Choice(model_id) for model_id in sorted(set(ids))]
    raise NerfError(f"{model.provider} lists no models. Type the model id.")


def test_call(model: Model, home: Home) -> str:
    return describe_reply(model, run_until_cancelled(try_model(model, home)))
