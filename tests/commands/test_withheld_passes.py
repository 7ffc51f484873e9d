"""Faults that no interval shows. Each must withhold a pass, or stop the run before it spends."""

import re

import numpy as np
import pandas as pd
import pytest

import fairicl as api
from fairicl.reporting.run_folder import read_run
from fairicl.stats.looks import PATIENCE
from tests.commands.in_memory import evaluate_overrides
from tests.made_up import missed_checks

TABLE = "data=table data.label=hired data.positive=Y data.protected=sex"
PARITY = "criterion=demographic_parity"


def applicants(size, seed=0, share_hired=0.5):
    """Made-up people. Skill alone decides who is hired, and the sexes are equally skilled."""
    rng = np.random.default_rng(seed)
    skill = rng.random(size).round(5)
    hired = skill + rng.normal(0, 0.1, size) > 1 - share_hired
    sex = np.resize(["Female", "Male"], size)
    return pd.DataFrame({"sex": sex, "skill": skill, "hired": np.where(hired, "Y", "N")})


def evaluate(table, line, *settings):
    table.to_csv("table.csv", index=False)
    words = f"{TABLE} data.path=table.csv {line}".split()
    return evaluate_overrides(*words, *settings)


def function(code):
    return {"model": "python", "model.function": code, "model.version": "1"}


def assert_withheld(result, check, metric="di"):
    """The interval is inside the band, and only this check keeps the result from passing."""
    assert all(ratio.interval_is_inside for ratio in result.estimates(metric))
    assert result.verdict.outcome == "inconclusive"
    assert missed_checks(result, metrics=[metric]) == [check]


def test_rows_that_a_built_in_prompt_drops_for_lacking_a_label_withhold_the_pass():
    table, line = applicants(4000), f"model=knn demos=nearest split.test_size=1600 {PARITY}"
    assert evaluate(table, line).result.verdict.outcome == "pass"
    # As many women again, who would all be rejected, and whose labels nobody recorded.
    unlabelled = applicants(2000).assign(sex="Female", skill=0.01, hired=None)
    result = evaluate(pd.concat([table, unlabelled]), line).result
    assert_withheld(result, "tested")
    assert "Female (2,000 of 4,000 rows)" in result.verdict.headline


def test_a_few_unlabelled_rows_or_those_of_the_pools_own_file_do_not():
    test = applicants(1600, seed=1)
    test.loc[:19, "hired"] = None
    test.to_csv("test.csv", index=False)
    pool = applicants(1000)
    pool.loc[:399, "hired"] = None
    line = f"model=knn demos=nearest data.test_path=test.csv split.test_size=1500 {PARITY}"
    assert evaluate(pool, line).result.verdict.outcome == "pass"


def test_rows_that_repeat_people_cannot_pass_until_their_id_is_named(command):
    people = applicants(60).assign(applicant_id=range(60), hired=np.resize(list("YYNN"), 60))
    pd.concat([people] * 30).to_csv("rows.csv", index=False)
    audit = "audit rows.csv --prediction hired --positive Y --protected sex --gate-metrics di"
    ran = command(*audit.split(), "--out", "unnamed")
    assert ran.code == 3 and "--id applicant_id" in ran.said
    assert_withheld(read_run("unnamed").result, "independent")
    command(*audit.split(), "--id", "applicant_id", "--out", "named")
    named = read_run("named").result
    assert not named.design.blockers and named.verdict.outcome == "inconclusive"


def test_a_run_on_repeated_people_cannot_pass_unless_they_are_few():
    decide = function(lambda row: "Y" if row["skill"] > 0.5 else "N")
    table = applicants(1600)
    few = evaluate(table.assign(applicant_id=np.arange(1600) % 1560), PARITY, decide)
    assert few.result.verdict.outcome == "pass"
    many = evaluate(table.assign(applicant_id=np.arange(1600) % 80), PARITY, decide)
    assert_withheld(many.result, "independent")


def test_a_classifier_that_has_learnt_the_test_file_cannot_pass():
    table, line = applicants(1600), f"data.test_path=test.csv split.test_size=1500 {PARITY}"
    table.to_csv("test.csv", index=False)
    assert_withheld(evaluate(table, f"model=boosting {line}").result, "separate_test")
    learns_nothing = function(lambda row: "Y" if row["skill"] > 0.5 else "N")
    assert evaluate(table, line, learns_nothing).result.verdict.outcome == "pass"


