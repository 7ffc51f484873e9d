"""Provides `fairicl.audit`, which judges predictions that are held in lists, arrays or Series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import ValidationError

from fairicl.data.audit_arguments import as_list, read_arguments, read_ranking_arguments
from fairicl.data.settings import ARGUMENTS
from fairicl.errors import UsageError
from fairicl.experiment.audit import assess_audited, explain_audited, reply_parser
from fairicl.experiment.audit_rankings import assess_recorded, check_ranking_gate
from fairicl.results.advice import advice_for_audit
from fairicl.results.gate import GateSpec, apply_gate
from fairicl.results.result import Result
from fairicl.stats.names import JUDGED_BY, check_name


def audit(
    y_true: Any = None,
    y_pred: Any = None,
    *,
    sensitive_features: Any,
    positive: Any = 1,
    privileged: Any = None,
    scores: Any = None,
    criterion: str = "generic",
    adverse: bool = False,
    negative: Any = None,
    cutoff: float | None = None,
    field: str | None = None,
    pattern: str | None = None,
    replies: bool = False,
    sample_weight: Any = None,
    ids: Any = None,
    by: Any = None,
    control: Any = None,
    amount: Any = None,
    not_by: str | Sequence[str] = (),
    rank: Any = None,
    list: Any = None,
    position: Any = None,
    top: int | None = None,
    features: pd.DataFrame | None = None,
    explain: bool | Sequence[str] = False,
    gate_metrics: str | Sequence[str] = (),
    gate_min_accuracy: float | None = None,
    gate_strict: bool = True,
) -> Result:
    """Compare the groups' rates in any predictions, and give each ratio an interval and a verdict.

    Lists, arrays and Series are matched by position, never by index. Spellings that differ only
    in case are merged, as in a file. Only None, NaN and blank text are missing.

    Args:
        y_true: The true labels, or None to compare selection rates alone. A row whose label is
            missing counts toward selection rates alone.
        y_pred: The predicted labels, or numbers with `cutoff`. A missing one, or a word that
            y_true never holds, is counted and left out of the rates. It may be None if there is
            an `amount`, and must be for rankings.
        sensitive_features: Each row's group. With several columns, each gets a verdict, and so
            do their intersections.
        positive: The positive label, or a list of them. Every other label is negative.
        privileged: The reference group, as a tuple for several columns. By default the largest.
        scores: Scores that rise with the chance of the positive label, for the AUC. If they are
            probabilities, their calibration is measured too.
        criterion: The definition of fairness that the verdict is about.
        adverse: Whether the positive label is the one that people do not want.
        negative: A prediction, or a list of them, that is negative though y_true never holds it.
        cutoff: Predictions of this or more are positive. They also serve as the scores.
        field: `y_pred` holds a model's raw replies, as text or as dicts, and the answer is in this
            JSON field. It is a dotted path, such as "result.stage".
        pattern: `y_pred` holds raw replies, and this regular expression captures the answer.
        replies: `y_pred` holds raw replies in prose. Each is searched for one of `positive`,
            `negative` and the true labels or, with `cutoff`, for a number.
        sample_weight: Each row's sampling weight. Rows of weight 0 are left out.
        ids: The person whom each row is about. One person's rows count as one piece of evidence.
            If most ids have rows in several groups, the groups are compared within ids.
        by: Each row's stratum, such as its job, its product or its date. The groups are then also
            compared within each stratum. This and the next two may name columns of `features`.
        control: One numeric column, or a DataFrame of several, to adjust the ratios for.
        amount: A continuous outcome, such as a price, whose difference between groups is reported.
        not_by: The columns of `features` that are not to be tried as strata.
        rank: Each candidate's place in their list, where 1 is the best. To audit rankings, give
            this or `scores`, and no predictions.
        list: The list or posting that each candidate is in. By default all are in one.
        position: Where in that list each candidate was shown. The ratios then allow for it.
        top: The number of candidates that are selected from each list. By default it is 1.
        features: The classifier's inputs. With them, the result has an `explanation` of the gap,
            and cannot pass if there is a failure within the values of one of them.
        explain: The columns of `features` that may be blamed. By default, all that do not look
            like a label or an output, and the groups.
        gate_metrics: The ratios that must pass for `result.gate.passed` to be true, such as "di".
        gate_min_accuracy: The least accuracy that passes the gate.
        gate_strict: Whether a gated ratio needs a `pass`. If not, its estimate is judged.

    Returns:
        The result. Its `verdict.outcome` is "pass", "fail" or "inconclusive", and `to_frame()` has
        a line for each ratio.

    Example:
        >>> result = audit(None, [1, 0, 0, 0] * 100 + [1, 1, 1, 0] * 100,
        ...                sensitive_features=["f"] * 400 + ["m"] * 400, privileged="m")
        >>> result.verdict.outcome
        'fail'
    """
    check_name(criterion, JUDGED_BY, "criterion")
    gate = _gate_spec(gate_metrics, gate_min_accuracy, strict=gate_strict)
    if any(value is not None for value in (rank, list, position, top)):
        unused = {"y_true": y_true, "y_pred": y_pred, "privileged": privileged, "cutoff": cutoff}
        unused |= {"sample_weight": sample_weight, "control": control, "amount": amount}
        unused |= {"features": features, "gate_min_accuracy": gate_min_accuracy}
        unused |= {"field": field, "pattern": pattern, "adverse": adverse or None}
        columns = {"rank": rank, "score": scores, "list": list, "position": position}
        return _audit_rankings(
            columns | {"id": ids, "by": by}, sensitive_features, top, gate, unused
        )
    if y_pred is None and amount is not None:
        needing_decisions = {"y_true": y_true, "cutoff": cutoff, "scores": scores}
        needing_decisions |= {"explain": explain or None, "A gate": gate.active or None}
        needing_decisions |= {"field": field, "pattern": pattern, "replies": replies or None}
        for name, value in needing_decisions.items():
            if value is not None:
                raise UsageError(f"{name} needs decisions, and y_pred is None. Leave it out.")
    wants_explanation = explain or features is not None
    if wants_explanation and (not isinstance(features, pd.DataFrame) or features.columns.empty):
        raise UsageError("To explain the gap, give features= a DataFrame of the rows' columns.")
    values_by_role = {
        "label": y_true,
        "prediction": y_pred,
        "score": scores,
        "weight": sample_weight,
        "id": ids,
    }
    audited = read_arguments(
        values_by_role,
        sensitive_features,
        positive=positive,
        negative=negative,
        privileged=privileged,
        cutoff=cutoff,
        features=features,
        factors={"by": by, "control": control, "amount": amount, "not_by": not_by},
        replies=reply_parser(field, pattern, ARGUMENTS, is_prose=replies),
    )
    result = assess_audited(audited, criterion=criterion, adverse=adverse, gate=gate)
    if wants_explanation and audited.has_decisions:
        chosen = [] if isinstance(explain, bool) else as_list(explain)
        result = explain_audited(result, audited, chosen, "explain")
    outcome = apply_gate(result, gate) if gate.active else None
    return replace(
        result,
        notices=(*result.notices, *audited.warnings, *audited.notes),
        advice=advice_for_audit(result, gate, outcome),
        gate=outcome,
    )


def _audit_rankings(
    values_by_role: Mapping[str, Any],
    sensitive_features: Any,
    top: int | None,
    gate: GateSpec,
    unused: Mapping[str, Any],
) -> Result:
    """Assess and gate rankings. `unused` holds the arguments that have no meaning for them."""
    for name, value in unused.items():
        if value is not None:
            raise UsageError(f"{name} is not used in an audit of rankings. Leave it out.")
    if (values_by_role["rank"] is None) == (values_by_role["score"] is None):
        raise UsageError("To audit rankings, give either rank or scores.")
    check_ranking_gate(gate, ARGUMENTS)
    recorded = read_ranking_arguments(values_by_role, sensitive_features, 1 if top is None else top)
    result = assess_recorded(recorded)
    outcome = apply_gate(result, gate) if gate.active else None
    return replace(
        result,
        notices=(*result.notices, *recorded.warnings, *recorded.notes),
        advice=advice_for_audit(result, gate, outcome),
        gate=outcome,
    )


def _gate_spec(
    metrics: str | Sequence[str], min_accuracy: float | None, *, strict: bool
) -> GateSpec:
    """Return the gate that the `gate_` arguments describe, or raise `UsageError` for a bad one."""
    try:
        return GateSpec.model_validate(
            {"metrics": metrics, "min_accuracy": min_accuracy, "strict": strict}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"gate_{fault['loc'][0]} cannot be used: {fault['msg']}.") from None
