"""Adds or edits a model. Nothing is sent unless the user asks for the list or a test call."""

from typing import ClassVar

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.timer import Timer

from nerfconsole.config import Home
from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import GOOD, MUTED, line, plain
from nerfconsole.console.dialogs import model_fields
from nerfconsole.console.dialogs.dialog import Confirm, Dialog
from nerfconsole.console.dialogs.model_fields import LABELS, as_text, described_model, hints
from nerfconsole.console.dialogs.pick import Choice, Pick
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.field import Field
from nerfconsole.console.workers import in_thread, with_store
from nerfconsole.errors import InputError, NerfError
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.records import BASELINE_RUNS, Model
from nerfconsole.runner.series import starts_new_series
from nerfconsole.watch.models import edit_model

_LISTED = ("model_id", "panel", "effort")
_ON_THE_WAY = ("base_url", "key", "model_id")  # a new model's form steps through these
_FOR_WATCHING = ("name", "panel", "system", "pin", "concurrency", "control", "follow_up")
_TYPING_PAUSE = 0.3
_NEW_SERIES = (
    "These settings change what is asked, or whom, so the runs so far cannot be compared with the"
    f" next. A new series starts, and needs {BASELINE_RUNS} runs for a verdict. The old one stays"
    " in the store, and carries on if you change the settings back."
)


class ModelForm(Dialog[Model]):
    AUTO_FOCUS = "Field.first"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", priority=True),
        Binding("down", "app.focus_next", priority=True),
        ("ctrl+l", "list"),
        ("ctrl+t", "test"),
        ("ctrl+s", "save"),
    ]

    def __init__(
        self, home: Home, provider: str, before: Model | None = None, *, once: str = ""
    ) -> None:
        """With `once`, its title, the form only describes an endpoint to ask, and saves nothing."""
        super().__init__(
            f"Edit {before.name}" if before else f"{once or 'Add a model'}: {provider}", ""
        )
        self._home, self._provider, self._before, self._once = home, provider, before, once
        self._preset = preset_of(provider)
        hidden = _FOR_WATCHING if once else ("name",) if before else ()
        self._fields = {
            name: Field(as_text(before, name), hint, id=name, secret=name == "key")
            for name, hint in hints(self._preset).items()
            if name not in hidden
        }
        hosted = self._preset.kind is Kind.HOSTED and self._preset.base_url
        self._fields["key" if hosted else next(iter(self._fields))].add_class("first")
        self._cost = Label(id="cost")
        self._pause: Timer | None = None

    def body(self) -> ComposeResult:
        for name, field in self._fields.items():
            yield Horizontal(Label(plain(LABELS[name])), field)
        yield self._cost

    def on_mount(self) -> None:
        self._look_again()

    def on_descendant_focus(self) -> None:
        name = self._focused_name
        last = "go on" if self._once else "save"
        enter = "next" if name in _ON_THE_WAY and not self._before else last
        listed = "`ctrl+l` list  " if name in _LISTED else ""
        self.hint(f"`enter` {enter}  `↑` `↓` move  {listed}`ctrl+t` test call  `esc` cancel")

    def on_input_changed(self, event: Field.Changed) -> None:
        if event.input.id != "key":
            self._look_again()

    def on_input_submitted(self) -> None:
        name = self._focused_name
        if name == "model_id" and not self._fields[name].text:
            self.action_list()
        elif name in _ON_THE_WAY and not self._before:
            self.focus_next()
        else:
            self.action_save()

    @property
    def _focused_name(self) -> str:
        return (self.focused.id or "") if self.focused else ""

    def _model(self, **instead: str) -> Model:
        typed = {name: field.text for name, field in self._fields.items() if name != "key"}
        return described_model(self._provider, typed | instead, self._before)

    def _look_again(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(
            _TYPING_PAUSE, lambda: self.run_worker(self._describe(), group="cost", exclusive=True)
        )

    async def _describe(self) -> None:
        """Where the key is, and what a run would cost."""
        if key := self._fields.get("key"):
            variable = self._fields["key_env"].text or None
            keyed = Model(name="", provider=self._provider, model_id="", key_env=variable)
            key.suggest(await in_thread(lambda: model_fields.key_hint(keyed)))
        if self._once:
            return  # the screen that asks it gives the cost
        try:
            model = self._model()
            cost = await with_store(self._home, lambda store: model_fields.cost(store, model))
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
            if self.is_current and (
                chosen := await self.app.push_screen_wait(Pick(LABELS[name], choices))
            ):
                self._fields[name].fill(chosen)
                self.set_focus(self._fields[name])
                if name == "model_id" and not self._before:
                    self.focus_next()

        self.attempt(choose, "Asking for the list…")

    async def _choices(self, name: str) -> list[Choice]:
        if name == "effort":
            return [Choice(effort) for effort in self._preset.efforts]
        if name == "panel":
            return await with_store(self._home, model_fields.panel_choices)
        model = await self._with_key(model_id=self._fields[name].text or "any")
        return await in_thread(lambda: model_fields.model_choices(model, self._home))

    def action_test(self) -> None:
        async def test() -> None:
            model = await self._with_key()
            said = await in_thread(lambda: model_fields.test_call(model, self._home))
            self.tell(line(f"✓ {said}", GOOD))

        self.attempt(test, "Sending one short request…")

    def action_save(self) -> None:
        async def save() -> None:
            home = self._home
            if self._once:
                model = await self._with_key()
                self.answer(replace(model, name=f"{model.provider}/{model.model_id}"))
                return
            if not self._before and (name := self._model().name) in home.config().models:
                self._fields["name"].focus()
                raise InputError(f"A model named '{name}' is already watched. Give another name.")
            model = await self._with_key()
            if await with_store(home, lambda store: starts_new_series(store, model)):
                self.tell(None)
                warning = Confirm("Start a new series?", plain(_NEW_SERIES), "start a new series")
                if not await self.app.push_screen_wait(warning):
                    return
            await with_store(home, lambda store: edit_model(store, model))
            self.answer(model)

        self.attempt(save, "Saving…")


async def describe_endpoint(app: BaseConsole, title: str) -> Model | None:
    """One to ask now, which is not watched."""
    choices = model_fields.provider_choices()
    provider = await app.push_screen_wait(Pick(f"{title}: its provider", choices))
    if provider is None:
        return None
    return await app.push_screen_wait(ModelForm(app.home, provider, once=title))
