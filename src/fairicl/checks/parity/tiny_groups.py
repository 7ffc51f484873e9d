"""Takes the groups that are too small to judge one by one, and joins them into one group.

Eighteen groups of nine women are each too small for a verdict. Together they are 162 people, and
if none of them was hired, the table must not pass.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fairicl.checks.parity.evidence import ByGroup, gather_evidence
from fairicl.stats.counts import Coded, Mask
from fairicl.stats.design import Design
from fairicl.stats.health import Health
from fairicl.stats.names import Basis

_POPULATION_FIELDS = ("population", "population_weight")


def name_together(health: Health) -> str:
    """Return the name under which the tiny groups are reported as one group."""
    return f"the {len(health.tiny):,} smallest groups together"


def with_tiny_groups_together(
    evidence: dict[Basis, ByGroup],
    coded: Coded,
    design: Design,
    health: Health,
    is_first_line: Mask,
) -> dict[Basis, ByGroup]:
    """Return the evidence with one more group, which holds the rows of all the tiny groups.

    `coded`, `design` and `is_first_line` are the arguments that `gather_evidence` was given.
    """
    if len(health.tiny) < 2:
        return evidence
    name = name_together(health)
    # The rows are coded as two groups. All the judged ones stand under the reference's name.
    members = {design.reference: health.judged, name: health.tiny}
    changes: dict[str, Any] = {"groups": tuple(members)}
    for field in _POPULATION_FIELDS:
        if table := getattr(design, field):
            changes[field] = {
                side: tuple(np.sum([table[group] for group in groups], axis=0).tolist())
                for side, groups in members.items()
            }
    is_tiny = np.isin(design.groups, health.tiny).astype(np.intp)
    joined = gather_evidence(
        replace(coded, group=is_tiny[coded.group], groups=2),
        design.model_copy(update=changes),
        is_first_line,
        draws=evidence["sample"][design.reference].size,
    )
    return {
        basis: by_group | {name: joined.get(basis, joined["sample"])[name]}
        for basis, by_group in evidence.items()
    }
