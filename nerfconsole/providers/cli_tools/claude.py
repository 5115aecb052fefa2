"""`claude -p`, for a Claude subscription."""

import re
import shlex
import sys
from pathlib import Path

from nerfconsole.providers.base import Fault, FaultKind, Request
from nerfconsole.providers.cli_tools import program
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import CliProvider, Invocation, ProgramError
from nerfconsole.providers.dialects.anthropic import ENDINGS, read_usage
from nerfconsole.providers.reply_builder import ReplyBuilder
from nerfconsole.providers.served import credit_models
from nerfconsole.providers.wire import Json, as_json, count, last_object, string, table, without
from nerfconsole.records import Ending, Model

_HERMETIC_ARGUMENTS = shlex.split(
    """--tools '' --strict-mcp-config --mcp-config '{"mcpServers":{}}'"""
    " --disable-slash-commands --setting-sources project"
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
    def invocation(cls, model: Model, request: Request, folder: Path) -> Invocation:
        call = Invocation(["-p", "--model", model.model_id], program.transcript(request))
        if request.settings.effort:
            call.arguments += ["--effort", request.settings.effort]
        call.arguments += ["--output-format", "json", "--no-session-persistence"]
        system, flag = request.settings.system, "--append-system-prompt"
        if model.hermetic:
            system, flag = system or program.PLAIN_PROMPT, "--system-prompt"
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

    def read(self, output: Output, request: Request) -> ReplyBuilder:
        result = last_object(output.stdout)
        reply = ReplyBuilder(text=[string(result.get("result")) or ""], ending=_ending(result))
        reply.stop_reason = string(result.get("stop_reason"))
        read_usage(reply, table(result.get("usage")))
        reply.request_id = result.get("uuid") or result.get("session_id")
        reply.raw = without(result, "result")
        if "ANTHROPIC_API_KEY" in self.environment():  # or else it is only a notional price
            reply.cost_usd = result.get("total_cost_usd")
        used = table(result.get("modelUsage"))
        outputs = {name: count(table(used[name]).get("outputTokens")) for name in used}
        reply.served_model, substituted = credit_models(self.model, outputs)
        if substituted:
            reply.ending = Ending.OTHER_MODEL
        elif self.model.hermetic and reply.ending is Ending.ANSWER:
            self._check_clean(reply, result, request)
        return reply

    def _check_clean(self, reply: ReplyBuilder, result: Json, request: Request) -> None:
        if result.get("num_turns", 1) != 1:
            reply.ending, reply.stop_reason = Ending.FAILED, "claude took more than one turn"
            return
        prompt = program.transcript(request) + (request.settings.system or "")
        if (reply.input_tokens or 0) > len(prompt.encode()) + _MOST_ADDED_TOKENS:
            raise Fault(
                FaultKind.ITEM,
                f"claude sent {reply.input_tokens:,} input tokens, far more than the question: "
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
        return text == program.PLAIN_PROMPT
    return len(text) <= _LONGEST_ARGUMENT and "\0" not in text
