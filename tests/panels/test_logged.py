"""Logged chats and requests, in the shapes that the vendors' API references give."""

import csv
import json
import random
from pathlib import Path

import pytest

from nerfconsole.panels.files import read_questions
from tests.providers.test_sdk_types import TYPES, adapter, understood
from tests.servers import Answer

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
FUNCTIONS = [
    {"name": name, "description": "Acts on a quokka.", "parameters": SCHEMA}
    for name in ("find_wombat", "refund_wombat")
]
SYSTEM, FOUND = "You serve the Numbat shop.", '{"state": "bilby lost"}'


def asks(order):
    return f"Where is platypus order {order}?"


def chat_call(name, order, id_):
    function = {"name": name, "arguments": json.dumps({"order": order})}
    call = {"id": id_, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def chat(order=7):
    request = {
        "model": "gpt",
        "messages": [
            {"role": "developer", "content": SYSTEM},
            {"role": "user", "content": [{"type": "text", "text": asks(order)}]},
            chat_call("find_wombat", order, "call_Ab1"),
            {"role": "tool", "tool_call_id": "call_Ab1", "content": FOUND},
        ],
        "tools": [{"type": "function", "function": function} for function in FUNCTIONS],
    }
    message = chat_call("refund_wombat", order, "call_Ab2")
    return request, {"choices": [{"index": 0, "message": message}]}


def anthropic(order=7):
    def use(name, id_):
        thought = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
        call = {"type": "tool_use", "id": id_, "name": name, "input": {"order": order}}
        return {"role": "assistant", "content": [thought, call]}

    content = [{"type": "text", "text": FOUND}]
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": content}
    request = {
        "system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": asks(order)},
            use("find_wombat", "toolu_1"),
            {"role": "user", "content": [result]},
        ],
        "tools": [
            {"name": f["name"], "description": f["description"], "input_schema": SCHEMA}
            for f in FUNCTIONS
        ],
    }
    return request, {"type": "message", **use("refund_wombat", "toolu_2")}


def responses(order=7):
    def call(name, id_):
        arguments = json.dumps({"order": order})
        return {"type": "function_call", "call_id": id_, "name": name, "arguments": arguments}

    request = {
        "instructions": SYSTEM,
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": asks(order)}]},
            call("find_wombat", "c1"),
            {"type": "function_call_output", "call_id": "c1", "output": FOUND},
        ],
        "tools": [{"type": "function", **function} for function in FUNCTIONS],
    }
    return request, {"output": [{"type": "reasoning", "summary": []}, call("refund_wombat", "c2")]}


def whole_chat(order=7):
    request, response = chat(order)
    return request | {"messages": [*request["messages"], response["choices"][0]["message"]]}


def older_chat():
    system, user, first, _, last = whole_chat()["messages"]
    first, last = (
        {"role": "assistant", "function_call": turn["tool_calls"][0]["function"]}
        for turn in (first, last)
    )
    result = {"role": "function", "name": "find_wombat", "content": FOUND}
    return {"messages": [system, user, first, result, last], "functions": FUNCTIONS}


ROWS = {
    "older function calls": older_chat(),
    "Anthropic chat": anthropic()[0] | {"messages": [*anthropic()[0]["messages"], anthropic()[1]]},
    "both halves in one object": chat()[0] | chat()[1],
    "bodies as text": dict(
        zip(("requestBody", "responseBody"), map(json.dumps, chat()), strict=True)
    ),
    "OpenAI batch": {"body": chat()[0], "response": {"status_code": 200, "body": chat()[1]}},
    "Anthropic batch": {"params": anthropic()[0], "result": {"message": anthropic()[1]}},
    **{
        f"{shape.__name__} request": {"request": shape()[0], "response": shape()[1]}
        for shape in (chat, anthropic, responses)
    },
}


@pytest.fixture
def log(tmp_path):
    def write(*rows):
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (tmp_path / "log.jsonl").write_text("\n".join(lines))
        return tmp_path / "log.jsonl"

    return write


@pytest.mark.parametrize("shape", ROWS)
def test_every_shape_of_one_exchange_gives_the_same_item(shape, log):
    [item] = read_questions(log(ROWS[shape])).items
    assert (item,) == read_questions(log(whole_chat())).items
    assert [(m.role, m.content) for m in item.messages] == [
        ("system", SYSTEM),
        ("user", asks(7)),
        ("assistant", ""),
        ("tool", FOUND),
    ]
    assert item.messages[2].tool_calls[0].id == item.messages[3].call_id
    assert json.loads(item.target) == {"name": "refund_wombat", "arguments": {"order": 7}}


