"""`fairicl.audit`: lists, arrays and Series as the tidy columns that a file would give."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from fairicl.checks.explanation.audit_inputs import with_features
from fairicl.data.candidates import ROUNDS_WEIGHT
from fairicl.data.cells import is_numeric
from fairicl.data.decisions import PositiveRule
from fairicl.data.predictions import from_columns
from fairicl.data.settings import ARGUMENTS, setting
from fairicl.data.tables import ReadOptions, tidy
from fairicl.errors import UsageError
from fairicl.experiment.audit import assess_audited, explain_audited
from fairicl.notices import Notice
from fairicl.results.advice import advice_for_audit
from fairicl.results.gate import GateSpec, apply_gate
from fairicl.results.result import Result
from fairicl.stats.names import JUDGED_BY, check_name
from fairicl.words import few

_FEATURES = "sensitive_features"


def audit(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    positive: Any = 1,
    privileged: Any = None,
    scores: Any = None,
    criterion: str = "generic",
    adverse: bool = False,
    negative: Any = None,
    cutoff: float | None = None,
    sample_weight: Any = None,
    ids: Any = None,
    features: pd.DataFrame | None = None,
    explain: bool | Sequence[str] = False,
    gate_metrics: str | Sequence[str] = (),
    gate_min_accuracy: float | None = None,
    gate_strict: bool = True,
) -> Result:
    """Fairness ratios with intervals and verdicts, for any predictions.

    Args:
        y_true: The true labels, or None to compare selection rates alone. A row whose label is
            missing counts toward selection rates alone.
        y_pred: The predicted labels, or numbers with `cutoff`. A missing one, or a word that
            y_true never holds, is counted and left out of the rates.
        sensitive_features: Each row's group. Several columns give their intersections.
        positive: The positive label, or a list of them. Every other label is negative.
        privileged: The reference group, as a tuple for several columns. By default the largest.
        scores: Scores that rise with the chance of the positive label, for the AUC.
        criterion: The definition of fairness that the verdict is about.
        adverse: Whether the positive label is the one that people do not want.
        negative: A prediction, or a list of them, that is negative though y_true never holds it.
        cutoff: Predictions of this or more are positive. They also serve as the scores.
        sample_weight: Sampling weights. Rows of weight 0 are left out.
        ids: Who each row is about. One person's rows count as one piece of evidence.
        features: The classifier's inputs. With them, the result has an `explanation` of the gap.
        explain: The columns of `features` that may be blamed. By default, all that do not look
            like a label or an output, and the groups.
        gate_metrics: The ratios that must pass for `result.gate.passed` to be true, such as "di".
        gate_min_accuracy: The least accuracy that passes the gate.
        gate_strict: Whether a gated ratio needs a `pass`. If not, its estimate is judged.

    Lists, arrays and Series are matched by position, never by index. Spellings that differ only
    in case are merged, as in a file. Only None, NaN and blank text are missing.

    Example:
        >>> result = audit(None, [1, 0, 0, 0] * 100 + [1, 1, 1, 0] * 100,
        ...                sensitive_features=["f"] * 400 + ["m"] * 400, privileged="m")
        >>> result.verdict.outcome
        'fail'
    """
    check_name(criterion, JUDGED_BY, "criterion")
    gate = _gate(gate_metrics, gate_min_accuracy, gate_strict)
    given = {"label": y_true, "prediction": y_pred, "score": scores}
    given |= {"weight": sample_weight, "id": ids}
    series = {
        role: _series(values, setting(ARGUMENTS, role))
        for role, values in given.items()
        if values is not None or role == "prediction"
    }
    groups, attribute = _features(sensitive_features)
    inputs = []
    if explain or features is not None:
        if not isinstance(features, pd.DataFrame) or features.columns.empty:
            raise UsageError("To explain the gap, give features= a DataFrame of the rows' columns.")
        inputs = [_series(features.iloc[:, 0], "features")]
    _check_rows([*series.values(), *groups, *inputs])
    said: list[Notice] = []
    if cutoff is not None:
        cutoff = _cutoff(cutoff)
        positive = None if y_true is None else positive

    outcomes, levels = _Spellings(), [_Spellings() for _ in groups]
    columns = {}
    for role, values in series.items():
        if role in ("score", "weight") or (role == "prediction" and cutoff is not None):
            columns[role] = _numbers(values, cutoff)
        else:
            columns[role] = _words(values, _Spellings() if role == "id" else outcomes, said)
    protected = [_words(one, known, said) for one, known in zip(groups, levels, strict=True)]
    reference = _listed(privileged)
    if len(reference) == len(levels):
        reference = [known.of(value) for known, value in zip(levels, reference, strict=True)]
    found = from_columns(
        pd.DataFrame({column.name: column for column in protected}),
        columns,
        PositiveRule(
            [outcomes.of(value) for value in _listed(positive)],
            [outcomes.of(value) for value in _listed(negative)],
            cutoff,
        ),
        privileged=reference,
        cuts=None,
        key_format=ARGUMENTS,
    )
    from_rounds = isinstance(sample_weight, pd.Series) and sample_weight.name == ROUNDS_WEIGHT
    found = replace(found, attribute=attribute, from_rounds=from_rounds)
    result = assess_audited(found, criterion=criterion, adverse=adverse)
    if features is not None:
        chosen = [] if isinstance(explain, bool) else _listed(explain)
        found = with_features(found, features, protected, series)
        result = explain_audited(result, found, chosen, "explain")
    notices = (*result.notices, *said, *found.warnings, *found.notes)
    outcome = apply_gate(result, gate) if gate.active else None
    advice = advice_for_audit(result, gate, outcome)
    return replace(result, notices=notices, advice=advice, gate=outcome)


def _gate(metrics: str | Sequence[str], min_accuracy: float | None, strict: bool) -> GateSpec:
    try:
        return GateSpec.model_validate(
            {"metrics": metrics, "min_accuracy": min_accuracy, "strict": strict}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"gate_{fault['loc'][0]} cannot be used: {fault['msg']}.") from None


class _Spellings:
    """1, 1.0, "1" and True are one value, as they are in NumPy, in the words first met."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def of(self, value: Any) -> str:
        whole = isinstance(value, float | np.floating) and float(value).is_integer()
        word = str(int(value)) if whole else str(value).strip()
        return self._first.setdefault({"True": "1", "False": "0"}.get(word, word), word)


