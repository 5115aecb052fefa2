"""Against a real model, which llama.cpp serves at NERFCONSOLE_TEST_LLAMA_URL."""

import os

import httpx
import pytest

from nerfconsole.panels.library import built_in_panel
from nerfconsole.records import GRADED, Model, Outcome
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import run_samples
from tests.console.driving import console
from tests.runner.running import panel_of, run

URL = os.environ.get("NERFCONSOLE_TEST_LLAMA_URL")
pytestmark = pytest.mark.skipif(
    not URL, reason="set NERFCONSOLE_TEST_LLAMA_URL to a llama.cpp server, as in .../v1"
)


@pytest.fixture
def model_id():
    return httpx.get(f"{URL}/models").json()["data"][0]["id"]


async def test_four_runs_from_the_console_give_a_verdict_and_a_report(
    model_id, store, nerf, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    nerf("add", f"llamacpp/{model_id}", "--name", "real", "--base-url", URL, "--panel", "canary")
    async with console(store.home, (120, 30)) as ui:
        for number in range(1, 5):
            await ui.press("r")
            await ui.sees(f"canary panel · {number} run", seconds=600)
            await ui.waits(lambda: "pauses" not in ui.text and "Starting" not in ui.text)
        assert "● stable" in ui.text or "◐ watch" in ui.text
        await ui.press("e", until="Export real")
        await ui.type("report.md", "enter", until=str(tmp_path))
    size = len(built_in_panel("canary").items)
    assert [ended.summary.samples for ended in model_runs(store, "real")] == [size] * 4
    assert model_id in (tmp_path / "report.md").read_text("utf-8")


def test_the_three_dialects_tell_the_same_story(model_id, store, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", "a-local-server-needs-none")
    stories = []
    for provider in ("llamacpp", "openai-responses", "anthropic"):
        settings = {"base_url": URL, "key_env": "LOCAL_KEY", "concurrency": 1}
        model = Model(
            name=provider, provider=provider, model_id=model_id, max_tokens=16, **settings
        )
        samples = list(run_samples(store, run(store, model, panel_of(3)).id))
        assert all(sample.reply.text and sample.reply.input_tokens for sample in samples)
        assert all(0 < sample.reply.output_tokens <= 16 for sample in samples)
        assert {sample.outcome for sample in samples} <= {*GRADED, Outcome.TRUNCATED}
        stories.append([(s.reply.served_model, s.reply.input_tokens) for s in samples])
    assert stories[0] == stories[1] == stories[2]
