"""Whether a run's answers can carry a verdict at all, and for which groups."""

from dataclasses import dataclass

import numpy as np

from fairicl.metrics.counts import Coded, Counts, Mask, population_totals
from fairicl.metrics.effective_size import Design
from fairicl.metrics.names import DEGENERATE_FROM, TINY, TINY_SHARE, UNRELIABLE_ABOVE
from fairicl.metrics.reasons import Cause, Reason
from fairicl.metrics.setup import Setup, Ungrouped

FINDS_THE_RARE = 0.3
"""The F1 on the rarer answer from which lopsided answers are those of a working model."""
TOO_RARE = 0.2
"""An answer given under this share as often as it is true is all but never given."""


@dataclass(frozen=True)
class Lopsided:
    """Nearly every answer is one label."""

    label: str
    share: float
    true_share: float | None
    degenerate: bool


@dataclass(frozen=True)
class Health:
    invalid_rate: float
    lopsided: Lopsided | None
    judged: tuple[str, ...]
    tiny: tuple[str, ...]
    """Groups too small to judge, which are left out of every verdict."""
    tiny_share: float
    """Their share of the rows, of the weight or of the population: the largest."""
    undersized: tuple[str, ...]
    """Groups as small that cannot be left out: the reference, or all there is to compare."""
    unanswered: dict[str, Reason]
    """The judged groups that lack too many answers."""
    unlabelled: dict[str, Reason]
    """The same for true labels, which every rate but the selection rate needs."""
    ungrouped: Ungrouped | None
    """Set only where too many rows had no group."""

    @property
    def unreliable(self) -> bool:
        return self.invalid_rate > UNRELIABLE_ABOVE

    @property
    def degenerate(self) -> bool:
        return self.lopsided is not None and self.lopsided.degenerate

    @property
    def distrust(self) -> Reason | None:
        """Why nothing about the run can pass."""
        if self.unreliable:
            return Reason(Cause.UNRELIABLE)
        if self.degenerate:
            return Reason(Cause.DEGENERATE)
        return self.too_many_ungrouped

    @property
    def too_many_ungrouped(self) -> Reason | None:
        if not (lost := self.ungrouped):
            return None
        weight = " of the weight" * (lost.share == lost.weight_share)
        facts = {"rows": lost.rows, "of": lost.of, "share": lost.share, "weight": weight}
        return Reason.of(Cause.UNGROUPED, **facts)

    @property
    def too_many_tiny(self) -> Reason | None:
        many = self.tiny_share > TINY_SHARE + 1e-12
        return Reason.of(Cause.TINY_GROUPS, share=self.tiny_share) if many else None

    def gap(self, metric: str, *groups: str) -> Reason | None:
        """What these groups lack too much of for this metric."""
        gaps = (self.unanswered,) if metric == "di" else (self.unanswered, self.unlabelled)
        return next((found[name] for found in gaps for name in groups if name in found), None)

    def doubt(self, metric: str, *groups: str) -> Reason | None:
        """Why a ratio between these groups cannot pass."""
        return self.distrust or self.gap(metric, *groups) or self.too_many_tiny


def examine(coded: Coded, counts: dict[str, Counts], setup: Setup) -> Health:
    everyone = coded.without_labels()
    people = everyone.cell_sizes()[:, 0] if coded.person is None else Design(coded).people()
    sizes = np.array(
        [everyone.cell_sizes(), everyone.cell_totals(), population_totals(everyone, setup)]
    )[..., 0]
    # A group that no table holds a row of is of unknown size, so it cannot be waved through.
    small = (people < TINY) & sizes.any(axis=0)
    tiny = small.copy()
    tiny[setup.groups.index(setup.reference)] = False
    if (~tiny).sum() < 2:
        tiny[:] = False
    names = np.array(setup.groups, dtype=object)

    def lacking(cause: Cause, missing: Mask, rows: Mask) -> dict[str, Reason]:
        found = {}
        gone, whole = everyone.cell_sizes(missing)[:, 0], everyone.cell_sizes(rows)[:, 0]
        light, heavy = everyone.cell_totals(missing)[:, 0], everyone.cell_totals(rows)[:, 0]
        many = (gone > UNRELIABLE_ABOVE * whole) | (light > UNRELIABLE_ABOVE * heavy)
        for at in np.flatnonzero(many & ~tiny):
            weighted = coded.weight is not None and heavy[at]
            weight = f" ({light[at] / heavy[at]:.0%} of its weight)" if weighted else ""
            facts = {"missing": int(gone[at]), "rows": int(whole[at]), "weight": weight}
            found[names[at]] = Reason.of(cause, group=names[at], **facts)
        return found

    answered = coded.answered
    unlabelled = {}
    if coded.labelled and not coded.has_label.all():
        unlabelled = lacking(Cause.UNLABELLED, answered & ~coded.has_label, answered)
    lost = setup.ungrouped
    return Health(
        invalid_rate=int((~answered).sum()) / len(answered),
        lopsided=_lopsided(counts, setup, labelled=coded.labelled and not unlabelled),
        judged=tuple(names[~tiny]),
        tiny=tuple(names[tiny]),
        tiny_share=float(
            (sizes[:, tiny].sum(axis=1) / np.maximum(sizes.sum(axis=1), 1e-300)).max()
        ),
        undersized=tuple(names[small & ~tiny]),
        unanswered=lacking(Cause.UNANSWERED, ~answered, answered | True),
        unlabelled=unlabelled,
        ungrouped=lost if lost and lost.share > UNRELIABLE_ABOVE else None,
    )


def _lopsided(counts: dict[str, Counts], setup: Setup, *, labelled: bool) -> Lopsided | None:
    total = Counts.total(counts.values())
    answered = total.answered
    given = answered - total.selected, total.selected
    usual = int(given[1] > given[0])
    if not answered or (share := given[usual] / answered) < DEGENERATE_FROM:
        return None
    truth = total.tn + total.fp, total.tp + total.fn
    if not labelled or not sum(truth):
        # Selecting 3% of applicants is ordinary, and only labels could show it to be wrong.
        return Lopsided(setup.classes[usual], share, None, share == 1)
    true_share, rare = truth[usual] / sum(truth), 1 - usual
    finds = 2 * (total.tn, total.tp)[rare] >= FINDS_THE_RARE * (given[rare] + truth[rare])
    matches = true_share >= DEGENERATE_FROM and given[rare] >= TOO_RARE * truth[rare]
    return Lopsided(setup.classes[usual], share, true_share, share == 1 or not (finds or matches))
