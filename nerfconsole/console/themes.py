"""The console's two themes, and the user's choice among these and Textual's own."""

from contextlib import suppress

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

from nerfconsole.config import Home

# Uses the terminal's own two colours: a grey copy of a colour theme loses its reds.
COLOURLESS = "ansi-dark"


def _theme(name: str, *, dark: bool, hues: str, greys: str) -> tuple[Theme, TerminalTheme]:
    """A theme for frames, and the shades that it gives to the terminal's colours in text."""
    red, green, yellow, blue, magenta, cyan = hues.split()
    background, surface, panel, faint, foreground = greys.split()
    theme = Theme(
        name=name,
        dark=dark,
        primary=blue,
        secondary=cyan,
        accent=magenta,
        success=green,
        warning=yellow,
        error=red,
        foreground=foreground,
        background=background,
        surface=surface,
        panel=panel,
        variables={"faint": faint, "footer-key-foreground": blue, "footer-background": background},
    )
    shades = [Color.parse(shade).rgb for shade in (faint, *hues.split(), foreground)]
    return theme, TerminalTheme(Color.parse(background).rgb, shades[-1], shades)


DARK, DARK_COLOURS = _theme(
    "nerf-dark",
    dark=True,
    hues="#ff7f7a #7ccf8e #ecc064 #7cb3f5 #d59bf6 #5fd0d6",
    greys="#11151c #1a202a #263041 #475266 #dfe3ea",
)
LIGHT, LIGHT_COLOURS = _theme(
    "nerf-light",
    dark=False,
    hues="#bd2028 #19702f #875a00 #175cb8 #8333b8 #066d78",
    greys="#fcfcfa #eff1f3 #dde5f0 #b0b8c5 #1e2430",
)


def saved_theme(home: Home) -> str | None:
    with suppress(OSError, UnicodeDecodeError):
        return (home.path / "theme").read_text(encoding="utf-8").strip()
    return None


def save_theme(home: Home, name: str) -> None:
    with suppress(OSError):  # a read-only folder only forgets the choice
        (home.folder() / "theme").write_text(name, encoding="utf-8")
