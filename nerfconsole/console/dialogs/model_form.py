"""Adds or edits a model. Nothing is sent unless the user asks for the list or a test call."""

import asyncio
import os
import re
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from nerfconsole.config import checked_model
from nerfconsole.console.content import GOOD, MUTED, line, plain
from nerfconsole.console.dialogs.dialog import Choice, Confirm, Dialog, Field, Pick
from nerfconsole.console.session import Session, in_thread, run_until_cancelled
from nerfconsole.console.view import slow
from nerfconsole.console.widgets.labels import Label
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.library import built_in_names, load_panel
from nerfconsole.providers.keys import key_variable, locate_key, needs_key, set_key
from nerfconsole.providers.presets import PRESETS, Kind, Preset, check_model, endpoint, preset_of
from nerfconsole.records import BASELINE_RUNS, Model
from nerfconsole.runner.budget import estimate
from nerfconsole.runner.series import starts_new_series
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import panel_names
from nerfconsole.text import counted
from nerfconsole.watch.budgets import check_budget, month_ahead
from nerfconsole.watch.discovery import blank, find_candidates
from nerfconsole.watch.models import describe_reply, edit_model, list_models, try_model, with_budget

_LISTED = ("model_id", "panel", "effort")
_FOR_WATCHING = ("budget", "name", "panel", "system", "pin", "concurrency", "control", "follow_up")
_TYPING_PAUSE = 0.3
_NEW_SERIES = (
    "These settings change what is asked, or whom, so the runs so far cannot be compared with the"
    f" next. A new series starts, and needs {BASELINE_RUNS} runs for a verdict. The old one stays"
    " in the store, and carries on if you change the settings back."
)
_DEFAULT = "the provider's default"
# Each field's label, and what it means when it is left empty.
FIELDS = {
    "base_url": ("Base URL", ""),
    "key": ("API key", ""),
    "model_id": ("Model", "type it, or press enter for the provider's list"),
    "budget": ("Budget, $", "a month, for the schedule: 5 if it bills, or type none"),
    "name": ("Name", "the model id"),
    "panel": ("Panel", "standard"),
    "effort": ("Effort", _DEFAULT),
    "temperature": ("Temperature", _DEFAULT),
    "max_tokens": ("Max tokens", _DEFAULT),
    "system": ("System prompt", "none"),
    "host": ("Host", "the one that serves the first run"),
    "pin": ("CLI version", "any"),
    "key_env": ("Key variable", ""),
    "concurrency": ("Concurrency", "automatic"),
    "control": ("Control", "no (yes: if it moves too, suspect the route)"),
    "follow_up": ("Follow up", "no (yes: on a doubt, ask some items again at once)"),
}
_YES, _NO = ("yes", "y", "true", "1"), ("", "no", "n", "false", "0")
_KINDS = {Kind.HOSTED: "API", Kind.SERVER: "your own server", Kind.CLI: "subscription CLI"}
_NOTES = {
    "openai-compatible": "any Chat Completions server",
    "openai-responses": "OpenAI, Responses API",
}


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
            for name, hint in _hints(self._preset).items()
            if name not in hidden
        }
        self._rows = {name: field.labelled(FIELDS[name][0]) for name, field in self._fields.items()}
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
        self._update_hints()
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
            self._update_hints()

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
    async def _update_hints(self) -> None:
        """Where the key is, and what a run would cost."""
        await asyncio.sleep(_TYPING_PAUSE)
        if key := self._fields.get("key"):
            variable = self._fields["key_env"].text or None
            keyed = replace(blank(self._provider), key_env=variable)
            key.suggest(await in_thread(_key_hint, keyed))
        if self._once:
            return  # the screen that asks it gives the cost
        try:
            model, budget = self._model(), self._fields["budget"].text
            cost = await self.app.read(_cost, model, budget)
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
            variable, warning = await in_thread(_store_key, model, field.text)
        finally:
            field.fill("")
            self._update_hints()
        if warning:
            self.notify(warning, severity="warning", timeout=15)
        if variable:
            self._fields["key_env"].fill(variable)
        return replace(model, key_env=variable or model.key_env)

    @slow("Asking for the list")
    async def action_list(self) -> None:
        name = self._focused_name if self._focused_name in _LISTED else "model_id"
        pick = Pick(FIELDS[name][0], await self._choices(name))
        self.meter.stop()
        if self.is_active and (chosen := await self.app.push_screen_wait(pick)):
            self._fields[name].fill(chosen)
            self.set_focus(self._fields[name])

    async def _choices(self, name: str) -> list[Choice[str]]:
        if name == "effort":
            return [Choice(effort) for effort in self._preset.efforts]
        if name == "panel":
            return await self.app.read(panel_choices)
        model = await self._with_key(model_id=self._fields[name].text or "any")
        if ids := await in_thread(run_until_cancelled, list_models(model, self.app.home)):
            return [Choice(model_id) for model_id in sorted(set(ids))]
        raise NerfError(f"{model.provider} lists no models. Type the model id.")

    @slow("Sending one short request")
    async def action_test(self) -> None:
        model = await self._with_key()
        reply = await in_thread(run_until_cancelled, try_model(model, self.app.home))
        self.tell(line(f"✓ {describe_reply(model, reply)}", GOOD))

    @slow("Saving")
    async def action_save(self) -> None:
        home = self.app.home
        if self._once:
            model = await self._with_key()
            self.answer(replace(model, name=f"{model.provider}/{model.model_id}"))
            return
        if not self._before and (name := self._model().name) in home.config().models:
            self.action_unfold()
            self._fields["name"].focus()
            raise InputError(f"A model named '{name}' is already watched. Give another name.")
        model, budget = await self._with_key(), self._fields["budget"].text or None
        model = await in_thread(with_budget, home.config(), model, budget)
        if await self.app.read(starts_new_series, model):
            self.meter.stop()
            warning = Confirm("Start a new series?", _NEW_SERIES, "start a new series")
            if not await self.app.push_screen_wait(warning):
                return
        await self.app.read(edit_model, model)
        self.answer(model)


