from pathlib import Path
from typing import Any

import click

from nerfconsole.cli.options import output_option, read_options
from nerfconsole.cli.output import open_store, print_json, print_text, progress_bars, tell
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.exchange.adoption import WatchOptions, describe_watching
from nerfconsole.exchange.date_ranges import parse_date_range
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.exchange.merge import Added
from nerfconsole.exchange.pipeline import import_path
from nerfconsole.records import Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.series import current_verdict
from nerfconsole.text import counted
from nerfconsole.watch.models import parse_extra_body, parse_headers
from nerfconsole.watch.status import model_status


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--model", metavar="N", help="The name to store it under, or one model of several.")
@click.option("--time", metavar="DATE", help="When the samples were taken, if the file lacks it.")
@click.option(
    "--watch", is_flag=True, help="Also watch a .zip's model, so that its series goes on."
)
@click.option("--base-url", metavar="URL", help="For --watch: any endpoint but the provider's own.")
@click.option("--key-env", metavar="VAR", help="For --watch: the variable that holds your key.")
@click.option(
    "--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="For --watch: as in add."
)
@click.option("--extra-body", metavar="JSON", help="For --watch: the one that the series has.")
@click.option("--system", metavar="TEXT", help="For --watch: a system prompt that was left out.")
@click.option("--allow-cli", is_flag=True, help="For --watch: let the file's prompts go to a CLI.")
@read_options
@output_option
def command(
    path: Path,
    model: str | None,
    time: str | None,
    watch: bool,
    allow_cli: bool,
    output: str,
    **given: Any,
) -> None:
    """Add a samples file, a .zip export, or an lm-eval or Inspect log or folder to the history.

    It imports all of it or nothing, and importing it again adds nothing. It sends nothing.
    """
    settings = {name: given.pop(name) for name in ("base_url", "key_env", "system")}
    settings["headers"] = parse_headers(given.pop("headers"))
    settings["extra_body"] = parse_extra_body(given.pop("extra_body"))
    settings = {name: value for name, value in settings.items() if value is not None}
    if (settings or allow_cli) and not watch:
        raise InputError("A model's settings are for --watch. Add that, or leave them out.")
    watching = WatchOptions(settings=settings, allow_cli=allow_cli) if watch else None
    options = ReadOptions(**given)
    taken = parse_date_range(time, options).first if time else None
    store = open_store()
    with progress_bars() as new_bar:
        imported = import_path(
            store,
            path,
            model=model,
            time=taken,
            options=options,
            watch=watching,
            progress=new_bar(path.name),
        )
    config = store.home.config()
    results = [(added, _verdict(store, config, added)) for added in imported.models]
    tell(*imported.notices)
    if output == "json":
        print_json([_fields(added, verdict) for added, verdict in results])
    else:
        print_text("\n".join(_line(added, verdict) for added, verdict in results))
    if imported.watched:
        tell(describe_watching(imported.watched))


def _verdict(store: Store, config: Config, added: Added) -> Verdict:
    """That of the series which the runs joined."""
    status = model_status(store, config, added.model)
    if added.series is None or (status.series and status.series.id == added.series):
        return status.verdict
    tell(
        f"{added.model}: these runs are a series of their own, beside the one that `status` leads"
        " with. `history` lists them; to give them a row, import them under another --model."
    )
    return current_verdict(store, added.series) or status.verdict


def _fields(added: Added, verdict: Verdict) -> dict[str, object]:
    return {
        "model": added.model,
        "runs": added.runs,
        "samples": added.samples,
        "already_stored": added.already_stored,
        "differing": added.differing,
        "verdict": verdict.state,
        "provisional": verdict.provisional,
    }


def _line(added: Added, verdict: Verdict) -> str:
    new = f"added {counted(added.samples, 'sample')} and {counted(added.runs, 'run')}"
    new = new if added.samples or added.runs else "nothing new"
    held = f"; {added.already_stored:,} already stored" if added.already_stored else ""
    return f"{added.model}: {new}{held}. Verdict: {verdict.label}."
