"""Where one vendor differs: quotas, waits, hosts, digests, served ids and prices."""

import asyncio
from contextlib import aclosing

import pytest

from nerfconsole.providers.complaints import Complaint, asked_wait, explain
from nerfconsole.providers.prices import cost
from nerfconsole.providers.registry import open_provider
from nerfconsole.providers.served import is_expected
from nerfconsole.records import FaultKind, Model, Reply
from tests.providers.asking import ask, request
from tests.servers import Answer

DATE = {"date": "Sat, 26 Dec 2026 10:00:00 GMT"}
BILLING = "You exceeded your current quota, please check your plan and billing details."


def model(provider="openai", model_id="m", **settings):
    return Model(name="m", provider=provider, model_id=model_id, **settings)


def gemini_quota(quota):
    return {"message": BILLING, "details": [{"violations": [{"quotaId": quota}]}]}


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (429, {"type": "insufficient_quota"}, FaultKind.FATAL),
        (429, {"code": "project_spend_limit_exceeded"}, FaultKind.FATAL),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, FaultKind.FATAL),
        (429, {"error_code": "ramp_limit_exceeded"}, FaultKind.RATE_LIMIT),
        (429, gemini_quota("GenerateRequestsPerDayPerProject"), FaultKind.FATAL),
        (429, gemini_quota("GenerateRequestsPerMinute"), FaultKind.RATE_LIMIT),
        (429, {"message": "Quota exceeded, limit: 0"}, FaultKind.FATAL),
        (400, {"message": "Your credit balance is too low"}, FaultKind.FATAL),
        (400, {"message": "API key not valid"}, FaultKind.FATAL),
        (400, {"message": "Unsupported value: 'temperature'"}, FaultKind.FATAL),
        (403, {"message": "Your input was flagged"}, FaultKind.ITEM),
        (None, {"type": "overloaded_error"}, FaultKind.PASSING),
        (None, {"code": "invalid_prompt"}, FaultKind.ITEM),
    ],
)
def test_what_a_complaint_means(status, error, kind):
    cold = model(temperature=0)
    assert explain(Complaint({"error": error}, status), cold, request(cold)).kind is kind


@pytest.mark.parametrize(
    ("headers", "error", "seconds"),
    [
        ({"retry-after": "3", "retry-after-ms": "1500"}, {}, 1.5),
        ({"retry-after": "Sat, 26 Dec 2026 10:00:20 GMT"}, {}, 20),
        ({"retry-after": "soon"}, {}, None),
        ({"retry-after": "-4"}, {}, 0),
        ({}, {"details": [{"retryDelay": "34s"}]}, 34),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0s"}, {}, 360),
        ({"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "6m0s"}, {}, None),
    ],
)
def test_waits(headers, error, seconds):
    assert asked_wait(DATE | headers, error) == seconds


@pytest.mark.parametrize(
    ("requested", "served", "usual", "expected"),
    [
        ("gpt-5", "gpt-5-2026-08-07", "gpt-5", True),
        ("gpt-5", "gpt-5-2026-11-01", "gpt-5-2026-08-07", True),
        ("gpt-5", "gpt-5-mini", "gpt-5-2026-08-07", False),
        ("gpt-5", "gpt-5-mini-2026-08-07", "gpt-5-2026-08-07", False),
        ("gpt-5-2026-08-07", "gpt-5-2026-11-01", "gpt-5-2026-08-07", False),
        ("claude-opus-4", "claude-opus-4-5", "claude-opus-4", False),
        ("my-deployment", "gpt-5-2026-11-01", "gpt-5-2026-08-07", True),
        ("a/claude-sonnet-4.5", "a/claude-4.5-sonnet-20250929", "a/claude-sonnet-4.5", True),
        (
            "a/claude-4.5-sonnet-20250929",
            "a/claude-sonnet-4.5",
            "a/claude-4.5-sonnet-20250929",
            True,
        ),
        ("a/claude-sonnet-4.5", "a/claude-5.4-sonnet-20250929", "a/claude-sonnet-4.5", False),
        ("local", "Q8_0.gguf", "Q8_0.gguf", True),
        ("local", "Q4_K_M.gguf", "Q8_0.gguf", False),
        ("gpt-5", None, "gpt-5", True),
    ],
)
def test_served_models(requested, served, usual, expected):
    assert is_expected(requested, served, usual) is expected


async def test_openrouter_keeps_to_the_first_host(server, home):
    server.respond = lambda _: Answer(host="Fireworks")
    router = open_provider(server.model("openrouter", key_env="TEST_KEY"), home)
    async with aclosing(router):
        await asyncio.gather(*(router.ask(request(router.model)) for _ in range(3)))
    pinned = [sent.body["provider"].get("only") for sent in server.requests]
    assert pinned == [None, ["Fireworks"], ["Fireworks"]]


async def test_ollama_s_digest(server, home):
    tags = [{"name": "other:latest", "digest": "bad"}, {"name": "m:latest", "digest": "abc"}]
    server.pages["/api/tags"] = {"models": tags}
    async with aclosing(open_provider(server.model("ollama", key_env="TEST_KEY"), home)) as ollama:
        assert (await ollama.setup()).digest == "abc"


async def test_a_model_s_path_gives_away_no_folder(server):
    server.respond = lambda _: Answer(served_model="/home/someone/models/Q8_0.gguf")
    reply = await ask(server.model("llamacpp", key_env="TEST_KEY"))
    assert reply.served_model == "Q8_0.gguf"
    assert "someone" not in reply.raw


def test_prices():
    used = Reply(input_tokens=1000, output_tokens=500)
    assert cost(model(price_input=2, price_output=10), used) == pytest.approx(0.007)
    assert cost(model(model_id="gpt-4o-2024-08-06"), used) == pytest.approx(0.0075)
    assert cost(model("openrouter"), Reply(cost_usd=0.25)) == 0.25
    assert cost(model("ollama"), used) == 0
    assert cost(model(model_id="never-heard-of"), used) is None
    assert cost(model("claude-cli", "opus"), used) is None
    assert cost(model(model_id="gpt-4o"), Reply()) is None


async def test_a_proxy_carries_remote_requests_and_not_local_ones(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url.removeprefix("http://").removesuffix("/v1"))
    await ask(server.model(key_env="TEST_KEY", base_url="http://gateway.example/v1"))
    await ask(server.model(key_env="TEST_KEY"))
    paths = [sent.path.removesuffix("/chat/completions") for sent in server.requests]
    assert paths == ["http://gateway.example/v1", "/v1"]
