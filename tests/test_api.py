"""The Python interface gives what the commands give, and docs/python.md's examples work."""

import asyncio
import inspect
import logging
import re
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import click
import pytest

import nerfconsole
from nerfconsole.api.checkups import DiagnoseFlags
from nerfconsole.api.comparisons import CompareFlags
from nerfconsole.cli.main import cli
from tests.diagnosis.hosts import Host
from tests.runner.running import fall, right, wait_for, watch
from tests.servers import Answer

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
BUILD_CHECK, IN_PANDAS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
HARNESS = Path(__file__).parent / "exchange" / "harness" / "lm-eval"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def assert_same(record, printed):
    """Each key of the JSON is an attribute, or a key, with the same value."""
    if isinstance(printed, dict):
        for key, value in printed.items():
            assert_same(record[key] if isinstance(record, dict) else getattr(record, key), value)
    elif isinstance(printed, list):
        for inner, value in zip(record, printed, strict=True):
            assert_same(inner, value)
    elif isinstance(record, datetime):
        assert record == datetime.fromisoformat(printed)
    else:
        assert record == printed


def test_only_what_is_used_is_loaded(store):
    loaded = python(
        "-c",
        "import sys, nerfconsole\n"
        "show = lambda: print(sorted({'numpy', 'httpx', 'textual', 'msgspec'} & {*sys.modules}))\n"
        "show(); nerfconsole.status(); nerfconsole.history(); show()",
    )
    assert (loaded.stdout, loaded.stderr) == ("[]\n['msgspec']\n", "")


def test_every_public_name_is_documented():
    for name in nerfconsole.__all__:
        assert getattr(nerfconsole, name).__doc__
        assert f"`{name}" in PAGE
    assert not hasattr(nerfconsole, "stats_of")


@pytest.mark.parametrize("name", ["status", "history", "run", "compare", "diagnose", "ask"])
def test_every_flag_is_a_keyword(name):
    options = [p for p in cli.get_command(None, name).params if isinstance(p, click.Option)]
    flags = {option.opts[0][2:].replace("-", "_") for option in options} - {"output", "verbose"}
    more = {"compare": CompareFlags, "diagnose": DiagnoseFlags}.get(name)
    keywords = {*inspect.signature(getattr(nerfconsole, name)).parameters}
    assert flags == {*keywords, *getattr(more, "__annotations__", ())} - {
        "a",
        "b",
        "more",
        "flags",
        "prompt",
    }


def test_records_hold_what_the_json_holds(demo, ask, monkeypatch):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    statuses = nerfconsole.status()
    names = [status.model for status in statuses]
    assert any(status.findings for status in statuses)
    assert_same(statuses, ask("status"))
    assert_same(nerfconsole.status(names[1]), ask("status", "--model", names[1]))
    assert_same(nerfconsole.history(), ask("history"))
    assert_same(nerfconsole.run(times=2, dry_run=True), ask("run", "--times=2", "--dry-run"))
    assert_same(nerfconsole.compare(*names[:2]), ask("compare", *names[:2]))
    assert_same(nerfconsole.compare(*names[:3]), ask("compare", *names[:3]))
    logs = (HARNESS / "before", HARNESS / "after")
    assert_same(nerfconsole.compare(*logs), ask("compare", *logs))


@pytest.mark.slow
async def test_they_work_in_a_running_loop_and_print_nothing(store, server, ask, capfd):
    watch(store, server, 8, name="m")
    runs = nerfconsole.run("m", times=2)
    assert [(run.run, run.accuracy) for run in runs] == [(1, 1), (2, 1)]
    assert runs == nerfconsole.history("m")
    server.respond = lambda _: Answer("ANSWER: -1")
    other = nerfconsole.compare("m", "openai-compatible/other", base_url=server.url)
    assert (other.n, other.worse, other.verdict) == (8, 8, "degraded")
    server.respond = Host()
    planned = nerfconsole.diagnose("m", iterations=1, dry_run=True)
    before, checkup = server.count, await asyncio.to_thread(nerfconsole.diagnose, "m", iterations=1)
    assert 0 < server.count - before <= planned.requests
    assert {probe.samples for probe in checkup.probes} == {1}
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_a_failed_check_is_raised_with_its_result(store, server, tmp_path):
    fall(store, server, name="m")
    with pytest.raises(
        nerfconsole.CheckError, match=r"m is degraded\. Less accurate since"
    ) as raised:
        nerfconsole.status(check=True)
    assert raised.value.result == nerfconsole.status()
    with pytest.raises(nerfconsole.CheckError, match="degraded") as raised:
        nerfconsole.compare(HARNESS / "before", HARNESS / "after", check=True)
    assert raised.value.result.delta < 0
    server.respond = Host("max_tokens")
    with pytest.raises(nerfconsole.CheckError, match="max_tokens failed") as raised:
        nerfconsole.diagnose("m", quick=True, check=True, export=tmp_path / "report.md")
    assert [c.check for c in raised.value.result.checks if c.result == "fail"] == ["max_tokens"]
    assert "max" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_one_failure_hides_no_other_run(store, server):
    watch(store, server, 4, name="good")
    watch(store, server, 4, name="bad", model_id="gone")
    refusal = Answer("\x1b[2J no", status=401)
    server.respond = lambda request: refusal if request.model == "gone" else right(request)
    with pytest.raises(nerfconsole.NerfError, match=r"^bad: ") as raised:
        nerfconsole.run()
    assert "\x1b" not in str(raised.value)
    assert {run.model: run.accuracy for run in raised.value.result} == {"good": 1, "bad": None}
    with pytest.raises(nerfconsole.NerfError, match="its verdict is baseline") as raised:
        nerfconsole.status("good", strict=True)
    assert type(raised.value) is nerfconsole.NerfError


