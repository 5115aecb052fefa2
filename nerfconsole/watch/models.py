"""Reads models from what the user typed, and adds, tries, edits and removes the watched ones."""

import re
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

import msgspec
from msgspec.structs import replace

from nerfconsole.config import Config, Home, checked_model, unknown_model
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.library import find_panel_hash, load_panel
from nerfconsole.providers.keys import with_settings
from nerfconsole.providers.presets import check_model, preset_of
from nerfconsole.providers.prices import cost
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import Ending, Item, Message, Model, Reply
from nerfconsole.runner.requests import builder_for
from nerfconsole.runner.series import with_usual_host
from nerfconsole.store.connection import Store
from nerfconsole.store.series import model_names, set_listed
from nerfconsole.text import dollars, one_line
from nerfconsole.watch.budgets import check_budget, default_budget

_TEST_ITEM = Item(
    id="test-call",
    probe="test",
    messages=(Message("user", "Reply with the one word: ready"),),
    grader="contains",
    target="ready",
    max_tokens=16,
)
_TEST_SECONDS = 120.0
_UNUSABLE = {
    Ending.FAILED: "The reply ended with no answer ({reason}).\nSee it with --verbose.",
    Ending.CACHED: "The reply came from a gateway's cache.\nSwitch the cache off for this model.",
    Ending.OTHER_MODEL: "Another model answered.\nCheck the model id.",
}
# What a spec may set, and how a label shows it.
SPEC_SETTINGS = {
    "base_url": "at {}",
    "host": "via {}",
    "effort": "at {} effort",
    "temperature": "at temperature {}",
    "max_tokens": "capped at {}",
    "key_env": "with {}",
}
OWN_SETTINGS = re.compile(r"(.+?)((?:,[\w-]+=[^,]*)+)")


def parse_model(spec: str, name: str | None = None, **settings: Any) -> Model:
    """A model from `PROVIDER/MODEL_ID`. It is named after its id unless a name is given."""
    provider, _, model_id = spec.partition("/")
    if not provider or not model_id:
        raise InputError(f"'{spec}' is not PROVIDER/MODEL_ID. Write it as in openai/gpt-5.")
    given = {key: value for key, value in settings.items() if value is not None}
    name = model_id if name is None else name
    model = checked_model({**given, "name": name, "provider": provider, "model_id": model_id})
    check_model(model)
    return model


def parse_budget(text: str) -> float | None:
    """Dollars a month as people type them, or `none`."""
    amount = text.strip().lower().removeprefix("$")
    if amount == "none":
        return None
    if not re.fullmatch(r"\d{1,6}(\.\d*)?|\.\d+", amount) or not float(amount):
        raise InputError(
            f"'{one_line(text, 40)}' is not a budget.\n"
            "Give dollars a month, such as 5 or 2.50, or none to ask the whole panel each time."
        )
    return float(amount)


def with_budget(config: Config, model: Model, typed: str | None) -> Model:
    """Untyped, a watched model keeps its plan, and a new one that bills gets the default."""
    if typed is not None:
        return replace(model, budget=parse_budget(typed))
    budget = default_budget(model)
    if budget and (watched := config.models.get(model.name)):
        budget = watched.budget
    return replace(model, budget=budget)


def parse_headers(lines: Sequence[str]) -> dict[str, str] | None:
    """Each is `NAME: VALUE`, as curl takes it, or `NAME=VALUE`."""
    headers: dict[str, str] = {}
    for line in lines:
        parts = re.fullmatch(r"\s*([\w-]+)\s*[:=]\s*(.*?)\s*", line, re.DOTALL)
        if parts is None:  # not quoted back, as it may be a key
            raise InputError("A header is a name and a value, as in --header 'X-Team: search'.")
        if parts[1].lower() in map(str.lower, headers):
            raise InputError(f"The header {parts[1]} is given twice. Keep one.")
        headers[parts[1]] = parts[2]
    return headers or None


def parse_extra_body(text: str | None) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, Any]) or None
    except (msgspec.DecodeError, RecursionError) as error:
        example = """--extra-body '{"seed": 7}'"""
        raise InputError(f"That is not a JSON object ({error}).\nWrite it as {example}.") from None


