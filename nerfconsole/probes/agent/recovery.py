"""Bills to pay through a bank that fails. Each level adds a bill, and later ones stack faults."""

from nerfconsole.probes.agent.task import Step, ids, payment, task
from nerfconsole.probes.probe import Draw, Probe
from nerfconsole.records import Account, Item
from nerfconsole.simulated_tools import GET_PAID, PAY

_FAULTS = ("busy", "moved", "limit", "silent")


def _make(draw: Draw, level: int, _form: int) -> Item:
    bills = 1 + level // 2
    names = ids(draw, "A", 2 * bills)
    accounts: dict[str, Account] = {}
    route: list[Step] = []
    owed, end_state = [], {}
    for name, new_name in zip(names[:bills], names[bills:], strict=True):
        faults = draw.some(_FAULTS[: level + 1], min(1 + level // 4, 3))
        amount = draw.digits(2 + level // 3)
        owed.append(f"{amount} into {name}")
        if "moved" in faults:
            accounts[name] = Account(moved_to=new_name)
            route.append(payment(name, amount))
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
    return task(request, (PAY, GET_PAID), route, end_state, accounts=accounts)


def _payments(name: str, account: Account, amount: int) -> list[Step]:
    first = payment(name, account.limit or amount)
    steps = [payment(name, amount)] if account.limit else []
    steps += [first] * (account.busy + 1)
    if account.silent:
        steps.append(("get_paid", {"account": name}))
    if account.silent == "unpaid":
        steps.append(first)
    if account.limit:
        steps.append(payment(name, amount - account.limit))
    return steps


PROBE = Probe(
    name="recovery",
    asks="finishing a task in spite of a tool's errors",
    make=_make,
    needs="tools",
    converses=True,
)
