import json
import os
import shutil
import socket

import keyring
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from keyring.backends import fail

from nerfconsole.cli.main import cli
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from tests.console.scenes import demo_in
from tests.runner.running import right
from tests.servers import Server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, tmp_path_factory, monkeypatch):
    """Every test gets its own folders, no keys, no keyring and no network but loopback."""
    monkeypatch.setenv("NERFCONSOLE_HOME", str(tmp_path / "home"))
    for name in ("HOME", "USERPROFILE", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp() / "user" / tmp_path.name))
    monkeypatch.setenv("XDG_DATA_HOME", os.environ["HOME"])
    monkeypatch.delenv("NERFCONSOLE_DEBUG", raising=False)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    keyring.set_keyring(fail.Keyring())
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_PROXY", "_BEDROCK")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        name = host.decode() if isinstance(host, bytes) else host
        assert name in ("127.0.0.1", "localhost", "::1", None), f"a test reached for {name}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    return Home(tmp_path / "home")


@pytest.fixture
def store(home):
    with Store(home, durable=False) as opened:
        yield opened


@pytest.fixture
def nerf():
    """Runs a command in this process: `nerf("status", "--output", "json").stdout`."""
    return lambda *args, **kwargs: CliRunner().invoke(
        cli, [str(arg) for arg in args], catch_exceptions=False, **kwargs
    )


@pytest.fixture
def server(monkeypatch):
    """Answers `panel_of`'s questions rightly. Retries do not wait."""
    monkeypatch.setattr("nerfconsole.runner.retries.FIRST_WAIT", 0.0001)
    with Server(right) as running:
        yield running


@pytest.fixture(scope="session")
def _built_demo(tmp_path_factory):
    return demo_in(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def demo(_built_demo, tmp_path, monkeypatch):
    """The demo's four models in a folder of the test's own, which is also the working folder."""
    monkeypatch.chdir(tmp_path)
    return Home(shutil.copytree(_built_demo.path, tmp_path / "demo"))


@pytest.fixture
def ask(nerf):
    """A command's JSON, once it has succeeded: `ask("status")`."""

    def answer(*args):
        result = nerf(*args, "--output", "json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return answer
