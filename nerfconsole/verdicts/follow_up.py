"""A doubt about accuracy, put to the test of fresh samples. docs/method.md has the method."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt

import numpy as np

from nerfconsole.records import BASELINE_RUNS, Change
from nerfconsole.stats.observations import Floats, mantel_haenszel
from nerfconsole.verdicts.alarms import Alarm
from nerfconsole.verdicts.effects import stretch
from nerfconsole.verdicts.scan import Scan, Suspect
from nerfconsole.verdicts.signals import ACCURACY

# By run of the history: each item's right and graded samples, in two rows.
FollowUps = Mapping[int, Floats]

MOST_ROUNDS = 2  # after one run

_PANELS_A_ROUND = 1.5  # the requests of one round, as a multiple of the panel's size
_MOST_REPEATS = 6
_LEAST_DAYS, _MOST_DAYS = 2, 5
_GIVE_UP = 0.45  # times the z of an alarm, once there are as many days as it needs
_GIVE_UP_EARLY = 0.1


@dataclass(frozen=True)
class Doubt:
    """Its numbers are places in the scan."""

    start: int
    raised: int
    fresh: Change | None = None  # until a follow-up has been asked
    samples: int = 0
    cleared: bool = False


def new_doubt(scan: Scan, at: int, earliest: int) -> Doubt | None:
    """Far less evidence is enough for this than for an alarm, since it only costs requests."""
    start = int(scan.detection.start[at, ACCURACY, 0])
    if scan.detection.hint[at, ACCURACY, 0] >= scan.rule.follow_up_hint and start >= earliest:
        start = int(scan.start_fits(Suspect(ACCURACY, -1, start), at).argmax())
    elif any((far.track, far.direction) == (ACCURACY, -1) for far in scan.far_out(at)):
        start = at
    else:
        return None
    return Doubt(start, at) if start >= max(earliest, BASELINE_RUNS) else None


def telling_items(scan: Scan, at: int) -> list[int]:
    """Those that have been answered both ways. The others could not show a fall."""
    observed = scan.observations[ACCURACY]
    _, _, squares = observed.totals(0, at + 1)
    items: list[int] = observed.unit[observed.firsts][squares[0] > 1e-9].tolist()
    return items


def repeats_for(panel_items: int, telling: int) -> int:
    """How often one round asks each of the items that tell most."""
    return min(max(round(_PANELS_A_ROUND * panel_items / telling), 1), _MOST_REPEATS)


def weigh(scan: Scan, at: int, doubt: Doubt, follow_ups: FollowUps) -> Doubt | Alarm:
    """Sets all that was asked since the doubt arose against the runs before its start."""
    observed = scan.observations[ACCURACY]
    counts, means, _ = observed.totals(0, doubt.start, doubt.raised + 1, at + 1)
    right = (means + observed.value[observed.firsts]) * counts
    asked = (follow_ups.get(run) for run in scan.runs[doubt.raised : at + 1])
    again = np.sum([table for table in asked if table is not None], axis=0)
    again = again[:, observed.unit[observed.firsts]]
    fresh_right, fresh = right[2] + again[0], counts[2] + again[1]
    paired = (counts[0] > 0) & (fresh > 0)
    if not paired.any():
        return Doubt(doubt.start, doubt.raised, cleared=True)
    change, variance = mantel_haenszel(
        right[0, paired], counts[0, paired], fresh_right[paired], fresh[paired]
    )
    shares = scan.day_shares(0, doubt.start) + scan.day_shares(doubt.raised, at + 1)
    se = sqrt(variance + scan.detection.day_variance[doubt.start, ACCURACY] * shares)
    before = float((right[0, paired] / counts[0, paired]).mean())
    size = Change(
        **stretch(scan, doubt.raised, at),
        before=round(before, 6),
        after=round(max(before + change, 0), 6),
        signal="accuracy",
        unit="points",
        change=round(change, 6),
        low=round(max(change - 1.96 * se, -1), 6),
        high=round(min(change + 1.96 * se, 1), 6),
    )
    days, strength = scan.day[at] - scan.day[doubt.raised] + 1, -change / se / scan.rule.follow_up_z
    matters = -change * paired.mean() >= scan.detection.least[at, ACCURACY]
    if days >= _LEAST_DAYS and strength >= 1 and matters:
        return Alarm(ACCURACY, -1, doubt.start, doubt.start, at, proven=True, fresh=size)
    cleared = days >= _MOST_DAYS or strength < (_GIVE_UP if days >= _LEAST_DAYS else _GIVE_UP_EARLY)
    return Doubt(doubt.start, doubt.raised, size, int(fresh[paired].sum()), bool(cleared))
