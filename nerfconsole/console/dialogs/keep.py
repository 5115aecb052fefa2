"""Keeps an asked prompt in one of the user's panels, with a key that is tried on its replies."""

from collections import Counter
from collections.abc import Callable
from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import DataTable

from nerfconsole.asking.inquiry import check_keepable
from nerfconsole.console.commands import key_for
from nerfconsole.console.content import (
    MUTED,
    OUTCOME_MARKS,
    WARN,
    fitted,
    joined,
    line,
    lines,
    plain,
)
from nerfconsole.console.dialogs.dialog import MOVING, Choice, Choices, Confirm, Dialog, Field, Pick
from nerfconsole.console.dialogs.model_form import panel_choices
from nerfconsole.console.session import Result, Session
from nerfconsole.console.view import slow
from nerfconsole.console.widgets.labels import Label
from nerfconsole.errors import InputError
from nerfconsole.panels.exposure import SecretError
from nerfconsole.panels.growth import Growth, Key, keep_prompt, offered_answer, outcome_under
from nerfconsole.panels.library import built_in_names
from nerfconsole.records import GRADED, Outcome, Sample
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, listed

_MOST_ANSWERS = 3
_FIRST_PANEL = "kept"
_KINDS = {
    "answer": ("Answer", "type the right one"),
    "phrase": ("Phrase", "that a right reply must contain"),
    "none": ("No key", "it is watched for change alone"),
}


async def despite_secrets(
    app: Session, work: Callable[[Store, bool], Result], verb: str
) -> Result | None:
    """Does work that may refuse a secret, and once more if the user then allows it."""
    try:
        return await app.read(work, False)
    except SecretError as error:
        question = Confirm("A secret?", plain(str(error), WARN), f"{verb} all the same")
    return await app.read(work, True) if await app.push_screen_wait(question) else None


class KeepDialog(Dialog[str]):
    """Answers with a sentence on what it did."""

    BINDINGS: ClassVar[list[BindingType]] = [*MOVING, ("ctrl+l", "list")]

    def __init__(self, prompt: str, specs: list[str], replies: dict[str, list[Sample]]) -> None:
        hints = "`enter` keep  `↑` `↓` kind of key  `tab` panel  `ctrl+l` list  `esc` cancel"
        super().__init__("Keep this prompt", hints)
        self._prompt, self._specs, self._replies = prompt, specs, replies
        graded = (s for samples in replies.values() for s in samples if s.outcome in GRADED)
        self._given = Counter(filter(None, (offered_answer(prompt, s.reply) for s in graded)))
        answers = [answer for answer, _ in self._given.most_common(_MOST_ANSWERS)]
        self._keys = [*(Key("answer", text) for text in answers or [""]), Key("phrase"), Key()]
        self._place = 0 if answers else len(self._keys) - 1
        self._kinds, self._grades, self._watchers = Choices[int](), Label(id="grades"), Label()
        self._text = self.first_field = Field(self._keys[self._place].text)
        self._panel = Field()

    def body(self) -> ComposeResult:
        yield Label(line(self._prompt, "bold", 140))
        yield self._kinds
        yield from (self._text.labelled("Key"), self._panel.labelled("Panel"))
        yield from (self._watchers, self._grades)

    def on_mount(self) -> None:
        models = self.app.board.config.models
        asked_first = [*(models[s] for s in self._specs if s in models), *models.values()]
        own = (model.panel for model in asked_first if model.panel not in built_in_names())
        self._panel.fill(next(own, _FIRST_PANEL))
        self._show()

    def action_move(self, rows: int) -> None:
        self._place = min(max(self._place + rows, 0), len(self._keys) - 1)
        self._text.fill(self._keys[self._place].text)
        self._show()

    @on(DataTable.RowSelected)
    def _clicked(self, row: DataTable.RowSelected) -> None:
        self.action_move(row.cursor_row - self._place)

    def on_input_changed(self) -> None:
        if self._text.text and self._keys[self._place].kind == "none":
            self._place -= 1  # what is typed is a phrase
        self._keys[self._place] = replace(self._keys[self._place], text=self._text.text)
        self._show()

    def _show(self) -> None:
        def choice(place: int, key: Key) -> Choice[int]:
            title, note = _KINDS[key.kind]
            if key.kind == "answer" and (count := self._given[key.text]):
                note = f"as in {count} of the replies"
            return Choice(place, note, f"{title}: {key.text}" if key.text else title)

        self._kinds.show([choice(*each) for each in enumerate(self._keys)])
        self._kinds.move_cursor(row=self._place)
        self._watchers.show(plain(" " * 16) + line(self._watched_by(self._panel.text), MUTED))
        try:
            self._grades.show(self._graded(self._keys[self._place]))
        except InputError as error:
            self._grades.show(line(str(error), MUTED))

    def _graded(self, key: Key) -> Text:
        def outcome(sample: Sample) -> Outcome:
            is_gradable = sample.outcome in GRADED
            return outcome_under(self._prompt, key, sample.reply) if is_gradable else sample.outcome

        def counts(samples: list[Sample]) -> Text:
            return joined(
                *(
                    plain(f"{mark} {count} {kind.word(key.kind == 'none')}", style)
                    for kind, count in Counter(map(outcome, samples)).most_common()
                    for mark, style in [OUTCOME_MARKS[kind]]
                )
            )

        rows = [
            fitted(line(label), 15) + plain(" ") + counts(samples)
            for label, samples in self._replies.items()
            if samples
        ]
        return lines(plain("The replies would be graded:", MUTED) if rows else None, *rows)

    def _watched_by(self, panel: str) -> str:
        models = self.app.board.config.models.values()
        if names := [model.name for model in models if model.panel.casefold() == panel.casefold()]:
            return f"It is watched on {listed(names)}."
        return f"No model watches it yet; {key_for('edit')} on a model sets its panel."

    @slow()
    async def action_list(self) -> None:
        own = [c for c in await self.app.read(panel_choices) if c.value not in built_in_names()]
        if not own:
            raise InputError("You have no panel yet. Type a name, and it is made.")
        if chosen := await self.app.push_screen_wait(Pick("Your panels", own)):
            self._panel.fill(chosen)

    @slow()
    async def on_input_submitted(self) -> None:
        self.on_input_changed()
        name, key = self._panel.text, self._keys[self._place]

        def keep(store: Store, allow_secrets: bool) -> Growth:
            check_keepable(store, name)
            return keep_prompt(store, name, self._prompt, key, allow_secrets=allow_secrets)

        if growth := await despite_secrets(self.app, keep, "keep it"):
            panel = growth.panel
            kept = "Kept in" if growth.added else "It is already in"
            rekeyed = ", in place of its old key" if growth.retired else ""
            size = counted(len(panel.items), "item")
            self.answer(f"{kept} {panel.name} ({size}){rekeyed}. {self._watched_by(panel.name)}")
