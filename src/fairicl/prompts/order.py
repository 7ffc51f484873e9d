"""Defines the orders in which a prompt can show its demonstrations and offer its labels.

Neither order should matter to a model, and both often do. A sweep over them shows how far a result
moves for no good reason.
"""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator

from fairicl.messages import digest

ORIGINAL = "original"
"""The default of both settings."""
WORDING_KEYS = ("prompt.row", "prompt.label_order", "prompt.example_order")
"""The settings that change how a prompt is worded, and not what it says."""

_null_is_original = BeforeValidator(lambda value: ORIGINAL if value is None else value)
LabelOrder = Annotated[Literal["original", "reversed"], _null_is_original]
ExampleOrder = Annotated[Literal["original", "reversed", "shuffled"], _null_is_original]

_LABEL_PAIR = re.compile(
    r"(\{(?:negative|positive)\})([^\w{}./]*(?:or|/)[^\w{}./]*)(?!\1)(\{(?:negative|positive)\})"
)
"""Matches the two labels where a template offers a choice, as in "{negative} or {positive}"."""


def with_labels_reversed(template: str) -> str:
    """Return a template that offers its two labels in the opposite order."""
    return _LABEL_PAIR.sub(r"\3\2\1", template)


def in_example_order(ids: Sequence[int], order: ExampleOrder, seed: int) -> Sequence[int]:
    """Put a row's demonstrations, which are given by id with the nearest last, in this order.

    A shuffled order depends only on the ids and the seed. So a row keeps its order under every
    fairness rule, and so does a twin that is shown the same demonstrations.
    """
    if order == "shuffled":
        return sorted(ids, key=lambda row_id: digest(str(seed), str(row_id)))
    return ids[::-1] if order == "reversed" else ids
