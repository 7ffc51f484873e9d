import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairicl import FairICLClassifier
from fairicl.data.tables import read_csv
from fairicl.errors import RunError, UsageError
from fairicl.experiment.saved import SavedClassifier
from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.operating_points import PointFinder, RateLimit
from fairicl.mitigation.rates import LabelledRows
from fairicl.notices import codes
from fairicl.serving import ServedClassifier
from fairicl.stats.design import Design
from tests.mitigation.runs import evaluate
from tests.stubs import Answer

DATA = {"data": "table", "data.label": "hired", "data.positive": "Y", "data.protected": "sex"}
SEARCH = {"mitigation": "search", "criterion": "equalized_odds", "data.checks": False}


def applicants(n=1500, seed=0):
    """`skill` alone says who is hired. `club` and `shift` each go with sex; `title` tells it."""
    rng = np.random.default_rng(seed)
    male, skill = rng.random(n) < 0.5, rng.normal(size=n)
    return pd.DataFrame(
        {
            "sex": np.where(male, "Male", "Female"),
            "title": np.where(male, "Mr", "Ms"),
            "skill": skill.round(3),
            "club": np.where(male ^ (rng.random(n) < 0.2), "golf", "choir"),
            "shift": np.where(male ^ (rng.random(n) < 0.2), "night", "day"),
            "hired": np.where(skill + rng.normal(0, 0.8, n) > 0, "Y", "N"),
        }
    )


def biased(row):
    favoured = (row["club"] == "golf") + (row["shift"] == "night") + (row["title"] == "Mr") - 1.5
    return 1 / (1 + math.exp(-2 * row["skill"] - 1.5 * favoured))


def run(frame, *settings, **sizes):
    split = {
        f"split.{key}_size": n for key, n in ({"test": 300, "calibration": 900} | sizes).items()
    }
    return evaluate(DATA, SEARCH, split, *settings, frame=frame)


def function(code, **more):
    return {"model": "python", "model.function": code, "model.version": "1", **more}


def test_columns_that_stand_in_for_each_other_go_together():
    seen = []
    done = run(
        applicants(), function(lambda row: seen.append(row) or biased(row)), "reply.cutoff=0.5"
    )
    [search] = done.fitted.alternatives
    assert search.hidden == {"sex": "protected", "title": "found"}
    assert set(search.chosen.dropped) == {"club", "shift"}
    assert search.chosen.met and not search.tried[0].met
    assert search.chosen.accuracy > 0.7
    assert len(search.asked) > 1 and not any(one.met for one in search.asked[1:])
    assert 0.8 < done.result.metrics["tpr_ratio"] < 1.25
    # The function still gets every column, in its order.
    assert {tuple(row) for row in seen} == {("sex", "title", "skill", "club", "shift")}
    assert len(seen) <= 5 * (900 + 300)


