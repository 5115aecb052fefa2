"""Judges whether two sets of picks come from one model, or differ as settings would make them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import inf, sqrt
from statistics import fmean, median_low, mode

import numpy as np
from numpy.typing import NDArray

from nerfconsole.diagnosis.checks.check import CheckState, Judgement
from nerfconsole.exchange.picks import Draw, Picks
from nerfconsole.probes.identity import IDENTITY_ITEMS
from nerfconsole.providers.presets import PRESETS, Kind
from nerfconsole.text import listed

_P = 0.005
_P_SECOND = 0.1  # where the answers at temperature 0 have differed already
_SHUFFLES = 2000
_LEAST_PICKS = 16  # a side
_STEADY_FAVOURITES, _OTHER_FAVOURITES = 5, 3  # of six
_TEMPLATE_TOKENS = 3  # too few to hold a system prompt
_LEAST_LOGPROB = -4.0  # rarer tokens are the noisiest
# In nats. A restart or a prompt cache moves logprobs by less than the first.
_LOGPROBS_AGREE, _LOGPROBS_DIFFER = 0.12, 0.25
_SEEN_SHARES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)

_Tables = list[NDArray[np.int64]]  # for each item, two rows that count each pick


def resemblance(
    ours: Picks, theirs: Picks, reference: str, greedy: Sequence[Picks] = ()
) -> Judgement:
    """`reference` names `theirs` for people. `greedy` has each side's picks at temperature 0."""
    tables, added = _tables(ours, theirs), _added_tokens(ours, theirs)
    usable = [sum(int(table[side].sum()) for table in tables) for side in (0, 1)]
    gap, noise = _logprob_gap(ours, theirs), max(map(_logprob_noise, (ours, theirs)))
    other_tokenizer = bool(added) and max(added) - min(added) > _TEMPLATE_TOKENS
    excuse = _other_settings(ours, theirs) or (
        None if other_tokenizer else _other_prompt(ours, theirs)
    )
    seen = ["it counts the same texts in other tokens"] if other_tokenizer else []
    # A template's smallest detail moves logprobs, so they count on identical prompts alone.
    if proven := gap is not None and not any(added) and gap >= max(_LOGPROBS_DIFFER, 2 * noise):
        seen.append(f"its token probabilities differ by {gap:.2f} nats")
    elif shortfall := _shortfall(ours, theirs, usable):
        return Judgement(CheckState.UNSURE, shortfall)
    other = _other_favourites(greedy)
    if moved := (other or 0) >= _OTHER_FAVOURITES:
        seen.insert(0, f"it gives other answers to {other} questions at temperature 0")
    if tables and (p := _p(tables, np.random.default_rng(0))) <= (_P_SECOND if moved else _P):
        seen.insert(0, f"it makes other free picks (p {'< 0.001' if p < 0.001 else f'= {p:.3f}'})")
        if not proven:
            proven, excuse = True, excuse or _other_sampling(ours, theirs, tables, gap, other)
    if not seen:
        return Judgement(CheckState.PASS, _cleared(reference, tables, usable, gap, added))
    text = f"Set against {reference}, {listed(seen)}."
    if proven and not excuse:
        return Judgement(CheckState.FAIL, f"{text} No setting that was seen explains that.")
    cause = "rounding can break a close tie" if moved else "a gateway may do its own counting"
    excuse = excuse or f"{cause}, and the picks are alike"
    return Judgement(CheckState.UNSURE, f"{text} That proves nothing, since {excuse}.")


def _tables(ours: Picks, theirs: Picks) -> _Tables:
    counts = {
        item.id: [
            Counter(d.pick for d in side.draws.get(item.id, ()) if d.pick)
            for side in (ours, theirs)
        ]
        for item in IDENTITY_ITEMS
    }
    # What is said to most questions alike picks nothing: it is a gateway's stock reply.
    asked = Counter(pick for a, b in counts.values() for pick in a + b)
    stock = {pick for pick, items in asked.items() if items > 2 and not pick.isdecimal()}
    tables = (
        np.array(
            [[side[pick] for pick in sorted((a + b).keys() - stock)] for side in (a, b)], np.int64
        )
        for a, b in counts.values()
    )
    return [table for table in tables if table.sum(axis=1).all()]


