"""What `status`, `history` and `remove` say, and how `status --check` exits."""

import re
import shlex
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from nerfconsole.panels.freeze import content_hash
from nerfconsole.panels.library import find_panel_hash
from nerfconsole.runner.series import series_settings
from nerfconsole.store.alerts import unseen_alerts
from nerfconsole.store.series import ensure_series
from tests.runner.running import fall
from tests.verdicts.stored import DAY, Watched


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


def test_a_new_series_says_that_the_last_one_ended_under_an_alarm(degraded, nerf, ask, store, home):
    nerf("add", "simulated/steady", "--name", "m", "--replace", "--system", "Be terse")
    assert ask("status")[0]["sentence"].startswith("The previous series ended under an alarm")
    series_of(store, home, degraded.time).run(3, skill=0.36).judge()
    [status] = ask("status")
    assert status["verdict"] == "stable" and status["reasons"][0].endswith("ended degraded")
    assert "differ in system. Accuracy was 8" in status["sentence"]
    assert "Be terse" not in status["sentence"]
    assert [run["new_series"] for run in ask("history")] == [None] * 14 + ["system", None, None]
    assert "differs in system" in nerf("history").stdout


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
    assert check("--check")[0] == 0
    assert check("--strict") == (1, "m fails the check: its verdict is baseline.\n")
    watched.run().judge()
    assert check("--check", "--strict")[0] == 0
    watched.run(skill=0).judge()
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
