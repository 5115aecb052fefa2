"""Headers, extra fields, top_p and unstreamed replies, from `add` to the wire."""

import json
import shutil
import subprocess

import keyring
import pytest

from nerfconsole.console.dialogs.model_form import FIELDS, as_text, described_model
from nerfconsole.privacy import scrubber
from nerfconsole.runner.reproduce import reproduce
from nerfconsole.runner.series import series_key
from nerfconsole.schedule.control import propose
from nerfconsole.schedule.environment import warnings
from nerfconsole.store.panels import name_panel
from tests.providers.asking import DIALECTS, ask, item
from tests.providers.test_keys import MemoryKeyring
from tests.runner.running import panel_of, right
from tests.servers import Answer

SECRET = "gw-7Hq2Lx9Vb4Nc8Rt1"
ODD = 'a "b" `touch made` \\ $$HOME!'
GATEWAY = ("--header", "X-Gate: Token ${GATE}", "--header", f"X-Team={ODD}", "--no-stream")
EXTRA = ("--extra-body", '{"seed": 7, "generationConfig": {"topK": 3}}')


@pytest.fixture
def add(nerf, server, store, monkeypatch):
    server.key, server.respond = None, right
    monkeypatch.setenv("GATE", SECRET)
    name_panel(store, panel_of(2))

    def added(*options, provider="openai-compatible"):
        where = ("--base-url", server.url, "--panel", "SUMS2", "--replace")
        result = nerf("add", f"{provider}/m", *where, *options)
        assert result.exit_code == 0, result.stderr
        return store.home.config().model("m")

    return added


@pytest.mark.parametrize("provider", DIALECTS)
def test_they_reach_the_wire(add, nerf, server, provider):
    sampling = () if provider == "anthropic" else ("--top-p", 0.9)
    add(*GATEWAY, *EXTRA, *sampling, provider=provider)
    [ended] = json.loads(nerf("run", "--output=json").stdout)
    sent = server.requests[0]
    assert (ended["accuracy"], sent.streams, "stream_options" in sent.body) == (1, False, False)
    assert sent.headers["x-gate"] == f"Token {SECRET}"
    assert sent.headers["x-team"] == ODD.replace("$$", "$")
    config = sent.body["generationConfig"]
    assert (sent.body["seed"], config["topK"]) == (7, 3)
    assert sent.body.get("top_p", config.get("topP")) == (0.9 if sampling else None)


def test_only_what_shapes_a_reply_is_part_of_the_series(add, store):
    keys = [series_key(store, add(*options)) for options in ((), GATEWAY, EXTRA, ("--top-p", 1))]
    assert keys[0] == keys[1] and len(set(keys)) == 3


@pytest.mark.parametrize("in_keyring", [True, False])
def test_a_header_s_secret_is_treated_as_a_key(add, nerf, server, home, monkeypatch, in_keyring):
    add(*GATEWAY)
    cautions = " ".join(warnings(home.config(), propose(home, scheduler="systemd")))
    assert "will not see GATE" in cautions
    assert scrubber(home.config())(SECRET) == "[key]"
    if in_keyring:
        monkeypatch.delenv("GATE")
        assert "`nerfconsole key set GATE`" in nerf("run").stderr
        keyring.set_keyring(MemoryKeyring())
        assert nerf("key", "set", "GATE", input=SECRET).exit_code == 0
    server.respond = lambda r: Answer(r.headers["x-gate"], status=400 if r.number else 200)
    said = nerf("run", "--verbose").output + nerf("doctor", "--call").output
    assert "Token [key]" in said and "GATE, from the" in said
    assert nerf("export", "--model", "m", home.path / "m.jsonl").exit_code == 0
    files = b"".join(path.read_bytes() for path in home.path.rglob("*") if path.is_file())
    assert SECRET not in said and SECRET.encode() not in files


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("sh")), reason="needs sh and curl")
async def test_the_curl_line_sends_the_same_without_holding_the_secret(add, server, tmp_path):
    server.respond = lambda _: "42"
    await ask(model := add(*GATEWAY, *EXTRA))
    line = reproduce(model, item())
    subprocess.run(["sh", "-c", line], cwd=tmp_path, check=True, capture_output=True)
    ours, theirs = ((r.body, r.headers["x-gate"], r.headers["x-team"]) for r in server.requests)
    assert ours == theirs
    assert SECRET not in line and not (tmp_path / "made").exists()


def test_the_console_s_form_keeps_them(add, home):
    before = add(*GATEWAY, *EXTRA, "--top-p", 0.9)
    typed = {field: as_text(before, field) for field in FIELDS if field != "key"}
    home.save_model(described_model(before.provider, typed | {"effort": "low"}, before))
    after = home.config().model("m")
    assert (after.effort, after.top_p, after.stream) == ("low", 0.9, False)
    assert (after.headers, after.extra_body) == (before.headers, before.extra_body)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--header", f"Helicone-Auth: {SECRET}", "in single quotes"),
        ("--header", f"X-Gate: Bearer {SECRET}", "in single quotes"),
        ("--header", SECRET, "a name and a value"),
        ("--header", "X-Gate: ", "needs a value"),
        ("--header", "X-Team: a\r\nX-Other: b", "one line"),
        ("--header", "X-Price: 5$", "$$ for a $"),
        ("--header", "Host: elsewhere", "set by nerfconsole"),
        ("--extra-body", "{seed: 7}", "not a JSON object"),
        ("--extra-body", "[1]", "not a JSON object"),
        ("--extra-body", '{"messages": []}', "may not set messages"),
        ("--extra-body", '{"stop": [null]}', "holds a null"),
        ("--extra-body", f'{{"api_key": "{SECRET}"}}', "seems to hold a key"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(nerf, home, server, option, value, cause):
    result = nerf("add", "openai/m", "--base-url", server.url, option, value)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    assert SECRET not in result.output and not home.config_file.exists()


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (Answer("ready"), "ok", "m answered"),
        (Answer("ready", usage=False), "warning", "counts no tokens"),
        (Answer("oops", status=500), "failed", "oops"),
        (Answer(status=429, error={"code": "insufficient_quota"}), "failed", "quota is used up"),
        (Answer(body=b"<html>Sign in</html>"), "failed", "is not a reply"),
        (Answer("rea dy", cut=True), "failed", "connection broke"),
        (Answer("", input_tokens=0), "failed", "empty reply"),
        (Answer("", ending="refused"), "failed", "with no text"),
        (Answer("ready", headers={"x-cache": "HIT"}), "failed", "cache"),
    ],
)
def test_doctor_proves_a_model_with_one_request(add, nerf, server, answer, status, words):
    add()
    server.respond = lambda _: answer
    assert (nerf("doctor").exit_code, server.count) == (0, 0)
    result = nerf("doctor", "--call", "--output=json")
    called = json.loads(result.stdout)[-1]
    assert (called["check"], called["status"], server.count) == ("call", status, 1)
    assert words in called["message"]
    assert result.exit_code == (status == "failed")
