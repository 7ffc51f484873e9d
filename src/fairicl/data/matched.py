"""Tells a matched design from its look-alike, in which weights are probabilities of a group.

Methods such as BISG guess a person's race from their name and address. Their output is often
written as one row for each person and race, weighted by its probability. Such a file has ids with
rows in several groups, as a matched design has, but all of an id's rows share one decision.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairicl.data.settings import setting
from fairicl.errors import UsageError
from fairicl.stats.counts import is_matched

_NEARLY_ALL = 0.99
_FEW = 0.02
"""This share of the ids may be in a second group by a slip in the records."""


def has_matched_ids(person: NDArray[np.object_], group: NDArray[np.object_]) -> bool:
    """Return whether most ids have rows in several groups."""
    return is_matched(pd.factorize(person)[0], pd.factorize(group)[0])


def refuse_group_probabilities(
    person: NDArray[np.object_],
    group: NDArray[np.object_],
    weight: NDArray[np.float64],
    outcome: ArrayLike | None,
    key_format: str,
) -> None:
    """Raise `UsageError` if the weights seem to share each person out among the groups.

    Args:
        person: Each row's id.
        group: Each row's group.
        weight: Each row's weight.
        outcome: Each row's decision or amount, or None if the rows have not been decided yet.
        key_format: The interface whose settings the message names.
    """
    pairs = pd.DataFrame({"person": person, "group": group}).drop_duplicates()
    if pairs["person"].duplicated().sum() <= _FEW * len(pairs):
        return
    rows = pd.DataFrame({"group": group, "weight": weight, "outcome": outcome})
    by_id = rows.groupby(person)
    counts = by_id.nunique(dropna=False)
    counts = counts[counts["group"] > 1]
    totals = by_id["weight"].sum()
    add_up_to_one = any(np.isclose(totals, whole, rtol=0.02).mean() > 0.9 for whole in (1, 100))
    one_outcome = outcome is not None and (counts["outcome"] == 1).mean() >= _NEARLY_ALL
    one_outcome = one_outcome and has_matched_ids(person, group)
    weights_differ = (counts["weight"] > 1).mean() > 0.5
    if weights_differ and (add_up_to_one or one_outcome):
        raise UsageError(
            "Many ids have rows in several groups, with weights that look like the probabilities "
            "of belonging to each group, as BISG gives them. Each person's one decision would "
            "then count for every group, which shrinks a real gap and can pass an unfair "
            "classifier. Audit the people whose group is known, with one row each. If each row "
            f"really was decided separately, leave {setting(key_format, 'weight')} out."
        )
