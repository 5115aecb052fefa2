"""One sample: how it was graded, and the reply as it came."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from nerfconsole.console.content import BAD, MUTED, OUTCOME_MARKS, joined, line, moment, plain
from nerfconsole.console.widgets.bars import Label
from nerfconsole.records import Run, Sample
from nerfconsole.text import whole

_LONGEST = 12_000  # characters of one text; wrapping a megabyte would freeze the keys
_MOST_LINES = 600


class TextPane(VerticalScroll):
    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._label = Label()

    def compose(self) -> ComposeResult:
        yield self._label

    def show(self, title: str, text: Content, subtitle: str = "") -> None:
        self.border_title, self.border_subtitle = line(title), line(subtitle)
        if not text.is_same(self._label.content):
            self._label.show(text)
            self.scroll_home(animate=False)

    def show_sample(self, role: str, run: Run | None, sample: Sample | None) -> None:
        if run is None:
            self.show(role, plain("There is no such run yet.", MUTED))
            return
        title = f"{role}: run {run.number}, {moment(run.started_at).strip()}"
        if sample is None:
            self.show(title, plain("This run did not ask the item.", MUTED))
        else:
            self.show(title, _sample(sample), sample.reply.request_id or "")


def long_text(text: str, style: str = "") -> Content:
    """Both ends of a very long text, since the answer is usually at the end."""
    if len(text) <= _LONGEST and text.count("\n") <= _MOST_LINES:
        return plain(text, style, _LONGEST)
    half = min(_LONGEST, len(text)) // 2
    start = "\n".join(text[:half].split("\n")[: _MOST_LINES // 2])
    end = "\n".join(text[-half:].split("\n")[-_MOST_LINES // 2 :])
    gap = f"… {len(text) - len(start) - len(end):,} more characters; an export has them all …"
    parts = (
        plain(start, style, _LONGEST),
        plain(gap, f"italic {MUTED}"),
        plain(end, style, _LONGEST),
    )
    return joined(*parts, by="\n")


def _sample(sample: Sample) -> Content:
    reply, (mark, style) = sample.reply, OUTCOME_MARKS[sample.outcome]
    facts = joined(
        plain(f"{mark} {sample.outcome}", f"bold {style}"),
        plain(f"{whole(reply.output_tokens)} tokens", MUTED) if reply.output_tokens else None,
        plain(f"{reply.latency_ms / 1000:.1f} s", MUTED) if reply.latency_ms else None,
    )
    answer = plain("Read as ", MUTED) + line(sample.answer, limit=120) if sample.answer else None
    texts = [
        long_text(sample.error, BAD) if sample.error else None,
        long_text(reply.text),
        *(long_text(f"{call.name}({call.arguments})") for call in reply.tool_calls[:10]),
        long_text(f"Reasoning:\n{reply.reasoning}", MUTED) if reply.reasoning else None,
    ]
    body = joined(*texts, by="\n\n") or plain("No text was stored.", MUTED)
    return joined(joined(facts, answer, by="\n"), body, by="\n\n")