def test_every_pair_of_groups_counts_by_its_weights():
    design = Design(
        classes=("N", "Y"), groups=tuple("abc"), reference="a", criterion="equal_opportunity"
    )
    labels, groups = np.arange(3000) % 2, np.repeat(list("abc"), 1000)
    missed = (groups == "c") & (np.arange(3000) % 20 == 1)

    def point(weights=None, people=None):
        rows = LabelledRows.of(labels, groups, weights, people)
        constraint = Constraint.of(design, rows, tolerance=0.2, basis="sample")
        found = PointFinder(rows, constraint, 0.02, 4).of_decisions(labels * ~missed * 1.0)
        return found.record("model")

    assert (point().worst, point().met, point().clear) == (pytest.approx(0.9), True, True)
    assert (point(1 + 8 * missed).worst, point(1 + 8 * missed).met) == (pytest.approx(0.5), False)
    few = point(people=np.arange(3000) // 100)
    assert (few.met, few.clear) == (True, False)


def test_test_rows_play_no_part_and_a_kept_column_stays():
    # One title and one shift for everyone move this function's positive rate a long way.
    frame, keep = applicants(), {"mitigation.keep": ["CLUB"], "mitigation.max_rate_change": 1}
    verdict = function(lambda row: "Y" if biased(row) > 0.5 else "N")
    first = run(frame, verdict, keep)
    tested = first.result.predictions["row_id"].to_numpy()
    frame.loc[tested, "skill"] *= -1
    [search] = first.fitted.alternatives
    assert run(frame, verdict, keep).fitted.alternatives == (search,)
    assert not any("club" in one.dropped for one in search.tried)
    assert not search.chosen.met
    assert first.fitted.notes[0].code == "no_alternative_met"
    assert first.fitted.mitigations.decision is None
    assert any("no score" in limit for limit in search.limits)
    assert "prediction_before" in first.result.predictions


def test_only_a_classifier_that_sees_no_group_meets_a_criterion_about_flips():
    keys = "reply.cutoff=0.5", "criterion=unawareness", "counterfactual=true"
    frame = applicants(400).drop(columns=["club", "shift"])
    done = run(
        frame,
        function(lambda row: biased(row | {"club": "", "shift": "night"})),
        *keys,
        test=200,
        calibration=100,
    )
    [search] = done.fitted.alternatives
    assert search.chosen.met
    assert not search.tried[0].met
    assert set(done.result.predictions["flipped"]) == {"false"}
    assert not done.result.findings["twins"].facts.proxies


def test_no_fold_or_swap_is_said_to_keep_a_withheld_column():
    frame = applicants(160)[["sex", "title", "skill", "hired"]].assign(name="Ann Reed")
    keys = "reply.cutoff=0", "split.folds=2", "counterfactual=true", "swap=names"
    done = run(frame, function(lambda row: row["skill"]), *keys, test=None, calibration=70)
    assert not done.fitted.refused
    assert not done.result.findings["twins"].facts.proxies
    assert not done.result.findings["swap"].effects.facts.kept


def test_the_best_of_several_useless_scores_is_seldom_adopted():
    rng, adopted = np.random.default_rng(0), 0
    design = Design(
        classes=("N", "Y"), groups=("a", "b"), reference="a", criterion="equalized_odds"
    )
    rows = LabelledRows.of(np.arange(200) % 2, np.repeat(["a", "b"], 100))
    frontier = PointFinder(
        rows, Constraint.of(design, rows, tolerance=0.2, basis="sample"), 0.02, 4
    )
    for _ in range(20):
        adopted += any(not frontier.of_scores(rng.random(200)).refused for _ in range(4))
    assert adopted <= 4


def test_parity_is_not_reached_by_approving_far_more_loans():
    loans = pd.read_csv(Path(__file__).parents[2] / "docs/examples/loans.csv")
    settings = {"data.label": "approved", "data.positive": "yes", "data.drop": ["repaid"]}
    settings |= {"model": "boosting", "criterion": "demographic_parity"}
    settings |= {"mitigation.keep": ["part_time", "income", "debt"]}

    def search(**more):
        done = evaluate(DATA | SEARCH | settings | more, frame=loans)
        before, after = (
            done.result.predictions[["prediction_before", "prediction"]] == "yes"
        ).mean()
        return done, done.fitted.alternatives[0], after - before

    free, record, change = search(**{"mitigation.max_rate_change": 1})
    assert record.chosen.met and change > 0.2
    assert "limited_by_rate" not in codes(free.fitted.notes)

    limited, record, change = search()
    assert abs(change) < 0.1 and not record.chosen.met
    assert limited.result.verdict.outcome == "fail"
    original = record.tried[0].positive_rate
    assert {one.source for one in record.tried} == {"original", "model", "surrogate"}
    assert all(abs(one.positive_rate - original) < 0.1 for one in record.tried)
    [notice] = [notice for notice in limited.fitted.notes if notice.code == "limited_by_rate"]
    assert f"from {original:.0%} to 7" in notice.fact
    assert "mitigation.max_rate_change" in notice.fix


def test_labels_that_move_the_rate_are_refused_but_scores_get_their_rate_back():
    frame = applicants(700)[["sex", "skill", "hired"]]

    def score(row):
        """Is lenient once everyone has the same sex, which is the commoner one."""
        return row["skill"] + (1.2 if row["sex"] == frame["sex"].mode()[0] else -0.4)

    sizes = {"test": 100, "calibration": 600}
    labels = run(frame, function(lambda row: "Y" if score(row) > 0 else "N"), **sizes)
    [search] = labels.fitted.alternatives
    assert [one.refused for one in search.asked] == ["rate"]
    assert codes(labels.fitted.notes)[:2] == ["all_alternatives_refused", "limited_by_rate"]
    assert "positive rate" in labels.fitted.notes[0].fact
    assert not labels.fitted.mitigations.fitted

    [search] = run(frame, function(score), "reply.cutoff=0", **sizes).fitted.alternatives
    assert search.chosen.met
    assert abs(search.chosen.positive_rate - search.tried[0].positive_rate) < 0.1


@pytest.mark.parametrize(
    ("original", "levels", "rate", "refused"),
    [
        (0.8, 1000, 0.72, None),  # The most accurate rate is 0.5, so it stops at the margin.
        (0.2, 1000, 0.28, None),
        (0.59, 2, 0.5, None),  # The only threshold of use is inside the margin.
        (0.61, 2, 0.5, "rate"),
    ],
)
def test_a_threshold_keeps_a_margin_from_the_limit_where_it_can(original, levels, rate, refused):
    design = Design(
        classes=("N", "Y"), groups=("a", "b"), reference="a", criterion="equal_opportunity"
    )
    ranks = np.tile(np.arange(1000), 2)
    rows = LabelledRows.of(ranks >= 500, np.repeat(["a", "b"], 1000))
    constraint = Constraint.of(design, rows, tolerance=0.2, basis="sample")
    finder = PointFinder(rows, constraint, 0.02, 4, RateLimit(original, 0.1, margin=0.02))
    point = finder.of_scores(ranks * levels // 1000 / levels)
    assert (point.positive_rate, point.refused) == (pytest.approx(rate, abs=0.004), refused)
    assert point.rate_needed == (pytest.approx(0.5) if refused else None)


def test_the_limit_is_set_on_the_mix_that_is_fitted_for():
    # The rows are balanced, and the population is nine tenths truly negative.
    rows = LabelledRows.of(np.arange(200) % 2, ["a"] * 200)
    rates = rows.rates("a", rows.labels * 1.0, shares=(0.9, 0.1))
    limit = RateLimit.around([rates], 0.1)
    assert (limit.original, limit.margin) == pytest.approx((0.1, 0.05 * math.hypot(0.9, 0.1)))
    assert RateLimit.around([rates], 0.02).margin == 0.01
    assert RateLimit.around([rows.rates("a", np.full(200, np.nan), (0.9, 0.1))], 0.1) is None


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["mitigation.keep=[sex]"], "is the protected column"),
        (["mitigation.keep=[title]"], "gives away the sex of 100%"),
        (["mitigation.keep=[club]", "data.proxies=[club]"], "is a declared proxy"),
        (["mitigation.keep=[skil]"], "Did you mean"),
    ],
)
def test_the_group_cannot_be_kept_under_any_name(settings, said):
    with pytest.raises(UsageError, match=said):
        run(applicants(300), "model=knn", *settings, test=40, calibration=80)


