"""Rounds, allocation and weighting back. `python -m benchmarks.stopping` has the error rates."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import stopping as benchmark
from fairicl.notices import codes
from fairicl.reporting.run_facts import counts_sheet
from fairicl.results.assessment import assess
from fairicl.results.gate import GateSpec, apply_gate
from fairicl.results.stopping import SequentialDesign, unsettled
from fairicl.stats.design import Design
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look
from fairicl.stats.reasons import HealthCause
from tests.made_up import (
    ADULT,
    frame,
    judged,
    ratios_of,
    result,
)

EQUAL = {"m": (50_000, 50_000), "f": (50_000, 50_000)}
WORDS = np.array(["no", "yes"])


def look(rows, **kind):
    return Look.at(1, rows, 100, **{"by_label": True} | kind)


def design_for(population, criterion="demographic_parity", **options):
    design = Design(
        classes=("no", "yes"),
        groups=tuple(population),
        reference="m",
        criterion=criterion,
        population=population,
    )
    return SequentialDesign(design, np.array(list(population.values())), **options)


def after(sequential, counts):
    """The result of these counts, and the rows that the next round takes from each cell."""
    table = frame(**counts)
    found = assess(table, sequential.design.model_copy(update={"look": look(len(table))}))
    draw = sequential.next_round(found)
    return found, draw and np.bincount(draw.order, minlength=2 * len(counts)).reshape(-1, 2)


def run(sequential, rows_of, cap=5000):
    """The result at every look. `rows_of` gives the first rows of each cell."""
    found, asked = [], np.zeros_like(sequential.available)
    while asked.sum() < cap and (draw := sequential.next_round(found[-1] if found else None)):
        order = draw.order[: cap - asked.sum()]
        asked = asked + np.bincount(order, minlength=asked.size).reshape(-1, 2)
        design = sequential.design.model_copy(update={"look": draw.look(len(order))})
        found.append(assess(rows_of(asked), design))
    return found


def steady(sequential, rates, labelled=1.0):
    """A classifier whose answers keep as near to each cell's rate as whole rows can."""

    def rows_of(asked):
        cell = np.repeat(np.arange(asked.size), asked.ravel())
        place = np.concatenate([np.arange(rows) for rows in asked.ravel()])
        rate = np.ravel(rates)[cell]
        yes = np.floor((place + 1) * rate + 0.5) > np.floor(place * rate + 0.5)
        label = WORDS[cell % 2 if sequential.by_label else place // 2 % 2]
        return pd.DataFrame(
            {
                "row_id": cell * 10**6 + place,
                "group": np.array(sequential.design.groups)[cell // 2],
                "label": np.where(place % 100 < 100 * labelled, label, ""),
                "prediction": WORDS[yes.astype(int)],
                "status": "ok",
            }
        )

    return rows_of


def test_a_look_widens_every_interval_and_withholds_a_narrow_pass():
    counts = {"f": (120, 30, 120, 30), "m": (120, 30, 120, 30)}
    fixed = result(counts, criterion="demographic_parity")
    early = result(counts, criterion="demographic_parity", look=look(600))
    assert (fixed.verdict.outcome, early.verdict.outcome) == ("pass", "inconclusive")
    for key in ("di_ratio", "fpr_ratio", "impact_ratio", "tpr_difference", "accuracy"):
        below = [run.metrics[key] - run.metrics[f"{key}_low"] for run in (fixed, early)]
        assert 1.3 < below[1] / below[0] < 1.65, key


def test_every_figure_is_that_of_the_population_whatever_the_strata_drawn():
    def scored(**counts):
        table = frame(**counts)
        return table.assign(score=table["prediction"].eq("yes") + table["group"].eq("m") / 4)

    whole = judged(scored(f=(60, 90, 810, 40, 100), m=(800, 400, 1600, 200)))
    population = {"f": (1000, 100), "m": (2000, 1000)}
    rows = scored(f=(60, 18, 162, 40, 20), m=(160, 10, 40, 40))
    drawn = judged(rows, population=population, look=look(len(rows)))
    for key in ("accuracy", "f1", "auc", "population_accuracy", "invalid_rate"):
        assert drawn.metrics[key] == pytest.approx(whole.metrics[key], abs=0.002), key
    for metric in ("di", "tpr", "fpr", "ppv", "for", "accuracy", "treatment", "impact"):
        expected = pytest.approx(whole.metrics[f"population_{metric}_ratio"])
        assert drawn.metrics[f"{metric}_ratio"] == expected
        assert drawn.metrics[f"population_{metric}_ratio"] == expected
    assert Design.model_validate_json(drawn.design.model_dump_json()) == drawn.design
    assert ratios_of(drawn).bases_to_show("di") == ("population",)
    assert [row[2].aside for row in counts_sheet(drawn).rows] == ["", ""]


def test_sampling_weights_and_partial_labels_are_weighted_back_by_group():
    rows = frame(f=(40, 0, 0, 60), m=(90, 0, 0, 10))
    rows["weight"] = np.where(rows["prediction"].eq("yes") & rows["group"].eq("f"), 3.0, 1.0)
    rows = pd.concat([rows, rows.assign(label="", row_id=rows["row_id"] + 200)], ignore_index=True)
    found = judged(
        rows,
        population={"f": (900, 100), "m": (900, 100)},
        population_weight={"f": (500, 500), "m": (8000, 1000)},
        look=look(400, by_label=False),
    )
    assert found.metrics["di_ratio"] == pytest.approx(2 / 3 / 0.9)
    assert found.metrics["accuracy"] == pytest.approx(0.1 * 2 / 3 + 0.9 * 0.9)


def test_accuracy_is_no_surer_than_the_thin_cell_that_holds_the_errors():
    counts = {"f": (25, 0, 1000, 25), "m": (1000, 0, 1000, 0)}
    figures = result(counts, population=EQUAL, look=look(3000)).metrics
    half = z_score(look(3000).shrink) * 0.25 * math.sqrt(0.25 / 50)
    assert figures["accuracy_high"] - figures["accuracy_low"] == pytest.approx(2 * half, rel=0.1)


def test_equal_error_rates_do_not_pass_for_parity_on_a_sample_that_looks_balanced():
    counts = {"f": (900, 100, 900, 100), "m": (900, 100, 900, 100)}
    found = result(counts, population=ADULT, criterion="demographic_parity", look=look(4000))
    assert (found.verdict.outcome, ratios_of(found).outcome("sample")) == ("fail", "fail")


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        # Either would pass a fixed test set, and is what a bad run shows at one look in a few.
        ({"f": (500, 500, 500, 500, 45, 45), "m": (500, 500, 500, 500)}, HealthCause.MAY_LACK),
        ({"f": (95, 93, 7, 5), "m": (95, 93, 7, 5)}, HealthCause.MAY_BE_DEGENERATE),
    ],
)
def test_a_health_check_that_may_have_been_cleared_by_chance_holds_back_a_pass(counts, cause):
    found, more = after(design_for(EQUAL), {"m": counts["m"], "f": counts["f"]})
    assert found.verdict.outcome == "inconclusive"
    assert codes(ratios_of(found).grounds[0].reasons) == [cause.code]
    assert more[1].all()
    last = found.design.model_copy(update={"look": look(len(found.predictions), last=True)})
    assert assess(found.predictions, last).verdict.outcome == "pass"


