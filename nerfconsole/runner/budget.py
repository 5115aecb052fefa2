"""What a run is likely to cost, and the caps that stop it."""

import time
from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import asdict, replace

from nerfconsole.config import Caps
from nerfconsole.panels.freeze import content_hash
from nerfconsole.providers.presets import Kind, is_free, preset_of
from nerfconsole.providers.prices import cost
from nerfconsole.records import Item, Model, Panel, Reply, Run, Stop
from nerfconsole.runner.requests import fitting_items
from nerfconsole.runner.series import series_settings
from nerfconsole.simulated_tools import expected_requests
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json
from nerfconsole.store.runs import series_runs
from nerfconsole.store.samples import mean_tokens
from nerfconsole.store.series import watched_series
from nerfconsole.store.usage import (
    add_extra_usage,
    count_live_runs,
    run_usage,
    spent_since,
    unpriced_tokens_since,
)
from nerfconsole.text import counted, dollars

_CHARACTERS_PER_TOKEN = 4
_ASSUMED_OUTPUT_TOKENS = 1000  # a reasoning model's usual reply, until a run has measured it
_ASSUMED_TURN_TOKENS = 400
_LONG_REPLY = 64_000  # tokens that a request with no cap of its own may come to
_RECOUNT_SECONDS = 1.0  # other processes spend from the same monthly cap


class CostEstimate(Struct, frozen=True, kw_only=True):
    samples: int = 0
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0
    free: bool = True  # costs neither money nor quota
    measured: bool = False  # from the last run of this panel, not from an assumed reply length

    def __add__(self, other: "CostEstimate") -> "CostEstimate":
        prices = (self.cost_usd, other.cost_usd)
        return CostEstimate(
            samples=self.samples + other.samples,
            requests=self.requests + other.requests,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=None if None in prices else sum(filter(None, prices)),
            free=self.free and other.free,
        )

    def of(self, model: str) -> "ModelCost":
        return ModelCost(model=model, **asdict(self))

    def __str__(self) -> str:
        tokens = self.input_tokens + self.output_tokens
        price = "price unknown" if self.cost_usd is None else f"about {dollars(self.cost_usd)}"
        basis = "as in the last run" if self.measured else "reply length assumed"
        return (
            f"{counted(self.requests, 'request')}, about {tokens:,} tokens ({basis}),"
            f" {'free' if self.free else price}"
        )


class ModelCost(CostEstimate, frozen=True, kw_only=True):
    """What `--dry-run` prints."""

    model: str
    month_usd: float | None = None  # what the schedule would spend on it in a month
    plan: str | None = None  # what that buys, in a sentence


def estimate(store: Store, model: Model, panel: Panel, repeats: int = 1) -> CostEstimate:
    """A conversation counts as the turns of its own route; a model may take more."""
    items = fitting_items(store, model, panel)
    asked = [turn for item in items for turn in expected_requests(item)]
    input_tokens = sum(prompt_tokens(model, item) for item in asked)
    output_tokens: float = sum(assumed_output(model, item) for item in asked)
    if measured := _measured_tokens(store, model, panel):
        input_tokens, output_tokens = (mean * len(items) for mean in measured)
    # Priced by the request, since some vendors charge more for a long one.
    inputs, outputs = (round(tokens / len(asked)) for tokens in (input_tokens, output_tokens))
    per_request = cost(model, Reply(input_tokens=inputs, output_tokens=outputs))
    return CostEstimate(
        samples=len(items) * repeats,
        requests=len(asked) * repeats,
        input_tokens=round(input_tokens * repeats),
        output_tokens=round(output_tokens * repeats),
        cost_usd=None if per_request is None else per_request * len(asked) * repeats,
        free=is_free(model),
        measured=measured is not None,
    )


def _measured_tokens(store: Store, model: Model, panel: Panel) -> tuple[float, float] | None:
    key = content_hash(series_settings(model, panel.hash))
    for series in watched_series(store, model.name):
        for run in reversed(series_runs(store, series.id, last=40) if series.key == key else []):
            if run.label is None and (means := mean_tokens(store, run.id)):  # of the whole panel
                return means
    return None


def prompt_tokens(model: Model, item: Item) -> float:
    calls = (call for message in item.messages for call in message.tool_calls)
    beside = len(as_json([*item.tools, *calls]) or "") if item.tools else 0
    return (len(model.system or "") + item.characters + beside) / _CHARACTERS_PER_TOKEN


def assumed_output(model: Model, item: Item) -> int:
    usual = _ASSUMED_TURN_TOKENS if item.workspace else _ASSUMED_OUTPUT_TOKENS
    return min(item.max_tokens or model.max_tokens or usual, usual)


def is_priced(model: Model) -> bool:
    return cost(model, Reply(input_tokens=1, output_tokens=1)) is not None


def caps_sentence(model: Model, caps: Caps) -> str:
    """The caps that really hold for this model."""
    tokens = f"{caps.run_tokens:,} tokens"
    if is_free(model):
        return f"A run stops at {tokens}."
    if is_priced(model):
        run, month = dollars(caps.run_usd), dollars(caps.month_usd)
        return f"A run stops at {run} or {tokens}, and all runs stop at {month} a month."
    return (
        f"Its price is unknown, so it is held to {tokens} a run and {caps.month_tokens:,} a month,"
        " and not to the dollar caps."
    )


