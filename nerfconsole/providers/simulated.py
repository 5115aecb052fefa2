"""Simulated models, for the demo. The model id picks the behaviour."""

import asyncio
import json
import math
import random
import re

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.providers.base import Request, Setup, fatal
from nerfconsole.records import Ending, Item, Model, Reply, ToolCall
from nerfconsole.simulated_tools import route


class _Behaviour(Struct, frozen=True):
    skill: float  # the level at which half the items are answered right
    verbosity: float = 1.0
    weights: str = "large"  # behaviours of the same weights make the same free choices
    context: int = 1_000_000  # its host cuts prompts at this many tokens
    heeds_effort: bool = True
    clipped: float = 0  # the share of long replies whose reasoning is cut off
    misrouted: float = 0  # the share of requests that a weaker model answers


_BEHAVIOURS = {
    "steady": _Behaviour(skill=5.0),
    "low-effort": _Behaviour(skill=3.2, verbosity=0.38),
    "terse": _Behaviour(skill=5.0, verbosity=0.6),
    "clipped": _Behaviour(skill=5.0, clipped=0.4),
    "patchy": _Behaviour(skill=5.0, misrouted=0.25),
    "small": _Behaviour(skill=2.5, verbosity=0.2, weights="small"),
    "faulty-host": _Behaviour(skill=5.0, context=2048, heeds_effort=False),
}
_EFFORTS = {"low": 0.4, "high": 1.8}  # what each does to a reply's length
_SECONDS_PER_REPLY = 0.12  # slow enough to watch
_CLIPPED_AT, _ANSWER_TOKENS = 516, 20
_NUMBER = re.compile(r"(?<![\w\\])\d{1,300}")
_PROSE = (
    "This is a simulated reply.",
    "A real model would give its advice here.",
    "It may help to begin with the simplest case.",
    "Small steps are usually easier to check than large ones.",
    "Write down what you tried, and what happened.",
)


class Simulator:
    """With a seed, it answers at once and the same way whatever the order of the items."""

    def __init__(self, model: Model, seed: str | None = None, behaviour: str | None = None) -> None:
        self._model, self._seed = model, seed
        self._behaviour = behaviour or model.model_id

    async def setup(self) -> Setup:
        if self._behaviour not in _BEHAVIOURS:
            step = f"Choose one of {', '.join(_BEHAVIOURS)}."
            raise fatal(f"No simulated model is named '{self._behaviour}'.", step)
        return Setup()

    async def ask(self, request: Request) -> Reply:
        item = request.answer_key
        if self._seed is None:
            await asyncio.sleep(_SECONDS_PER_REPLY)
        behaviour = _BEHAVIOURS[self._behaviour]
        difficulty = random.Random(item.id)
        draws = random.Random(self._seed and self._seed + item.id)
        fault = random.Random(self._seed and f"fault {self._seed}{item.id}").random()
        if fault < behaviour.misrouted:
            behaviour = replace(behaviour, skill=3.2, verbosity=0.3)
        margin = 0.55 * (behaviour.skill - (item.level or 1)) + difficulty.gauss(0, 0.7)
        right = draws.random() < 0.5 + math.tanh(margin / 2) / 2
        length = behaviour.verbosity * math.exp(difficulty.gauss(6.3, 0.7) + draws.gauss(0, 0.3))
        effort, cap = request.settings.effort, request.settings.max_tokens
        if effort and behaviour.heeds_effort:
            length *= _EFFORTS.get(effort, 1.0)
        elif effort:  # its one fixed setting leaves little to chance
            length = math.exp(random.Random(item.id).gauss(6.3, 0.7) + draws.gauss(0, 0.05))
        tokens = min(round(length) + 1, item.max_tokens or cap or 100_000)
        tokens = min(tokens, 3) if item.grader == "free_pick" else tokens
        read = item.characters // 4
        reasoning = tokens * 4 // 5 if effort not in (None, "none") else None
        if behaviour.clipped:
            reasoning = max(tokens - _ANSWER_TOKENS, 0)
            if reasoning > _CLIPPED_AT and fault < behaviour.clipped:
                reasoning, tokens = _CLIPPED_AT, _CLIPPED_AT + _ANSWER_TOKENS
        first_token_ms = draws.lognormvariate(6.2, 0.2)
        return replace(
            _answer(item, right, behaviour, draws),
            stop_reason="stop",
            ending=Ending.TRUNCATED if tokens == cap and not item.max_tokens else Ending.ANSWER,
            input_tokens=min(read, behaviour.context),
            output_tokens=tokens,
            reasoning_tokens=reasoning,
            first_token_ms=first_token_ms,
            latency_ms=first_token_ms + 15 * tokens,
            served_model=self._model.model_id,
            request_id=f"simulated-{draws.getrandbits(40):010x}",
        )

    async def list_models(self) -> list[str]:
        return list(_BEHAVIOURS)

    async def aclose(self) -> None:
        return


def _answer(item: Item, right: bool, behaviour: _Behaviour, draws: random.Random) -> Reply:
    if item.grader == "pick":
        taste = random.Random(behaviour.weights + item.id)
        odds = [taste.random() ** 3 for _ in item.choices]
        return Reply(text=draws.choices(item.choices, odds)[0])
    if item.grader == "free_pick":
        taste = random.Random(behaviour.weights + item.id)
        return Reply(text=str(draws.choices(taste.sample(range(1, 100), 3), (7, 2, 1))[0]))
    if item.workspace:
        return _next_step(item, right, draws)
    if item.grader in ("style", "open"):
        sentences = round(behaviour.verbosity * draws.uniform(5, 9)) + 1
        return Reply(text=" ".join(draws.choices(_PROSE, k=sentences)))
    if item.grader == "tool":
        wanted = json.loads(item.target)
        calls = wanted if isinstance(wanted, list) else [wanted]
        made = (ToolCall(call["name"], json.dumps(call["arguments"])) for call in calls)
        return Reply(tool_calls=tuple(call if right else _botched(call, draws) for call in made))
    answer = item.solution or item.target
    if not right and item.grader == "choice":
        letters = [chr(ord("A") + place) for place in range(len(item.choices) or 4)]
        answer = draws.choice([letter for letter in letters if letter != item.target])
    elif not right and item.grader != "any":
        answer = _with_mistake(answer, draws)
    if item.solution or item.grader == "json":
        return Reply(text=answer)
    return Reply(text=f"This is a simulated reply, with its working left out.\n\nANSWER: {answer}")


def _next_step(item: Item, right: bool, draws: random.Random) -> Reply:
    """It follows the item's route. Any mistake is in the last call."""
    steps = route(item)[sum(said.role == "tool" for said in item.messages) :]
    if not steps:
        return Reply(text="The simulated work is done.")
    return Reply(tool_calls=(steps[0] if right or steps[1:] else _botched(steps[0], draws),))


def _botched(call: ToolCall, draws: random.Random) -> ToolCall:
    return replace(call, arguments=_with_mistake(call.arguments, draws))


def _with_mistake(answer: str, draws: random.Random) -> str:
    """The right answer with one believable mistake."""
    if answer.count("\n") > 1:
        return "\n".join(answer.splitlines()[:-1])
    if number := _NUMBER.search(answer):
        off = int(number[0]) + draws.choice([1, 2, 10, 100])
        return f"{answer[: number.start()]}{off}{answer[number.end() :]}"
    joint = ", " if ", " in answer else " "
    first, *rest = answer.split(joint)
    return joint.join([*rest, first]) if joint == ", " else joint.join(rest[1:]) or f"not {first}"
