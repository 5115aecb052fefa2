"""The vocabulary, as frozen types. Times are aware and in UTC; `None` means unknown."""

from collections.abc import Callable, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from nerfconsole.text import listed, one_line, some


class Outcome(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"
    UNPARSED = "unparsed"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    OTHER_MODEL = "other_model"
    ERROR = "error"

    def word(self, open_ended: int | None) -> str:
        return "answered" if open_ended and self is Outcome.CORRECT else self


# Accuracy is `correct` over these three; the other outcomes are reported separately.
GRADED = frozenset({Outcome.CORRECT, Outcome.WRONG, Outcome.UNPARSED})


class State(StrEnum):
    BASELINE = "baseline"
    STABLE = "stable"
    WATCH = "watch"
    CHANGED = "changed"
    DEGRADED = "degraded"
    IMPROVED = "improved"
    UNRELIABLE = "unreliable"


ALARMS = frozenset({State.CHANGED, State.DEGRADED, State.IMPROVED})

GLYPHS = {
    State.BASELINE: "○",
    State.STABLE: "●",
    State.WATCH: "◐",
    State.CHANGED: "◆",
    State.DEGRADED: "▼",
    State.IMPROVED: "▲",
    State.UNRELIABLE: "✕",
}

IDENTITY = "identity"  # the probe of the short items that a pulse asks beside its panel
BASELINE_RUNS = 3
MOST_TURNS = 100  # that any conversation may be allowed
_MOST_LOST = 0.2  # the share of its samples that a usable run may lack

# Long work calls this with what is done, the total when it is known, and a short label.
Progress = Callable[[int, int | None, str], None]


class Ending(StrEnum):
    """How a reply ended, as far as the provider can tell without reading it."""

    ANSWER = "answer"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    OTHER_MODEL = "other_model"
    FAILED = "failed"
    CACHED = "cached"  # a gateway repeated an earlier reply, so it is no evidence


class FaultKind(StrEnum):
    """How a request failed, which decides what the run does next."""

    PASSING = "passing"  # a 5xx, a time-out or a cut stream: retry
    RATE_LIMIT = "rate_limit"  # retry, and slow down
    UNREACHABLE = "unreachable"  # no connection: retry, then stop the run
    ITEM = "item"  # this request can never work: the item's `error`, and the run goes on
    TOO_LONG = "too_long"  # the same, because its prompt does not fit the model
    FATAL = "fatal"  # a wrong key, an unknown model or a spent quota: stop the run at once


class Model(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Something watched. Each field but `name` is a key of its table in config.toml."""

    name: str
    provider: str
    model_id: str
    panel: str = "standard"
    base_url: str | None = None
    key_env: str | None = None
    effort: str | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    system: str | None = None
    extra_body: dict[str, Any] | None = None  # more fields for the body of every request
    headers: dict[str, str] | None = None  # in a value, ${NAME} stands for the key of that name
    stream: bool = True
    host: str | None = None  # the one host that a router may use
    pin: str | None = None  # the only CLI version that may run
    hermetic: bool = True  # false runs a CLI as the user has it configured
    control: bool = False  # when a control moves too, suspect the path and not the model
    follow_up: bool = False  # after a run that raises a doubt, ask again at once
    budget: Annotated[float, Meta(gt=0, le=1e6)] | None = None  # dollars a month for the schedule
    concurrency: Annotated[int, Meta(ge=1, le=256)] | None = None
    timeout: Annotated[float, Meta(gt=0)] | None = None  # seconds for one whole request
    price_input: Annotated[float, Meta(ge=0)] | None = None  # dollars per million tokens
    price_output: Annotated[float, Meta(ge=0)] | None = None


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: str  # JSON as the model wrote it, so possibly malformed
    id: str | None = None


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None  # of the call that a tool's result answers
    native: str | None = None  # see Reply


class Account(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a simulated account makes a payment awkward."""

    busy: int = 0  # so many attempts fail first
    silent: Literal["paid", "unpaid"] | None = None  # then one times out, having done this
    moved_to: str | None = None
    limit: int | None = None  # of one payment


class Workspace(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an item's simulated tools work on. Having one makes the item a conversation."""

    most_turns: Annotated[int, Meta(ge=1, le=MOST_TURNS)]
    files: dict[str, str] = {}
    records: dict[str, dict[str, str | int]] = {}
    accounts: dict[str, Account] = {}


class Constraints(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a logged request demanded of its reply. Each dialect spells it in its own way."""

    tool_choice: Literal["required", "none"] | None = None
    forced_tool: str | None = None  # the one tool that must be called
    json: bool = False  # the reply must be JSON
    json_schema: dict[str, Any] | None = None  # OpenAI's form: name, schema and perhaps strict
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    stop: tuple[str, ...] = ()


class Item(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One question. An item with no right answer is graded on its form alone."""

    id: str
    probe: str
    messages: tuple[Message, ...]
    grader: str
    target: str  # the grader decides how to read it
    alternatives: tuple[str, ...] = ()  # other targets that are just as right
    choices: tuple[str, ...] = ()
    level: int | None = None
    group: str | None = None  # shared by the forms of one question
    tools: tuple[Tool, ...] = ()
    workspace: Workspace | None = None
    constraints: Constraints | None = None
    max_tokens: int | None = None  # a deliberate cut: the text that arrives is graded as it is
    logprobs: bool = False  # ask for first-token logprobs where the provider has them
    solution: str | None = None  # a reply that is graded correct, when the target is not one
    withheld: bool = False  # its authors forbid republishing: exports show only the id

    @property
    def open_ended(self) -> bool:
        return self.grader in ("style", "pick", "free_pick", "any", "open")

    @property
    def characters(self) -> int:
        return sum(len(message.content) for message in self.messages)

    @property
    def question(self) -> str:
        """A logged conversation may end with a tool's result, which asks nothing."""
        asking = (m for m in reversed(self.messages) if m.role != "tool" and not m.tool_calls)
        return next((message.content for message in asking), "")


class Panel(Struct, frozen=True, kw_only=True):
    name: str
    hash: str
    items: tuple[Item, ...]
    description: str = ""
    private: bool = False  # holds the user's own prompts


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What every adapter returns. A conversation's has its last words, and its turns' sums."""

    ending: Ending = Ending.ANSWER
    text: str = ""
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    stop_reason: str | None = None  # in the vendor's own words
    input_tokens: int | None = None  # cached tokens included
    cached_tokens: int | None = None
    output_tokens: int | None = None  # reasoning included
    reasoning_tokens: int | None = None
    first_token_ms: float | None = None
    latency_ms: float | None = None
    served_model: str | None = None
    host: str | None = None
    fingerprint: str | None = None
    request_id: str | None = None
    logprobs: dict[str, float] | None = None  # the likeliest first tokens
    cost_usd: float | None = None
    raw: str | None = None  # JSON: every field the vendor sent beside the text
    # JSON: the reasoning blocks and signatures that the vendor wants back with a tool's result.
    native: str | None = None
    # The input tokens written to the five-minute and the one-hour cache, which cost more.
    cache_writes: tuple[int, int] = (0, 0)
    turns: "tuple[Turn, ...]" = ()

    @property
    def written(self) -> str:
        """Its text and its calls, for people."""
        calls = (f"{call.name}({call.arguments})" for call in self.tool_calls)
        return "\n".join(filter(None, [self.text, *calls]))

    def as_message(self) -> Message:
        """The assistant's turn, to be sent back. Some servers give their calls no ids."""
        calls = tuple(
            replace(call, id=call.id or f"call{place:05}")
            for place, call in enumerate(self.tool_calls)
        )
        return Message("assistant", self.text, calls, native=self.native)


class Turn(Struct, frozen=True, omit_defaults=True):
    """One request of a conversation."""

    reply: Reply
    results: tuple[str, ...] = ()  # one for each call
    attempts: int = 1


class Grade(Struct, frozen=True):
    outcome: Outcome
    answer: str | None = None  # the final answer that the grader read
    # Numbers named `family:name`. Each signal that reads a family watches all of it.
    features: dict[str, float] | None = None


class Sample(Struct, frozen=True, kw_only=True):
    item: str
    probe: str
    outcome: Outcome
    repeat: int = 0  # tells apart the samples of one item in one run
    answer: str | None = None
    features: dict[str, float] | None = None
    time: datetime | None = None
    open_ended: int | None = None  # 1 where the item has no right answer: it stays out of accuracy
    attempts: int | None = None
    error: str | None = None
    error_kind: FaultKind | None = None  # where the request failed
    reply: Reply = Reply()


# Each field of a sample and of its reply, with its type. The store and samples files follow this.
SAMPLE_FIELDS = {
    name: kind
    for name, kind in (Sample.__annotations__ | Reply.__annotations__).items()
    if name not in ("reply", "native", "cache_writes")
}


class Adaptations(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The form of a series' requests, and how their replies are counted."""

    # These are learnt from the endpoint.
    reasons: bool = False  # the model thinks before it writes: no item's cut, and no logprobs
    other_cap_field: bool = False  # max_tokens in place of max_completion_tokens, or the reverse
    least_cap: int | None = None
    default_cap: int | None = None  # where a cap is required and the usual one is too large
    no_logprobs: bool = False
    no_stream: bool = False
    no_stream_options: bool = False
    no_encrypted_reasoning: bool = False
    tools_by_responses: bool = False  # Chat Completions refuses tools, so they go to /responses
    too_long: tuple[str, ...] = ()  # items that do not fit the model, and are left out
    no_adaptive_thinking: bool = False  # it takes an effort, but not Anthropic's `thinking` with it
    # The rest are never learnt. They keep a series asked and counted as it was when it began.
    no_thinking_blocks: bool = False  # LiteLLM's are not sent back with a tool's result
    no_alias_lookup: bool = False  # the served model is the one in the reply, not LiteLLM's header
    no_inferred_reasoning: bool = False  # what only the total of tokens shows is not output
    no_effort_check: bool = False  # claude may apply another effort than the one asked for
    open_items_in_accuracy: bool = False
    # How a hermetic CLI is kept from the user's setup: by flags alone; also by a folder of ours,
    # without their instructions; or in full, with no tools and with their gateway and login.
    isolation: Literal["flags", "folder", "full"] = "full"

    def learnt(self) -> "Adaptations":
        """What a new series of the same model starts from. Thinking is offered afresh."""
        return Adaptations(**{name: getattr(self, name) for name in _LEARNT})


_LEARNT = (
    "reasons", "other_cap_field", "least_cap", "default_cap", "no_logprobs", "no_stream",
    "no_stream_options", "no_encrypted_reasoning", "tools_by_responses", "too_long",
)  # fmt: skip


class Series(Struct, frozen=True, kw_only=True):
    id: int
    model: str
    key: str
    panel: str | None  # the panel's hash
    settings: dict[str, Any]  # all that the key is a hash of
    rule: dict[str, Any] | None  # the verdict rule's version and thresholds, fixed at the start
    grader_version: int | None
    imported: bool
    created_at: datetime
    adaptations: Adaptations | None = None  # None until it has been run


class RunKind(StrEnum):
    """Only `watch` runs make up a model's history."""

    WATCH = "watch"
    PROBE = "probe"
    CALIBRATE = "calibrate"
    FOLLOW_UP = "follow_up"  # only in stores of format 2


# The labels of the runs that a budget pays for. A survey is a probe, and the others are watch runs.
SURVEY, PULSE, RESERVE = "survey", "pulse", "reserve"


class RunStatus(StrEnum):
    RUNNING = "running"  # or dead, when the model's lock is free
    STOPPED = "stopped"  # by the user, a cap or a fatal error; the next run resumes it
    PARTIAL = "partial"  # left unfinished too long to resume
    COMPLETE = "complete"


class Stop(StrEnum):
    """What stopped a run, where no fault did. A cap goes by its key in config.toml."""

    CANCEL = "cancel"
    INTERRUPTION = "interruption"
    RUN_USD = "run_usd"
    RUN_TOKENS = "run_tokens"
    MONTH_USD = "month_usd"
    MONTH_TOKENS = "month_tokens"


CAPS = frozenset(Stop) - {Stop.CANCEL, Stop.INTERRUPTION}
CANCELLED = "The run was cancelled. Run again within six hours to resume it."
INTERRUPTED = "The run was interrupted. Run again within six hours to resume it."


class Summary(Struct, frozen=True, kw_only=True, omit_defaults=True):
    outcomes: dict[Outcome, int]  # all seven
    output_tokens: float | None = None  # median per sample
    input_tokens: float | None = None  # median per sample
    latency_ms: float | None = None  # median per sample
    cost_usd: float | None = None
    served_model: str | None = None  # the commonest, as are the next two
    host: str | None = None
    fingerprint: str | None = None
    mixed_hosts: bool = False  # more than one host served the run
    cached: int = 0  # replies that a gateway repeated, which count as errors
    open_ended: tuple[int, int] = (0, 0)  # the correct and the graded that stay out of accuracy
    texts: int | None = None  # replies with text; None until they are screened for the next field
    stray_text: tuple[tuple[str, str], ...] = ()  # the item, and an excerpt of its reply

    @property
    def samples(self) -> int:
        return sum(self.outcomes.values())

    @property
    def graded(self) -> int:
        return sum(self.outcomes[outcome] for outcome in GRADED)

    @property
    def all_open(self) -> bool:
        """Whether it has replies, and all to prompts with no right answer."""
        return self.open_ended[1] == self.graded > 0

    @property
    def accuracy(self) -> float | None:
        correct, graded = self.outcomes[Outcome.CORRECT], self.graded
        correct, graded = correct - self.open_ended[0], graded - self.open_ended[1]
        return correct / graded if graded else None


class Effect(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How far one signal moved from its baseline, with a 95% interval."""

    signal: str  # "accuracy", "output_tokens", "refused"...
    probe: str | None = None
    # points: a difference of fractions (-0.08); ratio: a relative change (-0.6); size: unitless
    unit: Literal["points", "ratio", "size"]
    change: float
    low: float | None = None
    high: float | None = None
    alarmed: bool = False

    @property
    def is_clear(self) -> bool:
        """Whether its interval leaves out zero, even when it is rounded for people."""
        rounding = 0.0005 if self.unit == "points" else 0.005
        return (self.low or 0) > rounding or (self.high or 0) < -rounding


class Change(Effect, frozen=True, kw_only=True, omit_defaults=True):
    """An effect in one stretch of a series' runs."""

    before: float | None = None  # the signal's own level, such as a share or a count of tokens
    after: float | None = None
    since: datetime
    until: datetime | None = None  # None while it lasts
    runs: tuple[int, int]  # the numbers of its first and last run
    run_count: int
    confirmed: Effect | None = None  # where the runs after the alarm show it by themselves
    items: tuple[str, ...] = ()  # those that moved furthest


FactKind = Literal["served_model", "host", "fingerprint", "cli_version", "digest", "note", "accept"]


class Fact(Struct, frozen=True):
    """Something that certainly happened at a run, and may explain a change."""

    run: int  # by number
    time: datetime
    kind: FactKind
    text: str
    fresh: bool = False  # too few runs have followed it to show what it did

    @property
    def is_new_model(self) -> bool:
        return self.kind in ("served_model", "digest")


FindingKind = Literal["pile_up", "stray_text", "time_of_day", "backends"]
FINDING_NAMES = {
    "pile_up": "pile-up",
    "stray_text": "stray text",
    "time_of_day": "time of day",
    "backends": "a worse back end",
}


class Finding(Struct, frozen=True, omit_defaults=True):
    """Something wrong that needs no baseline to be seen."""

    kind: FindingKind
    text: str  # it quotes no reply and names no item
    proof: tuple[tuple[int, str], ...] = ()  # a few samples that show it, by run number and item
    excerpts: tuple[str, ...] = ()  # from the first of those samples

    @property
    def sentence(self) -> str:
        """With the excerpts, for the model's owner."""
        pairs = zip(self.excerpts, self.proof, strict=False)
        quotes = [f"“{one_line(text)}” ({one_line(item, 60)})" for text, (_, item) in pairs]
        return f"{self.text.removesuffix('.')}, such as {listed(quotes)}." if quotes else self.text


class Caveat(Struct, frozen=True, omit_defaults=True):
    """What a reader should know before trusting a verdict."""

    text: str  # it quotes no reply and names no item
    reason: str = ""  # the same in a few words
    advice: str = ""  # for the model's owner alone
    items: tuple[str, ...] = ()
    leads: bool = False  # it is read before all else

    @property
    def sentence(self) -> str:
        text = f"{self.text.removesuffix('.')}: {some(self.items)}." if self.items else self.text
        return f"{text} {self.advice}".strip()


class Incident(Struct, frozen=True, kw_only=True, omit_defaults=True):
    start_run: int  # the estimated first changed run, by number
    started_at: datetime
    alarm_run: int
    end_run: int | None = None
    ended: Literal["recovered", "accepted", "withdrawn"] | None = None


class Band(Struct, frozen=True):
    """Where one run's figure usually falls, if nothing has changed."""

    centre: float
    low: float
    high: float


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a series shows. `verdicts/wording.py` writes the three fields of words from the rest."""

    state: State
    headline: str = ""  # at most 80 characters, and nothing private
    account: str = ""  # what moved, in full sentences, which may name items
    grounds: tuple[str, ...] = ()  # the same in short phrases
    provisional: bool = False
    collapsed: bool = False  # the latest runs are too far down to be passed as an off day
    carried: bool = False  # the alarm is from before the settings changed
    changes: tuple[Change, ...] = ()  # each stretch in which a signal moved, or seems to have
    effects: tuple[Change, ...] = ()  # one for each signal that was measured, moved or not
    cause: str | None = None  # what the pattern fits, where it singles one out
    turned_wrong: tuple[str, ...] = ()  # steady items that flipped, and stayed so
    turned_right: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()  # since the baseline began, oldest first
    findings: tuple[Finding, ...] = ()  # on a series' current verdict alone, as is `in_doubt`
    caveats: tuple[Caveat, ...] = ()
    runs: int = 0  # usable runs
    baseline_runs: int = 0  # how many of them could be compared, while there is no alarm
    since: datetime | None = None  # when the baseline began
    # The runs that `effects` compares, as the numbers of each stretch's first and last run.
    baseline: tuple[tuple[int, int], ...] = ()
    present: tuple[tuple[int, int], ...] = ()
    in_doubt: bool = False  # more samples are worth their price at once
    # The run's accuracy and median tokens as if it had asked the same items as the first run did.
    levels: tuple[float | None, float | None] | None = None
    incident: Incident | None = None  # the open one, or the one that this run ended
    accuracy_band: Band | None = None
    tokens_band: Band | None = None
    hidden_drop: float | None = None  # the largest loss of accuracy that could still be hiding
    saturated: bool = False
    method: int | None = None  # the rule's version
    unflagged: "Verdict | None" = None  # the same without flagged items, when there are any

    @property
    def label(self) -> str:
        return f"{self.state} (provisional)" if self.provisional else str(self.state)

    @property
    def open_incident(self) -> Incident | None:
        return self.incident if self.incident and not self.incident.ended else None

    @property
    def lead(self) -> Change | None:
        """The change that the headline gives."""
        return next((effect for effect in self.effects if effect.alarmed), None) or next(
            iter(self.changes), None
        )

    @property
    def sentence(self) -> str:
        """All of it in one paragraph, for the model's owner."""
        return " ".join(self._around([self.account], lambda caveat: caveat.sentence))

    @property
    def reasons(self) -> list[str]:
        return self._around(self.grounds, lambda caveat: caveat.reason)

    def effect_on(self, signal: str) -> Change | None:
        return next((e for e in self.effects if (e.signal, e.probe) == (signal, None)), None)

    def with_caveats(self, *caveats: Caveat | None) -> "Verdict":
        return replace(self, caveats=(*self.caveats, *filter(None, caveats)))

    def _around(self, middle: Sequence[str], spell: Callable[[Caveat], str]) -> list[str]:
        first = [spell(caveat) for caveat in reversed(self.caveats) if caveat.leads]
        last = [spell(caveat) for caveat in self.caveats if not caveat.leads]
        return list(filter(None, (*first, *middle, *last)))


class Run(Struct, frozen=True, kw_only=True):
    id: int
    uid: str  # the same in every store that holds this run
    series: int
    model: str
    number: int  # counts a model's runs of one kind, from 1
    kind: RunKind
    label: str | None  # what it was for; a watch run has PULSE, RESERVE or none
    status: RunStatus
    started_at: datetime
    ended_at: datetime | None
    planned: int
    error: str | None
    stopped_by: Stop | None = None
    version: str | None  # of the nerfconsole that made it
    cli_version: str | None
    digest: str | None  # of the weights, where the server tells
    machine: str | None = None  # where it was made; timings are compared only within one
    summary: Summary  # of the samples so far, while it runs
    verdict: Verdict | None  # as it stood when the run ended

    @property
    def accuracy(self) -> float | None:
        """For charts and sparklines, which must not jump because other items were asked."""
        levels = self.verdict and self.verdict.levels
        return levels[0] if levels else self.summary.accuracy

    @property
    def output_tokens(self) -> float | None:
        """As `accuracy`, for the median reply."""
        levels = self.verdict and self.verdict.levels
        return levels[1] if levels else self.summary.output_tokens

    @property
    def due(self) -> int:
        return max(self.planned, self.summary.samples)

    @property
    def lost(self) -> int:
        """Samples that are missing or ended in an error."""
        return self.due - self.summary.samples + self.summary.outcomes[Outcome.ERROR]

    @property
    def has_ended(self) -> bool:
        return self.status is not RunStatus.RUNNING

    @property
    def was_answered(self) -> bool:
        """Whether any of its requests got a reply."""
        return self.summary.samples > self.summary.outcomes[Outcome.ERROR]

    @property
    def paused(self) -> bool:
        """Whether the user stopped it part of the way, so that it says nothing of the path."""
        return self.stopped_by in (Stop.CANCEL, Stop.INTERRUPTION) and not self.usable

    @property
    def usable(self) -> bool:
        """Whether a verdict may rest on it."""
        return self.has_ended and self.due > 0 and self.lost <= _MOST_LOST * self.due
