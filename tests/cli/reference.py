"""Writes docs/commands.md from the commands' own help: python -m tests.cli.reference"""

import re
from pathlib import Path

import click

from nerfconsole.cli.main import cli

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
MARKER = "<!-- Below this line, `python -m tests.cli.reference` writes the page. -->\n"
# The page's introduction gives these.
EVERYWHERE = {"-h, --help", "--output [text|json]", "--verbose", "--version"}
# Options that all of a group's commands have, word for word, are listed once.
SHARED = {
    "scoring options": ("diagnose", "probe"),
    "table options": ("compare", "import", "panel add"),
    "result options": ("compare", "import"),
}


def context_of(path):
    context = click.Context(
        cli, info_name="nerfconsole", terminal_width=112, **cli.context_settings
    )
    for name in path.split():
        command = context.command.get_command(context, name)
        context = click.Context(command, info_name=name, parent=context, **command.context_settings)
    return context


def options(path):
    context = context_of(path)
    parameters = context.command.get_params(context)
    rows = (each.get_help_record(context) for each in parameters if isinstance(each, click.Option))
    return [row for row in rows if row and row[0] not in EVERYWHERE]


def shared_options():
    groups, taken = {}, []
    for title, (first, *others) in SHARED.items():
        common = [row for row in options(first) if all(row in options(path) for path in others)]
        groups[title] = [row for row in common if row not in taken]
        taken += common
    return groups


def fenced(formatter):
    lines = (line for line in formatter.getvalue().splitlines() if line.strip())
    return "\n```text\n" + "\n".join(lines) + "\n```\n"


def write_options(formatter, rows):
    if rows:
        with formatter.indentation():
            formatter.write_dl(rows)


def write_help(formatter, path, listed):
    context = context_of(path)
    command = context.command
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    if arguments or " " in path:
        formatter.write_text(" ".join([path, *arguments]))
    command.format_help_text(context, formatter)
    write_options(formatter, [row for row in options(path) if row not in listed])
    command.format_epilog(context, formatter)


def section(name, shared):
    """A command's help, followed by that of its subcommands."""
    context = context_of(name)
    formatter, notes = context.make_formatter(), []
    paths = [name]
    if isinstance(context.command, click.Group):
        context.command.format_help_text(context, formatter)
        paths = [f"{name} {child}" for child in context.command.list_commands(context)]
    for path in paths:
        titles = [title for title, commands in SHARED.items() if path in commands]
        write_help(formatter, path, [row for title in titles for row in shared[title]])
        if titles:
            links = " and ".join(f"[{title}](#{title.replace(' ', '-')})" for title in titles)
            notes.append(f"\n`{path}` also takes the {links}.\n")
    return f"\n### nerfconsole {name}\n" + fenced(formatter) + "".join(notes)


def rendered():
    """The commands stand under the headings, and in the order, of `nerfconsole --help`."""
    root, shared = context_of(""), shared_options()
    page = [PAGE.read_text(encoding="utf-8").partition(MARKER)[0], MARKER]
    for heading, rows in re.findall(r"^(\w.*):\n((?:  \w.*\n?)+)", root.get_help(), re.MULTILINE):
        page.append(f"\n## {heading}\n")
        page += [section(row.split()[0], shared) for row in rows.splitlines()]
    page.append("\n## Shared options\n")
    for title, rows in shared.items():
        write_options(formatter := root.make_formatter(), rows)
        page.append(f"\n### {title.capitalize()}\n" + fenced(formatter))
    return "".join(page)


if __name__ == "__main__":
    PAGE.write_text(rendered(), encoding="utf-8", newline="\n")
