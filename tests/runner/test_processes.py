"""Runs as real processes: killed, interrupted, doubled, detached and out of disk."""

import signal
import sys

import pytest

from nerfconsole.console.jobs import launch
from nerfconsole.store.runs import model_runs
from nerfconsole.watch.status import model_status
from tests.runner.running import counts, right, start, wait_for, watch
from tests.servers import Answer

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def stall_after(server, answers):
    server.respond = lambda request: right(request, delay=600 * (request.number >= answers))


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_loses_only_the_request_in_flight(store, server, nerf, home, name):
    watch(store, server, 10)
    stall_after(server, 4)
    with start("run") as process:
        wait_for(lambda: server.count == 5)
        assert model_status(store, home.config(), "m").live.summary.samples == 4
        second = nerf("run")
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[1]
    assert (second.exit_code, "already running" in second.stderr) == (1, True)
    assert model_status(store, home.config(), "m").live is None
    [left] = model_runs(store, "m")
    assert (left.status, left.summary.samples) == ("running" if name == "SIGKILL" else "stopped", 4)
    server.respond = right
    assert nerf("run").exit_code == 0
    [only] = model_runs(store, "m")
    assert (counts(only), server.count) == ({"correct": 10}, 11)


@pytest.mark.slow
@posix_only
def test_a_full_disk_gives_one_message_and_the_next_run_resumes(store, server, nerf):
    import resource

    watch(store, server, 40)
    server.respond = lambda request: Answer("word " * 8000 + right(request).text)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    with start("run", preexec_fn=limit) as process:
        message = process.communicate()[1]
    assert process.returncode == 1
    assert "Free some disk space" in message
    assert len(message.splitlines()) == 2
    assert 0 < model_runs(store, "m")[0].summary.samples < 40
    assert nerf("run").exit_code == 0
    assert (counts(model_runs(store, "m")[0]), server.count) == ({"correct": 40}, 41)


def test_a_launched_run_reports_its_failure(store, server, home):
    watch(store, server, 3)
    server.respond = lambda _: Answer(status=401)
    launched = launch(home, ["run"])
    wait_for(launched.exit_status)
    assert launched.failure().startswith("m: The server did not accept the key")


def test_a_crash_leaves_a_short_message_and_a_log_without_the_key(
    store, server, nerf, home, monkeypatch
):
    key = "sk-crash-4Rt9Xw2Lm8Qp"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    watch(store, server, 3, "openai")

    def broken(*_):
        raise RuntimeError(f"bad header {key}")

    monkeypatch.setattr("nerfconsole.runner.sampler.grade", broken)
    result = nerf("run")
    [log] = home.folder("logs").glob("crash-*")
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 2)
    assert str(log) in result.stderr
    assert "RuntimeError: bad header [key]" in log.read_text()
