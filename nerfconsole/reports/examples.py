"""The few items that show a change or a finding best, with their replies."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from math import log

import msgspec

from nerfconsole.config import checked_model
from nerfconsole.errors import InputError
from nerfconsole.panels.library import corrected_items
from nerfconsole.providers.presets import check_model
from nerfconsole.records import Item, Outcome, Run, Sample, State, Verdict
from nerfconsole.reports.document import Block, Example, Line, Literal, Paragraph, Quote
from nerfconsole.reports.evidence import Disclosure, Evidence
from nerfconsole.reports.lengths import LENGTH_SIGNALS
from nerfconsole.reports.periods import ItemTally
from nerfconsole.reports.wording import FINDING_NAMES, moment
from nerfconsole.runner.reproduce import reproduce
from nerfconsole.runner.requests import adaptations_of
from nerfconsole.runner.series import with_usual_host
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import item_samples
from nerfconsole.text import counted, whole
from nerfconsole.transcripts import prompt_text, reply_text

_MOST_EXAMPLES = 3
_MOST_REPEATS = 4
_LONGEST_PASTED = 4000  # characters of a prompt whose request still fits in the Markdown
_STAND_IN = {"provider": "openai-compatible", "base_url": "http://127.0.0.1:8080/v1"}
_OUTCOME_RATES = {"refused", "truncated", "unparsed", "other_model"}


def examples(store: Store, evidence: Evidence, disclosure: Disclosure) -> Iterator[Block]:
    if not evidence.verdict.open_incident or len(evidence.periods) < 2:
        return
    before, after = (period.items for period in evidence.periods)
    items = corrected_items(store, evidence.panel) if evidence.panel else {}
    paired = sorted(before.keys() & after.keys())
    open_ended = {name for name, item in items.items() if item.open_ended}
    gains = [_right(after[item]) - _right(before[item]) for item in set(paired) - open_ended]
    weigh, chosen_by = _criterion(evidence.verdict)
    weights = {item: weigh(before[item], after[item]) for item in paired}
    if (
        evidence.verdict.state is State.CHANGED
        and weigh is not _stretch
        and not _of_rates(evidence.verdict)
    ):
        moved = evidence.verdict.moved_items[::-1]
        weights = {item: moved.index(item) + 1 if item in moved else 0 for item in paired}
        weigh, chosen_by = _stretch, "that moved the most"
    chosen = sorted(
        (item for item in paired if weights[item] > 0 and item not in evidence.flags),
        key=lambda item: (item in items and _cannot_be_pasted(items[item]), -weights[item]),
    )[: _MOST_EXAMPLES if disclosure.items else 0]
    summary = (
        f"Of {counted(len(gains), 'item')} asked in both periods,"
        f" {sum(gain < 0 for gain in gains):,} did worse and {sum(gain > 0 for gain in gains):,}"
        " did better; some always do by chance."
        if gains
        else "No item that was asked in both periods has a right answer."
    )
    if chosen:
        passed_over = max((weights[item] for item in paired if item not in chosen), default=0)
        if passed_over > min(weights[item] for item in chosen):
            chosen_by += ", of those that are not flagged and can be quoted in full"
        summary += f" Below are those {chosen_by}: they illustrate the finding and do not prove it."
        summary += "" if disclosure.text else " Prompts and replies were left out."
    yield Paragraph(summary)
    ask_again = _reproducer(store, evidence, disclosure) if disclosure.endpoint else None
    if chosen and disclosure.text and ask_again is None:
        yield Paragraph("The endpoint is private or was not recorded, so no request is given.")
    for item in chosen:
        tallies = (before[item], after[item])
        rights = (None, None) if weigh is _stretch else (weigh is _fall, weigh is _rise)
        quoted = disclosure.text and not (item in items and items[item].withheld)
        replies = [
            _reply(store, period.name, item, tally, right, text=quoted)
            for period, tally, right in zip(evidence.periods, tallies, rights, strict=True)
        ]
        note = _note(*tallies, open_ended=item in open_ended)
        asked = items[item] if quoted and item in items and items[item].messages else None
        yield Example(
            title=(Literal(item), f" ({before[item].probe})" if before[item].probe else ""),
            note=note,
            prompt=_prompt(asked) if asked else None,
            replies=replies,
            command=ask_again(asked) if asked and ask_again else None,
        )


def proofs(store: Store, evidence: Evidence, disclosure: Disclosure) -> Iterator[Block]:
    """Each finding, with replies that show it."""
    runs = {run.number: run for run in evidence.runs}
    items = corrected_items(store, evidence.panel) if evidence.panel else {}
    ask_again = _reproducer(store, evidence, disclosure) if disclosure.endpoint else None
    for finding in evidence.verdict.findings:
        yield Paragraph(finding.text)
        for number, name in finding.proof[: _MOST_EXAMPLES if disclosure.items else 0]:
            quoted = disclosure.text and not (name in items and items[name].withheld)
            item = items[name] if quoted and name in items and items[name].messages else None
            samples = item_samples(store, runs[number].id, name)[:_MOST_REPEATS]
            yield Example(
                title=Literal(name),
                note=f"Shows the finding “{FINDING_NAMES[finding.kind]}”.",
                prompt=_prompt(item) if item else None,
                replies=[_quote(f"Run {number}", runs[number], s, text=quoted) for s in samples],
                command=ask_again(item) if item and ask_again else None,
            )


def _cannot_be_pasted(item: Item) -> bool:
    return item.withheld or item.characters > _LONGEST_PASTED


def _criterion(verdict: Verdict) -> tuple[Callable[[ItemTally, ItemTally], float], str]:
    alarmed = {effect.signal for effect in verdict.effects if effect.alarmed}
    if verdict.state is State.IMPROVED:
        return _rise, "that gained the most"
    if verdict.state is State.CHANGED and alarmed & LENGTH_SIGNALS and not _of_rates(verdict):
        return _stretch, "whose replies changed the most in length"
    return _fall, "that fell the most"


def _of_rates(verdict: Verdict) -> bool:
    return any(effect.alarmed and effect.signal in _OUTCOME_RATES for effect in verdict.effects)


def _right(tally: ItemTally) -> float:
    return tally.correct / tally.answered


def _fall(before: ItemTally, after: ItemTally) -> float:
    return _right(before) - _right(after)


def _rise(before: ItemTally, after: ItemTally) -> float:
    return _fall(after, before)


def _stretch(before: ItemTally, after: ItemTally) -> float:
    return abs(log(after.tokens / before.tokens)) if before.tokens and after.tokens else 0.0


def _reproducer(
    store: Store, evidence: Evidence, disclosure: Disclosure
) -> Callable[[Item], Quote] | None:
    """From the series, and not from config.toml, which may have changed or be another's."""
    if evidence.series is None:
        return None
    settings = {"name": evidence.name, **evidence.series.settings}
    settings["base_url"] = settings.pop("endpoint", None)
    label = "To ask it again, paste this into a shell. Replies vary, so try it a few times:"
    if evidence.simulated:
        settings |= _STAND_IN
        label = "The simulator has no address, so this asks a local Chat Completions server:"
    with suppress(InputError):  # an imported series may not say how it was asked
        check_model(model := checked_model(settings))
        if now := evidence.model:
            headers = now.headers if disclosure.notes else None  # they may name an account
            model = msgspec.structs.replace(
                model, key_env=now.key_env, headers=headers, stream=now.stream
            )
        model = with_usual_host(store, model, evidence.series.panel)
        adaptations = adaptations_of(store, evidence.series)
        return lambda item: Quote(label, reproduce(model, item, adaptations), whole=True)
    return None