def unknown_price_notice(model: Model, caps: Caps) -> str | None:
    """A subscription's CLI has no price to know."""
    if is_priced(model) or preset_of(model.provider).kind is Kind.CLI:
        return None
    return (
        f"{model.name}: {caps_sentence(model, caps).replace('Its', 'its', 1)}\n"
        "Set price_input and price_output in config.toml for those to apply: 0 if it is free."
    )


def month_began(now: datetime) -> datetime:
    return now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


class Meter:
    """Holds a run to its caps, which it can pass by the cost of one reply at most.

    Each request in flight counts as the longest reply that it could get, until that reply comes.
    """

    def __init__(
        self, store: Store, model: Model, run: Run, caps: Caps, clock: Callable[[], datetime]
    ) -> None:
        used = run_usage(store, run.id)
        self.spent, self._tokens = used.cost_usd, used.tokens
        self._model, self._run, self._caps, self._clock = model, run, caps, clock
        # This also loads the table of prices, which must not happen while requests are timed.
        thousand, self._free = (
            cost(model, Reply(input_tokens=0, output_tokens=1000)),
            is_free(model),
        )
        self._priced, self._output_price = thousand is not None, (thousand or 0) / 1000
        self._earlier_tokens = 0.0
        if not self._priced:
            self._earlier_tokens = unpriced_tokens_since(
                store, run.model, month_began(clock()), run.id
            )
        self._longest = self._dearest_token = 0.0  # of the replies so far; the second in dollars
        self._extras: deque[tuple[float, float]] = deque()  # tokens and dollars, not yet stored
        self._spent_elsewhere, self._spenders, self._recount_at = 0.0, 1, 0.0
        self.synchronise(store)

    def has_room(self, in_flight: int) -> bool:
        """Whether one more request may join those in flight."""
        if not in_flight:
            return True
        if not (self._free or self._longest):  # nothing is known of what a reply costs
            return False
        possible = 0 if self._free else self._model.max_tokens or _LONG_REPLY
        tokens = in_flight * max(self._longest, possible)
        return self._cap_reached(tokens, tokens * self._dearest_token) is None

    def charge(self, item: Item, reply: Reply, *, stored: bool = False) -> None:
        """`stored` says that it becomes a sample, which holds whatever the server counted."""
        written = len(reply.text) + len(reply.reasoning or "")
        inputs = reply.input_tokens or round(prompt_tokens(self._model, item))
        outputs = reply.output_tokens or round(written / _CHARACTERS_PER_TOKEN)
        tokens, usd = inputs + outputs, reply.cost_usd
        if usd is None:
            usd = cost(self._model, replace(reply, input_tokens=inputs, output_tokens=outputs)) or 0
        self._tokens += tokens
        self.spent += usd
        self._longest = max(self._longest, tokens, 1)
        self._dearest_token = max(self._dearest_token, self._output_price, usd / max(tokens, 1))
        if stored:
            tokens -= (reply.input_tokens or 0) + (reply.output_tokens or 0)
            usd -= reply.cost_usd or 0
        if tokens or usd:
            self._extras.append((tokens, usd))

    def hand_over(self, reply: Reply) -> None:
        """A conversation's turns count as extras until the sample that sums them is stored."""
        if reply.turns:
            tokens = (reply.input_tokens or 0) + (reply.output_tokens or 0)
            self._extras.append((-tokens, -(reply.cost_usd or 0)))

    def synchronise(self, store: Store) -> None:
        """Stores the usage that no sample shows, and reads what other runs have spent."""
        while self._extras:
            add_extra_usage(store, self._run.id, *self._extras.popleft())
        is_near = (
            self._spent_elsewhere + self._spenders * self._caps.run_usd >= self._caps.month_usd
        )
        if not self._free and (is_near or time.monotonic() >= self._recount_at):
            began = month_began(self._clock())
            self._spent_elsewhere = spent_since(store, began, but_run=self._run.id)
            self._spenders = max(count_live_runs(store, self._clock() - timedelta(hours=6)), 1)
            self._recount_at = time.monotonic() + _RECOUNT_SECONDS

    def exhausted(self) -> tuple[str, Stop] | None:
        """The cap that has been reached, if one has, after a message about it."""
        if (reached := self._cap_reached(0, 0)) is None:
            return None
        return (
            f"Stopped at the cap of {reached[0]}; the samples so far are kept.\n"
            f"Raise {reached[1]} under [caps] in config.toml and run again."
        ), reached[1]

    def _cap_reached(self, tokens: float, usd: float) -> tuple[str, Stop] | None:
        """With so much more spent: the cap in words, and its key."""
        caps = self._caps
        if self._tokens + tokens >= caps.run_tokens:
            return f"{caps.run_tokens:,} tokens a run", Stop.RUN_TOKENS
        if self._free:
            return None
        if self.spent + usd >= caps.run_usd:
            return f"{dollars(caps.run_usd)} a run", Stop.RUN_USD
        # Runs that are live together each keep their requests in flight to a share of what is left.
        if self.spent + self._spent_elsewhere + usd * self._spenders >= caps.month_usd:
            return f"{dollars(caps.month_usd)} a month", Stop.MONTH_USD
        unpriced = not self._priced and not self.spent
        if unpriced and self._tokens + self._earlier_tokens + tokens >= caps.month_tokens:
            return (
                f"{caps.month_tokens:,} tokens a month for a model with no known price",
                Stop.MONTH_TOKENS,
            )
        return None
