"""A model behind a loopback host that has whichever faults a test names."""

import json
import random
import re

from tests.servers import Answer

_VALUES = {"string": "Ann", "integer": 3, "boolean": True, "array": ["Bo"]}
_EFFORTS = {"low": 0.4, "high": 2.0}


class Host:
    """A weak model gets every answer wrong, calls no tool and forgets at random."""

    def __init__(self, *faults, weak=False, seed=0):
        self.faults, self.weak = faults, weak
        self._random, self._seen, self._prefixes = random.Random(seed), {}, set()

    def __call__(self, request):
        if request.body["messages"][-1]["role"] == "tool":
            return self._take_result(*request.body["messages"][-2:])
        key = json.dumps(request.body)
        if key in self._seen and "replay" in self.faults:
            return self._seen[key]
        answer = self._answer(request, again=request.question[:5000] in self._prefixes)
        self._prefixes.add(request.question[:5000])
        self._seen[key] = Answer(**vars(answer))
        if "replay" in self.faults and "strange animal" in request.question:
            answer.delay = 0.5
        return answer

    def _take_result(self, turn, result):
        answers_the_call = result["tool_call_id"] == turn["tool_calls"][0]["id"]
        if "tools, result rejected" in self.faults or not answers_the_call:
            return Answer("Unexpected role 'tool'.", status=400)
        return Answer("That is done.")

    def _answer(self, request, again):
        words, faults = request.question.split(), self.faults
        seen = words[-2048:] if {"context", "context, counted in full"} & set(faults) else words
        answer = Answer(self._text(" ".join(seen)))
        answer.input_tokens = len(seen if "context" in faults else words) + 12
        answer.input_tokens += 450 if "hidden_prompt" in faults else 0
        answer.cached_tokens = 1024 if again and len(words) > 1024 and "cache" not in faults else 0
        if "identity" in faults and request.number % 5 == 0:
            answer.served_model = "m-mini"
        if "stray_text" in faults and request.number % 5 == 1:
            answer.text += " and สวัสดี then some more words"
        self._reason(request, answer)
        self._call_tools(request, answer)
        self._cap(request, answer)
        return answer

    def _text(self, prompt):
        if codes := re.findall(r"code is (\d+)", prompt):
            return " ".join(c for c in codes if not self.weak or self._random.random() < 0.5) or "?"
        if "in full" in prompt:
            return " ".join(map(str, range(800)))
        return f"It is about {self._random.randrange(10**6)} or so."

    def _reason(self, request, answer):
        if effort := request.body.get("reasoning_effort"):
            usual = 800 * random.Random(request.question).uniform(0.5, 2)
            heeded = 1 if "effort" in self.faults else _EFFORTS[effort]
            answer.reasoning_tokens = round(usual * heeded * self._random.uniform(0.9, 1.1))
            if "pile_up" in self.faults and effort == "high":
                answer.reasoning_tokens = 1552

    def _call_tools(self, request, answer):
        if "tools" not in request.body or self.weak:
            return
        tool = request.body["tools"][0]["function"]
        fields = tool["parameters"]["properties"].items()
        arguments = {name: _VALUES[field["type"]] for name, field in fields}
        if "tools" in self.faults:
            answer.text = json.dumps({"name": tool["name"], "arguments": arguments})
        else:
            arguments |= {"quantity": "3"} if "tools, wrong types" in self.faults else {}
            answer.tool_calls = ((tool["name"], arguments),)

    def _cap(self, request, answer):
        cap = request.body.get("max_completion_tokens") or request.body.get("max_tokens") or 10**6
        cap = 10**6 if "max_tokens" in self.faults else cap
        cap = min(cap, 256) if "max_tokens, cut early" in self.faults else cap
        if len(words := answer.text.split()) > cap:
            answer.text, answer.ending = " ".join(words[:cap]), "truncated"
