"""What the vendors' CLIs share: a fixed place to run, a recorded version, and plain faults."""

import hashlib
import logging
import os
import re
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import ClassVar

from nerfconsole.config import Home, write_whole
from nerfconsole.providers.base import Fault, Request, Setup, fatal
from nerfconsole.providers.cli_tools.process import Output, run_program
from nerfconsole.providers.complaints import Complaint, explain, quoted
from nerfconsole.providers.presets import preset_of
from nerfconsole.providers.redaction import remember
from nerfconsole.providers.reply_builder import ReplyBuilder
from nerfconsole.providers.wire import Json, parse, table
from nerfconsole.records import FaultKind, Model, Reply

log = logging.getLogger(__name__)

# Takes the place of a coding agent's own prompt, which would have the model reach for tools.
PLAIN_PROMPT = "You are a helpful assistant."

LOOKUP_SECONDS = 60
_VERSION = re.compile(r"\d+(?:\.\d+)+(?:[-+][\w.-]+)?")
_SECRET_NAME = re.compile(r"^(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE)_\w*(KEY|TOKEN)$")
_STATUS = re.compile(r"(?:status|code|error|http)\W{0,3}([45]\d\d)\b", re.IGNORECASE)
# A CLI words its faults for people. These are the statuses that its words stand for.
_PHRASES = {
    r"(?<!not your )usage limit|hit your .{0,20}limit|(hour|weekly|daily|session|opus) limit"
    r"|daily quota|out of (extra usage|credits)|exhausted your|terminalquota"
    r"|quota exceeded\. check your plan": 402,
    r"not logged in|(log|sign) ?in again|/login|auth method|unauthorized|authentication": 401,
    r"issue with the selected model|model is not supported|modelnotfound|entity was not found"
    r"|model\S* .{0,100}(is not found|does not exist)": 404,
    r"prompt is too long|context (window|length)|invalid prompt|was flagged": 400,
    r"rate.?limit|too many requests": 429,
    r"overloaded|high demand|stream disconnected|timed out": 503,
}
_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_PERSONAL_LOGIN = "Code Assist for individuals"
_BAD_USAGE = re.compile(r"unknown (option|argument)|unexpected argument|unrecognized (option|arg)")


@dataclass
class Invocation:
    arguments: list[str]
    stdin: str
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict, repr=False)  # the text of each, by path
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # variables, never shown
    folder: Path | None = None  # where to run, if not in the usual place

    def attach(self, folder: Path, suffix: str, text: str) -> str:
        """Returns the file's path, which its text decides, so that runs can share the folder."""
        path = str(folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}{suffix}")
        self.files[path] = text
        return path


class ProgramError(Exception):
    """The CLI gave no reply. `said` is its own account, and may hold a key."""

    def __init__(self, said: str, status: int | None = None) -> None:
        self.said, self.status = said, status

    def __str__(self) -> str:
        return "the CLI reported an error"


