import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

import click
import msgspec

from nerfconsole.cli.options import output_option, table_options
from nerfconsole.cli.output import (
    open_store,
    print_json,
    print_table,
    print_text,
    progress_bars,
    tell,
)
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.graders.grading import target_text
from nerfconsole.panels.choices import TargetForm
from nerfconsole.panels.exposure import (
    SECRET_KINDS,
    SecretError,
    recipient,
    recipients_note,
    sensitive_items,
)
from nerfconsole.panels.files import read_questions
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.growth import Growth, append_items, retire_items
from nerfconsole.panels.library import (
    add_panel,
    built_in_names,
    check_name,
    corrected_items,
    load_panel,
    remove_panel,
    watchers,
)
from nerfconsole.panels.own_items import MAX_ITEMS
from nerfconsole.panels.pools import POOLS, fetch_pool
from nerfconsole.records import Item, Panel
from nerfconsole.runner.series import starts_new_series
from nerfconsole.store.panels import panel_names
from nerfconsole.tables.source import TableOptions
from nerfconsole.text import counted, one_line, printable, some, storable
from nerfconsole.transcripts import prompt_text
from nerfconsole.watch.models import edit_model

_LARGE_PANEL = 300
_ITEMS_SHOWN = 3
_CHARACTERS_SHOWN = 600


@click.group()
def command() -> None:
    """Add, grow, list, show and remove panels of questions."""


@command.command()
@click.argument("file")
@click.option("--name", metavar="P", help="What to call it. The default is the file's name.")
@click.option("--replace", is_flag=True, help="Re-use a name. Its models start a new series.")
@click.option("--append", is_flag=True, help="Add to the panel of that name. No watch is reset.")
@click.option("--include-private", is_flag=True, help="Store what looks like a secret, unasked.")
@click.option(
    "--targets",
    type=click.Choice([str(form) for form in TargetForm], case_sensitive=False),
    help="What multiple-choice targets are. An index counts from 0, a position from 1.",
)
@click.option(
    "--decimal-comma/--decimal-point",
    default=None,
    help="Whether 1,234 is a little over 1 or over a thousand, when the file leaves it open.",
)
@click.option(
    "--sample",
    type=click.IntRange(1, MAX_ITEMS),
    metavar="K",
    help="Keep K prompts, chosen evenly. The same file always gives the same sample.",
)
@click.option("--open", "all_open", is_flag=True, help="Take no answer as right; watch for change.")
@click.option("--url", metavar="URL", help="A mirror of a public pool. The hash is still checked.")
@table_options
@output_option
def add(
    file: str,
    name: str | None,
    replace: bool,
    append: bool,
    include_private: bool,
    targets: str | None,
    decimal_comma: bool | None,
    sample: int | None,
    all_open: bool,
    url: str | None,
    output: str,
    **table: Any,
) -> None:
    """Freeze a file of questions as a panel, or download a public pool.

    FILE is a table with the columns question and target, a promptfoo config, a log of chats or
    requests, or a list of prompts. Or it names a pool: gpqa-diamond or mmlu-pro.
    """
    store, path = open_store(), Path(file)
    config, pool = store.home.config(), POOLS.get(file.lower())
    if path.is_dir() and not pool:
        raise InputError(f"{path} is a folder. Name one file, such as promptfooconfig.yaml.")
    name = (pool.name if pool else path.stem) if name is None else name
    check_name(name)
    if append and (replace or pool):
        raise InputError("--append takes a file of your own, and no --replace. Choose one.")
    if pool and (sample or all_open):
        raise InputError("--sample and --open are for your own files. Leave them out.")
    if pool:
        with progress_bars() as new_bar:
            questions = fetch_pool(store.home, pool, url=url, progress=new_bar(pool.name))
    elif url:
        raise InputError(f"--url is for the public pools: {', '.join(POOLS)}. Leave it out.")
    else:
        form = TargetForm(targets) if targets else None
        questions = read_questions(
            path,
            options=TableOptions(**table),
            form=form,
            decimal_comma=decimal_comma,
            sample=sample,
            all_open=all_open,
        )
    description = pool.description if pool else f"From {storable(path.name)}"
    panel = freeze(name, questions.items, description=description, private=not pool)
    sensitive = sensitive_items(panel.items, config) if panel.private else {}
    if not include_private:
        _ask_about_secrets(sensitive)
    if append:
        growth = append_items(store, name, panel.items)
        panel, items, next_step = growth.panel, growth.added, _after_growth(growth)
    else:
        former = add_panel(store, config, panel, replace=replace)
        items, next_step = panel.items, _next_step(panel, config, former)
    notes = list(questions.notes)
    notes += [f"Warning: {_finding(kind, ids)}." for kind, ids in sensitive.items()]
    if panel.private:
        notes.append(recipients_note(panel, config))
    if output == "json":
        print_json({**_facts(panel, config), "graders": _ids_by_grader(items), "notes": notes})
    else:
        print_text(_heading(panel))
        _print_added(items, config)
        print_text("\n".join(["", *notes]))
    tell(next_step)


