"""`gemini -p`, for a Code Assist licence or a Gemini API key."""

import os
import re
import tempfile
from pathlib import Path

from msgspec.structs import replace

from nerfconsole.providers.base import Request
from nerfconsole.providers.cli_tools import program
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import CliProvider, Invocation, ProgramError
from nerfconsole.providers.reply_builder import ReplyBuilder
from nerfconsole.providers.served import credit_models
from nerfconsole.providers.wire import (
    Json,
    as_json,
    count,
    last_object,
    parse,
    string,
    table,
    total,
    without,
)
from nerfconsole.records import Ending, Model

_HERMETIC_SETTINGS = {
    "tools": {"core": []},
    "mcp": {"allowed": ["none"]},
    "context": {"fileName": "NO_CONTEXT_FILE.md"},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "general": {"enableAutoUpdate": False},
}
_LOGIN_FILES = (".env", "oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_EVENT = re.compile(rb'^  "attributes": (\{$.*?^  \})', re.MULTILINE | re.DOTALL)
_ENDINGS = {"length": Ending.TRUNCATED, "content_filter": Ending.REFUSED}
_EXIT_STATUSES = {41: 401, 42: 400, 53: 400}  # sign-in, input and the turn limit


class GeminiCli(CliProvider):
    dropped = re.compile("GEMINI_")
    kept = ("GEMINI_API_KEY", "GEMINI_CLI_HOME", "GEMINI_FORCE_FILE_STORAGE")
    route = re.compile("GEMINI_(API_KEY_|DEFAULT_AUTH|CLI_CUSTOM_HEADERS|FORCE_ENCRYPTED)")

    @classmethod
    def invocation(cls, model: Model, request: Request, folder: Path) -> Invocation:
        # The text of -p is added to what comes on stdin.
        arguments = ["-p", "", "--model", model.model_id, "--output-format", "json", "--skip-trust"]
        call, system = Invocation(arguments, program.transcript(request)), request.settings.system
        if model.hermetic:
            call.arguments += ["-e", "none"]
            settings = call.attach(folder, ".json", as_json(_HERMETIC_SETTINGS))
            call.variables = {
                "GEMINI_SYSTEM_MD": call.attach(folder, ".md", system or program.PLAIN_PROMPT),
                "GEMINI_CLI_SYSTEM_SETTINGS_PATH": settings,
            }
        elif system:
            call.stdin = f"{system}\n\n{call.stdin}"
        if call.stdin.startswith("/"):  # or it would be taken for a command, such as /init
            call.stdin = f" {call.stdin}"
        return call

    async def isolate(self, invocation: Invocation, request: Request) -> None:
        if request.adaptations.isolation == "folder":
            # It skips a system settings file that root does not own, but reads a trusted folder's.
            invocation.folder = self.home.folder("cli/gemini")
            settings_file = invocation.folder / ".gemini/settings.json"
            invocation.files[str(settings_file)] = as_json(_HERMETIC_SETTINGS)
            invocation.variables["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
            return
        # No setting keeps out its home's GEMINI.md, so it gets a home with the login alone.
        theirs = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini").absolute()
        ours = self.home.folder("cli/gemini-home/.gemini")
        for name in _LOGIN_FILES:
            program.link(ours / name, theirs / name)
        own = program.user_settings(theirs / "settings.json")
        settings = _HERMETIC_SETTINGS | {
            "general": {"enableAutoUpdate": False, "maxAttempts": 1},
            "security": {"auth": table(table(own.get("security")).get("auth"))},
            "privacy": table(own.get("privacy")),
        }
        program.link(
            ours / "settings.json", Path(invocation.attach(ours, ".json", as_json(settings)))
        )
        invocation.variables["GEMINI_CLI_HOME"] = str(ours.parent)

    async def converse(self, invocation: Invocation, seconds: float) -> Output:
        """Only its telemetry, sent to a file of ours, says why the model stopped."""
        with tempfile.TemporaryDirectory(dir=self.home.folder("cli")) as folder:
            (file := Path(folder, "telemetry")).touch()
            invocation.variables |= {
                "GEMINI_TELEMETRY_ENABLED": "true",
                "GEMINI_TELEMETRY_TARGET": "local",
                "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
                "GEMINI_TELEMETRY_OUTFILE": str(file),
            }
            output = await self.run(invocation, seconds)
            events = [table(parse(event)) for event in _EVENT.findall(file.read_bytes())]
        session = last_object(output.stdout or output.stderr).get("session_id")
        for chat in (self.home.path / "cli/gemini-home").glob(".gemini/tmp/*/chats/session-*"):
            if chat.stem.endswith(str(session)[:8]):
                chat.unlink()
        kinds = ("gemini_cli.api_response", "gemini_cli.api_error")
        return replace(output, telemetry=tuple(e for e in events if e.get("event.name") in kinds))

    def read(self, output: Output, request: Request) -> ReplyBuilder:
        result = last_object(output.stdout)
        text, reason = result.get("response"), _stop_reason(output)
        failed = output.status or (result.get("error") and reason not in _ENDINGS)
        if failed or not isinstance(text, str):
            error = table(result.get("error") or last_object(output.stderr).get("error"))
            code = count(error.get("code")) or 0
            status = code if 400 <= code < 600 else _EXIT_STATUSES.get(output.status)
            is_cut = error.get("type") == "INVALID_STREAM" or error.get("message") == "terminated"
            raise ProgramError(string(error.get("message")) or "", 503 if is_cut else status)
        stats = table(result.get("stats"))
        used = table(stats.get("models"))
        calls = count(table(stats.get("tools")).get("totalCalls"))
        begun = [e for e in _main_requests(output) if (count(e.get("status_code")) or 0) < 400]
        if len(begun) > 1 and not calls and reason not in _ENDINGS:
            raise ProgramError("it asked again after a broken reply, and joined the two", 503)
        tokens = {name: table(table(entry).get("tokens")) for name, entry in used.items()}
        outputs = {name: count(entry.get("candidates")) for name, entry in tokens.items()}
        served, substituted = credit_models(self.model, outputs)
        counts = {name: count(value) for name, value in tokens.get(served or "", {}).items()}
        reply = ReplyBuilder(
            text=[text],
            input_tokens=counts.get("prompt"),
            cached_tokens=counts.get("cached"),
            output_tokens=total(counts.get("candidates"), counts.get("thoughts")),
            reasoning_tokens=counts.get("thoughts"),
            stop_reason=reason,
            served_model=served,
            request_id=result.get("session_id"),
            raw=without(result, "response"),
        )
        if substituted:
            reply.ending = Ending.OTHER_MODEL
        elif self.model.hermetic and calls:
            reply.ending, reply.stop_reason = Ending.FAILED, "gemini used a tool"
        elif reason in _ENDINGS:
            reply.ending = _ENDINGS[reason]
        elif not text.strip():
            reply.ending, reply.stop_reason = Ending.FAILED, "gemini wrote no message"
        return reply


def _main_requests(output: Output) -> list[Json]:
    return [event for event in output.telemetry if event.get("role") == "main"]


def _stop_reason(output: Output) -> str | None:
    """It gives one for each chunk, and the last is the true one."""
    replies = reversed(_main_requests(output))
    reasons = next((e["finish_reasons"] for e in replies if e.get("finish_reasons")), None)
    return string(reasons[-1]) if isinstance(reasons, list) else None
