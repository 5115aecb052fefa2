import json
from datetime import date
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from nerfconsole.graders.grading import grade
from nerfconsole.panels.files import read_questions
from nerfconsole.panels.freeze import freeze
from nerfconsole.records import Reply
from tests.workbooks import workbook

CLEAN = 'question,target\nCombien font 2 + 2 ?,4\n"Où est\nle Louvre ?",Paris\n'
SPELLINGS = {
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "mark.csv": "\ufeff" + CLEAN,
    "windows.csv": CLEAN.replace("\n", "\r\n"),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "title.csv": "My questions,\n\n" + CLEAN,
    "blank.csv": CLEAN.replace("4\n", "4\n,\n\n") + ",\n",
    "case.csv": CLEAN.replace("question,target", " Question , TARGET"),
    "accents.csv": CLEAN.replace("ù", "u\u0300"),
    "float.csv": CLEAN.replace(",4", ",4.0"),
    "list.json": json.dumps(
        [
            {"question": "Combien font 2 + 2 ?", "target": 4},
            {"question": "Où est\nle Louvre ?", "target": "Paris"},
        ]
    ),
}


@pytest.fixture
def read(tmp_path):
    def items(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return read_questions(tmp_path / name).items

    return items


@pytest.mark.parametrize("name", SPELLINGS)
def test_another_spelling_gives_the_same_panel(name, read):
    assert freeze("p", read(name, SPELLINGS[name])).hash == freeze("p", read("a.csv", CLEAN)).hash


def test_a_question_is_sent_as_written(read):
    found = [(item.question, item.grader, item.target) for item in read("a.csv", CLEAN)]
    assert found == [
        ("Combien font 2 + 2 ?", "number", "4"),
        ("Où est\nle Louvre ?", "exact", "Paris"),
    ]


CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Q"}]
COLOURS = ["red", "green", "blue"]


@pytest.mark.parametrize(
    ("row", "grader", "targets"),
    [
        ({"input": CHAT, "target": "B", "choices": COLOURS}, "choice", ("B",)),
        ({"input": CHAT, "ideal": ["Rome", "Roma"]}, "exact", ("Rome", "Roma")),
        ({"question": "Q", "answer": "Add them.\n#### 1,234"}, "number", ("1234",)),
        ({"problem": "Q", "answer": "033"}, "number", ("33",)),
        ({"question": "Q", "choices": COLOURS, "answer": 2}, "choice", ("C",)),
        ({"question": "Q", "options": COLOURS, "answer": "A", "answer_index": 0}, "choice", ("A",)),
        ({"question": "Q", "target": "^a+$", "grader": "Regex"}, "regex", ("^a+$",)),
        ({"question": "Q", "target": {"b": 1, "a": 2}}, "json", ('{"a": 2, "b": 1}',)),
    ],
)
def test_the_usual_layouts(row, grader, targets, read, tmp_path):
    [item] = read("a.jsonl", json.dumps(row))
    assert (item.grader, (item.target, *item.alternatives)) == (grader, targets)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "a.parquet")
    assert read_questions(tmp_path / "a.parquet").items == (item,)


def test_gpqa_is_shuffled_once_and_withheld(read):
    header = "Pre-Revision Question,Question,Correct Answer,"
    header += ",".join(f"Incorrect Answer {n}" for n in (1, 2, 3))
    text = "\n".join([header, *(f"old,Q{n},right,x,y,z" for n in range(20))])
    items = read("a.csv", text)
    assert items == read("b.csv", text) and all(item.withheld for item in items)
    assert {item.choices["ABCD".index(item.target)] for item in items} == {"right"}
    assert {item.target for item in items} == set("ABCD")