@command.command("list")
@output_option
def list_(output: str) -> None:
    """List the built-in panels and your own."""
    store = open_store()
    config = store.home.config()
    names = list(dict.fromkeys([*built_in_names(), *panel_names(store)]))
    panels = [_facts(load_panel(store, name), config) for name in names]
    if output == "json":
        print_json(panels)
        return
    rows = [
        [p["name"], f"{p['items']:,}", p["hash"], ", ".join(p["models"]), p["description"]]
        for p in panels
    ]
    print_table(["PANEL", "ITEMS", "HASH", "MODELS", "ABOUT"], rows, right=["ITEMS"])
    if absent := [pool for pool in POOLS if pool not in names]:
        tell(f"\n`nerfconsole panel add POOL` downloads a public pool: {', '.join(absent)}.")


@command.command()
@click.argument("name", metavar="P")
@click.option("--item", "item_id", metavar="ID", help="Show this item in full, as it is sent.")
@output_option
def show(name: str, item_id: str | None, output: str) -> None:
    """Show a panel's items, with their graders and targets."""
    store = open_store()
    panel = load_panel(store, name)
    by_id = corrected_items(store, panel)
    if item_id is not None and item_id not in by_id:
        raise InputError(f"{name} has no item '{item_id}'. Leave out --item to list the ids.")
    items = list(by_id.values()) if item_id is None else [by_id[item_id]]
    if output == "json":
        questions = [{"question": item.question, **msgspec.to_builtins(item)} for item in items]
        print_json({**_facts(panel, store.home.config()), "questions": questions})
    elif item_id is None:
        _print_items(panel, items)
    else:
        _print_item(items[0])


@command.command()
@click.argument("name", metavar="P")
@click.option("--model", "model_name", required=True, metavar="N", help="The model to switch.")
def use(name: str, model_name: str) -> None:
    """Watch a model with another panel. Its next run starts a new series; history is kept."""
    store = open_store()
    model = msgspec.structs.replace(store.home.config().model(model_name), panel=name)
    edit_model(store, model)
    new_series, panel = starts_new_series(store, model), load_panel(store, name)
    tell(f"Watching {model.name} with the {name} panel.")
    if panel.private:
        tell(f"Every run sends its prompts to {recipient(model)}.")
    if new_series:
        tell("Its next run starts a new series. The earlier one goes on if you change back.")


@command.command()
@click.argument("name", metavar="P")
@click.argument("ids", metavar="ITEM...", nargs=-1, required=True)
def retire(name: str, ids: tuple[str, ...]) -> None:
    """Stop asking some of a panel's items. Their history stays, and no watch is reset."""
    panel = retire_items(open_store(), name, ids)
    tell(f"Retired {some(ids)}. {panel.name} now asks {counted(len(panel.items), 'item')}.")


@command.command()
@click.argument("name", metavar="P")
def remove(name: str) -> None:
    """Delete a panel that no model watches, with its prompts."""
    store = open_store()
    shared = load_panel(store, name).hash
    models = remove_panel(store, store.home.config(), name)
    others = [other for other, held in panel_names(store).items() if held == shared]
    but = f", but {some(others)} has the same prompts" if others else " and its prompts"
    tell(f"Removed the {name} panel{but}.")
    if models:
        tell(f"The replies of {some(models)} stay, until you `nerfconsole forget` them.")


