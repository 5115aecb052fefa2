"""The rule's thresholds. A series keeps the ones it began with."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

VERSION = 1

_Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]


class Family(StrEnum):
    """The kinds of signal, in the order in which a sentence names them."""

    ACCURACY = "accuracy"
    PROBE = "probe"  # accuracy on one probe
    OUTPUT_TOKENS = "output_tokens"
    OTHER_MODEL = "other_model"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    UNPARSED = "unparsed"
    INPUT_TOKENS = "input_tokens"
    LOGPROB = "logprob"
    PICK = "pick"
    STYLE = "style"
    TOKEN_PROFILE = "token_profile"
    LATENCY = "latency"
    SPEED = "tokens_per_second"


class Limits(Struct, frozen=True, kw_only=True):
    """Sizes are in the signal's own unit: a fraction, a natural log or a distance."""

    fall: _Positive | None  # the evidence needed; None where that direction is not watched
    rise: _Positive | None
    least: _Positive  # the smallest shift that may raise an alarm
    luck: _Positive  # the SD of a day's luck, until the series shows its own
    floor: _Positive  # the least SD of one run's total over its items
    clear: _Positive = 4.0  # SDs by which a shift must clear a lasting spell of luck
    borne_out: _Positive = 3.2  # SDs by which later days must repeat a provisional alarm
    far: _Positive = 4.0  # SDs at which one run is worth a second look


def _both(*, least: float, luck: float, floor: float, fall: float | None = 200) -> Limits:
    return Limits(fall=fall, rise=200, least=least, luck=luck, floor=floor)


_RATE = _both(least=0.05, luck=0.01, floor=1)
_TIMING = _both(least=0.4, luck=0.15, floor=0.3)


class Rule(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    limits: dict[Family, Limits] = {}
    same_day: _Positive = 2.0  # times the evidence, when runs and not days are the steps
    carry: Annotated[float, Meta(ge=0, le=0.99)] = 0.7  # of a day's luck, in a lasting spell
    watch: _Positive = 0.25  # of an alarm's evidence
    watch_size: _Positive = 0.6  # of an alarm's least shift
    recovery: _Positive = 5.0  # the log likelihood ratio for a return to the baseline


RULE = Rule(
    limits={
        Family.ACCURACY: Limits(
            fall=20, rise=2000, least=0.03, luck=0.01, floor=1, clear=3.15, borne_out=2.5, far=3
        ),
        Family.PROBE: Limits(fall=125, rise=None, least=0.1, luck=0.015, floor=1),
        Family.OUTPUT_TOKENS: Limits(
            fall=200, rise=200, least=0.2, luck=0.035, floor=0.3, clear=5.5
        ),
        # A fall is no news: it follows each time a user accepts the other model.
        Family.OTHER_MODEL: _both(fall=None, least=0.05, luck=0.01, floor=1),
        Family.REFUSED: _RATE,
        Family.TRUNCATED: _RATE,
        Family.UNPARSED: _RATE,
        Family.INPUT_TOKENS: _both(least=0.03, luck=0.003, floor=0.05),
        Family.LOGPROB: _both(fall=None, least=0.17, luck=0.015, floor=0.1),
        Family.PICK: _both(fall=None, least=0.03, luck=0.003, floor=0.3),
        Family.STYLE: _both(fall=None, least=0.09, luck=0.01, floor=0.1),
        Family.TOKEN_PROFILE: _both(fall=None, least=0.1, luck=0.01, floor=0.3),
        Family.LATENCY: _TIMING,
        Family.SPEED: _TIMING,
    }
)
