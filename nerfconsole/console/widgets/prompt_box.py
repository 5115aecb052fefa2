"""Where a prompt is written: typed, pasted, or brought back with the arrow keys."""

from rich.text import Text
from textual import events
from textual.widgets import TextArea

from nerfconsole.text import printable

_LONGEST = 10_000  # characters; wrapping more at each key would hold up the typing
_HINT = "Type or paste a prompt. ↑ for earlier ones, ctrl+j for a new line."


class PromptBox(TextArea):
    DEFAULT_CLASSES = "pane"

    def __init__(self) -> None:
        super().__init__(placeholder=_HINT, highlight_cursor_line=False)
        self.cursor_blink = False  # a blink would wake the process twice a second
        self._folded: dict[str, str] = {}  # long texts, by the words that stand for each
        self._prompts = [""]  # the one being written, then the earlier ones, with any edits
        self._place = 0

    @property
    def prompt(self) -> str:
        text = self.text
        for stand_in, whole in self._folded.items():
            text = text.replace(stand_in, whole)
        return text

    @property
    def draft(self) -> str:
        """What was being written, even if an earlier prompt is being looked at."""
        return (self._place and self._prompts[0]) or self.prompt

    def fill(self, prompt: str) -> None:
        self.load_text(self._fold(prompt))
        self.move_cursor(self.document.end)

    def offer(self, earlier: list[str]) -> None:
        self._prompts += [prompt for prompt in earlier if prompt not in self._prompts]

    def remember(self, sent: str) -> None:
        """It stays in view, selected, so that typing begins the next one."""
        if self.prompt == sent:
            others = (
                prompt for prompt in self._prompts if prompt.strip() not in ("", sent.strip())
            )
            self._prompts, self._place = ["", sent, *others], 1
            self.select_all()

    def _fold(self, text: str) -> str:
        if len(text) <= _LONGEST:
            return text
        stand_in = f"[text {len(self._folded) + 1}: {len(text):,} characters]"
        self._folded[stand_in] = text
        return stand_in

    def get_line(self, line_index: int) -> Text:
        """A control character is sent as it is, and never drawn."""
        text = super().get_line(line_index)
        text.plain = "".join(c if printable(c) == c else "�" for c in text.plain)
        return text

    def on_paste(self, paste: events.Paste) -> None:
        paste.stop()
        paste.text = self._fold(paste.text.replace("\r\n", "\n").replace("\r", "\n"))

    def on_key(self, key: events.Key) -> None:
        if key.key == "enter":
            key.prevent_default()  # the screen sends it
        elif key.key in ("ctrl+j", "shift+enter"):
            self.replace("\n", *self.selection, maintain_selection_offset=False)

    def action_cursor_up(self, select: bool = False) -> None:
        at_top = self.navigator.is_first_wrapped_line(self.cursor_location)
        if select or not (at_top and self._turn(1)):
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        at_bottom = self.navigator.is_last_wrapped_line(self.cursor_location)
        if select or not (at_bottom and self._turn(-1)):
            super().action_cursor_down(select)

    def _turn(self, step: int) -> bool:
        if not 0 <= self._place + step < len(self._prompts):
            return False
        self._prompts[self._place] = self.prompt
        self._place += step
        self.fill(self._prompts[self._place])
        if step > 0 and self.wrapped_document.height > 1:
            self.move_cursor((0, 0))  # so that the same key goes further back
        return True
