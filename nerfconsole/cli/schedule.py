from datetime import UTC, datetime

import click

from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import print_json, print_text, tell
from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.schedule import control
from nerfconsole.schedule.environment import warnings
from nerfconsole.schedule.timetable import Schedule, SchedulerName, missed_runs, next_run, read_plan
from nerfconsole.store.connection import Store
from nerfconsole.text import listed

_NOTES = {
    "systemd": "It runs while you are logged in; `loginctl enable-linger` lifts that limit.",
    "cron": "cron skips a run that falls due while the machine is off or asleep.",
    "launchd": "It runs while you are logged in.",
    "schtasks": "It runs while you are logged in.",
}


@click.command()
@click.argument("action", type=click.Choice(["show", "install", "remove"], False), required=False)
@click.option(
    "--at",
    type=click.DateTime(["%H:%M", "%I:%M%p", "%I:%M %p", "%I%p", "%I %p"]),
    metavar="HH:MM",
    multiple=True,
    help=f"A local time of day. Repeatable. At first, {control.DEFAULT_TIME:%H:%M}.",
)
@click.option(
    "--scheduler",
    type=click.Choice(list(control.SCHEDULERS), case_sensitive=False),
    help="Use this scheduler, and not the system's usual one.",
)
@click.option("--print", "only_print", is_flag=True, help="Print what `install` would set up.")
@output_option
def command(
    action: str | None,
    at: tuple[datetime, ...],
    scheduler: SchedulerName | None,
    only_print: bool,
    output: str,
) -> None:
    """Show (the default), install or remove the daily runs of all models.

    The system's own scheduler starts them, so the console need not be open.
    """
    home = Home.find()
    times = [moment.time() for moment in at]
    installing = action == "install" or (only_print and action is None)
    if not installing and (at or only_print or (scheduler and action != "remove")):
        raise InputError(
            "--at, --print and --scheduler describe a schedule to install; nothing was changed.\n"
            "Use them as in `nerfconsole schedule install --at 07:30`."
        )
    if action == "remove":
        removed = control.remove(home, scheduler)
        tell("The daily run was removed." if removed else "No daily run was scheduled.")
        if output == "json":
            print_json({"installed": False, "removed": removed})
    elif not installing:
        _show(home, read_plan(home), output)
    elif only_print:
        _preview(home, control.propose(home, times, scheduler), output)
    else:
        plan = control.propose(home, times, scheduler)
        control.install(home, plan)
        _show(home, plan, output, just_installed=True)
        tell(f"{_NOTES[plan.scheduler]} `nerfconsole run --dry-run` shows each time's cost.")


def _preview(home: Home, plan: Schedule, output: str) -> None:
    text, cautions = control.preview(plan), warnings(home.config(), plan)
    if output == "json":
        print_json({"scheduler": plan.scheduler, "text": text, "warnings": cautions})
    else:
        click.echo(text, nl=False)
        tell(*(f"Warning: {caution}" for caution in cautions))


def _show(home: Home, plan: Schedule | None, output: str, *, just_installed: bool = False) -> None:
    if plan is None:
        if output == "json":
            print_json({"installed": False})
        else:
            print_text("No daily run is scheduled.")
            tell("`nerfconsole schedule install` sets one up; add --print to see it first.")
        return
    now = datetime.now(UTC)
    with Store(home) as store:
        missed = missed_runs(store, plan, now)
    cautions = warnings(home.config(), plan)
    if not (active := just_installed or control.is_active(plan)):
        cautions.insert(0, f"{plan.scheduler} is not running this schedule. Install it again.")
    due = next_run(plan, now) if active else None
    times = [f"{at:%H:%M}" for at in plan.times]
    if output == "json":
        fields = {"installed": active, "scheduler": plan.scheduler, "at": times[0], "times": times}
        print_json(
            fields | {"next_run": due, "missed": missed, "log": plan.log, "warnings": cautions}
        )
        return
    print_text(f"Daily at {listed(times)}, through {plan.scheduler} ({plan.name}).")
    print_text(f"Next run: {f'{due.astimezone():%a %d %b %H:%M}' if due else 'none'}")
    if missed:
        print_text(f"Missed: {', '.join(f'{due.astimezone():%a %d %b %H:%M}' for due in missed)}")
    print_text(f"Log: {plan.log}")
    tell(*(f"Warning: {caution}" for caution in cautions))
