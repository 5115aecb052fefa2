"""What is sent. A change here changes what running series measure, so it needs a new provider."""

import json
import shlex
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from nerfconsole.errors import InputError
from nerfconsole.providers.presets import PRESETS, check_model
from nerfconsole.records import Message, Model
from nerfconsole.runner.reproduce import reproduce
from nerfconsole.store.upgrades import old_form
from tests.providers.asking import DIALECTS, HTTP, KEY, WEATHER, ask, item

GOLDEN = json.loads(Path(__file__).with_name("requests.json").read_text(encoding="utf-8"))
TURNS = (Message("system", "Be brief."), Message("user", "1?"), Message("assistant", "1"))
FULL = item(messages=(*TURNS, Message("user", "2?")), tools=(WEATHER,), logprobs=True, max_tokens=8)


async def sent_by(server, provider):
    """In a series of format 2."""
    warm = {"temperature": 0.5} if "temperature" in PRESETS[provider].settings else {}
    model, form = (
        partial(server.model, provider, key_env="TEST_KEY"),
        old_form({"provider": provider, "effort": "low"}, {}),
    )
    await ask(model(), form=form)
    await ask(model(system="Hello.", **warm), FULL, form)
    await ask(model(effort="low", max_tokens=900), FULL, form)
    return [{"path": request.path, "body": request.body} for request in server.requests[-3:]]


@pytest.mark.parametrize("provider", HTTP)
async def test_requests_never_change(server, provider):
    assert await sent_by(server, provider) == GOLDEN[provider]


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("sh")), reason="needs sh and curl")
@pytest.mark.parametrize("provider", DIALECTS)
async def test_the_curl_line_sends_what_a_run_sends(server, provider, tmp_path):
    model = server.model(provider, key_env="TEST_KEY")
    awkward = item('it\'s $(touch made) `touch made` "é"\n\x1b[2J')
    await ask(model, awkward)
    line = reproduce(model, awkward)
    subprocess.run(["sh", "-c", line], cwd=tmp_path, check=True, capture_output=True)
    ours, theirs = server.requests
    assert (theirs.path, theirs.body, theirs.key) == (ours.path, ours.body, KEY)
    assert KEY not in line
    assert line.isprintable()
    assert not (tmp_path / "made").exists()


def test_a_cli_line_quotes_the_question():
    line = reproduce(Model(name="m", provider="codex-cli", model_id="opus"), item("a; b 'c'"))
    words = shlex.split(line)
    assert words[words.index("|") - 3 :][:3] == ["printf", "%b", "a; b 'c'"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"provider": "antropic"}, "Did you mean 'anthropic'"),
        ({"provider": "anthropic", "temperature": 0.0}, "cannot take the setting temperature"),
        ({"provider": "azure"}, "needs an address"),
        ({"provider": "openai", "effort": "hard"}, "no effort 'hard'"),
        ({"provider": "openai", "host": "x"}, "cannot take the setting host"),
        ({"provider": "gemini-cli", "effort": "low"}, "cannot take the setting effort"),
        ({"provider": "anthropic", "effort": "2000", "max_tokens": 1500}, "no room"),
        ({"provider": "vllm", "base_url": "http://127.0.0.1/v1/chat/completions"}, "a route"),
        ({"provider": "claude-cli", "model_id": "--help"}, "not a model id"),
    ],
)
def test_a_setting_that_cannot_be_sent_is_refused_and_not_dropped(settings, message):
    with pytest.raises(InputError, match=message):
        check_model(Model(**{"name": "m", "model_id": "m"} | settings))
