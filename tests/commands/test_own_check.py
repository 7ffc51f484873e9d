"""The check that docs/development.md defines works from the user's folder, as that page says."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairicl as api
from fairicl.metrics import pool
from fairicl.reporting.run_folder import read_run

PAGE = (Path(__file__).parents[2] / "docs" / "development.md").read_text("utf-8")
CHECK = re.search(r"^```python\n(.*?)^```", PAGE, re.S | re.M)[1]
COMMAND = shlex.split(
    re.search(r"^```bash\nfairicl(.*?)^```", PAGE, re.S | re.M)[1].replace("\\", "")
)
FIXED_SIZE = [*(word for word in COMMAND if word != "until=verdict"), "split.test_size=600"]
ROWS = 3000

SCREEN = """
def decide(row):
    return "Y" if "python" in row["cv"].lower() else "N"

def by_case(row):
    return "Y" if "python" in row["cv"] else "N"

def refuses_capitals(row):
    if row["cv"].isupper() and len(row["cv"]) % 3 == 0:
        raise ValueError("too loud")
    return decide(row)

def one_answer(row):
    return "Y"
"""


@pytest.fixture(autouse=True)
def project(workdir):
    """Made-up CVs on which the groups fare alike, the page's check, and a few classifiers."""
    skills = np.tile(["python", "python", "java", "java"], ROWS // 4)
    cvs = [f"applicant {n} knows {skill}" for n, skill in enumerate(skills)]
    pd.DataFrame({"sex": ["F", "M"] * (ROWS // 2), "cv": cvs}).to_csv("cvs.csv", index=False)
    Path("my_checks.py").write_text(CHECK)
    Path("screen.py").write_text(SCREEN)
    yield
    for name in ("my_checks", "screen"):
        sys.modules.pop(name, None)


def using(function, words=FIXED_SIZE):
    return [word.replace("screen:decide", f"screen:{function}") for word in words]


def with_check(source):
    """Give the page's check another method, by a subclass of the same name."""
    Path("my_checks.py").write_text(f"{CHECK}\n\nclass Capitals(Capitals):\n{source}")


def gate_of(ran):
    return {check.name: check.outcome for check in read_run(ran.folder).info.gate.checks}


def test_an_unfair_classifier_fails_early_and_every_report_says_so(
    fairicl, command, mlflow_runs, mlflow_store
):
    ran = fairicl(*using("by_case", COMMAND))
    metrics = ran.metrics()
    assert ran.code == 3 and gate_of(ran) == {"capitals": "failed"}
    assert metrics["verdict"] == metrics["capitals_verdict"] == "fail"
    assert metrics["group_verdict"] != "fail"
    assert metrics["capitals_low"] < 0.5 < metrics["capitals_high"]
    assert (metrics["stopped"], metrics["rows"]) == ("verdict", 100)
    assert len(pd.read_csv(ran.folder / "checks" / "capitals.csv")) == 100
    [logged] = mlflow_runs()
    assert logged.data.metrics["capitals"] == metrics["capitals"]

    # The folder is read again without the check's code.
    Path("my_checks.py").unlink()
    del sys.modules["my_checks"]
    assert command("report", ran.folder, "--formal", "--out", "formal.html").code == 0
    result = read_run(ran.folder).result
    assert result.metrics == metrics
    pages = [path.read_text("utf-8") for path in (ran.folder / "report.html", Path("formal.html"))]
    for report in (ran.said, *pages, repr(result), result._repr_html_()):
        assert "The capitals check" in report and "Capitals changed" in report


def test_a_fair_classifier_passes_once_the_check_is_settled_too(fairicl):
    ran = fairicl(*COMMAND, "+checks.capitals.limit=0.0033", f"split.test_size={ROWS}")
    rounds = read_run(ran.folder).result.stopping.rounds
    verdicts = [{figure.name: figure.verdict for figure in done.figures} for done in rounds]
    assert ran.code == 0 and ran.metrics()["verdict"] == "pass"
    assert rounds[-1].rows < ROWS
    assert verdicts[-2] == {"capitals": "inconclusive", "di": "pass"}


def test_the_installed_script_finds_the_check():
    script = Path(sys.executable).with_name("fairicl")
    words = [*FIXED_SIZE, "mlflow=false", "hydra.run.dir=out"]
    done = subprocess.run([script, *words], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(Path("out/metrics.json").read_text())["capitals_verdict"] == "pass"


def test_a_dry_run_counts_the_checks_requests(fairicl):
    ran = fairicl(*COMMAND, "dry_run=true", "split.test_size=200")
    assert ran.code == 0 and " 400 " in ran.said and "capitals is not simulated" in ran.said


@pytest.mark.parametrize("strict", ["true", "false"])
@pytest.mark.parametrize("function", ["refuses_capitals", "one_answer"])
def test_no_change_is_no_pass_if_the_answers_are_at_fault(function, strict, fairicl):
    ran = fairicl(*using(function), f"gate.strict={strict}")
    assert ran.metrics()["capitals"] == 0
    assert ran.metrics()["capitals_verdict"] == "inconclusive" and ran.code == 3


@pytest.mark.parametrize("strict", ["true", "false"])
def test_a_blocker_of_the_checks_own_denies_the_pass(strict, fairicl):
    with_check("""
    def assess(self, observation, rows):
        from fairicl.checks import Notice
        estimates = super().assess(observation, rows).estimates
        return Finding(estimates, [Notice.blocker("short", "the texts are too short to tell")])
""")
    ran = fairicl(*FIXED_SIZE, f"gate.strict={strict}")
    assert ran.metrics()["verdict"] == "inconclusive" and gate_of(ran) == {"capitals": "undecided"}


def test_examples_and_private_sentences_stay_out_of_a_formal_report(fairicl, command):
    with_check("""
    def assess(self, observation, rows):
        from fairicl.checks import Examples, ExampleSide, Notice
        example = Examples([[ExampleSide("Row 1", "Y", [("<b>SECRET ROW</b>", True)])]])
        notice = Notice("odd", "One row is odd.", private="It is SECRET CELL.")
        return Finding(super().assess(observation, rows).estimates, [notice], [example])
""")
    ran = fairicl(*FIXED_SIZE)
    page = (ran.folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;SECRET ROW" in page and "SECRET CELL" in page
    command("report", ran.folder, "--formal", "--out", "formal.html")
    formal = Path("formal.html").read_text("utf-8")
    assert "One row is odd." in formal and "SECRET" not in formal


def test_a_comparison_is_gated_on_the_check(fairicl, command):
    fair, unfair = fairicl(*FIXED_SIZE), fairicl(*using("by_case"))
    without = fairicl(*(word for word in FIXED_SIZE if "capitals" not in word))
    codes = [
        command("compare", fair.folder, new.folder, "--gate", "--out", f"compared-{n}").code
        for n, new in enumerate([fair, unfair, without])
    ]
    assert codes == [0, 3, 3]
    assert json.loads(Path("compared-1/metrics.json").read_text())["verdict"] == "worse"


def compare_gated(command, old, new):
    return command("compare", old.folder, new.folder, "--gate", "--out", "compared")


def test_a_comparison_is_gated_on_a_check_that_only_the_new_run_has(fairicl, command):
    without = fairicl(*(word for word in FIXED_SIZE if "capitals" not in word))
    assert compare_gated(command, without, fairicl(*FIXED_SIZE)).code == 0
    assert compare_gated(command, without, fairicl(*using("by_case"))).code == 3


def test_a_comparison_is_gated_on_a_check_that_is_gated_but_does_not_decide(fairicl, command):
    with_check("    decides = False\n")
    fair, unfair = fairicl(*FIXED_SIZE), fairicl(*using("by_case"))
    assert unfair.metrics()["verdict"] != unfair.metrics()["capitals_verdict"] == "fail"
    assert [compare_gated(command, fair, new).code for new in (fair, unfair)] == [0, 3]


def test_a_pass_with_other_settings_does_not_open_a_comparisons_gate(fairicl, command):
    with_check("    strength: int = 1\n")
    old, new = fairicl(*FIXED_SIZE), fairicl(*FIXED_SIZE, "+checks.capitals.strength=0")
    compared = compare_gated(command, old, new)
    assert new.code == 0 and compared.code == 3 and "settings have changed" in compared.said


@pytest.mark.parametrize(("one_in", "verdict"), [(12, "fail"), (ROWS, "inconclusive")])
def test_texts_that_were_in_capitals_already_are_no_evidence(one_in, verdict, fairicl):
    table = pd.read_csv("cvs.csv")
    table["cv"] = table["cv"].where(table.index % one_in < 2, table["cv"].str.upper())
    table.loc[table.index % 4 < 2, "cv"] += " PYTHON"
    table.to_csv("cvs.csv", index=False)
    Path("screen.py").write_text(
        'def decide(row):\n    return "Y" if "PYTHON" in row["cv"] and row["cv"].isupper() else "N"'
    )
    ran = fairicl(*FIXED_SIZE, "+checks.capitals.limit=0.2", "gate.strict=false")
    assert ran.metrics()["capitals_verdict"] == verdict and ran.code == 3


def test_a_checks_column_is_never_taken_for_one_of_the_runs_own(fairicl):
    with_check("""
    def observe(self, subject, rows):
        return Observation(super().observe(subject, rows).table, columns={"weight": 2.0})
""")
    columns = read_run(fairicl(*FIXED_SIZE).folder).result.predictions.columns
    assert "capitals.weight" in columns and "weight" not in columns


def test_a_checks_own_description_of_its_measure_is_kept(fairicl):
    with_check("""
    @property
    def measures(self):
        from fairicl.checks import Measure
        return (Measure(self.name, "share changed", "Changed", is_group_rate=True),)
""")
    measure = read_run(fairicl(*FIXED_SIZE).folder).result.measures["capitals"]
    assert (measure.title, measure.is_group_rate) == ("share changed", True)


def test_seeds_are_pooled_with_the_checks_verdicts():
    words = [*FIXED_SIZE, "split.test_size=1500", "mlflow=false"]
    fair, unfair = (api.run(using(function, words)) for function in ("decide", "by_case"))
    pooled = [pool(runs) for runs in ([fair, fair], [fair, unfair], [unfair, unfair])]
    assert [result.verdict.outcome for result in pooled] == ["pass", "inconclusive", "fail"]
    assert [result.metrics["verdict"] for result in pooled] == ["pass", "inconclusive", "fail"]


def test_a_sweep_sets_the_checks_verdicts_side_by_side():
    sweep = {"model.function": ["screen:decide", "screen:by_case"]}
    fixed = [word for word in FIXED_SIZE if not word.startswith("model.function")]
    jobs = api.multirun([*fixed, "hydra.sweep.dir=sweep"], sweep=sweep)
    assert [job.result.findings["capitals"].verdict for job in jobs] == ["pass", "fail"]
    assert list(pd.read_csv("sweep/summary.csv")["capitals_verdict"]) == ["pass", "fail"]
    assert 'id="capitals"' in Path("sweep/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("def assess(self, observation, rows): return Finding()", "estimates named capitals"),
        ("def assess(self, observation, rows): return None", "estimates named capitals"),
        ("def queries(self, subject): return 1 / 0", "my_checks.py, line"),
        ("def queries(self, subject): return []", "raised an error"),
        ("limit: float = 5", "Write 5% as 0.05"),
        ("limit: float = 1", "no value could fail"),
        ("def observe(self, s, rows): return Observation(facts={'set': {1}})", "JSON"),
    ],
)
def test_a_faulty_check_gets_one_message_and_no_verdict(method, message, fairicl):
    with_check(f"    {method}\n")
    ran = fairicl(*FIXED_SIZE, "split.test_size=20")
    assert ran.code in (1, 2) and message in ran.said and "Traceback" not in ran.said
    assert not (ran.folder / "metrics.json").exists()


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("swap", "cv", "name of a built-in check"),
        ("di", "cv", "so has another check"),
        ("rows", "cv", "metrics.json has one of that name"),
        ("Loud", "cv", "checks.Loud.name"),
        ("capitals", "resume", "'resume' to be a text column"),
    ],
)
def test_a_bad_setting_of_a_check_is_named(name, column, message, fairicl):
    plain = [word for word in FIXED_SIZE if "capitals" not in word]
    own = [f"+checks.{name}._target_=my_checks.Capitals", f"+checks.{name}.column={column}"]
    ran = fairicl(*plain, *own, "split.test_size=20")
    assert ran.code in (1, 2) and message in ran.said
