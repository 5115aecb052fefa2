"""The `number` grader: the final number, however it is written."""

import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Reply


class _Number(NamedTuple):
    value: Fraction
    text: str
    start: int
    end: int


_DIGITS = r"(?:\d{1,3}(?:[,_\u00a0\u2009\u202f]\d{3}){1,600}(?!\d)|\d{1,2000}+)"
_NUMBER = re.compile(
    rf"""(?:(?<![\w)\]])(?P<minus>[-−–]|minus[ ]|negative[ ])[$€£]?)?
    (?<![A-Za-z\d_^])(?<!\^\{{)(?<!\d\.)(?!0x[\da-f])
    (?P<digits>{_DIGITS}(?:\.\d{{1,200}}+)?|(?<![\w.])\.\d{{1,200}}+)
    (?: [ ]?/[ ]?(?P<under>\d{{1,200}}+)
      | (?:e|[ ]?(?:×|x|\*|\\times|\\cdot)[ ]?10\^\{{?)(?P<power>[-−+]?\d{{1,3}}+)\}}?
      | [ ](?P<scale>thousand|million|billion)\b )?""",
    re.VERBOSE | re.IGNORECASE,
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d{1,200})\}\{(\d{1,200})\}")
_LATEX_GROUPING = re.compile(r"\{,\}|,?\\[,!;]|\\(?=[$% ])")
_SPACED = re.compile(r"[-−]?\d{1,3}(?: \d{3}){1,600}\.?")
_EITHER = re.compile(r"\W{0,3}(?:\w{1,12}\W{1,3})?or\W{1,3}(?:\w{1,12} )?\W?|[–-]| to ")
_LISTED = re.compile(r", | and ")
_ASIDE = re.compile(r"\([^()]{0,200}[A-Za-z=][^()]{0,200}\)")
_REASON = re.compile(r",? (?:because|since|which)\b|, as\b| as (?=\w{1,12} (?:is|are|has|have)\b)")
_OUTCOME = re.compile(r"[,;] (?:and )?(?:so|therefore|thus|hence|for a total of)\b")
_WHICH_IS = re.compile(r",? which (?:is|makes|gives|equals|totals|leaves|comes to|adds up to)\b")
# What comes before a number that sets the scene: "after 3 days", "for the 4 children".
_CIRCUMSTANCE = re.compile(
    r"\b(?:after|before|during|across|among|per|every|out of|(?:on|by|in) (?:day|week|month|year)"
    r"|(?:after|in|on|of|for|from|over|with|to) (?:the|all|all the|those|these|his|her|their|its))"
    r"(?: first| last| next| other)? \W?$",
    re.IGNORECASE,
)
_UNIT = re.compile(r"\W{0,4}(?:[^\W\d]{1,20}\W{0,3})?")
_ARITHMETIC = re.compile(r" ?(?:[-+*/×÷−^x]|\\times|\\cdot) ?\(?\d")
_LABEL = re.compile(r"^[A-Za-z]{1,12} \d{1,4}(?=:)", re.MULTILINE)
_SCALES = {"thousand": 3, "million": 6, "billion": 9}
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    " fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_WORDS = "|".join(_WORD_VALUES)
_IN_WORDS = re.compile(
    rf"(?:^|\b(?:is|are|equals|has|have|makes|it's) )({_WORDS})(?:[- ]({_WORDS}))?\b"
    r"(?! (?:of|hundred|thousand|million)\b)(?: \w{1,20})?\W{0,3}$",
    re.IGNORECASE,
)


def grade(item: Item, reply: Reply) -> Grade:
    numbers = extraction.stated(reply.text, _leading, _alone) or _in_prose(
        reply.text, item.question
    )
    if len({number.value for number in numbers}) != 1:
        return extraction.UNPARSED
    targets = [number for text in (item.target, *item.alternatives) for number in _whole(text)]
    return extraction.graded(any(_agree(numbers[0], target) for target in targets), numbers[0].text)


def check(target: str) -> None:
    if not is_number(target):
        raise ValueError("the target is not a number")


def is_number(text: str) -> bool:
    return bool(_whole(text))


def _agree(answer: _Number, target: _Number) -> bool:
    """Equal, or one is the other rounded: 3.14159 for 3.14, and 0.333 for 1/3."""
    gap = abs(answer.value - target.value)
    if "/" in target.text:
        places, fewest = len(answer.text.partition(".")[2]), 3
    else:
        places, fewest = len(target.text.partition(".")[2].rstrip("0")), 2
    scientific = not (target.text + answer.text).translate(_PLAIN).isdecimal()
    return not gap or (not scientific and places >= fewest and gap * 2 * 10**places <= 1)


_PLAIN = str.maketrans("", "", "-−.,/")


def _tidy(text: str) -> str:
    if "\\" in text or "{" in text:
        text = _LATEX_FRACTION.sub(r"\1/\2", _LATEX_GROUPING.sub("", text))
    return text.replace(" ", "") if _SPACED.fullmatch(text) else text


