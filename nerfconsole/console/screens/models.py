"""The main screen: is anything wrong, since when, and by how much?"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container

from nerfconsole.agent_logs.files import has_logs
from nerfconsole.agent_logs.records import AgentRow
from nerfconsole.console import commands
from nerfconsole.console.actions import decisions, models, runs
from nerfconsole.console.actions.shell import run_in_shell
from nerfconsole.console.board import Board
from nerfconsole.console.content import (
    BAD,
    LIVE,
    MUTED,
    WARN,
    ago,
    failure,
    joined,
    keyed,
    line,
    lines,
    paragraphs,
    plain,
    state_label,
)
from nerfconsole.console.screens.model_page import ModelPage, on_model
from nerfconsole.console.view import attempted
from nerfconsole.console.widgets.feed import Feed
from nerfconsole.console.widgets.labels import Label
from nerfconsole.console.widgets.model_table import ModelTable, Row, activity, agent_row, model_row
from nerfconsole.console.widgets.summary import Summary
from nerfconsole.console.widgets.table import Table
from nerfconsole.documents.terminal import TONES
from nerfconsole.records import GLYPHS, State
from nerfconsole.text import counted, dollars
from nerfconsole.watch.status import NOTABLE, ModelStatus, worst_first

_WITHOUT_MODELS = {
    "add",
    "ask",
    "checks",
    "logs",
    "compare",
    "demo",
    "shell",
    "backup",
    "agents",
    "help",
    "palette",
}
_WELCOME = """\
`{add}`  add a model: an API, a local server or a CLI
`{demo}`  open the demo: simulated models, no key needed
`{ask}`  ask one prompt of several models, side by side
`{checks}`  check an endpoint: is it doing what you ask?
`{logs}`  read your coding agent's logs: what changed, and when?
`{compare}`  compare hosts or settings: which is best?"""
_ABOUT = (
    "nerfconsole asks a model the same questions again and again, and tells you when the answers"
    " change by more than chance. It cannot see changes from before your first run."
)


_ORDERS: dict[str, Callable[[ModelStatus], Any]] = {
    "verdict": lambda status: worst_first(status.verdict),
    "name": lambda status: status.name.casefold(),
    "accuracy": lambda status: -(status.latest.accuracy or 0) if status.latest else 0,
    "last run": lambda status: -status.latest.started_at.timestamp() if status.latest else 0,
    "order added": lambda _: 0,
}


class ModelsScreen(ModelPage):
    HELP = (
        "Sparklines share one time axis, which ends now. They are scaled to the baseline's noise,"
        " so flat means unchanged. LAST is the latest run's figure, and CHANGE is that of the"
        " present from the baseline, in points for accuracy."
    )
    AUTO_FOCUS = "ModelTable"
    OFFERS = commands.MODELS
    BINDINGS = commands.bindings(OFFERS)

    action_remove = on_model(models.remove)
    action_rename = on_model(models.rename)
    action_forget = on_model(models.forget)

    def __init__(self) -> None:
        super().__init__()
        self._models, self._summary, self._feed = ModelTable(), Summary(), Feed()
        self._notices, self._greeting = Label(id="notices"), Label()
        self._order = "verdict"
        self._rows: dict[str, Row] = {}
        self._shown: Board | None = None

    @property
    def current(self) -> ModelStatus | None:
        """The model of the row that has the cursor, in whichever table has the focus."""
        if self._feed.has_focus and (entry := self._feed.selected):
            return self.board.find(entry.model)
        row = self._models.selected
        return self.board.find(row.name) if row and not row.agent else None

    @property
    def _agent(self) -> AgentRow | None:
        row = self._models.selected
        return row.agent if row and not self._feed.has_focus else None

    @property
    def table(self) -> Table[Any]:
        return super().table or self._models

    def body(self) -> ComposeResult:
        yield from (self._notices, self._models)
        yield Container(self._summary, self._feed, id="panes")
        yield Container(self._greeting, id="welcome")

    def select(self, name: str) -> None:
        self._models.filter_text = ""
        self.show_board()
        self.set_focus(self._models)
        self._models.select(name)

    def show_board(self) -> None:
        board, jobs, before = self.board, self.app.jobs, self._shown
        self._shown = board
        self.set_heading(
            [], *_money_and_schedule(board), beside=_counts(board, self.app.size.width)
        )
        self._notices.show(_notices(board))
        if before is None or board.statuses is not before.statuses:
            self._rows = {status.name: model_row(status, board) for status in board.statuses}
        self._models.now = board.now
        ordered = sorted(board.statuses, key=_ORDERS[self._order])
        rows = [replace(self._rows[s.name], ran=activity(s, board, jobs)) for s in ordered]
        self._models.show([*rows, *(agent_row(agent, board) for agent in board.agents)])
        if before is None or (before.loaded, before.is_empty) != (board.loaded, board.is_empty):
            self._arrange(board)
        if before and before.loaded:
            self._announce(before, board)
        self._feed.set_class(bool(board.live), "-live")
        self._feed.show_board(board)
        self._show_selected()

    def _arrange(self, board: Board) -> None:
        """An empty console shows how to begin. The demo shows its frames while it fills in."""
        has_panes = not board.is_empty or self.app.demo
        self._models.display = self.query_one("#panes").display = has_panes
        self.query_one("#welcome").display = not has_panes
        self._greeting.show(_welcome() if board.loaded else None)
        self.set_focus(self._models if has_panes else None)
        self.refresh_bindings()

    def _announce(self, before: Board, board: Board) -> None:
        known = {alert.id for alert in before.alerts}
        for alert in board.alerts:
            if alert.id not in known and (status := board.find(alert.model)):
                title = f"{alert.model}: {status.verdict.label}"
                self.notify(status.verdict.headline, title=title, severity="warning", timeout=6)

    @on(Table.Moved)
    def _follow_cursor(self) -> None:
        self.call_after_refresh(self._show_selected)  # the cursor is seen to move first

    def _show_selected(self) -> None:
        table = self._models
        nothing = "No model matches · " if table.records and not table.shown else ""
        offer = "`{logs}` adds your coding agent · " if self._may_offer_logs() else ""
        title = joined(plain("Models", "bold"), line(table.extent, MUTED), by=" ")
        table.frame(title, keyed(f"{nothing or offer}by {self._order}", MUTED))
        wanted = line(f"/{self._feed.filter_text}", MUTED) if self._feed.filter_text else None
        self._feed.frame(joined(plain("Activity", "bold"), wanted, by=" "), Text())
        row = table.selected
        self._summary.visible = row is not None
        if row and row.agent:
            self._summary.show_agent(row.agent)
        elif row and (status := self.board.find(row.name)):
            self._summary.show_status(status)

    @on(events.DescendantFocus)
    @on(events.ScreenResume)
    @on(events.Resize)
    def _fit_panes(self) -> None:
        self.call_after_refresh(self._show_if_in_view)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_own = hasattr(self, f"action_{action}")
        return not self.board.is_empty or not is_own or action in _WITHOUT_MODELS

    @attempted
    async def action_open(self) -> None:
        from nerfconsole.console.screens.details import DetailsScreen
        from nerfconsole.console.screens.replies import RepliesScreen

        entry = self._feed.selected if self._feed.has_focus else None
        if agent := self._agent:
            await self._open_logs()
            await decisions.mark_looked_at(self.app, f"{agent.timeline.agent} (logs)")
        if (status := self.current) is None:
            return
        if entry and entry.run and entry.run.summary.samples:
            screen = RepliesScreen.of_run(entry.run, status.verdict, entry.item, entry.repeat)
            self.app.push_screen(screen)
        else:
            self.app.push_screen(DetailsScreen(status.name))
            await decisions.mark_looked_at(self.app, status.name)

    @attempted
    async def action_add(self) -> None:
        if status := await models.add(self.app):
            self.select(status.name)
            await self._begin(status)

    @attempted
    async def action_baseline(self) -> None:
        if (status := self.current) and not status.ended_runs and status.worth_calibrating:
            await self._begin(status)
        elif status:
            await runs.build_baseline(self.app, status)

    async def _begin(self, status: ModelStatus) -> None:
        chosen = await runs.offer_ways_to_begin(self.app, status)
        if chosen == "schedule":
            await self.action_shell("schedule")
        if chosen == "checks" and status.model:
            from nerfconsole.console.screens.checks import ChecksScreen

            self.app.push_screen(ChecksScreen(status.model, agreed=True))

    @attempted
    async def action_run_all(self) -> None:
        await runs.run_all(self.app)

    @attempted
    async def action_backup(self) -> None:
        await models.backup(self.app)

    @attempted
    async def action_alerts(self) -> None:
        await decisions.read_alerts(self.app)

    @attempted
    async def action_shell(self, name: str) -> None:
        title = next(command.title for command in self.OFFERS if command.id == name)
        await run_in_shell(self.app, name, title, self.current.name if self.current else "")

    def action_demo(self) -> None:
        self._shown = None
        self.app.toggle_demo()

    def action_scores(self) -> None:
        from nerfconsole.console.screens.scores import ScoresScreen

        self.app.push_screen(ScoresScreen(self.current.name if self.current else ""))

    @attempted
    async def action_logs(self) -> None:
        await self._open_logs()

    async def _open_logs(self) -> None:
        from nerfconsole.console.screens.logs import LogsScreen

        if not self._may_offer_logs() or await decisions.ask_agreement(self.app):
            self.app.push_screen(LogsScreen(self._agent.timeline.agent if self._agent else ""))

    def _may_offer_logs(self) -> bool:
        if self.app.demo or not self.board.loaded or self.board.may_read_logs is not None:
            return False
        return has_logs()

    @attempted
    async def action_agents(self) -> None:
        await decisions.ask_agreement(self.app)

    @attempted
    async def action_watch(self) -> None:
        if agent := self._agent:
            await models.watch_agent(self.app, agent.timeline)

    def action_sort(self) -> None:
        orders = list(_ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self.show_board()


def _counts(board: Board, width: int) -> list[Text]:
    """In a narrow header, only the worst has its word."""
    states = Counter(status.verdict.state for status in board.statuses)
    findings = sum(len(status.verdict.findings) for status in board.statuses)
    findings += sum(len(agent.warnings) for agent in board.agents)
    counts = [(GLYPHS[s], states[s], str(s), TONES[s]) for s in (*NOTABLE, State.STABLE)]
    counts.insert(len(NOTABLE), ("⚑", findings, "finding" + "s" * (findings != 1), WARN))
    return [
        plain(f"{glyph} {count}" + (f" {word}" if width >= 110 or not place else ""), tone)
        for place, (glyph, count, word, tone) in enumerate(each for each in counts if each[1])
    ]


def _money_and_schedule(board: Board) -> list[Text | None]:
    if not board.config.models:
        return []
    # Budgets bind the schedule alone. With none, the limit is the cap on all spending.
    budgets = sum(board.config.models[name].budget or 0 for name in board.spent_of_budgets)
    used = sum(board.spent_of_budgets.values()) if budgets else board.spent
    limit, other = budgets or board.config.caps.month_usd, board.spent - used
    spent = plain(_money(used), WARN if used > limit else "") + plain(f" of {_money(limit)}", MUTED)
    spent += plain(f" + {_money(other)} other" if other >= 0.005 else f" in {board.now:%b}", MUTED)
    due = board.next_run and f"next {board.next_run.astimezone(board.now.tzinfo):%H:%M}"
    return [spent, plain(due or "no schedule", MUTED)]


def _money(usd: float) -> str:
    return dollars(usd).removesuffix(".00")


def _notices(board: Board) -> Text:
    problem = failure(board.problem) if board.problem else None
    if not board.missed:
        return lines(problem)
    count = counted(len(board.missed), "scheduled run")
    missed = plain(f"⚑ {count} missed, the last {ago(board.missed[-1], board.now)}.", WARN)
    return lines(problem, missed + keyed(" `{run_all}` runs all now.", MUTED))


def _welcome() -> Text:
    usual = f"{MUTED} {LIVE}"
    return paragraphs(
        plain("Is it still the model you started with?", "bold"),
        lines(
            plain("▄▄▃▄▄▅▄▄▄▄▃▄▄▄▅▄▄▄  ", usual) + state_label(State.STABLE),
            plain("▄▄▅▄▄▃▄▄▄▅▄▄", usual) + plain("▂▁▂▁▁▁  ", BAD) + state_label(State.DEGRADED),
        ),
        keyed(_WELCOME),
        plain(_ABOUT, MUTED),
    )
