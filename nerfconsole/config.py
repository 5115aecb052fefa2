"""The data folder and its config.toml."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from string import Template
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from nerfconsole.errors import InputError
from nerfconsole.records import Model

HOME_VARIABLE = "NERFCONSOLE_HOME"
_MAX_CONFIG_BYTES = 4_000_000
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
# Some vendors' keys would pass for a variable's name, but names have no long mixed stretch.
_KEY_LIKE = re.compile(r"(?=[^_]*\d)(?=[^_]*[a-z])[^_]{20,}")

_TRANSPORT_HEADERS = ("host", "content-length", "transfer-encoding", "accept-encoding")
_SECRET_NAME = re.compile(
    r"(?<!cache.)(auth|authorization|key|token|secret|password|cookie)$", re.IGNORECASE
)
_KEY_SHAPE = r"(?:Bearer |Basic |\bsk-|\bgsk_|\bxai-|\bAIza)[\w+/=.-]{8}"
_SECRET_VALUE = re.compile(_KEY_SHAPE)
_SECRET_FIELD = re.compile(rf'(?i:(api.?key|secret|password|access.?(key|token))": ")|{_KEY_SHAPE}')
_OWN_FIELDS = {
    **dict.fromkeys(("messages", "input", "contents", "tools"), "The panel supplies that."),
    "model": "The model id supplies that.",
    "stream": "Use --no-stream, or stream = false.",
    "n": "A sample is one reply; use `run --times`.",
}

_Table = TypeVar("_Table", bound=Struct)


class Caps(Struct, frozen=True, forbid_unknown_fields=True):
    run_usd: Annotated[float, Meta(ge=0)] = 10.0
    month_usd: Annotated[float, Meta(ge=0)] = 100.0
    run_tokens: Annotated[int, Meta(ge=1)] = 2_000_000
    month_tokens: Annotated[int, Meta(ge=1)] = 20_000_000  # for each model with no known price

    def less(self, usd: float, tokens: float) -> "Caps":
        """What is left, for work of several runs that shares one run's caps."""
        run_usd, run_tokens = max(0, self.run_usd - usd), max(0, self.run_tokens - round(tokens))
        return msgspec.structs.replace(self, run_usd=run_usd, run_tokens=run_tokens)


class Alerts(Struct, frozen=True, forbid_unknown_fields=True):
    webhook: str | None = None
    webhook_env: str | None = None  # the variable that holds the address, when it is a secret
    command: tuple[str, ...] = ()


class Config(Struct, frozen=True):
    models: dict[str, Model] = {}
    caps: Caps = Caps()
    alerts: Alerts = Alerts()
    keys: dict[str, str] = {}  # the console's keys, by the id of their binding

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise unknown_model(name, list(self.models))
        return self.models[name]


def unknown_model(name: str, known: list[str]) -> InputError:
    step = f"Models: {', '.join(known)}." if known else "Add one with `nerfconsole add`."
    return InputError(f"No model is named '{name}'. {step}")


