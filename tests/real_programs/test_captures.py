"""Replays what the real CLIs printed. `python -m tests.real_programs` makes the captures."""

import json
from unittest.mock import AsyncMock

import pytest

from nerfconsole.providers.cli_tools.process import Output
from nerfconsole.providers.registry import adapter_of
from tests.real_programs.cases import CASES, model, verify
from tests.real_programs.user import CAPTURES


@pytest.mark.parametrize("name", CASES)
async def test_what_a_real_cli_printed_is_understood(monkeypatch, name):
    capture = json.loads((CAPTURES / f"{name}.json").read_text(encoding="utf-8"))
    printed = ("\n".join(capture[stream]).encode() for stream in ("stdout", "stderr"))
    output = Output(capture["status"], *printed, tuple(capture["telemetry"]))
    adapter = adapter_of(model(name.partition("-")[0]))
    for method in ("_check_version", "isolate", "converse"):
        monkeypatch.setattr(adapter, method, AsyncMock(return_value=output))
    await verify(name)
