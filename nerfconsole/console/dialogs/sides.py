"""Chooses the sides of a comparison: two, or as many as the user fills in."""

from datetime import datetime
from itertools import takewhile
from string import ascii_uppercase
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from nerfconsole.comparison.plan import side_spec
from nerfconsole.console.content import MUTED, keyed, plain
from nerfconsole.console.dialogs.dialog import Choice, Dialog, Field, Pick
from nerfconsole.console.dialogs.model_form import describe_endpoint, panel_choices
from nerfconsole.console.session import Session
from nerfconsole.console.view import slow
from nerfconsole.console.widgets.labels import Label
from nerfconsole.records import Run
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs
from nerfconsole.text import counted
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus

_FORMS = (
    "A side is a watched model, NAME@FROM..TO (dates in UTC), or a samples file or harness log."
    " PROVIDER/MODEL_ID is asked now, and so is a side with settings, as in NAME,effort=low."
    " The cost shows first."
)
_HINTS = "`enter` %s  `↑` `↓` move  `ctrl+l` list  `ctrl+o` every host  `esc` cancel"
_ENDPOINT = Choice("", "an API, a server or a CLI, to ask now", "An endpoint…")
_NO_BASELINE = (
    "With no baseline, compare two routes to the same model: another provider, host or dated"
    " snapshot. That shows a difference between the two, not a change over time."
)


class Sides(Struct, frozen=True):
    specs: tuple[str, ...] = ()
    panel: str = ""
    all_hosts: bool = False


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

    @slow()
    async def action_list(self) -> None:
        field = self.focused
        assert isinstance(field, Field)
        if chosen := await (self._pick_panel() if field is self._panel else self._pick_side()):
            field.fill(chosen)
            self._focus_empty()

    async def _pick_panel(self) -> str | None:
        return await self.app.push_screen_wait(Pick("Panel", await self.app.read(panel_choices)))

    async def _pick_side(self) -> str | None:
        app = self.app
        watched = [Choice(s.name, counted(s.ended_runs, "run")) for s in app.board.statuses]
        chosen = (
            await app.push_screen_wait(Pick("A side", [_ENDPOINT, *watched])) if watched else ""
        )
        if chosen == _ENDPOINT.value and (model := await describe_endpoint(app, "A side")):
            return side_spec(model)
        return chosen


async def choose_sides(app: Session, status: ModelStatus | None) -> Sides | None:
    """Offers the comparisons that make sense for a model."""
    if status is None:
        return await app.push_screen_wait(SidesDialog(Sides()))
    typed = Sides((status.name,))
    other = Choice(typed, "other hosts, efforts, dates or files", "Something else…")
    advice = keyed(_NO_BASELINE, MUTED) if status.verdict.runs < 2 else None
    offers = app.read(_offers, status, app.board.statuses)
    pick = Pick(f"Compare {status.name} with", [other], advice, more=offers)
    chosen = await app.push_screen_wait(pick)
    return await app.push_screen_wait(SidesDialog(typed)) if chosen is typed else chosen


def _offers(store: Store, status: ModelStatus, statuses: list[ModelStatus]) -> list[Choice[Sides]]:
    offers = _own_baseline(store, status)
    if (model := status.model) and model.provider == "openrouter":
        every = Sides((side_spec(replace(model, host=None)),), model.panel, all_hosts=True)
        offers.append(Choice(every, "asks each one now; shows the cost first", "Every host"))
    others = [other for other in statuses if other.name != status.name]
    if len(alike := [other for other in others if other.ended_runs and _alike(status, other)]) > 1:
        sides = Sides(tuple(map(_present, [status, *alike])))
        title = f"Rank all {len(sides.specs)}"
        offers.append(Choice(sides, "on accuracy, tokens, cost and latency", title))
    for other in sorted(others, key=lambda other: not _alike(status, other)):
        differs = other.series and status.series and not _alike(status, other)
        note = counted(other.ended_runs, "run") + (", another panel" if differs else "")
        offers.append(Choice(Sides((_present(other), _present(status))), note, other.name))
    return offers


def _alike(one: ModelStatus, other: ModelStatus) -> bool:
    return bool(one.series and other.series and one.series.panel == other.series.panel)


def _own_baseline(store: Store, status: ModelStatus) -> list[Choice[Sides]]:
    runs = series_runs(store, status.series.id) if status.series else []
    baseline, present = split_runs(runs, status.verdict)
    if not (baseline and present):
        return []
    # A range of dates cannot skip a past incident, so it takes the baseline's last stretch.
    ids = {run.id for run in baseline}
    before = [run for run in runs if run.usable and run.started_at <= baseline[-1].started_at]
    stretch = list(takewhile(lambda run: run.id in ids, reversed(before)))
    note = f"{counted(len(baseline), 'run')}, against the {len(present)} present"
    if len(stretch) < len(baseline):
        note = f"the last {len(stretch)} of its {note}"
    dates = f"{_first(stretch[-1].started_at, runs)}..{_last(stretch[0].started_at, runs)}"
    a = f"{status.name}@{dates}"
    b = f"{status.name}@{_first(present[0].started_at, runs)}.."
    return [Choice(Sides((a, b)), note, "Its own baseline")]


def _present(status: ModelStatus) -> str:
    """The model as it behaves now: runs from before its incident would water that down."""
    incident = status.verdict.open_incident
    if incident is None:
        return status.name
    return f"{status.name}@{_first(incident.started_at, status.runs)}.."


def _first(start: datetime, runs: list[Run]) -> str:
    """A date will do, unless it would take in an earlier run of that day."""
    shared = any(run.started_at < start and run.started_at.date() == start.date() for run in runs)
    return f"{start:%Y-%m-%dT%H:%M:%S.%f}" if shared else f"{start:%Y-%m-%d}"


def _last(end: datetime, runs: list[Run]) -> str:
    shared = any(run.started_at > end and run.started_at.date() == end.date() for run in runs)
    return f"{end:%Y-%m-%dT%H:%M:%S.%f}" if shared else f"{end:%Y-%m-%d}"
