"""What is wrong with a series' latest runs, as far as can be seen with no baseline."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, expm1

import numpy as np
from msgspec.structs import replace

from nerfconsole.records import Caveat, Finding, Run, Verdict
from nerfconsole.stats.hours import hour_effect
from nerfconsole.stats.observations import Floats
from nerfconsole.text import counted
from nerfconsole.verdicts.effects import item_moves, normal_effect
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.rule import Rule
from nerfconsole.verdicts.scan import Scan
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS
from nerfconsole.verdicts.wording import clause

_PROOFS = 5


def with_findings(
    verdict: Verdict, history: History, runs: Sequence[Run], scan: Scan, at: int
) -> Verdict:
    """`runs` are the history's. `at` is the place of the last of them in the scan."""
    by_hour, no_effect = time_of_day(history, runs, scan, at)
    findings = (pile_up(history, runs, scan.rule), stray_text(runs, scan.rule), by_hour)
    verdict = replace(verdict, findings=tuple(filter(None, findings)))
    if no_effect:
        verdict = verdict.with_caveats(Caveat(no_effect))
    return verdict


def pile_up(history: History, runs: Sequence[Run], rule: Rule) -> Finding | None:
    """A faint pile shows only over several runs, and a new one only in the latest."""
    last = len(runs) - 1
    for first in (max(len(runs) - rule.finding_runs, 0), last):
        own = history.of_runs(first, last)
        if (spike := history.pile_up(own)) and spike.p <= rule.pile_p:
            break
    else:
        return None
    piled = own.start + np.flatnonzero(history.stops[own] == spike.at)
    reasoning = np.isfinite(history.measures["reasoning_tokens"][piled]).any()
    stop = "stopped reasoning" if reasoning else "ended"
    text = (
        f"In {_latest(last + 1 - first)}, {len(piled):,} of {own.stop - own.start:,} replies {stop}"
        f" at exactly {spike.at:,} tokens, on {counted(spike.size, 'item')}. That is far beyond"
        " chance, and fits a limit that you did not set."
    )
    proof = {history.items[history.item[i]]: runs[history.run[i]].number for i in piled[::-1]}
    return Finding("pile_up", text, tuple((run, item) for item, run in proof.items())[:_PROOFS])


def stray_text(runs: Sequence[Run], rule: Rule) -> Finding | None:
    recent = [run for run in runs[-rule.finding_runs :] if run.summary.texts]
    stray = [(run.number, *each) for run in reversed(recent) for each in run.summary.stray_text]
    # Where most of an item's replies have that script, the item calls for it.
    times = Counter(item for _, item in {(number, item) for number, item, _ in stray})
    stray = [each for each in stray if times[each[1]] <= max(1, len(recent) / 2)]
    if len({item for _, item, _ in stray}) < rule.stray_items:
        return None
    replies = sum(run.summary.texts or 0 for run in recent)
    text = (
        f"In {_latest(len(recent))}, {len(stray):,} of {replies:,} replies hold stray characters of"
        " another script."
    )
    proof = tuple((number, item) for number, item, _ in stray[:_PROOFS])
    return Finding("stray_text", text, proof, tuple(excerpt for _, _, excerpt in stray[:2]))


def time_of_day(
    history: History, runs: Sequence[Run], scan: Scan, at: int
) -> tuple[Finding | None, str | None]:
    """A finding, or else a sentence on how large an effect could hide, or neither."""
    rule = scan.rule
    recent = slice(int(np.searchsorted(scan.day, scan.day[at] - rule.hour_days + 1)), at + 1)
    hour = np.array(scan.seconds[recent]) / 3600 % 24
    hidden = []
    for track in (OUTPUT_TOKENS, ACCURACY):
        best = hour_effect(scan.levels.part((recent, track)), scan.day[recent], hour)
        if best is None:
            continue
        signal = scan.tracks[track].signal.name
        if abs(best.change) >= max(rule.hour_z * best.se, rule.least_finding(signal)):
            size = normal_effect(signal, best.change, best.se)
            places = recent.start + np.flatnonzero(best.runs)
            text = (
                f"In runs that begin {_hours(hour[best.runs])}, {clause(size)},"
                f" against the same days' other runs ({counted(best.days, 'day')})."
            )
            proof = _furthest(history, runs, scan, track, places[-1], best.change)
            return Finding("time_of_day", text, proof), None
        if track == ACCURACY:
            hidden.append(f"{100 * best.bound:.1f} points")
        else:
            hidden.append(f"{expm1(best.bound):.0%} in tokens")
    if not hidden:
        return None, None
    return None, f"No effect of the hour is proven; one of up to {' or '.join(hidden)} could hide."


def _hours(hours: Floats) -> str:
    """The shortest span of the clock that holds them all."""
    ordered = np.sort(hours)
    after_widest_gap = int(np.diff(ordered, prepend=ordered[-1] - 24).argmax())
    first, last = int(ordered[after_widest_gap]), ceil(ordered[after_widest_gap - 1] + 1e-6)
    return f"between {first:02}:00 and {last:02}:00 UTC"


def _furthest(
    history: History, runs: Sequence[Run], scan: Scan, track: int, place: int, change: float
) -> tuple[tuple[int, str], ...]:
    """The samples of one run that lie furthest from their items' usual, the way of `change`."""
    moves = item_moves(scan, track, place, place, place)
    items = [history.items[item] for item, move in moves.items() if move * change > 0]
    return tuple((runs[scan.runs[place]].number, item) for item in items[:_PROOFS])


def _latest(runs: int) -> str:
    return "the latest run" if runs == 1 else f"the latest {runs} runs"
