"""What a run is likely to cost, and the caps that stop it."""

import time
from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from nerfconsole.config import Caps
from nerfconsole.panels.freeze import content_hash
from nerfconsole.providers.presets import is_free
from nerfconsole.providers.prices import cost
from nerfconsole.records import Item, Model, Panel, Reply, Run
from nerfconsole.runner.series import series_settings
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs, spent_since
from nerfconsole.store.samples import mean_tokens, tokens_used
from nerfconsole.store.series import watched_series
from nerfconsole.text import counted, dollars

_CHARACTERS_PER_TOKEN = 4
_ASSUMED_OUTPUT_TOKENS = 1000  # a reasoning model's usual reply, until a run has measured it
_RECOUNT_SECONDS = 1.0  # other processes spend from the same monthly cap


class CostEstimate(Struct, frozen=True, kw_only=True):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0
    free: bool = True  # costs neither money nor quota
    measured: bool = False  # from the last run of this panel, not from an assumed reply length

    def __str__(self) -> str:
        tokens = self.input_tokens + self.output_tokens
        price = "price unknown" if self.cost_usd is None else f"about {dollars(self.cost_usd)}"
        basis = "as in the last run" if self.measured else "reply length assumed"
        return (
            f"{counted(self.requests, 'request')}, about {tokens:,} tokens ({basis}),"
            f" {'free' if self.free else price}"
        )


def estimate(store: Store, model: Model, panel: Panel, repeats: int = 1) -> CostEstimate:
    measured = _measured_tokens(store, model, panel)
    input_tokens, output_tokens = measured or (
        sum(_prompt_tokens(model, item) for item in panel.items) / len(panel.items),
        sum(_assumed_output(model, item) for item in panel.items) / len(panel.items),
    )
    requests = len(panel.items) * repeats
    per_request = cost(
        model, Reply(input_tokens=round(input_tokens), output_tokens=round(output_tokens))
    )
    return CostEstimate(
        requests=requests,
        input_tokens=round(input_tokens * requests),
        output_tokens=round(output_tokens * requests),
        cost_usd=None if per_request is None else per_request * requests,
        free=is_free(model),
        measured=measured is not None,
    )


def _measured_tokens(store: Store, model: Model, panel: Panel) -> tuple[float, float] | None:
    key = content_hash(series_settings(model, panel.hash))
    for series in watched_series(store, model.name):
        for run in reversed(series_runs(store, series.id, last=5) if series.key == key else []):
            if means := mean_tokens(store, run.id):
                return means
    return None


def _prompt_tokens(model: Model, item: Item) -> float:
    characters = len(model.system or "") + sum(len(message.content) for message in item.messages)
    return characters / _CHARACTERS_PER_TOKEN


def _assumed_output(model: Model, item: Item) -> int:
    cap = item.max_tokens or model.max_tokens or _ASSUMED_OUTPUT_TOKENS
    return min(cap, _ASSUMED_OUTPUT_TOKENS)


class Budget:
    """Checked before each request, so a cap can be passed only by the requests in flight."""

    def __init__(
        self, store: Store, model: Model, run: Run, caps: Caps, clock: Callable[[], datetime]
    ) -> None:
        self.spent = run.summary.cost_usd
        self._store, self._model, self._caps, self._clock = store, model, caps, clock
        self._free = is_free(model)
        self._tokens = float(tokens_used(store, run.id))
        self._month = 0.0
        self._counted_at = -_RECOUNT_SECONDS

    def charge(self, item: Item, reply: Reply) -> None:
        # A server that reports no usage must still meet the token cap.
        written = len(reply.text) + len(reply.reasoning or "")
        self._tokens += reply.input_tokens or _prompt_tokens(self._model, item)
        self._tokens += reply.output_tokens or written / _CHARACTERS_PER_TOKEN
        if reply.cost_usd is not None:
            self.spent = (self.spent or 0) + reply.cost_usd
            self._month += reply.cost_usd

    def exhausted(self) -> str | None:
        """The message for the cap that has been reached, if one has."""
        caps = self._caps
        if self._tokens >= caps.run_tokens:
            return self._reached(f"{caps.run_tokens:,} tokens a run", "run_tokens")
        if self._free:
            return None
        if (self.spent or 0) >= caps.run_usd:
            return self._reached(f"{dollars(caps.run_usd)} a run", "run_usd")
        if self._month_spent() >= caps.month_usd:
            return self._reached(f"{dollars(caps.month_usd)} a month", "month_usd")
        return None

    def _month_spent(self) -> float:
        if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            first = self._clock().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
            self._month, self._counted_at = spent_since(self._store, first), time.monotonic()
        return self._month

    def _reached(self, cap: str, key: str) -> str:
        return (
            f"Stopped at the cap of {cap}; the samples so far are kept.\n"
            f"Raise {key} under [caps] in {self._store.home.config_file.name} and run again."
        )
