"""What a workbook's number cells show, which calamine does not tell: 50% for 0.5, 0.33 for 1/3."""

import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from typing import Self
from xml.etree.ElementTree import Element, iterparse

from nerfconsole.tables.archive import Archive

_BUILT_IN = {
    "1": "0", "2": "0.00", "3": "0", "4": "0.00", "7": "0.00", "8": "0.00", "9": "0%",
    "10": "0.00%", "12": "# ?/?", "13": "# ??/??", "37": "0", "38": "0", "39": "0.00",
    "40": "0.00", "43": "0.00", "44": "0.00",
}  # fmt: skip
_DECORATION = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].')


class Shown(float):
    """A number whose cell shows other digits than it holds."""

    text: str

    def __new__(cls, value: float, text: str) -> Self:
        number = super().__new__(cls, value)
        number.text = text
        return number


def shown(value: float, code: str) -> float:
    """A number under a format such as 0.0%, without currency signs and grouping."""
    code = _DECORATION.sub("", code).partition(";")[0]
    if fraction := re.search(r"\?/(\?{1,6})", code):
        text = str(Fraction(value).limit_denominator(10 ** len(fraction[1]) - 1))
    elif (
        digits := re.search(r"[0#](?:\.([0#]{0,10}))?%?[ )]*$", code)
    ) and "E" not in code.upper():
        sign = "%" if "%" in code else ""
        exact = Decimal(repr(value)) * (100 if sign else 1)
        text = f"{exact.quantize(Decimal(10) ** -len(digits[1] or ''), ROUND_HALF_UP):f}{sign}"
        if not sign and Decimal(text) == exact:
            return value
    else:
        return value
    return Shown(value, text)


def cell_formats(archive: Archive, sheet: str) -> dict[str, str]:
    """The number format of each cell that has one, by a name such as B2."""
    own = {f.get("numFmtId"): f.get("formatCode") for f in _all(archive, "styles.xml", "numFmt")}
    codes = {
        str(style): own.get(number) or _BUILT_IN.get(number or "")
        for styles in _all(archive, "styles.xml", "cellXfs")
        for style, number in enumerate(entry.get("numFmtId") for entry in styles)
    }
    if not any(re.search(r"[0?]", code or "") for code in codes.values()):
        return {}
    link = next(
        value
        for entry in _all(archive, "workbook.xml", "sheet")
        for key, value in entry.items()
        if entry.get("name") == sheet and key.endswith("}id")
    )
    links = _all(archive, "_rels/workbook.xml.rels", "Relationship")
    member = next(entry.get("Target", "") for entry in links if entry.get("Id") == link)
    return {
        cell.get("r", ""): code
        for row in _all(archive, member.removeprefix("/xl/"), "row")
        for cell in row
        if len(cell) and (code := codes.get(cell.get("s", "0")))
    }


def _all(archive: Archive, member: str, tag: str) -> Iterator[Element]:
    if f"xl/{member}" in archive.names:
        with archive.member(f"xl/{member}").open_bytes() as stream:
            for _, element in iterparse(stream):
                if element.tag.endswith(f"}}{tag}"):
                    yield element
                    element.clear()
