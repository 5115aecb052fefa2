import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from nerfconsole.cli.output import (
    output_option,
    print_json,
    print_table,
    print_text,
    progress_bars,
    tell,
)
from nerfconsole.cli.read_options import table_options
from nerfconsole.config import Config, Home
from nerfconsole.errors import InputError
from nerfconsole.graders.grading import target_text
from nerfconsole.panels.choices import TargetForm
from nerfconsole.panels.exposure import recipient, recipients_note, sensitive_warnings
from nerfconsole.panels.files import read_questions
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.gathering import MAX_ITEMS
from nerfconsole.panels.library import (
    add_panel,
    built_in_names,
    check_name,
    corrected_items,
    load_panel,
    watchers,
)
from nerfconsole.panels.pools import POOLS, fetch_pool
from nerfconsole.records import Item, Panel
from nerfconsole.runner.series import starts_new_series
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import panel_names
from nerfconsole.tables.source import TableOptions
from nerfconsole.text import counted, one_line, storable
from nerfconsole.transcripts import prompt_text
from nerfconsole.watch.models import edit_model

_LARGE_PANEL = 300


@click.group()
def command() -> None:
    """Add, list and show panels of questions."""


@command.command()
@click.argument("file")
@click.option("--name", metavar="P", help="What to call it. The default is the file's name.")
@click.option("--replace", is_flag=True, help="Re-use a name. Its models start a new series.")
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
    home, path = Home.find(), Path(file)
    config, pool = home.config(), POOLS.get(file.lower())
    if path.is_dir() and not pool:
        raise InputError(f"{path} is a folder. Name one file, such as promptfooconfig.yaml.")
    name = (pool.name if pool else path.stem) if name is None else name
    check_name(name)
    if pool and (sample or all_open):
        raise InputError("--sample and --open are for your own files. Leave them out.")
    if pool:
        with progress_bars() as new_bar:
            questions = fetch_pool(home, pool, url=url, progress=new_bar(pool.name))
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
    with Store(home) as store:
        former = add_panel(store, config, panel, replace=replace)
    notes = list(questions.notes)
    if panel.private:
        notes += [*sensitive_warnings(panel, config), recipients_note(panel, config)]
    if output == "json":
        graders = _ids_by_grader(panel.items)
        print_json({**_facts(panel, config), "graders": graders, "notes": notes})
    else:
        _print_added(panel, notes)
    tell(_next_step(panel, config, former))


@command.command("list")
@output_option
def list_(output: str) -> None:
    """List the built-in panels and your own."""
    home = Home.find()
    config = home.config()
    with Store(home) as store:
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
    home = Home.find()
    with Store(home) as store:
        panel = load_panel(store, name)
        by_id = corrected_items(store, panel)
    if item_id is not None and item_id not in by_id:
        raise InputError(f"{name} has no item '{item_id}'. Leave out --item to list the ids.")
    items = list(by_id.values()) if item_id is None else [by_id[item_id]]
    if output == "json":
        questions = [{"question": item.question, **msgspec.to_builtins(item)} for item in items]
        print_json({**_facts(panel, home.config()), "questions": questions})
    elif item_id is None:
        _print_items(panel, items)
    else:
        _print_item(items[0])


@command.command()
@click.argument("name", metavar="P")
@click.option("--model", "model_name", required=True, metavar="N", help="The model to switch.")
def use(name: str, model_name: str) -> None:
    """Watch a model with another panel. Its next run starts a new series; history is kept."""
    home = Home.find()
    model = msgspec.structs.replace(home.config().model(model_name), panel=name)
    with Store(home) as store:
        edit_model(store, model)
        new_series, panel = starts_new_series(store, model), load_panel(store, name)
    tell(f"Watching {model.name} with the {name} panel.")
    if panel.private:
        tell(f"Every run sends its prompts to {recipient(model)}.")
    if new_series:
        tell("Its next run starts a new series. The earlier one goes on if you change back.")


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


def _print_added(panel: Panel, notes: Sequence[str]) -> None:
    print_text(f"{_heading(panel)}\n")
    items = {item.id: item for item in panel.items}
    rows = [
        [
            grader,
            f"{len(ids):,}",
            ", ".join(_with_target(items[id_]) for id_ in ids[:3])
            + (", …" if len(ids) > 3 else ""),
        ]
        for grader, ids in _ids_by_grader(panel.items).items()
    ]
    print_table(["GRADER", "ITEMS", "WHICH (TARGET)"], rows, right=["ITEMS"])
    if notes:
        print_text("\n".join(["", *notes]))


def _with_target(item: Item) -> str:
    target = target_text(item)
    return one_line(item.id, 20) + (f" ({one_line(target, 16)})" if target else "")


def _next_step(panel: Panel, config: Config, former: str | None) -> str:
    name = shlex.quote(panel.name)
    if former == panel.hash:
        return "\nThat name already stood for these questions, so nothing changed."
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
