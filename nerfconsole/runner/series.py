"""Which series a model's settings put it in."""

from typing import Any

from msgspec.structs import replace

from nerfconsole.panels.freeze import content_hash
from nerfconsole.panels.library import find_panel_hash
from nerfconsole.providers.presets import endpoint
from nerfconsole.records import Model, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import every_run
from nerfconsole.store.series import model_series, watched_series


def series_settings(model: Model, panel_hash: str | None) -> dict[str, Any]:
    """All that shapes a reply. Unset values are left out, so a new setting changes no old key."""
    settings = {
        "provider": model.provider,
        "endpoint": (endpoint(model) or "").rstrip("/") or None,
        "model_id": model.model_id,
        "panel": panel_hash,
        "effort": model.effort,
        "temperature": None if model.temperature is None else float(model.temperature),
        "top_p": None if model.top_p is None else float(model.top_p),
        "max_tokens": model.max_tokens,
        "system": model.system,
        "extra_body": model.extra_body or None,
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


def related_series(
    store: Store, model: Model, panel_hash: str | None
) -> tuple[Series | None, list[Series]]:
    """The series of these settings, and those that differ in the panel alone, the newest first."""
    settings = series_settings(model, panel_hash)
    key, everything = content_hash(settings), model_series(store, model.name)
    own = next((series for series in everything if series.key == key), None)
    alike = (series for series in everything if series.settings | {"panel": panel_hash} == settings)
    return own, [series for series in alike if series is not own]


def with_usual_host(store: Store, model: Model, panel_hash: str | None) -> Model:
    """OpenRouter stays with the host that first served the model, in probes as in watch runs."""
    if model.host or model.provider != "openrouter":
        return model
    own, others = related_series(store, model, panel_hash)
    related = [series.id for series in filter(None, [own, *reversed(others)])]
    watched = [s.id for s in watched_series(store, model.name) if s.id in related]
    # A series' own watch runs decide; failing those, the latest history of its model.
    order = dict.fromkeys([*([own.id] if own and own.id in watched else []), *watched, *related])
    hosts = (run.summary.host for series in order for run in every_run(store, series))
    return replace(model, host=next(filter(None, hosts), None))
