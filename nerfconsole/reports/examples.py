"""The few items that show a change or a finding best, with their replies."""

from collections.abc import Callable, Iterator
from math import log

from msgspec.structs import replace

from nerfconsole.config import checked_model
from nerfconsole.documents.blocks import Code, Example, Line, Private, Quote
from nerfconsole.errors import InputError
from nerfconsole.panels.library import corrected_items
from nerfconsole.providers.presets import check_model
from nerfconsole.records import FINDING_NAMES, Finding, Item, Outcome, Run, Sample, State, Verdict
from nerfconsole.reports.evidence import Evidence
from nerfconsole.reports.lengths import LENGTH_SIGNALS
from nerfconsole.reports.periods import ItemTally
from nerfconsole.reports.wording import moment
from nerfconsole.runner.reproduce import reproduce
from nerfconsole.runner.series import with_usual_host
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import item_samples
from nerfconsole.text import counted, whole
from nerfconsole.transcripts import prompt_text, reply_text

_MOST_EXAMPLES = 3
_MOST_REPEATS = 4
_LONGEST_PASTED = 4000  # characters of a prompt whose request still fits in the Markdown
_STAND_IN = {"provider": "openai-compatible", "base_url": "http://127.0.0.1:8080/v1"}
_SOME_ADDRESS = "https://YOUR-ENDPOINT/v1"
_OUTCOME_RATES = {"refused", "truncated", "unparsed", "other_model"}


def examples(store: Store, evidence: Evidence) -> tuple[list[Example], str]:
    """The items that show an alarm best, and a sentence on how they were chosen."""
    verdict = evidence.verdict
    if not verdict.open_incident or len(evidence.periods) < 2:
        return [], ""
    before, after = (period.items for period in evidence.periods)
    items = corrected_items(store, evidence.panel) if evidence.panel else {}
    paired = sorted(before.keys() & after.keys())
    open_ended = {name for name, item in items.items() if item.open_ended}
    gains = [_right(after[item]) - _right(before[item]) for item in set(paired) - open_ended]
    weigh, chosen_by = _criterion(verdict)
    weights = {item: weigh(before[item], after[item]) for item in paired}
    if verdict.state is State.CHANGED and weigh is not _stretch and not _of_rates(verdict):
        moved = verdict.lead.items[::-1] if verdict.lead else ()
        weights = {item: moved.index(item) + 1 if item in moved else 0 for item in paired}
        weigh, chosen_by = _stretch, "that moved the most"
    chosen = sorted(
        (item for item in paired if weights[item] > 0 and item not in evidence.flags),
        key=lambda item: (item in items and _cannot_be_pasted(items[item]), -weights[item]),
    )[:_MOST_EXAMPLES]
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
        summary += f" The examples are those {chosen_by}: they illustrate, and do not prove."
    rights = (None, None) if weigh is _stretch else (weigh is _fall, weigh is _rise)
    found = []
    for name in chosen:
        tallies = (before[name], after[name])
        samples = [
            (when, *_latest_sample(store, name, tally, right))
            for when, tally, right in zip(("Before", "Now"), tallies, rights, strict=True)
        ]
        note = _note(*tallies, open_ended=name in open_ended)
        found.append(_example(store, evidence, name, items.get(name), note, samples))
    return found, summary


def proofs(store: Store, evidence: Evidence, finding: Finding) -> Iterator[Example]:
    """Replies that show a finding."""
    runs = {run.number: run for run in evidence.runs}
    items = corrected_items(store, evidence.panel) if evidence.panel else {}
    note = f"Shows the finding “{FINDING_NAMES[finding.kind]}”."
    for number, name in finding.proof[:_MOST_EXAMPLES]:
        if run := runs.get(number):
            samples = item_samples(store, run.id, name)[:_MOST_REPEATS]
            shown = [(f"Run {number}", run, sample) for sample in samples]
            yield _example(store, evidence, name, items.get(name), note, shown)


def _example(
    store: Store,
    evidence: Evidence,
    name: str,
    item: Item | None,
    note: str,
    samples: list[tuple[str, Run, Sample]],
) -> Example:
    withheld = item is not None and item.withheld
    asked = item if item and item.messages and not withheld else None
    return Example(
        title=Private(("Item ", Code(name)), "name", "One of the sender's own prompts"),
        note=note,
        prompt=Private(_prompt(asked), "text") if asked else None,
        replies=[
            Quote(_label(*shown), None if withheld else Private(reply_text(shown[2].reply), "text"))
            for shown in samples
        ],
        command=Private(_command(store, evidence, asked), "text") if asked else None,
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


def _command(store: Store, evidence: Evidence, item: Item) -> Quote | None:
    """From the series, and not from config.toml, which may have changed or be another's."""
    if evidence.series is None:
        return None
    settings = {"name": evidence.name, **evidence.series.settings}
    settings["base_url"] = settings.pop("endpoint", None)
    label = "To ask it again, paste this into a shell. Replies vary, so try it a few times:"
    if evidence.simulated:
        settings |= _STAND_IN
        label = "The simulator has no address, so this asks a local Chat Completions server:"
    try:
        check_model(model := checked_model(settings))
    except InputError:  # an imported series may not say how it was asked
        return None
    if now := evidence.model:
        model = replace(model, key_env=now.key_env, headers=now.headers, stream=now.stream)
    model = with_usual_host(store, model, evidence.series.panel)
    bare = replace(model, headers=None)  # a header may name an account
    elsewhere = replace(bare, base_url=bare.base_url and _SOME_ADDRESS)
    whole, without_headers, without_address = (
        reproduce(form, item, evidence.series.adaptations) for form in (model, bare, elsewhere)
    )
    line = Private(whole, "note", Private(without_headers, "address", without_address))
    return Quote(label, line, whole=True)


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
    label: Line = (
        ("Prompt, with the expected answer ", Code(item.target)) if plain_target else "Prompt"
    )
    return Quote(label, prompt_text(item))


def _latest_sample(
    store: Store, item: str, tally: ItemTally, right: bool | None
) -> tuple[Run, Sample]:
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
    return run, sample


def _label(period: str, run: Run, sample: Sample) -> Line:
    reply = sample.reply
    outcome = sample.outcome.word(sample.open_ended)
    parts = [f"{period}: {outcome}. {moment(sample.time or run.started_at)} UTC"]
    if reply.output_tokens is not None:
        parts.append(f", {counted(reply.output_tokens, 'token')}")
    if reply.reasoning_tokens:
        parts.append(f" ({reply.reasoning_tokens:,} of reasoning)")
    if sample.outcome is Outcome.OTHER_MODEL and reply.served_model:
        parts += [", served by ", Code(reply.served_model)]
    parts += [", request ", Code(reply.request_id)] if reply.request_id else [", no request id"]
    return tuple(parts)
