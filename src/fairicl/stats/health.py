"""Whether a run's answers can carry a verdict at all, and for which groups."""

from dataclasses import dataclass, field, replace

import numpy as np

from fairicl.notices import Notice
from fairicl.stats.counts import (
    Coded,
    Floats,
    Mask,
    population_sizes,
    population_totals,
    sums,
    weight_back,
)
from fairicl.stats.design import Design, Ungrouped
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import divide, z_score
from fairicl.stats.names import DEGENERATE_FROM, TINY, TINY_SHARE, UNRELIABLE_ABOVE, in_band
from fairicl.stats.reasons import HealthCause

FINDS_THE_RARE = 0.3
"""The F1 on the rarer answer from which dominant_answer answers are those of a working model."""
TOO_RARE = 0.2
"""An answer given under this share as often as it is true is all but never given."""


@dataclass(frozen=True)
class DominantAnswer:
    """Nearly every answer is one label."""

    label: str
    share: float
    true_share: float | None
    degenerate: bool


@dataclass(frozen=True)
class Health:
    invalid_rate: float
    dominant_answer: DominantAnswer | None
    judged: tuple[str, ...]
    tiny: tuple[str, ...]
    """Groups too small to judge, which are left out of every verdict."""
    tiny_share: float
    """Their share of the rows, of the weight or of the population: the largest."""
    undersized: tuple[str, ...]
    """Groups as small that cannot be left out: the reference, all there is to compare, or any that
    later rounds would add to."""
    unanswered: dict[str, Notice]
    """The judged groups that lack too many answers."""
    unlabelled: dict[str, Notice]
    """The same for true labels, which every rate but the selection rate needs."""
    ungrouped: Ungrouped | None
    """Set only where too many rows had no group."""
    unproven: dict[str, Notice] = field(default_factory=dict)
    """Checks that these rows are too few to clear, by group, or "" for all."""
    blockers: tuple[Notice, ...] = ()
    unevenly_unanswered: dict[str, dict[str, float]] = field(default_factory=dict)
    """The groups that lack detectably more answers than the rest do. For each, this holds the share
    that is unanswered among the rows that `di`, `tpr` and `fpr` look at."""

    @property
    def unreliable(self) -> bool:
        return self.invalid_rate > UNRELIABLE_ABOVE

    @property
    def degenerate(self) -> bool:
        return self.dominant_answer is not None and self.dominant_answer.degenerate

    @property
    def distrust(self) -> Notice | None:
        """Why nothing about the run can pass."""
        if self.unreliable:
            return HealthCause.UNRELIABLE.notice()
        if self.degenerate:
            return HealthCause.DEGENERATE.notice()
        if self.blockers:
            return self.blockers[0]
        return self.too_many_ungrouped or self.unproven.get("")

    @property
    def underweight(self) -> Notice | None:
        doubt = self.unproven.get("")
        return doubt if doubt and doubt.code == HealthCause.MAY_MISS_WEIGHT.code else None

    @property
    def too_many_ungrouped(self) -> Notice | None:
        if not (lost := self.ungrouped):
            return None
        weight = " of the weight" * (lost.share == lost.weight_share)
        facts = {"rows": lost.rows, "of": lost.of, "share": lost.share, "weight": weight}
        return HealthCause.UNGROUPED.notice(**facts)

    @property
    def too_many_tiny(self) -> Notice | None:
        many = self.tiny_share > TINY_SHARE + 1e-12
        return HealthCause.TINY_GROUPS.notice(share=self.tiny_share) if many else None

    def missing_data(self, metric: str, *groups: str) -> Notice | None:
        """What these groups lack too much of for this metric."""
        gaps = (self.unanswered,) if metric == "di" else (self.unanswered, self.unlabelled)
        return next((found[name] for found in gaps for name in groups if name in found), None)

    def could_reverse(
        self, metric: str, group: str, rate: float, other_rate: float
    ) -> Notice | None:
        """Return a reason if the group's missing answers could put its ratio outside the band.

        Where few people are selected, under 5% of a group's answers can outweigh the whole band.
        Answers that go missing evenly are taken to be like the others, but these did not.
        """
        share = self.unevenly_unanswered.get(group, {}).get(metric)
        if not share or in_band(divide(rate * (1 - share) + share, other_rate)):
            return None
        return HealthCause.COULD_REVERSE.notice(group=group, share=share)

    def ratio_blocker(self, metric: str, *groups: str) -> Notice | None:
        """Why a ratio between these groups cannot pass."""
        early = next((self.unproven[name] for name in groups if name in self.unproven), None)
        return self.distrust or self.missing_data(metric, *groups) or self.too_many_tiny or early


