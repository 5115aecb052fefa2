"""What changed in a coding agent, and when, from its own logs."""

import os
from pathlib import Path

from textual.app import ComposeResult

from nerfconsole.agent_logs.logs import LIMIT, headline, read_logs
from nerfconsole.agent_logs.records import LogSummary, Timeline
from nerfconsole.agent_logs.simulated import write_demo_logs
from nerfconsole.console import commands
from nerfconsole.console.actions.models import watch_agent
from nerfconsole.console.content import MUTED, WARN, joined, line, lines, plain
from nerfconsole.console.dialogs.dialog import Prompt
from nerfconsole.console.screens.page import WorkPage
from nerfconsole.console.view import attempted, slow
from nerfconsole.console.widgets.timeline import TimelineView
from nerfconsole.store.connection import Store
from nerfconsole.text import megabytes

_WHERE = "A folder of a coding agent's logs, or one log. Empty means the agents' own folders."


class LogsScreen(WorkPage):
    HELP = (
        "For each day with replies: the share of replies with thinking, the mean output tokens of"
        " a reply, and the share of prompts that missed the cache. M, E and C mark a change of"
        " the usual model, effort and client, and + marks several. Bars change colour from the"
        f" date of a finding. Nothing is sent, and only counts are kept. {LIMIT}"
    )
    AFTER_FAILURE = "`{folder}` reads another folder or file."
    OFFERS = commands.LOGS
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, agent: str = "") -> None:
        super().__init__()
        self._path, self._agent = "", agent
        self._summary: LogSummary | None = None
        self._timeline: Timeline | None = None
        self._view = TimelineView()

    def body(self) -> ComposeResult:
        yield from (*super().body(), self._view)

    def on_mount(self) -> None:
        self.action_run()

    def show_board(self) -> None:
        self.set_heading(["logs"], plain("nothing is sent", MUTED))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        allowed = {
            "watch": bool(self._timeline and self._timeline.watch_command),
            "next_tab": bool(self._summary and len(self._summary.timelines) > 1),
            "folder": not self.busy,
            "run": not self.busy,
        }
        return allowed.get(action, True)

    def _read(self, store: Store) -> LogSummary:
        def advance(done: int, total: int | None, _label: str) -> None:
            self.advance(done, total, f"of {megabytes(total or 0)}")

        path = Path(os.path.expanduser(self._path)) if self._path else None  # noqa: PTH111
        if self.app.demo and path is None:
            path = write_demo_logs(store.home.folder("agent-logs"), self.app.clock())
        return read_logs(store, path, advance)

    @slow("Reading")
    async def action_run(self) -> None:
        self._summary = None
        self._show_timeline(None)
        summary = self._summary = await self.app.read(self._read)
        findings = (line(f"⚑ {finding.text}", WARN, 600) for finding in summary.findings)
        self.tell(
            lines(line(headline(summary), "bold"), *findings, plain(LIMIT, MUTED)), "Findings"
        )
        latest = max(
            summary.timelines,
            key=lambda own: (own.agent == self._agent, own.days[-1].date),
            default=None,
        )
        self._show_timeline(latest)

    def _show_timeline(self, timeline: Timeline | None) -> None:
        self._timeline = timeline
        self._view.show(timeline, self._summary.findings if self._summary else ())
        if timeline:
            effort = f" at {timeline.effort} effort" if timeline.effort else ""
            now = line(f"now {timeline.model}{effort}", MUTED) if timeline.model else None
            self._view.border_title = joined(plain(timeline.agent, "bold"), now)
            self._view.border_subtitle = plain("M model · E effort · C client", MUTED)
        self.refresh_bindings()

    def action_next_tab(self) -> None:
        assert self._summary and self._timeline
        timelines = self._summary.timelines
        self._show_timeline(timelines[(timelines.index(self._timeline) + 1) % len(timelines)])

    def action_step(self, bars: int) -> None:
        self._view.step(bars)

    @attempted
    async def action_folder(self) -> None:
        typed = await self.app.push_screen_wait(Prompt("Read logs", _WHERE, "read", self._path))
        if typed is not None:
            self._path = typed
            self.action_run()

    @attempted
    async def action_watch(self) -> None:
        if self._timeline:
            await watch_agent(self.app, self._timeline)
