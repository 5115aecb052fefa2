"""Standing instructions from ten turns back. Each level adds a person, and amendments between."""

from nerfconsole.probes.agent.task import ids, payment, task
from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe
from nerfconsole.records import Account, Item, Message
from nerfconsole.simulated_tools import PAY

_TURNS_BACK = 10
_MOST_PAID = 3


def _make(draw: Draw, level: int, _form: int) -> Item:
    people = draw.labels(NAMES, level)
    accounts = dict(zip(people, ids(draw, "A", level), strict=True))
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
    return task(
        [*messages, Message("user", request)],
        (PAY,),
        [payment(account, amount) for account, amount in sums.items()],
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


PROBE = Probe(
    name="memory",
    asks="an instruction kept from ten turns back",
    make=_make,
    needs="tools",
    converses=True,
)
