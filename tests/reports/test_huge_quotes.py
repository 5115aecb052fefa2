"""Only the ends of a huge quote are masked, and no secret slips through the cut."""

import re

import pytest

from nerfconsole.config import Config
from nerfconsole.documents.blocks import Document, Private, Quote
from nerfconsole.documents.disclosure import EVERYTHING, Disclosure
from nerfconsole.documents.html import as_html
from nerfconsole.privacy import masker

FILLER = "so it goes " * 30_000
SECRETS = {
    "key": f" sk-{'Q7' * 20} ",
    "password": f" password={'Q7' * 20} ",
    "private key": f" -----BEGIN PRIVATE KEY-----\n{'Q7Q7Q7Q7 ' * 400}-----END PRIVATE KEY----- ",
    "long private key": f" -----BEGIN PRIVATE KEY-----\n{'Q7Q7Q7Q7 ' * 5000}",
    "long token": f" eyJ{'a' * 12}.eyJ{'Q7' * 20_000} ",
}


def page_of(text, mask=None):
    document = Document(title="m", opening=[Quote("Reply", Private(text, "text"))])
    return as_html(document, Disclosure(EVERYTHING, mask or masker(Config())))


@pytest.mark.parametrize("kind", SECRETS)
@pytest.mark.parametrize("cut", [15_000, 35_000])
def test_a_secret_across_a_cut_stays_out(kind, cut):
    secret = SECRETS[kind]
    for inside in (10, len(secret) // 2, len(secret) - 10):
        outer = FILLER[: max(cut - inside, 0)]
        assert "Q7" not in page_of(outer + secret + FILLER)
        assert "Q7" not in page_of(FILLER + secret + outer)


def test_secrets_that_shrink_bring_no_half_of_another_into_view():
    shrinking = f" sk-{'Z9' * 17_480} "
    assert "Q7" not in page_of(shrinking + FILLER[:20] + SECRETS["key"] + FILLER)
    assert "Q7" not in page_of(FILLER + SECRETS["key"] + FILLER[:20] + shrinking)


def test_a_huge_reply_keeps_its_ends_and_its_length_and_is_not_masked_whole():
    text, masked = f"First {FILLER * 10}\nANSWER: 4", []
    page = page_of(text, lambda part: masked.append(len(part)) or part)
    assert "First so it goes" in page and "ANSWER: 4" in page and sum(masked) < 100_000
    assert re.search(r"… ([\d,]+) characters left out", page)[1] == f"{len(text) - 30_000:,}"
