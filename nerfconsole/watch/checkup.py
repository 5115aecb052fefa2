"""Two quick looks at a provider, for someone who is adding a model. Both raise NerfError."""

from contextlib import aclosing

from msgspec.structs import replace

from nerfconsole.config import Home
from nerfconsole.providers.prices import cost
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import Item, Message, Model, Reply

_TEST_ITEM = Item(
    id="test-call",
    probe="test",
    messages=(Message("user", "Reply with the one word: ready"),),
    grader="contains",
    target="ready",
    max_tokens=16,
)
_TEST_SECONDS = 120.0


async def list_models(model: Model, home: Home) -> list[str]:
    """The ids that the model's provider offers; a CLI offers none. Spends nothing."""
    unchosen = replace(model, model_id=model.model_id or "any")
    async with aclosing(open_provider(unchosen, home)) as provider:
        return await provider.list_models()


async def try_model(model: Model, home: Home) -> Reply:
    """One small request with the model's own settings. It is neither retried nor stored."""
    hurried = replace(model, timeout=model.timeout or _TEST_SECONDS)
    async with aclosing(open_provider(hurried, home)) as provider:
        await provider.setup()
        reply = await provider.ask(_TEST_ITEM)
    return replace(reply, cost_usd=cost(model, reply))
