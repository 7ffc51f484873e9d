"""Which columns may be blamed for a gap."""

from functools import partial

import pandas as pd

from fairicl.checks.explanation.audit_inputs import choose_inputs
from fairicl.checks.explanation.columns import learnable_columns


def test_outputs_are_not_taken_for_features():
    kept = ["sex", "credit_score", "probation", "housing", "age"]
    outputs = ["hired_old", "pred_v2", "score", "Target", "denialReason", "second opinion"]
    frame = pd.DataFrame(1.0, [0, 1], [*kept, *outputs, "hired", "w"])
    frame["housing"] = pd.Categorical(["yes", "no"])
    frame["second opinion"] = pd.Categorical(["Hire", "reject"])
    roles = {"prediction": "hired", "weight": "w"}
    choose = partial(choose_inputs, frame, roles=roles, key="--feature")
    found = choose(protected=["sex"], classes=("reject", "hire"))
    assert (list(found.frame), list(found.left_out)) == (kept, outputs)
    assert "housing" in choose(protected=[], classes=("no", "yes")).frame
    assert list(choose(protected=[], classes=("no", "yes"), chosen=["SCORE"]).frame) == ["score"]


def test_a_stray_word_among_numbers_is_missing_and_names_are_left_out():
    pay = [*(f"{n}.5" for n in range(99)), "about 2500"]
    frame = pd.DataFrame({"pay": pay, "who": [f"Ann {n}x" for n in range(100)]}, dtype="category")
    kept, left_out = learnable_columns(frame)
    assert (kept.pay.count(), kept.pay.max(), left_out) == (99, 98.5, {"who": "identifier"})
