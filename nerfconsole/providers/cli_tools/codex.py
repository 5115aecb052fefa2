"""`codex exec`, for a ChatGPT subscription."""

import os
import re
import shlex
import tomllib
from pathlib import Path

from nerfconsole.providers.base import Request, fatal
from nerfconsole.providers.cli_tools import program
from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.cli_tools.program import CliProvider, Invocation, ProgramError
from nerfconsole.providers.redaction import remember
from nerfconsole.providers.reply_builder import ReplyBuilder
from nerfconsole.providers.wire import Json, as_json, count, parse, string, table, tables, without
from nerfconsole.records import Ending, Model

# Read-only even when run as configured: nobody is there to watch what a model does.
_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_HERMETIC_ARGUMENTS = shlex.split(
    "--ignore-user-config --ignore-rules -c web_search=disabled -c project_doc_max_bytes=0"
    " -c features.shell_tool=false"
)
_UNWANTED_FEATURES = [
    "apps",
    "goals",
    "hooks",
    "image_generation",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "sleep_tool",
    "view_image",
]
_PLAIN_SETTINGS = (
    "approval_policy=never",
    "agents.enabled=false",
    "check_for_update_on_startup=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "skills.bundled.enabled=false",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    *(f"features.{name}=false" for name in _UNWANTED_FEATURES),
)
# Its catalogue of models gives them tools that no setting takes away, and that leave no event.
_NO_TOOLS: Json = {
    "tool_mode": "direct",
    "experimental_supported_tools": [],
    "apply_patch_tool_type": None,
    "supports_search_tool": False,
    "multi_agent_version": None,
}
_ROUTE_SETTINGS = [
    "analytics",
    "chatgpt_base_url",
    "cli_auth_credentials_store",
    "feedback",
    "forced_chatgpt_workspace_id",
    "forced_login_method",
    "model_provider",
    "openai_base_url",
]
_SKILL_MENTION = re.compile(r"\$([A-Za-z][\w:-]{0,63})", re.ASCII)
_INCOMPLETE = {"max_output_tokens": Ending.TRUNCATED, "content_filter": Ending.REFUSED}
_TOOL_USE = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_REROUTED = re.compile(r"model rerouted:(?:.*?-> *([^\s(]+))?")


class CodexCli(CliProvider):
    dropped = re.compile("OPENAI_|CODEX_")
    kept = ("CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE")
    route = re.compile("OPENAI_")
    _catalogue: str | None = None

    @classmethod
    def invocation(cls, model: Model, request: Request, folder: Path) -> Invocation:
        call = Invocation([*_ARGUMENTS, "--model", model.model_id], program.transcript(request))
        system = request.settings.system
        if request.settings.effort:
            call.arguments += ["-c", f"model_reasoning_effort={request.settings.effort}"]
        if model.hermetic:
            path = call.attach(folder, ".md", system or program.PLAIN_PROMPT)
            call.arguments += [*_HERMETIC_ARGUMENTS, "-c", f"model_instructions_file={path}"]
            if request.adaptations.isolation == "full":
                call.arguments += _overrides(*_PLAIN_SETTINGS, *_without_skills(call.stdin))
        elif system:
            call.stdin = f"{system}\n\n{call.stdin}"
        call.arguments.append("-")
        return call

    async def isolate(self, invocation: Invocation, request: Request) -> None:
        theirs = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()
        route: Json = {}
        if request.adaptations.isolation == "full":
            route = _route(theirs / "config.toml", invocation.secrets)
            if catalogue := await self._catalogue_without_tools():
                route["model_catalog_json"] = invocation.attach(
                    self.home.folder("cli"), ".json", catalogue
                )
            invocation.arguments[-1:-1] = _overrides(*(f"{n}={_toml(v)}" for n, v in route.items()))
        # No flag keeps out its home's AGENTS.md, so it gets a home with the login alone.
        files = (theirs / name for name in ("AGENTS.override.md", "AGENTS.md"))
        instructions = next((f for f in files if f.is_file() and f.stat().st_size), None)
        if instructions is None:
            return
        ours = self.home.folder("cli/codex-home")
        program.link(login := ours / "auth.json", theirs / login.name)
        keyed = {"CODEX_API_KEY", "CODEX_ACCESS_TOKEN"} & os.environ.keys()
        if not (login.exists() or keyed or "model_providers" in route):
            cause = f"codex would read {instructions}, and has no auth.json to use without it."
            raise fatal(cause, "Move that file, set CODEX_API_KEY, or add it with --as-configured.")
        invocation.variables["CODEX_HOME"] = str(ours)

    async def _catalogue_without_tools(self) -> str:
        """Empty for a version from before the catalogue."""
        if self._catalogue is None:
            listing = Invocation(["debug", "models", "--bundled"], "")
            bundled = table(parse((await self.run(listing, program.LOOKUP_SECONDS)).stdout))
            models = [model | _NO_TOOLS for model in tables(bundled.get("models"))]
            self._catalogue = as_json(bundled | {"models": models}) if models else ""
        return self._catalogue

    def read(self, output: Output, request: Request) -> ReplyBuilder:
        events = program.json_lines(output.stdout)
        latest = {string(event.get("type")): event for event in events}
        if "turn.failed" in latest or "turn.completed" not in latest:
            # An `error` event alone may be just a notice of reconnecting.
            error = table(latest.get("turn.failed", {}).get("error")) or latest.get("error", {})
            said = string(error.get("message")) or ""
            reason = said.partition("Incomplete response returned, reason: ")[2]
            if reason in _INCOMPLETE:
                return ReplyBuilder(ending=_INCOMPLETE[reason], stop_reason=reason)
            raise ProgramError(said)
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


def _overrides(*settings: str) -> list[str]:
    return [argument for setting in settings for argument in ("-c", setting)]


def _without_skills(question: str) -> list[str]:
    """`$total` in a question would pull in the user's skill of that name."""
    names = sorted(set(_SKILL_MENTION.findall(question)))
    skills = [{"name": name, "enabled": False} for name in names]
    return [f"skills.config={_toml(skills)}"] if skills else []


def _route(file: Path, secrets: dict[str, str]) -> Json:
    """The user's gateway, login and opt-outs. Keys go into `secrets`, as anyone sees arguments."""
    try:
        config = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise program.unreadable(file) from None
    config |= table(table(config.get("profiles")).get(str(config.get("profile"))))
    route = {name: config[name] for name in _ROUTE_SETTINGS if name in config}
    name = str(route.get("model_provider"))
    if provider := table(table(config.get("model_providers")).get(name)):
        if token := string(provider.pop("experimental_bearer_token", None)):
            provider["env_key"] = "NERFCONSOLE_CODEX_TOKEN"
            secrets[provider["env_key"]] = remember(token)
        headers = provider["env_http_headers"] = table(provider.get("env_http_headers"))
        for number, (header, value) in enumerate(table(provider.pop("http_headers", None)).items()):
            headers[header] = f"NERFCONSOLE_CODEX_HEADER_{number}"
            secrets[headers[header]] = str(value)
        named = (provider.get("env_key"), *headers.values())
        secrets |= {own: os.environ[own] for own in map(str, named) if own in os.environ}
        remember(secrets.get(str(provider.get("env_key")), ""))
        route["model_providers"] = {name: provider}
    return route


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(n)}={_toml(v)}" for n, v in value.items()) + "}"
    return f"[{','.join(map(_toml, value))}]" if isinstance(value, list) else as_json(value)
