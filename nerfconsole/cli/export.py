"""The commands that write reports and samples: export and publish."""

from pathlib import Path

import click

from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import open_store, print_json, progress_bars, tell
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.exchange.export import contents_of
from nerfconsole.exchange.export import export as write_export
from nerfconsole.reports.publish import publish as write_dashboard
from nerfconsole.store.connection import Store
from nerfconsole.text import counted
from nerfconsole.watch.status import model_statuses


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--model", "name", metavar="N", help="The model. Optional when there is only one.")
@click.option("--no-text", is_flag=True, help="Leave out prompts and replies.")
@click.option(
    "--include-private",
    is_flag=True,
    help="Put your own prompts in a report, or export samples that seem to hold a secret.",
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@output_option
def export(
    file: Path, name: str | None, no_text: bool, include_private: bool, force: bool, output: str
) -> None:
    """Write a model's report or samples to FILE, in the format that its suffix names.

    \b
    .md, .html    the report for a vendor; the .html has charts
    .csv, .jsonl  every sample
    .zip          both reports, every sample, the panel and checksums
    """
    store = open_store()
    config = store.home.config()
    with progress_bars() as new_bar:
        name = name or _only_model(store, config)
        samples = write_export(
            store,
            config,
            name,
            file,
            text=not no_text,
            include_private=include_private,
            overwrite=force,
            progress=new_bar(name),
        )
        contents = contents_of(store, name, file, not no_text)
        held = contents.describe() if contents else None
    if output == "json":
        print_json({"model": name, "path": str(file.absolute()), "samples": samples})
    else:
        tell(f"Wrote {'the report' if samples is None else counted(samples, 'sample')} to {file}.")
    tell(held)


def _only_model(store: Store, config: Config) -> str:
    names = [status.name for status in model_statuses(store, config)]
    if not names:
        raise InputError("No model is watched. Add one with `nerfconsole add PROVIDER/MODEL_ID`.")
    if len(names) > 1:
        raise InputError(f"Choose a model with --model. Models: {', '.join(names)}.")
    return names[0]


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--model", "names", metavar="N", multiple=True, help="Only this model. Repeatable.")
@click.option("--no-text", is_flag=True, help="Leave out all prompts and replies.")
@click.option(
    "--include-private",
    is_flag=True,
    help="Also show your own prompts, their replies, your notes and your endpoints.",
)
@click.option("--force", is_flag=True, help="Replace pages that `publish` did not write.")
@output_option
def publish(
    folder: Path,
    names: tuple[str, ...],
    no_text: bool,
    include_private: bool,
    force: bool,
    output: str,
) -> None:
    """Write a static dashboard of all models to DIR. Uploads nothing.

    The pages have no script and make no request, so any static host can serve them. Publishing
    again replaces the earlier dashboard, and leaves other files alone.
    """
    store = open_store()
    config = store.home.config()
    with progress_bars() as new_bar:
        published = write_dashboard(
            store,
            config,
            folder,
            names=names,
            text=not no_text,
            private=include_private,
            overwrite=force,
            progress=new_bar("publish"),
        )
    index = folder / "index.html"
    if output == "json":
        print_json({"path": str(index.absolute()), "models": published})
    else:
        tell(f"Wrote the dashboard of {counted(len(published), 'model')}. Open {index}.")
