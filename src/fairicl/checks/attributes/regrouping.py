"""Regroups the predictions of intersections, such as "Female & Asian", by one protected column."""

from typing import Any

import numpy as np
import pandas as pd

from fairicl.checks.parity.unknown_groups import positive_share
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import Codes, Floats, sums
from fairicl.stats.design import AttributeGroups, Design, Ungrouped

_POPULATION_FIELDS = ("population", "population_weight", "population_people")


def regrouped(
    rows: PredictionSet, attribute: AttributeGroups, ungrouped: pd.DataFrame | None = None
) -> PredictionSet:
    """Return the predictions as they would be if this were the only protected column.

    Args:
        rows: The predictions, whose groups are intersections.
        attribute: The protected column.
        ungrouped: The lines that are in no intersection, if their decisions are known. Those that
            have a value of this column are added.
    """
    design = rows.design
    codes, values = pd.factorize(pd.Index([attribute.values[group] for group in design.groups]))
    group = codes[rows.coded.group]
    groups = values.tolist()
    table = rows.predictions.assign(group=pd.array(groups, dtype="str").take(group))
    changes: dict[str, Any] = {"attribute": attribute.name, "attributes": (), "is_part": True}
    if design.basis == "population":
        table["weight"] = _weights_within_values(rows, group)
    for field in _POPULATION_FIELDS:
        if by_intersection := getattr(design, field):
            sizes = pd.DataFrame([by_intersection[name] for name in design.groups])
            changes[field] = dict(zip(groups, _as_pairs(sizes.groupby(codes).sum()), strict=True))
    if ungrouped is not None:
        is_known = ungrouped[attribute.column] != ""
        known = ungrouped[is_known].rename(columns={attribute.column: "group"})
        table = pd.concat([table, known], join="inner", ignore_index=True)
        groups = list(dict.fromkeys([*groups, *known["group"]]))
        changes["ungrouped"] = _still_ungrouped(ungrouped[~is_known], table, design)
    elif design.ungrouped:
        # A run asks about no row that lacks any protected column, so all of those stay out.
        lacks = " or ".join(one.name for one in design.attributes)
        changes["ungrouped"] = design.ungrouped.model_copy(update={"lacks": lacks})
    reference = attribute.reference
    if reference not in groups:
        reference = attribute.values[design.reference]
    changes |= {"groups": tuple(sorted(groups)), "reference": reference}
    return PredictionSet.of(table, design.model_copy(update=changes))


def _as_pairs(sizes: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(map(tuple, sizes.to_numpy().tolist()))


def _weights_within_values(rows: PredictionSet, group: Codes) -> Floats:
    """Return weights that give the rows of each value the table's mix of the other columns.

    A balanced test set has as many Asian women as white women, and the table does not. The rows of
    each value and true label keep their total weight, since the design reweights those itself.
    """
    asked, look = rows.asked, rows.design.look
    own = np.full(len(group), asked.weight_unit or 1.0)
    if asked.weight is not None:
        own = own * asked.weight
    wanted = rows.representative.weight
    assert wanted is not None
    stratum = group * 2 + (asked.label if look is None or look.by_label else 0)
    scale = sums(stratum, own) / np.maximum(sums(stratum, wanted), 1e-300)
    return np.asarray((wanted * scale[stratum]).round(12))


def _still_ungrouped(lines: pd.DataFrame, known: pd.DataFrame, design: Design) -> Ungrouped | None:
    """Count the lines that lack this column's value too, or return None if there are none."""
    if lines.empty or design.ungrouped is None:
        return None
    lost = float(lines["weight"].sum()) if "weight" in lines else 0.0
    return Ungrouped(
        rows=len(lines),
        of=len(lines) + len(known),
        fix=design.ungrouped.fix,
        weight_share=lost and lost / (lost + float(known["weight"].sum())),
        positive_share=positive_share(lines, design.classes[1]),
    )
