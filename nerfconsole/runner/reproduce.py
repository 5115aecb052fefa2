"""A line for a POSIX shell that asks one item exactly as a run does. It holds no key."""

import json
import re
import shlex
from pathlib import Path

from nerfconsole.providers.base import Request
from nerfconsole.providers.cli_tools.program import Invocation
from nerfconsole.providers.http.client import HttpProvider
from nerfconsole.providers.keys import key_variable
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.providers.registry import adapter_of
from nerfconsole.providers.wire import as_json
from nerfconsole.records import Adaptations, Item, Model
from nerfconsole.runner.requests import RequestBuilder


def reproduce(model: Model, item: Item, adaptations: Adaptations | None = None) -> str:
    preset = preset_of(model.provider)
    if preset.kind is Kind.SIMULATED:
        return "# A simulated model: there is no request to repeat."
    request = RequestBuilder(model, adaptations).request(item)
    if preset.kind is Kind.CLI:
        return _cli_line(preset.title, adapter_of(model).invocation(model, request, Path()))
    keyed = model.key_env or preset.kind is Kind.HOSTED
    key = f"${key_variable(model)}" if keyed else None
    return _curl_line(adapter_of(model)(model, key, {}), request)


def _curl_line(provider: HttpProvider, request: Request) -> str:
    url, fields = provider.encode(request)
    body = as_json(fields)
    if not body.isprintable():
        body = json.dumps(fields, separators=(",", ":"))
    headers = {"Content-Type": "application/json"} | provider.headers()
    headers |= provider.model.headers or {}
    distinct = {name.lower(): f"{name}: {value}" for name, value in headers.items()}
    flags = " ".join(f"-H {_expanding(header)}" for header in distinct.values())
    return f"curl -sN {shlex.quote(url)} {flags} -d {shlex.quote(body)}"


def _expanding(header: str) -> str:
    """Quoted so that the shell fills in the variables that hold keys, and does nothing else."""
    escaped = re.sub(r'\$\$|[\\"`]', lambda match: "\\" + match[0][0], header)
    return '"' + escaped.replace("!", "\"'!'\"") + '"'


def _cli_line(program: str, call: Invocation) -> str:
    def printed(text: str) -> str:
        escaped = text.replace("\\", "\\\\").replace("\n", "\\n")  # so that it stays one line
        return f"printf %b {shlex.quote(escaped)}"

    files = [f"{printed(text)} > {path} &&" for path, text in call.files.items()]
    variables = [f"{name}={shlex.quote(value)}" for name, value in call.variables.items()]
    command = shlex.join([program, *call.arguments])
    return " ".join((*files, printed(call.stdin), "|", *variables, command))
