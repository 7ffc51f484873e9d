"""What `report`, `compare` and the next step make of a function's run."""

import signal
import threading
import time

import pytest
from sklearn.linear_model import LogisticRegression

from fairicl.comparison.changes import changes_between
from fairicl.reporting.next_step import next_step
from fairicl.reporting.run_folder import read_run
from tests.commands.test_function import CODE, CVS, biased, evaluate, screening  # noqa: F401

HIRED = CVS.assign(hired=["advance" if years >= 3 else "reject" for years in CVS["years"]])


def test_changed_code_is_compared_by_its_own_answers(fairicl, command, screening, workdir):  # noqa: F811
    old = fairicl(*screening, "model.version=1")
    opposed = fairicl(*screening, "model.version=1", "data.positive=reject")
    ran = command("compare", old.folder, opposed.folder, "--gate")
    assert (ran.code, "which outcome is positive" in ran.said) == (2, True)

    (workdir / "screening.py").write_text(CODE.format(least=7))
    new = fairicl(*screening, "model.version=1")
    assert command("compare", old.folder, new.folder, "--gate").code == 3


def test_a_decorated_positive_answer_is_positive():
    spelt = {"a": "**Advance.**", "b": "advance"}
    result = evaluate(lambda row: spelt[row["race"]] if row["years"] > 4 else "do not advance")
    assert [result.counts[group].selection_rate for group in "ab"] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("classifier", "label", "advice"),
    [
        (lambda row: row["years"] > 4, None, "No answer is advance: they are false, true"),
        (biased, "hired", "fix it with mitigation=search"),
    ],
)
def test_the_next_step_is_one_that_works(workdir, classifier, label, advice):
    evaluate(classifier, HIRED, label=label, overrides=["hydra.run.dir=run"])
    assert advice in next_step(read_run(workdir / "run"))


def test_ctrl_c_keeps_the_calls_that_had_begun():
    calls, stopped = [], threading.Event()

    def decide(row):
        calls.append(row)
        if row["cv"].startswith("Clerk 20.") and not stopped.is_set():
            stopped.set()
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.5 if row["cv"].startswith("Clerk 20.") else 0.02)
        return biased(row)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            evaluate(decide, version="1")
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(calls) < len(CVS)
    evaluate(decide, version="1")
    assert len(calls) == len(CVS)


def test_a_comparison_says_what_differs(fairicl, command, screening):  # noqa: F811
    old, new = (fairicl(*screening, f"model.version={n}").folder for n in (1, 2))
    assert "They differ in model.version (1 → 2)." in command("compare", old, new).said


def test_a_swap_that_has_stopped_showing_anything_is_worse():
    frame = CVS[:40].assign(name="Pat Lee")

    def swapped(decide):
        return evaluate(decide, frame, overrides=["swap=names", "swap.by=[sex]"])

    old, new = (
        swapped(biased),
        swapped(lambda row: biased(row) if row["name"] == "Pat Lee" else None),
    )
    changes = changes_between(old, new)
    assert (len(changes.changed), changes.verdict) == (0, "worse")


def test_a_cut_off_under_one_is_for_an_estimators_probability():
    estimator = LogisticRegression(C=0.01).fit(CVS[["years"]], CVS["years"] >= 7)
    wanted = estimator.predict_proba(CVS[["years"]])[:, 1] >= 0.2
    result = evaluate(estimator, positive=None, cutoff=0.2)
    assert list(result.predictions["positive"] == "true") == list(wanted)
    assert wanted.sum() > estimator.predict(CVS[["years"]]).sum()
