"""What changed in a coding agent, and when, from its own logs."""

import os
from pathlib import Path

from textual.app import ComposeResult

from nerfconsole.agent_logs.logs import LIMIT, headline, read_logs
from nerfconsole.agent_logs.records import LogSummary, Timeline
from nerfconsole.agent_logs.simulated import write_demo_logs
from nerfconsole.console import commands
from nerfconsole.console.actions.agents import watch_agent
from nerfconsole.console.content import MUTED, WARN, joined, line, plain
from nerfconsole.console.dialogs.dialog import Prompt
from nerfconsole.console.screens.page import WorkPage
from nerfconsole.console.session import stop_if_cancelled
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
        self.head(["logs"], plain("nothing is sent", MUTED))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        allowed = {
            "watch": bool(self._timeline and self._timeline.watch_command),
            "next_tab": bool(self._summary and len(self._summary.timelines) > 1),
            "folder": not self.busy,
            "run": not self.busy,
        }
        return allowed.get(action, True)

    def action_run(self) -> None:
        app, typed = self.app, self._path

        def advance(done: int, total: int | None, _label: str) -> None:
            stop_if_cancelled()
            self.meter.advance(done, total, f"of {megabytes(total or 0)}")

        def read(store: Store) -> LogSummary:
            path = Path(os.path.expanduser(typed)) if typed else None  # noqa: PTH111
            if app.demo and path is None:
                path = write_demo_logs(app.home.folder("agent-logs"), app.clock())
            return read_logs(store, path, advance)

        self._summary = None
        self._show_timeline(None)
        self.carry_out("Reading", read, self._show, step="`{folder}` reads another folder or file.")

    def _show(self, summary: LogSummary) -> None:
        self._summary = summary
        findings = (line(f"⚑ {finding.text}", WARN, 600) for finding in summary.findings)
        self.say(
            joined(line(headline(summary), "bold"), *findings, plain(LIMIT, MUTED), by="\n"),
            "Findings",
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

    def action_folder(self) -> None:
        def read(typed: str | None) -> None:
            if typed is not None:
                self._path = typed
                self.action_run()

        self.app.push_screen(Prompt("Read logs", plain(_WHERE), "read", self._path), read)

    async def action_watch(self) -> None:
        if self._timeline:
            await self.app.attempt(watch_agent(self.app, self._timeline))
