"""Findings, grids and the spread of token counts, and what of them stays private."""

import csv
import re

import pytest
from msgspec.structs import replace

from nerfconsole.config import Home
from nerfconsole.exchange.export import export
from nerfconsole.exchange.pipeline import import_path
from nerfconsole.records import Outcome, Reply
from nerfconsole.reports.lengths import histograms, read_lengths
from nerfconsole.reports.results import grid_of_outcomes
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs
from nerfconsole.store.tallies import Tally, follow_up_tallies, set_follow_up_tallies
from nerfconsole.verdicts.periods import split_runs
from tests.reports.test_exports import everything_in
from tests.verdicts.stored import Watched


def periods_of(watched):
    verdict = watched.judge()
    return *split_runs(series_runs(watched.store, watched.series.id), verdict), verdict


def with_replies(watched, places, reply):
    samples = watched.samples(noise=0.1, text="A plain reply in English, of a few words.")
    watched.add(
        [replace(s, reply=reply(s.reply)) if n in places else s for n, s in enumerate(samples)]
    )


@pytest.fixture
def report(store, tmp_path):
    def write(**options):
        export(store, store.home.config(), "m", tmp_path / "r.md", overwrite=True, **options)
        return (tmp_path / "r.md").read_text("utf-8")

    return write


def test_a_pile_up_leads_the_report_of_a_first_run(store, report):
    watched = Watched(store, items=80)
    with_replies(watched, range(12), lambda _: Reply(text="cut short", output_tokens=516))
    watched.judge()
    title, _, opening, *_ = report().splitlines()
    assert title.endswith("A fault in its replies (pile-up)")
    assert "12 of 80 replies ended at exactly 516" in opening
    assert (
        report(include_private=True).count("```text\ncut short\n```") == 3
        and "15.0% at exactly 516" in report()
    )


def test_a_tail_is_measured_against_each_item_s_usual_length(store):
    watched = Watched(store, items=80).run(10, noise=0.1)
    for day in range(5):
        with_replies(
            watched, range(day, 80, 5), lambda r: replace(r, output_tokens=r.output_tokens // 4)
        )
    lengths = read_lengths(store, *periods_of(watched))
    _, ratios = histograms(lengths)
    assert lengths.spike is None
    assert [bars.caption for bars in ratios.rows] == [
        "0% under ½, 0% over 2",
        "20% under ½, 0% over 2",
    ]


def test_a_large_grid_holds_the_items_that_fell_most(store):
    watched = Watched(store, items=800, chance=1).run(4).run(3, skill=[1] * 400 + [0] * 400)
    grid = grid_of_outcomes(store, *periods_of(watched)[:2])
    assert (grid.items, grid.baseline_runs) == (800, 4)
    assert [marks for _, marks in grid.rows] == ["····×××"] * 80


def test_stray_text_is_quoted_only_where_text_may_be(store, report, nerf, tmp_path):
    watched = Watched(store)
    stray = Reply(text="The secretword is สวัสดี and then the reply goes on in English.")
    with_replies(watched, (3, 9), lambda _: stray)
    watched.judge()
    assert "สวัสดี" in report(include_private=True)
    nerf("publish", tmp_path / "site", "--model", "m")
    for page in (
        report(),
        report(text=False, include_private=True),
        everything_in(tmp_path / "site"),
    ):
        assert "stray characters" in page and not re.search("สวัสดี|secretword", page)
    assert "item0" not in everything_in(tmp_path / "site")


def test_the_dashboard_does_not_name_a_user_s_items_that_flipped(store, nerf, tmp_path):
    watched = Watched(store, chance=1)
    watched.run(12, skill=[0] * 6 + [1] * 72).run(6, skill=[1] * 72 + [0] * 6)
    assert "item072" in watched.judge().sentence
    nerf("publish", tmp_path / "site", "--model", "m")
    assert "changed" in everything_in(tmp_path / "site")
    assert "item0" not in everything_in(tmp_path / "site")


def test_an_item_with_no_right_answer_is_exported_as_neither(store, tmp_path):
    watched = Watched(store, items=2)
    first, second = watched.samples(outcome=Outcome.CORRECT)
    watched.add([first, replace(second, open_ended=1)]).judge()
    export(store, store.home.config(), "m", tmp_path / "m.csv")
    rows = csv.DictReader((tmp_path / "m.csv").read_text("utf-8").splitlines())
    assert [(row["correct"], row["open_ended"]) for row in rows] == [("1", ""), ("", "1")]


def test_a_bundle_carries_its_pulses_and_the_follow_ups_of_format_2(store, tmp_path):
    watched, path = Watched(store).run(8), tmp_path / "m.zip"
    for label in ("pulse", "pulse", "reserve"):
        watched.add(watched.samples()[:20], label=label)
    last = series_runs(store, watched.series.id)[-1]
    set_follow_up_tallies(store, last.id, {"item001": Tally(0, 4)})
    verdict = watched.judge()
    with Store(Home(tmp_path / "there")) as there:
        export(store, store.home.config(), "m", path)
        [added] = import_path(there, path).models
        assert follow_up_tallies(there, added.series) == follow_up_tallies(store, watched.series.id)
        theirs = series_runs(there, added.series)[-1]
        assert (theirs.label, theirs.verdict.baseline) == ("reserve", verdict.baseline)
        assert theirs.verdict.sentence == watched.verdicts()[-1].sentence