class CliProvider(ABC):
    # A hermetic run inherits no variable that matches `dropped`, but for those in `kept` and,
    # in full isolation, those of the user's `route`: gateway, login and opt-outs.
    dropped: ClassVar[re.Pattern[str]]
    kept: ClassVar[tuple[str, ...]] = ()
    route: ClassVar[re.Pattern[str]]

    def __init__(self, model: Model, home: Home) -> None:
        self.model = model
        self.program = preset_of(model.provider).title
        self.home = home
        self._version: str | None = None
        self._installed: tuple[Path, int] | None = None
        self._has_answered = False
        remember_keys(dict(os.environ))

    @classmethod
    @abstractmethod
    def invocation(cls, model: Model, request: Request, folder: Path) -> Invocation:
        """`folder` is where to attach files."""

    @abstractmethod
    def read(self, output: Output, request: Request) -> ReplyBuilder:
        """Raises ProgramError when there is no reply."""

    @abstractmethod
    async def isolate(self, invocation: Invocation, request: Request) -> None:
        """Keeps out what the CLI reads from the user's folders, but for their route and login."""

    async def setup(self) -> Setup:
        await self._check_version()
        if self.model.hermetic:
            for leftover in self._folder().iterdir():  # the CLI would read it as a project
                if leftover.is_dir() and not leftover.is_symlink():
                    shutil.rmtree(leftover, ignore_errors=True)
                else:
                    leftover.unlink(missing_ok=True)
        return Setup(cli_version=self._version)

    async def ask(self, request: Request) -> Reply:
        if request.tools:
            raise Fault(FaultKind.ITEM, f"{self.model.provider} cannot be given an item's tools.")
        if request.constraints.json or request.constraints.stop:
            cause = "cannot be given an item's response format or `stop`"
            raise Fault(FaultKind.ITEM, f"{self.model.provider} {cause}.")
        await self._check_version()
        invocation = self.invocation(self.model, request, self.home.folder("cli"))
        if self.model.hermetic and request.adaptations.isolation == "full":
            invocation.secrets = {n: v for n, v in os.environ.items() if self.route.match(n)}
        if self.model.hermetic and request.adaptations.isolation != "flags":
            await self.isolate(invocation, request)
        remember_keys(invocation.secrets)
        log.debug("%s: %s %s", self.model.name, self.program, invocation)
        started = perf_counter()
        output = await self.converse(invocation, request.settings.timeout)
        latency = (perf_counter() - started) * 1000
        log.debug("%s: %s", self.model.name, output)
        try:
            reply = self.read(output, request).build(latency)
        except ProgramError as error:
            raise self._explain(error, output, request) from None
        self._has_answered = True
        return reply

    async def converse(self, invocation: Invocation, seconds: float) -> Output:
        """Runs the program on one question."""
        return await self.run(invocation, seconds)

    async def list_models(self) -> list[str]:
        return []  # no CLI can be asked

    async def aclose(self) -> None:  # noqa: B027
        """Each request ends its own processes."""

    def environment(self) -> dict[str, str]:
        return {
            name: value
            for name, value in os.environ.items()
            if not self.model.hermetic or name in self.kept or not self.dropped.match(name)
        }

    async def _check_version(self) -> None:
        """Asks again whenever the program's file changes, since CLIs update themselves."""
        path = self._path().resolve()
        installed = path, path.stat().st_mtime_ns
        if installed == self._installed:
            return
        version, pin = await self._ask_version(), self.model.pin
        if pin and pin.strip().removeprefix("v") != version:
            cause = f"{self.program} is at version {version}, but {self.model.name} is pinned"
            raise fatal(f"{cause} to {pin}.", "Install that version, or change pin in config.toml.")
        if self._version not in (None, version):
            cause = f"{self.program} went from version {self._version} to {version} during the run."
            raise fatal(cause, "Run again to start afresh under the new one.")
        self._version, self._installed = version, installed

    async def _ask_version(self) -> str:
        output = await self.run(Invocation(["--version"], ""), LOOKUP_SECONDS)
        version = _VERSION.search(output.stdout[:2000].decode(errors="replace"))
        if output.status or not version:
            cause = f"`{self.program} --version` gave no version ({quoted(last_words(output))})."
            raise fatal(cause, "Reinstall it, and check that it runs in your shell.")
        return version[0]

    async def run(self, invocation: Invocation, seconds: float) -> Output:
        try:
            for path, text in invocation.files.items():
                if not (file := Path(path)).exists():
                    file.parent.mkdir(exist_ok=True)
                    write_whole(file, text, newline="")
            folder = invocation.folder or self._folder()
            variables = self.environment() | invocation.secrets | invocation.variables
            return await run_program(
                [str(self._path()), *invocation.arguments],
                invocation.stdin.encode(),
                folder=folder,
                environment=variables | {"PWD": str(folder)},
                seconds=seconds,
            )
        except OSError as error:
            step = "Check that it runs in your shell, and that the disk has room."
            raise fatal(f"Cannot start {self.program}: {error.strerror}.", step) from None

    def _path(self) -> Path:
        if path := shutil.which(self.program):
            return Path(path).absolute()
        cause = f"There is no program named {self.program} on the PATH."
        raise fatal(cause, "Install it and sign in.")

    def _folder(self) -> Path:
        """Always the same one, since the model is told its path."""
        return self.home.folder("cli/empty" if self.model.hermetic else "cli/work")

    def _explain(self, error: ProgramError, output: Output, request: Request) -> Fault:
        said = error.said or last_words(output)
        if _BAD_USAGE.search(said.lower()):
            cause = f"{self.program} {self._version} lacks an option that is needed"
            return fatal(f"{cause} ({quoted(said)}).", f"Update {self.program}.")
        if _PERSONAL_LOGIN in said or _PERSONAL_LOGIN.encode() in output.stderr:
            cause = f"{self.program} no longer takes a personal Google login."
            return fatal(cause, "Set GEMINI_API_KEY, or watch the model with the gemini provider.")
        if body := table(parse(said.encode(errors="replace"))).get("error"):  # the API's own words
            status = _status_of(said, error.status)
            return explain(Complaint(body, status or 400), self.model, request)
        if status := _status_of(said, error.status):
            return explain(Complaint({"message": said, "code": status}), self.model, request)
        return Fault(
            FaultKind.PASSING if self._has_answered else FaultKind.UNREACHABLE,
            f"{self.program} gave no reply ({quoted(said)}).\nCheck that it works in your shell.",
        )


def remember_keys(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        if _SECRET_NAME.match(name):
            remember(value.strip())


def json_lines(printed: bytes) -> list[Json]:
    return [table(parse(line)) for line in printed.splitlines()]


def link(ours: Path, theirs: Path) -> None:
    """Shares a login with a home of ours. A link, so that a renewed login stays the user's."""
    with suppress(OSError):
        if ours.resolve() != theirs.resolve():
            ours.unlink(missing_ok=True)
            ours.symlink_to(theirs)


def user_settings(file: Path) -> Json:
    """A CLI's settings.json, which may hold comments."""
    if not file.is_file() or not (text := file.read_bytes().strip()):
        return {}
    if (settings := parse(_COMMENT.sub(rb"\1", text))) is None:
        raise unreadable(file)
    return table(settings)


def unreadable(file: Path) -> Fault:
    """Going on without the file could send requests by another route than the user's."""
    return fatal(f"Cannot read the route and login from {file}.", "Correct that file.")


def transcript(request: Request) -> str:
    """A CLI takes one message, so earlier turns are quoted in it."""
    if len(request.messages) == 1:
        return request.messages[0].content
    quotes = "\n".join(f"<{m.role}>\n{m.content}\n</{m.role}>" for m in request.messages)
    return f"{quotes}\n\nWrite the assistant's next message in this conversation, and nothing else."


def last_words(output: Output) -> str:
    """Warnings come first and the error last, unless a usage text follows it."""
    text = (output.stderr.strip() or output.stdout)[-20_000:].decode(errors="replace")
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    errors = [line for line in lines if re.search("error|unknown", line, re.IGNORECASE)]
    return next(iter(errors or reversed(lines)), f"exit status {output.status}")


def _status_of(said: str, given: int | None) -> int | None:
    said = said[:20_000]
    implied = (status for words, status in _PHRASES.items() if re.search(words, said.lower()))
    phrase, stated = next(implied, None), _STATUS.search(said)
    if phrase in (402, 404):  # a subscription's cap comes as an ordinary 429
        return phrase
    return given or (int(stated[1]) if stated else phrase)
