"""95% intervals for a handful of samples. Importing this loads neither numpy nor scipy."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

_Z = 1.96


class Range(NamedTuple):
    centre: float
    low: float
    high: float


@lru_cache(maxsize=1024)
def t_quantile(degrees: float, confidence: float = 0.95) -> float:
    """The point of Student's t that bounds a two-sided interval: by default, its 97.5% point."""
    from scipy.special import stdtrit  # slow to import, and a first paint must not wait for it

    return float(stdtrit(degrees, (1 + confidence) / 2))


def wilson(share: float, count: int, z: float = _Z) -> Range:
    """Wilson's (1927) score interval: (p + z²/2n ± z√(p(1 − p)/n + z²/4n²)) / (1 + z²/n).

    It also holds, with room to spare, for the mean of any values between 0 and 1.
    """
    pull = z * z / count
    half = math.sqrt(pull * share * (1 - share) + pull * pull / 4)
    low, high = ((share + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return Range(share, max(0.0, min(low, share)), min(1.0, max(high, share)))


def paired_change(differences: Sequence[float]) -> Range:
    """Agresti and Min's (2005) interval for paired proportions.

    It is Wald's, after half a count is added to each entry of the 2×2 table, so that two flips
    prove nothing.
    """
    count = len(differences) + 2
    shrunk = sum(differences) / count
    variance = (sum(value * value for value in differences) + 1) / count - shrunk**2
    half = _Z * math.sqrt(variance / count)
    centre = fmean(differences)
    return Range(centre, min(shrunk - half, centre), max(shrunk + half, centre))
