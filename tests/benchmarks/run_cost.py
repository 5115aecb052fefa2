"""CPU for each sample and peak memory, beside a bare httpx loop on the same loopback server.

    python -m tests.benchmarks.run_cost [--peers FOLDER]

FOLDER is a virtual environment that holds inspect-ai, openai and lm-eval[api]. The CPU of a sample
is the difference between the cheapest runs of two sizes, so start-up is left out.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from tests.benchmarks.processes import NERFCONSOLE, used
from tests.runner.running import number_in, watch
from tests.servers import Answer, Server

FEW, USUAL, AT_ONCE = 200, 2000, 8
LM_EVAL_MANY = 30_000  # its start-up varies by more than 2,000 samples cost
WORKING = "I work through it one step at a time. " * 5

BARE = """
import asyncio, json, sys, httpx
async def ask(client, numbers):
    for number in numbers:
        message = {"role": "user", "content": f"Repeat {number}"}
        body, text = {"model": "m", "stream": True, "messages": [message]}, ""
        async with client.stream("POST", sys.argv[1] + "/chat/completions", json=body) as reply:
            async for line in reply.aiter_lines():
                if line.startswith("data: {"):
                    for choice in json.loads(line[6:])["choices"]:
                        text += choice["delta"].get("content") or ""
        assert text.endswith(str(number))
async def main():
    numbers = iter(range(int(sys.argv[2])))
    async with httpx.AsyncClient() as client:
        await asyncio.gather(*(ask(client, numbers) for _ in range(int(sys.argv[3]))))
asyncio.run(main())
"""
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match
@task
def repeat():
    return Task(dataset=json_dataset("items.jsonl"), scorer=match(numeric=True))
"""
LM_EVAL_TASK = """
task: repeat
dataset_path: json
dataset_kwargs: {data_files: {test: items.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: input
doc_to_target: target
metric_list: [{metric: exact_match}]
"""


def bare_httpx(server, size, folder, _):
    return used([sys.executable, "-c", BARE, server.url, size, AT_ONCE], folder)


def nerfconsole(server, size, folder, _):
    with Store(Home(folder)) as store:
        watch(store, server, size, concurrency=AT_ONCE)
    return used([*NERFCONSOLE, "run"], folder)


def _write_task(folder, size, name, task):
    items = (json.dumps({"input": f"Repeat {n}", "target": str(n)}) for n in range(size))
    (folder / "items.jsonl").write_text("\n".join(items))
    (folder / name).write_text(task)


def inspect(server, size, folder, peers):
    _write_task(folder, size, "task.py", INSPECT_TASK)
    command = [peers / "bin/inspect", "eval", "task.py", "--model=openai-api/local/m"]
    command += [f"--max-connections={AT_ONCE}", "--display=none"]
    return used(command, folder, LOCAL_BASE_URL=server.url, LOCAL_API_KEY="none")


def lm_eval(server, size, folder, peers):
    _write_task(folder, size, "repeat.yaml", LM_EVAL_TASK)
    model = f"model=m,base_url={server.url}/chat/completions,num_concurrent={AT_ONCE}"
    command = [peers / "bin/lm_eval", "--model=local-chat-completions", f"--model_args={model}"]
    command += ["--tasks=repeat", "--include_path=.", "--apply_chat_template"]
    command += ["--log_samples", "--output_path=out"]
    return used(command, folder, HF_HUB_OFFLINE="1", HF_HOME=str(folder / "cache"))


def respond(request):
    return Answer(f"{WORKING}ANSWER: {number_in(request)}", stream=request.body.get("stream"))


def measure(client, size, peers):
    with Server(respond, record=False) as server, tempfile.TemporaryDirectory() as folder:
        found = client(server, size, Path(folder), peers)
        assert server.count == size
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path)
    peers = parser.parse_args().peers
    clients = {bare_httpx: (5, FEW), nerfconsole: (5, FEW)}
    clients |= {inspect: (2, FEW), lm_eval: (2, LM_EVAL_MANY)} if peers else {}
    reference = None
    measured = {client: [] for client in clients}
    for turn in range(5):  # in turn, so that a busy spell falls on all alike
        for client, (turns, other) in clients.items():
            if turn < turns:
                measured[client].append([measure(client, size, peers) for size in (USUAL, other)])
    for client, pairs in measured.items():
        other = clients[client][1]
        least = [min(each.cpu for each in runs) for runs in zip(*pairs, strict=True)]
        each = 1000 * (least[0] - least[1]) / (USUAL - other)
        reference = reference or each
        peak = max(usual.megabytes for usual, _ in pairs)
        print(
            f"{client.__name__:12} {each:5.2f} ms a sample  {each / reference:4.2f}x  {peak:.0f} MB"
        )


if __name__ == "__main__":
    main()
