"""Validates an estimator's `X` and `y`.

scikit-learn's estimator checks search these error messages for particular phrases, such as
"Complex data not supported", so take care when rewording them.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import column_or_1d

from fairicl.errors import UsageError
from fairicl.words import counted


def checked_table(X: Any) -> Any:
    """Refuse an `X` that is sparse, complex or without columns, and return it otherwise.

    An array-like is returned as a NumPy array. Frames and lists are returned as they are.
    """
    if issparse(X):
        raise UsageError("X is sparse, and a prompt needs every cell. Pass X.toarray().")
    if isinstance(X, pd.DataFrame) or not hasattr(X, "__array__") or hasattr(X, "columns"):
        return X
    X = np.asarray(X)
    if np.iscomplexobj(X):
        raise UsageError("Complex data not supported. Give X as real numbers or text.")
    if X.ndim == 2 and not X.shape[1]:
        raise UsageError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def checked_labels(y: Any) -> Any:
    """Refuse a `y` that has a gap or does not hold exactly two labels, and return it otherwise.

    An array of one column is flattened, with scikit-learn's usual warning.
    """
    if y is None:
        raise UsageError("fit requires y to be passed, but the target y is None.")
    values = np.asarray(y, dtype=None if hasattr(y, "__array__") else object)
    if missing := int(np.sum(pd.isna(values))):
        raise UsageError(f"y has no label for {counted(missing)}. Take those out of X and y.")
    label_count = len(pd.unique(values.ravel()))
    if label_count != 2:
        detail = "Add rows of more than one class."
        if label_count > 2:
            has_fractions = values.dtype.kind == "f" and (values % 1).any()
            kind = "continuous" if has_fractions else "multiclass"
            detail = f"Only binary classification is supported. This y is {kind}."
        raise UsageError(f"y must hold two labels, but it holds {label_count}. {detail}")
    if isinstance(y, pd.Series | pd.DataFrame | list | tuple):
        return y
    return column_or_1d(values, warn=True) if values.shape[1:] == (1,) else values


def wrong_shape(X: Any, width: int) -> str:
    """Return the error message for an `X` that lacks the `width` columns that `fit` was given."""
    if np.ndim(X) != 2:
        return f"X must have {width} columns, as it had in fit. Reshape your data."
    return (
        f"X has {np.shape(X)[1]} features, but FairICLClassifier is expecting {width} features "
        f"as input. Give the {width} columns that it had in fit."
    )