def test_every_bad_row_is_named_and_no_panel_is_made(nerf, ask, tmp_path):
    (path := tmp_path / "bad.csv").write_text(
        "id,question,target,grader,choices\na,Q1,1,,\nb,Q2,,,\na,Q3,3,,\n"
        "c,Q4,(,regex,\nd,Q5,E,,red|blue\n"
    )
    result = nerf("panel", "add", path)
    assert result.exit_code == 2
    for words in ("row 3: the target is missing", "row 4: the id 'a' is also row 2's", "row 5: "):
        assert words in result.stderr
    assert "row 6: the target 'E' is not among the choices" in result.stderr
    assert "bad" not in [panel["name"] for panel in ask("panel", "list")]


def test_an_ambiguous_target_asks_and_takes_the_answer(nerf, ask, tmp_path):
    (path := tmp_path / "p.csv").write_text("question,choices,answer\nQ,1|2|3,2\n")
    assert "--targets" in nerf("panel", "add", path).stderr
    ask("panel", "add", path, "--targets", "text")
    assert ask("panel", "show", "p")["questions"][0]["target"] == "B"


def test_a_name_is_not_silently_given_to_other_questions(nerf, ask, tmp_path):
    (path := tmp_path / "p.csv").write_text("question,target\nQ,1\n")
    first = ask("panel", "add", path)["hash"]
    path.write_text("question,target\nQ,2\n")
    assert "--replace" in nerf("panel", "add", path).stderr
    assert (
        ask("panel", "show", "p")["hash"] == first != ask("panel", "add", path, "--replace")["hash"]
    )


@pytest.mark.parametrize(
    "titles",
    ["A,B,C", "Option A,Option B,Option C", "choice1,choice2,choice3", "optionA,optionB,optionC"],
)
def test_a_column_for_each_option(titles, read):
    [item] = read("a.csv", f"Question,{titles},Correct Answer\nGrass is?,red,green,blue,B\n")
    assert (item.choices, item.target) == (tuple(COLOURS), "B")


def test_a_column_that_is_not_sent_is_named(nerf, tmp_path):
    (tmp_path / "q.csv").write_text("context,question,target\nThe car is red.,Its colour?,red\n")
    said = nerf("panel", "add", tmp_path / "q.csv", "--name", "q").output
    assert "not read, and so not sent: 'context'" in said


def test_a_workbook_gives_the_same_panel(read, tmp_path):
    rows = [["My questions"], [], ["Question", "Expected answer"], ["Combien font 2 + 2 ?", 4.0]]
    path = workbook(
        tmp_path, Notes=[["Ask daily."]], Quiz=[*rows, [], ["Où est\nle Louvre ?", "Paris"]]
    )
    assert read_questions(path).items == read("a.csv", CLEAN)


def test_a_workbook_s_numbers_are_read_as_shown(tmp_path):
    path = workbook(
        tmp_path, A=[["question", "target"], ["a", 0.1 + 0.2], ["b", 1.234], ["c", True]]
    )
    assert [item.target for item in read_questions(path).items] == ["0.3", "1.234", "true"]


def test_two_sheets_of_questions_are_asked_about(nerf, ask, tmp_path):
    path = workbook(
        tmp_path, Old=[["question", "target"], ["Q", 1]], New=[["input", "ideal"], ["Q", 2]]
    )
    assert "'Old', 'New'.\nPass --sheet" in nerf("panel", "add", path).stderr
    ask("panel", "add", path, "--sheet", "new")
    assert ask("panel", "show", path.stem)["questions"][0]["target"] == "2"


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (date(2026, 1, 2), "row 2: the target is stored as the date"),
        (12345678901234567890, "row 2: the target '1.23456789012346E+19' looks like"),
        ("#REF!", "row 2: the target is missing"),
    ],
)
def test_a_workbook_s_damage_is_named(cell, words, nerf, tmp_path):
    assert (
        words
        in nerf("panel", "add", workbook(tmp_path, A=[["question", "target"], ["Q", cell]])).stderr
    )


def test_a_stray_cell_far_away_is_refused_before_it_fills_the_memory(nerf, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "far.xlsx")
    assert "16,384 columns by 1,048,576 rows" in nerf("panel", "add", tmp_path / "far.xlsx").stderr


