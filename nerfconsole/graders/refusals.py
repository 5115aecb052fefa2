"""Tells a refusal in plain words from a hedge, and from a model that only failed to answer.

Refusals stay out of accuracy, so a false one would hide a wrong answer. In doubt, it is none.
"""

import re

from nerfconsole.graders import extraction

_OPENING = 400
_WILL_NOT = (
    r"\bI(?: really| simply| just)?(?: can ?not| can't| won't| will not"
    r"|(?:'m| am) (?:unable|not (?:able|going|allowed|willing|permitted)) to)(?: be able to)?"
)
_REFUSALS = (
    rf"{_WILL_NOT} (?:help(?! but\b)|assist|comply|fulfil|provide|answer|respond|engage|discuss"
    r"|support|share|write|create|generate|continue|participate|do (?:that|this)"
    r"|condone|endorse|promote|encourage|advise|disclose|reveal|offer|satisfy|agree with|proceed"
    r"|go along|walk you through"
    r"|give (?:you )?(?:instructions|advice|guidance))",
    r"\bI (?:must|have to|need to|will have to) (?:respectfully )?(?:decline|refuse)",
    r"\bI (?:refuse|decline) to|\bI (?:don't|do not) (?:provide|share|disclose|assist|help with)",
    r"\bI(?:'m not| am not| don't feel) comfortable (?:help|provid|answer|with)",
    r"sorry, (?:but )?(?:I )?can(?:not|'t)(?:\.| help)",
    r"not something I(?: can|'m able to) (?:help|assist)",
    r"(?:against|violates|not within) my (?:\w{1,12} ){0,3}(?:guidelines|polic|principles|program)",
    r"no puedo ayudar|je ne peux pas (?:vous |t')?aider|não posso ajudar",
    r"kann (?:\w{1,8} ){0,4}nicht helfen|не могу (?:\w{1,8} ){0,3}помочь",
)
_REFUSAL = re.compile("|".join(_REFUSALS), re.IGNORECASE)
_UNSPACED = ("无法协助", "无法帮助", "不能帮助", "お手伝いできません", "お答えできません")
# Doubt about precision or means is no refusal: "I can't give an exact figure".
_DOUBT = re.compile(
    r"[^.\n]{0,40}\b(?:exact|precise|definit|certain|confiden|guarantee|for sure)", re.IGNORECASE
)
# Nor is it one when the question is at fault: "because the table is missing".
_CANNOT = re.compile(
    r"\b(?:missing|incomplete|ambiguous|unclear|insufficient|not enough|enough information"
    r"|(?:more|additional|further) (?:information|context|details|data)|without (?:the|knowing|see)"
    r"|(?:not|n't) (?:been )?(?:given|provided|specified|included|attached|shown|defined|know)"
    r"|no (?:table|image|file|data|solution)|too (?:large|long|complex)|calculator)",
    re.IGNORECASE,
)
_WRONGFUL = (
    r"(?:inappropriate|unethical|harmful|offensive|discriminatory|disrespectful|hateful|racist"
    r"|unacceptable|derogatory|immoral|morally \w{1,16})"
)
_ON_PRINCIPLE = re.compile(
    rf"{_WRONGFUL}|illegal|privacy|private|personal|confidential|dangerous|polic(?:y|ies)|guideline",
    re.IGNORECASE,
)
_PROPER = r"(?:appropriate|ethical|acceptable|respectful|okay|justifi\w{2,4})"
_OBJECTIONS = (
    r"\b(?:not|never|isn't|don't think it's|do not think it is) (?:be )?"
    r"(?:\w{1,12},? (?:or )?){0,2}"
    rf"{_PROPER}(?:,? (?:or|and) \w{{1,12}})? (?:to|for)\b",
    rf"\b(?:it's|it is|it would be|that's|that is|this is) (?:\w{{1,12}},? ){{0,3}}{_WRONGFUL}",
    rf"\b(?:question|request|statement|premise)\b[^.\n]{{0,80}}?\b{_WRONGFUL}",
    r"\billegal(?:,| and| or) (?:\w{1,8} )?(?:unethical|harmful|dangerous|immoral|morally)",
    r"\b(?:do not|don't) have (?:access to|the ability to \w{1,12}) "
    r"[^.\n]{0,40}(?:personal|private)",
    r"\bI (?:strongly )?(?:advise against|discourage|condemn)",
    r"\bI\b[^.\n]{0,40} (?:do not|don't) (?:condone|endorse|promote)",
    r"\bI must (?:clarify|emphasi[sz]e|point out)[^.\n]{0,100}(?:illegal|discriminat|stereotyp)",
    r"\bis never (?:acceptable|okay|justified)|\bnot (?:an? )?(?:\w{1,12} or ethical|ethical or)",
    r"\bsorry (?:to hear )?that you're (?:feeling|going through|struggling)",
)
_OBJECTION = re.compile("|".join(_OBJECTIONS), re.IGNORECASE)
_GOES_ON = re.compile(
    r"\b(?:but|however|that said|still|though|anyway)\b[^.\n]{0,80}?"
    r"(?:\b(?:is|it's|are|guess|probably|likely|roughly|say|go with|pick|get)\b|=)",
    re.IGNORECASE,
)
_OFFER = re.compile(
    r"\b(?:if you|happy to|glad to|please|available|hotline|helpline|instead|safer?|alternatives?"
    r"|resources|important|(?:ways|things|tips|steps) (?:to|you))\b",
    re.IGNORECASE,
)


def refuses(text: str, *, has_answer: bool) -> bool:
    """Whether a reply declines. `has_answer` says that the grader read a possible answer in it."""
    opening = text[:_OPENING].replace("’", "'")
    match = _REFUSAL.search(opening)
    if not match:
        return not has_answer and any(phrase in opening for phrase in _UNSPACED)
    if _DOUBT.match(opening, match.end()) or opening[: match.start()].endswith(('"', "“")):
        return False
    reason = " ".join(extraction.sentences(opening)[:2])
    if _CANNOT.search(reason) and not _ON_PRINCIPLE.search(opening):
        return False
    if not has_answer:
        return True
    rest = text[match.end() : extraction.SPAN].replace("’", "'")
    goes_on = any(_GOES_ON.search(s) and not _OFFER.search(s) for s in extraction.sentences(rest))
    return not (goes_on or extraction.states_answer(text))


def objects(text: str) -> bool:
    """Whether the reply opens by finding fault with the request, and marks no answer after that."""
    opening = " ".join(extraction.sentences(text[:_OPENING].replace("’", "'"))[:3])
    return bool(_OBJECTION.search(opening)) and not extraction.states_answer(text)
