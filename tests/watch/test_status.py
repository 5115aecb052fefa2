"""What `status`, `history` and `remove` say, and how `status --check` exits."""

import re
import shlex
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from nerfconsole.panels.freeze import content_hash
from nerfconsole.panels.library import find_panel_hash
from nerfconsole.records import Outcome
from nerfconsole.runner.series import series_settings
from nerfconsole.store.alerts import unseen_alerts
from nerfconsole.store.series import ensure_series
from tests.runner.running import fall
from tests.verdicts.stored import DAY, MINUTE, Watched


def series_of(store, home, began):
    """The series that the model `m` is in now, to which a test can add runs."""
    model = home.config().model("m")
    panel = find_panel_hash(store, model.panel)
    store.write("INSERT OR IGNORE INTO panels VALUES (?, '', '', 0)", panel)
    settings, watched = series_settings(model, panel), Watched(store, chance=0.83)
    watched.series = ensure_series(
        store, "m", content_hash(settings), panel=panel, settings=settings, created_at=began
    )
    watched.time = began
    return watched


@pytest.fixture
def degraded(nerf, store, home):
    nerf("add", "simulated/steady", "--name", "m")
    watched = series_of(store, home, datetime.now(UTC) - 18 * DAY).run(10).run(4, skill=0.36)
    assert watched.judge().state == "degraded"
    return watched


def test_an_alarm_outlives_a_change_of_settings(degraded, nerf, ask, store, home):
    nerf("add", "simulated/steady", "--name", "m", "--replace", "--system", "Be terse")
    assert ask("status")[0]["verdict"] == "degraded" and nerf("status", "--check").exit_code == 3
    series_of(store, home, degraded.time).run(3, skill=0.36).judge()
    [status] = ask("status")
    assert status["verdict"] == "degraded" and status["reasons"][0].endswith("ended degraded")
    assert "before the settings changed (in system)" in status["sentence"]
    assert 'nerfconsole_check{model="m"} 3' in nerf("status", "--output", "prometheus").stdout
    assert {run["verdict"] for run in ask("history")[-3:]} == {"degraded"}
    assert "Be terse" not in status["sentence"]
    assert [run["new_series"] for run in ask("history")] == [None] * 14 + ["system", None, None]
    assert "differs in system" in nerf("history").stdout


@pytest.mark.parametrize("ending", ["accept first", "accept later", "back"])
def test_a_carried_alarm_ends_on_accept_or_when_the_level_is_back(
    ending, degraded, nerf, ask, store, home
):
    nerf("add", "simulated/steady", "--name", "m", "--replace", "--max-tokens", "9000")
    store.write("UPDATE series SET panel = NULL")
    if ending == "accept first":
        assert ask("accept", "--model", "m")["accepted"]
    later = series_of(store, home, degraded.time)
    store.write("UPDATE series SET panel = NULL")
    later.run(3, skill=1 if ending == "back" else 0.36).judge()
    if ending == "accept later":
        assert nerf("status", "--check").exit_code == 3
        assert ask("accept", "--model", "m")["accepted"]
    assert ask("status")[0]["verdict"] == "stable" and nerf("status", "--check").exit_code == 0
    assert later.run(skill=1 if ending == "back" else 0.36).judge().state == "stable"


def test_an_alarm_outlives_two_changes_of_settings(degraded, nerf, ask, store, home, tmp_path):
    time = degraded.time
    for cap in ("9000", "8000"):
        nerf("add", "simulated/steady", "--name", "m", "--replace", "--max-tokens", cap)
        watched = series_of(store, home, time).run(3, skill=0.36, after=MINUTE)
        time = watched.time
        assert watched.judge().state == "degraded"
    nerf("export", tmp_path / "r.md")
    assert "Less accurate since" in (tmp_path / "r.md").read_text("utf-8")


@pytest.mark.parametrize(
    "collapse",
    [
        {"skill": 0.05},
        {"tokens": 0.3},
        *({"outcome": o} for o in (Outcome.REFUSED, Outcome.OTHER_MODEL)),
    ],
)
@pytest.mark.parametrize("items", [12, 78])
def test_a_collapse_is_no_off_day(collapse, items, nerf, store, home):
    nerf("add", "simulated/steady", "--name", "m")
    watched = series_of(store, home, datetime.now(UTC) - 5 * DAY)
    watched.chances, watched.lengths = [0.78] * items, watched.lengths[:items]
    watched.run(3)
    for _ in range(2):
        watched.run(**collapse).judge()
        assert nerf("status", "--check").exit_code in (1, 3)


def test_a_daily_watch_that_has_missed_two_runs_is_stale(nerf, ask, store, home):
    nerf("add", "simulated/steady", "--name", "m")
    watched = series_of(store, home, datetime.now(UTC) - 7.2 * DAY).run(5)
    watched.judge()
    assert ask("status")[0]["stale"] and "stale" in nerf("status", "--check").stderr
    watched.run().judge()
    assert nerf("status", "--check").exit_code == 0


def test_scheduled_runs_that_fail_before_they_begin_are_shown(nerf, ask, store, home):
    nerf("add", "simulated/steady", "--name", "m")
    series_of(store, home, datetime.now(UTC) - 4 * DAY).run(3).judge()
    sound = home.config_file.read_text()
    home.config_file.write_text(sound + 'pin = "1.0"\n')
    assert nerf("run", "--scheduled").exit_code == 1
    assert "its settings are wrong" in nerf("status", "--check").stderr
    home.config_file.write_text(sound)
    assert "1 scheduled run failed" in ask("status")[0]["reasons"]
    assert "1 scheduled run failed" in nerf("status").stdout
    assert nerf("status", "--check").exit_code == 1


