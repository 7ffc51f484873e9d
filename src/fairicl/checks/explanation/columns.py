"""Which columns may be blamed for a gap."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fairicl.checks.explanation.record import LeftOut
from fairicl.data.cells import distinct, fold, is_numeric
from fairicl.data.features import free_text_columns, is_id_like
from fairicl.data.rows import TRUTHS
from fairicl.data.tables import find_column
from fairicl.data.tables.numbers import numbers_among_words
from fairicl.errors import UsageError
from fairicl.stats.counts import Mask

_OUTPUT = re.compile(
    r"\b(pred|preds|predicted|predictions?|prob|proba|probability|logit|y ?hat|y true)\b"
    r"|\b(denial|decline|reject|rejection|refusal|decision|adverse action) reasons?\b"
    r"|^((model|final|raw|true|ground|actual) )?"
    r"(y|score|label|target|truth|outcome|decision|output|actual|model)$"
)
_VERSION = re.compile(r"\b(v|version|old|new|before|after|baseline|a|b)\b|\d+")
_ALL_BUT_SLIPS = 0.95
_GENERIC = {word for words in TRUTHS.values() for word in words}


@dataclass(frozen=True, eq=False)
class Inputs:
    frame: pd.DataFrame
    """Tidy columns, with a line for each of the predictions, in their order."""
    protected: Collection[str]
    known: bool
    """Whether these are known to be what the classifier was given."""
    left_out: dict[str, LeftOut] = field(default_factory=dict)


def audit_inputs(
    frame: pd.DataFrame,
    protected: Collection[str],
    roles: Mapping[str, str],
    classes: Sequence[str],
    chosen: Sequence[str],
    key: str,
) -> Inputs:
    """The `chosen` columns or, with none, all that do not look like a classifier's output.

    `roles` names the columns of the prediction, the label and so on; `key` is how to choose.
    """
    if chosen:
        names = list(dict.fromkeys(find_column(frame, name, key) for name in chosen))
        for role, name in roles.items():
            if name in names:
                raise UsageError(f"{name!r} is the {role}, not a feature. Take it out of {key}.")
        return Inputs(frame[names], protected, known=True)
    stems = {_stem(roles[role]) for role in ("prediction", "label", "score") if role in roles}
    rest = frame.drop(columns=[name for name in roles.values() if name in frame])
    outputs: dict[str, LeftOut] = {
        str(name): "output"
        for name, column in rest.items()
        if name not in protected and _is_output(column, stems - {""}, classes)
    }
    return Inputs(rest.drop(columns=list(outputs)), protected, False, outputs)


def _stem(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", name).casefold()
    return " ".join(_VERSION.sub("", words).split())


def _is_output(column: pd.Series, stems: set[str], classes: Sequence[str]) -> bool:
    """By its name, as `pred_v2` and `score` are and `credit_score` is not, or by its words."""
    stem = _stem(str(column.name))
    if stem in stems or _OUTPUT.search(stem):
        return True
    words = set(map(fold, classes))
    if is_numeric(column) or words & _GENERIC:
        return False
    return set(map(fold, distinct(column.iloc[:1000])[1])) == words


def follows_from(column: pd.Series, answer: Mask) -> bool:
    """Blank for one answer alone, as a reason is, or 0 for the negative alone, as an amount is."""
    blank = column.isna().to_numpy()
    tests = [blank, ~blank]
    if is_numeric(column) and column.nunique() > 2:
        tests.append((column.fillna(0) != 0).to_numpy())
    return any(
        min(test[answer].mean(), 1 - test[~answer].mean()) >= _ALL_BUT_SLIPS for test in tests
    )


def _as_meant(column: pd.Series) -> pd.Series:
    """A cell such as "about 2500" is missing, and does not turn incomes into identifiers."""
    if is_numeric(column) or numbers_among_words(column) is None:
        return column
    numbers = pd.to_numeric(column.astype(object), errors="coerce").astype("float64")
    return numbers if numbers.count() > column.count() / 2 else column


def readable(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, LeftOut]]:
    """The columns that a surrogate can learn from, and why it cannot from the others."""
    unread: dict[str, LeftOut] = {}
    frame = pd.DataFrame({name: _as_meant(column) for name, column in frame.items()})
    texts = free_text_columns(frame)
    for name, column in frame.items():
        various = not is_numeric(column) and column.nunique() > max(column.count() / 2, 20)
        if name in texts:
            unread[str(name)] = "text"
        elif various or is_id_like(column, str(name)):
            unread[str(name)] = "identifier"
    return frame.drop(columns=list(unread)), unread
