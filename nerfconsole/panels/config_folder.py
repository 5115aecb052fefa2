"""The files that a promptfoo config names. Nothing outside the config's own folder is opened."""

from pathlib import Path
from typing import Any, TypeGuard

from msgspec.structs import replace

from nerfconsole.panels.chats import as_list
from nerfconsole.panels.expectations import is_code
from nerfconsole.panels.own_items import MAX_QUESTION_CHARACTERS
from nerfconsole.tables.objects import json_document, json_lines
from nerfconsole.tables.source import Source, quoted
from nerfconsole.tables.yaml_files import yaml_document

_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".mp3", ".wav", ".mp4", ".webm")


def is_reference(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and value.startswith("file://")


class ConfigFolder:
    """Loads the files that a config names.

    One that is absent or outside is an InputError. One of no use here is a ValueError.
    """

    def __init__(self, config: Source) -> None:
        self._config = config
        self._path = Path(config.name).absolute().parent.resolve()
        self._values: dict[str, Any] = {}

    def files(self, reference: str) -> list[Source]:
        name, _, sheet = reference.removeprefix("file://").partition("#")
        if "{{" in name:
            raise ValueError(f"the path {quoted(name)} is a template, which is not filled in")
        path = self._inside(self._path / name, reference)
        if path.is_dir():
            path /= "*"
        found = [path] if path.exists() else self._path.glob(str(path.relative_to(self._path)))
        paths = sorted(self._inside(path, reference) for path in found if path.is_file())
        if not paths:
            raise self._config.mistake(f"{quoted(reference)} names no file. Check the path.")
        options = replace(self._config.options, sheet=sheet or self._config.options.sheet)
        return [Source.of(path, options) for path in paths]

    def _inside(self, path: Path, reference: str) -> Path:
        try:
            resolved = path.resolve()
        except (OSError, RuntimeError):
            raise self._config.mistake(f"{quoted(reference)} cannot be followed.") from None
        if not resolved.is_relative_to(self._path):
            raise self._config.mistake(
                f"{quoted(reference)} is outside the config's folder, so it is not read.\n"
                "Copy the file into that folder, and name the copy."
            )
        return resolved

    def text(self, file: Source) -> str:
        name = quoted(Path(file.name).name)
        if is_code(file.name):
            raise ValueError(f"{name} is a program, which is never run")
        if file.suffix in _MEDIA:
            raise ValueError(f"{name} is not text")
        with file.text() as stream:
            text = stream.read(MAX_QUESTION_CHARACTERS + 1)
        if len(text) > MAX_QUESTION_CHARACTERS:
            raise ValueError(f"{name} is over {MAX_QUESTION_CHARACTERS:,} characters")
        return text.replace("\r\n", "\n")

    def value(self, file: Source) -> Any:
        if file.suffix in (".yaml", ".yml"):
            return yaml_document(file)
        if file.suffix == ".jsonl":
            return [row.cells for row in json_lines(file)]
        return json_document(file) if file.suffix == ".json" else self.text(file).strip()

    def loaded(self, value: Any) -> Any:
        """What a `file://` holds, or a list where it is a pattern. Any other value is itself."""
        if not is_reference(value):
            return value
        if is_code(value):
            raise ValueError(f"{quoted(value)} is a program, which is never run")
        if value not in self._values:
            values = [self.value(file) for file in self.files(value)]
            self._values[value] = values if "*" in value or values[1:] else values[0]
        return self._values[value]

    def loaded_each(self, value: Any) -> list[Any]:
        """One list, from values and files that each hold one entry or several."""
        loaded = (inner for entry in as_list(value) for inner in as_list(self.loaded(entry)))
        return [entry for inner in loaded for entry in as_list(inner)]
