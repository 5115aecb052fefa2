"""Open prompts and conversations, on every screen that shows them."""

import json
import random
from asyncio import to_thread

import pytest

from tests.console.driving import console
from tests.panels.test_logged import asks, calling, whole_chat
from tests.runner.test_open_prompts import paragraph

pytestmark = pytest.mark.slow


def watch_through(path, before, after, server, home, ask):
    ask("panel", "add", path, "--name", "own")
    home.save_model(server.model(panel="own"))
    for server.respond in (before, after):
        ask("run", "--times", 3)


async def test_open_prompts_are_never_called_correct(server, home, ask, tmp_path):
    (path := tmp_path / "tickets.txt").write_text("".join(f"Ticket {n}\n" for n in range(8)))

    def polite(request):
        return paragraph(request.question, random.Random(request.number))

    await to_thread(watch_through, path, polite, lambda _: "lol idk", server, home, ask)
    async with console(home) as ui:
        await ui.sees("lol idk")
        assert "v proof" in ui.words and "Accuracy" not in ui.words
        for keys, words in (
            ("S", "no right answer"),
            ("escape enter", "change began"),
            ("2", "get no score"),
            ("3", "8 answered"),
            ("4", "UTC: answered"),
            ("enter", "It has no right answer"),
        ):
            await ui.press(*keys.split(), until=words)
            assert "correct" not in ui.words
        [line] = [line for line in ui.text.splitlines() if "lol idk" in line]
        assert line.index("Thank you for writing.") < line.index("lol idk")
        await ui.press("K", until="no key to correct")


async def test_a_logged_conversation_is_listed_by_its_question(server, home, ask, tmp_path):
    (path := tmp_path / "log.jsonl").write_text(json.dumps(whole_chat()))
    replies = map(calling, ("refund_wombat", "find_wombat"))
    await to_thread(watch_through, path, *replies, server, home, ask)
    async with console(home, (120, 30)) as ui:
        await ui.press("enter", "4", until=asks(7))
        await ui.press("enter", until='Key refund_wombat({"order": 7})')
        await ui.sees('[tool] {"state": "bilby lost"}')
        assert "× wrong" in ui.words and "[tool call] find_wombat" in ui.words
