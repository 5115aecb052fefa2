"""Dependent calls: each record names the next. From level 3, which one depends on a running sum.

Past ten records the numbers grow, and not the chain, which would cost the square of its length.
"""

from nerfconsole.probes.agent.task import Step, ids, payment, task
from nerfconsole.probes.probe import Draw, Probe
from nerfconsole.records import Account, Item
from nerfconsole.simulated_tools import GET_RECORD, PAY

_LONGEST = 10
_MOST_DIGITS = 15  # of a payment: some servers pass every number as a double


def _make(draw: Draw, level: int, _form: int) -> Item:
    length, forks, multiplies = min(level, _LONGEST), level >= 3, level >= 5
    names, accounts = ids(draw, "R", 2 * length), ids(draw, "A", 2)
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
    return task(
        _request(names[0], level, modulus),
        (GET_RECORD, PAY),
        [*route, payment(account, total)],
        {f"paid {account}": total},
        records=records,
        accounts=dict.fromkeys(accounts, Account()),
    )


def _request(first: str, level: int, modulus: int) -> str:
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


PROBE = Probe(
    name="chain",
    asks="tool calls that each depend on the last",
    make=_make,
    needs="tools",
    converses=True,
)
