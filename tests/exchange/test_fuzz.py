"""Damaged files either import or are refused by name. None crashes or leaves half an import."""

import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from nerfconsole.errors import InputError
from nerfconsole.exchange.export import export
from nerfconsole.exchange.pipeline import import_path
from nerfconsole.panels.files import read_questions

LOGS = Path(__file__).parent / "harness"
ROUNDS = 150
_SPLICES = [
    *(b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"[", b"{", b"}", b"-", b"1e999", b"NaN"),
    *(b"null", b"[]", b"{}", b"true", b"\\ud800", b"9" * 30, b"31/02/2026", "٣²".encode()),
]
SEEDS = {
    "samples.csv": b"model,time,run,item,correct,output_tokens,latency_ms,features,reply,target\n"
    b'm,2026-03-01 10:00,1,a,1,12,3.5,"{""style:words"": 2}",hi,4\nm,13/03/2026,2,a,,7,,,4,4\n',
    "samples.jsonl": b'{"model":"m","time":1767225600,"item":1,"outcome":"wrong","repeat":0,'
    b'"output_tokens":5,"probe":"p","logprobs":{"a":-1.5},"run_planned":3,"question":"q"}\n',
    "log.json": b'{"eval":{"task":"t","model":"m","created":"2026-03-01T00:00:00+00:00"},'
    b'"status":"success","samples":[{"id":1,"epoch":1,"input":"q","target":["4"],"output":'
    b'{"choices":[{"message":{"content":[{"type":"text","text":"4"}]}}],"time":1.5,'
    b'"usage":{"output_tokens":3}},"scores":{"match":{"value":"C"}}}]}',
    "samples_t_2026-03-01T00-00-00.jsonl": b'{"doc_id":0,"doc":{"question":"q"},"target":"4",'
    b'"resps":[["4"]],"filtered_resps":["4"],"filter":"none","metrics":["em"],"em":1.0}\n',
}
QUESTIONS = {
    "q.csv": b'id,question,choices,answer,grader\n1,Which?,"[""a"", ""b""]",B,\n2,Sum?,,"1,5",\n'
    b"3,Say,,^h(i)+$,regex\n",
    "q.jsonl": b'{"input":[{"role":"user","content":"q"}],"ideal":["a",1.5],"probe":"p"}\n'
    b'{"input":"r","ideal":{"a":[1]},"grader":"json","options":[],"answer_index":1}\n',
}


def damaged(content, seed):
    luck, content = random.Random(seed), bytearray(content)
    for _ in range(luck.randint(1, 3)):
        place = luck.randrange(len(content) + 1)
        content[place : place + luck.choice([0, 1, 1, 3, 9])] = luck.choice([b"", *_SPLICES])
    return bytes(content)


def survives(store, path, content):
    refused = 0
    for seed in range(ROUNDS):
        path.write_bytes(damaged(content, seed))
        before = store.value("SELECT count(*) FROM runs")
        try:
            import_path(store, path, model=f"m{seed}")
        except InputError as error:
            refused += 1
            assert path.name in str(error)
            assert store.value("SELECT count(*) FROM runs") == before
    return refused


@pytest.mark.parametrize("name", SEEDS)
def test_damaged_text(name, store, tmp_path):
    assert 0 < survives(store, tmp_path / name, SEEDS[name]) < ROUNDS


@pytest.mark.slow
def test_damaged_archives(store, tmp_path):
    [log] = LOGS.glob("inspect/killed/*")
    assert survives(store, tmp_path / "log.eval", log.read_bytes()) > 0
    (tmp_path / "seed.csv").write_bytes(SEEDS["samples.csv"])
    import_path(store, tmp_path / "seed.csv")
    export(store, store.home.config(), "m", bundle := tmp_path / "m.zip")
    assert survives(store, bundle, bundle.read_bytes()) > 0


@pytest.mark.parametrize("name", QUESTIONS)
def test_damaged_questions(name, tmp_path):
    path, read = tmp_path / name, 0
    for seed in range(ROUNDS * 4):
        path.write_bytes(damaged(QUESTIONS[name], seed))
        try:
            read += bool(read_questions(path).items)
        except InputError as error:
            assert name in str(error)
    assert 0 < read < ROUNDS * 4


def _bomb(path):
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED)
    with archive, archive.open("header.json", "w") as member:
        for _ in range(60):
            member.write(b" " * 10_000_000)


OVERSIZED = {
    "deep.jsonl": (lambda path: path.write_text('{"item":' + "[" * 100_000), "nested"),
    "wide.csv": (lambda path: path.write_text("item,correct\n" + "," * 30_000_000), "a row may"),
    "long.jsonl": (lambda path: path.write_text('{"item":"' + "a" * 70_000_000), "a row may"),
    "many.json": (lambda path: path.write_text("[" + "[]," * 9_000_000 + "1]"), "may hold"),
    "bomb.eval": (_bomb, "unpacks to"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize("name", OVERSIZED)
def test_a_file_past_the_limits_is_refused_under_a_memory_cap(name, tmp_path):
    write, words = OVERSIZED[name]
    write(path := tmp_path / name)
    capped = ["sh", "-c", 'ulimit -v 700000 && exec "$@"', "sh", sys.executable]
    result = subprocess.run(
        [*capped, "-m", "nerfconsole", "import", path], capture_output=True, text=True
    )
    path.unlink()
    assert result.returncode == 2 and words in result.stderr
