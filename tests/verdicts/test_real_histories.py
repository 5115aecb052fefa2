"""What really happened to Claude Opus in spring 2026, as a public tracker recorded it."""

import csv

import pytest

from tests.verdicts.trackers import FOLDER, NEW_OPUS, OLD_OPUS

pytestmark = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="set NERFCONSOLE_TEST_TRACKERS to the trackers' folder"
)


@pytest.fixture
def imported(tmp_path, ask):
    def status_after(keep):
        with (FOLDER / "claude-code.csv").open(newline="") as file:
            rows = [row | {"model": "opus"} for row in csv.DictReader(file) if keep(**row)]
        with (tmp_path / "opus.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        ask("import", tmp_path / "opus.csv")
        return ask("status")[0]

    return status_after


def test_the_bursts_of_march_are_a_standing_alarm_and_a_pile_up(imported):
    status = imported(lambda model, time, **_: "2026-02-21" <= time < "2026-03-08")
    assert status["verdict"] in ("degraded", "changed") and not status["provisional"]
    assert "Since 5 Mar 2026" in status["sentence"]
    assert "exactly 313 tokens" in status["findings"][0]["text"]


def test_two_steps_in_april_are_told_apart(imported):
    def keep(model, time, **_):
        return time >= "2026-03-08" and model == (NEW_OPUS if time >= "2026-04-16T15" else OLD_OPUS)

    sentence = imported(keep)["sentence"]
    assert " Apr 2026 to 16 Apr 2026" in sentence and "Since 16 Apr 2026 (42 runs)" in sentence


def test_a_swap_on_seven_prompts_is_called_within_five_runs_and_its_items_are_named(ask):
    ask("import", FOLDER / "small-panel-swaps.csv")
    runs = ask("history", "--model", "claude-sonnet-4-6-then-claude-haiku-4-5")
    first = next(run for run in runs if run["verdict"] in ("changed", "degraded"))
    assert 52 <= first["run"] <= 56 and "causality-1" in runs[-1]["sentence"]


def test_a_lasting_slowdown_is_shown_throughout(ask):
    ask("import", FOLDER / "slowdown.csv")
    verdicts = [run["verdict"] for run in ask("history")]
    assert "stable" not in verdicts[verdicts.index("watch") :] and verdicts.index("watch") <= 7


def test_four_odd_rows_do_not_swell_a_change_in_input_tokens(ask):
    ask("import", FOLDER / "input-token-outliers.csv")
    first = next(run for run in ask("history") if run["verdict"] == "changed")
    [change] = first["changes"]
    assert change["delta"] == pytest.approx(0.24, abs=0.01) and first["run"] <= 13


def test_imported_one_token_replies_show_a_swap(ask):
    ask("import", FOLDER / "one-token-swap.csv")
    [status] = ask("status")
    assert status["verdict"] == "changed" and "since 30 Jan" in status["headline"]
