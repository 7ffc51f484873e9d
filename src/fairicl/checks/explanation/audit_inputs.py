"""Chooses the columns of an audited table that may be blamed for its gap.

An audit does not know what the classifier was shown. So unless the user names the inputs, every
column is taken that does not look like a label or like a classifier's output.
"""

import re
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from fairicl.checks.explanation.columns import Inputs
from fairicl.checks.explanation.record import LeftOut
from fairicl.data.cells import distinct, fold, is_numeric
from fairicl.data.predictions import Audited
from fairicl.data.rows import TRUTHS
from fairicl.data.tables import find_column
from fairicl.errors import UsageError

_OUTPUT_ROLES = ("prediction", "label", "score")
_OUTPUT_NAME = re.compile(
    r"\b(pred|preds|predicted|predictions?|prob|proba|probability|logit|y ?hat|y true)\b"
    r"|\b(denial|decline|reject|rejection|refusal|decision|adverse action) reasons?\b"
    r"|^((model|final|raw|true|ground|actual) )?"
    r"(y|score|label|target|truth|outcome|decision|output|actual|model)$"
)
_VERSION_WORDS = re.compile(r"\b(v|version|old|new|before|after|baseline|a|b)\b|\d+")
_YES_NO_WORDS = {word for words in TRUTHS.values() for word in words}
"""Any column may hold these, so sharing them with the predictions does not make it an output."""


def audited_inputs(audited: Audited, chosen: Sequence[str], key: str) -> Inputs:
    """Return the inputs among an audit's columns, for the rows that have a prediction's line."""
    return choose_inputs(
        audited.table.loc[audited.predictions["row_id"].to_numpy()],
        protected=audited.protected,
        roles=audited.roles,
        classes=audited.classes,
        chosen=chosen,
        key=key,
    )


def choose_inputs(
    frame: pd.DataFrame,
    *,
    protected: Collection[str],
    roles: Mapping[str, str],
    classes: Sequence[str],
    chosen: Sequence[str] = (),
    key: str,
) -> Inputs:
    """Return the chosen columns or, if none is chosen, all that do not look like an output.

    Args:
        frame: Every column of the audited rows.
        protected: The names of the protected columns.
        roles: The name of the column that holds the prediction, the label, the weight and so on.
        classes: The negative label and the positive label.
        chosen: The columns that the user named as the classifier's inputs.
        key: The flag or argument by which the user names them, for messages.
    """
    if chosen:
        names = list(dict.fromkeys(find_column(frame, name, key) for name in chosen))
        for role, name in roles.items():
            if name in names:
                raise UsageError(f"{name!r} is the {role}, not a feature. Take it out of {key}.")
        return Inputs(frame[names], protected, known=True, is_audit=True)
    output_stems = {_stem(roles[role]) for role in _OUTPUT_ROLES if role in roles}
    candidates = frame.drop(columns=[name for name in roles.values() if name in frame])
    outputs: dict[str, LeftOut] = {
        str(name): "output"
        for name, column in candidates.items()
        if name not in protected and _looks_like_output(column, output_stems - {""}, classes)
    }
    columns = candidates.drop(columns=list(outputs))
    return Inputs(columns, protected, known=False, left_out=outputs, is_audit=True)


def _stem(name: str) -> str:
    """Return a column's name as lower-case words with no version: "hiredOld" gives "hired"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", name).casefold()
    return " ".join(_VERSION_WORDS.sub("", words).split())


def _looks_like_output(column: pd.Series, output_stems: set[str], classes: Sequence[str]) -> bool:
    """Return whether a column is named like an output, or holds just the two labels.

    By their names, `pred_v2` and `score` are outputs, and `credit_score` is not.
    """
    stem = _stem(str(column.name))
    if stem in output_stems or _OUTPUT_NAME.search(stem):
        return True
    labels = set(map(fold, classes))
    if is_numeric(column) or labels & _YES_NO_WORDS:
        return False
    _, values = distinct(column.iloc[:1000])
    return set(map(fold, values)) == labels
