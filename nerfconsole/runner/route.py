"""A model, resolved once into all that a run needs to know of its provider."""

from msgspec import Struct

from nerfconsole.providers.presets import check_model, default_concurrency, is_free
from nerfconsole.providers.prices import cost
from nerfconsole.records import Model, Reply


class Route(Struct, frozen=True, kw_only=True):
    model: Model
    concurrency: int
    free: bool  # it costs neither money nor quota
    output_price: float | None  # dollars a token; None where the price is unknown

    def cost(self, reply: Reply) -> float | None:
        return cost(self.model, reply)


def resolve(model: Model) -> Route:
    """It also loads the table of prices, which must not happen while requests are timed."""
    check_model(model)
    thousand = cost(model, Reply(input_tokens=0, output_tokens=1000))
    return Route(
        model=model,
        concurrency=model.concurrency or default_concurrency(model),
        free=is_free(model),
        output_price=None if thousand is None else thousand / 1000,
    )
