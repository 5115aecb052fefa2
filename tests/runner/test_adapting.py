"""Requests take the form that the endpoint calls for, until their series has a run."""

import pytest
from msgspec.structs import replace

from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import load_panel
from nerfconsole.records import Adaptations, RunKind
from nerfconsole.store.panels import name_panel
from nerfconsole.store.samples import run_samples
from nerfconsole.store.series import get_series, set_adaptations
from nerfconsole.store.upgrades import old_form
from nerfconsole.store.usage import run_usage
from tests.providers.asking import KEY, WEATHER
from tests.runner.running import counts, panel_of, right, run
from tests.servers import Answer

CUT = freeze("cut", [replace(item, max_tokens=8, logprobs=True) for item in panel_of(3).items])
TOOLS = freeze("tools", [replace(item, tools=(WEATHER,)) for item in panel_of(3).items])
NO_HOST = "No endpoints found that can handle the requested parameters."
# What vendors say, and of which requests.
REFUSALS = {
    "other_cap_field": (
        "openai-compatible",
        lambda r: "max_tokens" in r.body,
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    ),
    "least_cap": (
        "azure",
        lambda r: r.body["max_completion_tokens"] < 16,
        "Invalid 'max_completion_tokens': integer below minimum value. Expected a value >= 16.",
    ),
    "reasons": (
        "azure",
        lambda r: "max_completion_tokens" in r.body,
        "Could not finish the message because max_tokens or model output limit was reached.",
    ),
    "no_logprobs": ("gemini", lambda r: "Logprobs" in str(r.body), "Logprobs is not enabled"),
    "no_stream_options": (
        "vllm",
        lambda r: "stream_options" in r.body,
        "stream_options: Extra inputs are not permitted",
    ),
    "no_stream": (
        "openai",
        lambda r: r.streams,
        "Your organization must be verified to stream this model.",
    ),
    "default_cap": (
        "anthropic",
        lambda r: r.body["max_tokens"] > 8192,
        "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens",
    ),
    "tools_by_responses": (
        "openai",
        lambda r: r.dialect == "chat",
        "Function tools with reasoning_effort are not supported in /v1/chat/completions."
        " To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    ),
}


@pytest.fixture
def model(server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    return lambda provider="openai", **settings: server.model(
        provider, key_env="TEST_KEY", concurrency=1, **settings
    )


def refusing(refuses, said, status=400):
    return lambda request: Answer(said, status=status) if refuses(request) else right(request)


def thinking(request):
    if "max_completion_tokens" in request.body:
        return Answer("", ending="truncated", reasoning_tokens=8)
    return right(request, reasoning_tokens=50)


def as_release_0_1_left_it(store):
    set_adaptations(store, 1, old_form(get_series(store, 1).settings, None))


@pytest.mark.parametrize("lesson", REFUSALS)
def test_a_refused_form_is_sent_once_and_the_right_one_is_remembered(store, server, model, lesson):
    provider, refuses, said = REFUSALS[lesson]
    server.respond = refusing(refuses, said)
    panel = TOOLS if lesson in ("default_cap", "tools_by_responses") else CUT
    for asked in (4, 7):
        ended = run(store, model(provider), panel)
        assert (counts(ended), server.count) == ({"correct": 3}, asked)
    assert getattr(get_series(store, ended.series).adaptations, lesson)
    run(store, model(provider), freeze("fewer", panel.items[:2]), kind=RunKind.PROBE)
    assert server.count == 9


def test_openrouter_s_hosts_take_the_older_name_for_the_cap(store, server, model):
    server.respond = refusing(lambda r: "max_completion_tokens" in r.body, NO_HOST, 404)
    assert counts(run(store, model("openrouter", max_tokens=99), panel_of(3))) == {"correct": 3}
    assert server.requests[-1].body["max_tokens"] == 99


def test_a_form_that_did_not_help_is_not_remembered(store, server, model):
    server.respond = refusing(lambda request: True, NO_HOST, 404)
    ended = run(store, model("openrouter"), CUT)
    assert (server.count, get_series(store, ended.series).adaptations) == (
        6,
        Adaptations(),
    )


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"temperature": 0.0}, "Unsupported value: 'temperature'"),
        ({"top_p": 0.5}, "Unsupported parameter: 'top_p'"),
        ({"max_tokens": 9}, "Invalid 'max_completion_tokens'. Expected a value >= 16."),
        ({"extra_body": {"seed": 1}}, "Unknown parameter: 'seed'"),
    ],
)
def test_a_setting_of_the_user_s_is_named_and_never_changed(store, server, model, settings, said):
    server.respond = refusing(lambda request: True, said)
    ended = run(store, model(**settings), panel_of(3))
    assert server.count == 1
    assert f"Change or remove {next(iter(settings))}" in ended.error


