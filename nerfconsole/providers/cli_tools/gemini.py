"""`gemini -p`, for a Code Assist licence or a Gemini API key."""

import re
from pathlib import Path

from nerfconsole.providers.base import Request
from nerfconsole.providers.cli_tools import program
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import CliProvider, Invocation, ProgramError
from nerfconsole.providers.reply_builder import ReplyBuilder
from nerfconsole.providers.served import credit_models
from nerfconsole.providers.wire import as_json, count, last_object, string, table, total, without
from nerfconsole.records import Ending, Model

# Laid over the user's settings. Moving its home folder would be cleaner, but would lose the login.
_HERMETIC_SETTINGS = {
    "tools": {"core": []},
    "mcp": {"allowed": ["none"]},
    "context": {"fileName": "NO_CONTEXT_FILE.md"},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "general": {"enableAutoUpdate": False},
}
_EXIT_STATUSES = {41: 401, 42: 400, 53: 400}  # sign-in, input and the turn limit


class GeminiCli(CliProvider):
    dropped = re.compile("GEMINI_")
    kept = ("GEMINI_API_KEY", "GEMINI_CLI_HOME", "GEMINI_FORCE_FILE_STORAGE")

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
        return call

    def isolate(self, invocation: Invocation) -> None:
        # It skips a system settings file that root does not own, but reads a trusted folder's.
        invocation.folder = self.home.folder("cli/gemini")
        invocation.files[str(invocation.folder / ".gemini/settings.json")] = as_json(
            _HERMETIC_SETTINGS
        )
        invocation.variables["GEMINI_CLI_TRUST_WORKSPACE"] = "true"

    def read(self, output: Output, request: Request) -> ReplyBuilder:
        result = last_object(output.stdout)
        text = result.get("response")
        if result.get("error") or output.status or not isinstance(text, str):
            error = table(result.get("error") or last_object(output.stderr).get("error"))
            code = count(error.get("code")) or 0
            status = code if 400 <= code < 600 else _EXIT_STATUSES.get(output.status)
            raise ProgramError(string(error.get("message")) or "", status)
        stats = table(result.get("stats"))
        used = table(stats.get("models"))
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
            served_model=served,
            request_id=result.get("session_id"),
            raw=without(result, "response"),
        )
        if substituted:
            reply.ending = Ending.OTHER_MODEL
        elif self.model.hermetic and count(table(stats.get("tools")).get("totalCalls")):
            reply.ending, reply.stop_reason = Ending.FAILED, "gemini used a tool"
        elif not text.strip():  # with no stop reason, a block and a cap look alike
            reply.ending, reply.stop_reason = Ending.FAILED, "gemini wrote no message"
        return reply
