"""Writes docs/commands.md from the commands' own help: python -m tests.cli.reference"""

import re
from pathlib import Path

import click

from nerfconsole.cli.main import cli

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
MARKER = "<!-- Below this line, `python -m tests.cli.reference` writes the page. -->\n"
SHARED = re.compile(r"Options:|\s+(-h, --help|--output \[text\|json\]\s+Print for people)")


def contexts(command=cli, name="nerfconsole", parent=None):
    settings = command.context_settings | {"terminal_width": 100}
    context = click.Context(command, info_name=name, parent=parent, **settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from contexts(command.get_command(context, child), child, context)


def section(context):
    """Its help, without the lines that every command shares."""
    lines = context.get_help().splitlines()
    usage, *rest = (line for line in lines if line.strip() and not SHARED.match(line))
    text = "\n".join([usage.removeprefix("Usage: ").replace(" [OPTIONS]", ""), *rest])
    return f"\n## {context.command_path}\n\n```text\n{text}\n```\n"


def rendered():
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + MARKER + "".join(map(section, contexts()))


if __name__ == "__main__":
    PAGE.write_text(rendered(), encoding="utf-8", newline="\n")
