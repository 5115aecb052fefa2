"""Where keys live: an environment variable, or the system's keyring under that variable's name."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from string import Template
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from nerfconsole.config import checked_model, header_variables
from nerfconsole.errors import InputError, NerfError
from nerfconsole.providers.base import Fault, fatal
from nerfconsole.providers.presets import PRESETS, Kind, endpoint, preset_of
from nerfconsole.providers.redaction import remember
from nerfconsole.records import Model

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_SERVICE = "nerfconsole"
_MAX_LENGTH = 8_000
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]{0,15}(_[A-Z0-9]{1,16}){1,7}")
_ALSO_READ = {"GEMINI_API_KEY": "GOOGLE_API_KEY"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# A locked keyring waits for its password, which only somebody at a terminal may come to type.
KEYRING_SECONDS = {"attended": 60.0, "unattended": 10.0}
_unanswered: list[Future[str | None]] = []  # look-ups that passed their deadline

NO_KEY = ""  # as a model's key_env: it is sent none, not even its provider's


class KeyLocation(Struct, frozen=True):
    """Where a key was found. Its value stays out of here, and so out of every repr."""

    variable: str
    source: Literal["environment", "keyring"]


def key_variable(model: Model) -> str | None:
    """A vendor's variable leaves this machine for the vendor's own address alone."""
    if model.key_env is not None:
        return model.key_env or None
    preset = preset_of(model.provider)
    is_vendors = preset.kind is Kind.HOSTED and preset.base_url
    if is_vendors and not _is_at_default(model) and _origin(endpoint(model))[1] != _LOOPBACK[0]:
        return None
    return preset.key_env


def without_shared_key(model: Model, others: Iterable[Model]) -> Model:
    """Withholds the provider's variable if a model at another host reads it too.

    Nothing then says which of the two hosts the key was given for.
    """
    variable = key_variable(model)
    if model.key_env or not variable or _is_at_default(model):
        return model
    shared = any(
        other.provider in PRESETS
        and key_variable(other) == variable
        and _origin(endpoint(other)) != _origin(endpoint(model))
        for other in others
    )
    return replace(model, key_env=NO_KEY) if shared else model


def with_settings(model: Model, settings: Mapping[str, object]) -> Model:
    """A variant of a watched model. At another host, it has neither its key nor its headers."""
    varied = checked_model({**to_builtins(model), **settings})
    if _origin(endpoint(varied)) == _origin(endpoint(model)):
        return varied
    return replace(varied, headers=None, key_env=str(settings.get("key_env", NO_KEY)))


def _is_at_default(model: Model) -> bool:
    return _origin(endpoint(model)) == _origin(preset_of(model.provider).base_url)


def _origin(url: str | None) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url or "")
    host = _LOOPBACK[0] if parts.hostname in _LOOPBACK else parts.hostname
    return parts.scheme, host, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def variable_named(name: str, watched: Callable[[], Mapping[str, Model]]) -> str:
    """The key's variable, from the name of a provider, of a watched model or of the variable."""
    if preset := PRESETS.get(name.lower()):
        provider, variable = name.lower(), preset.key_env
    elif model := watched().get(name):
        provider, variable = model.provider, key_variable(model)
    elif _VARIABLE.fullmatch(name) or any(
        name in (key_variable(other), *header_variables(other)) for other in watched().values()
    ):
        return name
    else:  # the name is not quoted back, as it may be the key itself
        keyed = ", ".join(provider for provider, preset in PRESETS.items() if preset.key_env)
        raise InputError(f"That is not a provider, a model or a variable.\nProviders: {keyed}.")
    if variable is None:
        own = "key_env" in preset_of(provider).settings
        step = "If yours needs one, add the model with --key-env." if own else "Sign in there."
        raise InputError(f"{provider} takes no key. {step}")
    return variable


def needs_key(model: Model) -> bool:
    """A gateway that takes its own key in a header may hold the vendor's."""
    hosted = preset_of(model.provider).kind is Kind.HOSTED and key_variable(model) is not None
    return bool(model.key_env) or (hosted and not header_variables(model))


def locate_key(model: Model) -> KeyLocation | None:
    return _look_up(model)[0]


def required_key(model: Model) -> str | None:
    """The key to send, or None where the provider works without one."""
    place, key = _look_up(model)
    if place is None:
        if needs_key(model):
            raise _missing(model.provider, key_variable(model), key_name(model))
        return None
    return _checked(place, key)


def locate_variable(variable: str) -> KeyLocation | None:
    return _look_up_variable(variable)[0]


