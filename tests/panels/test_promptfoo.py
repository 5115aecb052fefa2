"""promptfoo's files, in the forms that its documentation describes."""

import json
from pathlib import Path
from textwrap import dedent

import pytest

from nerfconsole.errors import InputError
from nerfconsole.graders.grading import grade, target_text
from nerfconsole.panels.files import read_questions
from nerfconsole.records import Reply, ToolCall


@pytest.fixture
def read(tmp_path):
    def questions(config, files=None, name="promptfooconfig.yaml"):
        for path, text in {name: dedent(config), **(files or {})}.items():
            (tmp_path / "project" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "project" / path).write_text(text)
        return read_questions(tmp_path / "project" / name)

    return questions


def asked(questions):
    return [(item.question, target_text(item)) for item in questions.items]


def test_each_prompt_goes_with_each_test_and_the_default(read):
    questions = read(
        """
        prompts:
          - 'In {{language}}: {{ phrase | upper }}'
          - id: file://prompts/polite.txt
            label: polite
        providers: [openai:gpt-5-mini]
        defaultTest:
          vars: {language: Dutch}
          assert:
            - {type: Not-IContains, value: as an AI}
        tests:
          - vars: {phrase: cat}
            assert:
              - $ref: '#/assertionTemplates/short'
          - vars: {phrase: no, language: [Danish, Czech]}
            prompts: [polite]
            options: {disableDefaultAsserts: true}
            assert:
              - {type: contains, value: '{{language}}'}
        assertionTemplates:
          short: {type: word-count, value: {max: 3}}
        """,
        {"prompts/polite.txt": "Please put {{phrase}} into {{language}}.\n"},
    )
    both = 'not-icontains: as an AI; word-count: {"max":3}'
    assert asked(questions) == [
        ("In Dutch: CAT", both),
        ("Please put cat into Dutch.", both),
        ("Please put no into Danish.", "contains: Danish"),
        ("Please put no into Czech.", "contains: Czech"),
    ]


def test_tests_and_variables_come_from_files(read):
    questions = read(
        """
        prompts: file://prompts.txt
        defaultTest: file://default.yaml
        tests: [file://cases.csv, file://more/*]
        """,
        {
            "prompts.txt": "A {{cityName}} {{expected}}\n---\n",
            "default.yaml": "assert: [{type: icontains, value: '{{expected}}'}]",
            "cases.csv": "cityName;expected;__expected1;__expected2;__suffix\n"
            "Oslo;cold;contains-any: a, b;Yes;!\n",
            "more/a.yaml": "- vars: {cityName: file://city.txt, expected: 'near {{cityName}}'}",
            "more/b.jsonl": '{"vars": {"cityName": "Rome", "expected": 12}}\n',
            "city.txt": "Lima\n",
        },
    )
    assert asked(questions) == [
        ("A Oslo cold!", 'icontains: cold; contains-any: ["a","b"]; equals: Yes'),
        ("A Lima near Lima", "icontains: near Lima"),
        ("A Rome 12", "icontains: 12"),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"role": "system", "content": "Hi"}, {"role": "user", "content": "{{q}}"}]'),
        ("a.yaml", "- role: system\n  content: Hi\n- role: user\n  content: '{{q}}'\n"),
        ("a.j2", '[{"role": "system", "content": "Hi"}, {"role": "user", "content": {{q|dump}}}]'),
    ],
)
def test_a_chat_prompt_keeps_its_roles_and_a_variable_s_quotes(name, text, read):
    config = {"prompts": [f"file://{name}"], "tests": [{"vars": {"q": 'Say "x"\nnow'}}]}
    [item] = read(json.dumps(config), {name: text}, "promptfooconfig.json").items
    assert [(m.role, m.content) for m in item.messages] == [
        ("system", "Hi"),
        ("user", 'Say "x"\nnow'),
    ]


def test_scenarios_and_a_provider_s_tools(read):
    tool = {"type": "function", "function": {"name": "locate", "parameters": {"required": ["at"]}}}
    questions = read(
        """
        prompts: ['{{verb}} {{place.items | join("+")}}']
        providers:
          - {id: openai:chat:gpt-5, config: {tools: file://tools.json}}
        scenarios:
          - config: [{vars: {verb: Find}}, {vars: {verb: Show}}]
            tests:
              - vars: {place: {items: [a, b]}}
                assert: [{type: is-valid-openai-tools-call}, {type: tool-call-f1, value: locate}]
        """,
        {"tools.json": json.dumps([tool])},
    )
    assert [item.question for item in questions.items] == ["Find a+b", "Show a+b"]
    replies = [Reply(tool_calls=(ToolCall("locate", text),)) for text in ('{"at": 1}', "{}")]
    assert [grade(questions.items[0], reply).outcome for reply in replies] == ["correct", "wrong"]