def _p(tables: _Tables, random: np.random.Generator, shuffles: int = _SHUFFLES) -> float:
    """A permutation test of Pearson's χ², summed over the items. It is exact for any habits."""
    statistic = np.zeros(shuffles + 1)
    for table in tables:
        both, size = table.sum(axis=0), table[0].sum()
        shuffled = random.multivariate_hypergeometric(both, size, shuffles, method="count")
        share = size / both.sum()
        squares = (np.vstack([table[0], shuffled]) - share * both) ** 2 / np.maximum(both, 1)
        statistic += squares.sum(axis=1) / (share * (1 - share))
    return float(np.mean(statistic >= statistic[0] - 1e-9))


def _added_tokens(ours: Picks, theirs: Picks) -> list[int]:
    """How many more input tokens we count than they do, for each item that both counted."""
    a, b = (
        {
            item: mode(counts)
            for item, draws in side.draws.items()
            if (counts := [draw.input_tokens for draw in draws if draw.input_tokens])
        }
        for side in (ours, theirs)
    )
    return [a[item] - b[item] for item in a if item in b]


def _logprob_gap(ours: Picks, theirs: Picks) -> float | None:
    """The mean gap between likely first tokens, at whatever temperature brings them closest."""
    pairs, shared = [], False
    for item in IDENTITY_ITEMS:
        a, b = (_mean_logprobs(side.draws.get(item.id, ())) for side in (ours, theirs))
        likely = [t for t in a | b if max(a.get(t, -inf), b.get(t, -inf)) >= _LEAST_LOGPROB]
        if len(a) > 1 and len(b) > 1 and len(likely) > 1:
            shared |= not a.keys().isdisjoint(b)
            # A token that is missing from a list is at most as likely as its last.
            pair = np.array([[own.get(t, min(own.values())) for t in likely] for own in (a, b)])
            pairs.append(pair - pair.mean(axis=1, keepdims=True))
    if not shared or len(pairs) < 2:  # hosts may spell the same tokens differently
        return None
    both = np.hstack(pairs)
    spread = np.linalg.norm(both, axis=1, keepdims=True) + 1e-9
    scaled = both / spread * spread.min()
    return float(np.abs(scaled[0] - scaled[1]).mean())


def _mean_logprobs(draws: Sequence[Draw]) -> dict[str, float]:
    values = defaultdict(list)
    for draw in draws:
        for token, value in (draw.logprobs or {}).items():
            values[token].append(min(max(value, -30.0), 0.0))
    return {token: fmean(own) for token, own in values.items()}


def _logprob_noise(side: Picks) -> float:
    halves = ({item: draws[half::2] for item, draws in side.draws.items()} for half in (0, 1))
    return _logprob_gap(*(Picks({}, half) for half in halves)) or 0.0


def _shortfall(ours: Picks, theirs: Picks, usable: list[int]) -> str | None:
    for who, side in (("The endpoint", ours), ("The reference", theirs)):
        asked = sum(len(side.draws.get(item.id, ())) for item in IDENTITY_ITEMS)
        if (made := sum(int(table[0].sum()) for table in _tables(side, side))) < asked / 3:
            return f"{who} declined to pick in {asked - made} of {asked} replies."
    if min(usable) < _LEAST_PICKS:
        return f"Only {usable[0]} and {usable[1]} picks can be compared; it takes {_LEAST_PICKS}."
    return None


def _other_settings(ours: Picks, theirs: Picks) -> str | None:
    names = ("system", "effort", "extra_body", "hermetic")
    if other := [name for name in names if ours.settings.get(name) != theirs.settings.get(name)]:
        return f"the two were asked with another {listed(other)} setting"
    providers = {str(side.settings.get("provider")) for side in (ours, theirs)}
    if len(providers) > 1 and any(p in PRESETS and PRESETS[p].kind is Kind.CLI for p in providers):
        return "a vendor's CLI adds a prompt of its own"
    return None


