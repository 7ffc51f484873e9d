"""Says what a fitted mitigation aims at, where the verdict asks for more than one pooled ratio."""

from collections.abc import Iterator

from fairicl.notices import Notice
from fairicl.stats.design import Design
from fairicl.words import listed


def aim_notices(design: Design) -> Iterator[Notice]:
    """Say how several protected columns were judged, and that strata and controls were not."""
    if design.attributes:
        columns = listed((attribute.name for attribute in design.attributes), None)
        yield Notice(
            "fitted_by_attribute",
            f"On the calibration rows, the criterion counts as met if it holds for each of "
            f"{columns}, and no intersection is shown to miss it. A ratio on those rows is that of "
            "the column where it is furthest from 1.",
        )
    if adjustment := design.factors.adjustment:
        yield Notice(
            "strata_not_fitted",
            f"The mitigation was fitted and checked on pooled rates, and did not aim at the ratios "
            f"that are adjusted for {adjustment}. The verdict needs those too, so it can differ.",
        )