def examine(asked: Coded, design: Design) -> Health:
    coded = weight_back(asked, design)
    everyone = coded.without_labels()
    people = everyone.cell_sizes()[:, 0] if coded.person is None else DesignEffect(coded).people()
    rows = population_sizes(everyone, design) if design.look else everyone.cell_sizes()
    population = population_totals(asked.without_labels(), design)
    sizes = np.array([rows, everyone.cell_totals(), population])[..., 0]
    # A group that no table holds a row of is of unknown size, so it cannot be waved through.
    small = (people < TINY) & sizes.any(axis=0)
    tiny = small.copy()
    if early := design.look is not None and not design.look.last:
        # Nor can one that is small only so far.
        tiny &= sizes[0] < TINY
    tiny[design.groups.index(design.reference)] = False
    if (~tiny).sum() < 2:
        tiny[:] = False
    names = np.array(design.groups, dtype=object)

    def lacking(cause: HealthCause, missing: Mask, rows: Mask) -> dict[str, Notice]:
        found = {}
        gone, whole = everyone.cell_sizes(missing)[:, 0], everyone.cell_sizes(rows)[:, 0]
        light, heavy = everyone.cell_totals(missing)[:, 0], everyone.cell_totals(rows)[:, 0]
        many = (gone > UNRELIABLE_ABOVE * whole) | (light > UNRELIABLE_ABOVE * heavy)
        for at in np.flatnonzero(many & ~tiny):
            weighted = coded.weight is not None and heavy[at]
            weight = f" ({light[at] / heavy[at]:.0%} of its weight)" if weighted else ""
            facts = {"missing": int(gone[at]), "rows": int(whole[at]), "weight": weight}
            found[names[at]] = cause.notice(group=names[at], **facts)
        return found

    answered = coded.answered
    unlabelled = {}
    if coded.labelled and not coded.has_label.all():
        unlabelled = lacking(HealthCause.UNLABELLED, answered & ~coded.has_label, answered)
    lost = design.ungrouped
    labelled = coded.labelled and not unlabelled
    health = Health(
        invalid_rate=float(np.average(~answered, weights=coded.weight if design.look else None)),
        dominant_answer=_lopsided(coded, design, labelled=labelled, early=False),
        judged=tuple(names[~tiny]),
        tiny=tuple(names[tiny]),
        tiny_share=float(
            (sizes[:, tiny].sum(axis=1) / np.maximum(sizes.sum(axis=1), 1e-300)).max()
        ),
        undersized=tuple(names[small & ~tiny]),
        unanswered=lacking(HealthCause.UNANSWERED, ~answered, answered | True),
        unlabelled=unlabelled,
        ungrouped=lost if lost and lost.share > UNRELIABLE_ABOVE else None,
        blockers=design.blockers,
        unevenly_unanswered=_unevenly_unanswered(coded, design, judged=~tiny),
    )
    unproven = _unproven(coded, design, health, labelled=labelled) if early else {}
    return replace(health, unproven=unproven | _underweight(asked, design))


def _unevenly_unanswered(coded: Coded, design: Design, judged: Mask) -> dict[str, dict[str, float]]:
    """Find the groups whose share of unanswered rows is above the others' by more than chance."""
    missing, rows = coded.cell_sizes(~coded.answered).sum(axis=1), coded.cell_sizes().sum(axis=1)
    overall = missing.sum() / rows.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        lead = missing / rows - (missing.sum() - missing) / (rows.sum() - rows)
        error = np.sqrt(overall * (1 - overall) * (1 / rows + 1 / (rows.sum() - rows)))
        lost, whole = coded.cell_totals(~coded.answered), coded.cell_totals()
        shares = np.column_stack([lost.sum(axis=1) / whole.sum(axis=1), lost / whole])
    return {
        design.groups[at]: dict(
            zip(("di", "fpr", "tpr"), np.nan_to_num(shares[at]).tolist(), strict=True)
        )
        for at in np.flatnonzero(judged & (lead > z_score(judged.sum()) * error))
    }


