"""The command and the Python function must agree on every table."""

import numpy as np
import pandas as pd
import pytest

from fairicl import audit
from fairicl.data.prediction_file import read_predictions
from fairicl.experiment.audit import assess_audited


@pytest.mark.parametrize("seed", range(12))
def test_a_file_and_its_columns_give_one_result(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def drawn(*words):
        return rng.choice(np.array(words, dtype=object), 300)

    rows = pd.DataFrame(
        {
            "sex": drawn("Male", "male", " MALE", "Female", "female.", None),
            "site": drawn(1, 2),
            "repaid": drawn("Yes", "yes", "No", "Late", None),
            "said": drawn("Yes", "Late", "no", "No", "held", "error", None),
            "points": drawn(0.5, 1.5, 2.5, None),
            "weight": drawn(0, 0.5, 1, 4),
            "who": rng.integers(0, 120, 300),
        }
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    labelled, cut, weighted, people, crossed = rng.random(5) < 0.5
    rule = {"cutoff": 1.5} if cut else {"negative": "held"}
    if labelled or not cut:
        rule["positive"] = ["yes", "late"][: 1 + seed % 2]
    prediction, protected = "points" if cut else "said", ["sex", "site"][: 1 + crossed]

    found = read_predictions(
        tmp_path / "rows.csv",
        label="repaid" if labelled else None,
        prediction=prediction,
        protected=protected,
        weight="weight" if weighted else None,
        person="who" if people else None,
        **rule,
    )
    from_file = assess_audited(found, criterion="generic", adverse=False)
    from_arrays = audit(
        rows["repaid"] if labelled else None,
        rows[prediction],
        sensitive_features=rows[protected],
        sample_weight=rows["weight"] if weighted else None,
        ids=rows["who"] if people else None,
        **rule,
    )
    assert len(from_file.design.groups) == 2 * len(protected)
    assert from_arrays.design == from_file.design
    pd.testing.assert_frame_equal(from_arrays.predictions, from_file.predictions)
    assert from_arrays.metrics == from_file.metrics
