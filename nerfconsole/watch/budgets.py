"""What a model's budget pays for: a survey once, a pulse each day, and a reserve for doubts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from math import exp
from statistics import NormalDist, fmean

from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.errors import InputError
from nerfconsole.probes.identity import IDENTITY_ITEMS
from nerfconsole.providers.presets import Kind, is_free, preset_of, thinking_budget
from nerfconsole.providers.prices import cost
from nerfconsole.records import (
    BASELINE_RUNS,
    IDENTITY,
    PULSE,
    RESERVE,
    SURVEY,
    Model,
    Panel,
    Reply,
    Run,
    RunKind,
)
from nerfconsole.runner.budget import (
    assumed_output,
    estimate,
    is_priced,
    month_began,
    prompt_tokens,
)
from nerfconsole.runner.requests import fitting_items
from nerfconsole.runner.series import related_series
from nerfconsole.schedule.timetable import read_plan
from nerfconsole.simulated_tools import expected_requests
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import added_ids
from nerfconsole.store.runs import every_run
from nerfconsole.store.samples import asked, sample_rows
from nerfconsole.store.tallies import item_usage, log_token_sd, only_fails
from nerfconsole.store.usage import scheduled_usage
from nerfconsole.text import counted, dollars, whole
from nerfconsole.verdicts.periods import choosing_runs
from nerfconsole.watch import pulse

DEFAULT_BUDGET = 5.0
TOKENS_A_DOLLAR = 100_000  # for a subscription's CLI, whose budget is measured in tokens
_SURVEY_STEPS, _LONGER = 3, 4  # each step hears out replies that are so many times longer
_ENOUGH_HEARD = 12
_SHORT_REPLY = 30  # tokens, assumed of an identity item until it has been asked
_USUAL_TOKEN_SD, _USUAL_SPREAD = 0.5, 0.9  # of log tokens, within an item and between items
_HOPED = 4
_ROUND = 3  # pulses, which one round of the reserve may cost
_REPEATS_REMEMBERED = 30  # runs


def default_budget(model: Model) -> float | None:
    return DEFAULT_BUDGET if not is_free(model) and _can_be_budgeted(model) else None


def check_budget(model: Model) -> None:
    if model.budget is not None and not _can_be_budgeted(model):
        raise InputError(
            f"The price of {model.model_id} is unknown, so a budget in dollars could not be kept.\n"
            "Give --price-input and --price-output, or --budget none."
        )


def _can_be_budgeted(model: Model) -> bool:
    return _in_tokens(model) or is_priced(model)


def _in_tokens(model: Model) -> bool:
    return preset_of(model.provider).kind is Kind.CLI and model.price_input is None


def worth(model: Model, input_tokens: float, output_tokens: float) -> float:
    """What one request takes from a budget."""
    if _in_tokens(model):
        return (input_tokens + output_tokens) / TOKENS_A_DOLLAR
    reply = Reply(input_tokens=round(input_tokens), output_tokens=round(output_tokens))
    return cost(model, reply) or 0.0


def spent_of_budget(store: Store, model: Model, now: datetime) -> float:
    """By the schedule, in this calendar month. Runs that the user starts are not in it."""
    used = scheduled_usage(store, model.name, month_began(now))
    return used.tokens / TOKENS_A_DOLLAR if _in_tokens(model) else used.cost_usd


class BudgetPlan:
    """One model's plan, as the store has it now. Making one sends nothing."""

    def __init__(self, store: Store, model: Model, panel: Panel, now: datetime) -> None:
        assert model.budget is not None
        self._store, self._model, self._now, self.budget = store, model, now, model.budget
        self._panel = replace(panel, items=tuple(fitting_items(store, model, panel)))
        self._items = {item.id: item for item in (*IDENTITY_ITEMS, *self._panel.items)}
        series, _ = related_series(store, model, panel.hash)
        every = list(every_run(store, series.id)) if series else []
        self._watched = [run for run in every if run.kind is RunKind.WATCH and run.usable]
        self._surveys = [run for run in every if run.label == SURVEY and run.was_answered]
        self._choosing = self._watched[: choosing_runs(self._watched)[0]]
        self._refuses_identity = series is not None and only_fails(store, series.id, IDENTITY)
        self._records = self._read(self._choosing or self._surveys)
        self.allowance = pulse.allowance(
            self.budget, spent_of_budget(store, model, now), now.date()
        )
        self._prices = self._current_prices()

    @property
    def is_due(self) -> bool:
        """One pulse a day, by the machine's calendar, however often the schedule runs."""
        today = self._now.astimezone().date()
        pulses = (run for run in self._watched if run.label == PULSE)
        return not any(run.started_at.astimezone().date() == today for run in pulses)

    def survey(self) -> tuple[Panel, int | None] | None:
        """The items to price before a pulse can be chosen, with the cap on their replies."""
        heard = {record.id for record in self._records if not record.cut}
        enough = min(_ENOUGH_HEARD, len(self._panel.items))
        if self._choosing or len(heard) >= enough or len(self._surveys) >= _SURVEY_STEPS:
            return None
        unheard = tuple(item for item in self._panel.items if item.id not in heard)
        return replace(self._panel, items=unheard), self._cap(len(self._surveys))

    def todays_pulse(self) -> Panel:
        return self._panel_of(self._chosen(self.allowance.pulse))

    def reserve_round(self, last: Run) -> Panel | None:
        """After a run that raised a doubt: its items again, then others that have a baseline.

        None when the reserve is spent, or when asking again has only repeated the same replies.
        """
        asked_last = {item for item, _ in asked(self._store, last.id)} & self._prices.keys()
        seen = Counter(
            item
            for run in self._watched[-_REPEATS_REMEMBERED:]
            for item, _ in asked(self._store, run.id)
        )
        others = [
            r.id
            for r in sorted(self._records, key=lambda r: r.usd)
            if r.id not in asked_last and seen[r.id] >= BASELINE_RUNS
        ]
        again = (
            []
            if only_repeats(self._store, self._watched[-_REPEATS_REMEMBERED:])
            else sorted(asked_last)
        )
        if self._price(again) > self.allowance.reserve:
            return None
        usd = min(self.allowance.reserve, _ROUND * self.allowance.pulse) - self._price(again)
        chosen = again + pulse.choose(others, (), (), self._prices, usd)
        return (
            self._panel_of(chosen)
            if len(chosen) >= min(pulse.LEAST_ITEMS, len(self._panel.items))
            else None
        )

    def caps(self, caps: Caps, most: float | None = None) -> Caps:
        """A run stops early enough for one more long reply to fit in the budget."""
        usd = self.allowance.left if most is None else min(most, self.allowance.left)
        if _in_tokens(self._model):
            return replace(caps, run_tokens=min(caps.run_tokens, round(usd * TOKENS_A_DOLLAR)))
        return replace(caps, run_usd=min(caps.run_usd, usd))

    def month_usd(self) -> float:
        """What the schedule would spend in a month."""
        everything = pulse.DAYS_A_MONTH * self._price(self._prices.keys())
        return 0.0 if _in_tokens(self._model) else min(self.budget, everything)

    def promise(self) -> pulse.Promise:
        """From the model's own noise and prices, or usual ones until it has been run."""
        records = self._records or self._assumed_records()
        prices = {record.id: record.usd for record in records} | self._prices
        chosen = set(self._chosen(pulse.usual_pulse(self.budget), records, prices))
        own = [record for record in records if record.id in chosen]
        latest = self._watched[-pulse.PRICING_RUNS :]
        doubts = pulse.doubts(records) | pulse.doubts(self._read(latest))
        doubt = fmean([doubts[record.id] for record in own] or [0])
        thinking = sum(record.output_tokens >= pulse.THINKING_TOKENS for record in own)
        token_sd = log_token_sd(self._store, [run.id for run in latest])
        return pulse.promise(len(own), thinking, doubt, token_sd or _USUAL_TOKEN_SD)

    def sentence(self) -> str:
        """What the money buys."""
        money = f"{dollars(self.budget).removesuffix('.00')} a month"
        if _in_tokens(self._model):
            money = f"{whole(self.budget * TOKENS_A_DOLLAR)} tokens a month"
        promise = self.promise()
        guess = "" if self._records else ", if its replies are of the usual length"
        if promise.is_too_small:
            asks = counted(promise.items, "item")
            return f"{money} is too little to see anything: it asks {asks} a day{guess}."
        sees = [
            f"{what} in about {counted(days, 'day')}"
            for what, days in (
                ("a cut in effort", promise.effort_days),
                ("a 15-point drop", promise.drop_days),
            )
            if days
        ]
        blind = "" if promise.drop_days else " It would miss a 15-point drop."
        return f"{money} sees {', and '.join(sees)}{guess}.{blind}"

    def _chosen(
        self,
        usd: float,
        records: Sequence[pulse.ItemRecord] = (),
        prices: Mapping[str, float] | None = None,
    ) -> list[str]:
        records, prices = records or self._records, prices or self._prices
        ranked = pulse.ranked(records)
        added = added_ids(self._store, self._panel.hash) - set(ranked)
        own = sorted(added & self._items.keys(), key=lambda item: (prices[item], item))
        # Items that no survey reached come last, in the panel's order.
        placed = {*ranked, *added}
        rest = [item.id for item in self._panel.items if item.id not in placed]
        identity = [] if self._refuses_identity else [item.id for item in IDENTITY_ITEMS]
        return pulse.choose([*ranked, *rest], own, identity, prices, usd)

    def _current_prices(self) -> dict[str, float]:
        usual = fmean(record.usd for record in self._records) if self._records else None
        assumed = {record.id: usual or record.usd for record in self._assumed_records()}
        assumed |= {
            i.id: worth(self._model, prompt_tokens(self._model, i), _SHORT_REPLY)
            for i in IDENTITY_ITEMS
        }
        # What a user adds is taken to be cheap, so that it is asked and shows its price.
        added = added_ids(self._store, self._panel.hash) & assumed.keys()
        assumed |= {item: assumed[item] / _HOPED for item in added}
        latest = self._read(self._watched[-pulse.PRICING_RUNS :], identity=True)
        return assumed | {record.id: record.usd for record in (*self._records, *latest)}

    def _read(self, runs: Sequence[Run], *, identity: bool = False) -> list[pulse.ItemRecord]:
        records = []
        for item, (inputs, outputs, cut, tally) in item_usage(
            self._store, [run.id for run in runs]
        ).items():
            if item in self._items and (identity or self._items[item].probe != IDENTITY):
                inputs = inputs or prompt_tokens(self._model, self._items[item])
                price = worth(self._model, inputs, outputs) * (pulse.CUT_SHORT if cut else 1)
                right, graded = (
                    (0, 0) if self._items[item].open_ended else (tally.correct, tally.graded)
                )
                records.append(
                    pulse.ItemRecord(
                        id=item,
                        probe=self._items[item].probe,
                        usd=price,
                        output_tokens=outputs,
                        right=right,
                        graded=graded,
                        cut=cut,
                    )
                )
        return records

    def _assumed_records(self) -> list[pulse.ItemRecord]:
        """Replies of the usual spread of lengths, and an accuracy of two in three."""
        items, records = self._panel.items, []
        for place, item in enumerate(items):
            spread = NormalDist(0, _USUAL_SPREAD).inv_cdf((place + 0.5) / len(items))
            turns = expected_requests(item)
            outputs = sum(assumed_output(self._model, turn) for turn in turns) * exp(
                spread - _USUAL_SPREAD**2 / 2
            )
            inputs = sum(prompt_tokens(self._model, turn) for turn in turns)
            graded = 0 if item.open_ended else 3
            records.append(
                pulse.ItemRecord(
                    id=item.id,
                    probe=item.probe,
                    usd=worth(self._model, inputs, outputs),
                    output_tokens=outputs,
                    right=graded * 2 // 3,
                    graded=graded,
                )
            )
        return records

    def _cap(self, step: int) -> int | None:
        """None where a cap cannot be sent, or a series that no longer adapts might refuse it."""
        model, price = self._model, worth(self._model, 0, 1000) / 1000
        takes_one = "max_tokens" in preset_of(model.provider).settings and not thinking_budget(
            model.effort
        )
        return (
            pulse.survey_cap(self.budget, price) * _LONGER**step
            if price and takes_one and not self._watched
            else None
        )

    def _price(self, items: Iterable[str]) -> float:
        return sum(self._prices[item] for item in items)

    def _panel_of(self, items: Iterable[str]) -> Panel:
        return replace(self._panel, items=tuple(self._items[item] for item in items))


