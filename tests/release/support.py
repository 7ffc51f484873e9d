"""What release 92dc62a wrote and said. `make.py` recorded it; nothing here may be made anew."""

import json
from pathlib import Path

import pandas as pd

from fairicl.store.connect import open_store
from fairicl.store.maintenance import contents

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "recorded.json").read_text("utf-8"))
STORE = "cache/answers.sqlite"


def holdings(store=STORE):
    with open_store(store) as opened:
        return sorted((h.kind, h.model_id, h.fingerprint, h.count) for h in contents(opened))


def assert_same(found, expected, columns):
    found, expected = (pd.read_csv(file, keep_default_na=False) for file in (found, expected))
    for table in (found, expected):
        table["score"] = pd.to_numeric(table["score"], errors="coerce").astype(float)
    columns = [name for name in columns.split() if name in expected]
    assert len(expected) > 0
    pd.testing.assert_frame_equal(found[columns], expected[columns], atol=1e-6)