def resolved_headers(model: Model) -> dict[str, str]:
    """The model's own headers, with each ${NAME} replaced by the key of that name."""
    secrets = {}
    for variable in header_variables(model):
        place, key = _look_up_variable(variable)
        if place is None:
            raise _missing("a header", variable, variable)
        secrets[variable] = _checked(place, key)
    headers = (model.headers or {}).items()
    return {name: Template(value).substitute(secrets) for name, value in headers}


def _missing(purpose: str, variable: str | None, name: str) -> Fault:
    cause = f"No key for {purpose}: {variable} is not set, and"
    if _awaits_unlocking():
        return fatal(f"{cause} the keyring is locked.", "Unlock it, or set that variable.")
    step = f"Set that variable, or run `nerfconsole key set {name}`."
    return fatal(f"{cause} no keyring gave one.", step)


def _checked(place: KeyLocation, key: str) -> str:
    if not _is_sendable(key):
        cause = f"The key in {place.variable} holds a space or a character that no key has."
        raise fatal(cause, "Copy it again, with nothing around it.")
    return key


def check_keyring(variable: str) -> None:
    """Raises before the user is asked for a key that could not be stored."""
    with _keyring_faults(f"Set the environment variable {variable} instead."):
        _keyring().get_password(_SERVICE, variable)


def set_key(variable: str, key: str) -> None:
    """Stores a key under the name that `key_variable` gives."""
    key = remember(_trimmed(key))
    if not _is_sendable(key):
        cause = "holds a space or a character that no key has" if key else "is empty"
        raise InputError(f"That key {cause}. Copy it again, with nothing around it.")
    with _keyring_faults(f"Set the environment variable {variable} instead."):
        _keyring().set_password(_SERVICE, variable, key)
    if stored_key(variable) != key:  # the null backend accepts anything, and keeps nothing
        raise NerfError(
            f"The keyring did not keep the key.\nSet the environment variable {variable} instead."
        )


def remove_key(variable: str) -> bool:
    """Returns whether there was a key to remove."""
    with _keyring_faults(f"If the key is in the environment, unset {variable}."):
        stored = _keyring().get_password(_SERVICE, variable) is not None
        if stored:
            _keyring().delete_password(_SERVICE, variable)
    return stored


def _look_up(model: Model) -> tuple[KeyLocation | None, str]:
    variable = key_variable(model)
    if variable is None:
        return None, ""
    return _look_up_variable(variable, None if model.key_env else _ALSO_READ.get(variable))


def _look_up_variable(variable: str, alias: str | None = None) -> tuple[KeyLocation | None, str]:
    for name in (variable, alias):
        if name and (key := _trimmed(os.environ.get(name, ""))):
            return KeyLocation(name, "environment"), remember(key)
    if stored := stored_key(variable):
        return KeyLocation(variable, "keyring"), remember(stored)
    return None, ""


def stored_key(variable: str) -> str | None:
    """None too if there is no keyring, or it stays locked."""
    if _awaits_unlocking():
        return None
    answer: Future[str | None] = Future()

    def look_up() -> None:
        try:
            answer.set_result(_keyring().get_password(_SERVICE, variable))
        except Exception:  # each backend has errors of its own
            answer.set_result(None)

    threading.Thread(target=look_up, daemon=True).start()  # a daemon, as it may never return
    attended = sys.stdin is not None and sys.stdin.isatty()
    try:
        return answer.result(KEYRING_SECONDS["attended" if attended else "unattended"])
    except TimeoutError:
        _unanswered.append(answer)
        return None


def _awaits_unlocking() -> bool:
    return not all(answer.done() for answer in _unanswered)


def _trimmed(key: str) -> str:
    # Env files and `set` on Windows leave quotes and line ends around a value.
    return key.strip().strip("\"'")


def _is_sendable(key: str) -> bool:
    return 0 < len(key) <= _MAX_LENGTH and key.isascii() and key.isprintable() and " " not in key


def key_name(model: Model) -> str:
    """What `nerfconsole key set` takes for this model's key."""
    return model.key_env or model.provider


def _keyring() -> "KeyringBackend":
    import keyring  # slow, and not needed for a key in the environment

    return keyring.get_keyring()


@contextmanager
def _keyring_faults(step: str) -> Iterator[None]:
    from keyring.errors import NoKeyringError

    try:
        yield
    except NoKeyringError:
        raise NerfError(f"This machine has no keyring.\n{step}") from None
    except Exception as error:  # each backend has errors of its own
        cause = f"The keyring is locked or failed ({type(error).__name__})."
        raise NerfError(f"{cause}\n{step}") from None
