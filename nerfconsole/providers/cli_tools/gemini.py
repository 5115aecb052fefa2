"""`gemini -p`, for a Google account."""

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
from nerfconsole.providers.served import credit_models
from nerfconsole.providers.wire import as_json, count, last_object, string, table, total, without
from nerfconsole.records import Ending, Item, Model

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
    def invocation(cls, model: Model, item: Item, folder: Path) -> Invocation:
        # The text of -p is added to what comes on stdin.
        arguments = ["-p", "", "--model", model.model_id, "--output-format", "json", "--skip-trust"]
        call, system = Invocation(arguments, transcript(item)), system_prompt(model, item)
        if model.hermetic:
            call.arguments += ["-e", "none"]
            settings = call.attach(folder, ".json", as_json(_HERMETIC_SETTINGS))
            call.variables = {
                "GEMINI_SYSTEM_MD": call.attach(folder, ".md", system or PLAIN_PROMPT),
                "GEMINI_CLI_SYSTEM_SETTINGS_PATH": settings,
            }
        elif system:
            call.stdin = f"{system}\n\n{call.stdin}"
        return call

    def read(self, output: Output, item: Item) -> Draft:
        result = last_object(output.stdout)
        text = result.get("response")
        if result.get("error") or output.status or not isinstance(text, str):
            error = table(result.get("error") or last_object(output.stderr).get("error"))
            code = count(error.get("code")) or 0
            status = code if 400 <= code < 600 else _EXIT_STATUSES.get(output.status)
            raise ProgramError(string(error.get("message")) or "", status)
        stats = table(result.get("stats"))
        used = table(stats.get("models"))
        tokens = {name: table(table(each).get("tokens")) for name, each in used.items()}
        outputs = {name: count(each.get("candidates")) for name, each in tokens.items()}
        served, substituted = credit_models(self.model, outputs)
        counts = {name: count(value) for name, value in tokens.get(served or "", {}).items()}
        draft = Draft(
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
            draft.ending = Ending.OTHER_MODEL
        elif self.model.hermetic and count(table(stats.get("tools")).get("totalCalls")):
            draft.ending, draft.stop_reason = Ending.FAILED, "gemini used a tool"
        elif not text.strip():  # with no stop reason, a block and a cap look alike
            draft.ending, draft.stop_reason = Ending.FAILED, "gemini wrote no message"
        return draft
