"""An inquiry's replies as blocks, which the shell prints and the console shows."""

from nerfconsole.asking.inquiry import Column, Inquiry
from nerfconsole.documents.blocks import Block, Fields, Paragraph, Private, Toned
from nerfconsole.records import Outcome, State
from nerfconsole.reports.wording import reply_figures
from nerfconsole.text import dollars

_TONES = {Outcome.CORRECT: State.STABLE, Outcome.WRONG: State.DEGRADED}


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
    word = sample.outcome.word(inquiry.item.open_ended)
    outcome = Toned(word, _TONES.get(sample.outcome, State.WATCH))
    figures = (f" · {figure}" for figure in reply_figures(sample.reply))
    return [Paragraph(Private(sample.reply.written, "text")), Paragraph((outcome, *figures))]
