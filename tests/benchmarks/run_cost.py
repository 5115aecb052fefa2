"""CPU for each sample and peak memory, beside a bare httpx loop on the same loopback server.

    python -m tests.benchmarks.run_cost [--peers FOLDER]

Each client is a whole process, timed from outside. The CPU of a sample is that of a long run less
that of a short one, so start-up is left out. FOLDER is a virtual environment that holds inspect-ai,
openai and lm-eval[api].
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from tests.benchmarks.processes import used
from tests.runner.running import number_in, watch
from tests.servers import Answer, Server

FEW, USUAL, ROUNDS = 200, 2000, 5
LM_EVAL_MANY = 30_000  # its start-up varies by more than 2,000 samples cost
WORKING = "I work through it one step at a time. " * 5
# What precedes the answer, and the requests at once. What a run adds to a request does not grow
# with the reply, so short replies give the highest ratio.
CASES = {"short, 8 at once": ("", 8), "long, 8 at once": (WORKING, 8), "short, 1 at once": ("", 1)}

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


def bare_httpx(server, size, at_once, folder, _):
    return used([sys.executable, "-c", BARE, server.url, size, at_once], folder)


def nerfconsole(server, size, at_once, folder, _):
    with Store(Home(folder)) as store:
        watch(store, server, size, concurrency=at_once)
    return used([Path(sys.executable).with_name("nerfconsole"), "run"], folder)


def _write_task(folder, size, name, task):
    items = (json.dumps({"input": f"Repeat {n}", "target": str(n)}) for n in range(size))
    (folder / "items.jsonl").write_text("\n".join(items))
    (folder / name).write_text(task)


def inspect(server, size, at_once, folder, peers):
    _write_task(folder, size, "task.py", INSPECT_TASK)
    command = [peers / "bin/inspect", "eval", "task.py", "--model=openai-api/local/m"]
    command += [f"--max-connections={at_once}", "--display=none"]
    return used(command, folder, LOCAL_BASE_URL=server.url, LOCAL_API_KEY="none")


def lm_eval(server, size, at_once, folder, peers):
    _write_task(folder, size, "repeat.yaml", LM_EVAL_TASK)
    model = f"model=m,base_url={server.url}/chat/completions,num_concurrent={at_once}"
    command = [peers / "bin/lm_eval", "--model=local-chat-completions", f"--model_args={model}"]
    command += ["--tasks=repeat", "--include_path=.", "--apply_chat_template"]
    command += ["--log_samples", "--output_path=out"]
    return used(command, folder, HF_HUB_OFFLINE="1", HF_HOME=str(folder / "cache"))


def measure(client, size, case, peers):
    working, at_once = CASES[case]

    def respond(request):
        return Answer(f"{working}ANSWER: {number_in(request)}")

    with Server(respond, record=False) as server, tempfile.TemporaryDirectory() as folder:
        usage = client(server, size, at_once, Path(folder), peers)
        assert server.count == size
    return usage


def per_sample(client, case, peers):
    """Milliseconds of CPU, and the megabytes of the usual run."""
    other = LM_EVAL_MANY if client is lm_eval else FEW
    usual, second = (measure(client, size, case, peers) for size in (USUAL, other))
    return 1000 * (usual.cpu - second.cpu) / (USUAL - other), usual.megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path)
    peers = parser.parse_args().peers
    clients = [bare_httpx, nerfconsole, *([inspect, lm_eval] if peers else [])]
    for case in CASES:
        print(case)
        # In turn, so that a busy minute falls on all alike.
        rounds = [{c: per_sample(c, case, peers) for c in clients} for _ in range(ROUNDS)]
        for client in clients:
            cpu, megabytes = zip(*(measured[client] for measured in rounds), strict=True)
            ratios = [measured[client][0] / measured[bare_httpx][0] for measured in rounds]
            print(
                f"  {client.__name__:12} {median(cpu):5.2f} ms a sample  {median(ratios):4.2f}x"
                f" ({min(ratios):.2f} to {max(ratios):.2f})  {max(megabytes):.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
