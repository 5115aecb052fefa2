"""Every provider by name: where it lives, which key it reads and which settings it can take."""

import difflib
import re
from enum import Enum, auto
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from nerfconsole.errors import InputError
from nerfconsole.records import Model


class Kind(Enum):
    HOSTED = auto()  # a vendor's API, which needs a key
    SERVER = auto()  # the user's own server, where a key is optional
    CLI = auto()
    SIMULATED = auto()


EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_GATEWAY_SETTINGS = frozenset({"base_url", "key_env", "headers", "extra_body", "stream"})
_SERVER_SETTINGS = _GATEWAY_SETTINGS | {"temperature", "top_p", "max_tokens"}
_CLI_SETTINGS = frozenset({"pin", "hermetic"})


class Preset(Struct, frozen=True):
    title: str
    adapter: str  # "module.Class" in dialects/ or cli_tools/ and imported on use
    base_url: str | None = None
    key_env: str | None = None
    kind: Kind = Kind.HOSTED
    url_form: str | None = None  # what to give as --base-url, when there is no default
    settings: frozenset[str] = _SERVER_SETTINGS  # those it takes, of the ones that some lack
    efforts: tuple[str, ...] = EFFORTS
    least_budget: int | None = None  # effort may be a number of thinking tokens, from this up
    least_cap: int = 1  # the smallest output cap that it accepts
    tools: bool = True
    logprobs: bool = True
    prices: str | None = None  # its id in genai-prices


def _cli(title: str, adapter: str, efforts: tuple[str, ...]) -> Preset:
    preset = Preset(title, adapter, kind=Kind.CLI, settings=_CLI_SETTINGS, efforts=efforts)
    return msgspec.structs.replace(preset, tools=False, logprobs=False)


# fmt: off
PRESETS = {
    "openai": Preset(
        "OpenAI", "vendors.OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY",
        prices="openai"),
    "openai-responses": Preset(
        "OpenAI", "responses.Responses", "https://api.openai.com/v1", "OPENAI_API_KEY",
        least_cap=16, prices="openai"),
    "anthropic": Preset(
        "Anthropic", "anthropic.Anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY",
        settings=_SERVER_SETTINGS - {"temperature", "top_p"},
        efforts=("none", "adaptive", *EFFORTS[2:]), least_budget=1024,
        logprobs=False, prices="anthropic"),
    "gemini": Preset(
        "Gemini", "gemini.Gemini", "https://generativelanguage.googleapis.com/v1beta",
        "GEMINI_API_KEY", efforts=("adaptive", *EFFORTS[:-1]), least_budget=1, prices="google"),
    "openrouter": Preset(
        "OpenRouter", "vendors.OpenRouter", "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY", settings=_SERVER_SETTINGS | {"host"}, prices="openrouter"),
    "xai": Preset("xAI", "vendors.XAI", "https://api.x.ai/v1", "XAI_API_KEY", prices="x-ai"),
    "deepseek": Preset(
        "DeepSeek", "vendors.DeepSeek", "https://api.deepseek.com", "DEEPSEEK_API_KEY",
        prices="deepseek"),
    "mistral": Preset(
        "Mistral", "vendors.Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY",
        logprobs=False, prices="mistral"),
    "groq": Preset(
        "Groq", "vendors.OpenAI", "https://api.groq.com/openai/v1", "GROQ_API_KEY",
        logprobs=False, prices="groq"),
    "together": Preset(
        "Together", "vendors.Together", "https://api.together.ai/v1", "TOGETHER_API_KEY",
        prices="together"),
    "fireworks": Preset(
        "Fireworks", "vendors.Fireworks", "https://api.fireworks.ai/inference/v1",
        "FIREWORKS_API_KEY", prices="fireworks"),
    "azure": Preset(
        "Azure OpenAI", "vendors.OpenAI", None, "AZURE_OPENAI_API_KEY",
        url_form="https://RESOURCE.openai.azure.com/openai/v1", prices="azure"),
    "bedrock": Preset(
        "Bedrock", "vendors.OpenAI", None, "AWS_BEARER_TOKEN_BEDROCK",
        url_form="https://bedrock-mantle.REGION.api.aws/openai/v1", logprobs=False, prices="aws"),
    "openai-compatible": Preset(
        "The server", "chat.ChatCompletions", None, "OPENAI_COMPATIBLE_API_KEY", Kind.SERVER,
        url_form="http://127.0.0.1:8080/v1", settings=_SERVER_SETTINGS | {"host"}),
    "ollama": Preset(
        "Ollama", "vendors.Ollama", "http://localhost:11434/v1", None, Kind.SERVER),
    "llamacpp": Preset(
        "llama.cpp", "vendors.LlamaCpp", "http://localhost:9931/v1", "LLAMA_API_KEY", Kind.SERVER),
    "vllm": Preset(
        "vLLM", "chat.ChatCompletions", "http://localhost:8000/v1", "VLLM_API_KEY", Kind.SERVER),
    "lmstudio": Preset(
        "LM Studio", "chat.ChatCompletions", "http://localhost:1234/v1", None, Kind.SERVER),
    "claude-cli": _cli("claude", "claude.ClaudeCli", EFFORTS[2:]),
    "codex-cli": _cli("codex", "codex.CodexCli", EFFORTS),
    "gemini-cli": _cli("gemini", "gemini.GeminiCli", ()),
    "simulated": Preset(
        "The simulator", "simulated.Simulator", kind=Kind.SIMULATED,
        settings=frozenset({"temperature", "max_tokens"})),
}
# fmt: on

