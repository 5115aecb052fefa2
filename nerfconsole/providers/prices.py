"""What a reply cost: at the user's own price, as the vendor billed it, or by genai-prices."""

from collections.abc import Callable
from functools import lru_cache

from nerfconsole.providers.presets import endpoint, is_free, preset_of
from nerfconsole.records import Model, Reply

_MILLION = 1_000_000

_Tariff = Callable[[Reply], float]  # in dollars


def cost(model: Model, reply: Reply) -> float | None:
    """Dollars, or None when the price or the token counts are unknown."""
    if model.price_input is None and reply.cost_usd is not None:
        return reply.cost_usd
    if is_free(model):
        return 0.0
    if reply.input_tokens is None or reply.output_tokens is None:
        return None
    if model.price_input is not None and model.price_output is not None:
        millionths = (
            reply.input_tokens * model.price_input + reply.output_tokens * model.price_output
        )
        return millionths / _MILLION
    vendor, url = preset_of(model.provider).prices, endpoint(model)
    # The served id comes first: it is what an alias or an Azure deployment is billed as.
    tariff = _listed(vendor, url, reply.served_model) or _listed(vendor, url, model.model_id)
    return tariff(reply) if tariff else None


@lru_cache(maxsize=256)
def _listed(vendor: str | None, url: str | None, model_id: str | None) -> _Tariff | None:
    if model_id is None or url is None or not (vendor or url.startswith("https:")):
        return None  # a subscription or a private server has no list price
    from genai_prices import Usage, calc_price

    try:
        if vendor:
            price = calc_price(Usage(), model_id, provider_id=vendor).model_price
        else:
            price = calc_price(Usage(), model_id, provider_api_url=url).model_price
    except LookupError:
        return None

    def tariff(reply: Reply) -> float:
        inputs = reply.input_tokens or 0
        cached = min(reply.cached_tokens or 0, inputs)
        written = min(sum(reply.cache_writes), inputs - cached)
        usage = Usage(
            input_tokens=inputs,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(reply.cache_writes[1], written),
            output_tokens=reply.output_tokens,
        )
        return float(price.calc_price(usage)["total_price"])

    return tariff