@pytest.mark.slow
def test_warnings_are_logged_and_replies_are_not(store, server):
    watch(store, server, 4, name="m")
    server.respond = lambda request: right(request, ending="truncated", output_tokens=500)
    assert python("-c", "import nerfconsole; nerfconsole.run()").stderr == ""
    script = f"import logging, nerfconsole; logging.basicConfig(level={logging.DEBUG}); "
    logged = python("-c", script + "nerfconsole.run()").stderr
    assert "WARNING:nerfconsole:m: a default limit cut off 4" in logged
    assert "Repeat" not in logged


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: nerfconsole.status("nobody"), "No model is named"),
        (lambda: nerfconsole.history("nobody"), "No model is named"),
        (lambda: nerfconsole.run(times=0), "times must be"),
        (lambda: nerfconsole.compare("m"), "two sides"),
        (lambda: nerfconsole.compare("m", "n", repeats=0), "repeats: Expected `int` >= 1"),
        (lambda: nerfconsole.compare("m", "n", dates="soon"), "dates"),
        (lambda: nerfconsole.compare("m", "n", efort="low"), "write 'effort'"),
        (lambda: nerfconsole.diagnose("m", level=99), "level"),
        (lambda: nerfconsole.diagnose("m", system="x"), "not a known key"),
        (lambda: nerfconsole.diagnose("m", quick=True, level=1), "for probes"),
    ],
)
def test_a_mistake_is_an_input_error_and_sends_nothing(store, server, call, cause):
    watch(store, server, 4, name="m")
    with pytest.raises(nerfconsole.InputError, match=cause):
        call()
    assert server.count == 0


def test_a_folder_that_cannot_be_made_is_our_own_error(home):
    home.path.write_text("a file")
    with pytest.raises(nerfconsole.NerfError, match="Fix that"):
        nerfconsole.status()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_an_interrupt_stops_the_requests_and_the_run_resumes(store, server):
    watch(store, server, 6, name="m", concurrency=1)
    server.respond = lambda request: right(request, delay=600 if request.number == 3 else 0)
    script = "import nerfconsole, signal; signal.signal(2, signal.default_int_handler)\n"
    with subprocess.Popen(
        [sys.executable, "-c", script + "nerfconsole.run()"], stderr=subprocess.PIPE, text=True
    ) as caller:
        wait_for(lambda: server.count == 4)
        caller.send_signal(signal.SIGINT)
        assert caller.communicate(timeout=60)[1].strip().endswith("KeyboardInterrupt")
    [stopped] = nerfconsole.history()
    assert (stopped.status, stopped.outcomes["correct"], server.count) == ("stopped", 3, 4)
    [resumed] = nerfconsole.run()
    assert (resumed.run, resumed.outcomes["correct"], server.count) == (1, 6, 7)


@pytest.mark.slow
@pytest.mark.parametrize("fallen", [False, True])
def test_the_documented_check_fails_a_build_on_a_degraded_model(store, server, tmp_path, fallen):
    if fallen:
        fall(store, server, name="prod")
    else:
        watch(store, server, 20, name="prod")
        nerfconsole.run(times=3)
    (tmp_path / "test_model.py").write_text(BUILD_CHECK)
    build = python("-m", "pytest", "-q", "--disable-plugin-autoload", cwd=tmp_path)
    assert build.returncode == fallen, build.stdout
    assert (
        "CheckError: prod is degraded. Less accurate since" if fallen else "1 passed"
    ) in build.stdout


@pytest.mark.slow
def test_the_documented_history_in_pandas(store, server, capsys):
    fall(store, server, name="m")
    exec(IN_PANDAS, names := {})
    assert list(names["daily"]["accuracy"].mean()) == [1] * 5 + [0] * 5
    assert names["runs"]["verdict"].iloc[-1] == "degraded"
    assert "output_tokens" in capsys.readouterr().out
