import json
from datetime import date

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from nerfconsole.graders.grading import grade
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.questions import read_questions
from nerfconsole.records import Reply
from tests.workbooks import workbook

CLEAN = 'question,target\nCombien font 2 + 2 ?,4\n"Où est\nle Louvre ?",Paris\n'
SPELLINGS = {
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "mark.csv": "\ufeff" + CLEAN,
    "windows.csv": CLEAN.replace("\n", "\r\n"),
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
    assert [panel["name"] for panel in ask("panel", "list")] == ["canary", "quick", "standard"]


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


def test_promptfoo_s_assertions_are_understood_or_named(add, graded):
    add(
        "question,__expected\nQ,icontains: 30 days\nR,equals: 4\nS,regex: ^a+$\nT,cost\nU,Note: x\n"
    )
    assert graded() == [
        ("contains", "30 days"),
        ("number", "4"),
        ("regex", "^a+$"),
        ("exact", "cost"),
        ("exact", "Note: x"),
    ]
    said = add(
        "question,__expected\nQ,llm-rubric: kind\nR,is-json\nS,similar(0.8): a\nT,not-contains: a\n"
    ).stderr
    assert all(
        f"assertion '{kind}'" in said
        for kind in ("llm-rubric", "is-json", "similar", "not-contains")
    )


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


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le"])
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
