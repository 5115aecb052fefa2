"""One item's turns: what to ask next, when to stop, and the sample that they add up to."""

from collections.abc import Iterable

from msgspec.structs import replace

from nerfconsole.records import Ending, Item, Message, Reply, Turn
from nerfconsole.simulated_tools import Toolbox, route

_SUMMED = (
    "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "latency_ms", "cost_usd",
)  # fmt: skip


class Conversation:
    """`earlier` are the stored turns of one that was interrupted."""

    def __init__(self, item: Item, earlier: Iterable[Turn] = ()) -> None:
        self.turns: list[Turn] = []
        self.so_far = item  # with every turn among its messages, ready to be asked
        self._toolbox = Toolbox(item)
        self._most_turns = item.workspace.most_turns if item.workspace else 1
        for turn in earlier:
            self.add(turn.reply, turn.attempts)

    @property
    def is_over(self) -> bool:
        if not self.turns:
            return False
        unanswered = not self.turns[-1].results
        return unanswered or self._toolbox.ended or len(self.turns) >= self._most_turns

    def add(self, reply: Reply, attempts: int = 1) -> Turn:
        said = reply.as_message()
        calls = said.tool_calls if reply.ending is Ending.ANSWER else ()
        results = [Message("tool", self._toolbox.call(call), call_id=call.id) for call in calls]
        self.so_far = replace(self.so_far, messages=(*self.so_far.messages, said, *results))
        self.turns.append(Turn(reply, tuple(result.content for result in results), attempts))
        return self.turns[-1]

    def whole(self) -> Reply:
        replies = [replace(turn.reply, native=None, raw=None) for turn in self.turns]
        known = {name: [getattr(reply, name) for reply in replies] for name in _SUMMED}
        return replace(
            replies[-1],
            raw=self.turns[-1].reply.raw,
            first_token_ms=replies[0].first_token_ms,
            turns=tuple(replace(t, reply=r) for t, r in zip(self.turns, replies, strict=True)),
            **{name: None if None in values else sum(values) for name, values in known.items()},
        )


def expected_requests(item: Item) -> list[Item]:
    """What is asked in each turn, if the model takes the item's own route."""
    if not item.workspace:
        return [item]
    conversation, asked = Conversation(item), [item]
    for call in route(item):
        conversation.add(Reply(tool_calls=(call,)))
        if not conversation.is_over:
            asked.append(conversation.so_far)
    return asked
