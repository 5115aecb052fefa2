"""What a scheduled run can reach. It starts with none of the shell's variables."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from nerfconsole.config import Config, header_variables
from nerfconsole.providers import keys
from nerfconsole.providers.presets import PRESETS, Kind
from nerfconsole.records import Model
from nerfconsole.schedule.timetable import Schedule, SchedulerName

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
# These name files and folders, and hold no secret.
_SECURITY_SETTINGS = ("PYTHON_KEYRING_BACKEND", "SSL_CERT_FILE", "SSL_CERT_DIR")
_CLI_SETTINGS = ("NODE_EXTRA_CA_CERTS", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")
_CARRIED = (*_SECURITY_SETTINGS, *_CLI_SETTINGS, "XDG_DATA_HOME")  # the last for opencode's logs
_CLI_LOGINS = {
    "claude-cli": "CLAUDE_CODE_OAUTH_TOKEN",
    "codex-cli": "CODEX_API_KEY",
    "gemini-cli": "GEMINI_API_KEY",
}
_PROXIES = ("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")  # may hold a password


def carried_variables(config: Config, scheduler: SchedulerName) -> dict[str, str]:
    # The keyring is on the session's bus, of which cron knows nothing.
    names = (*_CARRIED, "DBUS_SESSION_BUS_ADDRESS") if scheduler == "cron" else _CARRIED
    variables = {name: os.environ[name] for name in names if os.environ.get(name)}
    if scheduler == "schtasks":  # a task gets the account's own PATH
        return variables
    clis = [preset.title for preset in PRESETS.values() if preset.kind is Kind.CLI]
    programs = filter(None, map(shutil.which, (*clis, "node", *config.alerts.command[:1])))
    needed = {Path(program).absolute().parent for program in programs}
    folders = [folder for folder in os.get_exec_path() if Path(folder) in needed]
    return variables | {"PATH": os.pathsep.join(dict.fromkeys([*folders, *_SYSTEM_PATH]))}


def warnings(config: Config, plan: Schedule) -> list[str]:
    """Why scheduled runs may fail, each with its remedy."""
    lines = [line for model in config.models.values() for line in _about_model(model, plan)]
    if not config.models:
        lines.append("No model is watched yet, so only agents' logs can be read (`logs --watch`).")
    if not Path(plan.command[0]).exists():
        lines.append(f"{plan.command[0]} is gone. Install the schedule again.")
    if config.alerts.webhook_env and not config.alerts.webhook:
        step = "Set `webhook` in config.toml instead."
        lines.append(f"{_unseen('the variable that webhook_env names', plan)} {step}")
    if config.alerts.command and not _finds(plan, config.alerts.command[0]):
        lines.append("Scheduled runs will not find the alert command. Give its full path.")
    if proxy := next((name for name in _PROXIES if os.environ.get(name)), None):
        lines.append(f"{_unseen(proxy, plan)} If they need the proxy, set it in the scheduler.")
    return list(dict.fromkeys(lines))


def _about_model(model: Model, plan: Schedule) -> Iterator[str]:
    preset = PRESETS.get(model.provider)
    if preset is None:
        yield f"{model.name} has an unknown provider. `nerfconsole doctor` says more."
    elif preset.kind is Kind.CLI:
        if not _finds(plan, preset.title):
            step = "Install" if shutil.which(preset.title) else "Put it on PATH, and install"
            yield f"Scheduled runs will not find `{preset.title}`. {step} the schedule again."
        if os.environ.get(login := _CLI_LOGINS.get(model.provider, "")):
            yield f"{_unseen(login, plan)} Log in with `{preset.title}` itself."
    else:
        if (variable := keys.key_variable(model)) and (
            keys.needs_key(model) or keys.locate_key(model)
        ):
            yield from _about_key(variable, keys.locate_key(model), keys.key_name(model), plan)
        for variable in header_variables(model):
            yield from _about_key(variable, keys.locate_variable(variable), variable, plan)


def _about_key(
    variable: str, key: keys.KeyLocation | None, name: str, plan: Schedule
) -> Iterator[str]:
    step = f"Store the key with `nerfconsole key set {name}`."
    if key is None:
        yield f"Scheduled runs will find no key: {variable} is not in the keyring. {step}"
    elif key.source == "environment" and not keys.stored_key(variable):
        yield f"{_unseen(key.variable, plan)} {step}"
    elif plan.scheduler == "cron":
        yield "The keyring may be locked under cron. Check the log after the first run."


def _unseen(variable: str, plan: Schedule) -> str:
    unless = ", unless it is set for your whole account" if plan.scheduler == "schtasks" else ""
    return f"Scheduled runs will not see {variable}{unless}."


def _finds(plan: Schedule, program: str) -> bool:
    program = os.path.expanduser(program)  # noqa: PTH111 (Path would drop a leading ./)
    relative = Path(program).name != program and not Path(program).is_absolute()
    return not relative and bool(shutil.which(program, path=plan.environment.get("PATH")))
