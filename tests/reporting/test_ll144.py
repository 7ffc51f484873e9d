import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairicl.checks.attributes.finding import groupings
from fairicl.cli import audit, compare, report
from fairicl.data.prediction_file import read_predictions
from fairicl.errors import UsageError
from fairicl.experiment.audit import assess_audited
from tests.reporting.test_commands import call

LL144 = "hires.csv --standard ll144 --protected sex --protected race"
HIRED = f"{LL144} --prediction hired --positive yes"
CELLS = [
    ("F", "Asian", 100, 30),
    ("F", "Black", 50, 10),
    ("M", "Asian", 100, 50),
    ("M", "Black", 47, 20),
    ("M", "Native", 3, 3),
    ("F", "Decline to state", 10, 10),
    ("", "Black", 3, 0),
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(CELLS)
    return tmp_path


def write(cells):
    rows = [(sex, race, "yes" if i < k else "no") for sex, race, n, k in cells for i in range(n)]
    frame = pd.DataFrame(rows, columns=["sex", "race", "hired"])
    frame.to_csv("hires.csv", index=False)
    return frame


def impact():
    return pd.read_csv("audit/impact.csv").set_index(["table", "group"])


def test_three_tables_count_everyone_whose_category_they_know(here):
    code, words = call(audit, f"{HIRED} --data-source Tracker")
    assert code == 0
    header = (here / "audit/impact.csv").read_text().splitlines()[0]
    assert header == "table,group,count,rate,impact_ratio"
    expected = {
        ("sex", "F"): (160, 50 / 160, (50 / 160) / (73 / 150)),
        ("sex", "M"): (150, 73 / 150, 1),
        ("race", "Asian"): (200, 0.4, 0.4),
        ("race", "Black"): (100, 0.3, 0.3),
        ("race", "Native"): (3, 1, 1),
        ("intersection", "F & Asian"): (100, 0.3, 0.3),
        ("intersection", "F & Black"): (50, 0.2, 0.2),
        ("intersection", "M & Asian"): (100, 0.5, 0.5),
        ("intersection", "M & Black"): (47, 20 / 47, 20 / 47),
        ("intersection", "M & Native"): (3, 1, 1),
    }
    assert list(impact().index) == list(expected)
    assert impact().to_numpy() == pytest.approx(np.array(list(expected.values())))
    page = (here / "audit/report.html").read_text()
    for text in (words, page):
        unknown = re.findall(r"People of unknown ([a-z ]+), not in this table: (\d+)", text)
        assert unknown == [("sex", "3"), ("race", "10"), ("sex or race", "13")]
        for said in ("independent auditor", "historical data", "Tracker", "rests on few people"):
            assert said in text
    files = "".join(f.read_text().rpartition("</style>")[2] for f in (here / "audit").iterdir())
    said = (words + files).replace("sets no pass line", "")
    assert not re.search(r"\b(pass(es)?|fails?|inconclusive\b[^\"]|four.fifths)\b", said, re.I)


def test_the_rates_are_those_of_an_ordinary_audit_of_the_same_file():
    rng = np.random.default_rng(0)
    choices = {
        "sex": ["F", "M", "M", ""],
        "race": ["Asian", "Black", "White", "White", ""],
        "hired": ["yes", "no", "no", "no", "yes", ""],
    }
    frame = pd.DataFrame({name: rng.choice(words, 500) for name, words in choices.items()})
    frame.to_csv("hires.csv", index=False)
    call(audit, HIRED)
    audited = read_predictions(
        "hires.csv", label=None, prediction="hired", protected=["sex", "race"], positive="yes"
    )
    result = assess_audited(audited, criterion="demographic_parity", adverse=False)
    tables = [*groupings(result, result.findings), result]
    for name, rows in zip(("sex", "race", "intersection"), tables, strict=True):
        law = impact().loc[name]
        assert law["count"].to_dict() == {group: c.answered for group, c in rows.counts.items()}
        rates = {group: counts.selection_rate for group, counts in rows.counts.items()}
        assert law["rate"].to_dict() == pytest.approx(rates)


def test_decisions_are_read_from_raw_replies_as_in_an_ordinary_audit():
    call(audit, HIRED)
    plain, frame = impact(), write(CELLS)
    frame["hired"] = [json.dumps({"hire": word, "why": n}) for n, word in enumerate(frame["hired"])]
    frame.to_csv("hires.csv", index=False)
    call(audit, f"{HIRED} --field hire")
    pd.testing.assert_frame_equal(impact(), plain)
    with pytest.raises(UsageError, match="Name their column with --prediction"):
        call(audit, f"{LL144} --score hired --field why")


def test_a_word_for_no_decision_may_be_commoner_among_people_of_unknown_category():
    frame = write([("F", "White", 100, 50), ("M", "White", 100, 50), ("M", "", 4, 0)])
    frame.loc[frame["race"] == "", ["sex", "hired"]] = "", "pending"
    frame.to_csv("hires.csv", index=False)
    call(audit, HIRED)
    stored = json.loads(Path("audit/ll144.json").read_text())["audit"]["tables"]
    assert [table["unknown"]["count"] for table in stored] == [4, 4, 4]


def test_a_category_under_two_percent_keeps_its_count_and_rate_but_sets_no_ratio():
    write([("F", "A", 49, 10), ("M", "A", 48, 20), ("M", "Two", 2, 1), ("M", "One", 1, 1)])
    _, words = call(audit, f"{HIRED} --exclude-small")
    race = impact().loc["race"]
    assert race.loc["One"].tolist() == pytest.approx([1, 1, np.nan], nan_ok=True)
    assert race.loc[["Two", "A"], "impact_ratio"].tolist() == pytest.approx([1, 30 / 97 / 0.5])
    assert "under 2% of 100 rows: the 1 so marked." in words
    assert "the highest rate among the EEO-1 categories kept, that of Two." in words
    assert "have a higher rate, which would lower each ratio: One." in words


def test_two_percent_is_of_everyone_and_not_only_of_those_whose_category_is_known():
    write([("F", "White", 970, 485), ("F", "Asian", 20, 20), ("F", "Unknown", 110, 55)])
    call(audit, f"{HIRED} --exclude-small")
    for table in ("race", "intersection"):
        ratios = impact().loc[table, "impact_ratio"].tolist()
        assert ratios == pytest.approx([np.nan, 1], nan_ok=True)


def test_a_category_that_is_not_eeo1_never_sets_the_highest_rate():
    write([("F", "White", 100, 40), ("M", "Black", 100, 20), ("X", "Other", 100, 80)])
    _, words = call(audit, HIRED)
    for table in ("sex", "race", "intersection"):
        assert sorted(impact().loc[table, "impact_ratio"]) == pytest.approx([0.5, 1, 2])
    assert "2.000 not EEO-1" in words


def test_an_unfamiliar_category_with_the_highest_rate_must_be_placed():
    write([("F", "White", 100, 40), ("M", "Creole", 100, 80)])
    with pytest.raises(UsageError, match="--eeo1 race=Creole or --not-eeo1 race=Creole"):
        call(audit, HIRED)
    for flag, ratio in (("--eeo1", 0.5), ("--not-eeo1", 1)):
        call(audit, f"{HIRED} {flag} race=Creole")
        assert impact().loc[("race", "White"), "impact_ratio"] == ratio


def test_every_summary_gives_the_finding_and_the_date_of_first_use(here):
    _, words = call(audit, f"{HIRED} --first-used 2025-03-01")
    call(report, "audit --formal")
    pages = [(here / page).read_text() for page in ("audit/report.html", "audit/formal.html")]
    for text in (words, *pages):
        summary = text.partition("Impact ratio")[0]
        assert "2025-03-01" in summary
        assert "By sex, the lowest impact ratio is 0.642: a rate of 31.2% for F" in summary
        assert "sex is unknown for 3 and race is unknown for 10" in summary


@pytest.mark.parametrize(
    ("top", "people", "outdated"), [("Asian", 50, False), ("Other", 50, True), ("Asian", 20, True)]
)
def test_format_1_keeps_its_ratios_and_says_if_they_are_outdated(top, people, outdated, here):
    write([("F", "White", 970, 485), ("F", top, people, people), ("F", "Unknown", 110, 55)])
    call(audit, f"{HIRED} --exclude-small")
    stored = json.loads((here / "audit/ll144.json").read_text()) | {"format": 1}
    for key in ("notes", "warnings"):
        stored["info"][key] = [notice["fact"] for notice in stored["info"][key]]
    for table in stored["audit"]["tables"]:
        del table["sample"]
        for category in (*table["categories"], table["unknown"]):
            del category["eeo1"]
    (here / "audit/ll144.json").write_text(json.dumps(stored))
    _, words = call(report, "audit")
    assert "White 970 485 50.0% 0.500" in words
    assert ("Audit the file again" in words) == outdated


def test_a_word_that_may_be_no_decision_must_be_named_if_it_is_uneven():
    frame = write([("F", "White", 100, 50), ("M", "White", 100, 50)])
    frame.loc[160:, "hired"] = "pending"
    frame.to_csv("hires.csv", index=False)
    with pytest.raises(UsageError, match="add --missing pending"):
        call(audit, HIRED)
    call(audit, f"{HIRED} --missing pending")
    assert impact().loc["sex", "impact_ratio"].tolist() == pytest.approx([0.6, 1])


def test_words_for_no_answer_are_unknown_and_answers_are_not():
    unknown = [
        *("Unknown", "UNK", "Declined", "Prefer not to say", "I don't wish to answer", "N/A"),
        *("I do not wish to self-identify", "Not Specified", "not_disclosed", "Undisclosed"),
        *("Choose not to disclose", "No response", "Other/Unknown", "Not reported", "Z9"),
        *("No reply", "Not entered", "Not Hispanic, race unknown", "Hispanic origin unknown"),
    ]
    real = ["White (Not Hispanic or Latino)", "Non-binary", "Other", "Not listed", "Unangan", "U"]
    real += ["Hispanic, race unknown", "Asian - Unspecified", "Two or more (not specified)"]
    write([("F", word, 2, 2) for word in unknown] + [("M", word, 2, 1) for word in real])
    _, words = call(audit, f"{HIRED} --unknown z9 --not-missing U")
    assert impact().loc["race", "impact_ratio"].to_dict() == dict.fromkeys(real, 1)
    assert f"unknown race, not in this table: {2 * len(unknown)}." in words


def test_every_copy_names_the_words_that_moved_people_out_of_a_category(here):
    write([("F", "NA", 4, 1), ("Female", "W", 4, 2), ("M", "W", 4, 3), ("M", "Declined", 1, 1)])
    call(audit, f"{HIRED} --unknown NA")
    call(report, "audit --formal")
    for page in ("audit/report.html", "audit/formal.html"):
        text = html.unescape((here / page).read_text())
        assert "No row's category" not in text
        assert "Read 13 rows" in text
        assert "In race, counted as unknown: 'Declined', 'NA'." in text
        assert "In sex, these count as different categories: 'F' and 'Female'." in text
    call(audit, f"{HIRED} --not-missing NA")
    assert impact().loc["intersection"].loc["F & NA"].tolist() == pytest.approx([4, 1 / 4, 1 / 3])


@pytest.mark.parametrize(("flag", "rates"), [("", [1 / 4, 1 / 3]), ("--adverse", [2 / 4, 0])])
def test_a_scoring_rate_is_strictly_beyond_the_median_of_everyone(flag, rates, here):
    scores = {"F": [1, 2, 3, 5], "M": [3, 3, 4, None], "Unknown": [0, 9]}
    rows = [(sex, "A", score) for sex, own in scores.items() for score in own]
    pd.DataFrame(rows, columns=["sex", "race", "fit"]).to_csv("hires.csv", index=False)
    _, words = call(audit, f"{LL144} --score fit {flag}")
    assert impact().loc["sex", "rate"].tolist() == pytest.approx(rates)
    assert "having no score: 1 row. They are many in M (1 of 4)" in words
    assert "3 scores (33.3%) equal the median" in (here / "audit/report.html").read_text()


def test_unknown_people_move_the_median():
    rows = [("F", 1), ("F", 2), ("M", 3), ("M", 4), ("", 8), ("", 9)]
    pd.DataFrame(rows, columns=["sex", "fit"]).assign(race="A").to_csv("hires.csv", index=False)
    call(audit, f"{LL144} --score fit")
    assert impact().loc["sex", "rate"].tolist() == [0, 0.5]
    call(audit, f"{LL144} --prediction fit --cutoff 2")
    assert impact().loc["sex", "rate"].tolist() == [0.5, 1]


def test_adverse_decisions_ids_and_nobody_selected():
    frame = write([("F", "A", 40, 10), ("M", "A", 40, 20), ("X", "", 4, 4)])
    frame.assign(who=frame.index // 2).to_csv("hires.csv", index=False)
    _, words = call(audit, f"{HIRED} --adverse --id who")
    assert impact().loc["sex", "impact_ratio"].tolist() == pytest.approx([1, 2 / 3, 0])
    assert "F 20 40 30 75.0% 1.000 few people" in words
    assert "unknown race, not in this table: 2 (4 rows)" in words
    _, words = call(audit, f"{LL144} --prediction who --cutoff 99")
    assert impact()["impact_ratio"].isna().all()
    assert "There are no ratios" in words


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{HIRED} --gate-metrics impact", "sets no pass line"),
        (f"{HIRED} --gate-min-accuracy 0", "sets no pass line"),
        (f"{HIRED} --weight sex", "counts people"),
        (f"{HIRED} --protected hired", "takes two columns"),
        (f"{HIRED} --first-used 03/01/2025", "year-month-day"),
        (f"{HIRED} --not-eeo1 Asain", "no row's category is 'Asain'"),
        (LL144, "or the scores with --score"),
        (f"{LL144} --score hired --cutoff 3", "use --prediction hired"),
        (f"{LL144} --score hired", "needs numbers"),
        (f"{LL144} --prediction sex --positive F", "three columns"),
        (f"{HIRED} --missing no", "yes or empty in every row"),
        (f"{HIRED} --unknown F --unknown M", "No row has a known sex"),
        ("hires.csv --prediction hired --protected sex --exclude-small", "goes with --standard"),
    ],
)
def test_what_the_standard_cannot_mean_is_refused(line, cause, here):
    with pytest.raises(UsageError, match=cause):
        call(audit, line)
    assert not (here / "audit").exists()


def test_it_is_reported_again_and_shares_no_folder_with_a_verdict(here):
    usual = "hires.csv --prediction hired --positive yes --protected sex"
    call(audit, usual)
    call(audit, HIRED)
    written = {file.name for file in here.glob("audit/[!.]*")}
    assert written == {"impact.csv", "ll144.json", "report.html"}
    call(report, "audit")
    assert (here / "report.html").read_text() == (here / "audit/report.html").read_text()
    with pytest.raises(UsageError, match="without --standard"):
        call(compare, "audit audit")
    stored = here / "audit/ll144.json"
    written_bytes = stored.read_bytes()
    stored.write_text(json.dumps(json.loads(written_bytes) | {"format": 4}))
    with pytest.raises(UsageError, match="newer fairicl"):
        call(report, "audit")
    stored.write_bytes(written_bytes)
    call(audit, usual)
    assert not (here / "audit/impact.csv").exists()