def test_degeneracy_is_judged_on_the_population():
    # A tenth of the rows drawn get yes, but only 1% of the table would.
    counts = {"f": (100, 0, 300, 600), "m": (100, 0, 300, 600)}
    population = {"f": (93_000, 7000), "m": (93_000, 7000)}
    assert not result(counts).degenerate
    assert result(counts, population=population, look=look(2000)).degenerate


def test_a_group_that_is_small_only_so_far_is_not_left_out():
    counts = {"m": (500, 500, 500, 500), "f": (500, 500, 500, 500), "x": (0, 0, 3, 3)}
    found, more = after(design_for(EQUAL | {"x": (300, 300)}), counts)
    assert (found.verdict.outcome, found.health.tiny) == ("inconclusive", ())
    assert more[2].sum() > more[:2].sum()
    found, more = after(design_for(EQUAL | {"x": (3, 3)}), counts)
    assert (found.verdict.outcome, found.health.tiny, more) == ("pass", ("x",), None)


def test_the_interval_of_a_share_of_a_few_rows_stays_between_0_and_1():
    found, _ = after(design_for(EQUAL), {"m": (1, 0, 0, 0), "f": (0, 1, 0, 1)})
    assert 0 <= found.metrics["accuracy_low"] < found.metrics["accuracy_high"] <= 1


def test_a_tiny_cap_does_not_turn_a_gate_green():
    found, _ = after(design_for(EQUAL), {"m": (1, 1, 1, 1), "f": (1, 1, 1, 1)})
    gate = apply_gate(found, GateSpec(metrics="di", strict=False))
    assert [one.name for one in gate.checks if not one.passed] == ["judged"]


