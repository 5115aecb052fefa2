"""Adds or edits a model. Nothing is sent unless the user asks for the list or a test call."""

import asyncio
import os
from functools import partial
from pathlib import PurePath
from typing import ClassVar

from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from nerfconsole.console.content import GOOD, MUTED, line, plain
from nerfconsole.console.dialogs import model_fields
from nerfconsole.console.dialogs.dialog import Choice, Confirm, Dialog, Field, Pick
from nerfconsole.console.dialogs.model_fields import LABELS, as_text, described_model, hints
from nerfconsole.console.session import Session, in_thread
from nerfconsole.console.widgets.labels import Label
from nerfconsole.errors import InputError, NerfError
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.records import BASELINE_RUNS, Model
from nerfconsole.runner.series import starts_new_series
from nerfconsole.watch.models import edit_model, with_budget

_LISTED = ("model_id", "panel", "effort")
_FOR_WATCHING = ("budget", "name", "panel", "system", "pin", "concurrency", "control", "follow_up")
_TYPING_PAUSE = 0.3
_NEW_SERIES = (
    "These settings change what is asked, or whom, so the runs so far cannot be compared with the"
    f" next. A new series starts, and needs {BASELINE_RUNS} runs for a verdict. The old one stays"
    " in the store, and carries on if you change the settings back."
)


