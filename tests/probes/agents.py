"""Agents that solve the agent probes from the words of the task and the tools' results alone.

Each is a generator: it yields a call, and is sent the call's result.
"""

import json
import re

from nerfconsole.records import Reply, ToolCall
from nerfconsole.simulated_tools import Conversation


def pay(account, amount):
    return "pay", {"account": account, "amount": amount}


def chain(said):
    name, total = re.search(r"R-\d+", said)[0], 0
    modulus = re.search(r"mod (\d+)", said)
    while name:
        record = json.loads((yield "get_record", {"id": name}))
        if modulus:
            total = (total * record["factor"] + record["amount"]) % int(modulus[1]) + 1
        else:
            total += record["amount"]
        name = record.get("next") or record.get("next_if_odd" if total % 2 else "next_if_even")
    yield pay(record["account"], total)


def recovery(said):
    for amount, account in re.findall(r"(\d+) into (A-\d+)", said):
        owed, paid, limit = int(amount), 0, int(amount)
        while paid < owed:
            result = yield pay(account, part := min(owed - paid, limit))
            if moved := re.search(r"now uses (A-\d+)", result):
                account = moved[1]
            elif most := re.search(r"at most (\d+)", result):
                limit = int(most[1])
            elif "timed out" in result:
                paid = int((yield "get_paid", {"account": account}))
            elif result.startswith("Paid"):
                paid += part


def files(said):
    def load(path):
        text, settings = (yield "read_file", {"path": path}), {}
        for included in re.findall(r"^include (.*)", text, re.MULTILINE):
            settings |= yield from load(included)
        return settings | {name: (path, v) for name, v in re.findall(r"(\w+) = (.*)", text)}

    name, wanted = re.search(r"wrong (\w+): it should be (\d+)", said).groups()
    settings = yield from load("main.conf")
    while settings[name][1].startswith("$"):
        name = settings[name][1][1:]
    yield "set_value", {"path": settings[name][0], "setting": name, "value": int(wanted)}


def memory(said):
    accounts, fees = {}, {}
    for sentence in re.split(r"(?<=\.)\s", said.replace("'s ", " ")):
        match sentence.rstrip(".").split():
            case [who, "has", "the", "account", account, *_, fee]:
                accounts[who], fees[who] = account, int(fee)
            case [who, "fee", "goes", "up", "by", rise]:
                fees[who] += int(rise)
            case [who, "fee", "becomes", rise, "more", "than", other, *_]:
                fees[who] = fees[other] + int(rise)
            case [who, "and", other, "swap", *_]:
                accounts[who], accounts[other] = accounts[other], accounts[who]
    for amount, who in re.findall(r"(\d+) to (\w+)", said.rpartition("Now pay")[2]):
        yield pay(accounts[who], int(amount) + fees[who])


def dossier(said):
    inside = dict(re.findall(r"^(.*) is inside (.*)\.$", said, re.MULTILINE))
    thing = re.search(r"On which shelf is (.*?)\?", said)[1]
    while thing in inside:
        thing = inside[thing]
    yield "submit", {"answer": int(re.search(rf"\n{thing} is on shelf (\d+)", said)[1])}


AGENTS = {agent.__name__: agent for agent in (chain, recovery, files, memory, dossier)}
_CUES = {"record": chain, "bank": recovery, "main.conf": files, "minutes": memory, "shelf": dossier}


def next_call(said, results):
    """What follows these results, as a name and arguments. None when the work is done."""
    steps = next(agent for cue, agent in reversed(_CUES.items()) if cue in said)(said)
    try:
        call = next(steps)
        for result in results:
            call = steps.send(result)
    except StopIteration:
        return None
    return call


def play(item, decide=next_call):
    """The whole conversation of a model that decides in this way, as one reply."""
    conversation = Conversation(item)
    said = "\n".join(message.content for message in item.messages if message.role == "user")
    while not conversation.is_over:
        call = decide(said, [result for turn in conversation.turns for result in turn.results])
        calls = (ToolCall(call[0], json.dumps(call[1])),) if call else ()
        conversation.add(Reply(text="" if call else "Done.", tool_calls=calls))
    return conversation.whole()