def test_old_history_that_nobody_watches_does_not_fail_the_check(nerf, store, home, tmp_path):
    rows = [f"old,2025-01-{day:02},q{n},{n % 2}" for day in range(1, 6) for n in range(9)]
    (tmp_path / "old.csv").write_text("\n".join(["model,time,item,correct", *rows]))
    nerf("import", tmp_path / "old.csv")
    assert nerf("status", "--check").exit_code == 0
    nerf("add", "simulated/steady", "--name", "m")
    series_of(store, home, datetime.now(UTC) - 3 * DAY).run(3).judge()
    assert nerf("status", "--check").exit_code == 0


def test_removing_a_model_names_its_open_incident(degraded, nerf):
    assert "It is degraded since" in nerf("remove", "m").stderr


def test_the_check_fails_on_what_it_cannot_vouch_for(nerf, store, home):
    def check(*flags):
        result = nerf("status", *flags)
        return result.exit_code, result.stderr

    assert check("--check")[0] == 1
    nerf("add", "simulated/steady", "--name", "m")
    assert check("--check") == (
        1,
        "m fails the check: it has no run with its present settings;"
        " `nerfconsole run` makes one.\n",
    )
    watched = series_of(store, home, datetime.now(UTC) - 3 * DAY).run(2)
    watched.judge()
    assert check("--check") == (
        1,
        "m fails the check: its verdict is baseline, with 2 of 3 runs.\n",
    )
    watched.run().judge()
    assert check("--check", "--strict")[0] == 0
    assert watched.run(tokens=2).judge().state == "watch"
    assert (check("--check")[0], check("--strict")[0]) == (0, 1)
    home.config_file.write_text(home.config_file.read_text() + 'panel = "gone"\n')
    assert check("--check")[0] == 1 and "no panel is named 'gone'" in check("--check")[1]


def test_a_young_series_says_what_it_cannot_see_and_what_can(nerf, ask, store, home):
    nerf("add", "simulated/steady", "--name", "m")
    watched = series_of(store, home, datetime.now(UTC) - 4 * DAY)
    for runs in (0, 3):
        watched.run(runs).judge()
        assert "before its first run" in (sentence := ask("status")[0]["sentence"])
        assert all(word in sentence for word in ("diagnose --quick", "`logs`", "`compare`"))
    store.write("UPDATE series SET created_at = ?", (watched.time - 30 * DAY).isoformat())
    assert "before its first run" not in ask("status")[0]["sentence"]


@pytest.mark.slow
def test_imported_history_shows_under_a_watched_name(nerf, ask, store, server, tmp_path):
    fall(store, server, name="theirs")
    nerf("export", tmp_path / "theirs.csv")
    nerf("remove", "theirs")
    nerf("add", "simulated/steady", "--name", "m", "--panel", "quick")
    nerf("import", tmp_path / "theirs.csv", "--model", "m")
    [status] = ask("status")
    assert (status["verdict"], status["runs"], status["imported"]) == ("degraded", 10, None)
    ask("run")
    [status] = ask("status")
    assert (status["verdict"], status["runs"]) == ("baseline", 1)
    assert (status["imported"]["verdict"], status["imported"]["runs"]) == ("degraded", 10)
    assert "imported history, 10 runs up to" in nerf("status").stdout


def test_prometheus_reads_every_name_and_figure(nerf, ask, store, server):
    name = 'a "b" \\n {c}, é\\'
    fall(store, server, name=name)
    nerf("add", "simulated/steady", "--name", "new")
    result = nerf("status", "--output", "prometheus", *["--model", name] * 2, "--model", "new")
    samples = [
        s for family in text_string_to_metric_families(result.stdout) for s in family.samples
    ]
    values = {(s.name.removeprefix("nerfconsole_"), *s.labels.values()): s.value for s in samples}
    assert len(values) == len(samples) and not any(sample.timestamp for sample in samples)
    assert [key[1:] for key, value in values.items() if key[0] == "verdict" and value] == [
        (name, "degraded"),
        ("new", "baseline"),
    ]
    assert values["baseline_accuracy_ratio", name] == 1
    assert values["last_run_accuracy_ratio", name] == 0
    assert values["last_run_samples", name, "wrong"] == 19
    began = datetime.fromisoformat(ask("status")[0]["last_run_at"])
    assert values["last_run_timestamp_seconds", name] == int(began.timestamp())
    assert ("last_run_accuracy_ratio", "new") not in values
    assert nerf("status", "--output", "prometheus", "--check").exit_code == 3


@pytest.mark.slow
def test_an_alert_names_the_items_that_fell_and_a_command_that_works(
    nerf, store, server, tmp_path, monkeypatch
):
    fall(store, server, name="it's mine")
    nerf("run")
    [alert] = unseen_alerts(store)
    assert re.search(r"Items that moved most: (q[1-9]\d?, ){4}q", alert.text)
    monkeypatch.chdir(tmp_path)
    assert nerf(*shlex.split(alert.text.partition("evidence: nerfconsole ")[2])).exit_code == 0
    assert "degraded" in (tmp_path / "report.html").read_text()
