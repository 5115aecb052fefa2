"""CPU for each turn of a conversation with tools, beside a bare httpx loop that sends the same.

    python -m tests.benchmarks.turn_cost

As in run_cost, each client is a whole process, and a short run's CPU is taken from a long one's.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from nerfconsole.config import Home
from nerfconsole.panels.freeze import freeze
from nerfconsole.probes.registry import make_item
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import name_panel
from tests.benchmarks.processes import used
from tests.runner.test_conversations import agent
from tests.servers import Server

FEW, USUAL, ROUNDS, TURNS = 40, 400, 5, 5

BARE = """
import asyncio, json, sys, httpx
async def reply(client, body):
    text, call = "", {"id": "", "name": "", "arguments": ""}
    async with client.stream("POST", sys.argv[1] + "/chat/completions", json=body) as response:
        async for line in response.aiter_lines():
            for choice in json.loads(line[6:])["choices"] if line.startswith("data: {") else ():
                text += choice["delta"].get("content") or ""
                for part in choice["delta"].get("tool_calls") or ():
                    for key, value in (part["function"] | {"id": part.get("id", "")}).items():
                        call[key] += value
    return text, call
async def play(client, tasks):
    for task in tasks:
        body = {"model": "m", "stream": True, "messages": task["messages"], "tools": task["tools"]}
        while (call := (await reply(client, body))[1])["name"]:
            result = task["records"].get(json.loads(call["arguments"]).get("id"))
            said = {"id": call.pop("id"), "type": "function", "function": call}
            content = json.dumps(result) if result else "Paid it."
            body["messages"] += [
                {"role": "assistant", "tool_calls": [said]},
                {"role": "tool", "tool_call_id": said["id"], "content": content},
            ]
async def main():
    tasks = iter(json.load(open("tasks.json")))
    async with httpx.AsyncClient() as client:
        await asyncio.gather(*(play(client, tasks) for _ in range(int(sys.argv[2]))))
asyncio.run(main())
"""


def bare_httpx(server, items, at_once, folder):
    def function(tool):
        fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", "function": fields}

    tasks = [
        {
            "messages": [{"role": said.role, "content": said.content} for said in item.messages],
            "tools": [function(tool) for tool in item.tools],
            "records": item.workspace.records,
        }
        for item in items
    ]
    (folder / "tasks.json").write_text(json.dumps(tasks))
    return used([sys.executable, "-c", BARE, server.url, at_once], folder)


def nerfconsole(server, items, at_once, folder):
    with Store(Home(folder)) as store:
        name_panel(store, freeze("chains", items))
        store.home.save_model(server.model(panel="chains", concurrency=at_once))
    return used([Path(sys.executable).with_name("nerfconsole"), "run"], folder)


def per_turn(client, at_once):
    """Milliseconds of CPU."""
    seconds = []
    for size in (FEW, USUAL):
        items = [make_item("chain", 7, 3, number) for number in range(size)]
        with Server(agent, record=False) as server, tempfile.TemporaryDirectory() as folder:
            seconds.append(client(server, items, at_once, Path(folder)).cpu)
            assert server.count == size * TURNS
    return 1000 * (seconds[1] - seconds[0]) / (USUAL - FEW) / TURNS


def main():
    for at_once in (8, 1):
        rounds = [
            (per_turn(bare_httpx, at_once), per_turn(nerfconsole, at_once)) for _ in range(ROUNDS)
        ]
        bare, ours = map(median, zip(*rounds, strict=True))
        ratios = [second / first for first, second in rounds]
        print(
            f"{at_once} at once: bare {bare:.2f} ms, nerfconsole {ours:.2f} ms a turn,"
            f" {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
