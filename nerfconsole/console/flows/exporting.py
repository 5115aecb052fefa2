from typing import TYPE_CHECKING

from nerfconsole.console.dialogs.export import ExportDialog
from nerfconsole.errors import InputError
from nerfconsole.watch.status import Standing

if TYPE_CHECKING:
    from nerfconsole.console.app import ConsoleApp


async def export(app: "ConsoleApp", standing: Standing) -> None:
    if standing.latest is None:
        raise InputError(f"{standing.name} has no finished run to export. Press r to run it.")
    dialog = ExportDialog(standing.name, f"{app.clock():%Y-%m-%d}")
    if path := await app.push_screen_wait(dialog):
        app.notify(str(path), title="Exported", timeout=10)
