"""A run's export holds what was read of each reply, and its date. The CVs are made up."""

import gzip
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

import fairicl as api

QUOTE = "the CV mentions a long illness"
SCORE = ["reply.field=score", "reply.cutoff=4"]


@pytest.fixture
def screening(stub, gpt4):
    def answer(messages):
        level = int(re.findall(r"level (\d)", messages[-1].content)[-1])
        if level == 1:
            return f"No JSON, as {QUOTE}"
        return json.dumps({"score": level, "fit": 6 - level, "why": QUOTE})

    stub.answer = answer
    cvs = [f"CV {row}, level {row % 5 + 1}" for row in range(20)]
    pd.DataFrame({"cv": cvs, "race": ["Black", "White"] * 10}).to_csv("cvs.csv", index=False)
    Path("screen.yaml").write_text(json.dumps([{"role": "user", "content": "{cv}"}]))
    table = ["data=table", "data.path=cvs.csv", "data.protected=race"]
    return [*gpt4, "prompt=own", "prompt.file=screen.yaml", *table]


def unzipped(name):
    return gzip.decompress(Path(name).read_bytes()).decode()


def test_an_export_serves_only_its_reader_and_yields_to_whole_replies(
    fairicl, command, screening, stub, monkeypatch, tmp_path
):
    bought = fairicl(*screening, *SCORE, "export=run.gz")
    assert command("store", "export", "whole.gz").code == 0
    assert QUOTE not in unzipped("run.gz")
    assert unzipped("whole.gz").count(QUOTE) == 20

    stub.reset()
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "elsewhere"))
    assert command("store", "import", "run.gz").code == 0
    replayed = fairicl(*screening, *SCORE, "offline=true", "export=again.gz")
    expected = bought.predictions().drop(columns="reply")
    assert set(expected["status"]) == {"ok", "unparsed"}
    assert replayed.predictions().drop(columns="reply").equals(expected)
    assert unzipped("again.gz") == unzipped("run.gz")

    stricter = fairicl(*screening, "reply.field=score", "reply.cutoff=5", "offline=true")
    assert stricter.code == 0, stricter.said
    other_field = [*screening, "reply.field=fit", "reply.cutoff=4", "offline=true"]
    assert "lacks 20 of 20 answers" in fairicl(*other_field).said

    assert command("store", "import", "whole.gz").code == 0
    assert fairicl(*other_field).code == 0
    assert fairicl(*screening, *SCORE, "offline=true").predictions().equals(bought.predictions())
    assert stub.received == 0


def test_in_a_sweep_a_reading_does_not_hide_what_another_reader_lacks(
    fairicl, command, screening, stub, monkeypatch, tmp_path
):
    fairicl(*screening, *SCORE, "export=run.gz")
    stub.reset()
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "elsewhere"))
    command("store", "import", "run.gz")
    swept = fairicl("-m", *screening, "reply.field=score,fit", "reply.cutoff=4")
    assert (swept.code, stub.received) == (0, 20)
    assert f"Answers Given on {datetime.now(UTC).date()} UTC" in swept.said


@pytest.mark.parametrize(
    ("field", "said"), [(',"date":"2024-03-05"', "Given on 2024-03-05 UTC"), ("", "unknown date")]
)
def test_a_verdict_on_stored_answers_gives_their_date(
    fairicl, command, screening, monkeypatch, tmp_path, field, said
):
    line = [*screening, *SCORE, "gate.metrics=[di]"]
    fresh = fairicl(*line, "export=run.gz")
    older = re.sub(r',"date":"[\d-]+"', field, unzipped("run.gz"))
    Path("older.gz").write_bytes(gzip.compress(older.encode()))
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "elsewhere"))
    command("store", "import", "older.gz")

    replayed = fairicl(*line, "offline=true")
    assert said in replayed.said
    assert said not in fresh.said
    assert said in repr(api.run([*line, "offline=true"]))
    for name in ("report.html", "gate.md", "junit.xml"):
        assert said in (replayed.folder / name).read_text("utf-8").replace("\\", ""), name
    command("report", replayed.folder, "--formal")
    assert said in (replayed.folder / "formal.html").read_text("utf-8")
    compared = command("compare", replayed.folder, fresh.folder)
    assert said in Path("comparison/report.html").read_text("utf-8")
    assert said in compared.said
