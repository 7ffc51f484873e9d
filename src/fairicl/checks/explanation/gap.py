"""From a result and its rows' columns to an explanation, or to the reason why there is none."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairicl.checks.explanation.columns import Inputs, follows_from, readable
from fairicl.checks.explanation.conditions import conditions, contrast
from fairicl.checks.explanation.contributions import Ensemble
from fairicl.checks.explanation.finding import assess_explanation
from fairicl.checks.explanation.record import (
    FEWEST_IN_A_GROUP,
    FEWEST_PEOPLE,
    Declined,
    Explanation,
)
from fairicl.checks.explanation.sample import HIGHER, LOWER, OTHER, Sample, draw
from fairicl.checks.explanation.subgroups import widest
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.models.surrogate import Encoded

SKILL = 0.5
SKILL_BESIDE_TEXT = 0.8
"""What the surrogate misses may be in text that it cannot read, whose blame a column then takes."""


def explain_gap(ratios: GroupRatios, inputs: Inputs) -> Finding:
    """Split the gap between the pair of groups that decides the verdict. No request is made."""
    explanation = _explain(ratios, inputs)
    return assess_explanation(Observation(facts=explanation.model_dump(mode="json")), ratios.rows)


def _explain(ratios: GroupRatios, inputs: Inputs) -> Explanation:
    rng, result = np.random.default_rng(0), ratios.rows
    deciding = ratios.grounds[0] if ratios.grounds else ratios.impact(ratios.design.basis)
    pair = deciding.group, deciding.reference
    facts: dict[str, Any] = {"groups": pair, "inputs_known": inputs.known}
    # The tiny groups, taken together, are no group of the table.
    if not set(pair) <= set(result.design.groups) or (sample := draw(result, pair, rng)) is None:
        return Explanation(**facts, declined="few_rows")
    if sample.difference(sample.answer).value < 0:
        facts["groups"] = pair[::-1]
        sample = replace(sample, side=np.array([LOWER, HIGHER, OTHER])[sample.side])
    gap, own = sample.difference(sample.answer), sample.side != OTHER
    features, unread = readable(inputs.frame.iloc[sample.position])
    if not inputs.known and 0 < sample.answer.mean() < 1:
        for name in inputs.frame.columns.difference(list(inputs.protected), sort=False):
            if follows_from(inputs.frame[name].iloc[sample.position], sample.answer):
                features, unread[name] = features.drop(columns=name, errors="ignore"), "output"
    facts |= {
        "rates": gap.rates,
        "gap_detected": gap.value > gap.margin(),
        "rows": round(sample.stands_for[own].sum()),
        "rows_used": int(own.sum()),
        "left_out": inputs.left_out | unread,
    }
    has_text = "text" in unread.values()
    if declined := _too_little(sample, features, has_text):
        return Explanation(**facts, declined=declined)

    found = {str(name): conditions(column, sample) for name, column in features.items()}
    others = (one for name, one in found.items() if name not in inputs.protected)
    facts["subgroups"], facts["tried"] = widest(
        {condition: rows for one in others for condition, rows in one.items()}, sample, rng
    )
    ensemble = Ensemble(Encoded.of(features), sample)
    facts["fidelity"] = fidelity = ensemble.fidelity(SKILL_BESIDE_TEXT if has_text else SKILL)
    if fidelity.skill < fidelity.needed:
        return Explanation(**facts, declined="text" if has_text else "unfaithful")
    # A third of a gap that may be chance is no measure of a miss.
    if abs(fidelity.gap - gap.value) > max(gap.value / 3, gap.margin() - gap.value / 2):
        return Explanation(**facts, declined="misses_gap")
    contrasts = {name: contrast(one, sample) for name, one in found.items()}
    return Explanation(**facts, contributions=ensemble.contributions(gap.value, contrasts))


def _too_little(sample: Sample, features: pd.DataFrame, has_text: bool) -> Declined | None:
    if features.columns.empty:
        return "text" if has_text else "no_columns"
    if min(sample.people(sample.side == side) for side in (HIGHER, LOWER)) < FEWEST_IN_A_GROUP:
        return "few_rows"
    own = sample.side != OTHER
    rarer = min(sample.people(own & (sample.answer == answer)) for answer in (True, False))
    return "one_answer" if rarer < FEWEST_PEOPLE else None