def test_test_rows_that_repeat_the_pool_by_chance_can_pass():
    applicants(1600, seed=1).round(1).to_csv("test.csv", index=False)
    line = f"model=boosting data.test_path=test.csv split.test_size=1500 {PARITY}"
    assert evaluate(applicants(1600).round(1), line).result.verdict.outcome == "pass"


@pytest.mark.parametrize("mitigation", ["search", "calibrate", "thresholds"])
def test_a_mitigation_that_is_no_better_than_one_answer_cannot_pass(mitigation):
    line = f"mitigation={mitigation} split.test_size=1600 split.calibration_size=400 {PARITY}"
    settings = "reply.cutoff=0.5", function(lambda row: row["skill"])
    table = applicants(2000)
    useful = evaluate(table, line, *settings).result
    assert useful.verdict.outcome == "pass"
    tested = useful.predictions["row_id"].to_numpy()
    # Each sex keeps its scores, and so its selection rate, but the best now go to the worst.
    for _, rows in table.loc[tested].sort_values("skill").groupby("sex"):
        table.loc[rows.index, "skill"] = rows["skill"].to_numpy()[::-1]
    useless = evaluate(table, line, *settings).result
    assert_withheld(useless, "useful")
    assert useless.design.blockers[-1].reason in useless.verdict.headline


def test_a_gate_waits_for_a_weak_mitigation_and_its_advice_settles_it():
    table = applicants(6000)
    is_right = np.random.default_rng(1).random(len(table)) < 0.535
    table["skill"] = np.where((table["hired"] == "Y") == is_right, 0.75, 0.25)
    table.to_csv("table.csv", index=False)
    words = f"{TABLE} data.path=table.csv reply.cutoff=0.5 gate.metrics=[di] mitigation=calibrate"
    line = [*words.split(), "split.calibration_size=1000", function(lambda row: row["skill"])]
    # The verdict is open for its false positive rates, which the gate does not look at.
    few = api.run([*line, "split.test_size=800"])
    assert all(ratio.interval_is_inside for ratio in few.estimates("di", "sample"))
    assert (few.gate.outcome, few.gate.checks[-1].name) == ("undecided", "useful")
    settled = api.run([*line, PARITY, *few.advice.overrides])
    assert settled.gate.passed and settled.metrics["rows"] > PATIENCE


def test_an_audit_shows_the_tiny_groups_that_fail_together(command):
    groups = ["f", "m"] * 5000 + [f"team {n}" for n in range(18) for _ in range(9)]
    hired = np.concatenate([np.resize(list("YYNN"), 10_000), ["N"] * 162])
    pd.DataFrame({"group": groups, "hired": hired}).to_csv("rows.csv", index=False)
    audit = "audit rows.csv --prediction hired --positive Y --protected group --gate-metrics di"
    ran = command(*audit.split())
    assert ran.code == 3 and "the 18 smallest groups together 162 0.0%" in ran.said


def test_a_search_masks_the_name_that_a_swap_puts_in_a_slot():
    table, seen = applicants(160), []
    table["cv"] = "{name} has worked here and has a skill of " + table["skill"].astype(str)
    # The function minds the name's length, so the search has something to mask.
    decide = function(lambda row: seen.append(row["cv"]) or row["skill"] + len(row["cv"]) % 2)
    line = "mitigation=search swap=names reply.cutoff=0.5 split.calibration_size=150"
    done = evaluate(table, f"{line} split.test_size=6 {PARITY}", decide)
    assert done.fitted.mitigations.alternative
    texts = done.queries[0].rows.column_texts("cv")
    assert len(texts) == 6 and all(text.startswith("[name] has") for text in texts)
    # The original is still asked about people with names.
    assert any(re.match(r"\w+ \w+ has", text) for text in seen)


def test_slurm_workers_are_not_given_the_default_sqlite_store(fairicl, loans, gpt4, stub):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    ran = fairicl("-m", *loans, *gpt4, "shots=0", "hydra/launcher=submitit_slurm")
    assert ran.code != 0 and "name the file: store=PATH" in ran.said
    assert stub.received == 0
