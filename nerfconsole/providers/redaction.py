"""Removes every key that this process has seen from a text, whether whole, cut or masked."""

import re
from collections.abc import Iterator

MARK = "[key]"

_SHORTEST_PART = 8
# Any part that long holds a whole one of the key's aligned blocks, so a few scans find them all.
_BLOCK = _SHORTEST_PART // 2
_LONGEST_WORD = 12
_MASK = r"(?:\*{2,}|\.{3,}|…|•{2,}|[xX]{4,})"


class _Secret:
    def __init__(self, key: str) -> None:
        self.key = key
        self.blocks = [(at, key[at : at + _BLOCK]) for at in range(0, len(key) - 3, _BLOCK)]
        self.head, self.tail = key[:_BLOCK], key[-_BLOCK:]
        heads = "|".join(re.escape(key[:size]) for size in range(_SHORTEST_PART - 1, 3, -1))
        tails = "|".join(re.escape(key[-size:]) for size in range(_SHORTEST_PART - 1, 3, -1))
        # Vendors quote a wrong key as "sk-ab***wxyz", or say that it "ends in wxyz".
        self.ends = re.compile(
            rf"(?<!\w)(?:{heads})(?={_MASK})|(?<=[*.…•xX]{{2}})(?:{tails})(?!\w)"
            rf"|(?<=…)(?:{tails})(?!\w)|(?<=ending in |nding with)\s?(?:{tails})(?!\w)"
            rf"|(?<=ends in |ds with )(?:{tails})(?!\w)"
        )

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        if len(self.key) < _SHORTEST_PART:
            whole = rf"(?<![^\W_]){re.escape(self.key)}(?![^\W_])"
            yield from (match.span() for match in re.finditer(whole, text))
            return
        yield from self._parts(text)
        if self.head in text or self.tail in text:
            yield from (match.span() for match in self.ends.finditer(text))

    def _parts(self, text: str) -> Iterator[tuple[int, int]]:
        key = self.key
        for offset, block in self.blocks:
            at = text.find(block)
            while at >= 0:
                shift, start, end = at - offset, offset, offset + _BLOCK
                lowest = max(0, offset - _BLOCK, -shift)
                while start > lowest and text[shift + start - 1] == key[start - 1]:
                    start -= 1
                # A part that also holds the block before this one was found from there.
                if start > offset - _BLOCK:
                    highest = min(len(key), len(text) - shift)
                    while end < highest and text[shift + end] == key[end]:
                        end += 1
                    if end - start >= _SHORTEST_PART:
                        yield shift + start, shift + end
                at = text.find(block, at + 1)


_seen: dict[str, _Secret] = {}


def remember(key: str) -> str:
    if len(key) >= _BLOCK and key not in _seen:
        _seen[key] = _Secret(key)
    return key


def redact(text: str, *, spare_words: bool = False) -> str:
    """`spare_words` is for a model's reply, which must not change with the user's key.

    Local servers are given keys such as "none" or "sk-no-key-required": a match that is just a
    short word or number is then left alone.
    """
    spans = sorted(
        (start, end)
        for secret in tuple(_seen.values())
        for start, end in secret.spans(text)
        if not (spare_words and _is_word(text, start, end))
    )
    if not spans:
        return text
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _is_word(text: str, start: int, end: int) -> bool:
    part = text[start:end].strip("-_")
    one_case = part.isalpha() and (part.isupper() or part.islower())
    return len(part) <= _LONGEST_WORD and (one_case or part.isdigit())
