"""Finds the prompts in a text or Markdown file, however its writer set them apart."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from textwrap import dedent

from nerfconsole.tables.objects import MAX_DOCUMENT_BYTES
from nerfconsole.tables.source import MAX_ROW_VALUES, Source, quoted

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})[^`]*")
_HEADING = re.compile(r"#{1,6}\s.*")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,5}[.)])[^\S\n]+")
_FRONT_MATTER = re.compile(r"\A---\n(?:[a-z_-]+:.*\n)++---\n")
_TABLE_RULE = re.compile(r"\|(?: *:?-+:? *\|)++")

_Lines = list[str]  # in which a whole fenced block counts as one line


def prompts_in(source: Source) -> list[str]:
    if source.size > MAX_DOCUMENT_BYTES:
        raise _too_large(source)
    with source.text() as stream:
        text = stream.read().replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_ROW_VALUES:
        raise _too_large(source)
    lines = list(_lines(_FRONT_MATTER.sub("", text) if source.suffix == ".md" else text))
    body = [line for line in lines if line.strip() and not _is_heading(line)]
    if len(body) == 1 and _is_fenced(body[0]):  # the whole list, as copied from a chat
        lines = list(_lines(_unfenced(body[0])))
    elif body[1:] and _TABLE_RULE.fullmatch(body[1].strip()) and source.suffix == ".md":
        raise source.mistake("a Markdown table is not read.\nSave it as CSV.")
    try:
        return [_unfenced(prompt.strip()) for prompt in _prompts(lines)]
    except ValueError as error:
        raise source.mistake(str(error)) from None


def _too_large(source: Source) -> Exception:
    return source.mistake(
        f"a list of prompts may hold {MAX_DOCUMENT_BYTES // 10**6} MB and {MAX_ROW_VALUES:,} lines."
        "\nSave it as JSON Lines, which may be any size."
    )


def _prompts(lines: _Lines) -> list[str]:
    """Tries the surest separator first: `---`, bullets, headings, blank lines, then lines."""
    parts = [p for p in _split(lines, _is_rule) if any(map(_is_text, p))]
    if len(parts) > 1:
        if not any(_is_heading(part[0]) for part in parts[1:]) and _is_heading(parts[0][0]):
            del parts[0][0]  # the file's title; in a prompt, a heading is the prompt's own
        return ["\n".join(part) for part in parts]
    lines = parts[0] if parts else []
    filled = list(filter(_is_text, lines))
    if all(map(_is_fenced, filled)):
        return filled
    if _BULLET.match(filled[0]) and all(_BULLET.match(x) or _is_inset(x) for x in filled):
        return [_unbulleted(entry) for entry in _joined(filled, _is_inset)]
    blocks = _split(lines, _is_heading)
    if len(blocks) == 1:
        paragraphs = _split(blocks[0], lambda line: not line.strip())
        blocks = _with_what_they_introduce(paragraphs)
        if len(paragraphs) == 1:
            return _joined(filled, _is_fenced)
    if all(line.rstrip().endswith("?") for line in filled):
        return filled
    for block in blocks:
        if len(block) > 1 and not _runs_on(block):
            raise ValueError(
                f"the {len(block)} lines from {quoted(block[0])} could be one prompt or several."
                "\nPut a line of --- between prompts, or remove the blank lines and headings."
            )
    return ["\n".join(block) for block in blocks]


def _lines(text: str) -> Iterator[str]:
    lines = iter(text.split("\n"))
    for line in lines:
        block = [line]
        if opening := _FENCE.fullmatch(line):
            for inner in lines:
                block.append(inner)
                if inner.strip().startswith(opening[1]) and not inner.strip(" `~"):
                    break
        yield "\n".join(block)


def _split(lines: _Lines, is_separator: Callable[[str], bool]) -> list[_Lines]:
    """The stretches between separators, without blank lines at their ends."""
    parts = (list(part) for separates, part in groupby(lines, is_separator) if not separates)
    marked = ((part, [n for n, line in enumerate(part) if line.strip()]) for part in parts)
    return [part[filled[0] : filled[-1] + 1] for part, filled in marked if filled]


def _joined(lines: _Lines, continues: Callable[[str], bool]) -> list[str]:
    entries: list[_Lines] = []
    for line in lines:
        if not (entries and continues(line)):
            entries.append([])
        entries[-1].append(line)
    return ["\n".join(entry) for entry in entries]


def _with_what_they_introduce(paragraphs: list[_Lines]) -> list[_Lines]:
    blocks: list[_Lines] = []
    for paragraph in paragraphs:
        if blocks and (blocks[-1][-1].rstrip().endswith(":") or _is_fenced(paragraph[0])):
            blocks[-1] += ["", *paragraph]
        else:
            blocks.append(paragraph)
    return blocks


def _runs_on(block: _Lines) -> bool:
    """Whether some line plainly goes on from the one before it."""
    return any(
        line.rstrip().endswith((":", ","))
        or _is_inset(following)
        or _BULLET.match(following)
        or (following[0].islower() and block[0][0].isupper())
        for line, following in pairwise(filter(str.strip, block))
    )


def _is_rule(line: str) -> bool:
    return line.strip() == "---"


def _is_heading(line: str) -> bool:
    return bool(_HEADING.fullmatch(line))


def _is_text(line: str) -> bool:
    return bool(line.strip()) and not _is_heading(line)


def _is_fenced(line: str) -> bool:
    return "\n" in line


def _is_inset(line: str) -> bool:
    return line[0] in " \t" or _is_fenced(line)


def _unfenced(text: str) -> str:
    """Without a fence that is around all of it."""
    opening, *inner = text.split("\n")
    if not _FENCE.fullmatch(opening) or len(list(_lines(text))) > 1:
        return text
    return "\n".join(inner[:-1] if inner and _FENCE.fullmatch(inner[-1]) else inner)


def _unbulleted(entry: str) -> str:
    first, _, rest = _BULLET.sub("", entry, count=1).partition("\n")
    return f"{first}\n{dedent(rest)}"
