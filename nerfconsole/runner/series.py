"""Which series a model's settings put it in."""

from typing import Any

from nerfconsole.panels.freeze import content_hash
from nerfconsole.panels.library import find_panel_hash
from nerfconsole.providers.presets import endpoint
from nerfconsole.records import Model
from nerfconsole.store.connection import Store
from nerfconsole.store.series import watched_series


def series_settings(model: Model, panel_hash: str | None) -> dict[str, Any]:
    """All that shapes a reply. Unset values are left out, so a new setting changes no old key."""
    settings = {
        "provider": model.provider,
        "endpoint": (endpoint(model) or "").rstrip("/") or None,
        "model_id": model.model_id,
        "panel": panel_hash,
        "effort": model.effort,
        "temperature": None if model.temperature is None else float(model.temperature),
        "max_tokens": model.max_tokens,
        "system": model.system,
        "host": model.host,
        "hermetic": None if model.hermetic else False,
    }
    return {name: value for name, value in settings.items() if value is not None}


def series_key(store: Store, model: Model) -> str:
    return content_hash(series_settings(model, find_panel_hash(store, model.panel)))


def starts_new_series(store: Store, model: Model) -> bool:
    """Whether these settings would leave behind the history that this name has built."""
    own = [series.key for series in watched_series(store, model.name) if not series.imported]
    return bool(own) and series_key(store, model) not in own