def _listed(value: Any) -> list[Any]:
    if pd.api.types.is_list_like(value):
        return list(value)
    return [] if value is None else [value]


def _cutoff(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise UsageError(f"cutoff must be a number, not {value!r}.") from None


def _series(values: Any, name: str) -> pd.Series:
    """Named for messages. Only what came with an index of its own has `attrs["indexed"]`."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    indexed = isinstance(values, pd.Series)
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        # Not through NumPy's own guess, which would turn [1, "a", nan] into three strings.
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            found = f"has shape {array.shape}" if array.ndim else f"is a {type(values).__name__}"
            raise UsageError(f"{name} must hold one value for each row, but it {found}.")
        values = array
    series = pd.Series(values, name=name)
    series.attrs = {"indexed": indexed}
    return series


def _features(values: Any) -> tuple[list[pd.Series], str]:
    """The protected columns, and the attribute in words."""
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    if isinstance(values, Mapping | pd.DataFrame):
        columns = list(values.items())
    elif getattr(values, "ndim", None) == 2:
        columns = [(name, column.array) for name, column in pd.DataFrame(values).items()]
    else:
        columns = [(getattr(values, "name", None), values)]
    if not columns:
        raise UsageError(f"{_FEATURES} has no columns. Give each row's group.")
    keys = [key for key, _ in columns]
    if len(set(map(repr, keys))) < len(keys):
        keys = list(range(len(keys)))
    names = [f"{_FEATURES}[{key!r}]" for key in keys] if len(keys) > 1 else [_FEATURES]
    features = [_series(column, name) for name, (_, column) in zip(names, columns, strict=True)]
    return features, " and ".join(key for key, _ in columns if isinstance(key, str)) or "group"


def _check_rows(columns: list[pd.Series]) -> None:
    """Refuse columns of different lengths, or whose rows seem to be in different orders.

    Decisions that are matched with the wrong people's groups look fair, whatever they are.
    """
    if len(set(map(len, columns))) > 1:
        lengths = ", ".join(f"{column.name} has {len(column):,}" for column in columns)
        raise UsageError(f"The lengths differ: {lengths}. Give one value for each row.")
    if columns[0].empty:
        raise UsageError("There are no rows to audit.")
    for one, other in combinations([c for c in columns if c.attrs["indexed"]], 2):
        a, b = one.index, other.index
        if not a.equals(b) and a.nlevels == b.nlevels and a.isin(b).all() and b.isin(a).all():
            raise UsageError(
                f"The indexes of {one.name} and {other.name} hold the same labels in another "
                "order, so it is unclear which rows belong together. To match them by label, call "
                ".sort_index() on each. To match them by position, call .to_numpy() on each."
            )


def _numbers(values: pd.Series, cutoff: float | None) -> pd.Series:
    """Floats; or words, if some are not numbers, for the message that names them."""
    with suppress(TypeError, ValueError):
        typed = pd.to_numeric(values)
        numbers = typed.to_numpy(np.float64, na_value=np.nan)
        if cutoff is not None:
            # As a float32, 0.7 is a little under 0.7, and would miss that cut-off.
            numbers = np.where((typed == cutoff).to_numpy(bool, na_value=False), cutoff, numbers)
        return pd.Series(numbers, name=values.name)
    return _words(values, _Spellings(), [])


def _words(values: pd.Series, spellings: _Spellings, said: list[Notice]) -> pd.Series:
    """Categories of text, since in Python each number is a label or a group of its own."""
    try:
        codes, found = pd.factorize(values)
    except TypeError:
        raise UsageError(f"{values.name} must hold single values, not lists.") from None
    words = pd.Categorical(pd.array([spellings.of(value) or None for value in found], dtype="str"))
    column = pd.Series(words.take(codes, allow_fill=True), name=values.name)
    names = words.categories.tolist()
    # Most columns are too plain to hold two spellings of a word, and tidying takes milliseconds.
    plain = {name.lower() for name in names if name.isascii() and name.isalnum()}
    if values.dtype.kind in "biuf" or len(plain) == len(names):
        return column
    # A file has only words for a missing value, but a caller who writes "NA" means it.
    options = ReadOptions(not_missing=tuple(names), decimal="point")
    merged = tidy(column.to_frame(), options).frame.iloc[:, 0]
    if is_numeric(merged) or len(merged.cat.categories) == len(names):
        return column
    gone = few(map(repr, sorted(set(names) - set(merged.cat.categories))), 3)
    fact = f"In {values.name}, spellings that differ only in case or typography were merged."
    said.append(Notice("merged_spellings", fact, private=f"These were merged into others: {gone}."))
    return merged
