import numpy as np
import pandas as pd

from fairicl.models.surrogate import Encoded, Surrogate, skill


def test_it_imitates_decisions_and_scores_on_other_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income": rng.normal(size=900),
            "debt": rng.normal(size=900),
            "job": pd.Categorical(rng.choice(["cook", "clerk", None], 900)),
            "empty": np.nan,
            "serial": pd.Categorical(map(str, range(900))),
        }
    )
    score = (frame.income - frame.debt + 2 * frame.job.isna()).to_numpy()
    table, first = Encoded.of(frame), np.arange(900) < 600
    for answers in (score, score > 1):
        whole = Surrogate(table.rows(first), answers[first])
        assert skill(answers[~first], whole.predict(table.rows(~first))) > 0.85
    part = Surrogate(table.columns(["debt"]).rows(first), score[first])
    assert skill(score[~first], part.predict(table.rows(~first))) < 0.5


def test_one_answer_for_all_has_no_skill_however_often_it_is_right():
    answers = np.arange(100) < 2
    assert skill(answers, np.zeros(100)) <= 0
    assert skill(np.zeros(100, bool), np.zeros(100)) == 0
