"""The prompts on which the sides of a comparison differ most, with a reply from each."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct
from textual.app import ComposeResult
from textual.containers import Horizontal

from nerfconsole.console import commands
from nerfconsole.console.content import MUTED, OUTCOME_MARKS, line, long_text, paragraphs, plain
from nerfconsole.console.samples import mark_differences
from nerfconsole.console.screens.page import Page
from nerfconsole.console.widgets.labels import Label, TextPane
from nerfconsole.store.connection import Store

if TYPE_CHECKING:
    from nerfconsole.comparison.contrasts import Contrast
    from nerfconsole.comparison.plan import ComparisonPlan
    from nerfconsole.comparison.records import Ranking


class Difference(Struct, frozen=True):
    labels: tuple[str, str]
    contrast: "Contrast"


def differences(store: Store, plan: "ComparisonPlan", result: "Ranking") -> list[Difference]:
    """Among several sides, each takes its turn as B."""
    from nerfconsole.comparison.contrasts import contrasts

    first, *others = plan.sides
    return [
        Difference((first.origin.label, other.origin.label), contrast)
        for other, pair in zip(others, result.comparisons, strict=True)
        for contrast in contrasts(store, first, other, pair)
    ]


class ContrastsScreen(Page):
    HELP = (
        "The largest drops come first, then the gains, then the prompts with no key. These were"
        " chosen because they differ, so they show how the sides differ, and not how often."
    )
    AUTO_FOCUS = "#b"
    OFFERS = commands.CONTRASTS
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, found: list[Difference], export: Callable[[], None]) -> None:
        super().__init__()
        self._found, self._export, self._place = found, export, 0
        self._question, self._note = TextPane(id="question"), Label(id="answer-key")
        self._panes = [TextPane(id="a"), TextPane(id="b")]

    def body(self) -> ComposeResult:
        yield from (self._question, self._note, Horizontal(*self._panes))

    def on_mount(self) -> None:
        self.action_turn(0)

    def show_board(self) -> None:
        self.head(["compare", "replies"], plain(f"{self._place + 1} of {len(self._found)}", MUTED))

    def action_turn(self, step: int) -> None:
        self._place = (self._place + step) % len(self._found)
        self.show_board()
        labels, contrast = self._found[self._place].labels, self._found[self._place].contrast
        prompt = long_text(contrast.prompt or "") or plain("The prompt is not known.", MUTED)
        self._question.show("Prompt", prompt, contrast.item)
        self._note.show(line(contrast.note, "bold"))
        replies = contrast.a, contrast.b
        texts = [long_text(said.text if said else "") for said in replies]
        mark_differences(*texts)
        for side, (pane, said) in enumerate(zip(self._panes, replies, strict=True)):
            facts = plain("No text was stored.", MUTED)
            if said:
                mark, style = OUTCOME_MARKS[said.outcome]
                facts = plain(f"{mark} {said.outcome.word(contrast.is_keyless)}", f"bold {style}")
            pane.show(f"{'AB'[side]}: {labels[side]}", paragraphs(facts, texts[side]))

    def action_export(self) -> None:
        self._export()
