"""An inquiry's replies as blocks, which the shell prints and the console shows."""

from nerfconsole.asking.inquiry import Column, Inquiry
from nerfconsole.documents.blocks import Block, Fields, Line, Paragraph, Private, Toned
from nerfconsole.records import Outcome, Sample, State
from nerfconsole.text import counted, dollars

_TONES = {Outcome.CORRECT: State.STABLE, Outcome.WRONG: State.DEGRADED}


def figures(inquiry: Inquiry, sample: Sample) -> Line:
    """Its outcome, tokens, time and cost."""
    reply, word = sample.reply, sample.outcome.word(inquiry.item.open_ended)
    known = [
        reply.output_tokens and counted(reply.output_tokens, "token"),
        reply.latency_ms and f"{reply.latency_ms / 1000:.1f} s",
        reply.cost_usd and dollars(reply.cost_usd),
    ]
    rest = "".join(f" · {figure}" for figure in known if figure)
    return Toned(word, _TONES.get(sample.outcome, State.WATCH)), rest


def tally_blocks(inquiry: Inquiry, column: Column) -> list[Block]:
    right = sum(sample.outcome is Outcome.CORRECT for sample in column.samples)
    paid = sum(sample.reply.cost_usd or 0 for sample in column.samples)
    summary = f"Asked {len(column.samples)} times"
    summary += "" if inquiry.item.open_ended else f", {right} correct"
    rows = [(f"{count:>3} ×", Private(answer, "text")) for answer, count in inquiry.tally(column)]
    return [Paragraph(summary + (f", for {dollars(paid)}." if paid else ".")), Fields(rows)]


def column_blocks(inquiry: Inquiry, column: Column) -> list[Block]:
    """One reply in full, or the count of each answer."""
    if len(column.samples) != 1:
        return tally_blocks(inquiry, column) if column.samples else []
    [sample] = column.samples
    text = Private(sample.reply.written, "text")
    return [Paragraph(text), Paragraph(figures(inquiry, sample))]
