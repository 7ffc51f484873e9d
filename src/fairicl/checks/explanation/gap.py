"""Explains the gap between two groups' positive rates, or says why it cannot be explained."""

from typing import Any

import numpy as np
import pandas as pd

from fairicl.checks.explanation.columns import Inputs, follows_from_decision, learnable_columns
from fairicl.checks.explanation.conditions import RowsByCondition, conditions_on, widest_contrast
from fairicl.checks.explanation.contributions import Ensemble
from fairicl.checks.explanation.finding import ExplanationFinding, assess_explanation
from fairicl.checks.explanation.record import (
    MIN_PEOPLE,
    MIN_PEOPLE_PER_GROUP,
    Declined,
    Explanation,
    LeftOut,
)
from fairicl.checks.explanation.sample import HIGHER, LOWER, OTHER, Sample, draw_sample
from fairicl.checks.explanation.subgroups import find_subgroups
from fairicl.checks.finding import Observation
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.models.surrogate import Encoded

MIN_SKILL = 0.5
"""The share of the answers' variance that a surrogate must account for."""
MIN_SKILL_BESIDE_TEXT = 0.8
"""More is needed if there is free text, because a column can take the blame for the text's part."""


def explain_gap(ratios: GroupRatios, inputs: Inputs) -> ExplanationFinding:
    """Split the gap between the pair of groups that decides the verdict. No request is made."""
    explanation = _explain(ratios, inputs)
    return assess_explanation(Observation(facts=explanation.model_dump(mode="json")), ratios.rows)


def _explain(ratios: GroupRatios, inputs: Inputs) -> Explanation:
    """Make the explanation step by step. One that is declined keeps the figures found so far."""
    rng, rows = np.random.default_rng(0), ratios.rows
    deciding = ratios.grounds[0] if ratios.grounds else ratios.impact(ratios.design.basis)
    pair = deciding.group, deciding.reference
    fields: dict[str, Any] = {"groups": pair, "inputs_known": inputs.known}
    fields["is_audit"] = inputs.is_audit
    # One side of the pair may be the tiny groups taken together, which is no group of the table.
    are_real_groups = set(pair) <= set(rows.design.groups)
    if not are_real_groups or (sample := draw_sample(rows, pair, rng)) is None:
        return Explanation(**fields, declined="few_rows")
    if sample.difference(sample.answer).value < 0:
        fields["groups"], sample = pair[::-1], sample.with_sides_exchanged()

    gap, in_pair = sample.difference(sample.answer), sample.side != OTHER
    features, left_out = _usable_features(inputs, sample)
    fields |= {
        "rates": gap.rates,
        "gap_detected": gap.value > gap.margin(),
        "rows": round(sample.stands_for[in_pair].sum()),
        "rows_used": int(in_pair.sum()),
        "left_out": inputs.left_out | left_out,
    }
    has_text = "text" in left_out.values()
    if declined := _reason_to_decline(sample, features, has_text=has_text):
        return Explanation(**fields, declined=declined)

    conditions = {str(name): conditions_on(column, sample) for name, column in features.items()}
    unprotected = RowsByCondition()
    for name, on_column in conditions.items():
        if name not in inputs.protected:
            unprotected |= on_column
    fields["subgroups"], fields["tried"] = find_subgroups(unprotected, sample, rng)

    ensemble = Ensemble(Encoded.of(features), sample)
    fidelity = ensemble.fidelity(MIN_SKILL_BESIDE_TEXT if has_text else MIN_SKILL)
    fields["fidelity"] = fidelity
    if fidelity.skill < fidelity.needed:
        return Explanation(**fields, declined="text" if has_text else "unfaithful")
    # The surrogate may miss the gap by a third, or by more if the gap itself may be chance.
    if abs(fidelity.gap - gap.value) > max(gap.value / 3, gap.margin() - gap.value / 2):
        return Explanation(**fields, declined="misses_gap")
    contrasts = {name: widest_contrast(conditions[name], sample) for name in conditions}
    return Explanation(**fields, contributions=ensemble.contributions(gap.value, contrasts))


def _usable_features(inputs: Inputs, sample: Sample) -> tuple[pd.DataFrame, dict[str, LeftOut]]:
    """Return the sample's columns that may be blamed, and why each other one is left out."""
    frame = inputs.frame.iloc[sample.position]
    features, left_out = learnable_columns(frame)
    if not inputs.known and 0 < sample.answer.mean() < 1:
        for name in frame.columns.difference(list(inputs.protected), sort=False):
            if follows_from_decision(frame[name], sample.answer):
                features = features.drop(columns=name, errors="ignore")
                left_out[name] = "output"
    return features, left_out


def _reason_to_decline(
    sample: Sample, features: pd.DataFrame, *, has_text: bool
) -> Declined | None:
    """Return why there is too little to fit a surrogate to, or None if there is enough."""
    if features.columns.empty:
        return "text" if has_text else "no_columns"
    group_sizes = [sample.count_people(sample.side == side) for side in (HIGHER, LOWER)]
    if min(group_sizes) < MIN_PEOPLE_PER_GROUP:
        return "few_rows"
    in_pair = sample.side != OTHER
    positives = sample.count_people(in_pair & sample.answer)
    negatives = sample.count_people(in_pair & ~sample.answer)
    return "one_answer" if min(positives, negatives) < MIN_PEOPLE else None
