"""LiteLLM in front of the mock, and Ollama and llama.cpp with a real model."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from nerfconsole.providers.base import Fault
from nerfconsole.records import Ending, FaultKind, Message, Model
from tests.providers.asking import WEATHER, ask, item
from tests.real_programs.user import write
from tests.runner.running import wait_for
from tests.servers import Answer

GGUF = os.environ.get("NERFCONSOLE_TEST_GGUF")
needs_a_model = pytest.mark.skipif(not GGUF, reason="NERFCONSOLE_TEST_GGUF names no model")
TEMPLATE = "{{range .Messages}}{{.Role}}: {{.Content}}\n{{end}}assistant: "


@contextmanager
def serving(command, health, **variables):
    def is_up():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(health).is_success

    with subprocess.Popen(command.split(), env=os.environ | variables) as server:
        try:
            wait_for(is_up, 300)
            yield
        finally:
            server.terminate()


async def test_litellm(mock, monkeypatch):
    routes = {
        "claude": ("anthropic/claude-opus-4-7", mock.url.removesuffix("/v1")),
        "gpt-5": ("openai/gpt-5-mini", mock.url),
    }
    config = {
        "model_list": [
            {"model_name": alias, "litellm_params": {"model": to, "api_base": url, "api_key": "x"}}
            for alias, (to, url) in routes.items()
        ],
        "litellm_settings": {"cache": True, "cache_params": {"type": "local"}},
        "router_settings": {"num_retries": 0},
    }
    write(file := Path.home() / "litellm.yaml", config)
    monkeypatch.setenv("LITELLM_MASTER_KEY", "sk-dummy-9f8e7d6c5b4a39281706")
    url = "http://127.0.0.1:4000"
    fields = {"provider": "openai-compatible", "base_url": f"{url}/v1"}
    claude, gpt = (
        Model(name=alias, model_id=alias, key_env="LITELLM_MASTER_KEY", **fields)
        for alias in routes
    )
    with serving(
        f"litellm --config {file} --host 127.0.0.1 --port 4000",
        f"{url}/health/liveliness",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    ):
        replies = [await ask(gpt) for _ in range(4)]
        assert {(r.ending, r.served_model) for r in replies} == {(Ending.ANSWER, "gpt-5-mini")}
        assert mock.count == 4  # none came from its cache
        assert not any("cache" in request.body for request in mock.requests)

        calls = [("weather", {"city": "Oslo"})]
        mock.respond = lambda _: Answer("", reasoning="Hm, well.", signature="S1", tool_calls=calls)
        first = item(tools=(WEATHER,))
        said = (await ask(claude, first)).as_message()
        turns = (*first.messages, said, Message("tool", "Rain.", call_id=said.tool_calls[0].id))
        await ask(claude, item(messages=turns, tools=(WEATHER,)))
        block = mock.requests[-1].body["messages"][1]["content"][0]
        assert block == {"type": "thinking", "thinking": "Hm, well.", "signature": "S1"}

        mock.respond = lambda _: Answer("Spent.", status=429, error={"code": "insufficient_quota"})
        with pytest.raises(Fault, match="quota is used up") as raised:
            await ask(gpt, item("Another question."))
        assert raised.value.kind is FaultKind.FATAL


@needs_a_model
async def test_a_prompt_that_ollama_cut_is_not_graded(mock):
    recipe = f'FROM {GGUF}\nPARAMETER num_ctx 512\nTEMPLATE """{TEMPLATE}"""'
    write(file := Path.home() / "Modelfile", recipe)
    url, long = "http://127.0.0.1:11434", Message("user", "word " * 900)
    model = Model(name="m", provider="ollama", model_id="m", base_url=f"{url}/v1", max_tokens=2)
    with serving("ollama serve", url, OLLAMA_NO_CLOUD="1"):
        subprocess.run(["ollama", "create", "m", "-f", file], check=True)
        assert (await ask(model)).input_tokens < 512
        for messages in ((long,), (long, Message("assistant", "Yes."), Message("user", "And?"))):
            with pytest.raises(Fault, match="context of 512 tokens"):
                await ask(model, item(messages=messages))


@needs_a_model
def test_llama_cpp_is_found_on_its_build_s_own_port(mock, nerf):
    with serving(f"llama-server -m {GGUF} --host 127.0.0.1 -t 1", "http://127.0.0.1:8080/health"):
        nerf("add", "llamacpp/m", "--max-tokens", 4)
        findings = json.loads(nerf("doctor", "--call", "--output", "json").stdout)
    assert {f["check"]: f["status"] for f in findings}["endpoint"] == "ok"
    assert "failed" not in {finding["status"] for finding in findings}