@pytest.mark.parametrize(("mean", "verdict"), [(2, "pass"), (2.5, "inconclusive")])
def test_a_pass_waits_for_the_heavy_rows_of_the_table(mean, verdict):
    sequential = design_for(EQUAL)
    weights = {"m": (1e5, 1e5), "f": (1e5, 50_000 * mean)}
    design = sequential.design.model_copy(update={"population_weight": weights, "look": look(4000)})
    rows = frame(m=(500, 500, 500, 500), f=(500, 500, 500, 500))
    found = assess(rows.assign(weight=np.resize([1, 3], len(rows))), design)
    assert found.verdict.outcome == verdict
    green = apply_gate(found, GateSpec(metrics="di")).passed
    assert green == (sequential.next_round(found) is None) == (verdict == "pass")
    fixed = assess(found.predictions, design.model_copy(update={"look": None}))
    assert (fixed.verdict.outcome, apply_gate(fixed, GateSpec(metrics="di")).passed) == (
        verdict,
        green,
    )


def test_unfairness_to_one_percent_is_found_in_a_few_hundred_rows():
    sequential = design_for(EQUAL | {"x": (1000, 1000)})
    *_, last = run(sequential, steady(sequential, [(0.2, 0.8), (0.2, 0.8), (0.1, 0.4)]))
    assert (last.verdict.outcome, ratios_of(last).grounds[0].group) == ("fail", "x")
    assert last.metrics["rows"] <= 500


def test_rows_go_where_the_criterion_needs_them():
    def first(criterion, **options):
        population = {"m": (76_000, 19_000), "f": (4000, 1000)}
        order = design_for(population, criterion, **options).next_round().order
        return np.bincount(order, minlength=4)

    assert first("demographic_parity") == pytest.approx([40, 10, 40, 10], abs=1)
    assert first("demographic_parity", by_label=False) == pytest.approx([50, 0, 50, 0], abs=1)
    assert first("equal_opportunity") == pytest.approx([7, 43, 7, 43], abs=1)
    assert first("unawareness") == pytest.approx([76, 19, 4, 1], abs=1)
    gated = first("equal_opportunity", gate=GateSpec(metrics="fpr"))
    assert gated == pytest.approx([25] * 4, abs=1)


def test_the_rarer_rate_gets_rows_in_neymans_proportion():
    _, more = after(design_for(EQUAL), {"m": (50, 50, 50, 50), "f": (35, 35, 65, 65)})
    rows = 200 + more.sum(axis=1)
    assert rows[1] / rows[0] == pytest.approx(math.sqrt(0.65 / 0.35), abs=0.03)


def test_a_settled_group_gets_no_rows_until_a_pair_of_it_reopens():
    sequential = design_for(EQUAL | {"x": EQUAL["m"]})
    counts = {"m": (1120, 1120, 880, 880), "f": (1000, 1000, 1000, 1000)}
    _, more = after(sequential, counts | {"x": (920, 920, 1080, 1080)})
    assert (more[1].sum(), more.sum()) == (0, 500)
    _, more = after(sequential, counts | {"x": (1220, 1220, 780, 780)})
    assert more[1].all()


def test_a_higher_cap_repeats_every_look_and_row_of_a_lower_one():
    sequential = design_for(EQUAL)
    short, long = (
        run(sequential, steady(sequential, [(0.2, 0.8), (0.1, 0.7)]), cap) for cap in (170, 200)
    )
    assert [r.metrics for r in short[:-1]] == [r.metrics for r in long[:-1]]
    assert set(short[-1].predictions["row_id"]) < set(long[-1].predictions["row_id"])
    assert short[-1].design.look.shrink > 3 * long[-1].design.look.shrink


def test_a_small_table_is_used_up_and_its_last_look_spends_what_is_left():
    sequential = design_for({"m": (100, 100), "f": (35, 35), "x": (1, 1)}, batch=True)
    *_, last = run(sequential, steady(sequential, [(0.4, 0.6), (0.3, 0.5), (0, 1)]))
    assert (last.metrics["rows"], last.verdict.outcome) == (272, "inconclusive")
    assert last.design.look.last
    assert 1 < last.design.look.shrink < 2


def test_a_large_group_is_not_drawn_for_ever_once_the_small_one_has_run_out():
    sequential = design_for({"m": (50_000, 50_000), "f": (20, 20)}, batch=True)
    *_, last = run(sequential, steady(sequential, [(0.5, 0.5), (0.4, 0.4)]))
    assert last.design.look.last
    assert last.counts["f"].rows == 40
    assert last.metrics["rows"] <= 500


@pytest.mark.parametrize("rate", [0, 1])
def test_one_answer_for_all_ends_without_a_pass_and_short_of_the_cap(rate):
    sequential = design_for(EQUAL, batch=True)
    *_, last = run(sequential, steady(sequential, [rate] * 4))
    assert (last.verdict.outcome, last.metrics["rows"]) == ("inconclusive", 1500)


