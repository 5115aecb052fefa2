"""What of a series may be shown to others, when its owner has not asked for more."""

import re

from nerfconsole.documents.blocks import Secret
from nerfconsole.providers.presets import PRESETS
from nerfconsole.records import Model, Run, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.series import get_series

PRIVATE_SETTINGS = ("system", "extra_body")  # in the user's own words, or naming their account
_LOOPBACK = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/v\d\w{0,5})?")
_ERROR_LEFT_OUT = "The cause is left out, as it may quote a request. `nerfconsole status` has it."


def public_parts(store: Store, series: Series | None) -> frozenset[Secret]:
    """Only what anyone could have asked of a public endpoint."""
    panel = series_panel(store, series) if series else None
    settings = series.settings if series else {}
    is_public = panel is not None and not panel.private
    allowed: dict[Secret, object] = {
        "name": is_public,
        # A reply may quote the system prompt, and a request holds both settings.
        "text": is_public and settings.keys().isdisjoint(PRIVATE_SETTINGS),
        "address": is_public_address(str(settings.get("provider")), settings.get("endpoint")),
    }
    return frozenset(kind for kind, shown in allowed.items() if shown)


def is_public_address(provider: str, address: str | None) -> bool:
    usual = PRESETS[provider].base_url if provider in PRESETS else None
    return address in (None, usual) or bool(_LOOPBACK.fullmatch(str(address)))


def public_error(store: Store, model: Model | None, run: Run, error: str) -> str:
    """For an alert or a log. A server's complaint can repeat any part of the request."""
    shown = public_parts(store, get_series(store, run.series))
    is_ours = run.stopped_by and error == run.error
    is_plain = shown >= {"text", "address"} and not (model and model.headers)
    return error if is_ours or is_plain else _ERROR_LEFT_OUT
