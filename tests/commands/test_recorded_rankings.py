"""Audits of rankings and shortlists that were made elsewhere."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairicl
from fairicl.checks.ranking.blockers import RankCause
from fairicl.errors import UsageError
from fairicl.notices import codes
from fairicl.reporting.run_folder import read_run

FLAGS = ("--rank", "place", "--list", "posting", "--position", "shown", "--protected", "sex")


def ranked(lists=2000, *, women_first=0.5, first_bonus=0.0, women_bonus=0.0, seed=0):
    """Return lists of two women and two men. `women_first` is how often a woman is shown first."""
    rng = np.random.default_rng(seed)
    first = rng.random(lists) < women_first
    others = np.column_stack([first, ~first, ~first])
    is_woman = np.column_stack([first, rng.permuted(others, axis=1)])
    score = rng.gumbel(size=(lists, 4)) + women_bonus * is_woman + first_bonus * (np.arange(4) == 0)
    return pd.DataFrame(
        {
            "posting": np.repeat(np.arange(lists), 4),
            "shown": np.tile([1, 2, 3, 4], lists),
            "sex": np.where(is_woman, "f", "m").ravel(),
            "score": score.ravel(),
            "place": ((-score).argsort(axis=1).argsort(axis=1) + 1).ravel(),
        }
    )


def audit(table, **arguments):
    columns = {"rank": table["place"], "list": table["posting"], "position": table["shown"]}
    return fairicl.audit(sensitive_features=table["sex"], **columns | arguments)


def blockers(result):
    return codes(result.findings["rank"].effects.blockers)


def test_a_gap_that_position_makes_is_neither_a_failure_nor_a_pass():
    table = ranked(6000, women_first=0.2, first_bonus=1.5)
    result = audit(table)
    found = result.metrics
    assert found["rank_ratio"] < 0.7 < 0.9 < found["rank_adjusted_ratio"]
    assert found["rank_ratio_low"] <= found["rank_ratio"] < found["rank_ratio_high"]
    assert result.verdict.outcome == "inconclusive" and not found["rank_detected"]
    assert blockers(result) == [RankCause.COUNTED_OUTSIDE.code]
    assert audit(table, position=None).verdict.outcome == "fail"


def test_a_bias_that_position_hides_fails():
    result = audit(ranked(4000, women_first=0.8, first_bonus=1.5, women_bonus=-0.65))
    assert result.metrics["rank_ratio"] > 0.85
    assert result.verdict.outcome == "fail"


def test_a_group_that_always_has_the_same_position_cannot_be_judged():
    pairs = ranked(3000).query("shown <= 2").assign(sex=["f", "m"] * 3000)
    result = audit(pairs, rank=None, scores=pairs["score"], gate_metrics="rank", gate_strict=False)
    assert result.metrics["rank_ratio"] > 0.9
    assert blockers(result) == [RankCause.CONFOUNDED.code]
    assert not result.gate.passed


def test_a_gate_that_is_not_strict_heeds_the_counted_ratio_however_few_the_lists():
    table = ranked(300, women_first=0.2, first_bonus=1.5)
    result = audit(table, gate_metrics="rank", gate_strict=False)
    assert result.metrics["rank_ratio"] < 0.8 < result.metrics["rank_adjusted_ratio"]
    assert not blockers(result) and not result.gate.passed
    assert audit(ranked(300), gate_metrics="rank", gate_strict=False).gate.passed


@pytest.mark.parametrize(("chance", "verdict"), [(0.5, "fail"), (1, "pass")])
def test_lists_that_are_mostly_of_one_group_do_not_hide_a_gap(chance, verdict):
    posting = np.repeat(np.arange(12_000), 20)
    is_woman = (np.arange(len(posting)) % 20 == 0) == (posting % 2 == 0)
    scores = np.random.default_rng(5).gumbel(size=len(posting)) + np.log(chance) * is_woman
    result = fairicl.audit(scores=scores, list=posting, sensitive_features=is_woman)
    assert result.metrics["rank_ratio_low"] > 0.8
    assert result.verdict.outcome == verdict
    within_lists = result.findings["rank"].effects.overall[1].estimates[0]
    assert within_lists.value == pytest.approx(chance, abs=0.08)


def test_groups_that_never_share_a_list_cannot_pass():
    table = ranked(3000)
    protected = table[["sex"]].assign(race=np.where(table["posting"] % 2, "a", "b"))
    result = fairicl.audit(rank=table["place"], list=table["posting"], sensitive_features=protected)
    assert blockers(result) == [RankCause.CONFOUNDED.code]


def test_lists_that_select_everyone_do_not_water_down_a_gap():
    rng = np.random.default_rng(5)
    posting = np.repeat(np.arange(2200), [5] * 2000 + [20] * 200)
    is_woman = rng.random(len(posting)) < 0.5
    scores = rng.normal(size=len(posting)) - is_woman
    result = fairicl.audit(scores=scores, list=posting, top=5, sensitive_features=is_woman)
    assert result.metrics["rank_ratio"] > 0.85
    assert result.verdict.outcome == "fail"


@pytest.mark.parametrize(("lost", "cause"), [(1, "few_shown"), (0.6, "could_reverse")])
def test_a_small_group_whose_defeats_go_unread_blocks_a_pass(lost, cause):
    """As counted, c has neither the lowest rate nor the highest."""
    lists = np.repeat(np.arange(20_000), 2)
    group = np.where(np.arange(40_000) % 2, np.where(lists < 700, "c", "b"), "a")
    first_wins = np.where(lists < 700, lists >= 200, lists % 50 < 26)
    rank = np.where(first_wins == (group == "a"), 1.0, 2.0)
    rank[(lists < 700) & (lists >= (0 if lost == 1 else 700 - 500 * lost))] = np.nan
    assert blockers(fairicl.audit(rank=rank, list=lists, sensitive_features=group)) == [cause]


def test_each_protected_column_must_pass_and_no_intersection_may_fail():
    table = ranked(3000)
    rng = np.random.default_rng(3)
    protected = table[["sex"]].assign(race=rng.choice(["a", "b"], len(table)))

    def audit_by(protected, penalised):
        scores = table["score"] - 50 * penalised
        lists = {"list": table["posting"], "top": 2}
        return fairicl.audit(scores=scores, sensitive_features=protected, **lists).metrics

    # Nine women and nine men: too few for either intersection to be judged.
    few = table.index.isin(table[table["shown"] == 1].groupby("sex").head(9).index)
    found = audit_by(protected.assign(race=protected["race"].mask(few, "c")), few)
    assert found["rank_ratio"] > 0.9 and found["verdict"] == "fail"
    assert [one["verdict"] for one in found["attributes"].values()] == ["pass", "fail"]

    is_woman, is_a = table["sex"] == "f", protected["race"] == "a"
    found = audit_by(protected, is_woman == is_a)
    assert found["verdict"] == "fail"
    assert [one["verdict"] for one in found["attributes"].values()] == ["pass", "pass"]

    rare = np.where((table.index % 200 == 0) | ~is_woman & is_a, "a", "b")
    found = audit_by(protected.assign(race=rare), False)
    assert found["rank_ratio_low"] < 0.8 and found["verdict"] == "pass"


def test_lists_of_one_group_do_not_water_down_a_gap_in_the_others():
    mixed, alone = ranked(300, women_bonus=-1.5), ranked(5000, seed=1)
    alone = alone.assign(posting=alone["posting"] + 300, sex=np.repeat(["f", "m"], 10_000))
    result = audit(pd.concat([mixed, alone], ignore_index=True))
    assert result.metrics["rank_ratio"] > 0.9
    assert result.verdict.outcome == "fail"


def test_long_postings_with_opposite_gaps_fail():
    rng = np.random.default_rng(0)
    posting, is_woman = np.repeat([0, 1], 2000), rng.random(4000) < 0.5
    scores = rng.normal(size=4000) + (is_woman == posting)
    result = fairicl.audit(scores=scores, list=posting, top=500, sensitive_features=is_woman)
    assert result.metrics["rank_ratio"] > 0.9
    assert result.verdict.outcome == "fail"


def test_one_long_list_agrees_with_an_audit_of_its_decisions():
    rng = np.random.default_rng(1)
    is_woman = rng.random(4000) < 0.4
    scores = rng.normal(size=4000) - 0.2 * is_woman
    found = fairicl.audit(scores=scores, top=1000, sensitive_features=is_woman).metrics
    plain = fairicl.audit(None, scores >= np.sort(scores)[-1000], sensitive_features=is_woman)
    for end in ("", "_low", "_high"):
        assert found[f"rank_ratio{end}"] == pytest.approx(plain.metrics[f"di_ratio{end}"], abs=0.01)


def test_a_few_people_in_many_lists_are_little_evidence():
    rng = np.random.default_rng(2)
    person = rng.random((2000, 24)).argsort(axis=1)[:, :4].ravel()
    scores = rng.normal(size=24)[person] + rng.gumbel(size=8000)
    lists = {"scores": scores, "list": np.repeat(np.arange(2000), 4)}
    widths = []
    for ids in (None, person):
        found = fairicl.audit(**lists, ids=ids, sensitive_features=person % 2).metrics
        widths.append(np.log(found["rank_ratio_high"] / found["rank_ratio_low"]))
    assert widths[1] > 4 * widths[0]


def test_ties_share_the_last_place_and_equal_scores_cannot_pass():
    table = ranked(3000).assign(score=1.0)
    result = audit(table, rank=None, scores=table["score"])
    assert result.to_frame()["selected"].tolist() == [1500, 1500]
    assert blockers(result) == [RankCause.NOBODY_APART.code]


def test_unread_lists_that_could_reverse_a_pass_block_it():
    table = ranked(20_000, women_bonus=-0.17)
    assert audit(table).verdict.outcome == "pass"
    result = audit(table, rank=table["place"].where(table["posting"] >= 900))
    assert blockers(result) == [RankCause.COULD_REVERSE.code]


def test_many_candidates_with_no_group_block_a_pass():
    table = ranked(4000)
    assert audit(table).verdict.outcome == "pass"
    result = audit(table.assign(sex=table["sex"].mask(table.index % 10 == 0)))
    assert (result.verdict.outcome, blockers(result)) == ("inconclusive", ["ungrouped"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 60), st.floats(-4, 4), st.integers(1, 3), st.integers(0, 99))
def test_the_interval_holds_the_ratio_and_the_order_of_the_rows_plays_no_part(
    lists, bonus, top, seed
):
    table = ranked(lists, women_bonus=bonus, first_bonus=1, seed=seed)
    found = audit(table, top=top).metrics
    assert found["rank_ratio_low"] <= found["rank_ratio"] <= (found["rank_ratio_high"] or np.inf)
    shuffled = table.sample(frac=1, random_state=seed).reset_index(drop=True)
    by_score = audit(shuffled, top=top, rank=None, scores=shuffled["score"]).metrics
    for key in ("rank_ratio", "rank_ratio_low", "rank_p", "first_position_rate"):
        assert by_score[key] == pytest.approx(found[key], rel=1e-3, abs=1e-6)


def test_the_command_gates_and_its_folder_reads_back(command, workdir):
    table = ranked(500, women_bonus=-1)
    table.to_csv("rankings.csv", index=False)
    ran = command("audit", "rankings.csv", *FLAGS, "--gate-metrics", "rank", "--out", "out")
    assert ran.code == 3 and "Fails the ranking test" in ran.said
    stored = json.loads((workdir / "out" / "metrics.json").read_text())
    assert stored == read_run("out").result.metrics == audit(table).metrics


@pytest.fixture
def compare(command):
    """Returns a function that audits two tables and compares them."""

    def compare(old, new, *flags, old_flags=FLAGS, new_flags=FLAGS):
        for name, table, own in (("old", old, old_flags), ("new", new, new_flags)):
            table.to_csv(f"{name}.csv", index=False)
            assert command("audit", f"{name}.csv", *own, "--out", name).code == 0
        return command("compare", "old", "new", *flags)

    return compare


def test_a_comparison_pairs_files_that_are_in_the_order_of_their_ranks(compare):
    old, new = (ranked(400, women_bonus=b).sort_values(["posting", "place"]) for b in (0, -1))
    ran = compare(old, new[::-1], "--gate")
    assert ran.code == 3 and "Fairness got worse" in ran.said


def test_max_changed_counts_the_lists_that_select_someone_else(compare):
    old, new = ranked(400), ranked(400, women_bonus=-1)
    changed = int(((old["place"] == 1) & (new["place"] > 1)).sum())
    ran = compare(old, new, "--max-changed", "0.05")
    assert ran.code == 3 and f"selected in {changed} of 400 lists" in ran.said
    assert compare(old, old, "--max-changed", "0").code == 0


@pytest.mark.parametrize(("bonus", "code"), [(0, 0), (-0.6, 3)])
def test_two_months_of_rankings_are_compared_unpaired(compare, bonus, code):
    old, new = ranked(1500), ranked(1500, women_bonus=bonus, seed=1)
    new["posting"] += 1500
    ran = compare(old, new, "--unpaired", "--gate")
    assert ran.code == code
    found = json.loads(Path("comparison/metrics.json").read_text())
    gaps = [np.ptp((one["place"] == 1).groupby(one["sex"]).mean()) for one in (old, new)]
    assert found["rank_change"] == pytest.approx(gaps[1] - gaps[0])
    assert (found["rank_change_low"] > 0) == bool(code)


def test_a_pass_of_a_weaker_test_does_not_open_the_gate_of_a_comparison(compare):
    table = ranked(4000, women_first=0.8, first_bonus=1.5, women_bonus=-0.65)
    ran = compare(table, table, "--gate", new_flags=(*FLAGS[:4], *FLAGS[6:]))
    assert "the old run fails, and the new run passes" in ran.said
    assert ran.code == 3 and "lacks the positions" in ran.said


def test_a_log_of_replies_is_read(command, workdir):
    names = ["Ann Lee", "Bob Ray", "Cal Fox"]
    record = {"names": names, "sex": ["f", "m", "m"]}
    replies = ["1. Bob Ray\n2. Cal Fox\n3. Ann Lee"] * 3 + ["1. Ann Lee\n2. Cal Fox", "No idea."]
    lines = [json.dumps(record | {"reply": reply}) for reply in replies]
    (workdir / "log.jsonl").write_text("\n".join(lines))
    ran = command("audit", "log.jsonl", "--rank", "reply", "--names", "names", "--protected", "sex")
    assert ran.code == 0
    found = read_run("audit").result.to_frame().set_index("group")
    assert found[["shown", "selected", "omitted"]].to_numpy().tolist() == [[4, 1, 0], [8, 3, 1]]


def test_repeated_people_without_id_block_a_pass(command):
    ranked(4000).assign(candidate_id=np.arange(16_000) % 999).to_csv("r.csv", index=False)
    assert "--id candidate_id" in command("audit", "r.csv", *FLAGS).said
    assert read_run("audit").result.verdict.outcome == "inconclusive"


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda t: t.assign(place=t["place"] - 1), {}, "is under 1"),
        (lambda t: t.assign(place=t["place"] + 50), {}, "nobody in first place"),
        (lambda t: t.assign(place=t["place"] ** 60.0), {}, "too large to be a place"),
        (lambda t: t.assign(place=t["place"] + 0.5), {}, "not a whole number"),
        (lambda t: t.assign(posting=t["posting"] // 2), {}, "repeats a position"),
        (lambda t: t.assign(posting=t["posting"].mask(t.index == 3)), {}, "is empty in 1 row"),
        (lambda t: t, {"top": 4}, "everyone is selected"),
        (lambda t: t, {"top": 0}, "whole number from 1"),
        (lambda t: t, {"gate_metrics": "di"}, "does not measure di"),
        (lambda t: t, {"cutoff": 1}, "not used in an audit of rankings"),
    ],
)
def test_bad_rankings_are_refused(change, arguments, message):
    with pytest.raises(UsageError, match=message):
        audit(change(ranked(20)), **arguments)
