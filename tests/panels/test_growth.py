"""A panel grows and shrinks while its watch goes on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from nerfconsole.errors import InputError
from nerfconsole.panels.exposure import SecretError
from nerfconsole.panels.growth import Key, keep_prompt, offered_answer, outcome_under
from nerfconsole.panels.library import load_panel
from nerfconsole.records import Reply
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import panel_names
from tests.servers import Answer


@pytest.fixture
def add(ask, tmp_path):
    """Items are (id, number to repeat, target)."""

    def run(rows, *options, name="p"):
        lines = (f"{item},Repeat {number},{target}" for item, number, target in rows)
        (tmp_path / "a.csv").write_text("\n".join(["id,question,target", *lines]))
        return ask("panel", "add", tmp_path / "a.csv", "--name", name, *options)

    return run


def easy(first, count):
    return [(f"e{n}", n, n) for n in range(first, first + count)]


def hard(first, count):
    return [(f"h{n}", n, -5) for n in range(first, first + count)]


def asked(ask, name="p"):
    return {q["id"]: q["target"] for q in ask("panel", "show", name)["questions"]}


def verdicts(ask, times):
    return [run["verdict"] for run in ask("run", "--times", times)]


@pytest.mark.slow
@pytest.mark.parametrize("new", [easy, hard])
def test_adding_and_retiring_items_moves_no_verdict(new, add, ask, nerf, home, server, store):
    made = add(easy(0, 10) + hard(10, 10))
    home.save_model(server.model(name="m", panel="p"))
    assert verdicts(ask, 5)[-1] == "stable"
    grown = add(new(100, 30), "--append")
    assert (grown["hash"], grown["items"]) == (made["hash"], 50)
    assert ask("status")[0]["verdict"] == "stable" and set(verdicts(ask, 6)) == {"stable"}
    assert nerf("panel", "retire", "p", *(item for item, _, _ in new(100, 30))).exit_code == 0
    assert nerf("panel", "retire", "p", *(item for item, _, _ in easy(0, 8))).exit_code == 0
    assert set(verdicts(ask, 4)) == {"stable"}
    assert [sum(run["outcomes"].values()) for run in ask("history")[::5]] == [20, 50, 50]
    assert ask("run")[0]["planned"] == 12 and store.value("SELECT count(*) FROM series") == 1


@pytest.mark.slow
def test_new_items_are_watched_and_further_ones_leave_the_alarm(add, ask, home, server):
    add(easy(0, 10))
    home.save_model(server.model(name="m", panel="p"))
    verdicts(ask, 4)
    add(easy(100, 15), "--append")
    assert verdicts(ask, 4)[-1] == "stable"
    right = server.respond
    server.respond = lambda r: Answer("-1") if 100 <= int(r.user_text[7:]) < 200 else right(r)
    assert verdicts(ask, 4)[-1] == "degraded"
    add(easy(200, 60), "--append")
    assert ask("status")[0]["verdict"] == "degraded" and set(verdicts(ask, 6)) == {"degraded"}


def test_an_item_is_new_only_if_its_wording_or_key_is(add, ask, nerf):
    add(easy(1, 3))
    assert add([*easy(1, 3), ("other", 1, 1)], "--append")["items"] == 3
    add([("e1", 7, 7), ("e2", 2, 9)], "--append")
    now = asked(ask)
    assert sorted((item[:3], key) for item, key in now.items()) == [
        *(("e1", "1"), ("e1-", "7"), ("e2-", "9"), ("e3", "3"))
    ]
    nerf("panel", "retire", "p", "e3")
    assert "e3" not in asked(ask) and add(easy(3, 1), "--append") and asked(ask) == now


def test_another_name_for_the_first_items_does_not_grow(add, ask):
    add(easy(1, 2))
    add(easy(3, 1), "--append")
    add(easy(1, 2), name="other")
    assert (len(asked(ask)), len(asked(ask, "other"))) == (3, 2)
    assert add(easy(1, 2), "--replace")["items"] == len(asked(ask)) == 2


def test_what_cannot_be_retired_or_appended_is_refused(add, nerf, tmp_path):
    add(easy(1, 1))
    for command, cause in [
        (["retire", "p", "e9"], "asks no item 'e9'"),
        (["retire", "p", "e1"], "one item at least"),
        (["retire", "quick", "e1"], "built in"),
        (["add", tmp_path / "a.csv", "--name", "quick", "--append"], "built in"),
        (["add", tmp_path / "a.csv", "--name", "typo", "--append"], "No panel is named"),
    ]:
        refused = nerf("panel", *command)
        assert refused.exit_code == 2 and cause in refused.stderr


def test_a_prompt_is_kept_with_each_kind_of_key(store):
    keys = [Key("answer", "391"), Key("phrase", "30 days"), Key()]
    for number, key in enumerate(keys):
        keep_prompt(store, "mine", f"Prompt {number}", key)
    assert not keep_prompt(store, "Mine", "Prompt 0", keys[0]).added
    panel = load_panel(store, "mine")
    assert panel.private and [(item.grader, item.target) for item in panel.items] == [
        *(("number", "391"), ("contains", "30 days"), ("open", ""))
    ]


@pytest.mark.parametrize(
    ("name", "prompt", "key", "error"),
    [
        ("standard", "Hi", Key(), InputError),
        ("mine", " ", Key(), InputError),
        ("mine", "Hi", Key("phrase", " "), InputError),
        ("mine", "a" * 4_000_001, Key(), InputError),
        ("mine", "Use AKIAIOSFODNN7EXAMPLE", Key(), SecretError),
    ],
    ids=["built in", "empty", "no phrase", "oversized", "secret"],
)
def test_a_prompt_that_cannot_be_kept_stores_nothing(name, prompt, key, error, store):
    with pytest.raises(error):
        keep_prompt(store, name, prompt, key)
    assert not panel_names(store)


def test_several_connections_that_keep_at_once_lose_nothing(home, store):
    def keep(number):
        with Store(home, durable=False) as own:
            keep_prompt(own, "mine", f"Prompt {number}", Key())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(keep, range(24)))
    assert len(load_panel(store, "mine").items) == 24


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("17 × 23 = 391.", "391"),
        ("It has been since 1913.\nANSWER: Canberra", "Canberra"),
        ("Canberra.", "Canberra"),
        ("Rain falls softly on the roof, and the garden drinks it in. " * 5, None),
    ],
)
def test_a_reply_s_short_answer_is_offered_as_the_key(text, answer):
    assert offered_answer("Q?", Reply(text=text)) == answer


def test_a_reply_is_graded_under_each_kind_of_key():
    keys = Key("answer", "30"), Key("answer", "31"), Key("phrase", "30 days"), Key("phrase", "week")
    found = [outcome_under("Q?", key, Reply(text="Within 30 days.")) for key in (*keys, Key())]
    assert found == ["correct", "wrong", "correct", "wrong", "correct"]
