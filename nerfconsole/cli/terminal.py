"""Hands the terminal to the console, on the user's own store or on the demo."""

import sys

import click

from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.watch.demo import play_demo, prepare_demo


@click.command()
@click.option("--path", is_flag=True, help="Only print the demo's folder, for NERFCONSOLE_HOME.")
@click.option("--play", is_flag=True, hidden=True, help="Fill the demo in, as its console watches.")
def demo(path: bool, play: bool) -> None:
    """Open the console on simulated models, in a store of their own. Needs no key or network."""
    if path:
        click.echo(prepare_demo(Home.find()).path)
    elif play:
        play_demo(Home.find())
    else:
        open_console(Home.find(), demo=True)


def open_console(home: Home, *, demo: bool = False) -> None:
    if not sys.stdin.isatty():
        raise InputError("The console needs a terminal. In a script, use `nerfconsole status`.")
    from nerfconsole.console.app import run_console

    run_console(home, demo=demo)