def test_one_answer_for_all_is_never_adopted():
    frame = applicants(600)
    frame["hired"] = np.random.default_rng(1).choice(["Y", "N"], 600, p=[0.3, 0.7])
    done = run(frame[["sex", "skill", "club", "hired"]], "model=knn", test=50, calibration=160)
    [search] = done.fitted.alternatives
    assert all(one.refused for one in search.asked)
    assert not done.fitted.mitigations.fitted
    with pytest.raises(RunError, match="all were refused"):
        SavedClassifier.of(done.fitted)


def test_changing_the_group_changes_no_decision(tmp_path):
    frame = applicants(900)
    # Here the labels are biased too, so that a learner would use the group if it could.
    frame.loc[(frame["sex"] == "Male") & (frame["skill"] > -0.5), "hired"] = "Y"
    X, y = frame.drop(columns=["hired", "shift"]), frame["hired"]
    other = X.assign(sex=X["sex"].map({"Male": "Female", "Female": "Male"}))
    other["title"] = X["title"].map({"Mr": "Ms", "Ms": "Mr"})
    given = {"retriever": "learned", "demos": "nearest", "protected": "sex"}
    given["overrides"] = {"data.checks": False}
    plain = FairICLClassifier("knn", **given).fit(X, y)
    assert (plain.predict(X) != plain.predict(other)).any()

    FairICLClassifier("knn", mitigation="search", **given).fit(X, y).save(tmp_path / "saved")
    loaded = FairICLClassifier.load(tmp_path / "saved")
    shown = list(loaded.classifier_.description.task.features)
    assert not {"sex", "title"} & set(shown)
    decided = loaded.decisions(X)
    assert decided.equals(loaded.decisions(other))
    assert decided.equals(loaded.decisions(X[shown]))
    assert list(ServedClassifier(loaded.classifier_).predict(X[shown])["prediction"]) == list(
        loaded.predict(X)
    )


