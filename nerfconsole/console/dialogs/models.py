"""Chooses the models that a prompt is asked of."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable

from nerfconsole.asking.inquiry import MOST_MODELS, columns_for
from nerfconsole.config import Config
from nerfconsole.console.dialogs.dialog import MOVING, Choice, Choices, Dialog, Field
from nerfconsole.console.session import explaining
from nerfconsole.errors import InputError


class _SpecField(Field):
    def check_consume_key(self, key: str, character: str | None) -> bool:
        return key != "space" and super().check_consume_key(key, character)


class ModelsDialog(Dialog[list[str]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "tick", priority=True),
        *MOVING,
    ]

    def __init__(self, config: Config, chosen: list[str]) -> None:
        super().__init__("Models to ask", "`↑` `↓` move  `space` tick  `enter` done  `esc` cancel")
        self._config, self._chosen, self._table = config, list(chosen), Choices[str]()
        self._listed = list(dict.fromkeys([*chosen, *config.models]))
        self._field = self.first_field = _SpecField(
            hint="another: PROVIDER/MODEL_ID, or with settings, as in NAME,effort=low"
        )

    def body(self) -> ComposeResult:
        yield from (self._table, self._field)

    def on_mount(self) -> None:
        self._list()

    def _list(self) -> None:
        def choice(spec: str) -> Choice[str]:
            model = self._config.models.get(spec)
            note = f"{model.provider}/{model.model_id}" if model else ""
            return Choice(spec, note, f"{'✓' if spec in self._chosen else '·'} {spec}")

        self._table.show(list(map(choice, self._listed)))

    @on(DataTable.RowSelected)
    def action_tick(self) -> None:
        if choice := self._table.selected:
            tick = self._chosen.remove if choice.value in self._chosen else self._chosen.append
            tick(choice.value)
            self._list()

    def on_input_submitted(self) -> None:
        specs = list(dict.fromkeys(filter(None, [*self._chosen, self._field.text])))
        with explaining(self.fail):
            if not 1 <= len(specs) <= MOST_MODELS:
                raise InputError(f"Tick 1 to {MOST_MODELS} models with space, or type one.")
            columns_for(self._config, specs)
            self.answer(specs)
