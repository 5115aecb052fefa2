"""Hands the terminal to the console."""

import sys

from nerfconsole.config import Home
from nerfconsole.errors import InputError


def open_console(home: Home, *, demo: bool = False) -> None:
    if not sys.stdin.isatty():
        raise InputError("The console needs a terminal. In a script, use `nerfconsole status`.")
    from nerfconsole.console.app import run_console

    run_console(home, demo=demo)