SCHEMA = {"required": ["id"], "properties": {"id": {"type": "string", "pattern": "^A"}}}


@pytest.mark.parametrize(
    ("kind", "value", "passes", "fails"),
    [
        ("equals", "Yes", "Yes\n", "yes"),
        ("equals", 4, "4", "It is 4"),
        ("equals", {"a": 1}, '{ "a": 1 }', '{"a": 2}'),
        ("contains", "Say", "Say it again", "say it"),
        ("icontains", "cat", "A CATEGORY", "a dog"),
        ("contains-all", ["a", 0], "a 0", "a 1"),
        ("contains-any", ["x", "y"], "a y", "a Y"),
        ("icontains-all", "x, y", "Y X", "X"),
        ("icontains-any", ["x", "y"], "Y", "Z"),
        ("starts-with", "Dear", "Dear Ann", "My Dear"),
        ("regex", r"^(?<year>\d{4})$", "2026", "in 2026"),
        ("levenshtein", "kitten on a mat", "sitting on a mat", "a mat on kitten"),
        ("word-count", 2, "one two", "one"),
        ("is-json", None, "[1]", "Here: [1]"),
        ("is-json", SCHEMA, '{"id": "A1"}', '{"id": "B1"}'),
        ("contains-json", SCHEMA, 'See {x} and {"id": "A1"}.', 'See {"id": 1}'),
    ],
)
@pytest.mark.parametrize("prefix", ["", "not-"])
def test_assertions_hold_as_they_do_in_promptfoo(prefix, kind, value, passes, fails, read):
    test = {"vars": {"q": "Say it again"}, "assert": [{"type": prefix + kind, "value": value}]}
    [item] = read(json.dumps([test]), name="tests.json").items
    outcomes = [grade(item, Reply(text=text)).outcome for text in (passes, fails, "")]
    assert outcomes == [*(["wrong", "correct"] if prefix else ["correct", "wrong"]), "unparsed"]


def test_a_threshold_weighs_the_assertions(read):
    [item] = read("""
        tests:
          - vars: {prompt: Go}
            threshold: 0.7
            assert:
              - {type: contains, value: x, weight: 3}
              - {type: contains, value: y}
              - {type: contains, value: z, weight: 0}
        """).items
    assert [grade(item, Reply(text=text)).outcome for text in ("x", "y z")] == ["correct", "wrong"]