@pytest.mark.parametrize("model_id", ["next-month-s", "gpt-5"])
def test_a_cut_that_reasoning_uses_up_is_lifted_whatever_the_name(store, server, model, model_id):
    server.respond = thinking
    ended = run(store, model(model_id=model_id), CUT)
    assert (counts(ended), server.count) == ({"correct": 3}, 4)
    assert "logprobs" not in server.requests[-1].body
    assert run_usage(store, ended.id).tokens == (20 + 8) + 3 * (20 + 52)


def test_half_a_character_is_not_taken_for_reasoning(store, server, model):
    half, word = Answer("", ending="truncated"), Answer("4", logprobs={"4": -0.1})
    server.respond = lambda request: half if request.number == 1 else word
    ended = run(store, model(), CUT)
    assert (counts(ended)["truncated"], server.count) == (1, 3)
    assert get_series(store, ended.series).adaptations == Adaptations()


def test_a_series_that_has_a_run_keeps_its_requests(store, server, model):
    run(store, model(), CUT)
    server.respond = thinking
    assert counts(run(store, model(), CUT)) == {"truncated": 3}
    server.respond = refusing(*REFUSALS["least_cap"][1:])
    assert "under a new --name" in run(store, model(), CUT).error
    assert {request.body["max_completion_tokens"] for request in server.requests} == {8}
    assert counts(run(store, model(name="afresh"), CUT)) == {"correct": 3}


@pytest.mark.parametrize(("model_id", "cap"), [("gpt-5", None), ("qwen3", 8)])
def test_a_series_of_release_0_1_is_asked_and_counted_as_it_was(
    store, server, model, model_id, cap
):
    run(store, model(model_id=model_id), CUT)
    as_release_0_1_left_it(store)
    usage = {"usage": {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}}
    server.respond = lambda request: right(request, usage=False, extra=usage)
    ended = run(store, model(model_id=model_id), CUT)
    assert {r.body.get("max_completion_tokens") for r in server.requests[3:]} == {cap}
    assert {sample.reply.output_tokens for sample in run_samples(store, ended.id)} == {12}


def test_a_series_that_never_got_an_answer_may_still_adapt(store, server, model):
    server.respond = refusing(lambda request: True, "no")
    run(store, model(), CUT)
    as_release_0_1_left_it(store)
    server.respond = refusing(*REFUSALS["least_cap"][1:])
    assert counts(run(store, model(), CUT)) == {"correct": 3}


def test_what_was_learnt_travels_in_a_bundle(store, server, model, nerf, tmp_path):
    server.respond = thinking
    name_panel(store, CUT)
    store.home.save_model(watched := model(panel="cut"))
    run(store, watched, CUT)
    assert nerf("export", "--model", "m", tmp_path / "m.zip").exit_code == 0
    assert nerf("import", tmp_path / "m.zip", "--model", "moved").exit_code == 0
    ended = run(store, replace(watched, name="moved"), load_panel(store, "cut"))
    assert (counts(ended), ended.number, server.count) == ({"correct": 3}, 2, 7)


def test_doctor_s_call_sends_no_form_that_the_series_could_not_adapt(store, server, model, nerf):
    name_panel(store, panel_of(3))
    store.home.save_model(watched := model("vllm", panel="sums3"))
    run(store, watched, panel_of(3))
    _, refuses, said = REFUSALS["other_cap_field"]
    server.respond = lambda request: Answer(said, status=400 if refuses(request) else 200)
    assert nerf("doctor", "--call").exit_code == 0
