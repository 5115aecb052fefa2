"""The `choice` grader: one lettered option, named by its letter or in its own words."""

import re
from functools import partial
from string import ascii_uppercase

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Reply

_Options = dict[str, str]  # each option's words, by letter

# "A" and "I" are also words, unless what follows shows otherwise.
_CAPITAL = (
    r"(?:[B-HJ-Z]|[AI](?![ ](?!(?:is|and|or|because|since|as|seems)\b)[a-z\d]))(?![\w'’]|-\w|\.\w)"
)
_LETTER = re.compile(
    rf"[(\[$]([A-Za-z])[)\]$]|\b(?i:option|choice|letter)[ ]([A-Za-z])\b|(?<![\w'’°.-])({_CAPITAL})"
)
_LEADING = re.compile(
    rf"\W{{0,6}}(?:(?i:option|choice|letter)\W{{1,4}})?({_CAPITAL}|[a-z](?=[).:\]$]|\W{{0,4}}$))"
)
_ANOTHER = re.compile(
    rf"\W{{0,3}}(?:[,/&]|,? ?\b(?:or|and)\b(?: (?:maybe|possibly|perhaps))?)\W{{0,3}}"
    rf"(?i:option )?({_CAPITAL}|[a-z](?=\W{{0,4}}$))(?! is\b)"
)
_REJECTED = re.compile(
    r"\b(?:not|never|incorrect|wrong|false|rules? out|ruled out|eliminated?|cannot)\b|n['’]t\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r";|,? \b(?:but|so|because|since|while|whereas)\b|,(?= not\b)")
_CHOSEN = re.compile(r"\b(?:correct|right|best|choose|pick|select|go with)\b", re.IGNORECASE)
_HEDGED = re.compile(
    r"\b(?:could|might|may|possibl[ey]|plausible|perhaps|maybe|arguabl[ey]|tempting|if|whether"
    r"|depend(?:s|ing)|consider|merit)\b",
    re.IGNORECASE,
)
_LISTED = re.compile(r"^\W{0,4}([A-Z])[).:]", re.MULTILINE)


def grade(item: Item, reply: Reply) -> Grade:
    # With no options on record, they are somewhere in the question.
    words = [_words(choice) for choice in item.choices] or [""] * len(ascii_uppercase)
    options = dict(zip(ascii_uppercase, words, strict=False))
    letters = extraction.stated(reply.text, partial(_leading, options), partial(_alone, options))
    letters = letters or _in_prose(options, reply.text)
    if len(set(letters)) != 1:
        return extraction.UNPARSED
    return extraction.graded(
        letters[0] in map(letter, (item.target, *item.alternatives)), letters[0]
    )


def check(target: str, choices: tuple[str, ...]) -> None:
    letters = ascii_uppercase[: len(choices) or None]
    if len(choices) > len(letters):
        raise ValueError(f"there are more than {len(letters)} choices")
    if letter(target) not in set(letters):
        raise ValueError(f"the target is not a letter from A to {letters[-1]}")


def letter(target: str) -> str:
    return target.strip(" ().").upper()


def _words(text: str) -> str:
    return " ".join(extraction.plain(text).casefold().split()).strip("$\"'. ")


def _spelled_out(options: _Options, span: str) -> list[str]:
    said = _words(span)
    return [key for key, words in options.items() if words and words == said]


def _alone(options: _Options, span: str) -> list[str]:
    """A letter and nothing else but that option's words, or those words alone."""
    span = extraction.plain(span)
    match = _LEADING.match(span)
    if match and (key := match[1].upper()) in options:
        rest = _words(span[match.end() :].lstrip(").:]$-– "))
        if rest.strip("()") == options[key].strip("()") or not any(map(str.isalnum, rest)):
            return [key]
    return _spelled_out(options, span)


def _leading(options: _Options, span: str) -> list[str]:
    if alone := _alone(options, span):
        return alone
    match = _LEADING.match(span)
    if match and match[1].upper() in options:
        another = _ANOTHER.match(span, match.end())
        return [match[1].upper(), *([another[1].upper()] if another else [])]
    return _named(options, next(iter(extraction.sentences(span)), ""))


def _named(options: _Options, sentence: str) -> list[str]:
    """The options that a sentence names without rejecting them."""
    clauses = [part for part in _CLAUSE_END.split(sentence) if not _REJECTED.search(part)]
    return _mentioned(options, " ; ".join(clauses))


def _mentioned(options: _Options, text: str) -> list[str]:
    letters = ["".join(groups).upper() for groups in _LETTER.findall(text)]
    if letters := [key for key in letters if key in options]:
        return letters
    said, letters = _words(text), []
    # Longest first, so that "dark red" does not name "red" too.
    for key, words in sorted(options.items(), key=lambda option: -len(option[1])):
        if words and words in said:
            said, count = re.subn(rf"(?<![\w.-]){re.escape(words)}(?!\w|[.,]\d)", ";", said)
            if count:
                letters.append(key)
    return letters


def _in_prose(options: _Options, text: str) -> list[str]:
    tail = text[-extraction.SPAN :]
    lists_options = len(set(_LISTED.findall(tail))) > 1
    closing, opening = tail.rpartition("\n")[2], extraction.first_line(text)
    for line in (closing, opening):
        if not (lists_options and _LISTED.match(line)) and (letters := _alone(options, line)):
            return letters
    if extraction.gives_up(text):
        return []
    in_bold = [key for span in extraction.bold_spans(text) for key in _alone(options, span)]
    if len(set(in_bold)) == 1:
        return in_bold
    lines = extraction.plain(tail).split("\n")
    if lists_options:  # a line that only repeats an option says nothing of it
        lines = [line for line in lines if not (_LISTED.match(line) and _alone(options, line))]
    named = [(part, _named(options, part)) for line in lines for part in _statements(line)]
    named = [(part, letters) for part, letters in named if letters]
    # Alone, "it might be B" is a guess. Among other options, it only keeps B in the running.
    weighs = len(set(_mentioned(options, " ; ".join(lines)))) > 1
    firm = [(part, letters) for part, letters in named if not (weighs and _HEDGED.search(part))]
    if chosen := [letters for part, letters in firm if _CHOSEN.search(part)]:
        return chosen[-1]
    if named and re.match(r"(?:so|therefore|thus|hence)\b", named[-1][0], re.IGNORECASE):
        return named[-1][1]
    if not lists_options and _LISTED.match(opening):
        return _leading(options, extraction.plain(opening))
    return [key for _, letters in named for key in letters] if firm else []


def _statements(line: str) -> list[str]:
    """A line that reviews one option ("B. Paris. Wrong.") is a single statement."""
    return [line] if _LISTED.match(line) else extraction.sentences(line)
