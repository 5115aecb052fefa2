"""The few items that show a change or a finding best, with their replies."""

from collections.abc import Iterator

from msgspec.structs import replace

from nerfconsole.config import checked_model
from nerfconsole.documents.blocks import Code, Example, Line, Private, Quote
from nerfconsole.errors import InputError
from nerfconsole.panels.library import corrected_items
from nerfconsole.providers.presets import check_model
from nerfconsole.records import FINDING_NAMES, Finding, Item, Outcome, Run, Sample
from nerfconsole.reports.evidence import Evidence
from nerfconsole.reports.periods import ItemTally, Pair, telling_pairs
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


def examples(store: Store, evidence: Evidence) -> tuple[list[Example], str]:
    """The items that show an alarm best, and a sentence on how they were chosen."""
    verdict = evidence.verdict
    if not verdict.open_incident or len(evidence.periods) < 2:
        return [], ""
    before, after = (period.items for period in evidence.periods)
    items = corrected_items(store, evidence.panel) if evidence.panel else {}
    open_ended = {name for name, item in items.items() if item.open_ended}
    keyed = (before.keys() & after.keys()) - open_ended
    gains = [after[item].share_right - before[item].share_right for item in keyed]
    pairs, chosen_by = telling_pairs(verdict, *evidence.periods)
    chosen = sorted(
        (pair for pair in pairs if pair.item not in evidence.flags),
        key=lambda pair: pair.item in items and _cannot_be_pasted(items[pair.item]),
    )[:_MOST_EXAMPLES]
    summary = (
        f"Of {counted(len(gains), 'item')} asked in both periods,"
        f" {sum(gain < 0 for gain in gains):,} did worse and {sum(gain > 0 for gain in gains):,}"
        " did better; some always do by chance."
        if gains
        else "No item that was asked in both periods has a right answer."
    )
    if chosen:
        if any(pair not in chosen for pair in pairs[: len(chosen)]):
            chosen_by += ", of those that are not flagged and can be quoted in full"
        summary += f" The examples are those {chosen_by}: they illustrate, and do not prove."

    def example(pair: Pair) -> Example:
        sides = zip(("Before", "Now"), (pair.before, pair.now), pair.samples(store), strict=True)
        shown = [(when, run, sample) for when, run, sample in sides if run and sample]
        note = _note(before[pair.item], after[pair.item], open_ended=pair.item in open_ended)
        return _example(store, evidence, pair.item, items.get(pair.item), note, shown)

    return list(map(example, chosen)), summary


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
    if now := evidence.status.model:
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
