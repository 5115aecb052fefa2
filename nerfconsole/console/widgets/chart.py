"""A chart of one measure. It is blank until plotext has loaded, after the first paint."""

from collections.abc import Callable, Sequence
from importlib import import_module

from msgspec import Struct
from textual.content import Content
from textual.widget import Widget

from nerfconsole.console.content import MUTED, joined, plain
from nerfconsole.console.measures import ACCURACY, Measure
from nerfconsole.console.workers import in_thread
from nerfconsole.records import Run, Verdict

_SMALLEST = (24, 6)  # columns and lines in which a chart still says something


class Drawing(Struct, frozen=True):
    measure: Measure
    runs: Sequence[Run]
    verdict: Verdict
    marks: dict[int, str] = {}  # a letter to show at a run's number


class Chart(Widget):
    ALLOW_SELECT = False

    def __init__(self, measure: Measure) -> None:
        super().__init__()
        self._measure = measure
        self._drawing: Drawing | None = None
        self._plot: Callable[[Drawing, int, int], Content] | None = None

    def show(
        self, runs: Sequence[Run], verdict: Verdict, marks: dict[int, str] | None = None
    ) -> None:
        drawing = Drawing(self._measure, runs, verdict, marks or {})
        if self._drawing is None:
            self.call_after_refresh(self.run_worker, self._load)
        # Prompts with no right answer have no accuracy, and leave the room to the other chart.
        unmeasured = [run.summary.all_open for run in runs if run.summary.graded]
        self.display = not (self._measure is ACCURACY and unmeasured and all(unmeasured))
        if drawing != self._drawing:
            self._drawing = drawing
            self.refresh()

    async def _load(self) -> None:
        module = await in_thread(lambda: import_module("nerfconsole.console.widgets.plot"))
        self._plot = module.plot
        self.refresh()

    def render(self) -> Content:
        width, height = self.size
        if not (self._drawing and self._plot) or width < _SMALLEST[0] or height < _SMALLEST[1]:
            return plain("")
        title = plain(self._measure.title, "bold")
        if band := self._measure.band(self._drawing.verdict):
            low, high = map(self._measure.spell, (band.low, band.high))
            title = joined(title, plain(f"usually {low} to {high}", MUTED))
        return title + plain("\n") + self._plot(self._drawing, width, height - 1)
