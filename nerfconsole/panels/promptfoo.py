"""A promptfoo config as items: each prompt with each test. None of its code is ever run."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.panels.chats import as_list, is_chat, messages_of, tools_of
from nerfconsole.panels.config_folder import ConfigFolder, is_reference
from nerfconsole.panels.expectations import (
    as_target,
    cell_assertions,
    checkable_assertions,
    expected_cells,
    is_code,
    why_left_out,
)
from nerfconsole.panels.fields import unpacked
from nerfconsole.panels.layouts import QUESTION_COLUMNS
from nerfconsole.panels.own_items import MAX_ITEMS, LeftOut, Questions, gathered, own_item
from nerfconsole.panels.templates import EndlessTemplateError, filled
from nerfconsole.records import Item, Tool
from nerfconsole.tables.source import Source, quoted
from nerfconsole.tables.tables import TABLE_SUFFIXES, read_table
from nerfconsole.tables.yaml_files import parse_yaml

_PROMPT_FILE = re.compile(r"[^\s{}]+\.(?:txt|md|j2|jsonl?|ya?ml|csv)")
_RULE = re.compile(r"(?m)^[ \t]*---[ \t\r]*$")
_ELSEWHERE = re.compile(r"exec:|(?!file:)[a-z]+://\S+\Z")
_SPECIAL_COLUMNS = ("__expected", "__expected1", "__description", "__prefix", "__suffix")
_MOST_NESTED = 5  # files within files, and variables within variables

_Fields = dict[str, Any]


class _Prompt(Struct, frozen=True):
    template: Any  # text, or a chat
    label: str
    config: _Fields


def is_config(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    if document.keys().isdisjoint({"prompts", "providers", "targets", "defaultTest", "scenarios"}):
        return any(is_reference(test) or is_test(test) for test in as_list(document.get("tests")))
    return not document.keys().isdisjoint({"tests", "scenarios", "providers", "defaultTest"})


def is_test(row: Any) -> bool:
    return isinstance(row, dict) and isinstance(row.get("vars"), dict)


def read_config(source: Source, document: _Fields, sample: int | None) -> Questions:
    config = _PromptfooConfig(source, document)
    try:
        questions = gathered(source, config.items(), config.left_out, sample)
    except (ValueError, EndlessTemplateError) as error:
        raise source.mistake(f"{error}. Correct it and try again.") from None
    notes = [*questions.notes, *config.unchecked.notes("Not checked in")]
    if document.get("providers") or document.get("targets"):
        notes.append(
            "Of the config's providers, only tools are read. Give a model and its settings to"
            " `nerfconsole add`."
        )
    return replace(questions, notes=tuple(notes))


def _fields(value: Any, what: str) -> _Fields:
    if value is not None and not isinstance(value, dict):
        raise ValueError(f"{what} must be names with values, not {quoted(value)}")
    return value or {}


class _PromptfooConfig:
    def __init__(self, source: Source, document: _Fields) -> None:
        self.left_out, self.unchecked = LeftOut(), LeftOut()
        self._document = document
        self._folder = ConfigFolder(source)
        self._stored: set[str] = set()  # variables that would hold an earlier test's reply
        self._begun: set[str] = set()  # conversations

    def items(self) -> Iterator[Item]:
        prompts = list(self._prompts())
        default = self._test(self._document.get("defaultTest"))
        tools = self._providers_tools()
        for place, layers in self._cases():
            with self.left_out.at(place):
                test = _merged([default, *map(self._test, layers)])
                if name := test["options"].get("storeOutputAs"):
                    self._stored.add(str(name))
                if test["options"].get("transformVars"):
                    raise ValueError("its variables are made by code (`transformVars`)")
                for variables, prompt in product(self._variables(test), prompts):
                    if _is_chosen(prompt, test):
                        with self.left_out.at(place):
                            yield self._item(place, prompt, test, variables, tools)

    def _item(
        self, place: str, prompt: _Prompt, test: _Fields, variables: _Fields, tools: Any
    ) -> Item:
        options = prompt.config | test["options"]
        self._check_stands_alone(prompt, test, variables)
        asked = filled(prompt.template or _lone_variable(variables), variables)
        if isinstance(asked, str):
            asked = _chat_in(f"{options.get('prefix') or ''}{asked}{options.get('suffix') or ''}")
            if not asked:
                raise ValueError("the prompt is empty")
        written = [self._assertion(fields, variables) for fields in test["assert"]]
        if options.get("transform") or options.get("postprocess"):
            written = [fields | {"transform": True} for fields in written]
        whole = {"type": "assert-set", "assert": written, "threshold": test.get("threshold")}
        assertions, causes = checkable_assertions([whole])
        for cause in causes:
            self.unchecked.add(place, cause)
        offered = self._tools(options.get("tools") or tools)
        return own_item(messages_of(asked), offered, "assert", as_target(assertions))

    def _check_stands_alone(self, prompt: _Prompt, test: _Fields, variables: _Fields) -> None:
        templates = " ".join(re.findall(r"{[{%][^{}]*}", str([prompt.template, variables])))
        names = set(re.findall(r"\w+", templates))
        if needed := names & self._stored - variables.keys():
            raise ValueError(f"the variable {quoted(min(needed))} is an earlier test's reply")
        if "_conversation" in names:
            named = _fields(test.get("metadata"), "`metadata`").get("conversationId")
            if (conversation := str([prompt.template, named])) in self._begun:
                raise ValueError("its `_conversation` holds the replies to earlier tests")
            self._begun.add(conversation)

    def _prompts(self) -> Iterator[_Prompt]:
        written = self._document.get("prompts")
        if not written:
            yield _Prompt(None, "", {})
        if isinstance(written, dict):  # an older form: each file with its label
            written = [{"id": name, "label": label} for name, label in written.items()]
        for number, entry in enumerate(as_list(written), 1):
            with self.left_out.at(f"prompt {number}"):
                fields = entry if isinstance(entry, dict) else {"raw": entry}
                config = _fields(fields.get("config"), "a prompt's `config`")
                for template in self._templates(fields.get("raw") or fields.get("id")):
                    yield _Prompt(template, str(fields.get("label") or fields.get("id")), config)

    def _templates(self, written: Any) -> Iterator[Any]:
        if is_chat(written):
            yield written
            return
        if not isinstance(written, str) or not written.strip():
            raise ValueError("it holds no text")
        if _ELSEWHERE.match(written) or (is_code(written) and " " not in written):
            raise ValueError(f"{quoted(written)} is a program or a service, which is never asked")
        if not (is_reference(written) or _PROMPT_FILE.fullmatch(written)):
            yield _chat_in(written)
            return
        for file in self._folder.files(written):
            if file.suffix == ".csv":
                rows = read_table(file, ["prompt"]).rows
                yield from (row.cells["prompt"] for row in rows if "prompt" in row.cells)
                continue
            text = self._folder.text(file)
            parts = text.splitlines() if file.suffix == ".jsonl" else [text]
            parts = _RULE.split(text) if file.suffix == ".txt" else parts
            yield from filter(None, map(_chat_in, parts))

    def _cases(self) -> Iterator[tuple[str, list[Any]]]:
        """Each test's place, and the layers that make it up."""
        tests, scenarios = self._document.get("tests"), self._document.get("scenarios")
        if not tests and not scenarios:
            yield "the prompts", []
        yield from ((place, [test]) for place, test in self._tests(tests))
        for number, scenario in enumerate(self._folder.loaded_each(scenarios), 1):
            scenario = _fields(scenario, "a scenario")
            own = list(self._tests(scenario.get("tests") or [{}]))
            for config, (place, test) in product(as_list(scenario.get("config") or [{}]), own):
                yield f"scenario {number} {place}", [config, test]

    def _tests(self, written: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
        for number, entry in enumerate(as_list(written), 1):
            place = f"{name} test {number}".strip()
            entry = entry.get("path", entry) if isinstance(entry, dict) else entry
            if not isinstance(entry, str):
                yield place, entry
                continue
            with self.left_out.at(place):
                if is_code(entry) or _ELSEWHERE.match(entry):
                    raise ValueError(
                        f"{quoted(entry)} is a program or a service, which is never asked"
                    )
                if depth > _MOST_NESTED:
                    raise ValueError("files of tests name each other in a circle")
                for file in self._folder.files(entry):
                    yield from self._tests_in(file, depth + 1)

    def _tests_in(self, file: Source, depth: int) -> Iterator[tuple[str, Any]]:
        name = Path(file.name).name
        if file.suffix not in TABLE_SUFFIXES or file.suffix in (".json", ".jsonl"):
            yield from self._tests(self._folder.value(file), name, depth)
            return
        known = {*_SPECIAL_COLUMNS, *re.findall(r"{{\s*(\w+)", str(self._document.get("prompts")))}
        for number, row, *_ in read_table(file, known | set(QUESTION_COLUMNS)).rows:
            options = {key: row[f"__{key}"] for key in ("prefix", "suffix") if row.get(f"__{key}")}
            test = {
                "vars": {key: _trimmed(cell) for key, cell in row.items() if key[:2] != "__"},
                "assert": cell_assertions(expected_cells(row)),
                "options": options,
                "threshold": row.get("__threshold") or None,
            }
            yield f"{name} row {number}", test

    def _test(self, written: Any) -> _Fields:
        test = _fields(self._folder.loaded(self._followed(written)), "a test")
        variables: _Fields = {}
        for part in self._folder.loaded_each(self._followed(test.get("vars"))):
            variables |= _fields(part, "`vars`")
        assertions = self._folder.loaded_each(self._followed(test.get("assert")))
        options = _fields(test.get("options"), "`options`")
        return test | {"vars": variables, "assert": assertions, "options": options}

    def _followed(self, value: Any) -> Any:
        """What a `$ref` points to, within the config."""
        if not isinstance(value, dict) or "$ref" not in value:
            return value
        found: Any = self._document
        try:
            for key in str(value["$ref"]).removeprefix("#/").split("/"):
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"the `$ref` {quoted(value['$ref'])} is not in the config") from None
        return found

    def _variables(self, test: _Fields) -> Iterator[_Fields]:
        """A list of texts stands for a test with each."""
        expands = not test["options"].get("disableVarExpansion")
        choices = []
        for written in test["vars"].values():
            value = self._folder.loaded(written)
            texts = isinstance(value, list) and value and isinstance(value[0], str)
            several = texts and expands and (not is_reference(written) or "*" in written)
            choices.append(list(map(self._folder.loaded, value)) if several else [value])
        if math.prod(map(len, choices)) > MAX_ITEMS:
            raise ValueError(f"its lists of variables combine in over {MAX_ITEMS:,} ways")
        for values in product(*choices):
            variables = dict(zip(test["vars"], values, strict=True))
            for _ in range(_MOST_NESTED):
                variables = {name: _composed(value, variables) for name, value in variables.items()}
            yield variables

    def _assertion(self, written: Any, variables: _Fields, depth: int = 0) -> _Fields:
        fields = _fields(self._followed(written), "an assertion")
        if depth > _MOST_NESTED:
            raise ValueError("sets of assertions are nested too deep")
        if isinstance(kind := fields.get("type"), str):
            fields = fields | {"type": kind.strip().lower()}
        if why_left_out(fields):
            return fields
        members = [self._assertion(m, variables, depth + 1) for m in as_list(fields.get("assert"))]
        value = filled(self._folder.loaded(fields.get("value")), variables)
        if is_reference(fields.get("value")) and isinstance(value, str):
            value = value.strip()
        return fields | {"value": value, "assert": members}

    def _providers_tools(self) -> Any:
        """Those of the first provider that has any."""
        for provider in as_list(self._document.get("providers") or self._document.get("targets")):
            if is_reference(provider) and provider.endswith((".yaml", ".yml", ".json")):
                provider = self._folder.loaded(provider)
            for fields in as_list(provider):
                config = fields.get("config") if isinstance(fields, dict) else None
                if isinstance(config, dict) and (
                    tools := config.get("tools") or config.get("functions")
                ):
                    return tools
        return None

    def _tools(self, written: Any) -> tuple[Tool, ...]:
        return tools_of(self._folder.loaded_each(written))