def test_a_log_may_be_a_document_or_a_table(log, tmp_path):
    items, row = read_questions(log(whole_chat())).items, whole_chat()
    for document in (row, [row], {"data": [row]}):
        (tmp_path / "log.json").write_text(json.dumps(document, indent=1))
        assert read_questions(tmp_path / "log.json").items == items
    with (tmp_path / "log.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([["Export"], ["Request", "Response"], map(json.dumps, chat())])
    assert read_questions(tmp_path / "log.csv").items == items


def test_free_text_an_error_and_no_reply_are_open(log):
    def user(text):
        return {"role": "user", "content": text}

    items = read_questions(
        log(
            {"messages": [user("a"), {"role": "assistant", "content": "Hello."}]},
            {"request": {"messages": [user("b")]}, "response": {"error": {"message": "Busy"}}},
            {"custom_id": "1", "body": {"model": "m", "input": "c"}},
            [user("d"), {"role": "assistant", "content": "Hello."}],
        )
    ).items
    assert [(i.question, i.grader, i.target) for i in items] == [(q, "open", "") for q in "abcd"]


def test_a_row_that_cannot_be_used_is_named_with_its_cause(log, nerf):
    system, user, call, result, last = whole_chat()["messages"]
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}
    broken = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{"}}]}
    rows = {
        "something other than text ('image_url')": {"messages": [image]},
        "the call of 'find_wombat' has no result": {"messages": [user, call, user]},
        "a tool's result answers no call": {"messages": [system, user, result]},
        "calls 'refund_wombat', which is not among its tools": {"messages": [user, last]},
        "the arguments of a call of 'f' are not a JSON object": {"messages": [user, broken]},
        "'web_search' is a vendor's own": {"messages": [user], "tools": [{"type": "web_search"}]},
        "on the vendor's server": {"input": "And?", "previous_response_id": "resp_1"},
        "it holds no messages": {"event": "started"},
        "this is not valid JSON": '{"messages": [{"ro',
    }
    said = nerf("panel", "add", log(whole_chat(), whole_chat(), *rows.values())).stdout
    assert "log: 1 item" in said and "kept once: 1" in said
    lines = [line for line in said.splitlines() if line.startswith("Left out")]
    for number, (cause, line) in enumerate(zip(rows, lines, strict=True), 3):
        assert f"row {number}: " in line and cause in line
    refused = nerf("panel", "add", log({"messages": [image]}), "--name", "other")
    assert refused.exit_code == 2 and "row 1: a message holds something" in refused.stderr


def test_a_sample_is_even_and_does_not_depend_on_the_order(log):
    rows = [whole_chat(order) for order in range(600)]
    sample = read_questions(log(*rows, *rows[:50]), sample=120)
    assert "Took a sample of 120 from 650 prompts." in sample.notes
    orders = [json.loads(item.target)["arguments"]["order"] for item in sample.items]
    assert len(set(orders)) == 120 and 40 <= sum(order < 300 for order in orders) <= 80
    random.Random(1).shuffle(rows)
    assert read_questions(log(*rows), sample=120).items == sample.items


def calling(name):
    def respond(request):
        assert "refund_wombat" in json.dumps(request.body["tools"]) and request.results == [FOUND]
        assert request.calls == request.answered_calls and SYSTEM in json.dumps(request.body)
        order = int(request.user_text.split()[-1].rstrip("?"))
        return Answer("Echidna words.", tool_calls=[(name, {"order": order})])

    return respond


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic", "gemini"])
def test_the_logged_call_scores_in_full_and_another_scores_nothing(
    provider, log, ask, server, home, monkeypatch
):
    ask("panel", "add", log(*map(whole_chat, range(5))))
    monkeypatch.setenv("TEST_KEY", "test-key")
    home.save_model(server.model(provider, panel="log", key_env="TEST_KEY"))
    for name, accuracy in (("refund_wombat", 1), ("find_wombat", 0)):
        server.respond = calling(name)
        assert ask("run")[0]["accuracy"] == accuracy


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--open"]])
def test_publish_leaves_out_every_turn_tool_and_reply(
    options, log, ask, nerf, server, home, tmp_path
):
    ask("panel", "add", log(*map(whole_chat, range(12))), *options)
    home.save_model(server.model(panel="log"))
    for name in ("refund_wombat", "find_wombat"):
        server.respond = calling(name)
        last = ask("run", "--times", 3)[-1]
    assert last["verdict"] == ("changed" if options else "degraded")

    def found(*options):
        assert nerf("publish", tmp_path / "site", *options).exit_code == 0
        files = (path for path in (tmp_path / "site").rglob("*") if path.is_file())
        site = "".join(path.read_text("utf-8") for path in files).lower()
        private = ("numbat", "platypus", "wombat", "quokka", "bilby", "echidna")
        return [word for word in private if word in site]

    assert {"numbat", "platypus", "wombat", "bilby", "echidna"} <= set(found("--include-private"))
    assert found() == []


def test_a_cli_is_not_given_a_panel_that_is_all_tools(log, nerf):
    nerf("panel", "add", log(whole_chat()))
    assert "needs tools" in nerf("add", "claude-cli/opus", "--panel", "log").stderr


def test_each_line_may_be_a_bare_list_of_messages(log):
    rows = ([{"role": "user", "content": text}] for text in "ab")
    assert [item.question for item in read_questions(log(*rows)).items] == ["a", "b"]


DECLARED = {"name": "reply", "schema": SCHEMA}
DEMANDS = {
    "openai": {
        "tool_choice": {"type": "function", "function": {"name": "refund_wombat"}},
        "response_format": {"type": "json_schema", "json_schema": DECLARED},
        "max_completion_tokens": 77,
        "stop": ["END"],
    },
    "openai-responses": {
        "tool_choice": {"type": "function", "name": "refund_wombat"},
        "text": {"format": {"type": "json_schema", **DECLARED}},
        "max_output_tokens": 77,
    },
    "anthropic": {
        "tool_choice": {"type": "tool", "name": "refund_wombat"},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "max_tokens": 77,
        "stop_sequences": ["END"],
    },
    "gemini": {
        "toolConfig": {
            "functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["refund_wombat"]}
        },
        "generationConfig": {
            "maxOutputTokens": 77,
            "stopSequences": ["END"],
            "responseMimeType": "application/json",
            "responseJsonSchema": SCHEMA,
        },
    },
}


@pytest.mark.parametrize(
    ("logged", "provider"),
    [
        ("anthropic", "openai"),
        ("openai", "anthropic"),
        ("openai", "gemini"),
        ("openai-responses", "openai-responses"),
    ],
)
def test_what_a_request_demands_of_its_reply_is_sent_with_that_item(
    logged, provider, log, ask, server, home, monkeypatch
):
    ask("panel", "add", log(whole_chat(1) | DEMANDS[logged], whole_chat(2)))
    monkeypatch.setenv("TEST_KEY", "test-key")
    home.save_model(server.model(provider, panel="log", key_env="TEST_KEY"))
    server.respond = calling("refund_wombat")
    assert ask("run")[0]["accuracy"] == 1
    demanding, plain = (r.body for r in sorted(server.requests, key=lambda r: r.user_text))
    assert {k: v for k, v in demanding.items() if k in DEMANDS[provider]} == DEMANDS[provider]
    assert all(plain.get(name) != value for name, value in DEMANDS[provider].items())
    assert understood(adapter(TYPES[provider][0]).validate_python(demanding)) == demanding


def test_a_logged_cap_never_raises_the_model_s_own(log, ask, server, home):
    ask("panel", "add", log(whole_chat() | {"max_tokens": 9000}))
    home.save_model(server.model(panel="log", max_tokens=50))
    server.respond = calling("refund_wombat")
    ask("run")
    assert server.requests[0].body["max_tokens"] == 50


SAMPLES = Path(__file__).parent / "samples"


def chats(path):
    return [[message.content for message in item.messages] for item in read_questions(path).items]


def test_a_langfuse_trace_gives_its_generations():
    wanted = [["You run a shop.", "Refund order 7."], ["Cancel order 8."]]
    assert chats(SAMPLES / "langfuse-trace.json") == wanted


def test_llm_s_log_keeps_system_prompts_and_earlier_turns(log):
    assert chats(SAMPLES / "llm-logs.json") == [
        ["Translate into French.", "Good morning"],
        ["Translate into French.", "Good morning", "Bonjour", "And now more formally"],
        ["Translate into German.", "Good morning"],
    ]
    latest = json.loads((SAMPLES / "llm-logs.json").read_text())[1:]
    assert "row 1: its earlier turns are missing" in read_questions(log(*latest)).notes[0]


def test_litellm_s_payload_has_its_tools_among_its_parameters():
    [item] = read_questions(SAMPLES / "litellm-payload.jsonl").items
    assert (item.grader, item.tools[0].name) == ("tool", "refund")