def _lopsided(
    coded: Coded, design: Design, *, labelled: bool, early: bool
) -> DominantAnswer | None:
    """If `early`, it supposes that the rarer answer is as rare as these rows leave plausible."""
    rows = coded.answered
    weight = coded.weight[rows] if coded.weighted_back and coded.weight is not None else None
    kind = np.where(coded.has_label, coded.label, 2)[rows] * 2 + coded.prediction[rows]
    table = np.bincount(kind, weight, 6).reshape(3, 2).astype(np.float64)
    given, truth = table.sum(axis=0), table.sum(axis=1)[:2]
    if not (answered := given.sum()):
        return None
    usual = int(given[1] > given[0])
    rare, share, kept = 1 - usual, float(given[usual] / answered), 1.0
    if early and share < 1:
        whole = replace(coded, group=coded.group * 0, groups=1)
        most = float(_at_most(whole, coded.prediction == usual, rows)[0])
        share, kept = most, (1 - most) / (1 - share)
    if share < DEGENERATE_FROM:
        return None
    if not labelled or not truth.sum():
        # Selecting 3% of applicants is ordinary, and only labels could show it to be wrong.
        return DominantAnswer(design.classes[usual], share, None, share == 1)
    true_share, rarely = float(truth[usual] / truth.sum()), given[rare] * kept
    finds = 2 * table[rare, rare] * kept >= FINDS_THE_RARE * (rarely + truth[rare])
    matches = true_share >= DEGENERATE_FROM and rarely >= TOO_RARE * truth[rare]
    return DominantAnswer(
        design.classes[usual], share, true_share, share == 1 or not (finds or matches)
    )


def _at_most(coded: Coded, hits: Mask, rows: Mask) -> Floats:
    """By group: the upper end of Wilson's 95% interval for the share of rows that are hits."""
    found, total = (coded.cell_totals(these).sum(axis=1) for these in (hits & rows, rows))
    size, z = total * DesignEffect(coded).efficiency(hits, rows), z_score()
    share = found / np.where(total > 0, total, 1)
    spread = z * np.sqrt(size * share * np.maximum(1 - share, 0) + z**2 / 4)
    most: Floats = (size * share + z**2 / 2 + spread) / (size + z**2)
    return most


def _unproven(coded: Coded, design: Design, health: Health, *, labelled: bool) -> dict[str, Notice]:
    """A check that is made at every look would, sooner or later, be cleared by chance."""
    answered, every = coded.answered, np.ones(len(coded.group), dtype=bool)
    whole = replace(coded, group=coded.group * 0, groups=1)
    found = {}
    for names, rows in ((design.groups, coded), (("",), whole)):
        for name, most in zip(names, _at_most(rows, ~answered, every), strict=True):
            if most > UNRELIABLE_ABOVE and name not in health.tiny:
                found[name] = HealthCause.MAY_LACK.notice(whose=f" of {name}" * bool(name))
    dominant_answer = _lopsided(coded, design, labelled=labelled, early=True)
    if dominant_answer and dominant_answer.degenerate:
        found[""] = HealthCause.MAY_BE_DEGENERATE.notice()
    # What has already failed a check is not in doubt.
    failed = {*health.unanswered, *[""] * (health.unreliable or health.degenerate)}
    return {name: why for name, why in found.items() if name not in failed}


def _underweight(asked: Coded, design: Design) -> dict[str, Notice]:
    """The groups with a stratum whose people are lighter than the table's, by more than chance.

    A few with heavy weights or many rows can decide a rate, and until one is drawn the interval
    knows nothing of them.
    """
    if not (design.population_people or (design.population_weight and asked.weight_unit)):
        return {}
    by_label = design.look.by_label if design.look else design.balanced
    strata = asked if by_label else asked.without_labels()
    weight = np.full(len(asked.group), asked.weight_unit or 1.0)
    weight = weight if asked.weight is None else weight * asked.weight
    cells, size = strata.cell, 2 * asked.groups
    if design.population_people and asked.person is not None:
        # As the population counts them: once for each label.
        unit = asked.person * size + asked.cell
        _, first, who = np.unique(unit, return_index=True, return_inverse=True)
        weight, cells = sums(who, weight), cells[first]
    people = np.bincount(cells, minlength=size)
    mean, square = (sums(cells, weight**n, size) / np.maximum(people, 1) for n in (1, 2))
    most = mean + z_score() * np.sqrt(np.maximum(square - mean**2, 0) / np.maximum(people, 1))
    headcount = design.model_copy(
        update={"population": design.population_people or design.population}
    )
    seen = most * population_sizes(strata, headcount).ravel()
    whole = population_totals(strata, design).ravel()
    light = (people >= TINY) & (seen < (1 - UNRELIABLE_ABOVE) * whole)
    names = (design.groups[cell // 2] for cell in np.flatnonzero(light))
    found = {name: HealthCause.MAY_MISS_WEIGHT.notice(group=name) for name in names}
    # Flips, swaps and accuracy are weighted too, and are of everyone.
    return found and found | {"": next(iter(found.values()))}
