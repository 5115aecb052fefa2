"""A line for a POSIX shell that asks one item exactly as a run does. It holds no key."""

import json
import shlex
from pathlib import Path

from nerfconsole.providers.base import Request
from nerfconsole.providers.cli_tools.program import Invocation
from nerfconsole.providers.http.client import HttpProvider
from nerfconsole.providers.keys import key_variable, needs_key
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.providers.registry import adapter_of
from nerfconsole.providers.wire import as_json
from nerfconsole.records import Item, Model
from nerfconsole.runner.requests import RequestBuilder


def reproduce(model: Model, item: Item) -> str:
    preset = preset_of(model.provider)
    if preset.kind is Kind.SIMULATED:
        return "# A simulated model: there is no request to repeat."
    request = RequestBuilder(model).request(item)
    if preset.kind is Kind.CLI:
        return _cli_line(preset.title, adapter_of(model).invocation(model, request, Path()))
    variable = f"${key_variable(model)}" if needs_key(model) else None
    return _curl_line(adapter_of(model)(model, variable), request)


def _curl_line(provider: HttpProvider, request: Request) -> str:
    body = as_json(provider.body(request))
    if not body.isprintable():
        body = json.dumps(provider.body(request), separators=(",", ":"))
    headers = {"Content-Type": "application/json"} | provider.headers()
    flags = " ".join(f'-H "{name}: {value}"' for name, value in headers.items())  # $KEY expands
    url = shlex.quote(provider.base_url + provider.route())
    return f"curl -sN {url} {flags} -d {shlex.quote(body)}"


def _cli_line(program: str, call: Invocation) -> str:
    def printed(text: str) -> str:
        return f"printf %s {shlex.quote(text)}"

    files = [f"{printed(text)} > {path} &&" for path, text in call.files.items()]
    variables = [f"{name}={shlex.quote(value)}" for name, value in call.variables.items()]
    command = shlex.join([program, *call.arguments])
    return " ".join((*files, printed(call.stdin), "|", *variables, command))
