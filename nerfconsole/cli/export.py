from pathlib import Path

import click

from nerfconsole.cli.output import output_option, print_json, progress_bars, tell
from nerfconsole.config import Config, Home
from nerfconsole.errors import InputError
from nerfconsole.exchange.export import contents_of, export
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
def command(
    file: Path, name: str | None, no_text: bool, include_private: bool, force: bool, output: str
) -> None:
    """Write a model's report or samples to FILE, in the format that its suffix names.

    \b
    .md, .html    the report for a vendor; the .html has charts
    .csv, .jsonl  every sample
    .zip          both reports, every sample, the panel and checksums
    """
    home = Home.find()
    config = home.config()
    with Store(home) as store, progress_bars() as new_bar:
        name = name or _only_model(store, config)
        samples = export(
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
    if held:
        tell(held)


def _only_model(store: Store, config: Config) -> str:
    names = [status.name for status in model_statuses(store, config)]
    if not names:
        raise InputError("No model is watched. Add one with `nerfconsole add PROVIDER/MODEL_ID`.")
    if len(names) > 1:
        raise InputError(f"Choose a model with --model. Models: {', '.join(names)}.")
    return names[0]