def _other_prompt(ours: Picks, theirs: Picks) -> str | None:
    if not (added := _added_tokens(ours, theirs)):
        is_one_host = ours.settings.get("endpoint") == theirs.settings.get("endpoint")
        return None if is_one_host else "with no token counts, a hidden prompt cannot be ruled out"
    if abs(usual := median_low(added)) > _TEMPLATE_TOKENS:
        who = "the endpoint" if usual > 0 else "the reference"
        return f"{who} adds {abs(usual):,} more tokens to each prompt, which may steer it"
    return None


def _other_favourites(greedy: Sequence[Picks]) -> int | None:
    """How many answers differ at temperature 0. None if a side still varies, or was not asked.

    No sampling setting changes a model's likeliest answer, though rounding may break a close tie.
    """
    steady = [
        {
            item: first.pick
            for item, (first, *again) in side.draws.items()
            if first.pick and again and all(draw.pick == first.pick for draw in again)
        }
        for side in greedy
    ]
    if not greedy or min(map(len, steady)) < _STEADY_FAVOURITES:
        return None
    return sum(pick != steady[1].get(item, pick) for item, pick in steady[0].items())


def _other_sampling(
    ours: Picks, theirs: Picks, tables: _Tables, gap: float | None, other_favourites: int | None
) -> str | None:
    """A lower temperature, or a top-k, keeps a model's favourites and repeats them more often."""
    if gap is not None and gap < _LOGPROBS_AGREE:
        return "the token probabilities agree, so the hosts may only sample differently"
    if (other_favourites or 0) >= _OTHER_FAVOURITES:
        return None
    # The chance that two picks match: within each side, and across the sides.
    within = np.mean(
        [
            (t * (t - 1)).sum(axis=1) / np.maximum(t.sum(axis=1) * (t.sum(axis=1) - 1), 1)
            for t in tables
        ],
        axis=0,
    )
    across = fmean((t[0] * t[1]).sum() / t.sum(axis=1).prod() for t in tables)
    loose, tight = sorted(within)
    # A sharper copy matches the looser side as often as that matches itself, to within three SDs.
    draws = np.hstack(tables).sum(axis=1).min()
    fits = tight >= 1.25 * loose and across >= loose - 3 * sqrt(loose * tight / draws)
    sampling = {(s.settings.get("temperature"), s.settings.get("top_p")) for s in (ours, theirs)}
    if len(sampling) == 1 and other_favourites is None:
        # Both were asked alike, but a host may use its own temperature, so a close fit is excused.
        fits &= across >= 0.7 * sqrt(loose * tight) or tight >= 0.95
    return "another temperature would have the same effect" if fits else None


def _cleared(
    reference: str, tables: _Tables, usable: list[int], gap: float | None, added: list[int]
) -> str:
    beside = ["token probabilities"] * (gap is not None and not any(added)) + [
        "token counts"
    ] * bool(added)
    basis = listed([f"{usable[0]} picks against {usable[1]}", *beside])
    share = _share_seen(tables)
    power = (
        f"It would most likely have seen a model that picks otherwise {share:.0%} of the time"
        if share
        else "These picks vary so much that only a model with strong habits would have shown"
    )
    if "token probabilities" in beside:
        power += f", or probabilities {_LOGPROBS_DIFFER} nats apart"
    return f"It could not be told from {reference}, by {basis}. {power}."


def _share_seen(tables: _Tables) -> float | None:
    """The least share of picks that, moved to a new favourite, fails the test 4 times in 5."""
    random = np.random.default_rng(0)

    def redrawn(table: NDArray[np.int64], share: float) -> NDArray[np.int64]:
        habits, sizes = table.sum(axis=0) / table.sum(), table.sum(axis=1)
        moved = random.multinomial(sizes[0], [*(habits * (1 - share)), share])
        return np.array([moved, random.multinomial(sizes[1], [*habits, 0])])

    for share in _SEEN_SHARES:
        tries = (_p([redrawn(t, share) for t in tables], random, 400) <= _P for _ in range(15))
        if fmean(tries) >= 0.8:
            return share
    return None
