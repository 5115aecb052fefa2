"""Hands the terminal to the console."""

import gc
import sys

from nerfconsole.config import Home
from nerfconsole.errors import InputError


def require_terminal() -> None:
    if not sys.stdin.isatty():
        raise InputError("The console needs a terminal. In a script, use `nerfconsole status`.")


def open_console(home: Home, *, demo: bool = False) -> None:
    require_terminal()
    gc.disable()  # start-up makes little garbage; the console turns this on once it has painted
    from nerfconsole.console.app import run_console

    run_console(home, demo=demo)