def _note(before: ItemTally, after: ItemTally, *, open_ended: bool) -> str:
    note = f"Correct in {before.correct:,} of {before.answered:,} baseline samples"
    note += f", and {after.correct:,} of {after.answered:,} since."
    if open_ended:
        note = "This prompt has no right answer."
    if before.tokens and after.tokens:
        note += f" Typical output tokens: {whole(before.tokens)}, then {whole(after.tokens)}."
    return note


def _prompt(item: Item) -> Quote:
    plain_target = item.target and len(item.target) <= 80 and item.grader != "open"
    label: Line = ("Prompt, with target ", Literal(item.target)) if plain_target else "Prompt"
    return Quote(label, prompt_text(item))


def _reply(
    store: Store, period: str, item: str, tally: ItemTally, right: bool | None, *, text: bool
) -> Quote:
    """The period's latest sample: a correct one, another, or (with None) either."""
    latest = {True: tally.last_correct, False: tally.last_other}
    runs = [run for correct, run in latest.items() if run and right in (None, correct)]
    run = max(runs, key=lambda run: run.started_at)
    sample = next(
        sample
        for sample in item_samples(store, run.id, item)
        if sample.outcome is not Outcome.ERROR
        and right in (None, sample.outcome is Outcome.CORRECT)
    )
    return _quote(period, run, sample, text=text)


def _quote(period: str, run: Run, sample: Sample, *, text: bool) -> Quote:
    said = reply_text(sample.reply)
    return Quote(_label(period, run, sample), said if text and said else None)


def _label(period: str, run: Run, sample: Sample) -> Line:
    reply = sample.reply
    outcome = sample.outcome.word(sample.open_ended)
    parts = [f"{period}: {outcome}. {moment(sample.time or run.started_at)} UTC"]
    if reply.output_tokens is not None:
        parts.append(f", {counted(reply.output_tokens, 'token')}")
    if reply.reasoning_tokens:
        parts.append(f" ({reply.reasoning_tokens:,} of reasoning)")
    if sample.outcome is Outcome.OTHER_MODEL and reply.served_model:
        parts += [", served by ", Literal(reply.served_model)]
    parts += [", request ", Literal(reply.request_id)] if reply.request_id else [", no request id"]
    return tuple(parts)