def _numbers(text: str) -> list[_Number]:
    numbers = []
    for match in _NUMBER.finditer(text):
        power = int((match["power"] or "0").replace("−", "-"))
        power += _SCALES.get((match["scale"] or "").lower(), 0)
        value = Fraction(Decimal(re.sub(r"[^\d.]", "", match["digits"])))
        with suppress(ZeroDivisionError):
            if power or match["under"]:
                value *= Fraction(10) ** power / int(match["under"] or 1)
            numbers.append(_Number(-value if match["minus"] else value, match[0], *match.span()))
    return numbers


def _whole(text: str) -> list[_Number]:
    """The number that a target is, apart from a currency or percent sign."""
    text = _tidy(text.strip()).strip("$€£%+ ")
    return [n for n in _numbers(text[: extraction.SPAN]) if n.text == text]


def _alone(span: str) -> list[_Number]:
    """A number with at most a unit beside it."""
    span = _tidy(extraction.plain(span))
    numbers = _numbers(span)
    if len(numbers) != 1 or any(map(str.isalnum, span[: numbers[0].start])):
        return []
    return numbers if _UNIT.fullmatch(span, numbers[0].end) else []


def _leading(span: str) -> list[_Number]:
    """The number that follows a marker, or the result of the sum that does."""
    sentence = _tidy(next(iter(extraction.sentences(span)), ""))
    claim = _result(sentence)
    numbers = _numbers(claim)
    if not numbers:
        return _in_words(sentence)
    if _ARITHMETIC.match(claim, numbers[0].end):  # a sum that was never worked out
        return numbers
    if len(numbers) > 1 and _LISTED.fullmatch(claim, numbers[0].end, numbers[1].start):
        return numbers
    return numbers[:2] if _offers_both(claim, numbers[:2]) else numbers[:1]


def _result(sentence: str) -> str:
    """A sentence without its asides, its reasons and the left side of its equations."""
    claim = _if_numeric(_ASIDE.sub("", sentence), sentence)
    claim = _if_numeric(_REASON.split(claim, maxsplit=1)[0], claim)
    return _if_numeric(re.split("[=≈]", claim)[-1], claim)


def _if_numeric(part: str, whole: str) -> str:
    return part if part != whole and _NUMBER.search(part) else whole


def _offers_both(text: str, pair: list[_Number]) -> bool:
    return len(pair) == 2 and bool(_EITHER.fullmatch(text, pair[0].end, pair[1].start))


def _in_words(sentence: str) -> list[_Number]:
    match = _IN_WORDS.search(sentence)
    if not match:
        return []
    value = sum(_WORD_VALUES.get(word.lower(), 0) for word in match.groups() if word)
    return [_Number(Fraction(value), str(value), *match.span())]


def _in_prose(text: str, question: str) -> list[_Number]:
    """With no marker: a number on its own line or in bold, else the last sentence's result."""
    opening = extraction.first_line(text)
    closing = text[-extraction.SPAN :].rpartition("\n")[2]
    for span in (closing, opening, *extraction.bold_spans(text)[-1:]):
        if numbers := _alone(span):
            return numbers
    if extraction.gives_up(text):
        return []
    ending = extraction.plain(text[-extraction.SPAN :])
    if len(set(_LABEL.findall(ending))) > 1:  # "Step 1:", "Step 2:" number a list
        ending = _LABEL.sub("", ending)
    parts = extraction.sentences(ending)
    for sentence in reversed(parts):
        claim = _result(_last_step(_tidy(sentence)))
        if numbers := _numbers(claim):
            return _conclusion(claim, numbers, question)
    return _in_words(parts[-1]) if parts else []


def _last_step(sentence: str) -> str:
    """What follows "so", or follows "which is" when that works the numbers before it out."""
    sentence = _if_numeric(_OUTCOME.split(sentence)[-1], sentence)
    *before, step = _WHICH_IS.split(sentence)
    works_out = "=" in step or len(_numbers(" ".join(before))) > 1
    total = re.sub(r"^ ?a total of| in (?:all|total)\b", "", step.rpartition("=")[2])
    return step if before and works_out and _alone(total) else sentence


def _is_sum(text: str, left: _Number, right: _Number) -> bool:
    return bool(_ARITHMETIC.fullmatch(text, left.end, right.start + 1))


def _conclusion(claim: str, numbers: list[_Number], question: str) -> list[_Number]:
    if _offers_both(claim, numbers[-2:]):
        return numbers[-2:]
    sums = [pair for pair in pairwise(numbers) if _is_sum(claim, *pair)]
    if not (numbers := [number for number in numbers if not any(number in pair for pair in sums)]):
        return []
    if len(numbers) == 1 or re.search(
        r"(?:\bis|\bequals|:) \W?$", claim[: numbers[-1].start][-12:]
    ):
        return numbers[-1:]
    # In "18 eggs are left after 3 days", the 3 only repeats the question.
    given = {number.value for number in _numbers(question[-extraction.SPAN :])}
    words = re.findall("[a-z]+", question[-extraction.SPAN :].lower())
    given |= {Fraction(_WORD_VALUES[word]) for word in words if word in _WORD_VALUES}
    numbers = [number for number in numbers if number.value not in given] or numbers
    stated = [n for n in numbers if not _CIRCUMSTANCE.search(claim[: n.start][-32:])]
    return (stated or numbers)[-1:]
