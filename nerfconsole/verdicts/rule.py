"""The rule's constants. Each signal's own are in its row of the table of signals."""

from typing import Annotated

from msgspec import Meta, Struct, field

_Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]
_Size = Annotated[float, Meta(ge=0, le=1e9)]
_Count = Annotated[int, Meta(ge=0, le=10**6)]
_Span = Annotated[int, Meta(ge=1, le=100)]


class Limits(Struct, frozen=True, kw_only=True):
    """One signal's thresholds. Sizes are in its unit: a fraction, a natural log or a distance."""

    # The likelihood ratio that an alarm needs; None where that direction is not watched.
    fall: _Positive | None = 200
    rise: _Positive | None = 200
    least: _Positive  # the smallest shift that may raise an alarm
    least_items: _Size = 0.0  # nor may the shift be less than this many items' worth
    young_items: _Size = 0.0  # the same, while its baseline is young
    steady_least: _Positive | None = None  # what `least` may shrink to, where there is little noise
    cap: _Positive | None = None  # for a signal of distances, the bound that its function takes
    day_sd: _Positive = field(name="luck")  # of the day effect, until the series shows its own
    floor: _Positive  # the least SD of one run's total over its items
    clear: _Positive = 4.0  # SDs by which a shift must clear an autocorrelated day effect
    borne_out: _Positive = 3.2  # SDs by which later days must repeat a provisional alarm
    far: _Positive = 4.0  # SDs at which one run is worth a second look
    collapse: float | None = None  # a move, with its sign, that no gate may pass even once


class Rule(Struct, frozen=True, kw_only=True):
    """Every constant that decides an alarm or a finding, under its step of docs/method.md.

    A series records its rule, so a default is the value of a rule that did not record it. Where a
    constant may be None, that leaves its step out.
    """

    version: int = 1
    limits: dict[str, Limits] = {}  # by signal
    # 1. Levels
    few_items: _Count = 0  # up to here, a shift may not swell its own variance
    # 2. Days
    full_day: _Positive = 4.0  # however many runs a day has, it weighs no more than this many
    # 3 and 4. Evidence
    z_cap: _Positive = 3.0  # on each day's z, so that no single day can raise an alarm
    shifts: tuple[_Positive, ...] = (0.7, 1.2, 2.0, 3.0)  # that are weighed, in SDs of one run
    # 5. The shift must matter
    least_run_sds: _Positive = 3.0  # the least shift of a steady series, in its own noise
    young_runs: _Count = 8  # an item may have two usual values, and fewer runs can miss one
    clear_sampling: _Positive | None = None  # SDs of sampling noise, where `clear` asks for more
    # Of the day effect from one day to the next, as far as an alarm allows for it.
    autocorrelation: Annotated[float, Meta(ge=0, le=0.99)] = field(name="carry", default=0.7)
    slow_lag: _Span | None = None  # days, for a day effect that lasts
    slow_from_tokens: bool = True  # they show best how much a model wanders, for every signal
    slow_caution: _Positive = 4.0  # its variance is estimated poorly, so it counts so many times
    slow_prior: _Positive = 1.3  # over this multiple of the usual variance
    # 6. Whole runs are the null. A shift must be this much rarer, among runs drawn from the
    # baseline, than the evidence that it needs implies.
    resampling: _Positive | None = None
    gross: _Positive = 5.0  # times the least shift, for two runs to be enough and not three
    lasting_flip: _Positive | None = None  # how far an item must move to count towards flips
    # Provisional alarms, and the end of an incident
    same_day: _Positive = 2.0  # times the evidence, when runs and not days are the steps
    same_day_cap: _Positive = 3.0  # on each z there
    days_to_settle: _Count = 3  # to bear an alarm out, or to show a return
    band: _Positive = 2.0  # SDs within which a day is back at the baseline
    recovery: _Positive = 5.0  # the log likelihood ratio for a return to the baseline
    own_start: _Positive = 6.0  # how much better, in squared SDs, a second signal's start must fit
    longest_baseline: _Count = 400  # runs carried over an incident
    confirmed_width: _Positive = 1.25  # of the interval after an alarm, whose baseline had a part
    # Short of an alarm
    watch: _Positive = 0.25  # of an alarm's evidence
    watch_size: _Positive = 0.6  # of an alarm's least shift
    collapse_z: _Positive = 2.2  # SDs by which a collapse must leave the usual noise
    doubt: _Positive = 0.005  # of an alarm's evidence, for the reserve to be spent
    doubt_z: _Size = 0.5  # SDs by which the latest run must point the same way
    # Findings. Their thresholds allow for a look after every run of a year.
    finding_runs: _Span = 7  # the latest, which are searched for a pile-up and for stray text
    pile_p: _Positive = 5e-5
    stray_items: _Span = 2
    hour_days: _Span = 28
    hour_z: _Positive = 4.8
    backend_runs: _Span = 21
    backend_z: _Positive = 4.3
    least_points: _Positive = 0.04  # of an effect of the hour or of a back end
    least_log_tokens: _Positive = 0.1

    def least_finding(self, signal: str) -> float:
        return self.least_points if signal == "accuracy" else self.least_log_tokens
