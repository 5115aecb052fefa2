"""Where hosted vendors depart from plain Chat Completions."""

from nerfconsole.providers.dialects.chat import ChatCompletions, ChatReader
from nerfconsole.providers.wire import Json, without
from nerfconsole.records import Item


class OpenAI(ChatCompletions):
    """Also Azure, Bedrock and Groq."""

    cap_field = "max_completion_tokens"


class _XAIReader(ChatReader):
    def counts_reasoning_apart(self, total: int | None, together: int) -> bool:
        return total is None or super().counts_reasoning_apart(total, together)


class XAI(OpenAI):
    reader = _XAIReader


class DeepSeek(ChatCompletions):
    def body(self, item: Item) -> Json:
        body = super().body(item)
        if self.model.effort == "none":
            return without(body, "reasoning_effort") | {"thinking": {"type": "disabled"}}
        return body | {"thinking": {"type": "enabled"}} if self.model.effort else body


class Mistral(ChatCompletions):
    def body(self, item: Item) -> Json:
        # It rejects fields outside its schema, and sends usage unasked.
        return without(super().body(item), "stream_options")


class Together(ChatCompletions):
    def body(self, item: Item) -> Json:
        body = super().body(item)
        if "top_logprobs" in body:
            body["logprobs"] = body.pop("top_logprobs")
        return body


class Fireworks(ChatCompletions):
    def body(self, item: Item) -> Json:
        body = super().body(item)
        if self.cap_field in body:  # or it would lower the cap without a word
            body["context_length_exceeded_behavior"] = "error"
        return body
