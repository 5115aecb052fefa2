"""The table of signals: how each is read from samples, what it takes to alarm, and its words."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log
from typing import Literal

import numpy as np

from nerfconsole.records import BASELINE_RUNS, IDENTITY, Outcome, State
from nerfconsole.stats.distances import (
    WEEK,
    centred_distance,
    in_tail,
    least_distance,
    log_distance,
    mean_distance,
)
from nerfconsole.stats.observations import Ints, Observations
from nerfconsole.verdicts.history import FeatureObservations, History
from nerfconsole.verdicts.rule import Limits, Rule


@dataclass(frozen=True, kw_only=True)
class Signal:
    name: str  # in stored rules and effects
    title: str
    headlines: tuple[str, str]  # after a fall and after a rise, for one who knows no statistics
    read: Callable[[History], Observations]
    measures: tuple[str, ...] = ()  # the numeric fields of a sample that `read` needs
    # Sets each value against its item's first ones, within the `cap` of the limits.
    distance: Callable[[Observations, float | None], Observations] | None = None
    baseline_runs: int = BASELINE_RUNS  # that must have a value before a shift may begin
    limits: Limits
    unit: Literal["points", "ratio", "size"] = "points"  # as for an Effect
    words: str = "{title} [is|was] {direction} {size} points"  # verbs for now, and for the past
    directions: tuple[str, str] = ("down", "up")
    states: tuple[State, State] = (State.CHANGED, State.CHANGED)  # after a fall, after a rise
    implied_by: tuple[str, ...] = ()  # under an alarm of one of those, this goes without saying

    @property
    def can_alarm(self) -> bool:
        return State.WATCH not in self.states


def _rate(outcome: Outcome, replies: str, fall: float | None = 200) -> Signal:
    return Signal(
        name=outcome.value,
        title=f"the share of {replies}",
        headlines=(f"Fewer {replies}", f"More {replies}"),
        read=lambda history: history.rate(outcome),
        limits=Limits(fall=fall, least=0.05, day_sd=0.01, floor=1, collapse=0.2),
    )


def _tail(name: str, length: str, side: int, limits: Limits) -> Signal:
    return Signal(
        name=name,
        title=f"the share of replies far {length} than their item's usual ones",
        headlines=("", f"Some replies are far {length}"),
        read=lambda history: history.logs("output_tokens"),
        distance=partial(in_tail, side=side),
        limits=limits,
        implied_by=("output_tokens",),
    )


_RARE_EVENT = Limits(fall=None, rise=50, least=0.001, least_items=1.2, day_sd=0.001, floor=0.5)
_TIMING = Limits(least=0.4, day_sd=0.15, floor=0.3)
_ONLY_WATCH = (State.WATCH, State.WATCH)  # timing depends on the user's network too

# In the order in which a sentence names them.
_TABLE = (
    Signal(
        name="accuracy",
        title="accuracy",
        headlines=("Less accurate", "More accurate"),
        read=History.accuracy,
        measures=("open_ended",),
        limits=Limits(
            fall=20,
            rise=2000,
            least=0.03,
            least_items=1.5,
            day_sd=0.01,
            floor=1,
            clear=3.15,
            borne_out=2.5,
            far=3,
            collapse=-0.15,
        ),
        states=(State.DEGRADED, State.IMPROVED),
    ),
    Signal(
        name="probe",  # read once for each probe
        title="accuracy",
        headlines=("Less accurate on one kind of question", ""),
        read=History.accuracy,
        limits=Limits(fall=125, rise=None, least=0.1, day_sd=0.015, floor=1),
        states=(State.DEGRADED, State.CHANGED),
    ),
    Signal(
        name="output_tokens",
        title="output tokens",
        headlines=("Shorter replies", "Longer replies"),
        read=lambda history: history.logs("output_tokens"),
        measures=("output_tokens",),
        limits=Limits(
            least=0.2, steady_least=0.1, day_sd=0.035, floor=0.3, clear=5.5, collapse=-0.5
        ),
        unit="ratio",
        words="replies [use|used] {size} {direction} tokens",
        directions=("fewer", "more"),
    ),
    # A fall is no news: it follows each time a user accepts the other model.
    _rate(Outcome.OTHER_MODEL, "replies from another model", fall=None),
    _rate(Outcome.REFUSED, "refused replies"),
    _rate(Outcome.TRUNCATED, "truncated replies"),
    _rate(Outcome.UNPARSED, "unparsed replies"),
    Signal(
        name="invalid_calls",
        title="the share of samples with an invalid tool call",
        headlines=("", "More broken tool calls"),
        read=lambda history: history.family("invalid"),
        limits=Limits(
            fall=None, rise=50, least=0.05, least_items=2, day_sd=0.01, floor=0.7, collapse=0.3
        ),
    ),
    Signal(
        name="turns",
        title="turns taken",
        headlines=("Fewer turns for the same tasks", "More turns for the same tasks"),
        read=lambda history: history.family("turns"),
        limits=Limits(least=0.15, day_sd=0.02, floor=0.5),
        unit="ratio",
        words="conversations [take|took] {size} {direction} turns",
        directions=("fewer", "more"),
    ),
    Signal(
        name="input_tokens",
        title="input tokens",
        headlines=("The same prompts count as shorter", "The same prompts count as longer"),
        read=lambda history: history.logs("input_tokens").without_spikes(log(2)),
        measures=("input_tokens",),
        limits=Limits(least=0.03, day_sd=0.003, floor=0.05),
        unit="ratio",
        words="the same prompts [count|counted] as {size} {direction} input tokens",
        directions=("fewer", "more"),
    ),
    Signal(
        name="logprob",
        title="first-token logprobs",
        headlines=("", "Token probabilities changed"),
        read=lambda history: history.family("logprob"),
        distance=mean_distance,
        baseline_runs=BASELINE_RUNS - 1,
        limits=Limits(fall=None, rise=50, least=0.17, day_sd=0.015, floor=0.1),
        unit="size",
        words="token probabilities [have|had] changed, by {size} in their logs",
    ),
    Signal(
        name="pick",
        title="one-word picks",
        headlines=("", "It picks other words and numbers"),
        read=lambda history: history.family("pick"),
        distance=mean_distance,
        baseline_runs=BASELINE_RUNS - 1,
        limits=Limits(fall=None, least=0.03, day_sd=0.003, floor=0.3),
        unit="size",
        words="one-word picks [have|had] shifted, by {size} on a scale of 0 to 1",
    ),
    Signal(
        name="style",
        title="style",
        headlines=("", "It writes in another style"),
        read=lambda history: history.family("style"),
        distance=mean_distance,
        baseline_runs=BASELINE_RUNS - 1,
        limits=Limits(fall=None, least=0.09, day_sd=0.01, floor=0.1),
        unit="size",
        words="the writing style [has|had] shifted, by {size} on a scale of 0 to 1",
    ),
    Signal(
        name="wording",
        title="wording",
        headlines=("", "It words its replies differently"),
        read=lambda history: history.family("wording"),
        distance=mean_distance,
        baseline_runs=BASELINE_RUNS - 1,
        limits=Limits(fall=None, rise=50, least=0.06, day_sd=0.005, floor=0.06),
        unit="size",
        words="replies [have|had] left their earlier wording, by {size} on a scale of 0 to 1",
    ),
    Signal(
        name="tool_choice",
        title="the share of replies that choose other tools than at first",
        headlines=("", "It chooses other tools"),
        read=lambda history: history.family("tool"),
        distance=mean_distance,
        baseline_runs=BASELINE_RUNS - 1,
        limits=Limits(fall=None, rise=50, least=0.1, least_items=1.5, day_sd=0.01, floor=0.5),
    ),
    Signal(
        name="token_profile",
        title="token profile",
        headlines=("", "Other questions get the long replies"),
        read=lambda history: history.logs("output_tokens"),
        distance=centred_distance,
        baseline_runs=BASELINE_RUNS - 1,
        limits=Limits(
            fall=None, cap=0.5, least=0.07, least_items=0.3, young_items=4, day_sd=0.005, floor=0.06
        ),
        unit="size",
        words="different items [get|got] the long replies, by {size} in log tokens",
    ),
    Signal(
        name="item_lengths",
        title="reply lengths",
        headlines=("", "Some questions get replies of another length"),
        read=lambda history: history.logs("output_tokens"),
        distance=log_distance,
        baseline_runs=WEEK - 1,
        limits=Limits(
            fall=None, rise=50, cap=1.5, least=0.2, least_items=1.4, day_sd=0.02, floor=0.3
        ),
        unit="size",
        words="replies [have|had] left their items' usual lengths, by {size} on a log scale",
        implied_by=("output_tokens", "token_profile"),
    ),
    Signal(
        name="flips",
        title="the share of steady items that flip",
        headlines=("", "It gets other questions right"),
        read=History.accuracy,
        distance=least_distance,
        implied_by=("accuracy",),
        baseline_runs=BASELINE_RUNS - 1,
        limits=Limits(fall=None, least=0.01, least_items=2.1, day_sd=0.003, floor=0.7),
    ),
    _tail(
        "short_replies",
        "shorter",
        -1,
        Limits(
            fall=None,
            rise=500,
            cap=0.4,
            least=0.022,
            least_items=1.7,
            clear=3.3,
            day_sd=0.004,
            floor=0.5,
        ),
    ),
    _tail(
        "long_replies",
        "longer",
        1,
        Limits(fall=None, rise=1000, cap=0.4, least=0.045, least_items=3, day_sd=0.004, floor=0.5),
    ),
    Signal(
        name="pile_up",
        title="the share of replies that stop at one token count",
        headlines=("", "Replies stop at one exact length"),
        read=lambda history: history.share(history.piled),
        measures=("reasoning_tokens",),
        baseline_runs=BASELINE_RUNS - 1,
        limits=_RARE_EVENT,
    ),
    Signal(
        name="stray_text",
        title="the share of replies with stray characters of another script",
        headlines=("", "Stray characters in replies"),
        read=lambda history: history.share(history.measures["stray_text"]),
        limits=_RARE_EVENT,
    ),
    Signal(
        name="latency",
        title="latency",
        headlines=("Faster replies", "Slower replies"),
        read=History.latency,
        measures=("latency_ms",),
        limits=_TIMING,
        unit="ratio",
        words="replies [take|took] {size} {direction} time",
        directions=("less", "more"),
        states=_ONLY_WATCH,
    ),
    Signal(
        name="tokens_per_second",
        title="tokens per second",
        headlines=("Slower replies", "Faster replies"),
        read=History.speed,
        limits=_TIMING,
        unit="ratio",
        words="tokens [arrive|arrived] at a {size} {direction} rate",
        directions=("lower", "higher"),
        states=_ONLY_WATCH,
    ),
)
SIGNALS = {signal.name: signal for signal in _TABLE}
RULE = Rule(
    version=3,
    resampling=200,
    slow_lag=5,
    few_items=10,
    clear_sampling=3.5,
    lasting_flip=0.6,
    same_day_cap=4,  # or one day's three runs could never convince a series that is months old
    limits={signal.name: signal.limits for signal in _TABLE},
)

# Every history has these two tracks first, however empty they are.
ACCURACY, OUTPUT_TOKENS = 0, 1


@dataclass(frozen=True)
class Track:
    """One signal's values in one history."""

    signal: Signal
    values: Observations
    probe: str | None = None

    def observations(self, numbers: Ints, limits: Limits) -> Observations:
        """One value for each item, in the runs that `numbers` keeps, under their new numbers."""
        observed = self.values.renumbered(numbers)
        if isinstance(self.values, FeatureObservations):
            observed = _from_the_first_run(observed, self.values.item_of)
        if self.signal.distance:
            observed = self.signal.distance(observed, limits.cap)
        if isinstance(self.values, FeatureObservations):
            items = self.values.item_of[observed.unit]
            return Observations.averaged(items, observed.run, observed.value)
        return observed