def test_code_and_judges_are_named_and_never_run(read, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    questions = read(
        """
        prompts: ['{{q}}', 'file://make.py:prompt', 'exec:./make.sh']
        tests:
          - vars: {q: One}
            assert:
              - {type: python, value: file://make.py}
              - {type: llm-rubric, value: is kind}
              - {type: contains, value: a, transform: output.trim()}
              - {type: contains, value: file://make.py}
              - {type: latency, threshold: 100}
              - {type: contains, value: b}
          - vars: {q: Two}
            assert: [{type: not-similar, value: x}]
          - vars: {q: file://make.py}
          - vars: {question: Four}
          - vars: {q: '{{ env.HOME }}'}
          - vars: {q: file://cat.png}
          - file://make.py:tests
        """,
        {"make.py": code, "cat.png": "x"},
    )
    assert asked(questions) == [("One", "contains: b"), ("Two", "")]
    assert questions.items[1].grader == "open" and not (tmp_path / "ran").exists()
    for words in (
        "prompt 2: 'file://make.py:prompt' is a program",
        "prompt 3: 'exec:./make.sh' is a program",
        "test 1: 'python' runs code",
        "test 1: 'llm-rubric' needs a judge",
        "test 1: 'contains' runs code",
        "test 1: 'latency' is not about",
        "test 2: 'not-similar' needs a judge",
        "test 3: 'file://make.py' is a program",
        "test 4: the variable 'q' is not set",
        "test 5: a template reads `env`",
        "test 6: 'cat.png' is not text",
        "test 7: 'file://make.py:tests' is a program",
    ):
        assert words in "\n".join(questions.notes)


@pytest.mark.parametrize("path", ["../mine.txt", "ABSOLUTE", "link.txt", "../*.txt", "l*.txt"])
def test_no_file_outside_the_config_s_folder_is_read(path, read, tmp_path):
    (mine := tmp_path / "mine.txt").write_text("private")
    (tmp_path / "project").mkdir()
    (tmp_path / "project/link.txt").symlink_to(mine)
    with pytest.raises(InputError, match="outside the config's folder"):
        read(f"tests: [vars: {{q: 'file://{path.replace('ABSOLUTE', str(mine))}'}}]")


ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tests: !!python/object/apply:os.getcwd []", "is not read, since only plain data is"),
        (ALIASES, "with its aliases written out"),
        ("a: &a [*a]", "names no earlier value"),
        ("[" * 101 + "]" * 101, "nested more than 100 deep"),
        ("prompts: [a\ntests: b: c", r"not valid YAML \(.* at line 2\)"),
        ("prompts: [a]\ntests: file://absent.csv", "'file://absent.csv' names no file"),
        ("prompts: ['{{a']\ntests: [{}]", "test 1: line 1 of a template is wrong"),
        ("prompts: ['{{ \"a\" * 9999999999 }}']\ntests: [{}]", "takes small numbers only"),
        ("prompts: ['{{ a.__class__.__mro__ }}']\ntests: [vars: {a: b}]", "is unsafe"),
        ("tests: [{vars: {a: b}, assert: [type: contains]}]", "value of `contains` is wrong"),
        ("tests: [vars: {a: b, c: d}]", "add the config that has one"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(text, words, read):
    with pytest.raises(InputError, match=words):
        read(text)


def test_yaml_keeps_words_and_dates_as_text_and_merges(read):
    questions = read("""
        shared: &shared {a: No, b: 2026-01-02}
        prompts: ['{{a}} {{b}} {{c}} {{d}} {{e}}']
        tests:
          - vars: {<<: *shared, c: 12:30, d: true, e: 007}
        """)
    assert asked(questions) == [("No 2026-01-02 12:30 true 007", "")]


def test_a_csv_of_tests_can_stand_alone(read):
    questions = read(
        "topic,__expected,__expected2\nQ,IContains: 30 days,not-regex: ^a\nR,is-json,\n"
        "S,cost,\nT,Note: x,\nU,llm-rubric: kind,\nV,,\nW,similar(0.8): a,equals: 4\n",
        name="tests.csv",
    )
    assert [(item.grader, target_text(item)) for item in questions.items] == [
        ("assert", "icontains: 30 days; not-regex: ^a"),
        ("assert", "is-json"),
        ("exact", "cost"),
        ("exact", "Note: x"),
        ("open", ""),
        ("open", ""),
        ("assert", "equals: 4"),
    ]
    assert "Not checked in row 6: 'llm-rubric' needs a judge or another model." in questions.notes
    with pytest.raises(InputError, match="Add the config that names this file"):
        read("city,language,__expected\nOslo,Dutch,x\n", name="tests.csv")


def test_an_assertion_is_known_without_the_header_s_underscores(read):
    assert asked(read("Question,Expected\nQ,contains: a\n", name="a.csv")) == [("Q", "contains: a")]


def sample(name):
    return read_questions(Path(__file__).parent / "samples" / f"{name}.yaml")


@pytest.mark.parametrize(
    ("name", "first"),
    [("conversation", "Q: Name a tower in Paris."), ("store-output", "Name one city.")],
)
def test_a_test_that_needs_an_earlier_reply_is_named_and_left_out(name, first):
    read = sample(name)
    assert [item.question for item in read.items] == [first]
    assert read.notes[0].startswith("Left out test 2: ")


def test_gemini_s_tools_and_a_loop_over_pairs_are_read():
    assert [tool.name for tool in sample("gemini-tools").items[0].tools] == ["lookup"]
    assert [item.question for item in sample("pairs-loop").items] == ["user: Hi bot: Hello Bye"]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in range(99999) %}" * 3 + "{% endfor %}" * 3, "100,000 steps"),
        ("{% for a in q %}" * 9 + "{% endfor %}" * 9, "100,000 steps"),
        (
            "{% macro f(n) %}{{ n and f(n-1) and f(n-1) }} {% endmacro %}{{ f(50) }}",
            "100,000 steps",
        ),
        ("{% set q = q ~ q %}" * 50, "4,000,000 characters"),
    ],
    ids=["ranges", "variables", "macros", "doubling"],
)
def test_a_template_with_no_end_is_refused(template, cause, nerf, tmp_path):
    config = {"prompts": [template], "tests": [{"vars": {"q": "a long question"}}]}
    (tmp_path / "a.json").write_text(json.dumps(config))
    refused = nerf("panel", "add", tmp_path / "a.json")
    assert refused.exit_code == 2 and cause in refused.stderr
