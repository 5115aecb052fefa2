"""The subscription CLIs, against stand-ins. PATH holds nothing else."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

from nerfconsole.providers.base import Fault
from nerfconsole.records import Adaptations, Ending, FaultKind, Model
from nerfconsole.store.runs import model_runs
from nerfconsole.store.series import watched_series
from nerfconsole.store.upgrades import old_form
from nerfconsole.verdicts.facts import series_facts
from tests.providers.asking import KEY, ask, item
from tests.runner.running import panel_of, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are POSIX scripts")

STAND_IN = """#!{python} -S
import json, os, sys, time
folder = os.path.dirname(__file__)
script = json.load(open(folder + "/script.json"))
if sys.argv[1:] == ["--version"]:
    sys.exit(print("tool " + script["version"]))
if sys.argv[1] == "debug":
    sys.exit(print(json.dumps(dict(models=[dict(slug="m", tool_mode="code_mode_only")]))))
seen = dict(arguments=sys.argv[1:], stdin=sys.stdin.read(), variables=dict(os.environ))
seen.update(files=os.listdir(), child=script["hang"] and os.fork())
if seen["child"] is False or seen["child"]:
    json.dump(seen, open(folder + "/seen.json", "w"))
time.sleep(script["hang"])
print(script["stdout"])
print(script["stderr"], file=sys.stderr)
sys.exit(script["status"])
"""


def claude(**changes):
    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 50}
    result = {"result": "42", "subtype": "success", "num_turns": 1, "stop_reason": "end_turn"}
    return json.dumps(
        result | {"usage": usage, "modelUsage": {"m": {"outputTokens": 50}}} | changes
    )


def codex(*steps):
    usage = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 50}
    steps = (*steps, {"type": "agent_message", "text": "42"})
    events = [{"type": "error", "message": "Reconnecting"}]
    events += [{"type": "item.completed", "item": step} for step in steps]
    return "\n".join(map(json.dumps, [*events, {"type": "turn.completed", "usage": usage}]))


def gemini(*others, tools=0):
    tokens = {"prompt": 100, "cached": 60, "candidates": 20, "thoughts": 30}
    stats = {"models": {name: {"tokens": tokens} for name in ("m", *others)}}
    return json.dumps({"response": "42", "stats": stats | {"tools": {"totalCalls": tools}}})


GOOD = {"claude": claude(), "codex": codex(), "gemini": gemini()}


class StandIn:
    def __init__(self, folder):
        self.folder = folder

    def install(self, name, stdout=None, *, stderr="", status=0, version="2.1.0", hang=False):
        script = {"stdout": GOOD[name] if stdout is None else stdout, "stderr": stderr}
        script |= {"status": status, "version": version, "hang": hang and 600}
        (self.folder / "script.json").write_text(json.dumps(script))
        (self.folder / name).write_text(STAND_IN.format(python=sys.executable))
        (self.folder / name).chmod(0o700)

    @property
    def seen(self):
        return json.loads((self.folder / "seen.json").read_text())


@pytest.fixture(autouse=True)
def cli(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return StandIn(tmp_path / "bin")


def model(name, **settings):
    return Model(name="m", provider=f"{name}-cli", model_id="m", **settings)


@pytest.mark.parametrize("name", GOOD)
async def test_a_reply_means_the_same_everywhere(cli, name):
    cli.install(name)
    reply = await ask(model(name), item("--what is $(6*7)?"))
    assert (reply.ending, reply.text) == (Ending.ANSWER, "42")
    assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (100, 60, 50)
    stdin = cli.seen["stdin"]
    asked = json.loads(stdin)["message"]["content"] if name == "claude" else stdin
    assert asked == "--what is $(6*7)?"
    assert "6*7" not in str(cli.seen["arguments"])
    assert cli.seen["files"] == []


@pytest.mark.parametrize(
    ("name", "variable", "flag"),
    [
        ("claude", "ANTHROPIC_MODEL", "--strict-mcp-config"),
        ("codex", "CODEX_SQLITE_HOME", "--ignore-user-config"),
        ("gemini", "GEMINI_MODEL", "-e"),
    ],
)
@pytest.mark.parametrize("hermetic", [True, False])
async def test_hermetic_unless_told_otherwise(cli, monkeypatch, name, variable, flag, hermetic):
    cli.install(name)
    monkeypatch.setenv(variable, "the-users-own")
    await ask(model(name, hermetic=hermetic))
    assert (variable not in cli.seen["variables"]) == hermetic
    assert (flag in cli.seen["arguments"]) == hermetic


@pytest.mark.parametrize(
    ("name", "stdout", "ending"),
    [
        ("claude", claude(stop_reason="refusal", is_error=True), Ending.REFUSED),
        ("claude", claude(stop_reason="max_tokens"), Ending.TRUNCATED),
        ("claude", claude(modelUsage={"m": {}, "small": {}}), Ending.OTHER_MODEL),
        ("claude", claude(num_turns=3), Ending.FAILED),
        ("claude", "A new version is out.\n" + claude(), Ending.ANSWER),
        (
            "codex",
            codex({"type": "error", "message": "model rerouted: m -> s"}),
            Ending.OTHER_MODEL,
        ),
        ("codex", codex({"type": "command_execution"}), Ending.FAILED),
        ("gemini", gemini("small"), Ending.OTHER_MODEL),
        ("gemini", gemini(tools=1), Ending.FAILED),
    ],
)
async def test_endings(cli, name, stdout, ending):
    cli.install(name, stdout)
    assert (await ask(model(name))).ending is ending


@pytest.mark.parametrize(
    ("name", "stdout", "stderr", "kind"),
    [
        ("claude", claude(is_error=True, result="You've hit your limit"), "", FaultKind.FATAL),
        ("claude", claude(is_error=True, api_error_status=529), "", FaultKind.PASSING),
        ("claude", claude(is_error=True, api_error_status=429), "", FaultKind.RATE_LIMIT),
        ("claude", claude(usage={"input_tokens": 9000}), "", FaultKind.ITEM),
        ("claude", "", "error: unknown option '--effort'", FaultKind.FATAL),
        ("codex", '{"type": "turn.started"}', "stream disconnected", FaultKind.PASSING),
        ("codex", "", f"401 Unauthorized: {KEY}", FaultKind.FATAL),
        ("gemini", "", '[ERROR] {"error": {"message": "Set an auth method"}}', FaultKind.FATAL),
    ],
)
async def test_faults(cli, monkeypatch, name, stdout, stderr, kind):
    monkeypatch.setenv("CODEX_API_KEY", KEY)
    cli.install(name, stdout, stderr=stderr, status=1)
    with pytest.raises(Fault) as raised:
        await ask(model(name))
    assert raised.value.kind is kind
    assert KEY not in str(raised.value)


async def test_a_missing_program():
    with pytest.raises(Fault, match="no program named claude"):
        await ask(model("claude"))


async def test_a_pin_refuses_another_version(cli):
    cli.install("claude", version="2.2.0")
    with pytest.raises(Fault, match=r"version 2\.2\.0, but m is pinned to 2\.1\.0"):
        await ask(model("claude", pin="2.1.0"))
    assert not (cli.folder / "seen.json").exists()
    assert (await ask(model("claude", pin="2.2.0"))).text == "42"


def test_a_new_version_is_recorded_and_marked(cli, store):
    for version in ("2.1.0", "2.2.0"):
        cli.install("claude", version=version)
        assert run(store, model("claude"), panel_of(1)).cli_version == version
    [mark] = series_facts(store, watched_series(store, "m")[0], model_runs(store, "m"))
    assert (mark.run, mark.text) == (2, "CLI version changed from 2.1.0 to 2.2.0")


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads /proc")
async def test_the_deadline_ends_the_program_s_children_too(cli):
    cli.install("claude", hang=True)
    with pytest.raises(Fault, match="within 2 s"):
        await ask(model("claude", timeout=2))
    status = Path("/proc", str(cli.seen["child"]), "status")
    for _ in range(100):
        if not os.access(status, os.F_OK) or "zombie" in status.read_text():
            return
        time.sleep(0.05)
    pytest.fail("the child is still running")


async def test_codex_is_kept_from_the_user_s_instructions(cli, tmp_path, monkeypatch):
    cli.install("codex")
    (theirs := tmp_path / "codex").mkdir()
    monkeypatch.setenv("CODEX_HOME", str(theirs))
    (theirs / "AGENTS.md").write_text("Always answer in French.")
    with pytest.raises(Fault, match=r"would read .*AGENTS\.md"):
        await ask(model("codex"))
    (theirs / "auth.json").write_text("{}")
    await ask(model("codex"))
    given = Path(cli.seen["variables"]["CODEX_HOME"])
    assert [path.resolve() for path in given.iterdir()] == [(theirs / "auth.json").resolve()]
    await ask(model("codex", hermetic=False))
    assert cli.seen["variables"]["CODEX_HOME"] == str(theirs)


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize(
    ("name", "variable"), [("claude", "ANTHROPIC_BASE_URL"), ("codex", "OPENAI_BASE_URL")]
)
async def test_the_user_s_route_is_kept_unless_the_series_ran_without(
    cli, monkeypatch, name, variable, full
):
    cli.install(name)
    monkeypatch.setenv(variable, "http://127.0.0.1:9")
    await ask(
        model(name), form=Adaptations() if full else old_form({"provider": f"{name}-cli"}, {})
    )
    assert (variable in cli.seen["variables"]) == full
    mark = "client_composed" if name == "claude" else "model_catalog_json"
    assert (mark in f"{cli.seen['stdin']} {cli.seen['arguments']}") == full


@pytest.mark.parametrize("question", ["/help", "Read @/etc/hosts"])
async def test_a_question_is_never_a_command_or_a_file_in_any_series(cli, question):
    cli.install("claude")
    await ask(model("claude"), item(question), Adaptations(isolation="flags"))
    assert json.loads(cli.seen["stdin"])["client_composed"]


async def test_the_key_of_codex_s_gateway_is_no_argument(cli, tmp_path, monkeypatch):
    cli.install("codex")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    config = f'model_provider="g"\n[model_providers.g]\nexperimental_bearer_token="{KEY}"'
    (tmp_path / "config.toml").write_text(f'{config}\nhttp_headers.X-Key="{KEY}"')
    await ask(model("codex"))
    assert KEY not in str(cli.seen["arguments"]) and 'model_provider="g"' in cli.seen["arguments"]
    assert list(cli.seen["variables"].values()).count(KEY) == 2
    (tmp_path / "config.toml").write_text("[broken")
    with pytest.raises(Fault, match="Cannot read the route"):
        await ask(model("codex"))


async def test_in_an_older_series_gemini_finds_its_settings_in_its_working_folder(cli):
    cli.install("gemini")
    await ask(model("gemini"), form=Adaptations(isolation="folder"))
    settings = Path(cli.seen["variables"]["PWD"], ".gemini/settings.json")
    assert json.loads(settings.read_text())["tools"] == {"core": []}


async def test_gemini_s_refusal_of_a_personal_login(cli):
    said = "This client is no longer supported for Gemini Code Assist for individuals."
    cli.install("gemini", "", stderr=f"Error authenticating\n{said}", status=1)
    with pytest.raises(Fault, match="Set GEMINI_API_KEY"):
        await ask(model("gemini"))
