"""Turns items into requests, in the form that the endpoint has been found to take."""

import logging
from collections.abc import Callable

from msgspec import to_builtins
from msgspec.structs import replace

from nerfconsole.panels.library import corrected_items
from nerfconsole.providers.adaptations import after_rejection, shows_reasoning, used_up_by_reasoning
from nerfconsole.providers.base import Fault, OnOutput, Provider, Request, RequestSettings
from nerfconsole.providers.presets import preset_of
from nerfconsole.records import (
    IDENTITY,
    Adaptations,
    Constraints,
    Item,
    Model,
    Panel,
    Reply,
    RunStatus,
)
from nerfconsole.runner.series import related_series
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import every_run

log = logging.getLogger(__name__)

Charge = Callable[[Item, Reply], None]  # takes a paid attempt that gives no sample

_DEFAULT_TIMEOUT = 600.0
_MOST_FORMS = 8  # that are tried for one item
_KEPT = "This series keeps its requests as they were. Add the model under a new --name to adapt."


class RequestBuilder:
    """Resolves a model's settings once, for all the requests of a run."""

    def __init__(
        self, model: Model, adaptations: Adaptations | None = None, *, may_adapt: bool = True
    ) -> None:
        self.adaptations = adaptations or Adaptations()
        self._model, self.may_adapt = model, may_adapt
        self.on_output: OnOutput | None = None
        self._answers_at_once = False
        self._preset = preset_of(model.provider)
        self._settings = RequestSettings(
            system=model.system,
            temperature=model.temperature,
            top_p=model.top_p,
            effort=model.effort,
            max_tokens=model.max_tokens,
            logprobs=self._preset.logprobs,
            stream=model.stream,
            extra_body=model.extra_body or {},
            timeout=model.timeout or _DEFAULT_TIMEOUT,
        )

    def cap(self, tokens: int) -> None:
        """Cuts every reply sooner than the model's own settings would."""
        self._settings = replace(
            self._settings, max_tokens=min(tokens, self._settings.max_tokens or tokens)
        )

    def request(self, item: Item, form: Adaptations | None = None) -> Request:
        usual, form = self._settings, form or self.adaptations
        # The two system prompts go as one, since many chat templates take no second.
        prompts = [message.content for message in item.messages if message.role == "system"]
        system = "\n\n".join(filter(None, [usual.system, *prompts])) or None
        # Reasoning counts against the cap, so an item's cut would end it before the first word.
        # Nor would the first token, which logprobs describe, be the answer's.
        reasons = form.reasons or usual.effort not in (None, "none")
        cap = usual.max_tokens
        constraints = item.constraints or Constraints()
        least = form.least_cap or self._preset.least_cap
        if item.max_tokens is not None and not reasons:
            cap = max(item.max_tokens, least)
        elif (logged := constraints.max_tokens) and not reasons:
            cap = max(min(logged, cap or logged), least)
        logprobs = item.logprobs and usual.logprobs and not (reasons or form.no_logprobs)
        stream = usual.stream and not form.no_stream
        return Request(
            messages=tuple(message for message in item.messages if message.role != "system"),
            tools=item.tools,
            settings=replace(
                usual, system=system, max_tokens=cap, logprobs=logprobs, stream=stream
            ),
            adaptations=form,
            constraints=constraints,
            continues=item.workspace is not None,
            answer_key=item,
            on_output=self.on_output,
        )

    async def ask(self, provider: Provider, item: Item, charge: Charge) -> Reply:
        """Sends another form where the endpoint calls for one. Any other fault is raised."""
        form, forms_left = self.adaptations, _MOST_FORMS
        while True:
            request, forms_left = self.request(item, form), forms_left - 1
            try:
                reply = await provider.ask(request)
            except Fault as fault:
                if fault.partial:
                    charge(item, fault.partial)
                form = after_rejection(self._model, request, fault.rejection)
                if form == request.adaptations or forms_left <= 0:
                    raise
                # An identity item is new to an older series, which loses nothing by its form.
                if not self.may_adapt and item.probe != IDENTITY:
                    raise Fault(fault.kind, f"{str(fault).splitlines()[0]}\n{_KEPT}") from None
            else:
                log.debug("%s: %s", self._model.name, reply)
                if not self.may_adapt:
                    return reply
                # llama.cpp gives half a character neither text nor logprobs. That is no sign of
                # reasoning in a model whose first token has been seen to be the answer's.
                self._answers_at_once |= bool(reply.text and reply.logprobs)
                by_chance = self._answers_at_once and not shows_reasoning(reply)
                if by_chance or not used_up_by_reasoning(self._model, request, reply):
                    self._remember(replace(form, reasons=form.reasons or shows_reasoning(reply)))
                    return reply
                charge(item, reply)
                form = replace(form, reasons=True)
            log.debug("%s: asking again with %s", self._model.name, to_builtins(form))

    def _remember(self, form: Adaptations) -> None:
        """Only a form that has worked. Requests in flight may each have learnt something."""
        if form != self.adaptations:
            learnt = to_builtins(replace(form, too_long=()))
            self.adaptations = replace(self.adaptations, **learnt)

    def leave_out(self, item: Item) -> None:
        too_long = tuple(sorted({*self.adaptations.too_long, item.id}))
        self.adaptations = replace(self.adaptations, too_long=too_long)


def builder_for(
    store: Store, model: Model, panel_hash: str | None, *, watched: bool
) -> RequestBuilder:
    """A series adapts until it has one usable run. From then on, its requests never change."""
    own, others = related_series(store, model, panel_hash)
    adaptations = own.adaptations if own else None
    if adaptations is None:
        borrowed = next((series.adaptations for series in others if series.adaptations), None)
        adaptations = replace(borrowed or Adaptations(), too_long=())
    runs = list(every_run(store, own.id)) if own else []
    # A probe is set beside its model's history, so it keeps that form whole.
    if watched and not any(run.was_answered for run in runs):
        adaptations = adaptations.learnt()
    fixed = any(run.usable and run.status is not RunStatus.STOPPED for run in runs)
    return RequestBuilder(model, adaptations, may_adapt=not fixed)


def fitting_items(store: Store, model: Model, panel: Panel) -> list[Item]:
    """The panel, with its answer key corrected, less what this series has found too long."""
    own, _ = related_series(store, model, panel.hash)
    too_long = own.adaptations.too_long if own and own.adaptations else ()
    return [item for item in corrected_items(store, panel).values() if item.id not in too_long]