def _from_the_first_run(observed: Observations, item_of: Ints) -> Observations:
    """A token that enters the likeliest after a change would only be compared with itself."""
    began, item = observed.run[observed.firsts], item_of[observed.unit[observed.firsts]]
    item_began = np.full(item_of.max(initial=0) + 1, np.iinfo(np.int64).max)
    np.minimum.at(item_began, item, began)
    return observed.where(observed.per_value(began == item_began[item]))


def tracks_of(history: History, rule: Rule) -> list[Track]:
    """The rule's signals, apart from those that never vary in this history."""
    always = ("accuracy", "output_tokens")
    tracks = [Track(SIGNALS[name], SIGNALS[name].read(history)) for name in always]
    for signal in SIGNALS.values():
        if signal.name in rule.limits and signal.name not in (*always, "probe"):
            values = signal.read(history)
            if values.offsets().any():
                tracks.append(Track(signal, values))
    probes = {number: name for number, name in enumerate(history.probes) if name != IDENTITY}
    for number, probe in probes.items() if len(probes) > 1 else ():
        tracks.append(Track(SIGNALS["probe"], history.accuracy(number), probe))
    return tracks


def signal_named(name: str) -> Signal:
    """A stored verdict may name a signal that has left the table, and is then worded plainly."""
    title = name.replace("_", " ")
    return SIGNALS.get(name) or replace(
        SIGNALS["accuracy"],
        name=name,
        title=title,
        headlines=(f"A fall in {title}", f"A rise in {title}"),
        words="{title} [is|was] {direction} {size}",
    )


def measures() -> list[str]:
    """The numeric fields of a sample that some signal reads."""
    return list(dict.fromkeys(name for signal in SIGNALS.values() for name in signal.measures))
