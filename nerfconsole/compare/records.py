"""What goes into a comparison, and what comes out."""

from datetime import datetime
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nerfconsole.records import Effect, Outcome, State

OUTCOMES = tuple(Outcome)


class Origin(Struct, frozen=True, kw_only=True):
    """Where a side's samples came from."""

    label: str
    model: str | None = None
    dated: bool = False  # a range of dates that the user picked
    runs: int = 1
    first: datetime | None = None
    last: datetime | None = None
    settings: dict[str, Any] = {}
    panel: str | None = None  # its hash
    run_ids: tuple[int, ...] = ()  # oldest first, when the runs are in the store
    notices: tuple[str, ...] = ()


class Side(Struct, frozen=True, kw_only=True):
    origin: Origin
    probes: dict[str, str]  # by item, in the order that `item` counts
    questions: dict[str, str]  # by item, where known
    # One entry for each sample:
    item: NDArray[np.int64]
    day: NDArray[np.int64]
    outcome: NDArray[np.int8]  # a place in OUTCOMES
    tokens: NDArray[np.float64]  # NaN when unknown


class SideCounts(Struct, frozen=True, kw_only=True):
    origin: Origin
    days: int
    outcomes: dict[Outcome, int]
    output_tokens: float | None  # the median sample of the paired items
    unpaired: tuple[str, ...]  # items that the other side lacks


class ProbeRow(Struct, frozen=True, kw_only=True):
    probe: str
    n: int
    accuracy_a: float
    accuracy_b: float
    delta: float
    worse: int
    better: int
    p: float


class Flip(Struct, frozen=True, kw_only=True):
    item: str
    probe: str
    accuracy_a: float
    accuracy_b: float


class Comparison(Struct, frozen=True, kw_only=True):
    n: int  # paired items
    accuracy_a: float
    accuracy_b: float
    delta: float  # B − A
    se: float
    worse: int  # items that did worse in B
    better: int
    p: float  # one-sided, that B is worse, pooled over the probes
    verdict: State
    sentence: str
    low: float  # the 95% interval of `delta`
    high: float
    test: str  # the pooled test's name
    alpha: float  # the level that each test of accuracy was held to
    p_largest_drop: float | None  # these two need several probes
    p_fisher: float | None
    smallest_drop: float  # that it would have found four times in five
    tokens: Effect | None  # `alarmed` when the change is both significant and large
    p_tokens: float | None  # two-sided
    exploratory: bool
    day_noise: bool  # whether errors and p-values include it
    probes: tuple[ProbeRow, ...]
    flipped: tuple[Flip, ...]  # the largest drop first, the largest gain last
    ungraded: tuple[str, ...]  # shared items with no graded sample on one side
    reworded: tuple[str, ...]  # shared ids whose questions differ
    a: SideCounts
    b: SideCounts
    notices: tuple[str, ...]
