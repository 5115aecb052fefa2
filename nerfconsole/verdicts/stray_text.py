"""Finds a few characters of another script in a reply that had no call for them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import regex
from msgspec.structs import replace

from nerfconsole.graders.habits import grade_open
from nerfconsole.records import GRADED, Grade, Item, Run, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import set_summaries
from nerfconsole.store.samples import run_samples, set_grades, texts_beyond_ascii

# Greek and aleph belong to mathematics, and ツ to a shrug. Symbols and emoji are no letters.
_FOREIGN = regex.compile(
    r"(?V1)[\p{L}--[\p{Latin}\p{Greek}\p{Script=Common}\p{Script=Inherited}אツ]]"
)
_LATIN = regex.compile(r"[\p{Latin}0-9]")
_ASKS_FOR_ONE = regex.compile(
    r"(?i)\b(?:translat|transliterat|unicode|kaomoji|emoticon|chinese|mandarin|japanese|kanji|korean"
    r"|thai\b|arabic|persian|hebrew|russian|ukrainian|cyrillic|hindi|sanskrit|bengali|tamil)"
)
_EAST_ASIAN = ("HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL", "IDEOGRAPHIC")
_SCREENED = 200_000  # characters of one reply
_ANY = Item(id="", probe="", messages=(), grader="open", target="")
_FEW_LETTERS = 40
_CONTEXT = 20  # characters on each side of an excerpt


def stray_excerpt(reply: str, item: Item | None) -> str | None:
    """The stray characters with a little of their context, if the reply has any."""
    reply = reply[:_SCREENED]
    if not (letters := _FOREIGN.findall(reply)):
        return None
    asked = [message.content for message in item.messages] + [item.target] if item else []
    if any(map(_ASKS_FOR_ONE.search, asked)):
        return None
    expected = {_script(letter) for text in asked for letter in set(_FOREIGN.findall(text))}
    scripts, latin = Counter(map(_script, letters)), len(_LATIN.findall(reply))
    for letter in dict.fromkeys(letters):
        own = scripts[_script(letter)]
        others = latin + len(letters) - own
        # A reply with much of one script has chosen that language.
        if _script(letter) not in expected and own <= max(
            min(_FEW_LETTERS, 2 * others), others / 3
        ):
            at = reply.index(letter)
            return " ".join(reply[max(at - _CONTEXT, 0) : at + _CONTEXT].split())
    return None


def screened(store: Store, series: Series, runs: Sequence[Run]) -> list[Run]:
    """The runs, with their stray text in their summaries. Each run's replies are read once."""
    items: dict[str, Item] | None = None
    done = {}
    for run in runs:
        if run.summary.texts is None:
            if "source" in series.settings:
                _measure_open_replies(store, run)
            texts, candidates = texts_beyond_ascii(store, run.id)
            if candidates and items is None:
                panel = series_panel(store, series)
                items = {item.id: item for item in panel.items} if panel else {}
            excerpts = (
                (name, stray_excerpt(text, (items or {}).get(name))) for name, text in candidates
            )
            stray = tuple((name, excerpt) for name, excerpt in excerpts if excerpt)
            done[run.id] = replace(run, summary=replace(run.summary, texts=texts, stray_text=stray))
    set_summaries(store, done.values())
    return [done.get(run.id, run) for run in runs]


def _measure_open_replies(store: Store, run: Run) -> None:
    """Another tool's replies to prompts with no right answer have met none of our graders."""
    if run.summary.open_ended[1]:
        measured = (
            (sample, Grade(sample.outcome, sample.answer, grade_open(_ANY, sample.reply).features))
            for sample in run_samples(store, run.id)
            if sample.open_ended and sample.outcome in GRADED and not sample.features
        )
        set_grades(store, run.id, list(measured))


def _script(letter: str) -> str:
    """The first word of its Unicode name. Japanese and Korean mix their own scripts with CJK."""
    name = unicodedata.name(letter, "CJK").replace("-", " ").split()[0]
    return "CJK" if name in _EAST_ASIAN else name
