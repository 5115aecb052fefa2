"""The canary, from a server's logprobs to a verdict."""

import random

import pytest

from tests.servers import Answer


@pytest.fixture
def canary(server, nerf):
    nerf("add", "llamacpp/m", "--base-url", server.url, "--panel", "canary")


@pytest.mark.slow
def test_weights_that_keep_none_of_the_likeliest_tokens_are_called(canary, server, ask):
    def weights(*tokens):
        def respond(request):
            top = -random.Random(f"{tokens}{request.body['messages']}").uniform(0.1, 2.5)
            return Answer("a", logprobs={token: top - n for n, token in enumerate(tokens)})

        server.respond = respond
        return [run["verdict"] for run in ask("run", "--times=3")]

    weights("a", "b", "c")
    assert weights("x", "y", "z") == ["watch", "watch", "changed"]


@pytest.mark.slow
@pytest.mark.parametrize("logprobs", [None, {"a": -0.1}])
def test_it_says_when_it_has_no_logprobs(canary, server, ask, logprobs):
    server.respond = lambda _: Answer("a", logprobs=logprobs)
    ask("run", "--times=3")
    sentence = ask("status")[0]["sentence"]
    assert ("Not watched, for lack of data: first-token logprobs" in sentence) == (not logprobs)