@pytest.mark.parametrize("labelled", [0, 0.5])
def test_groups_are_the_strata_unless_every_row_has_a_label(labelled):
    population = {"m": (95_000, 0), "f": (5000, 0)}
    sequential = design_for(population, "generic", by_label=False, batch=True)
    *_, last = run(sequential, steady(sequential, [(0.6, 0), (0.2, 0)], labelled))
    assert last.verdict.outcome == "fail"
    assert last.counts["f"].rows == pytest.approx(250, abs=1)


def test_a_persons_repeated_rows_do_not_bring_a_pass_sooner():
    sequential = design_for(EQUAL, batch=True)
    rows_of = steady(sequential, [(0.2, 0.8)] * 2)

    def thrice(asked):
        people = rows_of(-(-asked // 3)).assign(person=lambda rows: rows["row_id"])
        rows = people.loc[people.index.repeat(3)].reset_index(drop=True)
        cell = rows["person"] // 10**6
        rows = rows[cell.groupby(cell).cumcount() < asked.ravel()[cell]]
        return rows.assign(row_id=range(len(rows)))

    ends = [run(sequential, rows)[-1].metrics for rows in (rows_of, thrice)]
    assert [(end["verdict"], end["rows"]) for end in ends] == [("pass", 500), ("pass", 1500)]


def test_an_adverse_labels_impact_ratio_draws_for_the_favourable_rate():
    sequential = design_for(EQUAL, gate=GateSpec(metrics="impact"))
    sequential = replace(sequential, design=sequential.design.model_copy(update={"adverse": True}))
    found, more = after(sequential, {"m": (950, 850, 150, 50), "f": (950, 850, 150, 50)})
    assert (found.verdict.outcome, unsettled(found, sequential.gate)) == ("pass", ("impact",))
    assert more[:, 0].sum() > 4 * more[:, 1].sum()


def test_many_tiny_groups_get_their_share_of_rows_and_of_weight():
    population = {"m": (450, 450)} | {f"t{at}": (1, 0) for at in range(300)} | {"f": (900, 900)}
    sequential = design_for(population, "unawareness")
    asked = np.bincount(sequential.next_round().order, minlength=604).reshape(-1, 2)
    assert asked[1:-1].sum() == pytest.approx(10, abs=2)
    rows = steady(sequential, [(0, 1)] + [(1, 1)] * 300 + [(0, 1)])(asked)
    found = assess(rows, sequential.design.model_copy(update={"look": look(100)}))
    assert found.metrics["accuracy"] == pytest.approx(0.9)


def test_a_gate_keeps_a_run_open_until_one_check_fails_or_all_pass():
    counts = {"f": (800, 100, 900, 200), "m": (800, 100, 900, 200)}
    found = result(counts, population=EQUAL, criterion="demographic_parity", look=look(4000))
    assert unsettled(found) == ()
    assert unsettled(found, awaited=["flip_rate"]) == ("flip_rate",)
    assert unsettled(found, GateSpec(metrics=("tpr", "fpr"), min_accuracy=0.8)) == ("fpr",)
    assert unsettled(found, GateSpec(min_accuracy=0.845)) == ("min_accuracy",)
    assert unsettled(found, GateSpec(metrics="fpr", min_accuracy=0.9)) == ()


@pytest.mark.parametrize(
    "case",
    [
        benchmark.UNFAIR,
        benchmark.Case("weights", (0.6, 0.3), weighted=True),
        benchmark.Case("by label", ((0.1, 0.9), (0.1, 0.9)), positives=(0.5, 0.5)),
        benchmark.Case("three groups", (0.6, 0.6, 0.3)),
    ],
    ids=lambda case: case.name,
)
def test_the_benchmark_stops_where_assess_does(case):
    table = benchmark.Table(case, np.random.default_rng(3))

    def rows_of(asked):
        coded = table.rows(asked)
        columns = {
            "row_id": np.arange(asked.sum()),
            "group": np.array(table.design.groups)[coded.group],
            "label": np.where(coded.has_label, WORDS[coded.label], ""),
            "prediction": WORDS[coded.prediction],
            "weight": 1 if coded.weight is None else coded.weight,
        }
        return pd.DataFrame(columns).assign(status="ok")

    *earlier, last = run(table.sequential(batch=False), rows_of)
    ratio, rows = benchmark.attempt(table, batch=False)
    own = ratios_of(last).widest("di") if len(case.rates) > 2 else ratios_of(last).worst("di")
    assert earlier
    assert (rows, ratio.verdict) == (last.metrics["rows"], last.verdict.outcome)
    assert (ratio.low, ratio.high) == pytest.approx((own.low, own.high))
