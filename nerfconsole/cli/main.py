"""The entry point. A command's module is imported only when that command runs."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from nerfconsole import __version__
from nerfconsole.cli.signals import stopping_cleanly
from nerfconsole.errors import NerfError, describe_os_error
from nerfconsole.text import printable

# The summaries are here so that --help imports no command.
GROUPS = {
    "Start here": {
        "demo": "Open the console on simulated models.",
        "add": "Watch a model, for $5 a month or what you choose. Sends nothing.",
        "schedule": "Install, show or remove the daily run.",
        "status": "Show each model's verdict.",
        "export": "Write a model's report or samples to a file.",
    },
    "Get an answer today": {
        "ask": "Ask one prompt of one or more models now.",
        "diagnose": "Check an endpoint today, and score every probe.",
        "logs": "Say what changed in a coding agent, from its own logs.",
        "compare": "Compare and rank models, hosts, periods, files or harness logs.",
        "probe": "Score one probe.",
    },
    "Follow a watch": {
        "run": "Ask each model its panel now.",
        "history": "List every run, with its verdict as it stood then.",
        "accept": "Take a model's present behaviour as its new baseline.",
        "note": "Put a note on a model's history.",
        "publish": "Write a static dashboard of all models.",
        "statusline": "Print one short line for a prompt, tmux or Claude Code.",
    },
    "Choose the questions": {
        "panel": "Add, list and show panels of questions.",
        "calibrate": "Build the panel that is most sensitive for a model.",
        "audit": "Find, flag and correct wrong answer keys.",
    },
    "Look after your data": {
        "import": "Add samples files and harness logs to the history.",
        "backup": "Copy the store, even during a run.",
        "rename": "Rename a model, with its history.",
        "remove": "Stop watching a model. Its history stays.",
        "forget": "Delete a model's history.",
    },
    "Set up": {
        "key": "Store or remove an API key.",
        "doctor": "Check the config, keys, endpoints and schedule.",
        "completion": "Print the completion script for your shell.",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
# A command is `command` in the module of its name, or else goes by its name in one of these.
_MODULES = {
    **dict.fromkeys(("accept", "note", "rename", "remove", "forget", "backup"), "housekeeping"),
    **dict.fromkeys(("diagnose", "probe"), "diagnose"),
    **dict.fromkeys(("export", "publish"), "export"),
    "demo": "terminal",
}
_DEBUG_VARIABLE = "NERFCONSOLE_DEBUG"


def _start_logging(ctx: click.Context, _option: click.Parameter, verbose: bool) -> None:
    if verbose or os.environ.get(_DEBUG_VARIABLE, "0") not in ("", "0"):
        from nerfconsole.cli.verbose import logging_to_stderr

        ctx.find_root().with_resource(logging_to_stderr(_DEBUG_VARIABLE))


def _verbose_option(*, hidden: bool) -> click.Option:
    summary = f"Log each request, response, retry and wait to stderr. Or set {_DEBUG_VARIABLE}=1."
    flag: dict[str, Any] = {"is_flag": True, "expose_value": False, "callback": _start_logging}
    return click.Option(["--verbose"], hidden=hidden, help=summary, **flag)


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = "import_" if cmd_name == "import" else cmd_name, "command"
        if cmd_name in _MODULES:
            module, name = _MODULES[cmd_name], cmd_name
        command: click.Command = getattr(import_module(f"nerfconsole.cli.{module}"), name)
        command.name, command.short_help = cmd_name, COMMANDS[cmd_name]
        for taker in (command, *getattr(command, "commands", {}).values()):
            if all(option.name != "verbose" for option in taker.params):
                taker.params.append(_verbose_option(hidden=True))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), summary) for name, summary in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NerfError as error:
            message, status = str(error), error.exit_status
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except OSError as error:
            message, status = describe_os_error(error), 1
        except Exception as error:
            from nerfconsole.crashes import record_crash

            message, status = record_crash(error), 1
        click.echo(f"Error: {printable(message)}", err=True)
        raise click.exceptions.Exit(status)


@click.group(
    "nerfconsole",
    cls=_LazyCommands,
    invoke_without_command=True,
    params=[_verbose_option(hidden=False)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="nerfconsole %(version)s")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Tells you whether an LLM you rely on has quietly got worse.

    With no command, opens the console.
    """
    if ctx.invoked_subcommand is None:
        from nerfconsole.cli.terminal import open_console
        from nerfconsole.config import Home

        open_console(Home.find())
    elif ctx.invoked_subcommand != "demo":
        ctx.with_resource(stopping_cleanly())


def main() -> None:
    # Our arrays are small: a pool of BLAS threads would only cost start-up time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Windows redirects output in a legacy code page, which lacks the verdict glyphs.
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="backslashreplace")
    cli(prog_name="nerfconsole", windows_expand_args=False)
