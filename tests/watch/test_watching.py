"""The everyday commands, end to end."""

import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from nerfconsole import __version__
from nerfconsole.cli.main import COMMANDS
from nerfconsole.records import Outcome
from tests.cli import reference
from tests.runner.running import number_in, panel_of, right, run, watch
from tests.servers import Answer, closed_port_url

KEY = "sk-live-7Hq2Vn5Ks9Wd3Fj6Xc"


def printed(nerf, *arguments):
    return json.loads(nerf(*arguments, "--output", "json").stdout)


def test_add_run_status_history_remove(nerf, server):
    server.respond = lambda _: Answer("ANSWER: 1", output_tokens=12)
    assert nerf("add", "openai-compatible/m", "--base-url", server.url).exit_code == 0
    assert printed(nerf, "run", "--dry-run")[0]["requests"] == 80
    assert server.count == len(server.lookups) == 0

    runs = printed(nerf, "run", "--times", 3)
    assert [(each["run"], each["verdict"]) for each in runs] == [
        (1, "baseline"),
        (2, "baseline"),
        (3, "stable"),
    ]
    assert list(runs[0]["outcomes"]) == list(Outcome)
    assert (runs[0]["model"], runs[0]["output_tokens"]) == ("m", 12)
    assert datetime.fromisoformat(runs[0]["started_at"]).tzinfo
    [status] = printed(nerf, "status")
    assert (status["verdict"], status["provisional"], status["runs"]) == ("stable", False, 3)
    assert status["accuracy"] == runs[-1]["accuracy"]
    assert nerf("status", "--check").exit_code == 0
    orders = [[r.question for r in server.requests[at : at + 80]] for at in (0, 80)]
    assert orders[0] != orders[1]

    assert nerf("remove", "m").exit_code == 0
    assert printed(nerf, "status") == []
    assert printed(nerf, "history", "--model", "m") == runs


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_fall_of_62_percent_in_tokens_is_called_within_three_runs(store, nerf, server, noise):
    luck = random.Random(1)

    def respond(request):
        length = (200 + 9 * number_in(request)) * (1 if request.number < 800 else 0.38)
        return right(request, output_tokens=round(length * luck.lognormvariate(0, noise)))

    server.respond = respond
    watch(store, server, 80)
    states = [each["verdict"] for each in printed(nerf, "run", "--times", 13)]
    assert set(states[:10]) <= {"baseline", "stable", "watch"}
    assert states[12] == "changed"
    [status] = printed(nerf, "status")
    assert status["provisional"]
    assert "fewer tokens" in status["sentence"]
    assert nerf("status", "--check").exit_code == 3

    assert printed(nerf, "accept", "--model", "m")["accepted"]
    assert nerf("status", "--check").exit_code == 0
    assert [each["verdict"] for each in printed(nerf, "history")] == states


def test_check_fails_on_a_stale_or_unreliable_model(store, nerf, server):
    model, then = watch(store, server, 3), datetime.now(UTC) - timedelta(days=4)
    run(store, model, panel_of(3), clock=lambda: then)
    assert nerf("status", "--check").exit_code == 1
    assert "stale" in nerf("status").stdout
    server.respond = lambda _: Answer(status=500)
    assert nerf("run").exit_code == 1
    assert printed(nerf, "status")[0]["verdict"] == "unreliable"
    assert nerf("status", "--check").exit_code == 1


def test_the_user_is_told_before_a_new_series_starts(store, nerf, server):
    watch(store, server, 3)
    nerf("run")
    again = ("add", "openai-compatible/m", "--base-url", server.url, "--effort", "low")
    assert nerf(*again).exit_code == 2
    assert "starts a new series" in nerf(*again, "--replace").stderr
    assert printed(nerf, "status")[0]["runs"] == 0


def test_one_model_s_failure_stops_no_other(store, nerf, server):
    watch(store, server, 3, name="down", base_url=closed_port_url())
    watch(store, server, 3)
    result = nerf("run")
    assert (result.exit_code, server.count) == (1, 3)
    assert result.stderr.count("Error: down: Cannot connect") == 1
    assert len(result.stderr.partition("Error: ")[2].splitlines()) == 2


@pytest.mark.parametrize("status", [200, 400, 401])
def test_a_key_that_a_server_echoes_reaches_no_file_or_output(
    store, nerf, server, home, tmp_path, monkeypatch, status
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    watch(store, server, 3, "openai")
    server.respond = lambda request: Answer(
        f"You sent {request.key}",
        status=status,
        served_model=request.key,
        extra={"echo": request.headers},
        headers={"x-request-id": request.key},
    )
    said = "".join(nerf(command).output for command in ("run", "status", "history", "doctor"))
    for suffix in ("md", "html", "csv", "jsonl"):
        said += nerf("export", "--model", "m", tmp_path / f"out.{suffix}").output
    assert server.requests[0].key == KEY
    assert KEY[-12:] not in said
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if KEY[-12:].encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("add", "gpt-5"), "PROVIDER/MODEL_ID"),
        (("add", "openai/m", "--panel", "standrd"), "standard"),
        (("run",), "No model is watched"),
        (("run", "--model", "x"), "No model is named 'x'"),
        (("remove", "x"), "No model is named 'x'"),
        (("accept", "--model", "x"), "No model is named 'x'"),
        (("export", "--model", "x", "x.md"), "No model is named 'x'"),
    ],
)
def test_wrong_input_exits_with_2_and_a_short_message(nerf, arguments, message):
    result = nerf(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) <= 2


@pytest.mark.parametrize("command", ["--help", "status"])
def test_quick_commands_import_nothing_heavy(store, nerf, server, command):
    watch(store, server, 3)
    nerf("run")
    traced = [sys.executable, "-X", "importtime", "-m", "nerfconsole", command]
    log = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "scipy", "textual", "httpx", "sqlite_utils", "keyring"}


def test_version_and_completion(nerf):
    assert nerf("--version").stdout == f"nerfconsole {__version__}\n"
    assert "_NERFCONSOLE_COMPLETE" in nerf("completion", "zsh").stdout


def test_the_command_reference_is_true():
    page = reference.PAGE.read_text(encoding="utf-8")
    assert page == reference.rendered(), "run: python -m tests.cli.reference"
    assert all(f"## nerfconsole {name}\n" in page for name in COMMANDS)