def _ask_about_secrets(found: dict[str, list[str]]) -> None:
    if secrets := [_finding(kind, ids) for kind, ids in found.items() if kind in SECRET_KINDS]:
        seen = f"In this file, {'; '.join(secrets)}."
        if not sys.stdin.isatty():
            raise SecretError(
                f"{seen}\nNothing was stored. Take it out, or pass --include-private to have it"
                " stored, and sent in every run."
            )
        tell(seen)
        click.confirm("Store it, and send it in every run?", abort=True, err=True)


def _finding(kind: str, ids: list[str]) -> str:
    return f"what looks like {kind} is in {counted(len(ids), 'item')}: {some(ids)}"


def _facts(panel: Panel, config: Config) -> dict[str, Any]:
    return {
        "name": panel.name,
        "hash": panel.hash,
        "items": len(panel.items),
        "description": panel.description,
        "private": panel.private,
        "probes": Counter(item.probe for item in panel.items),
        "models": watchers(config, panel.name),
    }


def _ids_by_grader(items: Sequence[Item]) -> dict[str, list[str]]:
    ids = defaultdict(list)
    for item in items:
        ids[item.grader].append(item.id)
    return ids


def _heading(panel: Panel) -> str:
    return f"{panel.name}: {counted(len(panel.items), 'item')}, hash {panel.hash}"


def _print_added(items: Sequence[Item], config: Config) -> None:
    """The first items as they will be sent, so that a file that was misread shows at once."""
    shown = [item for item in items[:100] if not (item.withheld or sensitive_items([item], config))]
    for item in shown[:_ITEMS_SHOWN]:
        target = f"; target {one_line(target_text(item), 60)}" if item.target else ""
        sent = printable(prompt_text(item), _CHARACTERS_SHOWN)
        print_text(f"\n{one_line(item.id, 40)} ({item.grader}{target})\n{indent(sent, '  ')}")
    rows = [
        [
            grader,
            f"{len(ids):,}",
            ", ".join([one_line(i.id, 20) for i in shown if i.grader == grader][:3]),
        ]
        for grader, ids in _ids_by_grader(items).items()
    ]
    if rows:
        print_text()
        print_table(["GRADER", "ITEMS", "SUCH AS"], rows, right=["ITEMS"])


def _after_growth(growth: Growth) -> str:
    if not growth.added:
        return "\nThe panel already asks all of these, so nothing changed."
    rekeyed = f" Retired, for their new keys: {some(growth.retired)}." if growth.retired else ""
    return (
        f"\nAdded {counted(len(growth.added), 'item')}. Each builds its own baseline, and no watch"
        f" is reset.{rekeyed}"
    )


def _next_step(panel: Panel, config: Config, former: str | None) -> str:
    name = shlex.quote(panel.name)
    if former == panel.hash:
        return "\nThat name was made with these very questions, so its series goes on."
    if former and (models := watchers(config, panel.name)):
        return (
            f"\nThe next run of {', '.join(models)} starts a new series. The earlier one is kept."
        )
    if len(panel.items) > _LARGE_PANEL:
        return (
            "\nEvery run would ask all of these. Keep the ones that tell most with"
            f" `nerfconsole calibrate --model N --from {name}`."
        )
    return (
        f"\nCheck it with `nerfconsole panel show {name}`, then watch a model with"
        f" `nerfconsole panel use {name} --model N`."
    )


def _print_items(panel: Panel, items: Sequence[Item]) -> None:
    print_text(f"{_heading(panel)}\n{panel.description}\n")
    rows = [
        [
            item.id,
            item.probe,
            item.grader,
            one_line(target_text(item), 24),
            one_line(item.question, 50),
        ]
        for item in items
    ]
    print_table(["ID", "PROBE", "GRADER", "TARGET", "QUESTION"], rows)


def _print_item(item: Item) -> None:
    print_text(f"{item.id}: probe {item.probe}, grader {item.grader}")
    lone = len(item.messages) == 1 and not item.tools and not item.constraints
    print_text(f"\n[user]\n{item.question}" if lone else f"\n{prompt_text(item)}")
    if item.target:
        print_text("\n".join(["\n[target]", target_text(item), *item.alternatives]))
