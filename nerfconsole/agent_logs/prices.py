"""What each kind of token of an agent's model costs at the API's list prices."""

from functools import cache
from typing import NamedTuple

from nerfconsole.agent_logs.files import FORMATS
from nerfconsole.providers.prices import cost
from nerfconsole.records import Model, Reply
from nerfconsole.store.agent_logs import LogEvent

_PROBE = 1000  # tokens. Few, since some prices rise for very long prompts


class Prices(NamedTuple):
    """Dollars a token."""

    fresh: float
    cached: float
    minutes_cache: float
    hour_cache: float
    output: float

    def of(self, reply: LogEvent) -> float:
        parts = (reply.cached_tokens, reply.minutes_cache_tokens, reply.hour_cache_tokens)
        cached = [count or 0 for count in parts]
        counts = (
            max(0, (reply.input_tokens or 0) - sum(cached)),
            *cached,
            reply.output_tokens or 0,
        )
        return sum(price * count for price, count in zip(self, counts, strict=True))


# For weighing one kind of token against another, where a model has no list price.
USUAL_PRICES = Prices(3e-6, 0.3e-6, 3.75e-6, 6e-6, 15e-6)


@cache
def list_prices(agent: str, model_id: str | None) -> Prices | None:
    if not (model_id and (vendor := FORMATS[agent].vendor)):
        return None
    model = Model(name="", provider=vendor, model_id=model_id)
    replies = (
        Reply(input_tokens=_PROBE, output_tokens=0),
        Reply(input_tokens=_PROBE, output_tokens=0, cached_tokens=_PROBE),
        Reply(input_tokens=_PROBE, output_tokens=0, cache_writes=(_PROBE, 0)),
        Reply(input_tokens=_PROBE, output_tokens=0, cache_writes=(0, _PROBE)),
        Reply(input_tokens=0, output_tokens=_PROBE),
    )
    known = [price / _PROBE for reply in replies if (price := cost(model, reply)) is not None]
    return Prices(*known) if known else None
