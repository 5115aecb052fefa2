"""Makes every picture in this folder from the demo.

    pip install -e ".[screenshots]" && python -m screenshots.make [SCENE]...

It needs Debian's fonts-firacode, fonts-dejavu-core and fonts-symbola.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import resvg_py

from tests.console.scenes import SCENES, demo_in, scene

FOLDER = Path(__file__).parent
SIZE = (100, 30)
# Only these: a line with a glyph that Fira Code lacks is drawn whole in the next font that has it.
FONTS = [
    str(path)
    for name in ("FiraCode-*.ttf", "DejaVuSansMono.ttf", "Symbola*.ttf")
    for path in sorted(Path("/usr/share/fonts").rglob(name))
]


async def take(name, demo, shade):
    async with scene(name, demo, SIZE, f"nerf-{shade}") as driven:
        drawing = driven.app.export_screenshot()
    picture = resvg_py.svg_to_bytes(
        svg_string=drawing,
        monospace_family="DejaVu Sans Mono",
        skip_system_fonts=True,
        font_files=FONTS,
    )
    (FOLDER / f"{name}-{shade}.png").write_bytes(bytes(picture))


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NERFCONSOLE_HOME"] = folder
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"
        demo = demo_in(Path(folder))
        for name in sys.argv[1:] or SCENES:
            for shade in ("dark", "light"):
                asyncio.run(take(name, demo, shade))


if __name__ == "__main__":
    main()
