"""What a rule consists of. Its values are in the table of signals, and are stored with a series."""

from typing import Annotated

from msgspec import Meta, Struct, field

_Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]


_Size = Annotated[float, Meta(ge=0, le=1e9)]


class Limits(Struct, frozen=True, kw_only=True):
    """One signal's thresholds. Sizes are in its unit: a fraction, a natural log or a distance."""

    # The likelihood ratio that an alarm needs; None where that direction is not watched.
    fall: _Positive | None = 200
    rise: _Positive | None = 200
    least: _Positive  # the smallest shift that may raise an alarm
    least_items: _Size = 0.0  # nor may the shift be less than this many items' worth
    steady_least: _Positive | None = (
        None  # what `least` may shrink to, in a series with little noise
    )
    cap: _Positive | None = None  # for a signal of distances, the bound that its function takes
    day_sd: _Positive = field(name="luck")  # of the day effect, until the series shows its own
    floor: _Positive  # the least SD of one run's total over its items
    clear: _Positive = 4.0  # SDs by which a shift must clear an autocorrelated day effect
    borne_out: _Positive = 3.2  # SDs by which later days must repeat a provisional alarm
    far: _Positive = 4.0  # SDs at which one run is worth a second look
    collapse: float | None = None  # a move, with its sign, that no gate may pass even once


class Rule(Struct, frozen=True, kw_only=True):
    version: int = 1
    limits: dict[str, Limits] = {}  # by signal
    same_day: _Positive = 2.0  # times the evidence, when runs and not days are the steps
    # Of the day effect from one day to the next, as far as an alarm allows for it.
    autocorrelation: Annotated[float, Meta(ge=0, le=0.99)] = field(name="carry", default=0.7)
    # A shift must be this much rarer, among whole runs drawn from the baseline, than the evidence
    # that it needs implies. None also lets two runs make an alarm.
    resampling: _Positive | None = None
    slow_lag: Annotated[int, Meta(ge=1, le=100)] | None = None  # days, for a day effect that lasts
    few_items: Annotated[int, Meta(ge=0)] = 0  # up to here, a shift may not swell its own variance
    watch: _Positive = 0.25  # of an alarm's evidence
    watch_size: _Positive = 0.6  # of an alarm's least shift
    follow_up_hint: _Positive = 0.005  # of an alarm's evidence, for items to be asked again
    follow_up_z: _Positive = 3.4  # that their fresh samples must reach
    recovery: _Positive = 5.0  # the log likelihood ratio for a return to the baseline
    collapse_z: _Positive = 2.2  # SDs by which a collapse must leave the usual noise