def resolve_model(config: Config, spec: str, **settings: Any) -> Model:
    """A watched model by name, or else `PROVIDER/MODEL_ID` with the given settings."""
    if spec not in config.models and "/" in spec:
        return parse_model(spec, spec, **settings)
    model = config.model(spec)
    if given := [key for key, value in settings.items() if value is not None]:
        raise InputError(
            f"{spec} has its own settings, so --{given[0].replace('_', '-')} does not apply.\n"
            f"Leave it out, or ask {model.provider}/{model.model_id} instead."
        )
    return model


def add_model(store: Store, model: Model) -> None:
    watched = store.home.config().models.get(model.name)
    if watched and replace(watched, budget=model.budget) != model:
        raise InputError(
            f"A model named '{model.name}' is already watched, with other settings.\n"
            "Choose another --name, or pass --replace."
        )
    edit_model(store, model)


def edit_model(store: Store, model: Model) -> None:
    """Callers ask `starts_new_series` first, and tell the user."""
    check_model(checked_model(msgspec.to_builtins(model)))
    check_budget(model)
    panel = load_panel(store, model.panel)
    needs_tools = any(item.workspace for item in panel.items) or all(i.tools for i in panel.items)
    if needs_tools and not preset_of(model.provider).tools:
        raise InputError(
            f"The {panel.name} panel needs tools, which {model.provider} cannot be given.\n"
            "Reach the model through its API, or choose another --panel."
        )
    store.home.save_model(model)


def remove_model(store: Store, name: str) -> None:
    watched = list(store.home.config().models)
    if name in watched:
        store.home.remove_model(name)
    elif name not in (listed := model_names(store, listed_only=True)):
        raise unknown_model(name, sorted({*watched, *listed}))
    set_listed(store, name, False)


async def list_models(model: Model, home: Home) -> list[str]:
    """The ids that the model's provider offers; a CLI offers none. Spends nothing."""
    unchosen = replace(model, model_id=model.model_id or "any")
    async with aclosing(open_provider(unchosen, home)) as provider:
        return await provider.list_models()


async def try_model(model: Model, home: Home) -> Reply:
    """One small request as the next run would send it. It is neither retried nor stored."""
    with Store(home) as store:
        panel_hash = find_panel_hash(store, model.panel)
        hurried = replace(model, timeout=model.timeout or _TEST_SECONDS)
        requests = builder_for(store, hurried, panel_hash, watched=True)
        pinned = with_usual_host(store, model, panel_hash)
    async with aclosing(open_provider(pinned, home)) as provider:
        await provider.setup()
        # A series that no longer adapts may never have sent a cap, and must not fail on this one.
        item = _TEST_ITEM if requests.may_adapt else replace(_TEST_ITEM, max_tokens=None)
        reply = await requests.ask(provider, item, lambda _item, _reply: None)
    if reply.ending in _UNUSABLE:
        raise NerfError(_UNUSABLE[reply.ending].format(reason=reply.stop_reason))
    return replace(reply, cost_usd=cost(model, reply))


def describe_reply(model: Model, reply: Reply) -> str:
    took = f" in {reply.latency_ms / 1000:.1f} s" if reply.latency_ms else ""
    paid = f", for {dollars(reply.cost_usd)}" if reply.cost_usd else ""
    said = f": {one_line(reply.text, 60)}" if reply.text.strip() else ", but with no text."
    return f"{reply.served_model or model.model_id} answered{took}{paid}{said}"


def model_of(config: Config, spec: str, **settings: Any) -> Model:
    """As `resolve_model`, or with settings, as in MODEL,effort=low. Those win over the others."""
    if spec not in config.models and (parts := OWN_SETTINGS.fullmatch(spec)):
        spec, settings = parts[1], settings | _parse_settings(parts[2])
        if spec in config.models:
            check_model(model := with_settings(config.models[spec], settings))
            return model
    return resolve_model(config, spec, **settings)


def _parse_settings(text: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in text.split(",")[1:])
    settings = {name.lower().replace("-", "_"): value for name, _, value in pairs}
    if unknown := sorted(settings.keys() - SPEC_SETTINGS.keys()):
        raise InputError(
            f"A side has no setting '{one_line(unknown[0], 40)}'.\n"
            f"Write it as MODEL,effort=low; it takes {', '.join(SPEC_SETTINGS).replace('_', '-')}."
        )
    return settings
