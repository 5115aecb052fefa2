"""Finds keys and personal data in text that leaves the machine, and takes out the user's own."""

import getpass
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from nerfconsole.config import Config, header_variables

Scrub = Callable[[str], str]

_SECRET_VARIABLE = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|WEBHOOK)(_BEDROCK|_URL)?$")
_SHORTEST_SECRET = 8  # shorter values are placeholders such as "none", and ordinary words

_KEY_PREFIXES = ("sk-", "xai-", "gsk_", "fw_", "hf_", "AIza", "ghp_", "tgp_", "ABSK", "Bearer ")
_KEY_SHAPE = re.compile(
    rf"(?:(?<![A-Za-z0-9])|(?<=\\n))(?:{'|'.join(_KEY_PREFIXES)})"
    r"(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}",
    re.ASCII,
)

_SLASH = r"(?:\\?/|\\\\?)"  # as typed, or as JSON spells it
_STARTS_PATH = r"(?:(?<![\w.<~\\-])|(?<=\\[nt]))"
_ENDS_NAME = r"(?![\w-]|\.\w)"
# A server on another machine reports the home folder of whoever runs it.
_ANY_HOME = (
    rf"{_STARTS_PATH}(?:(?:/var|/mnt/[a-z])?\\?/(?:home|Users)\\?/|[A-Za-z]:{_SLASH}Users{_SLASH})"
    rf"(?:[\w.-]+(?: [A-Z][\w.-]*){{1,2}}(?={_SLASH})|[\w.-]*\w)"
)
_PATH_OR_ADDRESS = re.compile(
    rf"{_STARTS_PATH}(?:~|[A-Za-z]:|https?:/)?{_SLASH}[\w.][^\s\"'<>|,;()]*"
)

# Accounts that are named after a job, and so identify nobody.
_ROLES = frozenset(
    {"administrator", "analytics", "benchmark", "codespace", "computer", "container", "database"}
    | {"developer", "engineer", "operator", "production", "research", "security", "workspace"}
)

_WHOLE_SECRETS = re.compile(
    r"-----BEGIN [A-Z ]{0,12}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,24}-----|\Z)"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}|(?:xox[abp]-|github_pat_|[sr]k_live_)[\w-]{16,}"
    r"|eyJ[\w-]{10,200}\.eyJ[\w.-]*|(?<=://)[^\s:/@]{1,64}:[^\s/@]{3,64}(?=@)"
)
_NAMED_SECRET = re.compile(
    r"""(?i)((?:password|passwd|secret|(?:api|access|secret)[_-]?(?:key|token))\\?["']?"""
    r"""(?: ?[:=] ?| is )\\?["']?)(?=[^\s"'\\]{0,64}[\d!@#%^&*])[^\s"'\\$\[][^\s"'\\]{5,}"""
)
_PERSONAL = {
    "an email address": re.compile(
        r"(?<=[\w.+-])@(?!example\.(?:com|org|net)\b)[A-Za-z][\w-]{0,62}\.[A-Za-z]{2}"
    ),
    "a phone number": re.compile(
        r"(?<![\w.)-])(?:\+[1-9]\d{0,2}(?:[ .-]?\(?\d\)?){8,12}"
        r"|(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4})(?![\d-])"
    ),
    "a social security number": re.compile(r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])"),
    "an IBAN": re.compile(r"\b[A-Z]{2}\d\d ?[A-Z\d]{4}(?: ?\d{4}){2,6}(?: ?\d{1,3})?\b"),
}
_CARD = re.compile(r"(?<![\w.])[3-6]\d{3}(?:[ -]?\d){11,12}(?!\d)")


