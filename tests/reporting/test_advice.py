import math
import shlex

import numpy as np
import pytest

import fairicl
from fairicl.comparison.study import study_of
from fairicl.reporting.gate import gate_markdown
from fairicl.reporting.next_step import advice_for
from fairicl.reporting.page import run_page
from fairicl.reporting.rerun import amended
from fairicl.reporting.sweep_advice import study_advice
from fairicl.reporting.terminal import run_view
from fairicl.results.record import RunInfo, RunRecord
from fairicl.stats.looks import Look
from fairicl.stats.sample_size import NormalApproximation
from tests.made_up import result
from tests.reporting.made import FAIR, flowed, predictions, refuse, run

OPEN = dict.fromkeys("fm", (20, 5, 20, 5))


def advice(table, *, pool=True, groups=OPEN, config=None, **info):
    population = dict.fromkeys("fm", (table // 4, table // 4))
    found = result(groups, criterion="demographic_parity", population=population, shares_pool=pool)
    settings = {"model": "gpt", "shots": 8 * pool}
    known = {"command": "python -m fairicl", "requests": 100, "config": config or {}}
    return advice_for(RunRecord(RunInfo(name="", settings=settings, **known | info), found))


def audit(rates, sizes, rng=None):
    hits = np.rint(np.multiply(rates, sizes)) if rng is None else rng.binomial(sizes, rates)
    said = np.concatenate([np.arange(n) < k for n, k in zip(sizes, hits, strict=True)])
    return fairicl.audit(None, said * 1, sensitive_features=np.repeat(["f", "m"], sizes))


@pytest.mark.parametrize(
    ("table", "pool", "overrides", "words"),
    [
        (40_000, True, ("until=verdict",), "cannot be reused"),
        (40_000, False, ("until=verdict",), "are reused"),
        (1_200, True, ("split.folds=5",), "all 1,200 rows"),
        (1_200, False, ("until=verdict",), "up to 1,200 rows"),
        (120, True, (), "cannot give a verdict. If the true rates are as measured"),
    ],
)
def test_the_advice_follows_what_the_table_can_give(table, pool, overrides, words):
    found = advice(table, pool=pool)
    assert (found.overrides, bool(found.commands)) == (overrides, bool(overrides))
    assert words in found.words


def test_nothing_is_left_in_a_command_that_would_stop_it():
    config = {"offline": True, "budget_usd": 1.0, "split": {"test_size": 100, "balanced": True}}
    command = (
        "python -m fairicl ++split.test_size=100 offline=true 'data.path=a b.csv' budget_usd=1"
    )
    found = advice(1_200, config=config, command=command, worth_usd=0.5)
    assert shlex.split(found.commands[0])[3:] == [
        *("data.path=a b.csv", "split.folds=5", "split.test_size=null", "split.balanced=null"),
        *("offline=false", "budget_usd=9"),
    ]
    assert "($6.00 in all)" in found.words
    assert "larger budget" in found.words


@pytest.mark.parametrize(
    ("command", "change", "expected"),
    [
        ("fairicl audit x --criterion a --out o", "criterion=b", "x --out o --criterion=b"),
        ("python -m fairicl --config-name old", "until=verdict", "old ++until=verdict"),
    ],
)
def test_a_command_is_changed_in_its_own_grammar(command, change, expected):
    assert amended(command, [change])[0].endswith(expected)


def test_a_table_in_memory_gets_overrides_and_no_command():
    found = advice(40_000, command="python -m fairicl data.path=FILE  # the DataFrame, saved")
    assert not found.commands
    assert str(found).endswith("the overrides ['until=verdict'].")


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({"frame": refuse(predictions(FAIR), range(0, 1000, 9))}, "more rows would not give"),
        ({"rates": dict.fromkeys("fm", (0.02, 0.0))}, "nearly everyone the same answer"),
        ({"criterion": "unawareness"}, "demographic_parity counterfactual=true"),
    ],
)
def test_more_rows_are_not_advised_where_they_would_not_help(chosen, words):
    record = run(**chosen)
    assert words in flowed(run_view(record))
    assert words in run_page(record)
    assert "until=" not in run_page(record)


def test_an_undecided_gate_gets_the_command():
    def gated(**gate):
        return run(FAIR, criterion="equal_opportunity", gate={"metrics": ["fpr"], **gate})

    assert advice_for(gated(strict=False)) is None
    assert "\n    python -m fairicl fairness=" in gate_markdown([gated()])


def test_the_rows_that_an_audit_lacks_are_the_rare_groups_and_do_settle_it():
    found = audit([0.5, 0.5], [40, 4000])
    assert found.advice.words in repr(found)
    amount, _, whose = found.advice.words.partition("about ")[2].partition(
        " more people in the group "
    )
    assert whose == "f."
    rng, more = np.random.default_rng(0), int(amount.replace(",", ""))
    outcomes = [audit([0.5, 0.5], [40 + more, 4000], rng).verdict.outcome for _ in range(20)]
    assert outcomes.count("pass") >= 15
    assert audit([0.5, 0.5], [40 + more // 5, 4000]).verdict.outcome == "inconclusive"


def test_a_ratio_on_the_edge_is_promised_no_number_and_a_verdict_gets_no_advice():
    words = audit([0.4, 0.5], [500, 500]).advice.words
    assert "no number of rows is sure to give one. For an even chance" in words
    assert audit([0.1, 0.5], [500, 500]).advice is None


def test_the_chance_of_a_verdict_is_that_of_a_simulation():
    rng, figure, growth = np.random.default_rng(0), NormalApproximation(-0.1, 0.2, 1.96), 9
    truth = rng.normal(-0.1, 0.2, 50_000)
    later = (-0.1 + (growth - 1) * rng.normal(truth, 0.2 / math.sqrt(growth - 1))) / growth
    reach, edge = 1.96 * 0.2 / 3, math.log(1.25)
    seen = np.mean(abs(later) + reach < edge), np.mean(abs(later) - reach > edge)
    assert figure.chances(growth, as_measured=False) == pytest.approx(seen, abs=0.01)


@pytest.mark.parametrize(("women", "overrides"), [(150, ("split.test_size",)), (20, ())])
def test_seeds_with_a_verdict_each_and_none_pooled_are_told_what_is_next(women, overrides):
    def seed(number, rows, selected, shrink):
        counts = {"f": (selected, selected, rows - selected, rows - selected), "m": [rows // 2] * 4}
        population = dict.fromkeys("fm", (50_000, 50_000))
        look = Look(number=1, rows=4 * rows, shrink=shrink)
        found = result(counts, criterion="demographic_parity", population=population, look=look)
        info = {"swept": ("seed",), "sweep_command": "python -m fairicl -m seed=0,1"}
        settings = {"model": "gpt", "seed": number}
        return RunRecord(RunInfo(name="", settings=settings, table_rows=200_000, **info), found)

    study = study_of([seed(0, 3000, 1253, 1), seed(1, 300, women, 100)])
    assert study.seed_families[0].summary.alone == ("pass", "pass" if overrides else "fail")
    [found] = study_advice(study)
    assert tuple(one.partition("=")[0] for one in found.overrides[:1]) == overrides
    assert len(found.commands) == len(overrides)
    assert ("as a seed fails" in found.words) != bool(overrides)
