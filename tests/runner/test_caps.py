"""Every cap holds, whatever is in flight."""

import asyncio
import os
import sys
from unittest.mock import patch

import pytest

import nerfconsole
from nerfconsole.config import Caps
from nerfconsole.providers.simulated import Simulator
from nerfconsole.records import Model
from nerfconsole.runner.budget import caps_sentence
from nerfconsole.store.connection import Store
from nerfconsole.watch.housekeeping import rename_model
from tests.runner.running import panel_of, right, run, start, wait_for, watch


def dear(request):
    return right(request, input_tokens=10, output_tokens=24_000, delay=0.02)


@pytest.mark.parametrize("cheap_first", [0, 5])
def test_a_run_passes_its_cap_by_one_reply_at_most(store, server, cheap_first):
    server.respond = lambda r: right(r, output_tokens=5) if r.number < cheap_first else dear(r)
    model = server.model(concurrency=32, price_input=1, price_output=60)
    ended = run(store, model, panel_of(80))
    assert ended.error.startswith("Stopped at the cap of $10.00 a run")
    assert 10 <= ended.summary.cost_usd <= 10 + 1.45 and server.count == ended.summary.samples


def test_models_that_run_together_share_the_month_s_cap(store, server, nerf):
    server.respond = dear
    store.home.config_file.write_text("[caps]\nmonth_usd = 12\n")
    for name in "abc":
        watch(store, server, 40, name=name, concurrency=32, price_input=1, price_output=60)
    nerf("run")
    assert 12 <= server.count * 1.44 <= 12 + 3 * 1.45


def test_a_keyless_gateway_on_this_machine_is_not_free(store, server, nerf, ask):
    server.respond = dear
    store.home.config_file.write_text("[caps]\nmonth_tokens = 100000\n")
    watch(store, server, 3)
    assert not ask("run", "--dry-run")[0]["free"]
    assert "100,000 tokens a month" in nerf("run", "--times", "5").stderr and server.count == 5


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"provider": "codex-cli"}, "2,000,000 tokens a run and 20,000,000 a month"),
        ({"provider": "ollama"}, "A run stops at 2,000,000 tokens."),
        ({"provider": "openai", "price_input": 1, "price_output": 2}, "A run stops at $10.00"),
    ],
)
def test_what_is_said_of_a_cap_is_true_of_the_model(settings, words):
    sentence = caps_sentence(Model(name="m", model_id="unlisted", **settings), Caps())
    assert words in sentence and ("$" in sentence) == ("$" in words)


def test_a_cli_has_a_monthly_cap(store):
    model = Model(name="m", provider="codex-cli", model_id="steady")
    caps, provider = Caps(month_tokens=5000), Simulator(model, "seed")
    ended = run(store, model, panel_of(40), caps=caps, provider=provider)
    assert "5,000 tokens a month" in ended.error


def test_python_runs_no_model_of_an_empty_list(store, server):
    watch(store, server, 3)
    assert nerfconsole.run([]) == nerfconsole.status([]) == [] and server.count == 0


async def test_cancelling_a_call_in_the_background_stops_its_requests(store, server):
    server.respond = lambda request: right(request, delay=0.05)
    watch(store, server, 200)
    task = asyncio.create_task(nerfconsole.in_background(nerfconsole.run, "m"))
    await asyncio.to_thread(wait_for, lambda: server.count >= 3)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    [stopped] = nerfconsole.history()
    assert stopped.status == "stopped" and 0 <= server.count - sum(stopped.outcomes.values()) <= 1


def test_a_model_that_is_renamed_while_it_waits_runs_under_its_new_name(store, server, ask):
    def respond(request):
        if request.number == 0:
            with Store(store.home) as other:
                rename_model(other, "b", "c")
        return right(request)

    server.respond = respond
    for name in "ab":
        watch(store, server, 2, name=name)
    assert [ended["model"] for ended in ask("run")] == ["a", "c"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX limit on open files")
def test_a_hundred_models_run_within_macos_s_limit_on_open_files(store, server):
    import resource

    for number in range(100):
        watch(
            store,
            server,
            4,
            "openai",
            name=f"m{number}",
            key_env="KEY",
            price_input=0,
            price_output=0,
        )
    with patch.dict(os.environ, KEY="dummy"):
        process = start(
            "run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        )
    _, errors = process.communicate()
    assert (process.returncode, server.count) == (0, 400), errors
