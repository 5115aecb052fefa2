"""Turns a model into a connection, importing only the adapter that it needs."""

from importlib import import_module
from typing import Any

from nerfconsole.config import Home
from nerfconsole.providers.base import Provider
from nerfconsole.providers.keys import required_key, resolved_headers, without_shared_key
from nerfconsole.providers.presets import Kind, check_model, preset_of
from nerfconsole.records import Model


def adapter_of(model: Model) -> Any:
    preset = preset_of(model.provider)
    folder = {Kind.CLI: "cli_tools.", Kind.SIMULATED: ""}.get(preset.kind, "dialects.")
    module, _, name = preset.adapter.partition(".")
    return getattr(import_module(f"nerfconsole.providers.{folder}{module}"), name)


def open_provider(model: Model, home: Home) -> Provider:
    """Sends nothing. Raises InputError for a wrong setting, and Fault for a missing key."""
    check_model(model)
    adapter = adapter_of(model)
    match preset_of(model.provider).kind:
        case Kind.SIMULATED:
            provider: Provider = adapter(model)
        case Kind.CLI:
            provider = adapter(model, home)
        case _:
            model = without_shared_key(model, home.config().models.values())
            provider = adapter(model, required_key(model), resolved_headers(model))
    return provider
