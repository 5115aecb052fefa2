import click

from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import open_store, print_json, print_table, print_text, tell
from nerfconsole.errors import InputError
from nerfconsole.records import Series
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, one_line, percent
from nerfconsole.watch.audit import Audit, audit, correct_key, flag_item, unflag_item
from nerfconsole.watch.status import model_status


@click.command()
@click.option("--model", "name", required=True, metavar="N", help="The model to audit.")
@click.option("--flag", "flagged", multiple=True, metavar="ITEM", help="Flag it. Repeatable.")
@click.option("--reason", default="", metavar="TEXT", help="Why you flag it; reports show this.")
@click.option("--unflag", multiple=True, metavar="ITEM", help="Take a flag off. Repeatable.")
@click.option(
    "--correct",
    nargs=2,
    multiple=True,
    metavar="ITEM TARGET",
    help="Correct a key, and regrade every series on the panel. Repeatable.",
)
@output_option
def command(
    name: str,
    flagged: tuple[str, ...],
    reason: str,
    unflag: tuple[str, ...],
    correct: tuple[tuple[str, str], ...],
    output: str,
) -> None:
    """Find, flag and correct wrong answer keys. Sends nothing.

    Lists the items to which the model keeps giving the same other answer, and gives the result
    with and without the flagged ones. Replies are never changed, and the series goes on.
    """
    if reason and not flagged:
        raise InputError("--reason says why an item is flagged. Name the item with --flag.")
    store = open_store()
    series = model_status(store, store.home.config(), name).series
    if series is None:
        raise InputError(f"{name} has no runs to audit. Make some with `nerfconsole run`.")
    with store.transaction():
        done = [_correct(store, series, item, target) for item, target in correct]
        for item in unflag:
            unflag_item(store, series, item)
            done.append(f"Unflagged {item}.")
        for item in flagged:
            flag_item(store, series, item, reason)
            done.append(f"Flagged {item}.")
    audited = audit(store, series)
    tell(*done)
    if output == "json":
        print_json(audited)
    else:
        _print_audit(audited)


def _correct(store: Store, series: Series, item: str, target: str) -> str:
    made = correct_key(store, series, item, target)
    whose = f" of {', '.join(made.models)}" if made.models else ""
    return (
        f"The key of {item} is now {one_line(made.target, 40)}, not"
        f" {one_line(made.old_target, 40)}. That changed {counted(made.changed, 'outcome')}{whose}."
    )


def _print_audit(audited: Audit) -> None:
    _print_suspects(audited)
    if audited.corrections:
        print_text()
        rows = [[item, one_line(key, 60)] for item, key in audited.corrections.items()]
        print_table(["CORRECTED", "NEW KEY"], rows)
    if audited.flags:
        print_text()
        print_table(["FLAGGED", "REASON"], [[i, one_line(why)] for i, why in audited.flags.items()])
    for title, result in (
        ("All items", audited.result),
        ("Without flagged items", audited.unflagged),
    ):
        if result:
            label = f"{result.verdict} (provisional)" if result.provisional else result.verdict
            print_text(
                f"\n{title}: {label},"
                f" {percent(result.accuracy, 1)} right over the series.\n{result.sentence}"
            )


def _print_suspects(audited: Audit) -> None:
    if not audited.suspects:
        print_text("No suspects: no unflagged item keeps getting the same other answer.")
        return
    rows = [
        [
            f"{suspect.item}*" if suspect.computed else suspect.item,
            one_line(suspect.target or "–", 24),
            one_line(suspect.answer, 24),
            f"{suspect.times} of {suspect.samples}",
        ]
        for suspect in audited.suspects
    ]
    print_table(["SUSPECT", "KEY", "KEEPS ANSWERING", "TIMES"], rows)
    if any(suspect.computed for suspect in audited.suspects):
        print_text("* Its key is computed by code, so the model is the likelier to be wrong.")
    tell(
        "Read one with `nerfconsole panel show P --item ITEM`;"
        " then --correct ITEM TARGET, or --flag ITEM."
    )
