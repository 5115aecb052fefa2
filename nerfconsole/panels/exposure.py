"""What a user's own panel would give away, and to whom."""

from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import urlsplit

from nerfconsole.config import Config
from nerfconsole.privacy import sensitive_finder
from nerfconsole.providers.presets import Kind, endpoint, preset_of
from nerfconsole.records import Item, Model, Panel
from nerfconsole.text import counted, some


def sensitive_warnings(panel: Panel, config: Config) -> list[str]:
    """They name the items, and never repeat what was found."""
    kinds_in, ids = sensitive_finder(config), defaultdict(list)
    for item in panel.items:
        for kind in kinds_in("\n".join(_texts(item))):
            ids[kind].append(item.id)
    return [
        f"Warning: what looks like {kind} is in {counted(len(found), 'item')}: {some(found)}."
        for kind, found in ids.items()
    ]


def _texts(item: Item) -> Iterable[str]:
    for message in item.messages:
        yield message.content
        yield from (call.arguments for call in message.tool_calls)
    yield from (f"{tool.description} {tool.parameters}" for tool in item.tools)
    yield item.target


def recipients_note(panel: Panel, config: Config) -> str:
    models = list(config.models.values())
    if watching := [model for model in models if model.panel == panel.name]:
        return f"Every run sends these prompts to {some(list(map(recipient, watching)))}."
    yours = f": {some(list(map(recipient, models)))}" if models else ""
    return (
        "Nothing has been sent. Every run will send these prompts to the provider of the model"
        f" that you watch with them{yours}."
    )


def recipient(model: Model) -> str:
    preset = preset_of(model.provider)
    host = urlsplit(endpoint(model) or "").hostname
    if preset.kind is Kind.SIMULATED:
        return f"nobody (for {model.name}, which is simulated)"
    named = host if preset.kind is Kind.SERVER else f"{preset.title} at {host}"
    return f"{named if host else preset.title} (for {model.name})"