class ModelForm(Dialog[Model]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", priority=True),
        Binding("down", "app.focus_next", priority=True),
        ("ctrl+l", "list"),
        ("ctrl+t", "test"),
        ("ctrl+s", "save"),
        ("ctrl+o", "unfold"),
    ]

    def __init__(self, route: Model, *, editing: bool = False, once: str = "") -> None:
        """With `once`, its title, the form only describes an endpoint to ask, and saves nothing."""
        title = f"Edit {route.name}" if editing else once or "Add a model"
        super().__init__(title, "")
        self._provider, self._before, self._once = route.provider, route if editing else None, once
        self._preset = preset_of(route.provider)
        hidden = _FOR_WATCHING if once else ("name",) if editing else ()
        self._fields = {
            name: Field(
                "" if name == "panel" and not editing else as_text(route, name),
                hint,
                id=name,
                secret=name == "key",
            )
            for name, hint in hints(self._preset).items()
            if name not in hidden
        }
        self._rows = {name: field.labelled(LABELS[name]) for name, field in self._fields.items()}
        self._asked = [name for name in self._fields if editing or self._is_needed(name, route)]
        for name, row in self._rows.items():
            row.display = name in self._asked
        self.first_field = self._fields[self._asked[0]]
        self._cost = Label(id="cost")

    def _is_needed(self, name: str, route: Model) -> bool:
        """The rest is folded away."""
        preset = self._preset
        if name == "base_url":
            return not route.base_url and (preset.kind is Kind.SERVER or not preset.base_url)
        if name == "key":
            return preset.kind is Kind.HOSTED and not os.environ.get(preset.key_env or "")
        return name in ("model_id", "budget")

    def body(self) -> ComposeResult:
        provider = Label(line(f" {self._provider}", "bold"), id="provider")
        yield Horizontal(Label(plain("Provider")), provider, classes="field")
        yield from self._rows.values()
        yield self._cost

    def on_mount(self) -> None:
        self._look_again()
        self.on_descendant_focus()

    def on_descendant_focus(self) -> None:
        enter = "next" if self._has_next else "go on" if self._once else "save"
        listed = "`ctrl+l` list  " if self._focused_name in _LISTED else ""
        more = "" if all(row.display for row in self._rows.values()) else "`ctrl+o` more  "
        self.hint(f"`enter` {enter}  {listed}{more}`ctrl+t` test call  `esc` cancel")

    @property
    def _has_next(self) -> bool:
        return not self._before and self._focused_name in self._asked[:-1]

    def action_unfold(self) -> None:
        for row in self._rows.values():
            row.display = True
        self.on_descendant_focus()

    def on_input_changed(self, event: Field.Changed) -> None:
        if event.input.id != "key":
            self._look_again()

    def on_input_submitted(self) -> None:
        name = self._focused_name
        if name == "model_id" and not self._fields[name].text:
            self.action_list()
        elif self._has_next:
            self.set_focus(self._fields[self._asked[self._asked.index(name) + 1]])
        else:
            self.action_save()

    @property
    def _focused_name(self) -> str:
        return (self.focused.id or "") if self.focused else ""

    def _model(self, **instead: str) -> Model:
        typed = {name: field.text for name, field in self._fields.items() if name != "key"}
        return described_model(self._provider, typed | instead, self._before)

    @work(exclusive=True, group="cost")
    async def _look_again(self) -> None:
        """Where the key is, and what a run would cost."""
        await asyncio.sleep(_TYPING_PAUSE)
        if key := self._fields.get("key"):
            variable = self._fields["key_env"].text or None
            keyed = Model(name="", provider=self._provider, model_id="", key_env=variable)
            key.suggest(await in_thread(lambda: model_fields.key_hint(keyed)))
        if self._once:
            return  # the screen that asks it gives the cost
        try:
            model, budget = self._model(), self._fields["budget"].text
            cost = await self.app.read(lambda store: model_fields.cost(store, model, budget))
        except NerfError:
            cost = ""  # the form is half filled in; saving it says what is wrong
        self._cost.show(line(cost, MUTED))

    async def _with_key(self, **instead: str) -> Model:
        """The model, once any key that was typed is in the keyring."""
        model = self._model(**instead)
        field = self._fields.get("key")
        if field is None or not field.text:
            return model
        try:
            variable, warning = await in_thread(lambda: model_fields.store_key(model, field.text))
        finally:
            field.fill("")
            self._look_again()
        if warning:
            self.notify(warning, severity="warning", timeout=15)
        if variable:
            self._fields["key_env"].fill(variable)
        return replace(model, key_env=variable or model.key_env)

    def action_list(self) -> None:
        name = self._focused_name if self._focused_name in _LISTED else "model_id"

        async def choose() -> None:
            choices = await self._choices(name)
            self.tell(None)
            if self.is_active and (
                chosen := await self.app.push_screen_wait(Pick(LABELS[name], choices))
            ):
                self._fields[name].fill(chosen)
                self.set_focus(self._fields[name])

        self.attempt(choose, "Asking for the list…")

    async def _choices(self, name: str) -> list[Choice]:
        if name == "effort":
            return [Choice(effort) for effort in self._preset.efforts]
        if name == "panel":
            return await self.app.read(model_fields.panel_choices)
        model = await self._with_key(model_id=self._fields[name].text or "any")
        return await in_thread(lambda: model_fields.model_choices(model, self.app.home))

    def action_test(self) -> None:
        async def test() -> None:
            model = await self._with_key()
            said = await in_thread(lambda: model_fields.test_call(model, self.app.home))
            self.tell(line(f"✓ {said}", GOOD))

        self.attempt(test, "Sending one short request…")

    def action_save(self) -> None:
        async def save() -> None:
            home = self.app.home
            if self._once:
                model = await self._with_key()
                self.answer(replace(model, name=f"{model.provider}/{model.model_id}"))
                return
            if not self._before and (name := self._model().name) in home.config().models:
                self.action_unfold()
                self._fields["name"].focus()
                raise InputError(f"A model named '{name}' is already watched. Give another name.")
            model = await self._with_key()
            budget = self._fields["budget"].text or None
            model = await in_thread(partial(with_budget, home.config(), model, budget))
            if await self.app.read(lambda store: starts_new_series(store, model)):
                self.tell(None)
                warning = Confirm("Start a new series?", plain(_NEW_SERIES), "start a new series")
                if not await self.app.push_screen_wait(warning):
                    return
            await self.app.read(lambda store: edit_model(store, model))
            self.answer(model)

        self.attempt(save, "Saving…")


async def choose_route(app: Session, title: str) -> Model | None:
    """A provider, with what is known of its address and model. What is found here comes first."""
    found: dict[str, Model] = {}

    async def look_around() -> list[Choice]:
        choices = []
        for place, route in enumerate(await in_thread(model_fields.candidates)):
            provider, model_id = route.provider, route.model_id
            found[str(place)] = Model(
                name="", provider=provider, model_id=model_id, base_url=route.base_url
            )
            name = f"{provider}/{PurePath(model_id).name}" if model_id else provider
            choices.append(Choice(str(place), f"● {route.found}", name, GOOD))
        return choices

    pick = Pick(f"{title}: its provider", model_fields.provider_choices(), more=look_around)
    if (chosen := await app.push_screen_wait(pick)) is None:
        return None
    return found.get(chosen) or Model(name="", provider=chosen, model_id="")


async def describe_endpoint(app: Session, title: str) -> Model | None:
    """One to ask now, which is not watched."""
    route = await choose_route(app, title)
    return await app.push_screen_wait(ModelForm(route, once=title)) if route else None
