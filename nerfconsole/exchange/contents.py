"""What an export of samples would give away, found before any of it is written."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from nerfconsole.config import Config
from nerfconsole.panels.exposure import SECRET_KINDS, SecretError, item_texts
from nerfconsole.panels.library import corrected_items
from nerfconsole.privacy import Scrub, sensitive_finder
from nerfconsole.records import Progress, Series
from nerfconsole.store import decisions
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import series_runs
from nerfconsole.store.samples import sample_rows
from nerfconsole.store.series import watched_series
from nerfconsole.text import listed

_OWN_SETTINGS = {"system": "your system prompt", "extra_body": "your extra body"}
_SAID = ("item", "answer", "error", "text", "reasoning", "tool_calls", "turns")


class Contents(Struct, frozen=True):
    """One model's samples, as a samples file or a bundle would hold them."""

    store: Store
    model: str
    bundle: bool
    text: bool  # whether prompts and replies are included
    scrub: Scrub
    progress: Progress | None = None

    def describe(self) -> str:
        """One sentence that names what of the user's own it holds."""
        own = list(dict.fromkeys(place for place, _ in self._own_texts(with_samples=False)))
        said = "every reply" if self.text else "no prompts or replies"
        return f"It holds {said}. Of your own, it holds {listed(own) or 'nothing'}."

    def check_no_secret(self, config: Config) -> None:
        kinds_in, found = sensitive_finder(config), defaultdict[str, dict[str, None]](dict)
        for place, text in self._own_texts(with_samples=True):
            # A bundle is scrubbed of the keys that can be recognised for certain.
            written = self.scrub(text) if self.bundle else text
            for kind in SECRET_KINDS.intersection(kinds_in(written)):
                found[kind][place] = None
        if found:
            secrets = "; ".join(f"{kind} in {listed(list(at))}" for kind, at in found.items())
            without = ", or --no-text to leave out prompts and replies" if self.text else ""
            raise SecretError(
                f"Nothing was written, since the export seems to hold {secrets}.\n"
                f"Pass --include-private to export it all the same{without}."
            )

    def _own_texts(self, *, with_samples: bool) -> Iterator[tuple[str, str]]:
        """Each text with its place, in words."""
        if self.bundle:
            yield from (("your notes", note) for _, note in decisions.notes(self.store, self.model))
        for series in watched_series(self.store, self.model):
            panel = series_panel(self.store, series)
            if panel and panel.private:
                for item in corrected_items(self.store, panel).values():
                    yield "your items' ids", item.id
                    if self.text and not item.withheld:
                        yield "your own prompts", "\n".join(item_texts(item))
            if self.bundle:
                yield from self._settings(series)
            # A reply to a built-in question can hold a secret only if the user's settings gave it.
            is_own = series.settings.keys() & {*_OWN_SETTINGS, "hermetic"}
            if with_samples and (is_own or panel is None or panel.private):
                yield from self._samples(series)

    def _settings(self, series: Series) -> Iterator[tuple[str, str]]:
        if self.text:
            for name in _OWN_SETTINGS.keys() & series.settings.keys():
                yield _OWN_SETTINGS[name], as_json(series.settings[name]) or ""
            for reason in filter(None, decisions.flags(self.store, series.id).values()):
                yield "your reasons for flags", reason
        if endpoint := series.settings.get("endpoint"):
            yield "the endpoint's address", str(endpoint)

    def _samples(self, series: Series) -> Iterator[tuple[str, str]]:
        place, columns = ("the replies", _SAID) if self.text else ("your items' ids", _SAID[:1])
        for run in series_runs(self.store, series.id):
            texts = {text for row in sample_rows(self.store, run.id, columns) for text in row}
            yield place, "\n\n".join(filter(None, [*texts, run.error if self.text else None]))
