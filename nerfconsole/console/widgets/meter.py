"""A progress bar for work in a thread."""

from textual.content import Content

from nerfconsole.console.content import LIVE, MUTED, bar, line, plain
from nerfconsole.console.widgets.bars import Label


class Meter(Label):
    """`advance` may be called from any thread, and as often as the work likes."""

    def __init__(self) -> None:
        super().__init__()
        self._doing = ""
        self._progress: tuple[int, int | None, str] = (0, None, "")

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.2, self._tick, pause=not self._doing)

    def start(self, doing: str) -> None:
        self._doing, self._progress = doing, (0, None, "")
        self._tick()
        self._ticker.resume()

    def advance(self, done: int, total: int | None, label: str = "") -> None:
        self._progress = done, total, label

    def stop(self) -> None:
        self._doing = ""
        self._ticker.pause()
        self.show(None)

    def _tick(self) -> None:
        self.show(self._reading() if self._doing else None)

    def _reading(self) -> Content:
        done, total, label = self._progress
        if not total:
            return plain(f"{self._doing}…", LIVE)
        share = plain(f" {done / total:.0%}  ") + line(label, MUTED)
        return plain(f"{self._doing} ", LIVE) + bar(done / total, 24) + share
