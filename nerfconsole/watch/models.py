"""Adds, tries, edits and removes the models that are watched."""

from contextlib import aclosing
from typing import Any

import msgspec
from msgspec.structs import replace

from nerfconsole.config import Config, Home, checked_model, unknown_model
from nerfconsole.errors import InputError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.presets import check_model
from nerfconsole.providers.prices import cost
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import Item, Message, Model, Reply
from nerfconsole.runner.requests import RequestBuilder
from nerfconsole.store.connection import Store
from nerfconsole.store.series import model_names, set_listed

_TEST_ITEM = Item(
    id="test-call",
    probe="test",
    messages=(Message("user", "Reply with the one word: ready"),),
    grader="contains",
    target="ready",
    max_tokens=16,
)
_TEST_SECONDS = 120.0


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
    if watched not in (None, model):
        raise InputError(
            f"A model named '{model.name}' is already watched, with other settings.\n"
            "Choose another --name, or pass --replace."
        )
    edit_model(store, model)


def edit_model(store: Store, model: Model) -> None:
    """Callers ask `starts_new_series` first, and tell the user."""
    check_model(checked_model(msgspec.to_builtins(model)))
    load_panel(store, model.panel)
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
    """One small request with the model's own settings. It is neither retried nor stored."""
    hurried = replace(model, timeout=model.timeout or _TEST_SECONDS)
    async with aclosing(open_provider(hurried, home)) as provider:
        await provider.setup()
        reply = await provider.ask(RequestBuilder(hurried).request(_TEST_ITEM))
    return replace(reply, cost_usd=cost(model, reply))
