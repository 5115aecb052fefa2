"""Chooses the models that a prompt is asked of."""

from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable

from nerfconsole.config import Config
from nerfconsole.console.content import BAD, plain
from nerfconsole.console.dialogs.dialog import Choice, Choices, Dialog, Field
from nerfconsole.errors import InputError, NerfError


class _SpecField(Field):
    def check_consume_key(self, key: str, character: str | None) -> bool:
        return key != "space" and super().check_consume_key(key, character)


class ModelsDialog(Dialog[list[str]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "tick", priority=True),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
    ]

    def __init__(self, config: Config, chosen: list[str]) -> None:
        super().__init__("Models to ask", "`↑` `↓` move  `space` tick  `enter` done  `esc` cancel")
        self._config, self._chosen, self._table = config, list(chosen), Choices()
        self._listed = list(dict.fromkeys([*chosen, *config.models]))
        self._field = self.first_field = _SpecField(
            hint="another: PROVIDER/MODEL_ID, or with settings, as in NAME,effort=low"
        )

    def body(self) -> ComposeResult:
        yield from (self._table, self._field)

    def on_mount(self) -> None:
        self._list()

    @on(events.Resize)
    def _fit_list(self) -> None:
        self._table.fit_within(self.size.height)

    def _list(self) -> None:
        def choice(spec: str) -> Choice:
            model = self._config.models.get(spec)
            note = f"{model.provider}/{model.model_id}" if model else ""
            return Choice(spec, note, f"{'✓' if spec in self._chosen else '·'} {spec}")

        self._table.show(list(map(choice, self._listed)))

    def action_move(self, step: int) -> None:
        self._table.step(step)

    @on(DataTable.RowSelected)
    def action_tick(self) -> None:
        if choice := self._table.selected:
            (self._chosen.remove if choice.value in self._chosen else self._chosen.append)(
                choice.value
            )
            self._list()

    def on_input_submitted(self) -> None:
        from nerfconsole.asking.inquiry import MOST_MODELS, columns_for

        specs = list(dict.fromkeys(filter(None, [*self._chosen, self._field.text])))
        try:
            if not 1 <= len(specs) <= MOST_MODELS:
                raise InputError(f"Tick 1 to {MOST_MODELS} models with space, or type one.")
            columns_for(self._config, specs)
        except NerfError as error:
            self.tell(plain(f"✕ {error}", BAD))
        else:
            self.answer(specs)
