"""Builds made-up predictions from counts, and results from them: plain, with twins, with a swap."""

from functools import partial

import numpy as np
import pandas as pd

from fairicl.checks.built_in import STANDARD_ASSESSORS
from fairicl.checks.finding import Observation
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.swap.effects import SwapEffects, SwapFacts, measure_swap
from fairicl.checks.swap.finding import assess_swap
from fairicl.checks.twins.finding import assess_twins
from fairicl.checks.twins.flips import Flips, TwinFacts
from fairicl.results.assessment import assess, conclude
from fairicl.results.gate import GateSpec, apply_gate
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.result import Result
from fairicl.stats.design import Design
from fairicl.stats.looks import Look

ADULT = {"f": (14_000, 1_736), "m": (22_000, 9_900)}
"""Each group's negative and positive rows in a population like the Adult table."""
FAIR = {"f": (1600, 400, 1600, 400), "m": (1600, 400, 1600, 400)}
UNFAIR = {"f": (97, 6, 244, 153), "m": (155, 29, 221, 95)}
LOOK = Look(number=3, rows=400, shrink=12)
"""An interim analysis that is not the last."""

_KINDS = (("yes", "yes"), ("no", "yes"), ("no", "no"), ("yes", "no"), ("no", ""), ("yes", ""))


def frame(**groups: tuple[int, ...]) -> pd.DataFrame:
    """Return predictions with these counts.

    Each group is (tp, fp, tn, fn), then optionally its refused negatives and positives. The rows
    go by group and label, so that frames with the same totals hold the same rows.
    """
    lines = [
        (group, label, prediction, "ok" if prediction else "refused", count)
        for group, counts in groups.items()
        for (label, prediction), count in zip(_KINDS, counts, strict=False)
    ]
    lines.sort(key=lambda line: line[:2])
    kinds = pd.DataFrame(
        [line[:4] for line in lines], columns=["group", "label", "prediction", "status"]
    )
    table = kinds.take(np.repeat(kinds.index, [line[4] for line in lines])).reset_index(drop=True)
    return table.assign(row_id=np.arange(len(table)))


def selected(**groups: tuple[int, int]) -> pd.DataFrame:
    """Return predictions with no true labels. Each group is (selected, rows)."""
    counts = {name: (0, yes, rows - yes, 0) for name, (yes, rows) in groups.items()}
    return frame(**counts).assign(label="")


def with_flips(table: pd.DataFrame, rows) -> pd.DataFrame:
    """Add the twins' columns, in which the first `rows` rows flip, or those at these positions."""
    flipped = np.isin(np.arange(len(table)), np.arange(rows) if isinstance(rows, int) else rows)
    return table.assign(
        flipped=np.where(flipped, "true", "false"),
        twin_group=np.where(table["group"] == "m", "f", "m"),
    )


def assessed(table: pd.DataFrame, design: Design, **twin_facts) -> Result:
    """Assess predictions under a design, with the twin check if they have a `flipped` column."""
    assessors = list(STANDARD_ASSESSORS)
    if "flipped" in table:
        facts = TwinFacts(**twin_facts).model_dump(mode="json")
        assessors.append(partial(assess_twins, Observation(facts=facts)))
    return assess(table, design, assessors)


def judged(table: pd.DataFrame, **settings) -> Result:
    """Assess predictions, with m as the reference. `settings` are `Design`'s or `TwinFacts`'s."""
    twin_facts = {key: settings.pop(key) for key in TwinFacts.model_fields if key in settings}
    groups = tuple(sorted(table["group"].unique()))
    usual = {"classes": ("no", "yes"), "groups": groups, "reference": "m"}
    return assessed(table, Design(**usual | settings), **twin_facts)


def result(groups: dict[str, tuple[int, ...]], /, **design) -> Result:
    """Assess predictions with these counts, which are as `frame` takes them."""
    return judged(frame(**groups), **design)


def ratios_of(result: Result) -> GroupRatios:
    """Return the ratios between a result's groups."""
    return group_ratios(result.findings)


def flips_of(result: Result) -> Flips:
    """Return what a result's twins show."""
    return result.findings["twins"].flips


def swap_scores(rows: int, groups: int = 2, penalised: int = 0) -> np.ndarray:
    """Return scores by row and group that accept half the rows, but for the first group's first."""
    score = np.tile(np.where(np.arange(rows) < rows // 2, 1.0, -1.0)[:, None], groups)
    score[:penalised, 0] = -1
    return score


def swap_effects(score, name=None, *, missing=None, facts=None, **columns) -> SwapEffects:
    """Measure a swap from scores by row and group, of which those above 0 are positive.

    Args:
        name: Each variant's name, by row and group. By default every row has new names.
        missing: Which variants were refused, by row and group.
        facts: Further fields of `SwapFacts`.
        columns: Further columns of swaps.csv, by row or by row and group.
    """
    row, group = np.indices(score.shape).reshape(2, -1)
    groups = tuple("abcdefgh"[: score.shape[1]])
    trials = pd.DataFrame(
        {
            "row_id": row,
            "group": np.array(groups)[group],
            "variant": row if name is None else name.ravel(),
            "prediction": np.where(score.ravel() > 0, "yes", "no"),
            "positive": np.where(score.ravel() > 0, "true", "false"),
            "score": score.ravel(),
            "status": "ok" if missing is None else np.where(missing.ravel(), "refused", "ok"),
            "control": "false",
            "partial": "false",
        }
    )
    for key, values in columns.items():
        trials[key] = values[row] if values.ndim == 1 else values.ravel()
    return measure_swap(
        trials, SwapFacts(noun="name", groups=groups, positive="yes", **facts or {})
    )


def with_swap(result: Result, effects: SwapEffects) -> Result:
    """Return a result with a swap among its checks, and the verdict that follows."""
    observation = Observation(effects.trials, facts=effects.facts.model_dump(mode="json"))
    return conclude(result, [*result.findings.values(), assess_swap(observation, result)])


def missed_checks(result: Result, *, strict: bool = False, **spec) -> list[str]:
    """Return the names of the gate's checks that do not pass.

    By default only values are judged, so that a guard has to close the gate by itself.
    """
    outcome = apply_gate(result, GateSpec(strict=strict, **spec))
    assert GateOutcome.model_validate_json(outcome.model_dump_json()) == outcome
    names = [check.name for check in outcome.checks if not check.passed]
    assert outcome.passed == (not names)
    return names