@pytest.fixture
def add(nerf, tmp_path):
    def run(text, *options, encoding="utf-8"):
        (tmp_path / "p.csv").write_text(text, encoding)
        return nerf("panel", "add", tmp_path / "p.csv", "--replace", *options)

    return run


@pytest.fixture
def graded(ask):
    return lambda: [(q["grader"], q["target"]) for q in ask("panel", "show", "p")["questions"]]


@pytest.mark.parametrize(
    ("target", "comma", "point"), [("1.000", "1000", "1"), ("1,000", "1", "1000")]
)
def test_a_thousand_among_semicolons_is_asked_about(target, comma, point, add, graded):
    text = f"question;target\nQ;7\nR;{target}\n"
    refused = add(text)
    assert (
        refused.exit_code == 2 and "row 3" in refused.stderr and "--decimal-comma" in refused.stderr
    )
    for extra, options, meant in [
        ("", ["--decimal-comma"], comma),
        ("", ["--decimal-point"], point),
        ("S;2,5\n", [], comma),
        ("S;2.5\n", [], point),
    ]:
        assert add(text + extra, *options).exit_code == 0 and graded()[1] == ("number", meant)


@pytest.mark.parametrize(
    "target", ["#N/A", "#REF!", "#WERT!", "1.09951E+12", "2-Jan", "Mar-04", "####"]
)
def test_a_spreadsheet_s_damage_is_named_by_row(target, add):
    said = add(f"question,target\nQ,1\nR,{target}\n").stderr
    assert f"row 3: the target '{target}' looks like a spreadsheet's damage" in said
    assert add(f"question,target,grader\nR,{target},exact\n").exit_code == 0


def test_a_sentence_as_a_target_gets_a_warning(add):
    assert "`contains`" in add("question,target\nQ,You can return it within 30 days.\n").stdout
    assert "Warning" not in add("question,target\nQ,United States of America\n").stdout


def test_any_header_can_be_named(add, graded):
    text = "Frage,Lösung,answer\nQ,4,5\n"
    assert "--column question=HEADER" in add(text).stderr
    assert "names 'losung'" in add(text, "--column", "target=Losung").stderr
    assert "is not NAME=HEADER" in add(text, "--column", "Lösung=target").stderr
    add(text, "--column", "question=Frage", "--column", "target=Lösung")
    assert graded() == [("number", "4")]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.yaml", "a.txt"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_a_byte_order_mark_is_read(name, encoding, tmp_path):
    text = {"a.csv": "prompt\r\nOù?", "a.jsonl": '"Où?"', "a.yaml": "- Où?", "a.txt": "Où?"}[name]
    (tmp_path / name).write_bytes(f"\ufeff{text}\r\n".encode(encoding))
    assert [item.question for item in read_questions(tmp_path / name).items] == ["Où?"]


@pytest.mark.parametrize("encoding", ["windows-1252", "mac-roman"])
def test_another_encoding_is_read_once_it_is_named(encoding, add, graded):
    text = "question,target\nOù?,Orléans\n"
    assert "--encoding" in add(text, encoding=encoding).stderr
    assert "is not an encoding" in add(text, "--encoding", "ansi-ish", encoding=encoding).stderr
    add(text, "--encoding", encoding, encoding=encoding)
    assert graded() == [("exact", "Orléans")]


def test_a_translated_true_takes_either_word(read):
    [item] = read("a.csv", "question;target\nQ;WAHR\n")
    assert [grade(item, Reply(text=text)).outcome for text in ("True.", "Wahr", "False")] == [
        "correct",
        "correct",
        "wrong",
    ]


