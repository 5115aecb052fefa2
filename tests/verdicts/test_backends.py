import random

import pytest

from nerfconsole.store.series import current_verdict
from tests.runner.running import number_in, panel_of, right, run, watch
from tests.servers import Answer


def findings(store, server, backend_of, field="fingerprint", fault="wrong", runs=5):
    """`backend_of` takes the run's place, the item's number and a chance."""
    model, chance = watch(store, server, 30, concurrency=1), random.Random(0)

    def respond(request):
        name = backend_of(place, number_in(request), chance.random())
        fields = {field: name, "output_tokens": round(chance.uniform(80, 120))}
        if name.endswith("bad") and fault == "short":
            fields["output_tokens"] //= 2
        elif name.endswith("bad") and chance.random() < 0.9:
            return Answer("ANSWER: -1", **fields)
        return right(request, **fields)

    server.respond = respond
    for place in range(runs):  # noqa: B007
        ended = run(store, model, panel_of(30))
    return [f for f in current_verdict(store, ended.series).findings if f.kind == "backends"]


def a_third(_place, _item, chance):
    return "m-bad" if chance < 0.33 else "m"


@pytest.mark.slow
@pytest.mark.parametrize("field", ["fingerprint", "host", "served_model"])
def test_the_worse_back_end_is_named_with_the_others(store, server, ask, field):
    [finding] = findings(store, server, a_third, field)
    assert finding.text.startswith("m-bad is worse than the rest on the same items: accuracy −")
    assert ": m (" in finding.text
    assert len(finding.proof) == 5
    assert "backends" in [each["kind"] for each in ask("status")[0]["findings"]]


def test_one_that_thinks_less_is_named_too(store, server):
    [finding] = findings(store, server, a_third, fault="short")
    assert finding.text.startswith("m-bad writes less than the rest")


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend_of",
    [
        lambda _place, _item, chance: "one" if chance < 0.5 else "two",
        lambda place, _item, chance: "bad" if place + chance > 2.5 else "good",
        lambda _place, item, _chance: "bad" if item % 2 else "good",
    ],
    ids=["equal", "one replaces the other", "never on the same items"],
)
def test_no_finding(store, server, backend_of):
    assert findings(store, server, backend_of) == []
