"""Tells a reply that a gateway has served before by its response id. Equal text proves nothing."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from nerfconsole.records import Item, Run
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import latest_run_ids
from nerfconsole.store.samples import sample_rows

_RUNS_REMEMBERED = 4  # a cached reply is stored with its id, so the id is never forgotten
_LEAST_UNIQUE_ID = 20  # characters. Ollama draws its short ids from a thousand


class _Identity(Struct):
    id: str | None = None
    gemini_id: str | None = msgspec.field(default=None, name="responseId")
    created: int | float | str | None = None


_decode = msgspec.json.Decoder(_Identity).decode


class ReplayDetector:
    def __init__(self, store: Store, run: Run, items: Iterable[Item]) -> None:
        # By what is asked, since a cache cannot tell apart two items that ask the same.
        self._questions = {item.id: hash(item.messages) for item in items}
        self._question_of: dict[str, int | None] = {}  # by id. None: given to several questions
        for earlier in latest_run_ids(store, run.series, _RUNS_REMEMBERED):
            for item, raw in sample_rows(store, earlier, ("item", "raw")):
                self.is_replay(item, raw)

    def is_replay(self, item: str, raw: str | None) -> bool:
        """Also remembers this reply."""
        response_id, question = _response_id(raw), self._questions.get(item)
        if response_id is None or question is None:
            return False
        if response_id not in self._question_of:
            self._question_of[response_id] = question
            return False
        if self._question_of[response_id] != question:
            self._question_of[response_id] = None
            return False
        return len(self._question_of) > 1  # or else the server may give every reply this id


def _response_id(raw: str | None) -> str | None:
    with suppress(msgspec.DecodeError):
        identity = _decode(raw or "{}")
        if name := identity.id or identity.gemini_id:
            return name if len(name) >= _LEAST_UNIQUE_ID else f"{name} {identity.created}"
    return None
