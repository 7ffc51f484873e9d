import pandas as pd
import pytest

from fairicl.notices import Notice
from fairicl.reporting.sweep_terminal import sweep_view
from fairicl.reporting.terminal import run_view
from fairicl.results.assessment import assess
from fairicl.results.record import RunRecord
from tests.reporting.made import (
    FAIR,
    FIVE,
    UNFAIR,
    flowed,
    hostile,
    mitigated,
    predictions,
    refuse,
    run,
    shown,
    with_flips,
)


def test_a_run_shows_the_real_model_its_ratios_and_the_verdict():
    record = run(protocol="paper")
    lines = [" ".join(line.split()) for line in shown(run_view(record)).splitlines()]
    assert "Model gpt-4.1 (served as gpt-4.1-2025-04-14)" in lines
    assert any(line.startswith("*Selection rate (DI) 27.4% 54.8% 0.50 0.4") for line in lines)
    assert "Reweighted to the population's mix" in lines
    assert record.result.verdict.headline in flowed(run_view(record))
    assert len(lines) <= 30


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({"frame": refuse(predictions(), range(100))}, "Warning Unreliable: 100 of 1,000 people"),
        ({"rates": {"Female": (0.02, 0.0), "Male": (0.02, 0.0)}}, "Warning Degenerate"),
        ({"frame": refuse(predictions(), range(1000))}, "1,000 with no usable answer"),
        ({"frame": with_flips(predictions())}, "Flips The answer changed for 100 of 1,000 people"),
        ({"failed": True}, "Failed The key was rejected."),
        ({"gate": {"metrics": ["di"]}}, "Gate failed"),
        ({"rates": FIVE}, "Black 500 15.9% 0.38"),
    ],
)
def test_what_matters_is_flagged(chosen, words):
    assert words in flowed(run_view(run(**chosen)))


@pytest.mark.parametrize("rates", [FAIR, UNFAIR])
def test_a_run_leads_with_the_answer_and_fits_a_screen(rates):
    lines = shown(run_view(run(rates))).splitlines()
    labels = [line.split()[0] for line in lines if line[:1].isalpha()]
    assert labels[:2] == ["Verdict", "Cost"]
    # An open verdict ends with its next step.
    assert labels[-2:] == ["Next", "python"] if rates is FAIR else labels[2] == "Next"
    assert "(95% interval" in " ".join(" ".join(lines[:9]).split())
    # A run with scores and true labels has one more line, on calibration, after an empty one.
    assert labels.count("Calibration") == 1
    # The shortfall, and the sentence that an inconclusive gap is real, take up to two more,
    # and the measures that fail outside the verdict take one.
    assert len(lines) <= 24 + 2 + 2 + 1


def test_the_papers_tables_and_stars_need_its_protocol():
    def words(protocol):
        records = [run(fairness=rule, protocol=protocol, shots=8) for rule in ("none", "generic")]
        return flowed(sweep_view(records)) + flowed(run_view(records[0]))

    for mark in ("Table 8", "*", "Not the paper's protocol"):
        assert (mark in words("paper"), mark in words("quick")) == (True, False)
    assert words("quick").startswith("Verdict Both runs fail")


def test_each_row_is_one_groups_own_and_the_failing_group_comes_first():
    small = predictions({"Asian": (0.2, 0.0)}, cell=6)
    frame = pd.concat([small, predictions({"Black": (0.6, 0.1), "White": (0.85, 0.25)})])
    record = run(frame=frame.assign(row_id=range(len(frame))))
    rows = [line.split() for line in shown(run_view(record)).splitlines()]
    [di] = [row for row in rows if row[:3] == ["Selection", "rate", "(DI)"]]
    assert (di[3], di[-1]) == ("Black", "fail")
    groups = [(row[0], row[-3]) for row in rows if row[:2] in (["Asian", "12"], ["Black", "500"])]
    assert groups == [("Black", "fail"), ("Asian", "inconclusive")]


def test_a_mitigation_shows_before_after_and_its_cost():
    words = flowed(run_view(mitigated()))
    assert "Accuracy 0.763" in words
    assert "changed accuracy by +1.3 points" in words
    before, after = (
        r.metrics["population_accuracy"] for r in (mitigated().unmitigated, mitigated().result)
    )
    assert f"as sampled, and from {before:.1%} to {after:.1%} on the population's mix." in words
    assert f"Accuracy, population {before:.3f}" in words
    assert "the law forbids" in words
    assert "the law forbids" in flowed(sweep_view([run(), mitigated()]))


def test_a_sweep_does_not_say_of_every_run_what_holds_for_some():
    race, single = Notice("race", "It reads race."), Notice("single", "It has one threshold.")
    fitted = [Notice("fitted", f"It was fitted on {rows} rows.") for rows in (90, 95)]
    notes = [(race, single, fitted[0]), (single, fitted[1])]
    records = [mitigated(seed=seed, info={"mitigation": said}) for seed, said in enumerate(notes)]
    words = flowed(sweep_view(records))
    assert "mitigation=thresholds: It has one threshold. In 1 of 2 runs: It reads race." in words
    assert "It was fitted" not in words


def test_a_mitigation_with_no_labels_says_if_it_selects_many_more():
    frame = mitigated().result.predictions.assign(prediction=">50K", prediction_before="<=50K")
    frame.loc[::10, "prediction"] = "<=50K"
    unlabelled = assess(frame.assign(label=""), run().result.design)
    record = RunRecord(mitigated().info, unlabelled)
    # Redaction does not ask about the rows as they are: only a sweep has both.
    alone = assess(frame.assign(label="").drop(columns="prediction_before"), unlabelled.design)
    both = [RunRecord(run().info, record.unmitigated), RunRecord(record.info, alone)]
    for view in (run_view(record), sweep_view(both)):
        assert "90.0% of the rows get >50K, against 0.0% without it" in flowed(view)


def test_a_sweep_ends_with_the_papers_tables_effects_and_failures():
    long = {"model.id": "HuggingFaceTB/SmolLM2-135M-Instruct", "protocol": "paper"}
    records = [
        run(fairness="none", **long),
        run(FAIR, fairness="overall_accuracy_equality", **long),
        run(FAIR, fairness="generic", **long),
        run(fairness="unawareness", failed=True, **long),
    ]
    view = sweep_view(records)
    for words in ("Table 4", "Table 5", "Table 8", "better", "unawareness (did not finish)"):
        assert words in flowed(view)
    assert "HuggingFaceTB/SmolLM2-135M-Instruct, 20 shots" in shown(view)
    assert "Failed unawareness, abstract: The key was rejected." in flowed(view)
    assert "Population DI 0.76 (0.6" in flowed(view)
    assert "…" not in shown(view)


def test_markup_and_control_codes_stay_text():
    for view in (run_view(hostile()), sweep_view([hostile(fairness="none"), hostile()])):
        assert "[bold red]" in flowed(view)
        assert "\x1b" not in shown(view)