async def choose_route(app: Session, title: str) -> Model | None:
    """A provider, with what is known of its address and model. What is found here comes first."""

    async def look_around() -> list[Choice[Model]]:
        choices = []
        for model, found in await in_thread(run_until_cancelled, find_candidates()):
            name = "/".join(filter(None, (model.provider, PurePath(model.model_id).name)))
            choices.append(Choice(model, f"● {found}", name, GOOD))
        return choices

    providers = [
        Choice(blank(name), _NOTES.get(name) or f"{preset.title}, {_KINDS[preset.kind]}", name)
        for name, preset in PRESETS.items()
        if preset.kind in _KINDS
    ]
    return await app.push_screen_wait(Pick(f"{title}: its provider", providers, more=look_around()))


async def describe_endpoint(app: Session, title: str) -> Model | None:
    """One to ask now, which is not watched."""
    route = await choose_route(app, title)
    return await app.push_screen_wait(ModelForm(route, once=title)) if route else None


def _hints(preset: Preset) -> dict[str, str]:
    """What each field that this provider takes means when it is left empty."""
    every = {name: hint for name, (_, hint) in FIELDS.items()}
    every["base_url"] = preset.base_url or f"such as {preset.url_form}"
    every["key_env"] = preset.key_env or "none"
    optional = {"base_url", "temperature", "max_tokens", "host", "pin", "key_env"}
    lacking = optional - preset.settings
    lacking |= {"key"} if "key_env" in lacking else set()
    lacking |= set() if preset.efforts else {"effort"}
    return {name: hint for name, hint in every.items() if name not in lacking}


def as_text(model: Model | None, field: str) -> str:
    value = getattr(model, field, None)
    if isinstance(value, bool):
        return "yes" if value else ""
    return "" if value is None else f"{value:g}" if field == "budget" else str(value)


def described_model(provider: str, typed: dict[str, str], before: Model | None) -> Model:
    """Settings that the form does not show, such as prices, stay as they were."""
    if not typed["model_id"]:
        raise InputError("The model id is empty. Type it, or press enter there for a list.")
    switches = {name: typed.get(name, "").lower() for name in ("control", "follow_up")}
    for name, word in switches.items():
        if word not in (*_YES, *_NO):
            raise InputError(f"{FIELDS[name][0]} takes yes or no.")
    fields: dict[str, Any] = {
        **(msgspec.to_builtins(before) if before else {}),
        **{name: text for name, text in typed.items() if name != "budget"},
        "provider": provider,
        "name": before.name if before else typed.get("name") or _short(typed["model_id"]),
        **{name: word in _YES for name, word in switches.items()},
    }
    if not fields.get("base_url") and (form := PRESETS[provider].url_form):
        raise InputError(f"{provider} needs a base URL, such as {form}.")
    model = checked_model({name: value for name, value in fields.items() if value != ""})
    check_model(model)
    return model


def _short(model_id: str) -> str:
    """A local server may list a model by the whole path of its file."""
    return PurePath(model_id).stem if model_id.endswith(".gguf") else model_id


def _key_hint(model: Model) -> str:
    if key := locate_key(model):
        return f"found in the {key.source}, as {key.variable}"
    return "paste it; it goes in the keyring" if needs_key(model) else "none, unless it needs one"


def _store_key(model: Model, key: str) -> tuple[str | None, str | None]:
    """Returns the model's `key_env`, and a warning if the key will not outlast this console."""
    key_env = model.key_env or _own_variable(model)
    variable = key_env or key_variable(model) or ""
    try:
        set_key(variable, key)
    except InputError:
        raise
    except NerfError as error:
        cause = str(error).partition("\n")[0]
    else:
        if not os.environ.get(variable):
            return key_env, None
        cause = "A key in the environment comes before the keyring's."
    os.environ[variable] = key  # runs that start from here inherit it
    return key_env, f"{cause} This key is used until you quit; to keep it, set {variable}."


def _own_variable(model: Model) -> str | None:
    """One server's key must never be sent to another of the same provider."""
    if preset_of(model.provider).kind is not Kind.SERVER and key_variable(model):
        return None
    address = urlsplit(endpoint(model) or "").netloc.upper()
    return "_".join(["KEY", *re.findall("[A-Z0-9]+", address)])[:64]


def _cost(store: Store, model: Model, budget: str) -> str:
    """Of a whole run, and what a month's budget buys."""
    check_budget(model := with_budget(store.home.config(), model, budget or None))
    panel = load_panel(store, model.panel)
    buys = month_ahead(store, model, panel, datetime.now(UTC))[1] if model.budget else None
    return f"{buys or ''} Each run of the whole panel: {estimate(store, model, panel)}."


def panel_choices(store: Store) -> list[Choice[str]]:
    panels = (load_panel(store, name) for name in sorted({*built_in_names(), *panel_names(store)}))
    return [Choice(p.name, f"{counted(len(p.items), 'item')}  {p.description}") for p in panels]
