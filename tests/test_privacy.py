import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nerfconsole.config import Alerts, Config
from nerfconsole.privacy import scrubber
from nerfconsole.records import Model


@pytest.fixture
def logged_in(monkeypatch):
    def log_in(user, home):
        monkeypatch.setenv("LOGNAME", user)
        for variable in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(variable, home)
        return scrubber()

    return log_in


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/mark/models/q4.gguf", "~/models/q4.gguf"),
        ("cannot open '/home/mark'.", "cannot open '~'."),
        ("file:///home/mark/x", "file://~/x"),
        ("/home/other/models/q4.gguf", "~/models/q4.gguf"),
        ("/Users/mark.smith/q4.gguf", "~/q4.gguf"),
        (r"C:\Users\Mark Smith\models\q4.gguf", r"~\models\q4.gguf"),
        (r'{"model": "C:\\Users\\mark\\q4.gguf"}', r'{"model": "~\\q4.gguf"}'),
        (r'{"error": "in\n\/home\/mark\/x"}', r'{"error": "in\n~\/x"}'),
        ("/mnt/c/Users/Mark/q4.gguf", "~/q4.gguf"),
        ("/scratch/mark/q4.gguf", "/scratch/[user]/q4.gguf"),
        ("/tmp/pytest-of-mark/x", "/tmp/pytest-of-[user]/x"),
        ("http://marks-laptop.local:8080/v1", "http://[user]-laptop.local:8080/v1"),
        ("ssh mark@gpu-box", "ssh [user]@gpu-box"),
        ("~mark/models", "~[user]/models"),
        ("denied for user=mark", "denied for user=[user]"),
    ],
)
def test_home_folders_and_the_account_name_go(logged_in, text, expected):
    assert logged_in("mark", "/home/mark")(text) == expected


@pytest.mark.parametrize(("user", "home"), [("root", "/root"), ("mark", "/home/mark"), ("a", "/")])
@pytest.mark.parametrize(
    "text",
    [
        "The square root of a question mark; Mark marks the market benchmark.",
        "<root><mark>a</mark></root> and/or 1/root(2), root/leaf",
        "/rooted/markdown/x and https://example.com/home/about",
        "a task-oriented-long-hyphenated-phrase, or risk-Adjusted-return-on-capital-2",
    ],
)
def test_ordinary_words_stay(logged_in, user, home, text):
    assert logged_in(user, home)(text) == text


def test_a_home_in_an_unusual_place_goes(logged_in):
    scrub = logged_in("root", "/root")
    assert scrub("/root/q4.gguf and /root.") == "~/q4.gguf and ~."


@pytest.mark.parametrize("user", ["jsmith42", "jane.doe", "alicewonder"])
def test_a_name_that_is_no_word_goes_everywhere(logged_in, user):
    scrub = logged_in(user, "/srv/people/7")
    assert scrub(f"Hello {user.title()}, see {user}_model") == "Hello [user], see [user]_model"


def test_keys_go_by_value_and_by_shape(monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", "plainlookingvalue")
    monkeypatch.setenv("MY_GATEWAY", "opensesame-1")
    monkeypatch.setenv("VLLM_API_KEY", "none")
    model = Model(name="m", provider="openai", model_id="m", key_env="MY_GATEWAY")
    hook = "https://hooks.example/T1/B2"
    scrub = scrubber(Config({"m": model}, alerts=Alerts(webhook=hook)))
    text = f"plainlookingvalue opensesame-1 {hook} sk-ant-api03-{'Ab1' * 12} none"
    assert scrub(text) == "[key] [key] [key] [key] none"


@pytest.mark.slow
def test_json_stays_json(logged_in):
    scrub = logged_in("nancy123", "/home/nancy123")
    pieces = ["/home/", "nancy123", "ancy123", "\\", "C:\\Users\\", '"', "\n", "/", "é", " ", "x"]

    @settings(max_examples=1000)
    @given(st.lists(st.sampled_from(pieces), max_size=12).map("".join))
    def check(text):
        assert "nancy123" not in json.loads(scrub(json.dumps(text))).split()

    check()
