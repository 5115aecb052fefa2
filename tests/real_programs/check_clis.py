"""The vendors' CLIs, judged by the requests that the mock receives."""

import json
import re
from pathlib import Path

import pytest

from nerfconsole.providers.registry import adapter_of
from nerfconsole.records import Ending
from tests.providers.asking import ask, item
from tests.real_programs.cases import CASES, MODELS, model, verify
from tests.real_programs.user import CAPTURES, CAPTURING, KEY, PRIVATE, portable, write
from tests.runner.running import watch

# What each CLI says of itself, the date and its empty folder. No setting removes these.
BOILERPLATE = re.compile(
    r"x-anthropic-billing-header|You are a Claude agent|<session_context>|# Environment"
    r"|<system-reminder>\n(# Environment|You are powered by|Today's date)"
)


def texts(value):
    if isinstance(value, list):
        return [text for entry in value for text in texts(entry)]
    if isinstance(value, dict):
        return texts([value.get(name) for name in ("text", "content", "parts")])
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize(
    ("program", "model_id"),
    [*MODELS.items(), ("claude", "sonnet"), ("codex", "gpt-5.5"), ("codex", "unlisted")],
)
async def test_the_model_gets_our_prompt_alone_by_the_user_s_route(mock, program, model_id):
    question = f"/init Is $total in @{Path.home()}/diary.txt or @../../../../diary.txt?"
    reply = await ask(model(program, model_id=model_id, system="Be brief."), item(question))
    [request] = mock.requests
    assert (reply.ending, request.key) == (Ending.ANSWER, KEY)
    body = json.dumps(request.body)
    assert PRIVATE not in body
    assert not re.search('"(parameters\\w*|input_schema|additional_tools|custom)"', body)
    assert not any(tool.get("functionDeclarations", True) for tool in request.body.get("tools", ()))
    fields = ("system", "systemInstruction", "instructions", "messages", "input", "contents")
    sent = texts([request.body.get(name) for name in fields])
    assert {text.strip() for text in sent if not BOILERPLATE.match(text)} == {"Be brief.", question}
    assert program != "codex" or request.headers["x-team"] == "search"
    files = [file for file in Path.home().rglob("*") if file.is_file()]
    assert not [file for file in files if b"Is $total" in file.read_bytes()]


@pytest.mark.parametrize("program", MODELS)
async def test_as_configured_the_model_gets_the_user_s_instructions(mock, program):
    await ask(model(program, hermetic=False))
    assert PRIVATE in json.dumps(mock.requests[-1].body)


async def test_claude_s_key_helper_is_kept_and_its_cost_is_counted(mock):
    variables = {"ANTHROPIC_BASE_URL": mock.url.removesuffix("/v1")}
    write(Path.home() / ".claude/settings.json", {"env": variables, "apiKeyHelper": f"echo {KEY}"})
    assert (await ask(model("claude"))).cost_usd > 0
    assert mock.requests[0].headers["x-api-key"] == KEY


@pytest.mark.parametrize("program", MODELS)
def test_a_whole_run(mock, nerf, monkeypatch, store, program):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(store.home.path))
    mock.respond = lambda request: "ANSWER: " + re.findall(r"Repeat (\d)", str(request.body))[0]
    watch(store, mock, 2, f"{program}-cli", base_url=None, model_id=MODELS[program])
    assert nerf("run").exit_code == 0
    assert store.rows("SELECT outcome FROM samples") == [("correct",)] * 2


@pytest.mark.parametrize("name", CASES)
async def test_what_it_prints_is_understood(mock, monkeypatch, name):
    answers, adapter = CASES[name].answers, adapter_of(model(name.partition("-")[0]))
    mock.respond = lambda request: answers[min(request.number, len(answers) - 1)]
    read = adapter.read

    def capturing(provider, output, request):
        lines = {n: getattr(output, n).decode().splitlines() for n in ("stdout", "stderr")}
        lines["stderr"] = [line for line in lines["stderr"] if not line.lstrip().startswith("at ")]
        capture = {"status": output.status, **lines, "telemetry": output.telemetry}
        write(CAPTURES / f"{name}.json", portable(json.dumps(capture, indent=0)) + "\n")
        return read(provider, output, request)

    if CAPTURING:
        monkeypatch.setattr(adapter, "read", capturing)
    await verify(name)
