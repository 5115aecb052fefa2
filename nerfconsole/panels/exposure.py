"""What a user's own panel would give away, and to whom."""

from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import urlsplit

from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.privacy import sensitive_finder
from nerfconsole.providers.presets import Kind, endpoint, preset_of
from nerfconsole.records import Item, Model, Panel
from nerfconsole.text import some

# Contact details are warned of. These are not stored or exported until the user agrees.
SECRET_KINDS = frozenset(
    {"a key or password", "a card number", "a social security number", "an IBAN"}
)


class SecretError(InputError):
    """Something that looks like a secret was about to be stored or to leave."""


def sensitive_items(items: Iterable[Item], config: Config) -> dict[str, list[str]]:
    """The items that seem to hold each kind of secret or personal data, by id where it is safe."""
    kinds_in, names = sensitive_finder(config), defaultdict(list)
    for number, item in enumerate(items, 1):
        for kind in kinds_in("\n".join(item_texts(item))):
            names[kind].append(f"item {number}" if kinds_in(item.id) else item.id)
    return names


def secrets_in(items: Iterable[Item], config: Config) -> list[str]:
    return [kind for kind in sensitive_items(items, config) if kind in SECRET_KINDS]


def item_texts(item: Item) -> Iterable[str]:
    for message in item.messages:
        yield message.content
        yield from (call.arguments for call in message.tool_calls)
    yield from (f"{tool.description} {tool.parameters}" for tool in item.tools)
    yield from (item.id, item.probe, item.target, *item.alternatives, str(item.constraints or ""))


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
