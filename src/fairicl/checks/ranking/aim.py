"""Lets a search aim at a ranking, on lists of people and names that the test does not use."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from fairicl.checks.ranking.lists import DrawnLists
from fairicl.checks.ranking.table import with_answers
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.mitigation.aim import Aim, Outcomes, Portion
from fairicl.mitigation.wrappers import AppliedMitigations
from fairicl.stats.counts import Codes
from fairicl.stats.sample_size import LOG_BAND


@dataclass(frozen=True, eq=False, kw_only=True)
class ListAim(Aim):
    """Is the ratio of the groups' rates of being selected. An entry is a place in a list.

    Attributes:
        lists: What drew the lists that are this aim's rows.
    """

    lists: DrawnLists

    @classmethod
    def of(cls, lists: DrawnLists, blank_rows: Rows) -> "ListAim":
        """Return the aim on the lists that have the numbers of these rows."""
        swap = lists.swap
        is_names = swap is None or swap.noun == "name"
        return cls(
            title="the ranking",
            attribute=swap.attribute if swap else lists.attribute,
            groups=lists.groups,
            scale="ratio",
            limit=LOG_BAND[1],
            rows=lists.filled(blank_rows),
            unit=np.arange(len(blank_rows)),
            weight=np.ones(len(blank_rows)),
            masks_names=is_names,
            added_texts=tuple(chain(*swap.groups.values())) if swap and not is_names else (),
            masked_gap_is_chance=swap is not None,
            lists=lists,
        )

    @property
    def can_ask_two_groups(self) -> bool:
        """Return False, because one request is about all the groups of a list."""
        return False

    def outcomes(
        self, base: ModelClassifier, mitigations: AppliedMitigations, portion: Portion
    ) -> Outcomes:
        """Return who was selected. Two groups alone are less noisy than the extremes of many."""
        everyone = super().outcomes(base, mitigations, portion)
        if portion.groups is None:
            return everyone
        wanted = np.isin(everyone.group, portion.groups)
        return replace(everyone, **{name: one[wanted] for name, one in vars(everyone).items()})

    def read(self, at: Codes, decisions: Decisions) -> Outcomes:
        """Return an outcome for each place of these lists. Errors are clustered by list."""
        entries = self.lists.entries(self.rows.ids[at].tolist())
        table = with_answers(entries, decisions.label, decisions.status, self.lists.spec.top)
        return Outcomes(
            positive=table["selected"].to_numpy(np.float64),
            score=np.full(len(table), np.nan),
            group=np.array(list(map(self.groups.index, table["group"])), dtype=np.intp),
            person=np.repeat(np.arange(len(at)), self.lists.spec.size),
            weight=np.ones(len(table)),
        )
