"""What goes into a comparison, and what comes out."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from itertools import compress
from math import nan
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nerfconsole.errors import InputError
from nerfconsole.records import Effect, Item, Model, Outcome, State
from nerfconsole.store.connection import Store

MAX_DROP = 0.1
OUTCOMES = tuple(Outcome)
AMOUNTS = ("output_tokens", "reasoning_tokens", "cost_usd", "latency_ms")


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


class Said(NamedTuple):
    item: str
    outcome: Outcome
    text: str


ReadReplies = Callable[[Store, Collection[str]], Iterable[Said]]  # of these items, oldest first


class Side(Struct, frozen=True, kw_only=True):
    origin: Origin
    probes: dict[str, str]  # by item, in the order that `item` counts
    questions: dict[str, str]  # by item, where known
    # One entry for each sample:
    item: NDArray[np.int64]
    day: NDArray[np.int64]
    outcome: NDArray[np.int8]  # a place in OUTCOMES
    amounts: dict[str, NDArray[np.float64]]  # for each of AMOUNTS; NaN when unknown
    host: str | None = None  # the one that served it, where a router tells
    machines: frozenset[str | None] = frozenset()  # where its runs were made
    open_ended: frozenset[str] = frozenset()  # items with no right answer
    habits: dict[str, list[dict[str, float]]] = {}  # by prompt with no key, each reply's features
    replies: "ReadReplies | None" = None  # they are read only when they are to be shown
    is_public: bool = False  # its prompts and replies hold nothing of the user's own
    history: "Side | None" = None  # more days of the same series, which show its day-to-day noise


class Asking(NamedTuple):
    """A side that has to be asked."""

    model: Model
    label: str = ""
    prices: dict[str, float] = {}  # a host's list prices, for the estimate alone  # noqa: RUF012
    optional: bool = False  # if it fails, the others are still compared


class Figure(Struct, frozen=True, kw_only=True):
    """One side on one measure. Both intervals hold for all the sides at once."""

    value: float
    low: float
    high: float
    rank: int  # by value alone; 1 is the most accurate, or the least of anything else
    best_rank: int  # the ranks that the evidence leaves open
    worst_rank: int


class Standing(Struct, frozen=True, kw_only=True):
    """A side among three or more. A measure is None where too few of its samples have it."""

    label: str
    accuracy: Figure | None
    output_tokens: Figure | None
    cost_per_correct: Figure | None  # dollars
    latency_ms: Figure | None


class SideCounts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    origin: Origin
    days: int
    outcomes: dict[Outcome, int]
    output_tokens: float | None  # the median sample of the paired items
    tokens_known: bool
    unpaired: tuple[str, ...]  # items that the other side lacks
    standing: Standing | None = None


class Difference(Struct, frozen=True, kw_only=True):
    """Side B against side A, on the items that both answered."""

    n: int  # paired items
    accuracy_a: float
    accuracy_b: float
    delta: float  # B − A
    worse: int  # items that did worse in B
    better: int
    p: float  # one-sided, that B is worse


class ProbeRow(Difference, frozen=True, kw_only=True):
    probe: str


class Flip(Struct, frozen=True, kw_only=True):
    item: str
    probe: str
    accuracy_a: float
    accuracy_b: float


class Keyless(Struct, frozen=True, kw_only=True):
    """The prompts with no right answer, on which the sides can differ but neither is worse."""

    n: int
    different: bool | None  # None where there are too few replies to tell
    differences: tuple[str, ...]  # in words, such as "longer sentences"
    p_wording: float | None
    # For each prompt, how much further the sides' replies are from each other than from their own.
    distances: dict[str, float]


class Comparison(Difference, frozen=True, kw_only=True):
    """The difference over all the probes, with all else that was found."""

    se: float
    verdict: State
    sentence: str = ""
    low: float  # the interval of `delta`
    high: float
    confidence: float  # of that interval, chosen so that it agrees with the one-sided test
    no_accuracy: str | None  # why there is no verdict on accuracy, if there is none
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
    notices: tuple[str, ...] = ()
    max_drop: float  # the loss of accuracy that matters
    repeated: bool  # a larger loss held up on these very items, each asked several times
    keyless: Keyless | None = None
    cost_ratio: float | None = None  # B over A, on the paired items, as is the next
    time_ratio: float | None = None
    items_to_decide: int | None = None  # how many more it would take, where it is undecided
    cost_to_decide: float | None = None  # dollars, for those items on both sides
    decision: str = ""  # the answer to "can I move from A to B?", in one line

    @property
    def is_open(self) -> bool:
        """Whether a drop that matters is neither shown nor ruled out."""
        shown = self.verdict in (State.DEGRADED, State.IMPROVED)
        return not self.no_accuracy and not shown and self.low < -self.max_drop


class Ranking(Struct, frozen=True, kw_only=True):
    comparisons: list[Comparison]  # of each other side with the first
    standings: list[Standing] = []  # the most accurate first; none for a plain pair
    sentence: str = ""
    notices: tuple[str, ...] = ()
    unanswered: tuple[str, ...] = ()  # why each side that is missing could not be asked

    @property
    def warnings(self) -> tuple[str, ...]:
        """What to say beside the comparisons, where they are given as data."""
        first = self.comparisons[0]
        return self.unanswered or (*first.a.origin.notices, *first.b.origin.notices)


MAX_ITEMS = 1_000_000

_OUTCOME_PLACES = {str(outcome): place for place, outcome in enumerate(OUTCOMES)}


class SideSamples:
    def __init__(self, label: str) -> None:
        self._label = label
        self._items: dict[tuple[str, str], int] = {}  # by id and probe
        self.open_ended: set[str] = set()
        self._habits: list[tuple[int, str, dict[str, float]]] = []  # with the run and the item
        self._run, self._item = array("i"), array("i")
        self._outcome = array("b")
        self._amounts = {name: array("d") for name in AMOUNTS}

    def add(self, runs: Sequence[int], columns: Mapping[str, Sequence[Any]]) -> None:
        """`columns` are named as in the store."""
        known, items = self._items, columns["item"]
        self._run.extend(runs)
        self._item.extend(
            [known.setdefault(k, len(known)) for k in zip(items, columns["probe"], strict=True)]
        )
        self._outcome.extend(map(_OUTCOME_PLACES.__getitem__, columns["outcome"]))
        for name, amounts in self._amounts.items():
            given = np.array(columns[name], float) if name in columns else np.full(len(runs), nan)
            amounts.frombytes(given.tobytes())
        self.open_ended.update(compress(items, columns.get("open_ended") or ()))
        for run, item, encoded in zip(runs, items, columns.get("features") or (), strict=False):
            if encoded and '"wording:0"' in encoded:
                features = msgspec.json.decode(encoded, type=dict[str, float | None]).items()
                self._habits.append((run, item, {k: v for k, v in features if v is not None}))
        if len(known) > MAX_ITEMS:
            raise InputError(f"{self._label}: a side may have {MAX_ITEMS:,} items. Split it.")

    def side(
        self, origin: Origin, starts: Mapping[int, datetime | None], items: Mapping[str, Item]
    ) -> Side:
        """Of the runs in `starts` alone. A run with no time counts as a day of its own."""
        days = np.full(max(*starts, max(self._run, default=0)) + 1, -1)
        for run, start in starts.items():
            days[run] = start.toordinal() if start else date.max.toordinal() + run
        day = days[np.asarray(self._run)]
        kept = day >= 0
        if not kept.any():
            raise InputError(f"{self._label} has no samples. Choose another side.")
        item = np.asarray(self._item)[kept]
        keys = list(self._items)
        probes = dict(sorted((keys[place] for place in np.unique(item)), reverse=True))
        places = {name: place for place, name in enumerate(probes)}
        habits = defaultdict(list)
        for run, name, features in self._habits:
            if run in starts:
                habits[name].append(features)
        return Side(
            habits=dict(habits),
            origin=origin,
            probes=probes,
            questions={name: items[name].question for name in probes if name in items},
            item=np.array([places.get(name, -1) for name, _ in keys], np.int64)[item],
            day=day[kept],
            outcome=np.asarray(self._outcome)[kept],
            amounts={name: np.asarray(values)[kept] for name, values in self._amounts.items()},
            open_ended=frozenset(self.open_ended | {i.id for i in items.values() if i.open_ended}),
        )
