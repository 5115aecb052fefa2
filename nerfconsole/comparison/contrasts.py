"""The prompts on which two sides differ most, with a reply from each."""

from collections.abc import Collection
from itertools import chain, zip_longest

from msgspec import Struct

from nerfconsole.comparison.records import Comparison, Said, Side
from nerfconsole.records import GRADED, Outcome
from nerfconsole.store.connection import Store
from nerfconsole.text import percent


class Contrast(Struct, frozen=True, kw_only=True):
    item: str
    prompt: str | None  # None where it is not known, or may not be shown
    note: str  # how the sides differ on it
    is_keyless: bool
    a: Said | None  # None where no text was kept
    b: Said | None


def contrasts(store: Store, a: Side, b: Side, result: Comparison, most: int = 20) -> list[Contrast]:
    """The largest drops first, then the gains, then the prompts with no key."""
    drops = [flip for flip in result.flipped if flip.accuracy_b < flip.accuracy_a]
    gains = result.flipped[len(drops) :][::-1]
    distances = result.keyless.distances if result.keyless else {}
    apart = sorted((item for item in distances if distances[item] > 0), key=lambda i: -distances[i])
    # Each kind takes its turn for a place, so that many drops hide no gain.
    kinds = [[flip.item for flip in drops], [flip.item for flip in gains], apart]
    chosen = set(list(filter(None, chain.from_iterable(zip_longest(*kinds))))[:most])
    flips = {flip.item: flip for flip in result.flipped}
    said_a, said_b = (_by_item(store, side, chosen) for side in (a, b))

    def contrast(item: str) -> Contrast:
        note, fell = "No key: the replies are among the least alike", None
        if flip := flips.get(item):
            fell = flip.accuracy_b < flip.accuracy_a
            note = f"{percent(flip.accuracy_a)} right in A, {percent(flip.accuracy_b)} in B"
        return Contrast(
            item=item,
            prompt=(a.questions.get(item) or b.questions.get(item))
            if item in said_a and item in said_b
            else None,
            note=note,
            is_keyless=flip is None,
            a=_clearest_reply(said_a.get(item, []), fell),
            b=_clearest_reply(said_b.get(item, []), None if fell is None else not fell),
        )

    return [contrast(item) for item in chain(*kinds) if item in chosen]


def _by_item(store: Store, side: Side, items: Collection[str]) -> dict[str, list[Said]]:
    said: dict[str, list[Said]] = {}
    for reply in side.replies(store, items) if side.replies and items else ():
        said.setdefault(reply.item, []).append(reply)
    return said


def _clearest_reply(replies: list[Said], right: bool | None) -> Said | None:
    """The latest with text that shows the difference."""

    def shows(said: Said) -> bool:
        return said.outcome in GRADED and right in (None, said.outcome is Outcome.CORRECT)

    return max((said for said in reversed(replies) if said.text), key=shows, default=None)