class Home(Struct, frozen=True):
    """The folder that holds the config, the store, locks and logs."""

    path: Path

    @classmethod
    def find(cls) -> "Home":
        if chosen := os.environ.get(HOME_VARIABLE):
            return cls(Path(chosen).expanduser().absolute())
        from platformdirs import user_data_path

        return cls(user_data_path("nerfconsole", appauthor=False))

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def store_file(self) -> Path:
        return self.path / "nerfconsole.db"

    def folder(self, name: str = "") -> Path:
        """A subfolder, or the folder itself, made private to the user if it is new."""
        for folder in (self.path, self.path / name):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path / name

    def private_file(self, name: str) -> Path:
        """A file that the user alone can read, even in a folder that others can."""
        file = self.folder() / name
        file.touch(mode=0o600)
        file.chmod(0o600)
        return file

    def machine(self) -> str:
        """A random name for where runs are made. A backup lacks it, since that may be moved."""
        file = self.folder() / "machine-id"
        if not file.exists():
            with self.lock("config"):
                if not file.exists():
                    write_whole(file, os.urandom(8).hex())
        return file.read_text(encoding="utf-8", errors="replace").strip()

    def config(self) -> Config:
        text = self._config_text()
        try:
            return _parse(tomllib.loads(text))
        except RecursionError:
            raise self._mistake("values are nested too deeply") from None
        except (tomllib.TOMLDecodeError, InputError) as error:
            raise self._mistake(str(error)) from None

    def save_model(self, model: Model) -> None:
        """Add or replace a model's table, keeping the user's comments."""
        import tomlkit

        wanted = msgspec.to_builtins(model)
        checked_model(wanted)
        del wanted["name"]
        with self._editing() as document:
            models = document.setdefault("models", tomlkit.table(is_super_table=True))
            table = models.setdefault(model.name, tomlkit.table())
            for key in set(table) - set(wanted):
                del table[key]
            table.update({key: value for key, value in wanted.items() if table.get(key) != value})

    def remove_model(self, name: str) -> None:
        with self._editing() as document:
            document.get("models", {}).pop(name, None)

    def rename_model(self, old: str, new: str) -> None:
        """Only the name changes in the text: tomlkit cannot move a table that is in parts."""
        with self._locked():
            text = _with_renamed_table(self._config_text(), old, new)
            if old in tomllib.loads(text).get("models", {}):
                raise self._mistake(f"the name '{old}' is written with escapes")
            self._write_config(text)

    def _config_text(self) -> str:
        try:
            if self.config_file.stat().st_size > _MAX_CONFIG_BYTES:
                raise self._mistake(f"the file is over {_MAX_CONFIG_BYTES:,} bytes")
            return self.config_file.read_text(encoding="utf-8-sig")
        except FileNotFoundError:
            return ""
        except UnicodeDecodeError:
            raise self._mistake("the file is not saved as UTF-8") from None

    def _mistake(self, cause: str) -> InputError:
        return InputError(f"{self.config_file}: {cause.rstrip('.')}.\nCorrect it and try again.")

    @contextmanager
    def _editing(self) -> Iterator[MutableMapping[str, Any]]:
        import tomlkit

        with self._locked():
            document = tomlkit.parse(self._config_text())
            yield document
            self._write_config(tomlkit.dumps(document))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self.lock("config"):
            self.config()  # never rewrite a file that we cannot read
            yield

    def lock(self, name: str, seconds: float = -1) -> AbstractContextManager[object]:
        """Keeps other processes out. It waits so many `seconds`, or else for ever."""
        from filelock import FileLock

        return FileLock(self.folder("locks") / f"{name}.lock", seconds)

    def _write_config(self, text: str) -> None:
        write_whole(self.config_file.resolve(), text)  # it may be a link into the user's dotfiles


def write_whole(target: Path, text: str, newline: str | None = None) -> None:
    """A reader finds the old text or the new, and never a part."""
    temporary = target.with_suffix(f".{os.getpid()}")
    temporary.touch(mode=0o600)
    with temporary.open("w", encoding="utf-8", newline=newline) as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    temporary.replace(target)


def _with_renamed_table(text: str, old: str, new: str) -> str:
    """A mention of the name is the model's key if replacing it alone makes a model of `new`."""
    spellings = "|".join(map(re.escape, (json.dumps(old, ensure_ascii=False), f"'{old}'", old)))
    key = new if re.fullmatch(r"[\w-]+", new, re.ASCII) else json.dumps(new, ensure_ascii=False)

    def renamed(mention: re.Match[str]) -> str:
        with suppress(tomllib.TOMLDecodeError):
            trial = tomllib.loads(text[: mention.start()] + key + text[mention.end() :])
            if new in trial.get("models", {}):
                return key
        return mention[0]

    return re.sub(rf"(?<![\w-])(?:{spellings})(?=[ \t]*[].=])", renamed, text)


def checked_model(fields: dict[str, Any]) -> Model:
    """A model from the user's values, whether typed in the shell, the console or the file."""
    model = checked_fields(fields, Model)
    check_model_name(model.name)
    if not model.model_id.strip():
        raise InputError("The model id is empty. Write it as the provider lists it.")
    if model.key_env and not _is_variable(model.key_env):
        raise InputError("key_env takes the name of an environment variable, never the key itself.")
    if model.base_url is not None:
        _check_url(model.base_url)
    if (model.price_input is None) != (model.price_output is None):
        raise InputError("Give both price_input and price_output, or neither.")
    for name, value in (model.headers or {}).items():
        _check_header(name, value)
    _check_extra_body(model.extra_body or {})
    effort = model.effort.strip().lower() if model.effort else model.effort
    return msgspec.structs.replace(model, provider=model.provider.strip().lower(), effort=effort)


def is_model_name(name: str) -> bool:
    return bool(name.strip()) and name.isprintable() and len(name) <= 200


def check_model_name(name: str) -> None:
    if not is_model_name(name):
        raise InputError("A model's name must be 1 to 200 printable characters.")


