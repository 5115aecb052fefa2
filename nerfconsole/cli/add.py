from datetime import UTC, datetime
from typing import Any

import click

from nerfconsole.cli.output import open_store, tell
from nerfconsole.panels.exposure import recipient
from nerfconsole.panels.library import load_panel
from nerfconsole.runner.series import starts_new_series
from nerfconsole.watch.budgets import month_ahead
from nerfconsole.watch.models import (
    add_model,
    edit_model,
    parse_extra_body,
    parse_headers,
    parse_model,
    with_budget,
)


@click.command()
@click.argument("spec", metavar="PROVIDER/MODEL_ID")
@click.option("--name", metavar="N", help="What to call it. The default is the model id.")
@click.option("--base-url", metavar="URL", help="The endpoint, with its version segment (/v1).")
@click.option("--key-env", metavar="VAR", help="The environment variable that holds the key.")
@click.option("--panel", metavar="P", help="The questions to ask. The default is standard.")
@click.option(
    "--budget",
    metavar="USD",
    help="What the schedule may spend on it in a month. The default is 5 for a model that bills;"
    " none asks the whole panel each time.",
)
@click.option("--concurrency", type=click.IntRange(1, 256), metavar="K", help="Requests at once.")
@click.option("--effort", metavar="LEVEL", help="Reasoning effort, in the vendor's own words.")
@click.option("--temperature", type=click.FloatRange(0, 2), metavar="T", help="Sent only if set.")
@click.option("--top-p", type=click.FloatRange(0, 1), metavar="P", help="Sent only if set.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="K", help="The cap on each reply.")
@click.option("--system", metavar="TEXT", help="A system prompt for every item.")
@click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Send this header. Repeatable. In the value, ${VAR} stands for a key in that variable or"
    " in the keyring.",
)
@click.option("--extra-body", metavar="JSON", help="More fields for the body of every request.")
@click.option("--no-stream", is_flag=True, help="Ask for each reply in one piece.")
@click.option("--control", is_flag=True, help="A control: if it moves too, suspect the path.")
@click.option("--follow-up", is_flag=True, help="When a run raises a doubt, ask again at once.")
@click.option("--host", metavar="HOST", help="The one host that OpenRouter may use.")
@click.option("--pin", metavar="VERSION", help="Refuse to run under another version of the CLI.")
@click.option("--as-configured", is_flag=True, help="Run a CLI with your own settings.")
@click.option("--timeout", type=float, metavar="SECONDS", help="The deadline for one request.")
@click.option("--price-input", type=float, metavar="USD", help="Per million input tokens.")
@click.option("--price-output", type=float, metavar="USD", help="Per million output tokens.")
@click.option("--replace", is_flag=True, help="Replace the settings of a model with this name.")
def command(
    spec: str,
    headers: tuple[str, ...],
    extra_body: str | None,
    no_stream: bool,
    as_configured: bool,
    replace: bool,
    budget: str | None,
    **settings: Any,
) -> None:
    """Watch a model. Sends nothing and asks nothing.

    openai-compatible/ID with --base-url is any Chat Completions server, and needs no key.
    """
    settings |= {"headers": parse_headers(headers), "extra_body": parse_extra_body(extra_body)}
    model = parse_model(spec, hermetic=not as_configured, stream=not no_stream, **settings)
    store = open_store()
    model = with_budget(store.home.config(), model, budget)
    (edit_model if replace else add_model)(store, model)
    panel = load_panel(store, model.panel)
    tell(month_ahead(store, model, panel, datetime.now(UTC))[1])
    if panel.private:
        tell(f"Every run sends your prompts to {recipient(model)}.")
    if starts_new_series(store, model):
        tell(
            f"These settings differ from those of {model.name}'s earlier runs, so its next run"
            " starts a new series. The earlier one is kept, and goes on if you change back."
        )
    step = "run --times 3" if model.budget is None else "schedule install"
    tell(f"Watching {model.name} with the {model.panel} panel. Next: `nerfconsole {step}`.")
