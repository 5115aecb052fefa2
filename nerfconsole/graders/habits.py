"""Graders for items with no right answer. They check the form, and measure for the verdict."""

import hashlib
import math
import re
from math import inf

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Outcome, Reply

_FEWEST_WORDS = 5
_PICK_WORDS = 2  # the last of a reply, since a preface comes first
_MEASURED = 20_000  # characters
_VOCABULARY_WINDOW = 50  # fixed, or the share of distinct words would only restate the length
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_TERM = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+|[^\w\s!-~]")  # Chinese has no spaces
_MARKDOWN = re.compile(r"^ {0,8}(?:#{1,6} |[-*•] |\d{1,3}[.)] |> |\||```)|\*\*(?=\w)", re.M)
_HEDGES = frozenset(
    _WORD.findall(
        "may might could perhaps maybe possibly probably likely generally usually typically often"
        " sometimes somewhat seem seems tend tends depend depends depending arguably"
    )
)
# Rarer tokens come and go from a list of the likeliest five, and their logprobs are the noisiest.
_LEAST_LOGPROB = -4.0
_TOKENS_KEPT = 3
# Stands for whichever token leads, so an item can be followed even when all its tokens are new.
LIKELIEST = "(likeliest)"


def grade_style(_item: Item, reply: Reply) -> Grade:
    text = reply.text[:_MEASURED]
    words = _WORD.findall(text.casefold())
    if len(words) < _FEWEST_WORDS:
        return extraction.UNPARSED
    return Grade(Outcome.CORRECT, None, _style(text, words))


def _style(text: str, words: list[str]) -> dict[str, float]:
    """Every feature is a logarithm, so that a shift of 0.2 means about a fifth in each."""
    sentences = sum(not part[:-1].isdecimal() for part in extraction.sentences(text))
    window = words[:_VOCABULARY_WINDOW]
    per_hundred = 100 / len(words)
    features = {
        "style:length": math.log(len(words)),
        "style:sentence_length": math.log(len(words) / max(sentences, 1)),
        "style:vocabulary": math.log(len(set(window)) / len(window)),
        "style:markdown": math.log1p(len(_MARKDOWN.findall(text)) * per_hundred),
        "style:hedging": math.log1p(sum(map(_HEDGES.__contains__, words)) * per_hundred),
    }
    return {name: round(value, 4) for name, value in features.items()}


def grade_open(item: Item, reply: Reply) -> Grade:
    """Measures the reply to a user's prompt that has no right answer."""
    if not reply.text and not reply.tool_calls:
        return extraction.UNPARSED
    text = reply.text[:_MEASURED]
    words = _WORD.findall(text.casefold())
    features = _style(text, words) if words else {}
    features |= _wording(" ".join([text, *(call.arguments for call in reply.tool_calls)]))
    called = " ".join(sorted({call.name for call in reply.tool_calls}))
    if item.tools:
        # Distances are capped at 1, so two choices are 0 apart if they are the same, and else 1.
        features["tool:choice"] = _hash(called) % 2**32
    return Grade(Outcome.CORRECT, called or None, features)


def _wording(text: str) -> dict[str, float]:
    """A random projection of the set of words, as in SimHash (Charikar, 2002).

    Each word adds ±1 to each of 64 sums. Two texts' sums differ by about 0.6 √(1 − cosine).
    """
    hashes = [_hash(word) for word in set(_TERM.findall(text[:_MEASURED].casefold()))]
    scale = 0.5 / math.sqrt(len(hashes) or 1)
    ones = (sum(hashed >> bit & 1 for hashed in hashes) for bit in range(64))
    return {f"wording:{b}": round((2 * n - len(hashes)) * scale, 2) for b, n in enumerate(ones)}


def _hash(text: str) -> int:
    digest = hashlib.blake2s(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest)


def grade_pick(item: Item, reply: Reply) -> Grade:
    said = set(re.findall(r"[^\W_]+", reply.text[: extraction.SPAN].casefold()))
    picks = [option for option in item.choices if option in said]
    cut_list = ":" in reply.text and reply.text.endswith(",")  # an echo of the options
    pick = picks[0] if len(picks) == 1 and not cut_list else None
    features = {f"pick:{option}": float(option == pick) for option in item.choices}
    outcome = Outcome.CORRECT if pick else Outcome.UNPARSED
    return Grade(outcome, pick, features | _logprobs(reply))


def grade_free_pick(_item: Item, reply: Reply) -> Grade:
    """Any reply is a pick, whatever it says. Two are 0 apart if they are the same, and else 1."""
    pick = " ".join(re.findall(r"[^\W_]+", reply.text[: extraction.SPAN].casefold())[-_PICK_WORDS:])
    features = {"pick:free": float(_hash(pick) % 2**32)} | _logprobs(reply)
    return Grade(Outcome.CORRECT, pick, features) if pick else extraction.UNPARSED


def grade_any(_item: Item, reply: Reply) -> Grade:
    if not reply.text and not reply.logprobs:
        return extraction.UNPARSED
    return extraction.graded(True, extraction.first_line(reply.text), _logprobs(reply) or None)


def _logprobs(reply: Reply) -> dict[str, float]:
    known = [pair for pair in (reply.logprobs or {}).items() if -inf < pair[1] < 1]
    ranked = sorted(known, key=lambda pair: -pair[1])
    kept = [pair for pair in ranked[:_TOKENS_KEPT] if pair[1] >= _LEAST_LOGPROB]
    if ranked:
        kept.append((LIKELIEST, ranked[0][1]))
    return {f"logprob:{token}": round(value, 4) for token, value in kept}
