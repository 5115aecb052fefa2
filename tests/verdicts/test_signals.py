"""The table of signals."""

import numpy as np
import pytest
from msgspec.structs import replace

from nerfconsole.verdicts import judge, signals
from nerfconsole.verdicts.rule import Limits
from tests.verdicts.cases import moments
from tests.verdicts.stored import Watched
from tests.verdicts.trackers import DAY, Stretch


def test_a_signal_is_added_and_removed_by_one_row(store, monkeypatch, nerf, tmp_path):
    row = signals.Signal(
        name="cached_tokens",
        title="cached tokens",
        headlines=("Less of each prompt is cached", "More of each prompt is cached"),
        read=lambda history: history.logs("cached_tokens"),
        measures=("cached_tokens",),
        limits=Limits(least=0.2, day_sd=0.03, floor=0.3),
        unit="ratio",
        words="{size} {direction} of each prompt [comes|came] from the cache",
        directions=("less", "more"),
    )
    monkeypatch.setitem(signals.SIGNALS, row.name, row)
    limits = signals.RULE.limits | {row.name: row.limits}
    monkeypatch.setattr(judge, "RULE", replace(signals.RULE, limits=limits))
    verdict = Watched(store).run(10, cached_tokens=400).run(4, cached_tokens=100).judge()
    assert verdict.state == "changed"
    assert verdict.headline.startswith("Less of each prompt is cached since 11 Mar")
    assert "75% less of each prompt comes from the cache" in verdict.sentence

    del signals.SIGNALS[row.name]
    assert "cached tokens" in nerf("status", "--model=m").stdout.lower()
    assert nerf("export", "--model=m", tmp_path / "report.md").exit_code == 0


def test_the_example_in_the_manual_is_what_the_rule_computes():
    correct = np.ones((13, 20))
    correct[10:, :4] = 0
    series = Stretch(
        "", "", list("abcdefghijklmnopqrst"), np.arange(13) * DAY, correct, correct * 0
    )
    *_, second, third = moments(series.history())
    evidence = third.scan.detection.by_day[11:, signals.ACCURACY, 0] * 20
    assert evidence == pytest.approx([50, 3400], rel=0.1)
    assert (second.state, third.state) == ("watch", "degraded")