PROMPTS = ["Write a haiku, about rain.", "Explain DNS"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lines.txt", "\ufeffWrite a haiku, about rain.\r\n\r\nExplain DNS\r\n"),
        ("parted.txt", "Write a haiku, about rain.\n---\nExplain DNS\n---\n"),
        ("last.txt", "Write a haiku, about rain.\nExplain DNS\n---\n"),
        ("fenced.txt", "```text\nWrite a haiku, about rain.\nExplain DNS\n```\n"),
        ("titled.txt", "# Prompt\n\nWrite a haiku, about rain.\nExplain DNS\n"),
        ("titled.md", "# Mine\nWrite a haiku, about rain.\n\n---\n\nExplain DNS\n"),
        ("bullets.md", "---\ntitle: Mine\n---\n- Write a haiku, about rain.\n- Explain DNS\n"),
        ("numbered.md", "# Art\n1. Write a haiku, about rain.\n\n# Work\n2. Explain DNS\n"),
        ("headed.md", "# Mine\n## 1\n\nWrite a haiku, about rain.\n\n## 2\nExplain DNS\n"),
        ("fences.md", "## 1\n```\nWrite a haiku, about rain.\n```\n```\nExplain DNS\n```"),
        ("list.json", json.dumps(PROMPTS)),
        ("wrapped.json", json.dumps({"prompts": PROMPTS})),
        ("lines.jsonl", "\n".join(map(json.dumps, PROMPTS))),
        ("objects.jsonl", "\n".join(json.dumps({"Prompt": text}) for text in PROMPTS)),
        ("list.yaml", "- Write a haiku, about rain.\n- Explain DNS\n"),
        ("rows.yml", "- question: Write a haiku, about rain.\n- question: Explain DNS\n"),
        ("column.csv", 'prompt\n"Write a haiku, about rain."\nExplain DNS\n'),
        ("topics.csv", 'Topic,Prompt\nart,"Write a haiku, about rain."\nwork,Explain DNS\n'),
    ],
)
def test_a_list_of_prompts_is_open(name, text, read):
    items = read(name, text)
    assert [(item.question, item.grader) for item in items] == [(p, "open") for p in PROMPTS]
    assert items == read("a.txt", "\n".join(PROMPTS))


def test_an_answer_under_an_unknown_header_is_not_silently_dropped(add, graded):
    assert "If there is none, pass --open" in add("question,Solution\nQ,4\n").stderr
    assert "out of accuracy: 1 prompt" in add("question,Solution\nQ,4\n", "--open").stdout
    add("question,target,grader\nQ,4,\nR,,open\n")
    assert graded() == [("number", "4"), ("open", "")]


def test_a_table_s_tools_and_system_prompt_are_sent(read):
    tool = {"name": "refund", "parameters": {"type": "object"}}
    call = {"arguments": {"order": 7}, "name": "refund"}
    row = {"system_prompt": "Be kind.", "question": "Q", "tools": [tool], "target": call}
    [item] = read("a.jsonl", json.dumps(row))
    assert (item.grader, json.loads(item.target), item.tools[0].name) == ("tool", call, "refund")
    assert [message.content for message in item.messages] == ["Be kind.", "Q"]


def test_a_table_can_be_sampled(add, graded):
    said = add("question,target\n" + "".join(f"Q{n},{n}\n" for n in range(40)), "--sample", 7)
    assert "a sample of 7 from 40 prompts" in said.stdout and len(graded()) == 7


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Use sk-" + "aB3" * 10, "a key or password"),
        ("Open postgres://app:hunter22@db/shop", "a key or password"),
        ("Write to ann.lee@shop.test", "an email address"),
        ("Ring +44 20 7946 0958 today", "a phone number"),
        ("Ring (202) 555-0143.", "a phone number"),
        ("Charge 4111 1111 1111 1111", "a card number"),
        ("Mine is 078-05-1120", "a social security number"),
        ("Pay DE89 3704 0044 0532 0130 00", "an IBAN"),
        ("Add 4111111111111112 to 2026-01-02 at 10.0.0.1 for bob@example.com +12 345", None),
    ],
)
def test_a_key_or_personal_data_is_warned_of_and_not_repeated(text, kind, add):
    said = add(f"prompt\n{text}\nExplain DNS\n", "--include-private").output
    assert (f"what looks like {kind} is in 1 item" in said) if kind else ("Warning" not in said)
    assert (text.split()[-1] in said.split()) == (kind is None)


