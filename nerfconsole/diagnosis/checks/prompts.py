"""Checks that a prompt reaches the model as it was sent: whole, and with nothing added."""

import random
from functools import partial

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Step,
    Trial,
    Trials,
    answered,
    filler,
    no_reply,
    prompt,
)
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.records import FaultKind, Item, Model
from nerfconsole.text import one_line

# Words, and how many prompts of that size. Servers cut at 2,048, 4,096 or 8,192 tokens.
_SIZES = {200: 2, 1000: 2, 3000: 2, 6000: 1, 12_000: 1}
_LEAST_TOKENS_A_WORD = 0.8  # no tokenizer needs so few
_LEAST_CONTEXT = 3000  # words. No current model has less, so it is the server that is set too low
_SLOW_MS = 120_000  # a prompt of twice the size may then time out, again and again


def _context_steps(_model: Model, nonce: str) -> list[Step]:
    draw = random.Random(nonce)
    return [
        Step(
            _step(words),
            [_item(words, n, draw) for n in range(count)],
            only_if=partial(_should_send, words),
        )
        for words, count in _SIZES.items()
    ]


def _step(words: int) -> str:
    return f"{words} words"


def _item(words: int, number: int, draw: random.Random) -> Item:
    red, blue = draw.sample(range(10_000, 100_000), 2)
    text = (
        f"The red code is {red}.\n{filler(words)}\nThe blue code is {blue}.\n"
        "Reply with the red code and the blue code, and nothing else."
    )
    return prompt(f"context-{words}-{number}", text, target=f"{red} {blue}", max_tokens=40)


def _should_send(words: int, trials: Trials) -> bool:
    """Longer prompts cost more, and are not sent once a shorter one was cut, refused or slow."""
    shorter = [answered(trials, _step(size)) for size in _SIZES if size < words]
    return all(own and not _was_slow(own[-1]) for own in shorter) and not _cut(trials)


def _was_slow(trial: Trial) -> bool:
    return (trial.reply.latency_ms or 0) > _SLOW_MS


def _counts(trials: Trials, words: int) -> list[int]:
    return [trial.reply.input_tokens or 0 for trial in answered(trials, _step(words))]


def _counts_tokens(trials: Trials) -> bool:
    least = min(_SIZES)
    return min(_counts(trials, least), default=0) >= _LEAST_TOKENS_A_WORD * least


def _cut(trials: Trials) -> int | None:
    """The first size at which the server counted fewer tokens than there were words."""
    sizes = _SIZES if _counts_tokens(trials) else ()
    short = (w for w in sizes if 0 < max(_counts(trials, w), default=0) < _LEAST_TOKENS_A_WORD * w)
    return next(short, None)


def _recalls(trial: Trial) -> tuple[bool, bool]:
    start, end = trial.item.target.split()
    return start in trial.reply.text, end in trial.reply.text


def _judge_context(_model: Model, trials: Trials) -> Judgement:
    """Does the whole of a long prompt reach the model?"""
    if words := _cut(trials):
        text = f"Prompts are cut at about {max(_counts(trials, words)):,} tokens, without an error:"
        proof = answered(trials, _step(words))
        return Judgement(
            CheckState.FAIL, f"{text} that is all it counted of {words:,} words.", proof
        )
    taken = [(words, trial) for words in _SIZES for trial in answered(trials, _step(words))]
    failed = [(w, t) for w in _SIZES for t in trials.get(_step(w), ()) if not t.answered]
    refused = [(words, trial) for words, trial in failed if trial.error_kind is FaultKind.TOO_LONG]
    if refused and refused[0][0] <= _LEAST_CONTEXT:
        words, trial = refused[0]
        text = f"The context is too small for a prompt of {words:,} words. {trial.error}"
        return Judgement(CheckState.FAIL, one_line(text, 400), [trial])
    if not taken:
        return no_reply(trial for _, trial in failed)
    # A weak model forgets by degrees. A cut keeps all up to one size, and the end alone after it.
    kept = [words for words, trial in taken if _recalls(trial) == (True, True)]
    lost = [(words, trial) for words, trial in taken if _recalls(trial) == (False, True)]
    sharp = len(kept) >= 4 and lost and len(kept) + len(lost) == len(taken)
    if sharp and max(kept) < lost[0][0]:
        text = f"The start of a prompt of {lost[0][0]:,} words is lost, while its end is kept."
        text += f" At {max(kept):,} words, both were kept."
        state = CheckState.FAIL if len(lost) >= 2 else CheckState.UNSURE
        return Judgement(state, text, [trial for _, trial in lost])
    longest, last = taken[-1]
    if not (_counts_tokens(trials) or _recalls(last)[0]):
        return Judgement(CheckState.UNSURE, "Neither the token counts nor the replies tell.")
    text = f"Prompts of up to {longest:,} words arrive whole."
    if refused:
        text += f" One of {refused[0][0]:,} is refused with an error, as too long."
    elif failed and failed[0][0] > longest:
        return Judgement(CheckState.UNSURE, f"{text} {no_reply([failed[0][1]]).text}")
    elif _was_slow(last) and longest < max(_SIZES):
        return Judgement(CheckState.UNSURE, f"{text} The server is too slow to try longer ones.")
    return Judgement(CheckState.PASS, text)


CONTEXT = Check(
    name="context",
    steps=_context_steps,
    judge=_judge_context,
    remedy="Raise the server's context (llama.cpp's -c, OLLAMA_CONTEXT_LENGTH), or change host.",
)


_SHORT_STEP = "short prompts"
_QUESTIONS = ("Name a fruit.", "Name a river.", "Name a colour.")
_MOST_ADDED = 200  # tokens. The wordiest chat templates add about 70


def _hidden_prompt_steps(_model: Model, nonce: str) -> list[Step]:
    items = [
        prompt(f"short-{n}", f"{text} ({nonce})", max_tokens=24)
        for n, text in enumerate(_QUESTIONS)
    ]
    return [Step(_SHORT_STEP, items)]


def _judge_hidden_prompt(model: Model, trials: Trials) -> Judgement:
    """Is a short prompt billed for far more than was sent?"""
    if preset_of(model.provider).kind is Kind.CLI:
        return Judgement(CheckState.SKIPPED, "A vendor's CLI always adds a prompt of its own.")
    billed = [trial for trial in answered(trials, _SHORT_STEP) if trial.reply.input_tokens]
    if not billed:
        return Judgement(CheckState.UNSURE, "The server does not count input tokens.")
    least = min(trial.reply.input_tokens or 0 for trial in billed)
    text = f"A prompt of four words{' and your system prompt' if model.system else ''}"
    text += f" is billed as {least:,} tokens."
    own = len(f"{billed[0].item.question}{model.system or ''}".encode()) / 2  # a generous count
    if least - own > _MOST_ADDED:
        return Judgement(CheckState.FAIL, f"{text} Something adds a prompt of its own.", billed)
    return Judgement(CheckState.PASS, text)


HIDDEN_PROMPT = Check(
    name="hidden_prompt",
    steps=_hidden_prompt_steps,
    judge=_judge_hidden_prompt,
    remedy="Ask the gateway or the provider what it adds, since that steers replies and is billed.",
)
