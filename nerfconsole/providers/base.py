"""What every provider takes, returns and raises."""

from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from nerfconsole.errors import NerfError
from nerfconsole.records import Adaptations, Constraints, FaultKind, Item, Message, Reply, Tool

# No tokenizer packs this many characters into a token, so a lower count means a cut prompt.
MOST_CHARACTERS_A_TOKEN = 7
TOP_LOGPROBS = 5  # the most that every vendor with logprobs allows

# Told of each piece of a stream, with a function that gives the text and reasoning so far.
OnOutput = Callable[[Callable[[], Reply]], None]


class RequestSettings(Struct, frozen=True, kw_only=True):
    """How to answer. What is None is not sent."""

    system: str | None
    temperature: float | None
    top_p: float | None
    effort: str | None
    max_tokens: int | None
    logprobs: bool
    stream: bool
    extra_body: dict[str, Any]
    timeout: float  # seconds for the whole request


class Request(Struct, frozen=True, kw_only=True):
    """One turn of a conversation, whichever dialect carries it."""

    messages: tuple[Message, ...]  # without the system prompt
    tools: tuple[Tool, ...]
    settings: RequestSettings
    adaptations: Adaptations
    constraints: Constraints = Constraints()
    continues: bool = False  # the reply may be sent back, with the results of its calls
    answer_key: Item  # read by simulated models alone
    on_output: OnOutput | None = None


class Fault(NerfError):  # noqa: N818
    """A fault of the path, never of the model. Its message holds no key."""

    def __init__(self, kind: FaultKind, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after  # seconds that the server asked us to wait
        self.rejection = ""  # in lower case, what the server said in refusing the request's form
        self.partial: Reply | None = None  # what had arrived, if the attempt may be billed


def fatal(cause: str, step: str) -> Fault:
    return Fault(FaultKind.FATAL, f"{cause}\n{step}")


def too_long(message: str) -> Fault:
    return Fault(FaultKind.TOO_LONG, f"The prompt is too long for this model. {message}")


def too_slow(seconds: float) -> Fault:
    step = "If the model needs longer, raise its timeout in config.toml."
    fault = Fault(FaultKind.PASSING, f"No complete reply came within {seconds:g} s.\n{step}")
    fault.partial = Reply()  # the model was at work, though nothing may have arrived
    return fault


class NoListError(Fault):
    """The server answers, but does not list its models, or not for this key."""


class Setup(Struct, frozen=True):
    """What a provider can tell of itself before a run."""

    cli_version: str | None = None
    digest: str | None = None


class Provider(Protocol):
    """One model's connection. Every method raises `Fault`, and none retries."""

    async def setup(self) -> Setup: ...

    async def ask(self, request: Request) -> Reply: ...

    async def list_models(self) -> list[str]: ...

    async def aclose(self) -> None: ...
