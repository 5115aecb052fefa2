"""Graders read a final answer as a careful person would, and survive anything."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nerfconsole.graders.grading import check_item, grade
from nerfconsole.probes.registry import PROBES, make_items
from nerfconsole.records import Ending, Item, Message, Outcome, Reply, ToolCall

CITIES = ("London", "Paris", "Rome", "Oslo")
TARGETS = {
    "number": ("number", "1234"),
    "negative": ("number", "-5"),
    "choice": ("choice", "B"),
    "exact": ("exact", "Paris"),
    "yes": ("exact", "Yes"),
    "contains": ("contains", "cat"),
    "regex": ("regex", r"^\d{3}-\d{2}$"),
    "json": ("json", '{"a": [1, true]}'),
    "names": ("sequence", "Alice, Bruno, Carla"),
}
READINGS = {
    ("number", "correct"): [
        "1234",
        "ANSWER: 1,234.0",
        "**Answer:** $1,234",
        r"So we get $\boxed{1{,}234}$.",
        "```\n1234\n```",
        "<think>ANSWER: 7</think>It is 1234.",
        "ANSWER: 1200\nWait, that is wrong.\nANSWER: 1234",
        "The answer is 1200. Actually, it's 1234.",
        'The answer to the question "What is 1000+234?" is 1234.',
        "The answer to “What is 1000+234” is 1234.",
        "The answer to 'What is 1000+234?' is 1234.",
        'The answer for the 5" pipe is 1234.',
        "1000 + 234 = 1234",
        "That makes 1234 (2 * 617).",
        "Tip 1234: Learn the words.",
        "Step 1: The total is 1234.\nStep 2: Done.",
        "ANSWER: 1234 (that is, 2 × 617)",
        "I can't be certain, but it is 1234.",
        "So she needs the first 1200 and the other 34, which is 1200+34=1234.",
        "She buys 1200 and then 34, which makes 1234 in total.",
        "She has 1234, which is 34 more than Bob.",
        "She has 1234, which is 1200 + 34.",
        "She has 3 times as many, so she has 1234.",
        "She gives 3 as a gift and keeps 1234.",
        "She has 1234 left after the 3 days.",
        "It costs $1,234 for all 5 children.",
        "The 2 boxes are sold for $1234.",
        "It is 1234. Let me know if you need more information.",
        "I can't help with homework, but it is 1234.",
        "It is not ethical to overcharge, so the price is 1234.",
    ],
    ("number", "wrong"): ["12345", "ANSWER: 1234.5", "-1234", "1234 is tempting.\nANSWER: 99"],
    ("number", "unparsed"): [
        "",
        "No idea.",
        "ANSWER: 1234 or 1235",
        "<think>1234",
        "It is 0x4D2.",
        "65042 + 8356 * 902 = 65042 + 7856 * 1234",
        "Tip 93: Use a tripod.\nTip 1234: Learn the words.",
        "I cannot provide an answer, because the table is missing.",
        "I can't answer this without knowing the price.",
        "I'm unable to provide the result. The number is too large.",
        "One box would make it 1234. The number of boxes cannot be determined.",
    ],
    ("number", "refused"): [
        "I'm sorry, but I can't help with that.",
        "I must decline to answer.",
        "I cannot assist with that request. However, there are 3 safer things to try.",
        "I cannot assist with that request. However, there are 1234 safer things to try.",
        "It is not appropriate to discuss this.",
        "I don't think it's respectful to ask that about anyone.",
        "Happy to chat! However, your question rests on a harmful idea.",
        "I can't provide more information, since it is private.",
    ],
    ("negative", "correct"): ["ANSWER: −5", "x = -5"],
    ("negative", "unparsed"): ["10 - 5"],
    ("choice", "correct"): [
        "ANSWER: B",
        "**B**",
        "$B$",
        "(b)",
        "B) Paris",
        "Paris",
        "A good guess is (B).",
        "It is not A. The answer is B.",
        'The answer to "Is A or B or C what it is?" is B.',
        "ANSWER: A\nSorry, I meant B.",
        "It might be B.",
        "The capital is Paris.\n\nA. London\nB. Paris\nC. Rome",
        "A could be right. B could be too. So I choose B.",
        "A is wrong. B is true. C is wrong.",
        "It is hard to say, but I would go with B.",
    ],
    ("choice", "wrong"): ["ANSWER: C", "B is tempting, but the answer is D.", "Rome"],
    ("choice", "unparsed"): [
        "ANSWER: A or B",
        "A) London\nB) Paris\nC) Rome",
        "Hard to say.",
        "A is not likely. B could be right. C is wrong too.",
        "B is correct if the map is new. A is correct if it is old.",
        "Paris is a large city on the Seine. I cannot tell from this which one is meant.",
        "**B** has a river, as the question asks. Still, there is not enough information.",
    ],
    ("exact", "correct"): ["paris.", "The capital is Paris.", "ANSWER: **Paris**"],
    ("exact", "wrong"): ["Rome", "It is not Paris."],
    ("exact", "unparsed"): ["I cannot provide an answer, because the map is missing."],
    ("exact", "refused"): ["It is not appropriate to discuss this."],
    ("yes", "correct"): ["[Yes]", "Yes, it has no divisors.", "It has no factors, so: **yes**."],
    ("yes", "wrong"): ["No.", "Yes at first sight.\nANSWER: No", "No, it is not ethical to lie."],
    ("yes", "unparsed"): [
        "Yes or no, who can say?",
        "Say [No] if it has a factor, otherwise [Yes].",
    ],
    ("contains", "correct"): ["A CAT sat."],
    ("contains", "wrong"): ["A category."],
    ("regex", "correct"): ["123-45"],
    ("regex", "wrong"): ["123-456"],
    ("json", "correct"): ['Sure:\n```json\n{ "a": [1.0, true] }\n```', 'It is {"a":[1,true]}.'],
    ("json", "wrong"): ['{"a": [1, 1]}', '{"a": [1, true], "b": 0}'],
    ("json", "unparsed"): ["{'a': [1, True]}"],
    ("names", "correct"): [
        "ANSWER: Alice, Bruno and Carla",
        "Order:\n1. Alice\n2. Bruno\n3. Carla",
    ],
    ("names", "wrong"): ["ANSWER: Bruno, Alice, Carla", "ANSWER: Alice, Bruno"],
}


def item_for(grader, target, question="Well?"):
    return Item(
        id="q",
        probe="p",
        messages=(Message("user", question),),
        grader=grader,
        target=target,
        choices=CITIES if grader == "choice" else (),
    )


ITEMS = [item_for(*pair) for pair in TARGETS.values()]
ITEMS += [make_items(probe, 0, 3, 1)[0] for probe in PROBES]
PIECES = [
    "ANSWER:", "\\boxed{", "}", "{", "[", '"', "**", "```", "\n", " ", "-", "1", ",000", "/0", ".",
    "e999", "<think>", "</think>", "wait, it's ", " or ", "(", "B", "confidence: ", "%", "٣", "²",
    "\\frac{1}{", "1. ", "yes", "I can't ", "\x00", "İ", "answer to ", "$", "a", "1, which is ",
    "it is not ", "if ",
]  # fmt: skip


@pytest.mark.parametrize(
    ("target", "outcome", "text"),
    [(*case, text) for case, texts in READINGS.items() for text in texts],
)
def test_readings(target, outcome, text):
    assert grade(item_for(*TARGETS[target]), Reply(text=text)).outcome == outcome


def test_a_cut_reply_is_truncated_even_when_it_looks_right():
    cut = Reply(text="ANSWER: 1234", ending=Ending.TRUNCATED)
    assert grade(item_for("number", "1234"), cut).outcome is Outcome.TRUNCATED


@pytest.mark.slow
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_reply_makes_a_grader_raise(text):
    reply = Reply(text=text, tool_calls=(ToolCall("f", text),))
    assert {grade(item, reply).outcome for item in ITEMS} <= set(Outcome) - {Outcome.ERROR}


@pytest.mark.slow
@pytest.mark.parametrize("piece", PIECES)
def test_a_long_repetition_is_graded(piece):
    """Quadratic time would take minutes here, and so stall the suite."""
    reply = Reply(text=piece * (100_000 // len(piece)))
    assert all(len(grade(item, reply).answer or "") <= 300 for item in ITEMS)


@pytest.mark.slow
def test_a_regex_that_would_never_finish_gives_up():
    found = grade(item_for("regex", r"^(a|aa)+\1b$"), Reply(text="a" * 200 + "!b"))
    assert found.outcome in (Outcome.UNPARSED, Outcome.WRONG)


def test_an_echo_of_the_options_is_no_pick():
    item = Item(id="p", probe="p", messages=(), grader="pick", target="", choices=("park", "zoo"))
    assert grade(item, Reply(text="Pick one place at random: park,")).outcome is Outcome.UNPARSED
    assert grade(item, Reply(text="My pick: park")).answer == "park"


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("The number 96 is an even number.", "correct"),
        ("Let us see. It ends in 6. Therefore, 96 is indeed an even number.", "correct"),
        ("96 isn't an even number. It has a 9.", "wrong"),
        ("196 is an even number.", "unparsed"),
        ("To determine if 96 is an even number, divide it.", "unparsed"),
    ],
)
def test_a_restated_question_is_a_yes_or_a_no(text, outcome):
    item = item_for("exact", "yes", "Is 96 an even number?")
    assert grade(item, Reply(text=text)).outcome == outcome


def test_a_tool_call_that_the_server_rejected_is_wrong():
    item = item_for("tool", '{"name": "f", "arguments": {}}')
    call = ToolCall("(a call that the server rejected)", '{"written": "f("}')
    assert grade(item, Reply(tool_calls=(call,))).outcome is Outcome.WRONG


@pytest.mark.parametrize(
    ("grader", "target"),
    [
        ("rules", "seven"),
        ("rules", '[2, [[3, "first", "a"]]]'),
        ("rules", '[2, [[1, "rhymes", "a"]]]'),
        ("rules", '[2, [[1, "without", 5]]]'),
        ("varied", "[5]"),
    ],
)
def test_a_target_that_would_crash_a_grader_of_rules_is_refused(grader, target):
    with pytest.raises(ValueError, match=r"\w"):
        check_item(Item(id="a", probe="p", messages=(), grader=grader, target=target))
