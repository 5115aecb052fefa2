from typing import TYPE_CHECKING

from nerfconsole.console.dialogs.export import ExportDialog
from nerfconsole.errors import InputError
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.console.app import ConsoleApp


async def export(app: "ConsoleApp", status: ModelStatus) -> None:
    if status.latest is None:
        raise InputError(f"{status.name} has no finished run to export. Press r to run it.")
    dialog = ExportDialog(status.name, f"{app.clock():%Y-%m-%d}")
    if path := await app.push_screen_wait(dialog):
        app.notify(str(path), title="Exported", timeout=10)
