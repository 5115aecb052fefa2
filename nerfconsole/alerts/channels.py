"""Carries an alert to the user's webhook or command. A webhook's address is never quoted."""

import html
import json
import os
import shutil
import subprocess
from pathlib import Path

from nerfconsole.config import Alerts
from nerfconsole.store.alerts import Alert

_WEBHOOK_SECONDS = 10
_COMMAND_SECONDS = 30
_NOT_A_URL = "its address is not an http or https URL"


def channel_names(settings: Alerts) -> list[str]:
    chosen = {"webhook": settings.webhook or settings.webhook_env, "command": settings.command}
    return [name for name, setting in chosen.items() if setting]


def send(channel: str, settings: Alerts, alert: Alert) -> str | None:
    """Returns why it failed, if it did."""
    return _post(settings, alert) if channel == "webhook" else _call(settings.command, alert)


def mistake_in(channel: str, settings: Alerts) -> str | None:
    """What is wrong with a channel's settings, as far as can be told without using it."""
    if channel == "command":
        program = os.path.expanduser(settings.command[0])  # noqa: PTH111 (Path drops a leading ./)
        return None if shutil.which(program) else "its program was not found"
    if not (address := _address(settings)):
        return "the variable that webhook_env names is not set"
    return None if address.lower().startswith(("http://", "https://")) else _NOT_A_URL


def _address(settings: Alerts) -> str:
    return (os.environ.get(settings.webhook_env or "") or settings.webhook or "").strip()


def _post(settings: Alerts, alert: Alert) -> str | None:
    import httpx

    if mistake := mistake_in("webhook", settings):
        return mistake
    body = {"text": _inert(alert.text), "mrkdwn": False, "unfurl_links": False}
    try:
        with httpx.stream("POST", _address(settings), json=body, timeout=_WEBHOOK_SECONDS) as reply:
            return None if reply.is_success else f"it answered HTTP {reply.status_code}"
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
        return _NOT_A_URL
    except httpx.TimeoutException:
        return f"it did not answer within {_WEBHOOK_SECONDS} seconds"
    except httpx.HTTPError:
        return "it could not be reached"


def _inert(text: str) -> str:
    """Slack pings on <!channel>; Discord and Mattermost, which take the same JSON, on @everyone."""
    return html.escape(text, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")


def _call(command: tuple[str, ...], alert: Alert) -> str | None:
    facts = {
        "event": alert.kind,
        "model": alert.model,
        "time": alert.time.isoformat(timespec="seconds"),
        "text": alert.text,
    }
    program = command[0]
    try:
        status = subprocess.run(
            [Path(program).expanduser() if program.startswith("~") else program, *command[1:]],
            input=json.dumps(facts).encode() + b"\n",
            stdout=subprocess.DEVNULL,  # ours is for results
            timeout=_COMMAND_SECONDS,
        ).returncode
    except subprocess.TimeoutExpired:
        return f"it did not finish within {_COMMAND_SECONDS} seconds"
    except (OSError, ValueError, RuntimeError) as error:
        # Its arguments may hold a secret, as does the program of a command given as one string.
        return f"it could not be started ({getattr(error, 'strerror', None) or 'not a program'})"
    return f"it exited with status {status}" if status else None
