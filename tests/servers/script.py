"""What a test sees of a request, and how it says what to send back."""

from dataclasses import dataclass, field


@dataclass
class Request:
    number: int  # counts the server's questions from 0; None for a GET
    method: str
    path: str
    headers: dict  # names in lower case
    body: dict

    @property
    def dialect(self):
        routes = {"/messages": "anthropic", "/responses": "responses", "enerateContent": "gemini"}
        return next((name for route, name in routes.items() if route in self.path), "chat")

    @property
    def model(self):
        return self.body.get("model") or self.path.partition("/models/")[2].partition(":")[0]

    @property
    def streams(self):
        return bool(self.body.get("stream")) or "streamGenerateContent" in self.path

    @property
    def question(self):
        """The text of the last message."""
        if self.dialect == "gemini":
            return self.body["contents"][-1]["parts"][0]["text"]
        return (self.body.get("messages") or self.body["input"])[-1]["content"]

    @property
    def user_text(self):
        """All that the user said."""
        turns = self.body.get("messages") or self.body.get("input") or self.body["contents"]
        said = (
            t.get("content") or t["parts"][0].get("text") for t in turns if t.get("role") == "user"
        )
        return "\n".join(text for text in said if isinstance(text, str))

    @property
    def calls(self):
        """The id of each tool call so far. Gemini's go by name."""
        return self._picked(
            chat=lambda part: [call["id"] for call in part.get("tool_calls", ())],
            responses=lambda part: [part["call_id"]] if "arguments" in part else [],
            anthropic=lambda part: [part["id"]] if "input" in part else [],
            gemini=lambda part: [part["functionCall"]["name"]] if "functionCall" in part else [],
        )

    @property
    def results(self):
        return [text for _, text in self._results]

    @property
    def answered_calls(self):
        return [call for call, _ in self._results]

    @property
    def _results(self):
        def pair(call, text):
            return lambda part: [(part[call], part[text])] if call in part and text in part else []

        def gemini(part):
            result = part.get("functionResponse")
            return [(result["name"], result["response"]["output"])] if result else []

        return self._picked(
            chat=pair("tool_call_id", "content"),
            responses=pair("call_id", "output"),
            anthropic=pair("tool_use_id", "content"),
            gemini=gemini,
        )

    def _picked(self, **by_dialect):
        parts = self.body.get("messages") or self.body.get("input") or self.body["contents"]
        if self.dialect in ("anthropic", "gemini"):
            contents = (turn.get("parts") or turn["content"] for turn in parts)
            parts = [part for content in contents if isinstance(content, list) for part in content]
        return [picked for part in parts for picked in by_dialect[self.dialect](part)]

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return bearer or self.headers.get("x-goog-api-key")


@dataclass
class Answer:
    text: str = "ok"
    # What the reply says. Counts are in the product's meaning; each dialect converts them.
    ending: str = "answer"  # or "truncated", "refused", or a stop reason in the vendor's words
    reasoning: str = ""
    signature: str | None = None  # of the reasoning, in each vendor's own place for it
    tool_calls: tuple = ()  # (name, arguments as a dict) pairs
    logprobs: dict | None = None  # of the first token
    input_tokens: int = 20
    cached_tokens: int = 0
    cache_writes: tuple = (0, 0)  # for five minutes and for an hour, in Anthropic's dialect
    output_tokens: int | None = None  # by default, one for each piece of the text
    reasoning_tokens: int = 0
    usage: bool = True
    served_model: str | None = None  # by default, the one requested
    fingerprint: str | None = None
    host: str | None = None
    extra: dict = field(default_factory=dict)  # more top-level fields
    # How it fails.
    status: int = 200  # any other sends an error whose message is `text`
    error: dict = field(default_factory=dict)  # more fields of that error, such as "code"
    stream_error: bool = False  # send the error inside the stream, after a 200
    cut: bool = False  # drop the connection before the terminal marker
    body: bytes | None = None  # send exactly these bytes, with `status`
    # How it travels.
    headers: dict = field(default_factory=dict)
    stream: bool = True  # false ignores the request's wish, and sends one JSON body
    delay: float = 0.0  # seconds before the headers
    pace: float = 0.0  # seconds between events