def sensitive_finder(config: Config) -> Callable[[str], list[str]]:
    """A function that names the kinds of key and personal data that a text seems to hold."""
    secrets = _secrets(config)

    def kinds(text: str) -> list[str]:
        found = {
            "a key or password": any(secret in text for secret in secrets)
            or _KEY_SHAPE.search(text)
            or _WHOLE_SECRETS.search(text)
            or _NAMED_SECRET.search(text),
            "a card number": any(map(_passes_luhn, _CARD.findall(text))),
        } | {kind: pattern.search(text) for kind, pattern in _PERSONAL.items()}
        return [kind for kind, seen in found.items() if seen]

    return kinds


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def scrubber(config: Config | None = None) -> Scrub:
    """`scrub` for the environment as it is now, and for the secrets that `config` names."""
    secrets = _secrets(config or Config())
    homes = re.compile("|".join([*_own_home(), _ANY_HOME]))
    user = _user_name()
    hide_user = _user_hider(user)

    def scrubbed(text: str) -> str:
        # Each pattern runs only after a cheap hint: an export passes millions of texts here.
        for secret in secrets:
            if secret in text:
                text = text.replace(secret, "[key]")
        if len(text) > 20 and any(map(text.__contains__, _KEY_PREFIXES)):
            text = _KEY_SHAPE.sub("[key]", text)
        if "/" in text or "\\" in text:
            text = homes.sub("~", text)
        return hide_user(text) if user and user.lower() in text.lower() else text

    return scrubbed


def masker(config: Config) -> Scrub:
    """For reports: it also takes out what only looks like a secret or like personal data."""
    scrub_own = scrubber(config)

    def masked(text: str) -> str:
        text = _WHOLE_SECRETS.sub("[secret]", scrub_own(text))
        text = _NAMED_SECRET.sub(r"\1[secret]", text)
        text = _CARD.sub(lambda card: "[card]" if _passes_luhn(card[0]) else card[0], text)
        for pattern in _PERSONAL.values():
            text = _with_words_masked(pattern, text)
        return text

    return masked


def _with_words_masked(pattern: re.Pattern[str], text: str) -> str:
    """A pattern may match a part of a word, as with an email address. All of the word goes."""
    if not pattern.search(text):
        return text
    return re.sub(
        r"[\w.+\0-]+",
        lambda word: "[private]" if "\0" in word[0] else word[0],
        pattern.sub("\0", text),
    )


def scrub(text: str) -> str:
    return _usual_scrubber()(text)


_usual_scrubber = cache(scrubber)


def _secrets(config: Config) -> list[str]:
    named = {model.key_env for model in config.models.values()} | {config.alerts.webhook_env}
    named.update(name for model in config.models.values() for name in header_variables(model))
    values = [
        value.strip()
        for name, value in os.environ.items()
        if name in named or _SECRET_VARIABLE.search(name.upper())
    ]
    values.append(config.alerts.webhook or "")
    return sorted({v for v in values if len(v) >= _SHORTEST_SECRET}, key=len, reverse=True)


def _own_home() -> list[str]:
    with suppress(RuntimeError):  # a container's user may have no home
        parts = re.split(r"[/\\]+", str(Path.home()).rstrip("/\\"))
        if len(parts) > 1:
            return [_STARTS_PATH + _SLASH.join(map(re.escape, parts)) + _ENDS_NAME]
    return []


def _user_name() -> str:
    with suppress(KeyError, OSError, ImportError):  # or no name
        return getpass.getuser()
    return ""


def _user_hider(user: str) -> Scrub:
    """A name that could be a word, such as root or mark, goes only where it names an account."""
    name = re.escape(user)
    as_account = (
        rf"(?<![\w.-]){name}(?=@\w)|(?<=~){name}\b"
        rf"|(?:(?<=\buser=)|(?<=\buser: )|(?<=\busername=)|(?<=\busername: )){name}\b"
    )
    alone = rf"(?:(?<![^\W_])|(?<=\\n)){name}(?![^\W_])"
    anywhere = re.compile(alone if _is_distinctive(user) else as_account, re.IGNORECASE)
    in_path = re.compile(
        rf"(?<=[/\\]){name}(?![^/\\])|(?<=://){name}s?(?=[.:-])|(?<=-of-){name}\b", re.IGNORECASE
    )

    def hidden(text: str) -> str:
        text = _PATH_OR_ADDRESS.sub(lambda path: in_path.sub(_user_mark, path[0]), text)
        return anywhere.sub(_user_mark, text)

    return hidden


def _user_mark(match: re.Match[str]) -> str:
    """After a lone backslash, a bare mark would break JSON, where \\nancy is a newline and ancy."""
    before = match.string[max(0, match.start() - 64) : match.start()]
    return "\\[user]" if (len(before) - len(before.rstrip("\\"))) % 2 else "[user]"


def _is_distinctive(user: str) -> bool:
    if user.isalpha():
        return len(user) >= 8 and user.lower() not in _ROLES
    return len(user) >= 5 and not user.isdigit()