def test_the_provider_that_will_receive_the_prompts_is_named(add, nerf, server):
    nerf("add", "anthropic/claude-x", "--name", "c", "--base-url", server.url)
    assert "Nothing has been sent" in add("prompt\nHello\n").stdout
    assert "to Anthropic at 127.0.0.1 (for c)" in nerf("panel", "use", "p", "--model", "c").stderr
    assert "sends these prompts to Anthropic at 127.0.0.1 (for c)" in add("prompt\nHi\n").stdout
    added = nerf("add", "openai-compatible/d", "--panel", "p", "--base-url", server.url)
    assert "your prompts to 127.0.0.1 (for d)" in added.stderr and not server.requests


LONG = ["Summarise this:\nHi Bob,\nWe moved.", "Fix it.\n\n```py\n# a\n\n---\nx = (\n```"]


@pytest.mark.parametrize("between", ["\n\n", "\n---\n", "\n\n## Next\n\n"])
def test_long_prompts_stay_whole(between, read):
    assert [item.question for item in read("a.md", between.join(LONG))] == LONG


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Be kind.\nGreet me.\n\nExplain DNS.", "2 lines from 'Be kind.' could be one prompt or"),
        ("| question | target |\n| --- | --- |\n| Q | 4 |", "a Markdown table is not read"),
        ("# Nothing yet\n", "It holds no prompts"),
    ],
)
def test_a_list_that_is_unclear_is_refused(text, cause, nerf, tmp_path):
    (tmp_path / "a.md").write_text(text)
    refused = nerf("panel", "add", tmp_path / "a.md")
    assert refused.exit_code == 2 and cause in refused.stderr


def outcomes(item, *replies):
    return [grade(item, Reply(text=text)).outcome for text in replies]


@pytest.mark.parametrize(
    ("value", "code", "right", "wrong"),
    [
        (0.5, "0%", ["50%", "0.5"], "5%"),
        (1, "0.0%", ["100%"], "10%"),
        (1 / 3, "0.00", ["0.33", "0.333"], "0.34"),
        (2 / 3, '"$"#,##0.0_);[Red]-0.0', ["$0.7"], "0.6"),
        (1 / 3, "# ?/?", ["1/3"], "1/4"),
        (1234.5, "0.00E+00", ["1234.5"], "1235"),
    ],
)
def test_a_reply_may_give_a_number_as_its_cell_shows_it(value, code, right, wrong, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Quiz")
    sheet["B3"], sheet["C3"], sheet["B4"], sheet["C4"] = "question", "target", "Q", value
    sheet["C4"].number_format = code
    book.save(tmp_path / "a.xlsx")
    [item] = read_questions(tmp_path / "a.xlsx").items
    assert outcomes(item, *right, wrong) == ["correct"] * len(right) + ["wrong"]


def test_a_text_that_spells_a_list_is_one_answer_where_the_format_has_lists(read):
    item = read_questions(Path(__file__).parent / "samples/evals-tag-list.jsonl").items[0]
    assert outcomes(item, '["B-person", "O"]', '["O", "O"]', "O") == [
        "correct",
        "wrong",
        "unparsed",
    ]
    [either] = read("a.csv", 'input,ideal\nQ,"[""Rome"", ""Roma""]"')
    assert outcomes(either, "Roma") == ["correct"]


def test_the_first_items_are_shown_as_they_will_be_sent(add):
    said = add("system_prompt,question,A,B,C,answer\nBe brief.,Grass?,red,green,blue,B\n").stdout
    assert "(choice; target B)\n  [system]\n  Be brief.\n\n  [user]\n  Grass?\n\n  A. red\n" in said
