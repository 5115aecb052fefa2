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
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return bearer or self.headers.get("x-goog-api-key")


@dataclass
class Answer:
    text: str = "ok"
    # What the reply says. Counts are in the product's meaning; each dialect converts them.
    ending: str = "answer"  # or "truncated", "refused", or a stop reason in the vendor's words
    reasoning: str = ""
    tool_calls: tuple = ()  # (name, arguments as a dict) pairs
    logprobs: dict | None = None  # of the first token
    input_tokens: int = 20
    cached_tokens: int = 0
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
