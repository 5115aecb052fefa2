"""`claude -p`, for a Claude subscription."""

import re
import sys
from pathlib import Path

from nerfconsole.providers.asking import system_prompt
from nerfconsole.providers.base import Fault, FaultKind
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import (
    PLAIN_PROMPT,
    CliProvider,
    Invocation,
    ProgramError,
    transcript,
)
from nerfconsole.providers.dialects.anthropic import ENDINGS, read_usage
from nerfconsole.providers.reply_builder import Draft
from nerfconsole.providers.served import credit_models
from nerfconsole.providers.wire import Json, as_json, count, last_object, string, table, without
from nerfconsole.records import Ending, Item, Model

_HERMETIC_ARGUMENTS = (
    *("--tools", ""),
    *("--strict-mcp-config", "--mcp-config", '{"mcpServers":{}}'),
    "--disable-slash-commands",
    *("--setting-sources", "project"),
)
# The flags alone would still admit the user's own instructions, and a second model.
_HERMETIC_SWITCHES = (
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL",
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK",
)
_MOST_ADDED_TOKENS = 1_500  # a clean call adds about 500; leaked configuration adds thousands
_LONGEST_ARGUMENT = 20_000


class ClaudeCli(CliProvider):
    # A leftover ANTHROPIC_API_KEY would move a subscriber to API billing.
    dropped = re.compile(r"(CLAUDECODE|CLAUDE_EFFORT|MAX_THINKING_TOKENS)$|ANTHROPIC_|CLAUDE_CODE_")
    kept = ("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_GIT_BASH_PATH")

    @classmethod
    def invocation(cls, model: Model, item: Item, folder: Path) -> Invocation:
        call = Invocation(["-p", "--model", model.model_id], transcript(item))
        if model.effort:
            call.arguments += ["--effort", model.effort]
        call.arguments += ["--output-format", "json", "--no-session-persistence"]
        system, flag = system_prompt(model, item), "--append-system-prompt"
        if model.hermetic:
            system, flag = system or PLAIN_PROMPT, "--system-prompt"
            call.arguments += _HERMETIC_ARGUMENTS
            call.variables = dict.fromkeys(_HERMETIC_SWITCHES, "1")
        if system and _fits_an_argument(system):
            call.arguments += [flag, system]
        elif system:
            call.arguments += [f"{flag}-file", call.attach(folder, ".md", system)]
        return call

    def environment(self) -> dict[str, str]:
        # With this set, it takes itself for a nested session and refuses to start.
        return without(super().environment(), "CLAUDECODE")

    def read(self, output: Output, item: Item) -> Draft:
        result = last_object(output.stdout)
        draft = Draft(text=[string(result.get("result")) or ""], ending=_ending(result))
        draft.stop_reason = result.get("stop_reason")
        read_usage(draft, table(result.get("usage")))
        draft.request_id = result.get("uuid") or result.get("session_id")
        draft.raw = without(result, "result")
        if "ANTHROPIC_API_KEY" in self.environment():  # or else it is only a notional price
            draft.cost_usd = result.get("total_cost_usd")
        used = table(result.get("modelUsage"))
        outputs = {name: count(table(used[name]).get("outputTokens")) for name in used}
        draft.served_model, substituted = credit_models(self.model, outputs)
        if substituted:
            draft.ending = Ending.OTHER_MODEL
        elif self.model.hermetic and draft.ending is Ending.ANSWER:
            self._check_clean(draft, result, item)
        return draft

    def _check_clean(self, draft: Draft, result: Json, item: Item) -> None:
        if result.get("num_turns", 1) != 1:
            draft.ending, draft.stop_reason = Ending.FAILED, "claude took more than one turn"
            return
        prompt = transcript(item) + (system_prompt(self.model, item) or "")
        if (draft.input_tokens or 0) > len(prompt.encode()) + _MOST_ADDED_TOKENS:
            raise Fault(
                FaultKind.ITEM,
                f"claude sent {draft.input_tokens:,} input tokens, far more than the question: "
                "some configuration got in.\nUpdate claude, or add the model with --as-configured.",
            )


def _ending(result: Json) -> Ending:
    reason, said = string(result.get("stop_reason")), string(result.get("result")) or ""
    if reason == "refusal":  # which is also flagged as an error
        return Ending.REFUSED
    if result.get("is_error") or result.get("subtype") != "success":
        if reason == "max_tokens" or "output token maximum" in said:
            return Ending.TRUNCATED
        errors = result.get("errors")
        said = said or (as_json(errors) if errors else string(result.get("subtype")) or "")
        raise ProgramError(said, count(result.get("api_error_status")))
    return ENDINGS.get(reason or "end_turn", Ending.FAILED)


def _fits_an_argument(text: str) -> bool:
    if sys.platform == "win32":  # npm installs a batch file there, and cmd.exe reads its arguments
        return text == PLAIN_PROMPT
    return len(text) <= _LONGEST_ARGUMENT and "\0" not in text
