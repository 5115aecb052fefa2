"""Every screen at 80×24, as text. `pytest --snapshot-update` accepts a new look."""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.console.scenes import SCENES, scene

pytestmark = pytest.mark.slow


class AsText(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


@pytest.mark.parametrize("name", SCENES)
async def test_screen(name, demo, snapshot):
    async with scene(name, demo, (80, 24)) as driven:
        shown = "".join(f"{line.rstrip()}\n" for line in driven.text.splitlines())
    assert shown == snapshot(extension_class=AsText)


@pytest.mark.parametrize("name", ["main", "proof", "charts", "items", "add", "logs"])
async def test_a_screen_survives_any_size(name, demo):
    async with scene(name, demo, (80, 24)) as driven:
        before = driven.text
        for size in ((60, 15), (20, 5), (200, 60), (80, 24)):
            await driven.pilot.resize_terminal(*size)
            await driven.settles()
        await driven.waits(lambda: driven.text == before)
