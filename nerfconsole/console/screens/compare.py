"""A paired comparison of two models, periods or files."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.content import BAD, LIVE, explained, joined, keyed, line, plain
from nerfconsole.console.dialogs.dialog import SidesDialog
from nerfconsole.console.screens.page import Page
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.workers import with_store
from nerfconsole.errors import NerfError
from nerfconsole.store.connection import Store


class CompareScreen(Page):
    HELP = (
        "Items are paired, so only those that both sides were asked count. This is one look at"
        " stored samples, and sends nothing. p is one-sided: the chance of B doing this much worse"
        " if the two were alike."
    )
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS = keys.COMPARISON

    def __init__(self, a: str, b: str) -> None:
        super().__init__()
        self._sides = a, b
        self._result = Label()

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._result)

    def show_board(self) -> None:
        self.head(["compare"])

    def on_mount(self) -> None:
        self._compare(self._sides)

    def _compare(self, sides: tuple[str, str] | None) -> None:
        if sides:
            self._sides = sides
            self._result.show(plain("Comparing…", LIVE))
            self.run_worker(self._work(), exclusive=True)

    async def _work(self) -> None:
        sides = self._sides

        def compared(store: Store) -> Content:
            from nerfconsole.compare.comparison import compare
            from nerfconsole.compare.sides import resolve_side, without_overlap
            from nerfconsole.console.widgets.comparison import comparison

            config = store.home.config()
            a, b = (resolve_side(store, config, side) for side in sides)
            a, b = without_overlap(store, config, a, b)
            return comparison(compare(a, b), a.questions | b.questions)

        try:
            self._result.show(await with_store(self.app.home, compared))
        except (NerfError, OSError) as error:
            named = (line(f"{letter} {side}") for letter, side in zip("AB", sides, strict=True))
            failure = plain(f"✕ {explained(error)}", BAD)
            step = keyed("`{compare}` changes the sides.")
            self._result.show(joined(joined(*named, by="\n"), failure, step, by="\n\n"))

    def action_swap(self) -> None:
        self._compare((self._sides[1], self._sides[0]))

    def action_choose(self) -> None:
        self.app.push_screen(SidesDialog(*self._sides), self._compare)
