"""Turns items into requests."""

from msgspec.structs import replace

from nerfconsole.providers.base import Request, RequestSettings
from nerfconsole.providers.presets import preset_of, reasons, supports
from nerfconsole.records import Item, Model

_DEFAULT_TIMEOUT = 600.0


class RequestBuilder:
    """Resolves a model's settings once, for all the requests of a run."""

    def __init__(self, model: Model) -> None:
        self._settings = RequestSettings(
            system=model.system,
            temperature=model.temperature,
            effort=model.effort,
            max_tokens=model.max_tokens,
            logprobs=supports(model, "logprobs"),
            timeout=model.timeout or _DEFAULT_TIMEOUT,
        )
        self._reasons = reasons(model)
        self._least_cap = preset_of(model.provider).least_cap

    def request(self, item: Item) -> Request:
        usual = self._settings
        # The two system prompts go as one, since many chat templates take no second.
        prompts = [message.content for message in item.messages if message.role == "system"]
        system = "\n\n".join(filter(None, [usual.system, *prompts])) or None
        cap = usual.max_tokens
        # Reasoning counts against the cap, so an item's cut would end it before the first word.
        if item.max_tokens is not None and not self._reasons:
            cap = max(item.max_tokens, self._least_cap)
        logprobs = item.logprobs and usual.logprobs
        return Request(
            messages=tuple(message for message in item.messages if message.role != "system"),
            tools=item.tools,
            settings=replace(usual, system=system, max_tokens=cap, logprobs=logprobs),
            answer_key=item,
        )
