"""Asks one item of several models at once, outside every watched history."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Config
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.exposure import SecretError, secrets_in
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.growth import Key, offered_answer, prompt_item
from nerfconsole.panels.library import built_in_names, check_name, listed_name, own_panel
from nerfconsole.providers.keys import without_shared_key
from nerfconsole.records import GRADED, Model, Panel, Reply, Run, RunKind, RunStatus, Sample
from nerfconsole.runner.budget import CostEstimate, estimate
from nerfconsole.runner.execute import close_run, execute
from nerfconsole.runner.locks import model_lock, wait_if_running
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import latest_questions, panel_names
from nerfconsole.store.runs import unfinished_runs
from nerfconsole.store.samples import run_samples
from nerfconsole.text import listed, one_line, storable
from nerfconsole.watch.specs import model_of

MOST_CHARACTERS = 400_000
MOST_MODELS, MOST_TIMES = 16, 100

_PROBE = "ask"  # also keeps its series apart from that of a panel which keeps the same prompt
_LABEL = "ask"


class Answer(Struct, frozen=True, kw_only=True):
    """One model's reply to an asked prompt."""

    model: str
    reply: str
    outcome: str  # a sample's, but `answered` where the prompt has no target
    output_tokens: int | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    error: str | None = None


@dataclass
class Column:
    """One model's part in an inquiry. A screen draws it whenever it is told of a change."""

    label: str
    model: Model
    samples: list[Sample] = field(default_factory=list)  # of every round so far
    error: str | None = None  # why the latest round got no reply, or fewer than it asked for
    waiting: int = 0  # replies that are still to come
    arriving: Callable[[], Reply] | None = None  # gives the text and reasoning so far


class Inquiry:
    """Making one checks what was given, and neither sends nor stores anything."""

    def __init__(self, panel: Panel, columns: list[Column]) -> None:
        self._panel, self.columns = panel, columns
        [self.item] = panel.items

    def cost(self, store: Store, times: int = 1) -> CostEstimate:
        costs = (estimate(store, column.model, self._panel, times) for column in self.columns)
        return sum(costs, CostEstimate())

    async def ask(
        self, store: Store, times: int = 1, changed: Callable[[Column], None] = lambda _: None
    ) -> None:
        """Adds to each column. Cancelling it ends every request, and keeps the replies so far.

        `changed` is called on this event loop, for each piece of text when `times` is 1.
        """
        if not isinstance(times, int) or not 1 <= times <= MOST_TIMES:
            raise InputError(f"A prompt can be asked 1 to {MOST_TIMES} times at once.")
        turns = defaultdict[str, asyncio.Lock](
            asyncio.Lock
        )  # two settings of a model share its lock

        async def fill(column: Column) -> None:
            column.error, column.waiting = None, times
            changed(column)
            try:
                async with turns[column.model.name]:
                    await self._round(store, column, times, changed)
            except NerfError as error:
                column.error = str(error)
            finally:
                column.waiting, column.arriving = 0, None
                changed(column)

        async with asyncio.TaskGroup() as group:
            for column in self.columns:
                group.create_task(fill(column))

    def answers(self) -> list[Answer]:
        answers = []
        for column in self.columns:
            answers += [self._answer(column.label, sample) for sample in column.samples]
            if column.error and not any(sample.error for sample in column.samples):
                answers.append(
                    Answer(model=column.label, reply="", outcome="error", error=column.error)
                )
        return answers

    def tally(self, column: Column) -> list[tuple[str, int]]:
        """How often each answer came, the commonest first. Letter case makes no difference."""
        said = [self._gist(sample) for sample in column.samples]
        spelling = {text.casefold(): text for text in reversed(said)}
        return [(spelling[text], n) for text, n in Counter(map(str.casefold, said)).most_common()]

    def failure(self) -> NerfError | None:
        causes = [f"{column.label}: {column.error}" for column in self.columns if column.error]
        return NerfError("\n".join(causes)) if causes else None

    async def _round(
        self, store: Store, column: Column, times: int, changed: Callable[[Column], None]
    ) -> None:
        name = column.model.name

        def stream(so_far: Callable[[], Reply]) -> None:
            column.arriving = so_far
            changed(column)

        def count(done: int, _planned: int | None, _cost: str) -> None:
            column.waiting = times - done
            changed(column)

        await wait_if_running(store.home, name)
        with model_lock(store.home, name, patience=0.05):
            _close_unfinished(store, name)
            try:
                run = await execute(
                    store,
                    column.model,
                    self._panel,
                    kind=RunKind.PROBE,
                    label=_LABEL,
                    repeats=times,
                    progress=count,
                    on_output=stream if times == 1 else None,
                )
            except asyncio.CancelledError:
                for stopped in _close_unfinished(store, name):
                    column.samples += run_samples(store, stopped.id)
                raise
        samples = list(run_samples(store, run.id))
        column.samples += samples
        column.error = next((sample.error for sample in samples if sample.error), run.error)

    def _answer(self, label: str, sample: Sample) -> Answer:
        return Answer(
            model=label,
            reply=sample.reply.written,
            outcome=str(sample.outcome.word(self.item.open_ended)),
            output_tokens=sample.reply.output_tokens,
            latency_ms=sample.reply.latency_ms,
            cost_usd=sample.reply.cost_usd,
            error=sample.error,
        )

    def _gist(self, sample: Sample) -> str:
        if sample.outcome not in GRADED:
            return f"({sample.outcome})"
        answer = sample.answer or offered_answer("?", sample.reply)
        return one_line(answer or sample.reply.written, 60) or "(nothing)"


