"""What `probe` and `diagnose` share: their options, the estimate, and the printed card."""

import shutil
import textwrap
from collections.abc import Callable

import click

from nerfconsole.cli.output import output_option, print_json, print_text, tell
from nerfconsole.diagnosis.probing import MOST_ITERATIONS
from nerfconsole.diagnosis.scores import Score
from nerfconsole.probes.probe import MAX_LEVEL
from nerfconsole.records import Model, Outcome
from nerfconsole.runner.budget import CostEstimate
from nerfconsole.text import dollars, one_line, signed

STOPPED_BY_HAND = "Interrupted. The samples so far are kept."

_OPTIONS = (
    click.option(
        "--model", "spec", required=True, metavar="N", help="A model's name, or PROVIDER/MODEL_ID."
    ),
    click.option(
        "--iterations",
        type=click.IntRange(1, MOST_ITERATIONS),
        metavar="K",
        help="Exactly K samples of a probe. The default is 10 for most.",
    ),
    click.option(
        "--level",
        type=click.IntRange(1, MAX_LEVEL),
        metavar="L",
        help="Ask at this level alone. The default goes from easy to hard.",
    ),
    click.option("--new-baseline", is_flag=True, help="Score likeness against this call from now."),
    click.option("--dry-run", is_flag=True, help="Estimate requests and cost, and send nothing."),
    click.option("--base-url", metavar="URL", help="The endpoint, for PROVIDER/MODEL_ID."),
    click.option("--key-env", metavar="VAR", help="The key's variable, for PROVIDER/MODEL_ID."),
    click.option("--effort", metavar="LEVEL", help="Reasoning effort, for PROVIDER/MODEL_ID."),
    click.option(
        "--max-tokens",
        type=click.IntRange(1),
        metavar="K",
        help="The cap on each reply, for PROVIDER/MODEL_ID.",
    ),
    output_option,
)


def card_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def announce(model: Model, cost: CostEstimate, dry_run: bool, output: str) -> None:
    if dry_run and output == "json":
        print_json(cost.of(model.name))
    elif dry_run or not cost.free:
        (print_text if dry_run else tell)(f"{model.name}: {cost}")


def print_card(scores: list[Score]) -> None:
    header = f"{'PROBE':<13}{'SCORE':>5}  {'95%':<7}{'CHANGE':>7} {'SAMPLES':>8}  "
    room = max(30, shutil.get_terminal_size((120, 24)).columns - len(header))
    print_text(f"{header}DETAILS")
    for score in scores:
        value = "–" if score.score is None else f"{score.score:.0f}"
        interval = "" if score.score is None else f"{score.low:.0f}–{score.high:.0f}"
        row = f"{score.probe:<13}{value:>5}  {interval:<7}{_change(score):>8}{score.samples:>8}  "
        for line in textwrap.wrap(_details(score), room, break_on_hyphens=False) or [""]:
            print_text(f"{row}{line}".replace("\xa0", " ").rstrip())
            row = " " * len(header)
    if changed := [score.change.since for score in scores if score.change and score.change.since]:
        when = f"{max(changed).astimezone():%d %b %H:%M}"
        print_text(f"\nCHANGE is since the last call ({when}). A * marks one that is beyond noise.")
    if spent := sum(score.cost_usd or 0 for score in scores):
        print_text(f"Cost: {dollars(spent)}")


def _change(score: Score) -> str:
    if score.change is None:
        return ""
    clear = (score.change.low or 0) > 0 or (score.change.high or 0) < 0
    return signed(score.change.points, ".0f") + ("*" if clear else " ")


def _details(score: Score) -> str:
    """Each part is held together by no-break spaces, so that lines break between parts."""
    parts = [f"{name} {_formatted(v)}" for name, v in score.measurements.items() if v is not None]
    parts += [
        f"{count} {outcome}"
        for outcome, count in score.outcomes.items()
        if count and outcome not in (Outcome.CORRECT, Outcome.WRONG)
    ]
    listed = ", ".join(one_line(part).replace(" ", "\xa0") for part in parts)
    reason = one_line(score.reason or "", 400)
    return f"{listed} ({reason})" if listed and reason else listed or reason


def _formatted(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
