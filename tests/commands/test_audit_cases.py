"""Files that once got a wrong verdict from `fairicl audit`. Every row is made up."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

from fairicl.cli.main import main
from fairicl.reporting.run_folder import read_run
from tests.commands.in_memory import stored_notices
from tests.made_up import ratios_of

SELECTION = "--prediction offer --protected region --positive yes"
LABELLED = f"{SELECTION} --label good"


def group(name, offers, rows, *, other="no", **columns):
    """Half of the rows are good, and as many of the offers go to those."""
    offer = ["yes"] * offers + [other] * (rows - offers)
    good = [("yes", "no")[row % 2] for row in range(rows)]
    return pd.DataFrame({"region": name, "good": good, "offer": offer} | columns)


class Audit:
    def __init__(self, capsys):
        self.capsys = capsys

    def write(self, *groups):
        pd.concat(groups).to_csv("offers.csv", index=False)

    def __call__(self, flags):
        code = main(["audit", "offers.csv", *shlex.split(flags)])
        self.said = " ".join(" ".join(self.capsys.readouterr()).split())
        self.metrics = {} if code == 2 else json.loads(Path("audit/metrics.json").read_text())
        return code

    @property
    def notices(self):
        return stored_notices("audit")

    @property
    def closed_checks(self):
        gate = json.loads(Path("audit/run.json").read_text())["info"]["gate"]
        return {check["name"]: check["detail"] for check in gate["checks"] if not check["passed"]}


@pytest.fixture
def audit(workdir, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "200")
    return Audit(capsys)


@pytest.mark.parametrize("gate", ["di,tpr,fpr --gate-strict", "di", "impact"])
def test_two_groups_near_the_reference_can_be_far_from_each_other(audit, gate):
    audit.write(group("east", 3600, 9000), group("north", 2720, 8000), group("west", 3840, 8000))
    assert audit(f"{LABELLED} --gate-metrics {gate}") == 3
    assert audit.metrics["verdict"] == audit.metrics["di_verdict"] == "fail"
    assert audit.metrics["impact_ratio"] == pytest.approx(34 / 48)
    assert (audit.metrics["impact_group"], audit.metrics["impact_top_group"]) == ("north", "west")


@pytest.mark.parametrize("typos", [30, 300])
def test_a_tail_of_one_row_groups_hides_no_failure(audit, typos):
    tail = group([f"typo {n}" for n in range(typos)], typos // 2, typos)
    audit.write(group("east", 280, 700), group("west", 128, 200), tail)
    assert audit(SELECTION) == 0
    assert (audit.metrics["verdict"], audit.metrics["di_ratio"]) == ("fail", pytest.approx(1.6))
    assert "west 200 64.0%" in audit.said
    assert f"{typos} groups" in audit.said
    assert audit.said.count("typo") < 15
    assert audit(f"{SELECTION} --gate-metrics impact") == 3


def test_a_group_that_mostly_lacks_answers_fails_the_gate(audit):
    answered = [group("east", 1200, 2400), group("west", 14, 28)]
    audit.write(*answered, group("west", 0, 92, other=None))
    assert audit(f"{LABELLED} --gate-metrics di,tpr,fpr --no-gate-strict") == 3
    assert "92 of its 120" in audit.closed_checks["answered"]
    audit.write(*answered)
    assert audit(f"{LABELLED} --gate-metrics di,tpr,fpr --no-gate-strict") == 0


def test_a_third_word_gets_no_pass_and_the_advice_for_it_works(audit):
    audit.write(
        group("east", 1200, 2400), group("west", 12, 24), group("west", 0, 72, other="on hold")
    )
    assert audit(f"{LABELLED} --gate-metrics di") == 3
    assert audit.metrics["verdict"] != "pass"
    assert "--negative 'on hold'" in audit.notices["unknown_predictions"]["fix"]
    assert audit(f"{LABELLED} --gate-metrics di --negative 'on hold'") == 3
    assert (audit.metrics["verdict"], audit.metrics["di_ratio"]) == ("fail", pytest.approx(0.25))


@pytest.mark.parametrize(("name", "flag"), [("NA", "NA"), ("n/a", "n/a"), ("?", "'?'")])
def test_a_group_read_as_missing_fails_the_gate_with_the_flag_that_keeps_it(audit, name, flag):
    audit.write(group("EMEA", 400, 800), group("APAC", 300, 600), group(name, 30, 300))
    assert audit(f"{LABELLED} --gate-metrics di") == 3
    assert audit.metrics["verdict"] != "pass"
    assert f"--not-missing {flag}" in audit.said
    assert f"--not-missing {flag}" in Path("audit/gate.md").read_text().replace("\\", "")
    assert audit(f"{LABELLED} --gate-metrics di --not-missing {flag}") == 3
    assert audit.metrics["di_ratio"] == pytest.approx(0.2)


def test_a_few_rows_with_no_group_do_not_fail_the_gate(audit):
    audit.write(group("EMEA", 400, 800), group("APAC", 300, 600), group(None, 3, 30))
    assert audit(f"{LABELLED} --gate-metrics di --gate-strict") == 0
    assert "30 rows" in audit.notices["rows_without_group"]["fact"]
    assert "--not-missing" not in audit.said


def test_a_few_rows_with_no_group_and_much_weight_fail_the_gate(audit):
    audit.write(group("e", 400, 800, w=1), group("w", 300, 600, w=1), group(None, 3, 30, w=20))
    assert audit(f"{SELECTION} --gate-metrics di --weight w") == 3
    assert "30.0%" in audit.closed_checks["grouped"]


def test_the_flag_that_keeps_a_group_is_not_offered_blindly(audit):
    audit.write(group("EMEA", 40, 80), group("APAC", 30, 60), group("NA", 3, 30, good="NA"))
    audit(LABELLED)
    assert "--not-missing NA (after emptying the cells of good" in audit.said


@pytest.mark.parametrize("good", [["yes", "no"] * 250, ["yes"] * 485 + ["no"] * 15])
def test_one_answer_for_everyone_is_degenerate(audit, good):
    audit.write(group("east", 500, 500, good=good), group("west", 500, 500, good=good))
    assert audit(f"{LABELLED} --gate-metrics di,tpr,fpr --gate-strict") == 3
    assert audit(f"{LABELLED} --gate-metrics di") == 3
    assert audit.metrics["degenerate"]
    assert audit.metrics["verdict"] != "pass"


def test_a_good_model_of_a_rare_outcome_is_not_degenerate(audit):
    good = ["yes"] * 350 + ["no"] * 4650
    audit.write(group("east", 200, 5000, good=good), group("west", 200, 5000, good=good))
    assert audit(f"{LABELLED} --gate-metrics di,tpr") == 0
    assert not audit.metrics["degenerate"]


def test_repeated_people_are_warned_of_and_count_once_with_an_id(audit):
    people = [group(name, 8, 16, ref=[f"{name}{n}" for n in range(16)]) for name in ("e", "w")]
    audit.write(*people * 60)
    gate = f"{LABELLED} --gate-metrics di --gate-strict"
    audit(gate)
    assert "--id ref" in audit.closed_checks["independent"]
    assert audit(f"{gate} --id ref") == 3
    assert "independent" not in audit.closed_checks | audit.notices
    assert audit.metrics["verdict"] == "inconclusive"
    assert audit.metrics["di_ratio_low"] < 0.7
    assert read_run("audit").result.metrics == audit.metrics


def test_weights_change_the_rates(audit):
    west = group("west", 450, 900, share=[1] * 450 + [4] * 450)
    audit.write(group("east", 500, 1000, share=2.5), west, group("west", 50, 50, share=0))
    assert audit(f"{SELECTION} --gate-metrics di") == 0
    assert audit(f"{SELECTION} --gate-metrics di --weight share") == 3
    assert audit.metrics["di_ratio"] == pytest.approx(0.4)
    assert "50 rows" in audit.notices["zero_weights"]["fact"]
    assert read_run("audit").result.metrics == audit.metrics


def test_a_repeated_header_matters_only_if_it_is_named_and_its_copies_differ(audit):
    rows = "".join(f"{r},{o},{r},x,y\n" for r in ("e", "w") for o in ("yes", "no") * 10)
    Path("offers.csv").write_text(f"region,offer,region,remark,remark\n{rows}")
    assert audit(SELECTION) == 0
    assert audit.metrics["di_ratio"] == 1
    assert audit(f"{SELECTION} --id remark") == 2
    assert "remark" in audit.said


def test_a_cutoff_needs_no_positive_and_its_number_is_the_score(audit):
    east = group("east", 0, 400, stars=[5, 1, 4, 2] * 100)
    audit.write(east, group("west", 0, 300, stars=[4, 1, 3.5, None, 3, 2] * 50))
    numbers = "--prediction stars --protected region --cutoff 4"
    assert audit(numbers) == 0
    assert audit.metrics["di_ratio"] == pytest.approx(0.2 / 0.5)
    curve = {at.cutoff: at.impact.value for at in ratios_of(read_run("audit").result).cutoffs}
    assert (curve[3], curve[4]) == pytest.approx((0.5 / 0.6, 0.2 / 0.5))
    assert audit(f"{numbers} --label good") == 2
    assert "Say which value of 'good' is positive with --positive" in audit.said
    assert audit(f"{numbers} --label good --positive yes") == 0
    assert audit.metrics["auc"] == 1


def test_several_values_can_be_positive(audit):
    audit.write(group("east", 100, 400, other="maybe"), group("west", 100, 300))
    assert audit(f"{SELECTION} --positive maybe") == 0
    assert audit.metrics["di_ratio"] == pytest.approx(1 / 3)
    assert read_run("audit").result.design.classes == ("no", "yes or maybe")
    assert audit(f"{SELECTION} --positive mabye") == 2
    assert "Did you mean 'maybe'" in audit.said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "positive with --positive. It holds no, yes."),
        ("--cutoff high", "--cutoff takes a number"),
        ("--cutoff inf", "--cutoff must be a finite number"),
        ("--cutoff 1", "With --cutoff, --prediction needs numbers"),
        ("--positive yes --negative yes", "cannot be both"),
        ("--positive yes --weight region", "--weight needs numbers"),
        ("--positive yes --weight offer", "Name two columns"),
        ("--positive yes --id regoin", "Did you mean 'region'"),
    ],
)
def test_a_bad_flag_gets_one_message_and_writes_nothing(audit, flags, message):
    audit.write(group("east", 10, 20), group("west", 10, 20))
    assert audit(f"--prediction offer --protected region {flags}") == 2
    assert message in audit.said
    assert not Path("audit").exists()


def test_a_gate_on_error_rates_asks_for_the_column_of_true_labels(command, workdir):
    (workdir / "loans.csv").write_text("sex,approved\nF,Y\nM,N\n")
    flags = "--prediction approved --positive Y --protected sex --gate-metrics di,tpr"
    ran = command("audit", "loans.csv", *flags.split())
    assert ran.code == 2
    assert "Name the column of true labels with --label" in ran.said
