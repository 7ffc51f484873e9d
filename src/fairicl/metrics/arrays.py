"""An audit of predictions made anywhere, from plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairicl.errors import UsageError, suggest
from fairicl.metrics.assessment import assess
from fairicl.metrics.counts import Codes
from fairicl.metrics.names import JUDGED_BY, check_name
from fairicl.metrics.result import Result
from fairicl.metrics.setup import Setup
from fairicl.words import counted

MOST_GROUPS = 200
JOINER = " & "


class _Column(NamedTuple):
    codes: Codes
    """Positions in `words`; -1 where the value is missing."""
    words: list[str]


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
) -> Result:
    """Fairness ratios with intervals and verdicts, for any predictions.

    Args:
        y_true: The true labels, or None to compare selection rates alone. A row whose label is
            missing counts toward selection rates alone.
        y_pred: The predicted labels. A missing one is counted and left out of the rates.
        sensitive_features: Each row's group. Several columns give their intersections.
        positive: The positive label. Every other label is negative.
        privileged: The reference group, as a tuple for several columns. By default the largest.
        scores: Scores that rise with the chance of the positive label, for the AUC.
        criterion: The definition of fairness that the verdict is about.
        adverse: Whether the positive label is the one that people do not want.

    Lists, arrays and Series are matched by position, never by index.
    """
    check_name(criterion, JUDGED_BY, "criterion")
    given = {"y_true": y_true, "y_pred": y_pred, "scores": scores}
    series = {
        name: _series(values, name)
        for name, values in given.items()
        if values is not None or name == "y_pred"
    }
    features = _features(sensitive_features)
    lengths = {name: len(values) for name, values in series.items()}
    lengths["sensitive_features"] = len(features)
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise UsageError(f"The lengths differ: {listed}. Give one value for each row.")
    if not len(features):
        raise UsageError("There are no rows to audit.")

    truth = _column(series["y_true"]) if "y_true" in series else None
    predicted = _column(series["y_pred"])
    classes, label, prediction = _labels(truth, predicted, positive)
    groups = _groups(features)
    reference, warnings = _reference(groups, privileged)
    frame = pd.DataFrame(
        {
            "row_id": np.arange(len(features)),
            "group": _text(groups.codes, groups.words),
            "label": _text(label, classes),
            "prediction": _text(prediction, classes),
            "score": _scores(series["scores"]) if "scores" in series else np.nan,
            "status": _text((prediction < 0).astype(np.intp), ("ok", "unparsed")),
        }
    )
    if (dropped := groups.codes < 0).any():
        warnings.append(f"Left out for having no group: {dropped.sum():,} of {len(frame):,} rows.")
        frame = frame[~dropped].reset_index(drop=True)
    if truth is not None and (unlabelled := int((label[~dropped] < 0).sum())):
        warnings.append(f"No true label for {counted(unlabelled)}: only selection rates use them.")
    name, source = ("y_true", truth) if truth else ("y_pred", predicted)
    if len(source.words) > 2:
        warnings.append(f"{name} has {len(source.words)} values: {classes[1]} against the rest.")
    setup = Setup(
        classes=classes,
        groups=tuple(sorted(groups.words)),
        reference=reference,
        attribute=" and ".join(name for name in features if isinstance(name, str)) or "group",
        adverse=adverse,
        criterion=criterion,
    )
    result = assess(frame, setup)
    return replace(result, warnings=(*result.warnings, *warnings))


def _series(values: Any, name: str) -> "pd.Series[Any]":
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if isinstance(values, list | tuple):
        # Not through NumPy's own guess, which would turn [1, "a", nan] into three strings.
        values = np.array(values, dtype=object)
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        found = f"has shape {array.shape}" if array.ndim else f"is a {type(values).__name__}"
        raise UsageError(f"{name} must hold one value for each row, but it {found}.")
    return pd.Series(array)


def _features(values: Any) -> pd.DataFrame:
    if isinstance(values, Mapping):
        columns = {key: _series(one, f"sensitive_features[{key!r}]") for key, one in values.items()}
        if len({len(column) for column in columns.values()}) > 1:
            raise UsageError("The columns of sensitive_features have different lengths.")
        values = pd.DataFrame({key: one.reset_index(drop=True) for key, one in columns.items()})
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    if getattr(values, "ndim", None) == 2 and values.shape[1]:
        return pd.DataFrame(values)
    return _series(values, "sensitive_features").to_frame()


def _word(value: Any) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def _key(word: str) -> str:
    """1, 1.0, "1" and True are one value, as they are in NumPy."""
    return {"True": "1", "False": "0"}.get(word, word)


def _column(values: "pd.Series[Any]") -> _Column:
    try:
        codes, found = pd.factorize(values)
    except TypeError:
        raise UsageError("Labels and groups must be single values, not lists.") from None
    words: dict[str, str] = {}
    keys = []
    for word in map(_word, found):
        keys.append(_key(word))
        if word:
            words.setdefault(keys[-1], word)
    order = {key: at for at, key in enumerate(words)}
    moved = np.array([*(order.get(key, -1) for key in keys), -1], dtype=np.intp)
    return _Column(moved[codes], list(words.values()))


def _labels(
    truth: _Column | None, predicted: _Column, positive: Any
) -> tuple[tuple[str, str], Codes, Codes]:
    """The two classes, then the labels and predictions as 0, 1 or -1 for missing."""
    if truth is not None and not truth.words:
        raise UsageError("Every value of y_true is missing. Pass y_true=None to do without labels.")
    known = {_key(word): word for word in (truth.words if truth else [])}
    strays = [word for word in predicted.words if _key(word) not in known]
    if fraction := next((word for word in strays if _is_fraction(word)), None):
        raise UsageError(
            f"y_pred holds {fraction}, which looks like a score. Pass labels as y_pred, and "
            "scores as scores=."
        )
    if known and strays and len(known) + len(strays) > 2:
        raise UsageError(
            f"y_pred holds {strays[0]!r}, which y_true never does. Use the same labels in both, "
            f"and None for a row with no prediction. {suggest(strays[0], known.values())}"
        )
    known |= {_key(word): word for word in strays}
    wanted = _key(_word(positive))
    if wanted not in known:
        raise UsageError(
            f"positive={positive!r} does not occur in the labels or the predictions. "
            f"{suggest(_word(positive), known.values()) if known else 'They are all missing.'}"
        )
    others = [word for key, word in known.items() if key != wanted]
    classes = others[0] if len(others) == 1 else f"not {known[wanted]}", known[wanted]

    def binary(column: _Column) -> Codes:
        table = [*(_key(word) == wanted for word in column.words), -1]
        return np.array(table, dtype=np.intp)[column.codes]

    label = binary(truth) if truth else np.full(len(predicted.codes), -1)
    return classes, label, binary(predicted)


def _is_fraction(word: str) -> bool:
    try:
        return not float(word).is_integer()
    except ValueError:
        return False


def _groups(features: pd.DataFrame) -> _Column:
    groups, *others = (_column(column) for _, column in features.items())
    for column in others:
        pairs = groups.codes * len(column.words) + column.codes
        known = (groups.codes >= 0) & (column.codes >= 0)
        codes = np.full(len(pairs), -1)
        codes[known], found = pd.factorize(pairs[known])
        names = (divmod(int(pair), len(column.words)) for pair in found)
        groups = _Column(codes, [groups.words[a] + JOINER + column.words[b] for a, b in names])
    if len(groups.words) < 2:
        found_words = f"only one group, {groups.words[0]!r}" if groups.words else "no group"
        raise UsageError(f"sensitive_features has {found_words}. Fairness compares two or more.")
    if len(groups.words) > MOST_GROUPS:
        raise UsageError(
            f"sensitive_features has {len(groups.words):,} groups, and the limit is {MOST_GROUPS}. "
            "Cut a numeric attribute into ranges first, as with pandas.cut."
        )
    return groups


def _reference(groups: _Column, privileged: Any) -> tuple[str, list[str]]:
    if privileged is None:
        sizes = np.bincount(groups.codes[groups.codes >= 0])
        largest = min(word for word, n in zip(groups.words, sizes, strict=True) if n == sizes.max())
        return largest, [f"The reference is the largest group, {largest}. Set it with privileged=."]
    values = privileged if isinstance(privileged, list | tuple) else [privileged]
    name = JOINER.join(map(_word, values))
    for word in groups.words:
        if list(map(_key, word.split(JOINER))) == list(map(_key, name.split(JOINER))):
            return word, []
    raise UsageError(f"privileged={privileged!r} is not a group. {suggest(name, groups.words)}")


def _scores(values: "pd.Series[Any]") -> Any:
    try:
        return pd.to_numeric(values).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise UsageError("scores must be numbers, one for each row.") from None


def _text(codes: Codes, words: Sequence[str]) -> Any:
    """The words at these positions; "" for -1."""
    return pd.array([*words, ""], dtype="str").take(codes)
