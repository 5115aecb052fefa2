"""Whether a higher reasoning effort made a model reason for longer, on the same items."""

from math import exp
from typing import NamedTuple

import numpy as np

from nerfconsole.stats.observations import Floats
from nerfconsole.stats.paired import paired_estimate

_LEAST_ITEMS = 5
_LEAST_TOKENS = 30  # with less at high effort, the items were too easy to tell
_SAME = 1.15
_HEEDED = 1.8  # high effort usually takes twice the tokens of low, or more


class EffortRatio(NamedTuple):
    """Reasoning at the higher effort over that at the lower, with one-sided 95% bounds."""

    ratio: float
    low: float
    high: float

    @property
    def ignored(self) -> bool:
        """For efforts as far apart as low and high."""
        return self.ratio <= _SAME and self.high < _HEEDED

    @property
    def unmoved(self) -> bool:
        """A stricter test, for efforts that lie close together."""
        return self.low <= 1 and self.high < _SAME

    @property
    def heeded(self) -> bool:
        return not self.ignored and (self.low > 1 or self.ratio >= _HEEDED)


def effort_ratio(lower: Floats, higher: Floats) -> EffortRatio | None:
    """From each item's reasoning tokens at both efforts. None when they cannot tell."""
    if len(higher) < _LEAST_ITEMS or np.median(np.maximum(lower, higher)) < _LEAST_TOKENS:
        return None
    estimate = paired_estimate(np.log1p(higher) - np.log1p(lower))
    low, high = estimate.interval(0.9)
    return EffortRatio(exp(estimate.mean), exp(low), exp(high))
