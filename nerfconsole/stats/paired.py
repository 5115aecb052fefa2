"""Fixed-sample tests on paired items, for a single look. Each takes the items' differences, B − A.

The tests of a drop follow Kübler et al. (arXiv 2602.10144); the errors and the smallest drop
follow Miller (arXiv 2411.00640).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from nerfconsole.stats.intervals import Range, t_quantile
from nerfconsole.stats.observations import Floats

ALPHA = 0.05
POWER = 0.8
# With few flips the error is itself unknown. No flip in n items still allows 3 / n.
LEAST_SE_ITEMS = 1.5

_TIE = 1e-9
_MOST_EXACT_ITEMS = 1_000  # of unequal sizes; beyond this, the normal curve is as good
_FINEST_STEPS = 360


class Estimate(NamedTuple):
    mean: float
    se: float
    freedom: float  # degrees of freedom

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        reach = t_quantile(self.freedom, confidence) * self.se
        return self.mean - reach, self.mean + reach

    def p_below_zero(self) -> float:
        if not self.se:
            return 0.0 if self.mean < 0 else 1.0
        return float(special.stdtr(self.freedom, self.mean / self.se))

    def with_noise(self, variance: float, freedom: int) -> "Estimate":
        """Adds independent noise, known to `freedom` degrees (0: taken as exact).

        The degrees of freedom are Satterthwaite's (1946): (Σv)² / Σ(v² / df).
        """
        total = self.se**2 + variance
        doubt = self.se**4 / self.freedom + (variance**2 / freedom if freedom else 0)
        return Estimate(self.mean, math.sqrt(total), total**2 / doubt if doubt else math.inf)


def paired_estimate(differences: Floats) -> Estimate:
    """The mean difference and s / √n. With one difference an item, that is clustered by item."""
    count = len(differences)
    spread = float(differences.std(ddof=1)) if count > 1 else 0.0
    return Estimate(float(differences.mean()), spread / math.sqrt(count), max(count - 1, 1))


def mean_range(values: Sequence[float]) -> Range:
    """Student's (1908) interval of the mean. One value bounds nothing."""
    estimate = paired_estimate(np.array(values))
    return Range(estimate.mean, *(estimate.interval() if values[1:] else (-math.inf, math.inf)))


def mcnemar(worse: int, better: int) -> float:
    """Exact and one-sided: P(Binomial(worse + better, ½) ≥ worse)."""
    return float(special.betainc(worse, better + 1, 0.5)) if worse else 1.0


class SignFlips:
    """The sign-flip permutation test. With one sample an item, it is McNemar's.

    Its distribution is computed and not sampled, so a result never depends on a seed or an order.
    """

    def __init__(self, differences: Floats) -> None:
        moved = differences[np.abs(differences) > _TIE]
        self._weights = _whole_weights(np.abs(moved))
        self._total = int(self._weights.sum())
        self._scale = math.sqrt(float(np.square(self._weights).sum())) or 1.0
        self.z = (2 * int(self._weights[moved < 0].sum()) - self._total) / self._scale

    def p(self, z: float | None = None) -> float:
        """The chance of a standardised drop of at least `z`; by default, of the one seen."""
        z = self.z if z is None else z
        lost = math.ceil((z * self._scale + self._total) / 2 - 1e-6)
        if not 0 < lost <= self._total:
            return float(lost <= 0)
        if self._total == len(self._weights):
            return mcnemar(lost, self._total - lost)
        if len(self._weights) > _MOST_EXACT_ITEMS:
            return float(special.ndtr(-z))
        return min(1.0, float(self._chances()[lost:].sum()))

    def _chances(self) -> Floats:
        """Of each total weight that fair coins could put on the losing side."""
        chances = np.zeros(self._total + 1)
        chances[0], reach = 1.0, 1
        for weight in np.sort(self._weights).tolist():
            chances[:reach] /= 2
            chances[weight : weight + reach] += chances[:reach].copy()
            reach += weight
        return chances


def _whole_weights(sizes: Floats) -> NDArray[np.int64]:
    """Sizes in whole steps. Where they must be rounded, the test of the rounded ones is exact."""
    if not len(sizes):
        return np.zeros(0, np.int64)
    relative = sizes / sizes.max()
    distinct = np.unique(relative.round(12))
    for steps in range(1, _FINEST_STEPS + 1):
        if np.abs(distinct * steps - (distinct * steps).round()).max() < 1e-6:
            break
    return np.asarray(np.maximum((relative * steps).round(), 1), np.int64)


def largest_drop(groups: Sequence[SignFlips]) -> float:
    """The chance that any group shows a standardised drop as large as the largest seen.

    For independent groups it is 1 − Π(1 − p), as in Šidák (1967).
    """
    largest = max(group.z for group in groups)
    chances = [group.p(largest) for group in groups]
    return 1.0 if max(chances) >= 1 else -math.expm1(sum(math.log1p(-p) for p in chances))


def fisher(p_values: Sequence[float]) -> float:
    """Fisher's (1932) combination: −2 Σ ln p is χ² with two degrees of freedom for each p."""
    if min(p_values) <= 0:
        return 0.0
    return float(special.chdtrc(2 * len(p_values), -2 * sum(map(math.log, p_values))))


def smallest_drop(se: float) -> float:
    """The drop that a two-sided test at ALPHA finds with probability POWER: (1.96 + 0.84) se."""
    return float(special.ndtri(1 - ALPHA / 2) + special.ndtri(POWER)) * se


def items_needed(variance: float, drop: float) -> int:
    """How many paired items find `drop`, when their differences have this variance."""
    return math.ceil((smallest_drop(math.sqrt(variance)) / drop) ** 2)
