"""Sends the very request of a stored reply once more."""

from msgspec.structs import replace

from nerfconsole.asking.inquiry import Column, Inquiry
from nerfconsole.errors import InputError
from nerfconsole.probes.identity import IDENTITY_ITEMS
from nerfconsole.providers.keys import with_settings
from nerfconsole.records import Model, Run, Sample, Series
from nerfconsole.runner.series import series_settings
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.series import get_series

_REQUEST_SETTINGS = ("effort", "temperature", "top_p", "max_tokens", "system", "extra_body", "host")


def inquire_again(store: Store, run: Run, sample: Sample) -> Inquiry:
    """Its one column begins with the stored sample, and `ask` adds today's beside it."""
    series = get_series(store, run.series)
    panel = series_panel(store, series)
    items = {item.id: item for item in (*IDENTITY_ITEMS, *panel.items)} if panel else {}
    item = items.get(sample.item)
    if panel is None or item is None or not item.messages:
        raise InputError(
            "That request is not stored, so it cannot be sent again. Type it with `ask`."
        )
    # The panel's hash puts it in the same series, which knows the form that its requests took.
    column = Column(run.model, _model_then(store, series), [sample])
    return Inquiry(replace(panel, items=(item,)), [column])


def _model_then(store: Store, series: Series) -> Model:
    """With the settings of the series. A key or a header goes only to its own host."""
    model, settings = store.home.config().models.get(series.model), series.settings
    if model and series_settings(model, series.panel) == settings:
        return model
    if series.imported:  # its address and settings are a stranger's word
        raise InputError(
            f"That reply was imported, and {series.model} is set up in another way here.\n"
            "Type the prompt with `ask`, or watch the model with `import --watch`."
        )
    if model is None or model.provider != settings["provider"]:
        model = Model(name=series.model, provider=settings["provider"], model_id="-")
    then = {name: settings.get(name) for name in (*_REQUEST_SETTINGS, "model_id")}
    then |= {"base_url": settings.get("endpoint"), "hermetic": settings.get("hermetic", True)}
    return with_settings(model, then)
