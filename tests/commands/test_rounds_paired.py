"""Twins, swaps, sweeps and `fairicl compare` under `until=verdict`."""

import json
import sys
from collections import Counter

import numpy as np
import pandas as pd

from fairicl.checks.swap.effects import SwapCause
from fairicl.comparison.changes import changes_between
from fairicl.reporting.run_folder import read_run, write_run
from fairicl.results.record import RunInfo, RunRecord
from tests.commands.in_memory import evaluate_overrides
from tests.commands.test_swaps import NAMES, SWAP

RNG = np.random.default_rng(0)
ROWS = 1500
TABLE = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "name": "Tom Reed",
        "sex": RNG.choice(["Female", "Male"], ROWS),
        "luck": RNG.random(ROWS).round(6),
    }
)
CODE = """
def selects(women):
    return lambda row: "Y" if row["luck"] < (women if row["sex"] == "Female" else 0.5) else "N"

unfair, fair = selects(0.15), selects(0.5)
"""


def evaluate(decide, *words, frame):
    """A run, with nothing written."""
    NAMES.to_csv("names.csv", index=False)
    own = "data=table", "data.positive=Y", "model=python", {"model.function": decide}
    return evaluate_overrides(*own, *words, frame=frame).result


def penalises(points, asked=None):
    def decide(row):
        if asked is not None:
            asked.append((row["name"], row["luck"]))
        return "Y" if row["luck"] < 0.5 - points * ("Okal" in row["name"]) else "N"

    return decide


def test_a_swap_does_not_pass_before_the_heavy_rows_are_drawn():
    frame = TABLE[["name", "luck"]].assign(w=np.where(TABLE["id"] == 7, 700, 1))[:500]
    words = "until=verdict", *SWAP, "data.weight=w", "split.test_size=150"
    result = evaluate(penalises(0), *words, frame=frame)
    swap = result.findings["swap"]
    assert 7 not in set(result.predictions["row_id"]) and swap.effects.estimate.interval_is_inside
    assert swap.verdict == "inconclusive" and swap.effects.is_blocked_by(SwapCause.MISSED_WEIGHT)


def test_twins_are_asked_for_the_rows_used_alone():
    asked = []

    def decide(row):
        asked.append(row["luck"])
        return "Y" if row["luck"] < 0.5 - 0.3 * (row["sex"] == "Female") else "N"

    words = "criterion=causal_discrimination", "counterfactual=true", "data.protected=sex"
    result = evaluate(decide, "until=verdict", *words, frame=TABLE[["sex", "luck"]])
    assert [result.metrics[key] for key in ("verdict", "stopped", "rows")] == [
        "fail",
        "verdict",
        100,
    ]
    assert Counter(Counter(asked).values()) == {2: 100}


def test_a_swap_goes_on_past_a_small_difference_and_a_higher_cap_buys_nothing_twice():
    asked = []
    # Copies of a row get names of their own, which must not move with the cap either.
    frame = TABLE[["name", "luck"]].assign(luck=TABLE["luck"].round(3))[:600]
    words = *SWAP, "until=verdict", "swap.tolerance=0.4", "model.version=1"

    def run(cap):
        decide = penalises(0.3, asked)
        return evaluate(decide, *words, f"split.test_size={cap}", frame=frame)

    short, long = run(100), run(600)
    assert short.findings["swap"].effects.gap.difference.detected
    assert (short.verdict.outcome, long.verdict.outcome) == ("inconclusive", "pass")
    assert (long.metrics["stopped"], len(asked)) == ("verdict", len(set(asked)))
    write_run(RunRecord(RunInfo(name="swap"), long), "run")
    assert read_run("run").result.metrics == long.metrics


def test_compare_pairs_a_swaps_rows_by_id():
    frame = TABLE[["id", "name", "luck"]][:80]
    old, new = (
        evaluate(penalises(0.3), *SWAP, "data.id=id", frame=rows) for rows in (frame, frame[:19:-1])
    )
    [swap] = changes_between(old, new).checks
    assert (swap.change.rows, swap.change.value) == (60, 0)
    assert swap.change.high < 0.1


def test_jobs_that_stop_apart_are_compared(fairicl, command, workdir, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (workdir / "selecting.py").write_text(CODE)
    TABLE[["sex", "luck"]].to_csv("people.csv", index=False)
    words = "model=python data=table data.path=people.csv data.protected=sex data.positive=Y"
    jobs = "--multirun", "model.function=selecting:unfair,selecting:fair", "until=verdict"
    sweep = fairicl(*jobs, *words.split())
    first, second = sweep.metrics(0), sweep.metrics(1)
    assert (first["verdict"], second["verdict"]) == ("fail", "pass")
    assert first["rows"] < second["rows"]
    assert pd.read_csv(sweep.folder / "summary.csv")["against_first"][1] == "better"

    def compare(old, new):
        ran = command("compare", sweep.folder / old, sweep.folder / new, "--gate")
        return ran, json.loads((workdir / "comparison" / "metrics.json").read_text())

    ran, found = compare("0", "1")
    assert (ran.code, found["verdict"], found["rows"]) == (0, "better", first["rows"])
    ran, found = compare("0", "0")
    assert (ran.code, found["verdict"]) == (3, "no detectable change")
    assert "Gate Undecided" in ran.said and f"With {first['rows']} paired rows" in ran.said
