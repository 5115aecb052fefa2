"""The `exact` grader: the final answer is the target, apart from case, spacing and dressing."""

import re
import unicodedata

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Reply

_SHORT_REPLY = 200  # a longer reply with no marker has no answer that could be called wrong
_SAME = str.maketrans("’‘“”−–", "''\"\"--")
_PAIRS = ('""', "''", "[]", "()", "$$", "**", "__", "«»")
_LOOSE_SPACE = re.compile(r" ?([^\w ]) ?")
_FENCE = re.compile(r"^```\w{0,12}$", re.MULTILINE)
_ARTICLE = re.compile(r"^(?:the|an?) (?=\w{2})")
_COPULA = re.compile(r" (?:is|are|was|were|would be|is called)\b:? |\b[Ii]t['’]s |: ")
_AFTERWORD = re.compile(r" \((?!or\b)| [-–—] |,? (?:because|since|which)\b")
_DENIAL = re.compile(r"\bnot\b|n['’]t\b")
YES_NO = {"yes": True, "true": True, "no": False, "false": False}
_WORD = r"(yes|no|true|false)"
# Followed by a word, "no" is seldom an answer: "no divisors", "no doubt".
_ENDS = r"(?![\w'’-]| (?!(?:or|it|because|since|and|but|I|the|this|that)\b)\w)"
_LEADING = re.compile(rf"\W{{0,6}}{_WORD}{_ENDS}(?:\W{{0,3}}(?:or|and|/)\W{{0,3}}{_WORD}\b)?", re.I)
_SET_OFF = re.compile(rf"(?:\[|\*\*){_WORD}[.!]?(?:\]|\*\*)", re.I)
_CONDITION = re.compile(r"\bif\b.{0,200}\b(?:otherwise|if)\b", re.I)  # "[Yes] if so, [No] if not"
_IS_IT = re.compile(r"(?:^|[.:\n] ?)(is|are|was|were) ([^?.\n]{3,200})\?", re.IGNORECASE)
_UNASSERTED = re.compile(r"\b(?:if|whether|determine|check|suppose|assume|question)\b|\?")
_BOTH = re.compile(rf"\b{_WORD}\W{{0,4}}(?:or|and|/)\W{{0,4}}{_WORD}\b", re.I)
_CLOSING = re.compile(rf"(?:\b(?:is|it's|so|say|therefore)|[,:]) \W?{_WORD}(?:\W{{0,3}}$|,)", re.I)


def grade(item: Item, reply: Reply) -> Grade:
    targets = {normal(target) for target in (item.target, *item.alternatives)}
    if targets <= YES_NO.keys():
        return _grade_yes_no(targets, item.question, reply.text)
    text = _FENCE.sub("", reply.text).strip()
    if len(text) <= extraction.SPAN + len(item.target) and normal(text) in targets:
        return extraction.graded(True, text)
    marked = extraction.stated(text, _span, _few_words)
    spans = marked or _unmarked(text)
    for span in spans:
        for answer in _readings(span):
            if normal(answer) in targets:
                return extraction.graded(True, answer)
    if spans and (marked or (len(text) <= _SHORT_REPLY and not extraction.gives_up(text))):
        return extraction.graded(False, spans[0])
    return extraction.UNPARSED


def normal(text: str) -> str:
    folded = unicodedata.normalize("NFKC", extraction.plain(text)).casefold().translate(_SAME)
    bare = " ".join(folded.split())
    for _ in range(3):
        bare = bare.rstrip(".!。 ")
        if len(bare) > 2 and bare[0] + bare[-1] in _PAIRS:
            bare = bare[1:-1].strip()
    return _LOOSE_SPACE.sub(r"\1", _ARTICLE.sub("", bare)) or text.strip()


def _span(span: str) -> list[str]:
    return [span] if span else []


def _few_words(span: str) -> list[str]:
    return [span] if len(span.split()) <= 2 else []


def _unmarked(text: str) -> list[str]:
    """The last line, the first and what is in bold, unless they are entries in a list."""
    lines = [line for line in text[-extraction.SPAN :].split("\n") if line.strip()]
    if len(lines) > 1 and all(len(line.split()) <= 3 and line[-1] != ":" for line in lines[-2:]):
        return [text[: extraction.SPAN]] if len(set(lines)) > 1 else lines[:1]
    bold = extraction.bold_spans(text)
    ends = [*lines[-1:], extraction.first_line(text)] if lines else []
    return [*map(extraction.plain, ends), *(bold if len(set(bold)) == 1 else [])]


def _readings(span: str) -> list[str]:
    """A line, its first and last sentences, and either side of "is" in them."""
    readings = [span]
    parts = extraction.sentences(span)
    for sentence in dict.fromkeys(parts[:1] + parts[-1:]):
        claim = _AFTERWORD.split(sentence, maxsplit=1)[0]
        readings += [sentence, claim]
        sides = _COPULA.split(claim)
        if len(sides) > 1 and not _DENIAL.search(claim):
            readings += [sides[-1], sides[0]]
    return readings


def _grade_yes_no(targets: set[str], question: str, text: str) -> Grade:
    words = extraction.stated(text, _leading_yes_no, _lone_yes_no) or _yes_no_in_prose(text)
    words = words or _restated(question, text)
    if len({YES_NO.get(word.casefold()) for word in words}) != 1:
        return extraction.UNPARSED
    word = words[0].casefold()
    return extraction.graded(YES_NO.get(word) in {YES_NO[target] for target in targets}, word)


def _leading_yes_no(span: str) -> list[str]:
    match = _LEADING.match(span)
    return [word for word in match.groups() if word] if match else []


def _lone_yes_no(span: str) -> list[str]:
    return _leading_yes_no(span) if len(span.split()) == 1 else []


def _yes_no_in_prose(text: str) -> list[str]:
    tail = _BOTH.sub("", text[-extraction.SPAN :])
    parts = extraction.sentences(extraction.plain(tail))
    closing = parts[-1] if parts else ""
    if extraction.gives_up(text):
        return _lone_yes_no(extraction.plain(extraction.first_line(text)))
    if set_off := _SET_OFF.findall(tail):
        offered = _SET_OFF.findall(closing) if _CONDITION.search(closing) else []
        return offered or set_off[-1:]
    if alone := _lone_yes_no(closing):
        before = _lone_yes_no(parts[-2]) if len(parts) == 2 else []
        return before + alone
    opening = _leading_yes_no(extraction.plain(extraction.first_line(text)))
    return opening or _leading_yes_no(closing) or _CLOSING.findall(closing)


def _restated(question: str, text: str) -> list[str]:
    """To "Is 96 even?", "96 is even" says yes, and "96 is not even" says no."""
    asked = _IS_IT.search(question[-extraction.SPAN :])
    if not asked or extraction.gives_up(text):
        return []
    verb, words = asked[1].lower(), [re.escape(word) for word in asked[2].lower().split()]
    claims = "|".join(
        rf"{' '.join(words[:cut])} {verb}(?: indeed| not|n['’]t)? {' '.join(words[cut:])}"
        for cut in range(1, len(words))
    )
    ends = (
        extraction.sentences(text[-extraction.SPAN :])[-1:]
        + extraction.sentences(text[:_SHORT_REPLY])[:1]
    )
    for sentence in (extraction.plain(part).lower() for part in ends if claims):
        claim = re.search(rf"(?<![\w.,-])(?:{claims})\b", sentence)
        if claim and not _UNASSERTED.search(sentence):
            return ["no" if _DENIAL.search(claim[0]) and not _DENIAL.search(asked[2]) else "yes"]
    return []