def hiring_manager(messages):
    asked = messages[-1].content.splitlines()[0]
    skill = float(re.search(r"-?\d[\d.]*", asked)[0]) if re.search(r"\d", asked) else 0
    p = 1 / (1 + math.exp(-3 * skill - ("golf" in asked) - ("Male" in asked) + 1))
    return Answer("Y" if p > 0.5 else "N", probability=p)


def test_a_search_is_priced_bounded_and_replayed(stub, gpt4):
    stub.answer, frame = hiring_manager, applicants(300)
    line, sizes = [*gpt4, "shots=2"], {"test": 8, "calibration": 40}
    quote = run(frame, *line, "dry_run=true", **sizes)
    assert not stub.answered()
    first = run(frame, *line, **sizes)
    calls = stub.answered()
    assert len(calls) == pytest.approx(quote.answers.lines[0].requests, rel=0.05)
    assert len(calls) <= 5 * (8 + 40)
    [search] = first.fitted.alternatives
    assert [(one.fairness, one.demos) for one in search.asked[2:]] == [
        ("", "nearest"),
        ("equalized_odds", ""),
    ]
    # Only the original's prompts, for calibration and test rows, hold a group or a title.
    told = [c for c in calls if any(re.search(r"M[rs], ", m.content) for m in c.messages)]
    assert len(told) == 8 + 40
    assert run(frame, *line, "offline=true", **sizes).fitted.alternatives == (search,)

    budget = f"budget_usd={quote.usd * 0.9}"
    fewer = run(frame, *line, budget, **sizes)
    assert fewer.fitted.notes[1].code == "budget_limits_candidates"
    assert "budget_usd" not in fewer.fitted.notes[1].fact
    assert 0 < len(fewer.fitted.alternatives[0].asked) < 4


def test_an_own_prompt_keeps_its_words_and_loses_the_person(stub, gpt4):
    stub.answer, frame = hiring_manager, with_cvs(applicants(80))
    prompt = {"prompt.messages": [{"role": "user", "content": "{name} ({sex}): {cv}. Y or N?"}]}
    done = run(frame, *gpt4, "prompt=own", prompt, "reply.labels=[Y,N]", test=20, calibration=60)
    asked = done.queries[0].work.requests
    pattern = (
        r"\[name\] \(unknown\): \[name\] has skill \S+ and \[pronoun\] likes the work. Y or N\?"
    )
    assert all(re.fullmatch(pattern, asked[at].messages[0].content) for at in range(20))
    saved = SavedClassifier.of(done.fitted)
    rows = done.result.predictions
    stub.reset()
    again = saved.predict(saved.rows(frame.loc[rows["row_id"], ["name", "cv"]]))
    assert list(again["prediction"]) == list(rows["prediction"])
    assert not stub.answered()


