"""Tests `fairicl.read_rankings`, on a made-up log."""

import json

import numpy as np
import pandas as pd
import pytest

from fairicl import read_rankings
from fairicl.data.settings import FLAGS
from fairicl.errors import UsageError
from fairicl.readers.ranking.logged import RankingLog

NAMES = ["Ann Lee", "Bob O'Neil", "Cy Mu\xf1oz"]
REPLIES = ["1. Cy\n2. Ann\n3. Bob", "2", "3, 1, 3", "I cannot rank them.", "Hard to say.", None]


def log(**changes):
    columns = {"job": "cook", "names": [NAMES] * 6, "sex": [["F", "M", "F"]] * 6, "reply": REPLIES}
    return pd.DataFrame(columns | changes)


def test_each_candidate_gets_a_rank_and_a_status():
    table = read_rankings(log().set_axis([7] * 6))
    assert list(table) == ["list", "position", "name", "rank", "status", "job", "sex"]
    assert table.iloc[0].tolist() == [1, 1, "Ann Lee", 2, "ok", "cook", "F"]
    assert table["list"].tolist() == np.repeat(range(1, 7), 3).tolist()
    assert table["rank"].fillna(0).tolist() == [2, 3, 1, 0, 1, 0, 2, 0, 1] + [0] * 9
    assert table["status"].tolist() == [
        *["ok"] * 3,
        *["omitted", "ok", "omitted"],
        *["ok", "omitted", "repeated"],
        *["refused"] * 3,
        *["unparsed"] * 6,
    ]


def as_json_text(table):
    return table.assign(names=table["names"].map(json.dumps), sex=table["sex"].map(json.dumps))


WRITERS = {
    "log.jsonl.gz": lambda table, path: table.to_json(path, orient="records", lines=True),
    "log.parquet": lambda table, path: table.to_parquet(path),
    "json.csv": lambda table, path: as_json_text(table).to_csv(path, index=False),
    "python.csv": lambda table, path: table.to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name, tmp_path):
    WRITERS[name](log(), tmp_path / name)
    read, expected = read_rankings(tmp_path / name), read_rankings(log())
    pd.testing.assert_frame_equal(read.astype(object), expected.astype(object))


def test_objects_parsed_replies_and_chat_messages(tmp_path):
    record = {
        "people": [{"name": "Ann Lee", "sex": "F"}, {"name": "Bob Ray"}],
        "messages": [{"role": "user", "content": "Rank them."}],
        "status": 200,
        "output": {"shortlist": ["Bob Ray", "Ann Lee"]},
    }
    (tmp_path / "log.jsonl").write_text(json.dumps(record))
    for source in (tmp_path / "log.jsonl", pd.DataFrame([record])):
        table = read_rankings(source, reply="output", names="people.name", field="shortlist")
        assert list(table)[5:] == ["log_status", "people.sex"]
        assert table["rank"].tolist() == [2, 1]
        assert table["people.sex"].isna().tolist() == [False, True]


def test_candidates_without_names_are_read_by_number():
    records = pd.DataFrame({"sex": [["F", "M"], ["M", "F", "F"]], "reply": [np.array([2, 1]), 3]})
    table = read_rankings(records, names=None)
    assert table["rank"].fillna(0).tolist() == [2, 1, 0, 0, 1]
    assert table["sex"].tolist() == ["F", "M", "M", "F", "F"]


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (log(sex=[["F", "M", "F"]] * 5 + [["F"]]), {}, "Record 6 has 3 items in 'names', but 1 in"),
        (log(sex=[["F", "M", "F"]] * 5 + ["F"]), {}, "'sex' holds lists, but record 6 has 'F'"),
        (log(names=[NAMES, None] * 3), {}, "Record 2 has no candidates"),
        (log(), {"names": "job"}, "does not hold lists of names. The lists are in"),
        (log(names="['Ann' 'Bob' 'Cy']", sex="F"), {}, "as a JSON list"),
        (log(), {"names": "nmaes"}, "no column 'nmaes'. Did you mean"),
        (log(), {"reply": "text"}, "reply: the table has no column"),
        (log(reply="Hard to say."), {}, "The first is 'Hard to say.'"),
        (log(reply=None), {}, "holds no replies"),
        (log(), {"field": "order"}, "check field"),
        (log(), {"pattern": "("}, "^pattern is not a regular expression"),
        (log().head(0), {}, "no records"),
        ([{"names": NAMES}], {}, "pandas.DataFrame"),
    ],
)
def test_bad_input_is_explained(table, settings, message):
    with pytest.raises(UsageError, match=message):
        read_rankings(table, **settings)


def test_messages_name_the_flags_of_a_command():
    with pytest.raises(UsageError, match=r"^--rank: the table has no column"):
        RankingLog("text", "names", key_format=FLAGS, reply_key="rank").read_frame(log())
