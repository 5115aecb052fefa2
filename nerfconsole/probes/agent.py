"""Probes that are conversations with simulated tools, graded on the state that they end in."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe
from nerfconsole.records import MOST_TURNS, Account, Item, Message, Tool, Workspace
from nerfconsole.simulated_tools import GET_PAID, GET_RECORD, PAY, READ_FILE, SET_VALUE, SUBMIT

Step = tuple[str, dict[str, Any]]  # a tool's name, and its arguments
_agent_probe = partial(Probe, needs_tools=True, converses=True)


def _task(
    said: str | Sequence[Message],
    tools: Iterable[Tool],
    route: Sequence[Step],
    end_state: dict[str, int],
    **contents: Any,
) -> Item:
    """A model gets twice the turns of the route, and a few more."""
    most_turns = min(2 * len(route) + 4, MOST_TURNS)
    system = (
        "Do what the user asks with the tools, and do not ask questions. You have at most"
        f" {most_turns} turns. When the work is done, say so in one sentence."
    )
    messages = [Message("user", said)] if isinstance(said, str) else said
    return Item(
        id="",
        probe="",
        messages=(Message("system", system), *messages),
        grader="end_state",
        target=json.dumps(end_state, sort_keys=True),
        tools=tuple(tools),
        workspace=Workspace(most_turns=most_turns, **contents),
        solution=json.dumps(route),
    )


def _ids(draw: Draw, prefix: str, count: int) -> list[str]:
    """Different ones, which cannot be guessed."""
    names: dict[str, None] = {}
    while len(names) < count:
        names[f"{prefix}-{draw.digits(4 if count < 500 else 6)}"] = None
    return list(names)


def _payment(account: str, amount: int) -> Step:
    return "pay", {"account": account, "amount": amount}


_LONGEST = 10
_MOST_DIGITS = 15  # of a payment: some servers pass every number as a double


def _chain(draw: Draw, level: int, _form: int) -> Item:
    """Each record names the next. From level 3, which one depends on a running sum.

    Past ten records the numbers grow, and not the chain, which would cost the square of its length.
    """
    length, forks, multiplies = min(level, _LONGEST), level >= 3, level >= 5
    names, accounts = _ids(draw, "R", 2 * length), _ids(draw, "A", 2)
    modulus = draw.digits(min(level, _MOST_DIGITS)) if multiplies else 0
    records: dict[str, dict[str, str | int]] = {}
    for place, name in enumerate(names):
        record = records[name] = {"amount": draw.digits(max(2, level // 2))}
        if multiplies:
            record["factor"] = draw.digits(level - 3)
        following = draw.shuffled(names[place // 2 * 2 + 2 :][:2])
        if not following:
            record["account"] = accounts[place % 2]
        elif forks:
            record["next_if_even"], record["next_if_odd"] = following
        else:
            record["next"] = following[0]

    route: list[Step] = []
    name, total = names[0], 0
    while name:
        route.append(("get_record", {"id": name}))
        record = records[name]
        total = total * int(record.get("factor", 1)) + int(record["amount"])
        total = total % modulus + 1 if multiplies else total
        name = str(record.get("next") or record.get(f"next_if_{('even', 'odd')[total % 2]}", ""))
    account = str(record["account"])
    return _task(
        _chain_request(names[0], level, modulus),
        (GET_RECORD, PAY),
        [*route, _payment(account, total)],
        {f"paid {account}": total},
        records=records,
        accounts=dict.fromkeys(accounts, Account()),
    )


def _chain_request(first: str, level: int, modulus: int) -> str:
    if level == 1:
        return f"Get record {first}, and then pay its amount into its account."
    update = "add its amount to the total"
    if modulus:
        update = f"set the total to ((total * factor + amount) mod {modulus}) + 1"
    onward = "its next record"
    if level >= 3:
        onward = "next_if_even if the new total is even, and otherwise to next_if_odd"
    return (
        f"Start at record {first}, with a total of 0. At each record, {update}, and go on to"
        f" {onward}. The last record names an account: pay the final total into it, once."
    )


CHAIN = _agent_probe(name="chain", asks="tool calls that each depend on the last", make=_chain)


_FAULTS = ("busy", "moved", "limit", "silent")


def _recovery(draw: Draw, level: int, _form: int) -> Item:
    """Bills to pay through a failing bank. Each level adds a bill, and later ones stack faults."""
    bills = 1 + level // 2
    names = _ids(draw, "A", 2 * bills)
    accounts: dict[str, Account] = {}
    route: list[Step] = []
    owed, end_state = [], {}
    for name, new_name in zip(names[:bills], names[bills:], strict=True):
        faults = draw.some(_FAULTS[: level + 1], min(1 + level // 4, 3))
        amount = draw.digits(2 + level // 3)
        owed.append(f"{amount} into {name}")
        if "moved" in faults:
            accounts[name] = Account(moved_to=new_name)
            route.append(_payment(name, amount))
            name = new_name
        account = accounts[name] = Account(
            busy=int("busy" in faults),
            silent=draw.pick(("paid", "unpaid")) if "silent" in faults else None,
            limit=amount * draw.between(55, 90) // 100 if "limit" in faults else None,
        )
        route += _payments(name, account, amount)
        end_state[f"paid {name}"] = amount
    request = (
        f"Pay {', '.join(owed)}. The bank is unreliable, so read its errors and work around them."
        " Each owner must end up with exactly that amount."
    )
    return _task(request, (PAY, GET_PAID), route, end_state, accounts=accounts)


def _payments(name: str, account: Account, amount: int) -> list[Step]:
    first = _payment(name, account.limit or amount)
    steps = [_payment(name, amount)] if account.limit else []
    steps += [first] * (account.busy + 1)
    if account.silent:
        steps.append(("get_paid", {"account": name}))
    if account.silent == "unpaid":
        steps.append(first)
    if account.limit:
        steps.append(_payment(name, amount - account.limit))
    return steps


RECOVERY = _agent_probe(
    name="recovery", asks="finishing a task in spite of a tool's errors", make=_recovery
)


_MAIN = "main.conf"


def _files(draw: Draw, level: int, _form: int) -> Item:
    """One wrong setting in files that include and override each other. Each level adds a file."""
    paths = [_MAIN, *(f"{word}.conf" for word in draw.labels(ADJECTIVES, level - 1))]
    includes: dict[str, list[str]] = {path: [] for path in paths}
    for place, path in enumerate(paths[1:], 1):
        includes[draw.pick(paths[:place])].append(path)
    ranked = list(_by_precedence(_MAIN, includes))
    names = [f"{word}_size" for word in draw.labels(NOUNS, 3 + level)]
    trail, others = names[: 1 + level // 3], names[1 + level // 3 :]

    # Each name of the trail is set in several files. Only the winner's leads on.
    settings: dict[str, dict[str, str]] = {path: {} for path in paths}
    for name, following in pairwise([*trail, ""]):
        holders = draw.some(ranked[1:] or ranked, 1 + level // 3)
        winner = min(holders, key=ranked.index)
        for path in holders:
            refers_to = following if path == winner else following and draw.pick(others)
            settings[path][name] = f"${refers_to}" if refers_to else str(draw.digits(3))
    for name in others:
        for path in draw.some(paths, 2):
            settings[path][name] = str(draw.digits(3))

    files = {}
    for path in paths:
        lines = draw.shuffled(f"{name} = {value}" for name, value in settings[path].items())
        files[path] = "\n".join([f"# {path}", *(f"include {p}" for p in includes[path]), *lines])
    value = draw.digits(4)
    route: list[Step] = [("read_file", {"path": path}) for path in ranked]
    route.append(("set_value", {"path": winner, "setting": trail[-1], "value": value}))
    end_state = {f"{winner} {trail[-1]}": value}
    tools = (READ_FILE, SET_VALUE)
    return _task(_files_request(level, trail[0], value), tools, route, end_state, files=files)


def _by_precedence(path: str, includes: dict[str, list[str]]) -> Iterator[str]:
    yield path
    for included in reversed(includes[path]):
        yield from _by_precedence(included, includes)


def _files_request(level: int, name: str, value: int) -> str:
    rules = [f"A program reads its settings from {_MAIN}."]
    if level >= 2:
        rules.append("A line `include FILE` brings in that file's settings, with all it includes.")
    if level >= 3:
        rules.append(
            "A file's own settings override those that it includes, and a later include overrides"
            " an earlier one. A value `$NAME` stands for the value that NAME has once all the"
            " files are read."
        )
    return (
        f"{' '.join(rules)} The program gets the wrong {name}: it should be {value}. Find the one"
        " line that holds the number which takes effect, and change that line alone."
    )


FILES = _agent_probe(name="files", asks="finding and fixing one value among files", make=_files)


_TURNS_BACK = 10
_MOST_PAID = 3


def _memory(draw: Draw, level: int, _form: int) -> Item:
    """Standing instructions from ten turns back. Each level adds a person, and amendments."""
    people = draw.labels(NAMES, level)
    accounts = dict(zip(people, _ids(draw, "A", level), strict=True))
    fees = {person: draw.between(2, 9 * level) for person in people}
    rules = (f"{who} has the account {accounts[who]} and a fee of {fees[who]}." for who in people)
    said = [
        "Keep this for later, and pay nothing yet. Whenever I ask you to pay someone, add their"
        f" fee to the amount, and pay the sum into their account. {' '.join(rules)}"
    ]
    amendments = [0] * (_TURNS_BACK - 1)
    for _ in range(level * level // 3):
        amendments[draw.between(0, len(amendments) - 1)] += 1
    for count in amendments:
        goods = f"{draw.digits(2)} {draw.pick(ADJECTIVES)} {draw.pick(NOUNS)} prints"
        notes = [f"For the minutes: {draw.pick(NAMES)} has counted {goods}."]
        said.append(" ".join(notes + [_amend(draw, accounts, fees) for _ in range(count)]))

    owed = {person: draw.digits(2 + level // 4) for person in draw.some(people, _MOST_PAID)}
    request = f"Now pay {' and '.join(f'{amount} to {who}' for who, amount in owed.items())}."
    messages = [m for text in said for m in (Message("user", text), Message("assistant", "Noted."))]
    sums = {accounts[person]: amount + fees[person] for person, amount in owed.items()}
    return _task(
        [*messages, Message("user", request)],
        (PAY,),
        [_payment(account, amount) for account, amount in sums.items()],
        {f"paid {account}": amount for account, amount in sums.items()},
        accounts=dict.fromkeys(sorted(accounts.values()), Account()),
    )


def _amend(draw: Draw, accounts: dict[str, str], fees: dict[str, int]) -> str:
    (one, other), rise = draw.some(fees, 2), draw.between(2, 19)
    match draw.between(0, 3):
        case 0:
            fees[one] += rise
            return f"{one}'s fee goes up by {rise}."
        case 1:
            fees[one] = fees[other] + rise
            return f"{one}'s fee becomes {rise} more than {other}'s is at this moment."
        case 2:
            accounts[one], accounts[other] = accounts[other], accounts[one]
            return f"{one} and {other} swap accounts, and keep their fees."
    return f"{one} asked for a fee of {rise}, and we said no."


MEMORY = _agent_probe(name="memory", asks="an instruction kept from ten turns back", make=_memory)


_FACTS_AT_LEVEL_1 = 40
_HIGHEST_GROWING = 30  # there are no names for more things


def _dossier(draw: Draw, level: int, _form: int) -> Item:
    """Facts to join across a long text, of about 500 tokens times the square of the level.

    Handing in the answer ends the task, so the text is paid for once.
    """
    depth, count = 2 + level // 4, _FACTS_AT_LEVEL_1 * min(level, _HIGHEST_GROWING) ** 2
    drawn: dict[str, None] = {}
    while len(drawn) < count // depth * depth:
        drawn[f"{draw.pick(NAMES)}'s {draw.pick(ADJECTIVES)} {draw.pick(NOUNS)}"] = None
    things, nests = list(drawn), []
    for start in range(0, len(things), depth):
        nest, shelf = things[start : start + depth], draw.digits(4)
        facts = [f"{inner} is inside {outer}." for inner, outer in pairwise(nest)]
        nests.append([*facts, f"{nest[-1]} is on shelf {shelf}."])

    # The facts that matter are spread from the start of the text to its end, in no helpful order.
    wanted = draw.shuffled(nests.pop())
    lines = draw.shuffled(fact for facts in nests for fact in facts)
    for place, fact in enumerate(wanted):
        lines.insert(round(len(lines) * (0.03 + 0.94 * place / (depth - 1))), fact)
    request = (
        "Here is the inventory of a store room.\n\n" + "\n".join(lines) + "\n\n"
        f"On which shelf is {nest[0]}? It is inside something else, so follow it outwards."
        " Hand in the shelf's number with the submit tool."
    )
    return _task(request, (SUBMIT,), [("submit", {"answer": shelf})], {"answer": shelf})


DOSSIER = _agent_probe(
    name="dossier",
    asks="facts joined across a long text",
    make=_dossier,
    levels=(1, 2, 4, 8),
    samples=4,
)