def inquire(
    store: Store,
    prompt: str,
    specs: Sequence[str],
    target: str | None = None,
    *,
    allow_secrets: bool = False,
) -> Inquiry:
    """A spec is a watched model or PROVIDER/MODEL_ID, perhaps with settings as in `compare`.

    What looks like a secret raises SecretError, unless it is allowed.
    """
    config = store.home.config()
    columns = columns_for(config, specs)
    if len(prompt) > MOST_CHARACTERS:
        raise InputError(f"The prompt is over {MOST_CHARACTERS:,} characters long. Shorten it.")
    item = replace(prompt_item(storable(prompt), key_of(target)), probe=_PROBE)
    if not allow_secrets and (secrets := secrets_in([item], config)):
        raise SecretError(
            f"The prompt seems to hold {listed(secrets)}, so it was neither sent nor stored."
        )
    return Inquiry(freeze("asked prompt", [item], private=True), columns)


def columns_for(config: Config, specs: Sequence[str]) -> list[Column]:
    models = {spec: model_of(config, spec) for spec in specs}
    if not 1 <= len(models) <= MOST_MODELS:
        raise InputError(f"Name 1 to {MOST_MODELS} models to ask, each with --model.")
    return [
        Column(
            spec,
            model if model.name in config.models else without_shared_key(model, models.values()),
        )
        for spec, model in models.items()
    ]


def key_of(target: str | None) -> Key:
    return Key() if target is None else Key("answer", target)


def check_keepable(store: Store, panel: str) -> None:
    """Refuses a built-in panel, or a name that no panel may have."""
    if (name := listed_name(store, panel)) in built_in_names():
        own_panel(store, name)
    elif name not in panel_names(store):
        check_name(name)


def earlier_prompts(store: Store, most: int = 100) -> list[str]:
    """The latest first, each once."""
    return latest_questions(store, _PROBE, most)


def _close_unfinished(store: Store, model: str) -> list[Run]:
    """A prompt is asked as often as was wished, so an earlier round is never resumed."""
    runs = [run for run in unfinished_runs(store, model) if run.label == _LABEL]
    return [close_run(store, run, RunStatus.PARTIAL, datetime.now(UTC)) for run in runs]
