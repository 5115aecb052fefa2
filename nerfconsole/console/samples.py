"""A sample as every screen shows it, and the one way in which two replies are set apart."""

import re
from difflib import SequenceMatcher

from rich.text import Text

from nerfconsole.console.content import (
    BAD,
    LIVE,
    MUTED,
    OUTCOME_MARKS,
    WARN,
    joined,
    line,
    lines,
    long_text,
    paragraphs,
    plain,
)
from nerfconsole.graders.grading import target_text
from nerfconsole.records import Item, Outcome, Sample
from nerfconsole.reports.wording import reply_figures
from nerfconsole.transcripts import reply_text

_ALIKE = 0.4  # below this share of common words, marking every other word would say nothing
_MOST_WORDS = 1500  # the comparison is quadratic


def text_of(sample: Sample | None) -> Text:
    return long_text(reply_text(sample.reply, reasoning=True)) if sample else Text()


def mark_differences(before: Text, now: Text) -> None:
    """Marks the words that only one side has, where the two are alike enough for that to help."""
    words = [list(re.finditer(r"\w+|\S", text.plain))[-_MOST_WORDS:] for text in (before, now)]
    matcher = SequenceMatcher(None, [w[0] for w in words[0]], [w[0] for w in words[1]])
    if not all(words) or (matcher.ratio() < _ALIKE and max(map(len, words)) > 20):
        return
    for tag, *ends in matcher.get_opcodes():
        for text, side, (start, end), tone in zip(
            (before, now), words, (ends[:2], ends[2:]), (LIVE, WARN), strict=True
        ):
            if tag != "equal" and end > start:
                text.stylize(f"bold reverse {tone}", side[start].start(), side[end - 1].end())


def outcome_label(outcome: Outcome, open_ended: int | None) -> Text:
    mark, style = OUTCOME_MARKS[outcome]
    return plain(f"{mark} {outcome.word(open_ended)}", f"bold {style}")


def described(sample: Sample | None, text: Text) -> Text:
    """Its outcome and figures, above its `text`, which may have been marked."""
    if sample is None:
        return plain("This run did not ask the item.", MUTED)
    reply, (_, style) = sample.reply, OUTCOME_MARKS[sample.outcome]
    facts = joined(
        outcome_label(sample.outcome, sample.open_ended),
        *(plain(figure, MUTED) for figure in reply_figures(reply)),
    )
    answer = plain("Read as ", MUTED) + line(sample.answer, style, 120) if sample.answer else None
    reasoning = None if reply.turns else reply.reasoning
    body = paragraphs(
        long_text(sample.error, BAD) if sample.error else None,
        text,
        long_text(f"Reasoning:\n{reasoning}", MUTED) if reasoning else None,
    )
    return paragraphs(lines(facts, answer), body or plain("No text was stored.", MUTED))


def answer_key(item: Item) -> Text:
    if item.open_ended:
        return plain("It has no right answer, and is watched for change.", MUTED)
    target = plain("Key ", MUTED) + line(target_text(item), "bold", 140) if item.target else None
    return joined(target, line(f"{item.grader} grader", MUTED))
