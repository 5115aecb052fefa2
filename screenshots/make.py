"""Makes the pictures that the docs show, and the README's recording, from the demo.

    pip install -e ".[screenshots]" && python -m screenshots.make

It needs Debian's fonts-firacode, fonts-dejavu-core and fonts-symbola.
"""

import asyncio
import html
import io
import os
import re
import tempfile
import time
from pathlib import Path

import resvg_py
from PIL import Image
from rich.cells import cell_len

from nerfconsole.config import Home
from nerfconsole.console.session import start_demo
from tests.console.driving import console
from tests.console.scenes import demo_in, scene

FOLDER = Path(__file__).parent
SIZE = (120, 32)
SHOWN = ("main", "proof", "checks", "logs", "ask")
FONTS = [
    str(path)
    for name in ("FiraCode-*.ttf", "DejaVuSansMono.ttf", "DejaVuSans.ttf", "Symbola*.ttf")
    for path in sorted(Path("/usr/share/fonts").rglob(name))
]


_TEXT = re.compile(r'<text (class="[^"]*") x="([\d.]+)" (y="[^"]*")[^>]*>([^<]*)</text>')
_CELL = 12.2  # its width in Rich's drawing


def _by_cell(text):
    """Puts each character in its own cell, as a terminal does, whichever font has its glyph."""
    style, x, y, cells = text[1], float(text[2]), text[3], []
    for character in html.unescape(text[4]):
        cells.append(
            f'<text {style} x="{x:.1f}" {y}>{html.escape(character)}</text>'
            * bool(character.strip())
        )
        x += _CELL * cell_len(character)
    return "".join(cells)


def picture(drawing, width=None):
    png = resvg_py.svg_to_bytes(
        svg_string=_TEXT.sub(_by_cell, drawing),
        monospace_family="DejaVu Sans Mono",
        skip_system_fonts=True,
        font_files=FONTS,
        width=width,
    )
    return Image.open(io.BytesIO(bytes(png)))


async def take(name, demo, size=SIZE, theme=None):
    async with scene(name, demo, size, theme) as driven:
        return picture(driven.app.export_screenshot())


async def record():
    """The demo as it plays: a live run, its verdict turning, and the proof. Seconds by frame."""
    frames, home = [], Home.find()
    async with console(home, SIZE, demo=start_demo(home)) as ui:
        await ui.waits(
            lambda: (
                "sim-live" in ui.app.board.live and ui.app.board.find("sim-live").ended_runs > 11
            )
        )
        deadline = time.monotonic() + 120
        while not ui.app.board.alerts:
            assert time.monotonic() < deadline, "the demo's verdict never turned"
            frames.append((ui.app.export_screenshot(), 0.3))
            await asyncio.sleep(1)
        for keys, words, seconds in (
            ("", "before ✓", 3),
            ("v", "Before", 3.5),
            ("escape enter", "┊", 3),
        ):
            await ui.press(*keys.split(), until=words)
            await ui.settles()
            frames.append((ui.app.export_screenshot(), seconds))
    return frames


def save_recording(frames):
    images = [picture(drawing, 1100).convert("RGB") for drawing, _ in frames]
    palette = images[-3].quantize(96)  # one for all, so that a frame holds only what changed
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [1000 * seconds for _, seconds in frames]
    first.save(FOLDER / "demo.gif", save_all=True, append_images=rest, duration=durations, loop=0)


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NERFCONSOLE_HOME"] = folder
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"
        save_recording(asyncio.run(record()))
        demo = demo_in(Path(folder, "fixed"))
        for name in SHOWN:
            asyncio.run(take(name, demo)).quantize(128).save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
