"""Chooses the sides of a comparison: two, or as many as the user fills in."""

from string import ascii_uppercase
from typing import ClassVar

from msgspec import Struct
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from nerfconsole.console.content import MUTED, keyed, plain
from nerfconsole.console.dialogs.dialog import Choice, Dialog, Field, Pick
from nerfconsole.console.dialogs.model_fields import panel_choices
from nerfconsole.console.dialogs.model_form import describe_endpoint
from nerfconsole.console.session import in_thread
from nerfconsole.console.widgets.labels import Label
from nerfconsole.records import Model
from nerfconsole.text import counted

_FORMS = (
    "A side is a watched model, NAME@FROM..TO (dates in UTC), or a samples file or harness log."
    " PROVIDER/MODEL_ID is asked now, and so is a side with settings, as in NAME,effort=low."
    " The cost shows first."
)
_HINTS = "`enter` %s  `↑` `↓` move  `ctrl+l` list  `ctrl+o` every host  `esc` cancel"
_ENDPOINT = Choice("", "an API, a server or a CLI, to ask now", "An endpoint…")


class Sides(Struct, frozen=True):
    specs: tuple[str, ...] = ()
    panel: str = ""
    all_hosts: bool = False


async def spec_of(model: Model) -> str:
    def spell() -> str:
        from nerfconsole.comparison.plan import side_spec

        return side_spec(model)

    return await in_thread(spell)


class SidesDialog(Dialog[Sides]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", priority=True),
        Binding("down", "app.focus_next", priority=True),
        ("ctrl+l", "list"),
        ("ctrl+o", "toggle_hosts"),
    ]

    def __init__(self, sides: Sides) -> None:
        super().__init__("Compare", "")
        self._all_hosts = sides.all_hosts
        self._fields = [
            Field(spec, "another side, to rank" if place > 1 else "press enter for a list")
            for place, spec in enumerate([*sides.specs, *[""] * len(ascii_uppercase)])
        ][: len(ascii_uppercase)]
        self.first_field = self._fields[len(sides.specs) if len(sides.specs) < 2 else 0]
        self._rows = [
            field.labelled("A: reference" if letter == "A" else letter)
            for letter, field in zip(ascii_uppercase, self._fields, strict=True)
        ]
        self._panel = Field(sides.panel, "for sides asked now: that of the others, or standard")
        self._hosts = Label()

    def body(self) -> ComposeResult:
        self.on_input_changed()
        yield from self._rows
        yield self._panel.labelled("Panel")
        yield self._hosts
        yield Label(plain(_FORMS, MUTED), id="forms")

    @property
    def _specs(self) -> tuple[str, ...]:
        return tuple(field.text for field in self._fields if field.text)

    @property
    def _is_enough(self) -> bool:
        return len(self._specs) >= (1 if self._all_hosts else 2)

    def on_input_changed(self) -> None:
        last = max((n for n, field in enumerate(self._fields) if field.text), default=0)
        for place, (row, field) in enumerate(zip(self._rows, self._fields, strict=True)):
            row.display = place <= last + 1 or field.has_focus
        every = "An OpenRouter side is asked at each of its hosts."
        self._hosts.show(keyed(every, "bold") if self._all_hosts else None)
        self.hint(_HINTS % ("compare" if self._is_enough else "next"))

    def action_toggle_hosts(self) -> None:
        self._all_hosts = not self._all_hosts
        self.on_input_changed()

    def on_input_submitted(self, event: Field.Submitted) -> None:
        if self._is_enough:
            self.answer(Sides(self._specs, self._panel.text, self._all_hosts))
        elif event.value or event.input is self._panel:
            self._focus_empty()
        else:
            self.action_list()

    def _focus_empty(self) -> None:
        self.on_input_changed()
        self.set_focus(next((field for field in self._fields if not field.text), self._panel))

    def action_list(self) -> None:
        field = self.focused
        assert isinstance(field, Field)

        async def choose() -> None:
            self.tell(None)
            if chosen := await (self._pick_panel() if field is self._panel else self._pick_side()):
                field.fill(chosen)
                self._focus_empty()

        self.attempt(choose, "")

    async def _pick_panel(self) -> str | None:
        choices = await self.app.read(panel_choices)
        return await self.app.push_screen_wait(Pick("Panel", choices))

    async def _pick_side(self) -> str | None:
        app = self.app
        watched = [Choice(s.name, counted(s.ended_runs, "run")) for s in app.board.statuses]
        chosen = (
            await app.push_screen_wait(Pick("A side", [_ENDPOINT, *watched])) if watched else ""
        )
        if chosen == _ENDPOINT.value and (model := await describe_endpoint(app, "A side")):
            return await spec_of(model)
        return chosen
