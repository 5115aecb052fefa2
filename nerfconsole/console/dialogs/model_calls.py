"""The model form's slow work: the keyring, prices and the provider. Each runs in a thread."""

import asyncio
import os
import re
from urllib.parse import urlsplit

from nerfconsole.config import Home
from nerfconsole.console.dialogs.pick import Choice
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.library import built_in_names, load_panel
from nerfconsole.providers.keys import key_variable, locate_key, needs_key, set_key
from nerfconsole.providers.presets import Kind, endpoint, preset_of
from nerfconsole.records import Model
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import panel_names
from nerfconsole.text import counted, dollars, one_line


def key_hint(model: Model) -> str:
    if found := locate_key(model):
        return f"found in the {found.source}, as {found.variable}"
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
    if preset_of(model.provider).kind is not Kind.SERVER:
        return None
    address = urlsplit(endpoint(model) or "").netloc.upper()
    return "_".join(["KEY", *re.findall("[A-Z0-9]+", address)])[:64]


def cost(store: Store, model: Model) -> str:
    from nerfconsole.runner.budget import estimate

    return f"Each run: {estimate(store, model, load_panel(store, model.panel))}."


def panel_choices(store: Store) -> list[Choice]:
    panels = (load_panel(store, name) for name in sorted({*built_in_names(), *panel_names(store)}))
    return [Choice(p.name, f"{counted(len(p.items), 'item')}  {p.description}") for p in panels]


def model_choices(model: Model, home: Home) -> list[Choice]:
    from nerfconsole.watch.models import list_models

    if ids := asyncio.run(list_models(model, home)):
        return [Choice(one) for one in sorted(set(ids))]
    raise NerfError(f"{model.provider} lists no models. Type the model id.")


def test_call(model: Model, home: Home) -> str:
    from nerfconsole.watch.models import try_model

    reply = asyncio.run(try_model(model, home))
    took = f" in {reply.latency_ms / 1000:.1f} s" if reply.latency_ms else ""
    paid = f", for {dollars(reply.cost_usd)}" if reply.cost_usd else ""
    said = f": {one_line(reply.text, 60)}" if reply.text.strip() else "."
    return f"{reply.served_model or model.model_id} answered{took}{paid}{said}"
