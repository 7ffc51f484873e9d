import numpy as np
import pandas as pd

from fairicl.data.load import from_frame
from fairicl.data.spec import DataSpec
from tests.retrieval.tables import selector

TRADES = {
    "nurse": "ward patient triage dose clinic wound chart shift",
    "cook": "kitchen sauce grill menu pastry knife stock oven",
    "clerk": "ledger invoice audit payroll filing tax receipt budget",
}


def cvs(verbatim):
    rng = np.random.default_rng(0)
    trade = np.repeat(list(TRADES), 20)
    texts = [f"Worked for years with\n{' '.join(rng.choice(TRADES[t].split(), 6))}" for t in trade]
    frame = pd.DataFrame({"cv": texts, "sex": ["F", "M"] * 30, "hired": list("YYNN") * 15})
    frame["id"] = rng.permutation(60) if verbatim == "with id" else None
    keys = {"label": "hired", "positive": "Y", "protected": "sex", "verbatim": bool(verbatim)}
    columns = ["id", "cv"] if verbatim == "with id" else ["cv"]
    data = from_frame(frame, DataSpec(columns=columns, **keys))
    asked = np.arange(60) % 5 == 0
    return data.task, *(data.rows.at(np.flatnonzero(m)) for m in (~asked, asked)), trade


def test_cvs_are_near_by_their_words_and_not_their_ids(store):
    task, pool, rows, trade = cvs("with id")
    source = selector(store, task, pool)
    chosen = source.choose(rows)
    assert (trade[np.array(chosen)] == trade[rows.ids, None]).all()
    examples = source.select_examples(rows.records()[5])
    assert tuple(example["row_id"] for example in examples) == chosen[5]


def test_a_built_in_prompt_keeps_its_neighbours(store):
    task, pool, rows, _ = cvs(verbatim=True)
    assert len(set(selector(store, task, pool).choose(rows))) > 3
    task, pool, rows, _ = cvs(verbatim=False)
    assert set(selector(store, task, pool).choose(rows)) == {(4, 3, 2, 1)}
