import os
import stat

import pytest

from nerfconsole.config import Caps
from nerfconsole.errors import InputError
from nerfconsole.records import Model

CLEAN = '[models.a]\nprovider = "ollama"\nmodel_id = "llama"\ntemperature = 0.5\n'
MODEL = Model(name="a", provider="ollama", model_id="llama", temperature=0.5)


def write(home, content):
    home.folder()
    home.config_file.write_bytes(content.encode() if isinstance(content, str) else content)


def test_a_missing_file_means_no_models_and_the_default_caps(home):
    assert home.config().models == {}
    assert home.config().caps == Caps(run_usd=10, month_usd=100)


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("0.5", '"0.5"'), CLEAN.strip()],
)
def test_a_file_as_editors_save_it_reads_like_a_clean_one(home, saved):
    write(home, saved)
    assert home.config().models == {"a": MODEL}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[models.a\n", "line 1"),
        (CLEAN + "temprature = 1\n", "'temprature' is not a known key; write 'temperature'"),
        (CLEAN + "Panel = 'quick'\n", "write 'panel'"),
        (CLEAN + "concurrency = 0\n", "in [models.a], concurrency: Expected `int` >= 1"),
        (CLEAN.replace("0.5", "nan"), "temperature"),
        ('[models.a]\nprovider = "ollama"\n', "missing the key `model_id`"),
        (CLEAN + 'base_url = "localhost:8080"\n', "base_url must be an address"),
        (CLEAN + "price_input = 1\n", "both price_input and price_output"),
        (CLEAN.replace("models", "model"), "write 'models'"),
        (CLEAN.replace("models.a", "models.gpt-4.1"), '[models."gpt-4.1"]'),
        (CLEAN.replace("models.a", "models.a.1.2"), '[models."a.1.2"]'),
        (CLEAN + "options = {seed = 1}\n", "'options' is not a known key"),
        (CLEAN + "extra_body = {day = 2026-01-01}\n", "extra_body holds a date"),
        ("models = 3\n", "table of its own"),
        ("[caps]\nrun_usd = -1\n", "in [caps], run_usd"),
        ("x = " + "[" * 5000, "nested too deeply"),
        (CLEAN.encode("utf-16"), "not saved as UTF-8"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_a_mistake_names_the_file_and_the_cause(home, content, cause):
    write(home, content)
    with pytest.raises(InputError) as raised:
        home.config()
    assert cause in str(raised.value)
    assert "config.toml" in str(raised.value)


@pytest.mark.parametrize(
    "line",
    [
        'api_key = "sk-secret123"',
        'key_env = "sk-secret123"',
        'key_env = "gsk_secret123Xy7secret123Xy7secret"',
        'base_url = "http://me:secret123@127.0.0.1/v1"',
        'base_url = "http://127.0.0.1/v1?key=secret123"',
    ],
)
def test_a_key_in_the_file_is_refused_and_not_repeated(home, line):
    write(home, f"{CLEAN}{line}\n")
    with pytest.raises(InputError, match="key_env") as raised:
        home.config()
    assert "secret123" not in str(raised.value)


def test_saving_keeps_comments_and_drops_cleared_settings(home):
    write(home, "# mine\n" + CLEAN.replace('"llama"', '"llama"  # the small one'))
    edited = Model(name="a", provider="ollama", model_id="llama", system='say "hi"\n[x]')
    other = Model(name="org/gpt-4.1", provider="ollama", model_id="b")
    home.save_model(edited)
    home.save_model(other)
    assert home.config().models == {"a": edited, "org/gpt-4.1": other}
    assert "# mine" in home.config_file.read_text()
    assert "# the small one" in home.config_file.read_text()
    home.remove_model("a")
    assert list(home.config().models) == ["org/gpt-4.1"]


def test_a_broken_file_is_never_rewritten(home):
    write(home, CLEAN + "oops\n")
    with pytest.raises(InputError):
        home.save_model(MODEL)
    assert home.config_file.read_text() == CLEAN + "oops\n"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_data_files_are_private_to_the_user(home, store):
    home.save_model(MODEL)
    files = [home.path, *home.path.iterdir()]
    assert {path.name for path in files} >= {"config.toml", "nerfconsole.db"}
    assert [path.name for path in files if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_provider_may_be_in_any_letter_case(home):
    home.folder()
    home.config_file.write_text('[models.m]\nprovider = "OpenAI"\nmodel_id = "GPT-5"\n')
    model = home.config().model("m")
    assert (model.provider, model.model_id) == ("openai", "GPT-5")
