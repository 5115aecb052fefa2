"""`codex exec`, for a ChatGPT subscription."""

import re
from pathlib import Path

from nerfconsole.providers.asking import system_prompt
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import (
    PLAIN_PROMPT,
    CliProvider,
    Invocation,
    ProgramError,
    transcript,
)
from nerfconsole.providers.reply_builder import Draft
from nerfconsole.providers.wire import Json, count, parse, string, table, without
from nerfconsole.records import Ending, Item, Model

# Read-only even when run as configured: nobody is there to watch what a model does.
_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_HERMETIC_ARGUMENTS = (
    *("--ignore-user-config", "--ignore-rules"),
    *("-c", "web_search=disabled"),
    *("-c", "project_doc_max_bytes=0"),
    *("-c", "features.shell_tool=false"),
)
_TOOL_USE = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_REROUTED = re.compile(r"model rerouted:(?:.*?-> *([^\s(]+))?")


class CodexCli(CliProvider):
    dropped = re.compile("OPENAI_|CODEX_")
    kept = ("CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE")

    @classmethod
    def invocation(cls, model: Model, item: Item, folder: Path) -> Invocation:
        call = Invocation([*_ARGUMENTS, "--model", model.model_id], transcript(item))
        system = system_prompt(model, item)
        if model.effort:
            call.arguments += ["-c", f"model_reasoning_effort={model.effort}"]
        if model.hermetic:
            path = call.attach(folder, ".md", system or PLAIN_PROMPT)
            call.arguments += [*_HERMETIC_ARGUMENTS, "-c", f"model_instructions_file={path}"]
        elif system:
            call.stdin = f"{system}\n\n{call.stdin}"
        call.arguments.append("-")
        return call

    def read(self, output: Output, item: Item) -> Draft:
        events = [table(parse(line)) for line in output.stdout.splitlines()]
        latest = {string(event.get("type")): event for event in events}
        if "turn.failed" in latest or "turn.completed" not in latest:
            # An `error` event alone may be just a notice of reconnecting.
            error = table(latest.get("turn.failed", {}).get("error")) or latest.get("error", {})
            raise ProgramError(string(error.get("message")) or "")
        usage = table(latest["turn.completed"].get("usage"))
        draft = Draft(
            input_tokens=count(usage.get("input_tokens")),
            cached_tokens=count(usage.get("cached_input_tokens")),
            output_tokens=count(usage.get("output_tokens")),
            reasoning_tokens=count(usage.get("reasoning_output_tokens")),
            request_id=latest.get("thread.started", {}).get("thread_id"),
        )
        steps = [table(e.get("item")) for e in events if e.get("type") == "item.completed"]
        begun = [table(e.get("item")) for e in events if e.get("type") == "item.started"]
        self._read_steps(draft, steps)
        self._check_clean(draft, [*begun, *steps])
        kept = [without(step, "text", "aggregated_output") for step in steps]
        draft.raw = latest["turn.completed"] | {"items": kept}
        return draft

    def _read_steps(self, draft: Draft, steps: list[Json]) -> None:
        for step in steps:
            text = string(step.get("text")) or ""
            if step.get("type") == "agent_message":
                draft.text = [text]  # earlier ones are remarks on the way
            elif step.get("type") == "reasoning":
                draft.reasoning.append(text)
        if not draft.text:
            draft.ending, draft.stop_reason = Ending.FAILED, "codex wrote no message"

    def _check_clean(self, draft: Draft, steps: list[Json]) -> None:
        for step in steps:
            if rerouted := _REROUTED.match(string(step.get("message")) or ""):
                draft.ending, draft.served_model = Ending.OTHER_MODEL, rerouted[1]
                return
            if self.model.hermetic and step.get("type") in _TOOL_USE:
                draft.ending, draft.stop_reason = Ending.FAILED, f"codex used {step['type']}"
