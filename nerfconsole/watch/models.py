"""Adds, edits and removes the models that are watched."""

from typing import Any

import msgspec

from nerfconsole.config import Config, checked_model, unknown_model
from nerfconsole.errors import InputError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.presets import check_model
from nerfconsole.records import Model
from nerfconsole.store.connection import Store
from nerfconsole.store.series import model_names, set_listed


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
