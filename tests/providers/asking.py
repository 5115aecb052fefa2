"""What the providers' tests share."""

from contextlib import aclosing

from nerfconsole.config import Home
from nerfconsole.providers.presets import PRESETS, Kind
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import Item, Message, Tool
from nerfconsole.runner.requests import RequestBuilder

KEY = "sk-test-Zq81mVx04LbN7TyR5cWd"
HTTP = [name for name, preset in PRESETS.items() if preset.kind in (Kind.HOSTED, Kind.SERVER)]
DIALECTS = ["openai", "openai-responses", "anthropic", "gemini"]
WEATHER = Tool(
    "weather", "Today's weather.", {"type": "object", "properties": {"city": {"type": "string"}}}
)


def item(question="What is 6 times 7?", **fields):
    fields.setdefault("messages", (Message("user", question),))
    return Item(**{"id": "q", "probe": "math", "grader": "number", "target": "42"} | fields)


def request(model, asked=None, form=None):
    return RequestBuilder(model, form).request(asked or item())


async def ask(model, asked=None, form=None):
    async with aclosing(open_provider(model, Home.find())) as provider:
        await provider.setup()
        return await provider.ask(request(model, asked, form))
