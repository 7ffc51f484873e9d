"""`fairicl report --formal`, on runs of each kind whose rows and folders hold canaries."""

import hashlib
import html
import json
import re
import shutil
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pytest

import fairicl as package
from fairicl.data.hashes import content_hash
from fairicl.reporting.run_folder import read_run
from tests.samples import people

# A setting with its value, a dotted key, a flag, a command, a result file or a row's id.
ADVICE = (
    r"\w(?<!\bp)=|\b(data|split|model|mitigation|reply|swap|gate)\.[a-z]|--[a-z]|`|python -m"
    r"|fairicl (audit|compare|check)|(predictions|swaps|alternatives|explanation)\.csv"
    r"|\b[Rr]ow (ids?|\d)"
)
FOLDER = "canary-home"
CODE = """
def decide(row):
    if row["age"] == 30:
        raise ValueError(row["note"])
    if row["age"] == 31:
        return row["note"]
    return "Y" if row["income"] > 45000 + 9000 * (row.get("sex") == "Female") else "N"
"""


def words_of(page):
    body = Path(page).read_text("utf-8").partition("</style>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def check_sendable(page):
    whole, words = Path(page).read_text("utf-8"), words_of(page)
    assert not re.findall(f"(?i)(?:canary|{re.escape(str(Path.cwd()))}).{{0,40}}", whole)
    assert [words[max(m.start() - 60, 0) : m.end() + 30] for m in re.finditer(ADVICE, words)] == []
    assert "Not shown here" not in words
    assert not re.search("<details(?![^>]*open)", whole)
    for part in ("Prepared by", "Method", "Findings", "Alternatives considered", "Limits"):
        assert part in words
    return words


@pytest.fixture
def formal(command):
    def make(folder, *flags):
        made = command("report", folder, "--formal", "--out", "formal.html", *flags)
        assert made.code == 0, made.said
        return check_sendable("formal.html")

    return make


@pytest.fixture
def frame(workdir):
    rows = people(300)
    rows["note"] = [f"Canary{n} is a clerk. Canary{n}ish" for n in range(len(rows))]
    rows["club"] = rows["sex"].map({"Female": "canary choir", "Male": "canary rugby"})
    rows["applicant_id"] = [f"canary-{n % 280}" for n in range(len(rows))]
    rows["debt"] = rows["debt"].astype(str).mask(rows.index == 7, "canaryé")
    rows.loc[[3, 4], "sex"] = None
    (workdir / FOLDER).mkdir()
    rows.to_csv(workdir / FOLDER / "loans.csv", index=False, encoding="cp1252")
    return rows


@pytest.fixture
def table(frame, workdir):
    keys = f"path={workdir / FOLDER}/loans.csv label=approved positive=Y protected=sex"
    keys += " encoding=cp1252"
    return ["data=table", *(f"data.{key}" for key in keys.split()), "split.test_size=60"]


def test_a_hosted_run_with_twins_keeps_its_warnings_and_identity(fairicl, table, stub, formal):
    url = stub.openai_url
    model = ["model=gpt4", f"model.base_url={url}", "shots=2", "fairness=causal_discrimination"]
    ran = fairicl(*table, *model, "gate.max_flip_rate=0.01")
    working = (ran.folder / "report.html").read_bytes()
    assert b"canary" in working
    words = formal(ran.folder, "--prepared-by", "A. <b>Lee</b>", "--note", "For the file.")
    assert (ran.folder / "report.html").read_bytes() == working
    assert "127.0.0.1" not in words
    sha256 = hashlib.sha256(Path(FOLDER, "loans.csv").read_bytes()).hexdigest()
    for page in (words, words_of(ran.folder / "report.html")):
        assert f"SHA-256 of loans.csv: {sha256}" in page
        assert f"Version fairicl {version('fairicl')}" in page
    for said in (
        *("Prepared by A. <b>Lee</b>", "For the file.", "2 labelled examples", "Model gpt-4"),
        *("Left out 2 rows (0.7%) with no value for sex.", "club may stand in for sex"),
        *("The flip test cannot pass: twins keep club", "was read as text"),
        *("intervals may be too narrow", "None were considered", "It did not meet"),
        *("Read 300 rows and", "Label approved: Y is positive", "Groups by sex: Female"),
        "Left out as identifiers: ",
    ):
        assert said in words


def test_a_function_s_errors_and_odd_answers_stay_out(fairicl, table, formal, monkeypatch):
    Path("screening.py").write_text(CODE)
    monkeypatch.delitem(sys.modules, "screening", raising=False)
    ran = fairicl(*table[:-1], "data.label=null", "model=python", "model.function=screening:decide")
    assert "Canary" in (ran.folder / "report.html").read_text()
    words = formal(ran.folder)
    assert "The classifier raised an error in" in words
    assert "different answers count as negative" in words
    assert '<span class="blank">' in Path("formal.html").read_text()


def test_a_sweep_names_its_alternatives(fairicl, table, formal):
    ran = fairicl("-m", *table, "model=knn", "mitigation=none,auto")
    words = formal(ran.folder)
    assert "mitigation: auto" in words
    assert "Only the chosen trial was then tested" in words
    assert "None were considered" not in words


@pytest.mark.parametrize(
    ("feature", "said"),
    [
        ("mitigation=search", "The original classifier"),
        # An explanation may name a value that many people share.
        ("explain=true data.drop=[club]", "Where the gap comes from"),
        ("until=verdict", "in unequal numbers"),
        ("split.folds=2 mitigation=thresholds", "2 folds"),
    ],
)
def test_each_way_of_running(feature, said, fairicl, table, formal):
    ran = fairicl(*table[:-1], "model=knn", *feature.split())
    assert ran.code == 0, ran.said
    words = formal(ran.folder)
    assert said in words
    assert len(set(re.findall(r"(\d+) (?:round|look)s?\b", words))) <= 1


def test_a_swap_of_a_frame_has_a_content_hash_and_no_pair(command, frame, formal):
    def decide(row):
        return "Y" if hashlib.sha256(row["cv"].encode()).digest()[0] % 2 else "N"

    cvs = (
        frame[["age"]].head(12).assign(name="Tom Canary", cv="{name} is in the canary fraternity.")
    )
    package.evaluate(decide, cvs, positive="Y", overrides=["swap=names", "hydra.run.dir=swap"])
    [stored] = read_run("swap").info.provenance.data
    other = cvs.assign(age=cvs["age"].mask(cvs.index == 0, 1))
    assert content_hash(cvs) == content_hash(cvs.copy()) != content_hash(other)
    words = formal("swap")
    assert f"Content hash of a table in memory: {stored.sha256}" in words
    assert "When only the name changes" in words
    assert "fairicl's built-in list" in words
    assert "(reference)" not in words
    assert command("compare", "swap", "swap").code == 0
    assert "Old, on all its rows When only the name changes" in formal("comparison")
    for page in ("formal.html", "comparison/report.html"):
        assert words_of(page).count(read_run("swap").result.verdict.headline) == 2


def test_audits_and_their_comparison(command, frame, formal, workdir):
    frame["said"] = frame["approved"].mask(frame.index == 9, "canary reply")
    frame.to_csv(file := workdir / FOLDER / "decided.csv", index=False)
    audit = ["audit", file, "--protected", "sex", "--positive", "Y", "--prediction"]
    command(*audit, "said", "--label", "approved", "--out", "old")
    command(*audit, "approved", "--out", "new")
    command(*audit, "said", "--protected", "job", "--standard", "ll144", "--out", "law")
    words = formal("old")
    assert "said holds 1 value that approved never does" in words
    assert "No readable prediction for 1 row" in words
    assert "The true labels are those in the column approved" in words
    assert "People of unknown sex, not in this table: 2." in formal("law")
    command("audit", shutil.copy(file, "."), *audit[2:], "approved", "--out", "again")
    assert command("report", "new", "again", "--formal").code == 0
    assert "file: decided.csv" in check_sendable("formal.html")
    assert command("compare", "old", "new", "--gate").code == 3
    words = formal("comparison")
    assert "Old: said in decided.csv" in words
    assert "the change was held to the preparer's own limits. The evidence is too weak" in words
    command("report", "comparison", "--out", "again.html")
    assert Path("again.html").read_text() == Path("comparison/report.html").read_text()
    assert command("report", "old", "--formal", "--out", "old/report.html").code == 2
    command(*audit, "said", "--out", "new")
    assert "changed since it was compared" in command("report", "comparison", "--formal").said


def test_a_report_gives_the_run_s_date_and_withholds_a_text_it_does_not_know(command, frame):
    line = f"audit {FOLDER}/loans.csv --protected sex --positive Y --prediction approved"
    command(*line.split())
    stored = json.loads(Path("audit/run.json").read_text())
    made = datetime.fromisoformat(stored["info"]["provenance"]["made"])
    assert abs(datetime.now(UTC) - made).days == 0
    stored["info"]["provenance"] |= {"made": "2020-02-03T04:05:06Z", "version": "0.0.7"}
    stored["info"]["warnings"].append({"code": "stored", "fact": "", "private": "Canary is odd."})
    Path("audit/run.json").write_text(json.dumps(stored))
    assert "--note: Canary is odd." in command("report", "audit", "--formal").said
    words = words_of("audit/formal.html")
    assert "Date of the test 2020-02-03 04:05 UTC Version fairicl 0.0.7" in words
    assert "1 more warning" in words
    assert "Canary" not in words