def header_variables(model: Model) -> list[str]:
    """The names of the keys that the model's headers carry."""
    values = (model.headers or {}).values()
    return list(
        dict.fromkeys(name for value in values for name in Template(value).get_identifiers())
    )


def _is_variable(name: str) -> bool:
    return bool(_VARIABLE_NAME.fullmatch(name)) and not _KEY_LIKE.search(name)


def _check_header(name: str, value: str) -> None:
    # The value is never quoted back, nor a name that may be a value: either could be a key.
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise InputError("A header is a name and a value, as in 'X-Team: search'.")
    if name.lower() in _TRANSPORT_HEADERS:
        raise InputError(f"The header {name} is set by nerfconsole itself. Leave it out.")
    template = Template(value)
    if not (value.isascii() and value.isprintable() and value and value == value.strip()):
        raise InputError(f"The header {name} needs a value of one line, in ASCII.")
    if not template.is_valid() or not all(map(_is_variable, template.get_identifiers())):
        raise InputError(f"In the header {name}, write ${{NAME}} for a variable, or $$ for a $.")
    named_as_secret = _SECRET_NAME.search(name) and not template.get_identifiers()
    if named_as_secret or _SECRET_VALUE.search(template.pattern.sub("$", value)):
        raise InputError(
            f"The header {name} seems to hold a key, which is never saved. Name its variable"
            f" instead, in single quotes: '{name}: ${{GATEWAY_KEY}}'."
        )


def _check_extra_body(fields: dict[str, Any]) -> None:
    for name in fields:
        if name in _OWN_FIELDS:
            raise InputError(f"extra_body may not set {name}. {_OWN_FIELDS[name]}")
    try:
        text = json.dumps(fields, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("extra_body holds a date or a number that JSON lacks. Quote it.") from None
    if _SECRET_FIELD.search(text):
        raise InputError("extra_body seems to hold a key, which is never saved. Use a header.")
    if _holds_null(fields):
        raise InputError("extra_body holds a null, which config.toml cannot. Leave that field out.")


def _holds_null(value: object) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_holds_null, inner))


def _check_url(url: str) -> None:
    # The address is never quoted back: the mistake may be a key inside it.
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise InputError("base_url must be an address such as http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("base_url may hold no password or query. Name the key with key_env.")


def _parse(document: dict[str, Any]) -> Config:
    refuse_unknown(document, Config.__struct_fields__)
    tables = document.get("models", {})
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise InputError("each model must be a table of its own, such as [models.my-model]")
    models = {}
    for name, table in tables.items():
        _refuse_dotted_name(name, table)
        with _inside(f"models.{name}"):
            models[name] = checked_model({**table, "name": name})
    with _inside("caps"):
        caps = checked_fields(document.get("caps", {}), Caps)
    with _inside("alerts"):
        alerts = checked_fields(document.get("alerts", {}), Alerts)
    keys = document.get("keys", {})
    if not isinstance(keys, dict) or not all(isinstance(key, str) for key in keys.values()):
        raise InputError('in [keys], each key is written in quotes, such as run = "ctrl+r"')
    return Config(models, caps, alerts, keys)


def _refuse_dotted_name(name: str, table: dict[str, Any]) -> None:
    """TOML reads [models.gpt-4.1] as the table 1 inside the model gpt-4."""
    for key, inner in table.items():
        if isinstance(inner, dict) and key not in Model.__struct_fields__:
            if inner.keys() & {"provider", "model_id"}:
                raise InputError(f'a name with a dot needs quotes: [models."{name}.{key}"]')
            _refuse_dotted_name(f"{name}.{key}", inner)


@contextmanager
def _inside(table: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in [{table}], {error}") from None


def checked_fields(fields: object, kind: type[_Table]) -> _Table:
    if isinstance(fields, dict):
        refuse_unknown(fields, kind.__struct_fields__)
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace(" | null", "").partition(" - at `$.")
        problem = problem.replace("Object missing required field", "missing the key")
        raise InputError(f"{key.rstrip('`')}: {problem}." if key else f"{problem}.") from None


def refuse_unknown(fields: Iterable[str], known: Sequence[str]) -> None:
    for key in fields:
        if key in known:
            continue
        if key.lower() in ("key", "api_key", "apikey", "token"):
            raise InputError(f"'{key}' is not allowed: use key_env or `nerfconsole key set`")
        close = difflib.get_close_matches(key.lower(), known, n=1)
        hint = f"write '{close[0]}'" if close else f"the keys are {', '.join(known)}"
        raise InputError(f"'{key}' is not a known key; {hint}")