_LOCAL_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def preset_of(provider: str) -> Preset:
    if provider in PRESETS:
        return PRESETS[provider]
    close = difflib.get_close_matches(provider.lower(), PRESETS, n=1)
    step = f"Did you mean '{close[0]}'?" if close else f"Providers: {', '.join(PRESETS)}."
    raise InputError(f"No provider is named '{provider}'. {step}")


def check_model(model: Model) -> None:
    """Refuses a setting that the provider cannot take: dropping it would change the measurement."""
    preset = preset_of(model.provider)
    given = msgspec.to_builtins(model)  # leaves out what is at its default
    for setting in sorted((_SERVER_SETTINGS | _CLI_SETTINGS | {"host"}) - preset.settings):
        if setting in given:
            raise InputError(f"{model.provider} cannot take the setting {setting}. Leave it out.")
    if preset.url_form and not model.base_url:
        step = f"Give --base-url, such as {preset.url_form}."
        raise InputError(f"{model.provider} needs an address. {step}")
    if re.search("/(chat/completions|responses|messages)/*$", model.base_url or ""):
        raise InputError("The base URL names a route. End it at the version, such as /v1.")
    if not _is_model_id(model.model_id, preset):
        raise InputError("That is not a model id. Write it as the provider lists it.")
    if model.max_tokens is not None and model.max_tokens < preset.least_cap:
        raise InputError(f"{model.provider} needs max_tokens of {preset.least_cap} or more.")
    if model.effort is not None:
        _check_effort(model, preset)


def _is_model_id(model_id: str, preset: Preset) -> bool:
    if preset.kind is Kind.CLI:  # it becomes an argument, which on Windows cmd.exe reads
        return bool(re.fullmatch(r"\w[\w.:@/\[\]-]*", model_id))
    return model_id.isprintable() and model_id == model_id.strip()


def _check_effort(model: Model, preset: Preset) -> None:
    if not preset.efforts:
        raise InputError(f"{model.provider} cannot take the setting effort. Leave it out.")
    budget = thinking_budget(model.effort)
    if preset.least_budget is not None and budget is not None and budget >= preset.least_budget:
        if model.max_tokens is not None and budget >= model.max_tokens:
            raise InputError("The thinking budget leaves no room for a reply. Raise max_tokens.")
    elif model.effort not in preset.efforts:
        budgets = f", or a budget from {preset.least_budget} tokens" if preset.least_budget else ""
        raise InputError(
            f"{model.provider} has no effort '{model.effort}'."
            f" Choose from {', '.join(preset.efforts)}{budgets}."
        )


def thinking_budget(effort: str | None) -> int | None:
    """An effort that is given as a number of tokens."""
    return int(effort) if effort and re.fullmatch("[0-9]{1,7}", effort) else None


def endpoint(model: Model) -> str | None:
    url = model.base_url or preset_of(model.provider).base_url
    return url.rstrip("/") if url else None


def is_local(model: Model) -> bool:
    """Whether the endpoint is on this machine or its private network."""
    return _is_local_url(endpoint(model) or "")


@lru_cache(maxsize=256)
def _is_local_url(url: str) -> bool:
    host = urlsplit(url).hostname
    if host is None:
        return False
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_NAMES)


def default_concurrency(model: Model) -> int:
    kind = preset_of(model.provider).kind
    return 1 if kind is Kind.CLI or (kind is Kind.SERVER and is_local(model)) else 4


def is_free(model: Model) -> bool:
    """Whether asking costs neither money nor a subscription's quota."""
    kind = preset_of(model.provider).kind
    if model.price_input is not None:
        return not (model.price_input or model.price_output)
    if kind is not Kind.SERVER:
        return kind is Kind.SIMULATED
    if model.provider == "ollama" and model.model_id.endswith((":cloud", "-cloud")):
        return False  # the local server only passes these on
    # Any other server, even a keyless one on this machine, may be a gateway to a paid API.
    return model.provider != "openai-compatible" and is_local(model)


def speaks_chat(model: Model) -> bool:
    return preset_of(model.provider).adapter.startswith(("chat.", "vendors."))
