"""Commands of the shell that the palette runs as they are, and whose output it shows."""

import os
import shlex

from msgspec import Struct
from rich.text import Text

from nerfconsole.console.content import long_text
from nerfconsole.console.dialogs.dialog import Confirm, Output, Prompt
from nerfconsole.console.jobs import launch
from nerfconsole.console.session import Session
from nerfconsole.errors import InputError


class _ShellCommand(Struct, frozen=True):
    command: str  # {typed} stands for the answer, and {model} for the selected model
    question: str = ""  # with no {typed}, it is only confirmed
    usual: str = ""


_COMMANDS = {
    "schedule": _ShellCommand(
        "schedule install --at={typed}",
        "At what time each day? The system's scheduler then runs every model, within the caps.",
        "09:00",
    ),
    "show_schedule": _ShellCommand("schedule show"),
    "unschedule": _ShellCommand("schedule remove", "No model will run until you start it."),
    "panels": _ShellCommand("panel list"),
    "add_panel": _ShellCommand(
        "panel add -- {typed}", "Which file holds the questions or prompts?"
    ),
    "audit": _ShellCommand("audit --model={model}"),
    "import": _ShellCommand("import -- {typed}", "Which file or folder holds the samples?"),
    "publish": _ShellCommand("publish -- {typed}", "Into which folder?", "dashboard"),
    "doctor": _ShellCommand("doctor"),
    "command": _ShellCommand("{typed}", "Type what follows the word nerfconsole. It runs at once."),
}


async def run_in_shell(app: Session, name: str, title: str, model: str) -> None:
    chosen, typed = _COMMANDS[name], ""
    if app.demo and name == "schedule":
        raise InputError(
            "The demo is made afresh each day. Leave it, and schedule your own models."
        )
    if "{typed}" in chosen.command:
        prompt = Prompt(title, chosen.question, "go on", chosen.usual)
        answer = await app.push_screen_wait(prompt)
        if not (typed := answer or ""):
            return
    elif chosen.question and not await app.push_screen_wait(
        Confirm(title, chosen.question, "go on")
    ):
        return
    typed = os.path.expanduser(typed)  # noqa: PTH111
    arguments = [part.format(typed=typed, model=model) for part in chosen.command.split()]
    if name == "command":
        try:
            arguments = shlex.split(typed)
        except ValueError as error:
            raise InputError(f"{error}. Close the quote and try again.") from None

    async def output() -> Text:
        launched = launch(app.home, arguments)
        await launched.wait()
        return long_text(launched.output() or "Done.")

    await app.push_screen_wait(Output(shlex.join(["nerfconsole", *arguments]), output(), "close"))
