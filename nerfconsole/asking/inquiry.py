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
from nerfconsole.panels.growth import Growth, Key, keep_prompt, offered_answer, prompt_item
from nerfconsole.panels.library import built_in_names, check_name, listed_name, own_panel
from nerfconsole.probes.identity import IDENTITY_ITEMS
from nerfconsole.providers.keys import with_settings, without_shared_key
from nerfconsole.records import GRADED, Model, Panel, Reply, Run, RunKind, RunStatus, Sample, Series
from nerfconsole.runner.budget import CostEstimate, estimate
from nerfconsole.runner.execute import close_run, execute
from nerfconsole.runner.locks import model_lock, wait_if_running
from nerfconsole.runner.series import series_settings
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import latest_questions, panel_names, series_panel
from nerfconsole.store.runs import unfinished_runs
from nerfconsole.store.samples import run_samples
from nerfconsole.store.series import get_series
from nerfconsole.text import listed, one_line, storable
from nerfconsole.watch.models import model_of

MOST_CHARACTERS = 400_000
MOST_MODELS, MOST_TIMES = 16, 100

_PROBE = "ask"  # also keeps its series apart from that of a panel which keeps the same prompt
_LABEL = "ask"
_MOST_RECALLED = 100
_REQUEST_SETTINGS = ("effort", "temperature", "top_p", "max_tokens", "system", "extra_body", "host")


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
    """One model's part in an inquiry. A screen draws it while another thread fills it."""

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

    async def ask(self, store: Store, times: int = 1) -> None:
        """Adds to each column. Cancelling it ends every request, and keeps the replies so far."""
        if not isinstance(times, int) or not 1 <= times <= MOST_TIMES:
            raise InputError(f"A prompt can be asked 1 to {MOST_TIMES} times at once.")
        # Two settings of a model share its lock.
        turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

        async def fill(column: Column) -> None:
            column.error, column.waiting = None, times
            try:
                async with turns[column.model.name]:
                    await self._round(store, column, times)
            except NerfError as error:
                column.error = str(error)
            finally:
                column.waiting, column.arriving = 0, None

        async with asyncio.TaskGroup() as group:
            for column in self.columns:
                group.create_task(fill(column))

    def keep(self, store: Store, panel: str, target: str | None) -> Growth:
        """Adds the prompt to a panel. Any secret in it was allowed when this was made."""
        check_keepable(store, panel)
        return keep_prompt(store, panel, self.item.question, _key(target), allow_secrets=True)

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

    async def _round(self, store: Store, column: Column, times: int) -> None:
        name = column.model.name

        def stream(so_far: Callable[[], Reply]) -> None:
            column.arriving = so_far

        def count(done: int, _planned: int | None, _cost: str) -> None:
            column.waiting = times - done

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
    item = replace(prompt_item(storable(prompt), _key(target)), probe=_PROBE)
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


def _key(target: str | None) -> Key:
    return Key() if target is None else Key("answer", target)


def check_keepable(store: Store, panel: str) -> None:
    """Refuses a built-in panel, or a name that no panel may have."""
    if (name := listed_name(store, panel)) in built_in_names():
        own_panel(store, name)
    elif name not in panel_names(store):
        check_name(name)


def earlier_prompts(store: Store) -> list[str]:
    """The latest first, each once."""
    return latest_questions(store, _PROBE, _MOST_RECALLED)


def _close_unfinished(store: Store, model: str) -> list[Run]:
    """A prompt is asked as often as was wished, so an earlier round is never resumed."""
    runs = [run for run in unfinished_runs(store, model) if run.label == _LABEL]
    return [close_run(store, run, RunStatus.PARTIAL, datetime.now(UTC)) for run in runs]


def inquire_again(store: Store, run: Run, sample: Sample) -> Inquiry:
    """Its one column begins with the stored sample, and `ask` adds today's beside it."""
    series = get_series(store, run.series)
    panel = series_panel(store, series)
    items = {item.id: item for item in (*IDENTITY_ITEMS, *panel.items)} if panel else {}
    item = items.get(sample.item)
    if panel is None or item is None or not item.messages:
        raise InputError(
            "That request is not stored, so it cannot be sent again. Type it with `ask`."
        )
    # The panel's hash puts it in the same series, which knows the form that its requests took.
    column = Column(run.model, _model_then(store, series), [sample])
    return Inquiry(replace(panel, items=(item,)), [column])


def _model_then(store: Store, series: Series) -> Model:
    """With the settings of the series. A key or a header goes only to its own host."""
    model, settings = store.home.config().models.get(series.model), series.settings
    if model and series_settings(model, series.panel) == settings:
        return model
    if series.imported:  # its address and settings are a stranger's word
        raise InputError(
            f"That reply was imported, and {series.model} is set up in another way here.\n"
            "Type the prompt with `ask`, or watch the model with `import --watch`."
        )
    if model is None or model.provider != settings["provider"]:
        model = Model(name=series.model, provider=settings["provider"], model_id="-")
    then = {name: settings.get(name) for name in (*_REQUEST_SETTINGS, "model_id")}
    then |= {"base_url": settings.get("endpoint"), "hermetic": settings.get("hermetic", True)}
    return with_settings(model, then)