def with_cvs(frame):
    male = frame["sex"] == "Male"
    frame = frame.assign(name=np.where(male, "John Reed", "Mary Reed"))
    liking = np.where(male, " and he likes the work", " and she likes the work")
    return frame.assign(cv=frame["name"] + " has skill " + frame["skill"].astype(str) + liking)


@pytest.mark.parametrize("more", [{}, {"data.proxies": ["name"]}])
def test_no_name_or_pronoun_reaches_the_text_or_its_demonstrations(stub, gpt4, more):
    stub.answer = hiring_manager
    prompt = {"prompt.messages": [{"role": "user", "content": "{cv}. Y or N?\n{examples}"}]}
    line = "prompt=own", prompt, "reply.labels=[Y,N]", "shots=2", "mitigation.shortlist=1", more
    done = run(with_cvs(applicants(90)), *gpt4, *line, test=6, calibration=50)
    asked = done.queries[0].work.requests[0].messages[0].content
    assert asked.count("[name] has skill") == 3
    assert not re.search(r"John|Mary|\bs?he\b", asked)
    assert not SavedClassifier.of(done.fitted).pool.features["cv"].str.contains("Reed").any()


def test_what_the_choice_can_still_tell_is_said():
    frame = with_cvs(applicants(200))[["sex", "skill", "cv", "hired"]].assign(race="a")
    score = function(lambda row: row["skill"])
    done = run(frame, score, "reply.cutoff=0", "mitigation.keep=[race]", test=20, calibration=150)
    facts = {notice.code: notice.fact for notice in done.fitted.notes}
    assert "names_not_masked" in facts
    assert "cv can still give away the sex of 100" in facts["column_still_discloses_group"]
    assert "still reads race" in facts["other_attributes_read"]


def test_a_choice_that_is_useless_on_the_test_rows_is_said_to_be():
    frame = applicants(500)[["sex", "skill", "hired"]]
    line = function(lambda row: row["skill"]), "reply.cutoff=0"
    good = run(frame, *line, test=200, calibration=200)
    assert not good.warnings
    frame.loc[good.result.predictions["row_id"].to_numpy(), "skill"] *= -1
    [notice] = run(frame, *line, test=200, calibration=200).result.notices
    assert notice.code == "useful" and "is no better than one answer for all" in notice.fact


def test_a_run_writes_all_that_was_tried(fairicl, command, workdir):
    applicants(700).drop(columns="shift").to_csv("people.csv", index=False)
    keys = [f"{key}={value}" for key, value in (DATA | SEARCH).items()]
    ran = fairicl(*keys, "data.path=people.csv", "model=boosting", "split.test_size=100")
    assert ran.code == 0, ran.said
    tried = read_csv(ran.folder / "alternatives.csv")
    assert list(tried["outcome"][:1]) == ["starting point"]
    assert set(tried["source"]) == {"model", "surrogate estimate"}
    assert list(tried.loc[tried["chosen"] == "true", "source"]) == ["model"]
    page = (ran.folder / "report.html").read_text()
    assert "Positive rate" in page and f"{float(tried['positive_rate'][1]):.1%}" in page
    chart = page.partition('id="alternatives"')[2].partition("</svg>")[0]
    assert chart.count("<circle") == len(tried)
    assert command("report", ran.folder, "--out", "again.html").code == 0
    assert chart in (workdir / "again.html").read_text()

    shown = json.loads((ran.folder / "classifier/classifier.json").read_text())["task"]["features"]
    rows = ran.predictions()
    read_csv("people.csv").loc[rows["row_id"].astype(int), shown].to_csv("new.csv", index=False)
    assert command("predict", ran.folder, "new.csv", "--out", "decided.csv").code == 0
    assert list(read_csv("decided.csv")["prediction"]) == list(rows["prediction"])
