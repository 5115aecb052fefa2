import pytest

from nerfconsole.console.jobs import launch
from tests.providers.asking import KEY
from tests.runner.running import HOSTILE, wait_for, watch
from tests.servers import Answer


@pytest.fixture(autouse=True)
def one_retry(store, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    watch(store, server, 1, "openai", price_input=1, price_output=1)
    server.respond = lambda request: Answer(
        f"{HOSTILE}\nError: {KEY}", status=200 if request.number else 500
    )


@pytest.mark.parametrize("arguments", [("--verbose", "run"), ("run", "--verbose"), ("run",)])
def test_each_step_is_logged_without_the_key_or_an_escape(nerf, monkeypatch, arguments):
    monkeypatch.setenv("NERFCONSOLE_DEBUG", "0" if "--verbose" in arguments else "1")
    logged = nerf(*arguments).stderr
    for step in ("Repeat 0", "HTTP 500", "attempt 1 failed", "waiting", "HTTP 200", "Reply("):
        assert step in logged
    assert logged.count("POST") == 2
    assert KEY[-8:] not in logged
    assert all(line.isprintable() and line[:4].isdigit() for line in logged.split("\n")[:-1])


def test_nothing_is_logged_unasked(nerf):
    assert nerf("panel", "list", "--verbose").exit_code == 0
    assert nerf("run").stderr == ""


def test_a_run_that_the_console_starts_logs_to_its_file(nerf, home, monkeypatch):
    def console(home):
        launched = launch(home, ["run"])
        wait_for(lambda: launched.exit_status() is not None)

    monkeypatch.setattr("nerfconsole.cli.terminal.open_console", console)
    nerf("--verbose")
    [log] = home.folder("logs").glob("job-*.log")
    assert "HTTP 200" in log.read_text(encoding="utf-8")