def _trimmed(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else cell


def _merged(layers: list[_Fields]) -> _Fields:
    test: _Fields = {"vars": {}, "options": {}, "assert": []}
    for layer in layers:
        inherited = [] if layer["options"].get("disableDefaultAsserts") else test["assert"]
        test |= {key: value for key, value in layer.items() if value is not None} | {
            "vars": test["vars"] | layer["vars"],
            "options": test["options"] | layer["options"],
            "assert": inherited + layer["assert"],
        }
    return test


def _is_chosen(prompt: _Prompt, test: _Fields) -> bool:
    labels = [str(label) for label in as_list(test.get("prompts", "*"))]
    return any(
        fnmatchcase(prompt.label, label) or prompt.label.startswith(f"{label}:") for label in labels
    )


def _composed(value: Any, variables: _Fields) -> Any:
    """A variable may use others. One that only looks like a template, as code may, stays as is."""
    try:
        return filled(value, variables) if isinstance(value, str) else value
    except ValueError:
        if re.search(r"{{\s*env\b", value):
            raise
        return value


def _lone_variable(variables: _Fields) -> str:
    """The template for tests that come with none."""
    names = ["prompt"] if "prompt" in variables else list(variables)
    if len(names) != 1:
        raise ValueError("no prompt says how to use its variables; add the config that has one")
    return f"{{{{ {names[0]} }}}}"


def _chat_in(text: str) -> Any:
    """The chat that a text spells in JSON or YAML, or else the text."""
    chat = unpacked(text)
    if re.match(r"(?:\s|#.*\n)*+- (?:role|content):", text):
        with suppress(ValueError):
            chat = parse_yaml(text)
    return chat if is_chat(chat) else text.strip()
