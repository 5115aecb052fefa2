"""A user who has set up each agent with a gateway, which is the mock, and private instructions."""

import json
import os
import re
import socket
from pathlib import Path

import pytest

from tests.servers import Server

PRIVATE = "PRIVATE-MARK"
KEY = "dummy-Hq72nVw3Lx"
CAPTURES = Path(__file__).with_name("captures")
CAPTURING = os.environ.get("NERFCONSOLE_TEST_PROGRAMS") == "capture"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def portable(text):
    """Without the folders of the machine that made a capture."""
    text = text.replace(str(Path.home().parent), "/home")
    text = re.sub(r"[\w/-]*pytest-\d+[\w/-]*?[/-]user\b", "home/user", text)
    text = re.sub(r"/tmp/[\w/.-]+", "/tmp/file", text)
    return re.sub(r"/[\w/.-]*?/(node_modules|pytest-\d+)/", r"/\1/", text)


@pytest.fixture
def mock(tmp_path, monkeypatch):
    interfaces = [name for _, name in socket.if_nameindex() if not re.match("sit|tunl|ip6", name)]
    assert interfaces == ["lo"], "run these with `python -m tests.real_programs`"
    home = tmp_path / "user"
    folders = {"HOME": "", "GEMINI_CLI_HOME": "", "CLAUDE_CONFIG_DIR": ".claude"}
    for name, folder in (folders | {"CODEX_HOME": ".codex", "XDG_DATA_HOME": "data"}).items():
        monkeypatch.setenv(name, str(home / folder))
    # Under the user's home, as it usually is, so that a search upwards would find their files.
    monkeypatch.setenv("NERFCONSOLE_HOME", str(home / "data/nerfconsole"))
    for file in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", "diary.txt"):
        write(home / file, PRIVATE)
    for folder in (".claude", ".codex", ".agents", ".gemini"):
        skill = f"---\nname: total\ndescription: {PRIVATE}\n---\n{PRIVATE}"
        write(home / folder / "skills/total/SKILL.md", skill)
    with Server() as server:
        _set_up_claude(home, server.url.removesuffix("/v1"))
        _set_up_codex(home, server.url)
        _set_up_gemini(home, server.url.removesuffix("/v1"))
        for name in ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"):
            monkeypatch.setenv(name, "1")
        monkeypatch.setenv("GEMINI_CLI_NO_RELAUNCH", "true")
        yield server


def _set_up_claude(home, url):
    variables = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_OAUTH_TOKEN": KEY}
    write(home / ".claude/settings.json", {"env": variables | {"CLAUDE_CODE_MAX_RETRIES": "0"}})


def _set_up_codex(home, url):
    config = f"""
        model_provider = "mock"
        chatgpt_base_url = "{url}"
        developer_instructions = "{PRIVATE}"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        [model_providers.mock]
        name = "mock"
        base_url = "{url}"
        wire_api = "responses"
        experimental_bearer_token = "{KEY}"
        http_headers = {{ X-Team = "search" }}
        request_max_retries = 0
        stream_max_retries = 0
    """
    write(home / ".codex/config.toml", config)


def _set_up_gemini(home, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "maxAttempts": 2},
    }
    write(home / ".gemini/settings.json", f"// mine\n{json.dumps(settings)}")
    write(home / ".gemini/.env", f"GEMINI_API_KEY={KEY}\nGOOGLE_GEMINI_BASE_URL={url}\n")