def only_repeats(store: Store, runs: Sequence[Run]) -> bool:
    """Whether the latest round of the reserve gave just what the run before it had.

    Such a model is the same all day, so a repeat would count one day's luck twice.
    """
    for earlier, later in reversed(list(pairwise(runs))):
        if later.label == RESERVE:
            columns = ("item", "outcome", "output_tokens")
            before, after = (
                {row[0]: row for row in sample_rows(store, r.id, columns)} for r in (earlier, later)
            )
            if shared := before.keys() & after.keys() - {item.id for item in IDENTITY_ITEMS}:
                return all(before[item] == after[item] for item in shared)
    return False


def month_ahead(
    store: Store, model: Model, panel: Panel, now: datetime
) -> tuple[float | None, str | None]:
    """What the schedule would spend on a model in a month, and a sentence on what that buys."""
    if model.budget is not None:
        plan = BudgetPlan(store, model, panel, now)
        return plan.month_usd(), plan.sentence()
    schedule, once = read_plan(store.home), estimate(store, model, panel).cost_usd
    if not once:
        return once, None
    month = once * pulse.DAYS_A_MONTH * (len(schedule.times) if schedule else 1)
    if month <= DEFAULT_BUDGET:
        return month, None
    plan = BudgetPlan(store, replace(model, budget=DEFAULT_BUDGET), panel, now)
    return month, (
        f"Asking the whole panel on the schedule takes about {dollars(month)} a month."
        f" A budget would save {dollars(month - DEFAULT_BUDGET)}: {plan.sentence()}"
        " Set `budget = 5` in config.toml."
    )
