"""With `until=verdict`, a swap that runs out of rows draws further names. The data is made up."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import fairicl as api
from fairicl.reporting.run_folder import read_run
from fairicl.stats.passes import PassSchedule
from tests.commands.test_rounds_paired import evaluate
from tests.commands.test_swaps import NAMES, SWAP

ROWS = 125
TABLE = pd.DataFrame({"name": "Tom Reed", "luck": np.linspace(0, 1, ROWS).round(6)})
WORDS = [*SWAP, "swap.tolerance=0.12"]


def noisy(penalty=0.0, asked=None):
    def decide(row):
        if asked is not None:
            asked.append((row["name"], row["luck"]))
        noise = random.Random(f"{row['name']} {row['luck']}").gauss(0, 0.4)
        return "Y" if row["luck"] + noise > 0.5 + penalty * ("Okal" in row["name"]) else "N"

    return decide


def test_the_passes_follow_the_schedule_of_looks_and_end_with_the_names():
    schedule, passes = PassSchedule(first_look=100, most_passes=12), [1]
    while passes[-1] < 12:
        passes.append(schedule.next_passes(300, passes[-1]))
    assert passes == [1, 2, 3, 4, 5, 6, 8, 10, 12]
    assert [schedule.passes_within(300, cap) for cap in (300, 599, 2399, 10**6)] == [1, 1, 6, 12]


@pytest.mark.parametrize(("penalty", "verdict"), [(0, "pass"), (0.3, "fail")])
def test_further_names_settle_a_noisy_model_on_a_short_table(penalty, verdict):
    asked = []
    result = evaluate(noisy(penalty, asked), *WORDS, "until=verdict", frame=TABLE)
    assert (result.verdict.outcome, result.metrics["stopped"]) == (verdict, "verdict")
    passes = result.stopping.rounds[-1].passes
    assert passes > 1
    assert result.metrics["rows"] == result.metrics["swap_rows"] == ROWS
    assert len(asked) == len(set(asked)) == ROWS * (2 * passes + 1)


def test_the_cap_counts_a_row_once_for_each_pass():
    result = evaluate(noisy(), *WORDS, "until=verdict", "split.test_size=249", frame=TABLE)
    assert (result.verdict.outcome, result.metrics["stopped"]) == ("inconclusive", "rows")
    assert (result.stopping.rounds[-1].passes, result.stopping.passes_left) == (1, True)


def test_no_further_name_is_asked_where_the_people_are_too_few_for_any_verdict():
    asked = []
    result = evaluate(noisy(0, asked), *WORDS, "until=verdict", frame=TABLE[::5])
    assert (result.verdict.outcome, result.stopping.passes_left) == ("inconclusive", False)
    assert set(Counter(luck for _, luck in asked).values()) == {4}


def test_the_advice_draws_further_names_and_the_folder_gives_the_same_result(workdir):
    NAMES.to_csv("names.csv", index=False)
    TABLE.to_csv("people.csv", index=False)
    words = ["data=table", "data.path=people.csv", "data.positive=Y", "model=python", *WORDS]
    model = {"model.function": noisy()}
    fixed = api.run([*words, model, "gate.metrics=[swap]"])
    assert (fixed.gate.outcome, fixed.advice.overrides) == ("undecided", ("until=verdict",))
    assert "up to 8 times" in fixed.advice.words  # Each group has eight names.
    settled = api.run([*words, model, "until=verdict", "gate.metrics=[swap]", "hydra.run.dir=out"])
    assert settled.gate.passed
    assert read_run("out").result.metrics == settled.metrics
    assert "rows times passes" in (workdir / "out" / "report.html").read_text()


def test_further_names_end_early_where_a_few_people_differ_too_much_for_a_verdict():
    def decide(row):
        """A third of the people are always turned down under one group's names."""
        noise = random.Random(f"{row['name']} {row['luck']}").gauss(0, 0.05)
        return "Y" if row["luck"] + noise > 0.3 + 0.33 * ("Okal" in row["name"]) else "N"

    result = evaluate(decide, *WORDS, "until=verdict", frame=TABLE[::4])
    effects = result.findings["swap"].effects
    assert effects.control_flip_rate > 0
    assert (result.verdict.outcome, result.stopping.passes_left) == ("inconclusive", False)
    assert result.stopping.rounds[-1].passes < effects.facts.most_passes
