import keyring
import pytest

from nerfconsole.config import Alerts, Config
from nerfconsole.records import Model
from nerfconsole.schedule.control import propose
from nerfconsole.schedule.environment import warnings


def watching(provider, **alerts):
    return Config({"m": Model(name="m", provider=provider, model_id="m")}, alerts=Alerts(**alerts))


@pytest.mark.parametrize(
    ("in_shell", "in_keyring", "scheduler", "expected"),
    [
        (False, False, "systemd", "will find no key"),
        (True, False, "systemd", "will not see OPENAI_API_KEY. Store the key"),
        (True, False, "schtasks", "unless it is set for your whole account"),
        (False, True, "cron", "may be locked under cron"),
        (False, True, "systemd", None),
        (True, True, "systemd", None),
    ],
)
def test_keys(home, monkeypatch, in_shell, in_keyring, scheduler, expected):
    if in_shell:
        monkeypatch.setenv("OPENAI_API_KEY", "a-secret-value")
    if in_keyring:
        monkeypatch.setattr(keyring.get_keyring(), "get_password", lambda *_: "a-secret-value")
    found = warnings(watching("openai"), propose(home, scheduler=scheduler))
    assert [expected in warning for warning in found] == ([True] if expected else [])


def test_a_keyless_server_needs_nothing(home):
    assert warnings(watching("llamacpp"), propose(home, scheduler="cron")) == []


def test_a_cli_is_reached_only_if_it_was_on_path_at_install(system, home, monkeypatch):
    monkeypatch.setattr("nerfconsole.schedule.environment._SYSTEM_PATH", ())
    config, before = watching("claude-cli"), propose(home, scheduler="cron")
    assert "Put it on PATH" in warnings(config, before)[0]
    system.add_program("claude")
    assert "`claude`. Install the schedule again" in warnings(config, before)[0]
    assert warnings(config, propose(home, scheduler="cron")) == []


def test_alert_channels_and_proxies(home, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:a-password@127.0.0.1:1")
    plan = propose(home, scheduler="cron")
    webhook, command, proxy = warnings(
        watching("llamacpp", webhook_env="HOOK", command=("./notify",)), plan
    )
    assert "webhook_env" in webhook and "full path" in command and "HTTPS_PROXY" in proxy
    assert "a-password" not in proxy + repr(plan)
