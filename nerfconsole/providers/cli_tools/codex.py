"""`codex exec`, for a ChatGPT subscription."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from nerfconsole.providers.base import Request, fatal
from nerfconsole.providers.cli_tools import program
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import CliProvider, Invocation, ProgramError
from nerfconsole.providers.reply_builder import ReplyBuilder
from nerfconsole.providers.wire import Json, count, parse, string, table, without
from nerfconsole.records import Ending, Model

# Read-only even when run as configured: nobody is there to watch what a model does.
_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_HERMETIC_ARGUMENTS = shlex.split(
    "--ignore-user-config --ignore-rules -c web_search=disabled -c project_doc_max_bytes=0"
    " -c features.shell_tool=false"
)
_TOOL_USE = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_REROUTED = re.compile(r"model rerouted:(?:.*?-> *([^\s(]+))?")


class CodexCli(CliProvider):
    dropped = re.compile("OPENAI_|CODEX_")
    kept = ("CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE")

    @classmethod
    def invocation(cls, model: Model, request: Request, folder: Path) -> Invocation:
        call = Invocation([*_ARGUMENTS, "--model", model.model_id], program.transcript(request))
        system = request.settings.system
        if request.settings.effort:
            call.arguments += ["-c", f"model_reasoning_effort={request.settings.effort}"]
        if model.hermetic:
            path = call.attach(folder, ".md", system or program.PLAIN_PROMPT)
            call.arguments += [*_HERMETIC_ARGUMENTS, "-c", f"model_instructions_file={path}"]
        elif system:
            call.stdin = f"{system}\n\n{call.stdin}"
        call.arguments.append("-")
        return call

    def isolate(self, invocation: Invocation) -> None:
        """No flag keeps out its home's AGENTS.md, so it gets a home with the login alone."""
        theirs = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()
        files = (theirs / name for name in ("AGENTS.override.md", "AGENTS.md"))
        instructions = next((f for f in files if f.is_file() and f.stat().st_size), None)
        if instructions is None:
            return
        ours = self.home.folder("cli/codex-home")
        login = ours / "auth.json"
        with suppress(OSError):  # a link, so that a renewed login stays the user's own
            if login.resolve() != (theirs / login.name).resolve():
                login.unlink(missing_ok=True)
                login.symlink_to(theirs / login.name)
        if not (login.exists() or {"CODEX_API_KEY", "CODEX_ACCESS_TOKEN"} & os.environ.keys()):
            cause = f"codex would read {instructions}, and has no auth.json to use without it."
            raise fatal(cause, "Move that file, set CODEX_API_KEY, or add it with --as-configured.")
        invocation.variables["CODEX_HOME"] = str(ours)

    def read(self, output: Output, request: Request) -> ReplyBuilder:
        events = [table(parse(line)) for line in output.stdout.splitlines()]
        latest = {string(event.get("type")): event for event in events}
        if "turn.failed" in latest or "turn.completed" not in latest:
            # An `error` event alone may be just a notice of reconnecting.
            error = table(latest.get("turn.failed", {}).get("error")) or latest.get("error", {})
            raise ProgramError(string(error.get("message")) or "")
        usage = table(latest["turn.completed"].get("usage"))
        reply = ReplyBuilder(
            input_tokens=count(usage.get("input_tokens")),
            cached_tokens=count(usage.get("cached_input_tokens")),
            output_tokens=count(usage.get("output_tokens")),
            reasoning_tokens=count(usage.get("reasoning_output_tokens")),
            request_id=latest.get("thread.started", {}).get("thread_id"),
        )
        steps = [table(e.get("item")) for e in events if e.get("type") == "item.completed"]
        begun = [table(e.get("item")) for e in events if e.get("type") == "item.started"]
        self._read_steps(reply, steps)
        self._check_clean(reply, [*begun, *steps])
        kept = [without(step, "text", "aggregated_output") for step in steps]
        reply.raw = latest["turn.completed"] | {"items": kept}
        return reply

    def _read_steps(self, reply: ReplyBuilder, steps: list[Json]) -> None:
        for step in steps:
            text = string(step.get("text")) or ""
            if step.get("type") == "agent_message":
                reply.text = [text]  # earlier ones are remarks on the way
            elif step.get("type") == "reasoning":
                reply.reasoning.append(text)
        if not reply.text:
            reply.ending, reply.stop_reason = Ending.FAILED, "codex wrote no message"

    def _check_clean(self, reply: ReplyBuilder, steps: list[Json]) -> None:
        for step in steps:
            if rerouted := _REROUTED.match(string(step.get("message")) or ""):
                reply.ending, reply.served_model = Ending.OTHER_MODEL, rerouted[1]
                return
            if self.model.hermetic and step.get("type") in _TOOL_USE:
                reply.ending, reply.stop_reason = Ending.FAILED, f"codex used {step['type']}"
