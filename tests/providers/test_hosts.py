"""A key goes only to the host that it was given for."""

import pytest

from nerfconsole.providers.base import Fault
from nerfconsole.providers.keys import key_variable, required_key
from nerfconsole.records import Model
from tests.providers.asking import KEY, ask
from tests.runner.running import right, watch
from tests.servers import Answer, Server


@pytest.fixture
def hosts():
    with Server(right) as own, Server(right) as other:
        yield own, other


def received(server):
    assert server.requests
    return str([request.headers for request in server.requests + server.lookups])


@pytest.mark.parametrize("variable", ["WORK_KEY", "OPENAI_API_KEY"])
def test_a_watched_model_s_key_and_headers_stay_behind(hosts, store, nerf, monkeypatch, variable):
    own, other = hosts
    monkeypatch.setenv(variable, KEY)
    key_env = variable if variable == "WORK_KEY" else None
    watch(store, own, 3, "openai", key_env=key_env, headers={"X-Team": "search"})
    sides = ("m,effort=low", f"m,base-url={other.url}")
    assert nerf("compare", *sides, "--panel", "sums3").exit_code == 0
    assert KEY in received(own) and "search" in received(own)
    assert KEY not in received(other) and "search" not in received(other)
    nerf("compare", sides[0], f"{sides[1]},key-env={variable}", "--panel", "sums3")
    assert KEY in received(other) and "search" not in received(other)


def test_a_variable_that_two_hosts_would_read_goes_to_the_one_that_names_it(
    hosts, store, nerf, monkeypatch
):
    own, other = hosts
    monkeypatch.setenv(variable := "OPENAI_COMPATIBLE_API_KEY", KEY)
    watch(store, own, 1)
    nerf("run")
    assert own.requests.pop().key == KEY
    watch(store, other, 1, name="other")
    nerf("run")
    assert KEY not in received(own) + received(other)
    watch(store, own, 1, key_env=variable)
    nerf("run")
    assert KEY in received(own) and KEY not in received(other)


def test_two_sides_that_are_not_watched_share_no_key(hosts, store, nerf, monkeypatch):
    monkeypatch.setenv("OPENAI_COMPATIBLE_API_KEY", KEY)
    watch(store, hosts[0], 3, "vllm")
    sides = (f"openai-compatible/m,base-url={host.url}" for host in hosts)
    nerf("compare", *sides, "--panel", "sums3")
    assert KEY not in "".join(map(received, hosts))


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        (None, "OPENAI_API_KEY"),
        ("https://api.openai.com:443/v2", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", None),
        ("https://reseller.invalid/v1", None),
    ],
)
def test_a_vendor_s_key_is_not_for_a_reseller(monkeypatch, url, variable):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model = Model(name="m", provider="openai", model_id="m", base_url=url)
    assert (key_variable(model), required_key(model)) == (variable, variable and KEY)


async def test_a_redirect_is_not_followed(hosts, monkeypatch):
    own, other = hosts
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    own.respond = lambda request: Answer(status=307, headers={"Location": f"{other.url}/x"})
    with pytest.raises(Fault, match="no API at this address"):
        await ask(own.model("gemini"))
    assert not other.requests + other.lookups
