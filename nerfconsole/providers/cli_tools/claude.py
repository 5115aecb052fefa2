"""`claude -p`, for a Claude subscription."""

import os
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

from nerfconsole.providers.base import Fault, Request, fatal
from nerfconsole.providers.cli_tools import program
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import CliProvider, Invocation, ProgramError
from nerfconsole.providers.complaints import quoted
from nerfconsole.providers.dialects.anthropic import ENDINGS, read_usage
from nerfconsole.providers.reply_builder import ReplyBuilder
from nerfconsole.providers.served import credit_models
from nerfconsole.providers.wire import (
    Json,
    as_json,
    count,
    last_object,
    string,
    table,
    tables,
    without,
)
from nerfconsole.records import Ending, FaultKind, Model

_ARGUMENTS = shlex.split(
    "--input-format stream-json --output-format stream-json --verbose --no-session-persistence"
)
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
_LOGIN_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_COMMAND_OR_FILE = re.compile(r"\A\s*/|(?<!\S)@\S")
_RESUMING = "Output token limit hit"  # how its request to go on after the cap begins
_MOST_ADDED_TOKENS = 1_500  # a clean call adds about 500; leaked configuration adds thousands
_LONGEST_ARGUMENT = 20_000


class ClaudeCli(CliProvider):
    dropped = re.compile(r"(CLAUDECODE|CLAUDE_EFFORT|MAX_THINKING_TOKENS)$|ANTHROPIC_|CLAUDE_CODE_")
    kept = ("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_GIT_BASH_PATH")
    route = re.compile(
        r"ANTHROPIC_(?!MODEL$|BETAS$)|CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY|ANTHROPIC)"
        r"|SKIP_\w+_AUTH|OAUTH_|CLIENT_(CERT|KEY)|CERT_STORE|PROXY_|API_KEY_|MAX_RETRIES"
        r"|DISABLE_(NONESSENTIAL_TRAFFIC|EXPERIMENTAL_BETAS))"
        r"|AWS_|CLOUD_ML_|GOOGLE_|VERTEX_|(?i:(https?|no)_proxy)$|NODE_EXTRA_CA_CERTS"
        r"|DISABLE_(TELEMETRY|ERROR_REPORTING)|DO_NOT_TRACK"
    )

    @classmethod
    def invocation(cls, model: Model, request: Request, folder: Path) -> Invocation:
        call = Invocation(["-p", "--model", model.model_id], _input(model, request))
        if request.settings.effort:
            call.arguments += ["--effort", request.settings.effort]
        call.arguments += _ARGUMENTS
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

    async def isolate(self, invocation: Invocation, request: Request) -> None:
        theirs = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        settings = program.user_settings(theirs / "settings.json")
        variables = table(settings.get("env")).items()
        invocation.secrets |= {n: str(value) for n, value in variables if self.route.match(n)}
        if login := {name: settings[name] for name in _LOGIN_SETTINGS if name in settings}:
            file = invocation.attach(self.home.folder("cli"), ".json", as_json(login))
            invocation.arguments += ["--settings", file]

    def read(self, output: Output, request: Request) -> ReplyBuilder:
        events, result = program.json_lines(output.stdout), last_object(output.stdout)
        result = next((e for e in reversed(events) if e.get("type") == "result"), result)
        pieces = _pieces_before_caps(events)
        text = "".join([*pieces, string(result.get("result")) or ""])
        reply = ReplyBuilder(text=[text], ending=_ending(result))
        reply.stop_reason = string(result.get("stop_reason"))
        if pieces and (self.model.hermetic or reply.ending is Ending.TRUNCATED):
            reply.text, reply.ending, reply.stop_reason = pieces[:1], Ending.TRUNCATED, "max_tokens"
        read_usage(reply, table(result.get("usage")))
        reply.request_id = result.get("uuid") or result.get("session_id")
        reply.raw = without(result, "result")
        if any(event.get("apiKeySource", "none") != "none" for event in events):
            reply.cost_usd = result.get("total_cost_usd")  # or else it is only a notional price
        if not request.adaptations.no_effort_check:
            _check_effort(events, request)
        reply.served_model, substituted = credit_models(self.model, _authors(events, result))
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


def _input(model: Model, request: Request) -> str:
    question = program.transcript(request)
    message: Json = {"type": "user", "message": {"role": "user", "content": question}}
    # Without this, it runs a question that begins with / and attaches the files that @ names.
    if (model.hermetic and request.adaptations.isolation == "full") or _COMMAND_OR_FILE.search(
        question
    ):
        message["client_composed"] = True
    query = {"type": "control_request", "request_id": "1", "request": {"subtype": "get_settings"}}
    lines = [query, message] if request.settings.effort else [message]
    return "".join(f"{as_json(line)}\n" for line in lines)


def _pieces_before_caps(events: list[Json]) -> list[str]:
    """At the output cap it asks the model to go on, and its result is the last piece alone."""
    pieces: list[str] = []
    written = ""
    for event in events:
        if event.get("parent_tool_use_id"):
            continue
        blocks = tables(table(event.get("message")).get("content"))
        text = "".join(string(block.get("text")) or "" for block in blocks)
        if event.get("type") == "assistant":
            written += text
        elif event.get("type") == "user":
            pieces = [*pieces, written] if text.startswith(_RESUMING) else []
            written = ""
    return pieces


def _authors(events: list[Json], result: Json) -> dict[str, int | None]:
    """How much each model wrote. The result's own list names only those that were asked."""
    own = (e for e in events if e.get("type") == "assistant" and not e.get("parent_tool_use_id"))
    names = Counter(string(table(event.get("message")).get("model")) for event in own)
    if authors := {name: n for name, n in names.items() if name and name != "<synthetic>"}:
        return {**authors}
    used = table(result.get("modelUsage"))
    return {name: count(table(used[name]).get("outputTokens")) for name in used}


def _check_effort(events: list[Json], request: Request) -> None:
    """Where the model lacks an effort, it sends a lower one, or none, without a word."""
    answers = (table(table(event.get("response")).get("response")) for event in events)
    applied = next((table(answer["applied"]) for answer in answers if "applied" in answer), {})
    wanted = request.settings.effort
    if (sent := applied.get("effort", wanted)) != wanted:
        used = f"{quoted(str(sent))} effort" if sent else "no effort"
        step = "Change or remove effort in config.toml."
        raise fatal(f"claude asks this model with {used}, and not with {wanted}.", step)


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
