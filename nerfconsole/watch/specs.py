"""A model with settings of its own, written in one word: MODEL,effort=low,base-url=URL."""

import re
from typing import Any

from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.providers.keys import with_settings
from nerfconsole.providers.presets import check_model
from nerfconsole.records import Model
from nerfconsole.text import one_line
from nerfconsole.watch.models import resolve_model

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


def model_of(config: Config, spec: str, **settings: Any) -> Model:
    """A watched model or PROVIDER/MODEL_ID. The spec's own settings win over those given."""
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
