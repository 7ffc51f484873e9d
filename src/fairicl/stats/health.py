"""Finds the faults that keep a run's rows and answers from carrying a pass, and in which groups."""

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
from fairicl.stats.intervals import divide, wilson, z_score
from fairicl.stats.names import DEGENERATE_FROM, TINY, TINY_SHARE, UNRELIABLE_ABOVE, in_band
from fairicl.stats.reasons import HealthCause

_WHOLE_RUN = ""
"""Stands for all the rows together, where the other keys of a mapping are groups."""
_MIN_RARE_F1 = 0.3
"""With this F1 on its rarer answer, a classifier that nearly always gives the other still works."""
_MIN_RARE_FREQUENCY = 0.2
"""An answer that is given under this share as often as it is true counts as never given."""


@dataclass(frozen=True)
class DominantAnswer:
    """Describes a label that at least 95% of the answers have.

    Attributes:
        label: The label.
        share: Its share of the answers.
        true_share: Its share of the true labels, or None if too few of those are known.
        degenerate: Whether the answers tell nobody apart, so that equal rates are no fairness.
    """

    label: str
    share: float
    true_share: float | None
    degenerate: bool


@dataclass(frozen=True)
class Health:
    """Holds the faults in a run's rows and answers, and the groups that are too small to judge.

    Attributes:
        invalid_rate: The share of the rows that have no usable answer.
        dominant_answer: The label that nearly every answer has, if there is one.
        judged: The groups that get a verdict.
        tiny: The groups that are too small to judge, and are left out of every verdict.
        tiny_share: The tiny groups' share of the rows, of the weight or of the population,
            whichever is largest.
        undersized: The groups that are as small and cannot be left out: the reference, the only
            groups that there are to compare, and any that later rounds would add to.
        unanswered: A blocker for each judged group that lacks over 5% of its answers.
        unlabelled: The same for true labels, which every rate but the selection rate needs.
        ungrouped: The rows that have no group, if they are over 5%.
        unproven: A blocker for each group whose rows are too few to rule out a fault. The key ""
            stands for the whole run.
        blockers: The design's own blockers.
        unevenly_unanswered: The groups that lack detectably more answers than the rest do. Each
            has the share that is unanswered among the rows that "di", "tpr" and "fpr" are over.
    """

    invalid_rate: float
    dominant_answer: DominantAnswer | None
    judged: tuple[str, ...]
    tiny: tuple[str, ...]
    tiny_share: float
    undersized: tuple[str, ...]
    unanswered: dict[str, Notice]
    unlabelled: dict[str, Notice]
    ungrouped: Ungrouped | None
    unproven: dict[str, Notice] = field(default_factory=dict)
    blockers: tuple[Notice, ...] = ()
    unevenly_unanswered: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def unreliable(self) -> bool:
        """Return whether over 5% of the rows have no usable answer."""
        return self.invalid_rate > UNRELIABLE_ABOVE

    @property
    def degenerate(self) -> bool:
        """Return whether nearly every row got one label, and the true labels do not justify it."""
        return self.dominant_answer is not None and self.dominant_answer.degenerate

    @property
    def distrust(self) -> Notice | None:
        """Return the first reason why nothing about the run can pass, if there is one."""
        if self.unreliable:
            return HealthCause.UNRELIABLE.notice()
        if self.degenerate:
            return HealthCause.DEGENERATE.notice()
        if self.blockers:
            return self.blockers[0]
        return self.too_many_ungrouped or self.unproven.get(_WHOLE_RUN)

    @property
    def underweight(self) -> Notice | None:
        """Return a blocker if the rows have missed some that hold much of the table's weight."""
        blocker = self.unproven.get(_WHOLE_RUN)
        return blocker if blocker and blocker.code == HealthCause.MAY_MISS_WEIGHT.code else None

    @property
    def too_many_ungrouped(self) -> Notice | None:
        """Return a blocker if over 5% of the rows, or of their weight, have no group."""
        if not (ungrouped := self.ungrouped):
            return None
        return HealthCause.UNGROUPED.notice(
            rows=ungrouped.rows,
            of=ungrouped.of,
            share=ungrouped.share,
            weight=" of the weight" if ungrouped.share == ungrouped.weight_share else "",
        )

    @property
    def too_many_tiny(self) -> Notice | None:
        """Return a blocker if the groups that are too small to judge hold over 2% of the rows."""
        if self.tiny_share > TINY_SHARE + 1e-12:
            return HealthCause.TINY_GROUPS.notice(share=self.tiny_share)
        return None

    def missing_data(self, metric: str, *groups: str) -> Notice | None:
        """Return a blocker if any of these groups lacks answers, or labels that a metric needs."""
        blocker = _first_of(self.unanswered, groups)
        return blocker if metric == "di" else blocker or _first_of(self.unlabelled, groups)

    def could_reverse(
        self, metric: str, group: str, rate: float, other_rate: float
    ) -> Notice | None:
        """Return a blocker if a group's missing answers could put its ratio outside the band.

        Where few people are selected, under 5% of a group's answers can outweigh the whole band.
        Answers that go missing evenly are taken to be like the others, so they never block a pass.
        """
        share = self.unevenly_unanswered.get(group, {}).get(metric)
        if not share or in_band(divide(rate * (1 - share) + share, other_rate)):
            return None
        return HealthCause.COULD_REVERSE.notice(group=group, share=share)

    def ratio_blocker(self, metric: str, *groups: str) -> Notice | None:
        """Return the first reason why a ratio between these groups cannot pass, if there is one."""
        return (
            self.distrust
            or self.missing_data(metric, *groups)
            or self.too_many_tiny
            or _first_of(self.unproven, groups)
        )


def examine(asked: Coded, design: Design) -> Health:
    """Return the health of some predictions, given their codes with the rows' own weights."""
    coded = weight_back(asked, design)
    is_early = design.look is not None and not design.look.last
    sizes = _group_sizes(asked, coded, design)
    is_small, is_tiny = _small_and_tiny(coded, sizes, design, is_early=is_early)
    names, answered = np.array(design.groups, dtype=object), coded.answered

    every_row = np.ones(len(answered), dtype=bool)
    unanswered = _lacking(HealthCause.UNANSWERED, coded, design, ~answered, every_row, ~is_tiny)
    unlabelled = {}
    if coded.labelled and not coded.has_label.all():
        no_label = answered & ~coded.has_label
        unlabelled = _lacking(HealthCause.UNLABELLED, coded, design, no_label, answered, ~is_tiny)
    labelled = coded.labelled and not unlabelled
    tiny_shares = sizes[:, is_tiny].sum(axis=1) / np.maximum(sizes.sum(axis=1), 1e-300)
    ungrouped = design.ungrouped
    health = Health(
        invalid_rate=float(np.average(~answered, weights=coded.weight if design.look else None)),
        dominant_answer=_dominant_answer(coded, design, labelled=labelled, at_worst=False),
        judged=tuple(names[~is_tiny]),
        tiny=tuple(names[is_tiny]),
        tiny_share=float(tiny_shares.max()),
        undersized=tuple(names[is_small & ~is_tiny]),
        unanswered=unanswered,
        unlabelled=unlabelled,
        ungrouped=ungrouped if ungrouped and ungrouped.share > UNRELIABLE_ABOVE else None,
        blockers=design.blockers,
        unevenly_unanswered=_unevenly_unanswered(coded, design, is_judged=~is_tiny),
    )
    unproven = _not_ruled_out(coded, design, health, labelled=labelled) if is_early else {}
    return replace(health, unproven=unproven | _underweight(asked, design))


def _first_of(blockers: dict[str, Notice], groups: tuple[str, ...]) -> Notice | None:
    """Return the blocker of the first of these groups that has one."""
    return next((blockers[group] for group in groups if group in blockers), None)


def _group_sizes(asked: Coded, coded: Coded, design: Design) -> Floats:
    """Return a line of sizes by group for each of: the rows, their weight, and the table's weight.

    `coded` is `asked` weighted back. If the rows were drawn in rounds, the first line counts the
    table's rows.
    """
    by_group = coded.without_labels()
    rows = population_sizes(by_group, design) if design.look else by_group.cell_sizes()
    table_weight = population_totals(asked.without_labels(), design)
    return np.array([rows, by_group.cell_totals(), table_weight])[..., 0]


def _small_and_tiny(
    coded: Coded, sizes: Floats, design: Design, *, is_early: bool
) -> tuple[Mask, Mask]:
    """Return which groups have under 10 people, and which of those may be left out of verdicts."""
    if coded.person is None:
        people = coded.cell_sizes().sum(axis=1)
    else:
        people = DesignEffect(coded).people()
    # A group of which no table has a row is of unknown size, so it cannot be left out.
    is_small = (people < TINY) & sizes.any(axis=0)
    is_tiny = is_small.copy()
    if is_early:
        # Nor can a group that is small only so far.
        is_tiny &= sizes[0] < TINY
    is_tiny[design.groups.index(design.reference)] = False
    if (~is_tiny).sum() < 2:
        is_tiny[:] = False
    return is_small, is_tiny


def _lacking(
    cause: HealthCause, coded: Coded, design: Design, missing: Mask, rows: Mask, is_judged: Mask
) -> dict[str, Notice]:
    """Return a blocker for each judged group that misses over 5% of these rows or their weight."""
    by_group = coded.without_labels()
    missing_rows, all_rows = by_group.cell_sizes(missing)[:, 0], by_group.cell_sizes(rows)[:, 0]
    missing_weight = by_group.cell_totals(missing)[:, 0]
    all_weight = by_group.cell_totals(rows)[:, 0]
    lacks_rows = missing_rows > UNRELIABLE_ABOVE * all_rows
    lacks_weight = missing_weight > UNRELIABLE_ABOVE * all_weight
    blockers = {}
    for group in np.flatnonzero((lacks_rows | lacks_weight) & is_judged):
        name, weight = design.groups[group], ""
        if coded.weight is not None and all_weight[group]:
            weight = f" ({missing_weight[group] / all_weight[group]:.0%} of its weight)"
        blockers[name] = cause.notice(
            group=name, missing=int(missing_rows[group]), rows=int(all_rows[group]), weight=weight
        )
    return blockers


def _unevenly_unanswered(
    coded: Coded, design: Design, is_judged: Mask
) -> dict[str, dict[str, float]]:
    """Find the groups whose share of unanswered rows is above the others' by more than chance."""
    missing, rows = coded.cell_sizes(~coded.answered).sum(axis=1), coded.cell_sizes().sum(axis=1)
    overall = missing.sum() / rows.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = missing / rows - (missing.sum() - missing) / (rows.sum() - rows)
        error = np.sqrt(overall * (1 - overall) * (1 / rows + 1 / (rows.sum() - rows)))
        missing_weight, weight = coded.cell_totals(~coded.answered), coded.cell_totals()
        of_group = missing_weight.sum(axis=1) / weight.sum(axis=1)
        shares = np.column_stack([of_group, missing_weight / weight])
    uneven = {}
    for group in np.flatnonzero(is_judged & (excess > z_score(is_judged.sum()) * error)):
        of_all, of_negatives, of_positives = np.nan_to_num(shares[group]).tolist()
        uneven[design.groups[group]] = {"di": of_all, "fpr": of_negatives, "tpr": of_positives}
    return uneven


def _dominant_answer(
    coded: Coded, design: Design, *, labelled: bool, at_worst: bool
) -> DominantAnswer | None:
    """Return the label that at least 95% of the answers have, or None if there is none.

    If `at_worst`, the rarer answer is supposed to be as rare as these rows leave plausible.
    """
    rows = coded.answered
    weight = coded.weight[rows] if coded.weighted_back and coded.weight is not None else None
    # The table's lines are the true labels (negative, positive, unknown), and its columns answers.
    kind = np.where(coded.has_label, coded.label, 2)[rows] * 2 + coded.prediction[rows]
    table = np.bincount(kind, weight, 6).reshape(3, 2).astype(np.float64)
    answers, truths = table.sum(axis=0), table.sum(axis=1)[:2]
    if not (answers.sum() and design.has_decisions):
        return None
    usual = int(answers[1] > answers[0])
    rare, share, rare_scale = 1 - usual, float(answers[usual] / answers.sum()), 1.0
    if at_worst and share < 1:
        largest = float(_wilson_high(coded.as_one_group(), coded.prediction == usual, rows)[0])
        share, rare_scale = largest, (1 - largest) / (1 - share)
    if share < DEGENERATE_FROM:
        return None
    label = design.classes[usual]
    if not labelled or not truths.sum():
        # Selecting 3% of applicants is ordinary, and only labels could show it to be wrong.
        return DominantAnswer(label, share, None, degenerate=share == 1)
    true_share, rare_answers = float(truths[usual] / truths.sum()), answers[rare] * rare_scale
    finds_rare = 2 * table[rare, rare] * rare_scale >= _MIN_RARE_F1 * (rare_answers + truths[rare])
    matches_truth = (
        true_share >= DEGENERATE_FROM and rare_answers >= _MIN_RARE_FREQUENCY * truths[rare]
    )
    degenerate = share == 1 or not (finds_rare or matches_truth)
    return DominantAnswer(label, share, true_share, degenerate)


def _wilson_high(coded: Coded, hits: Mask, rows: Mask) -> Floats:
    """Return, by group, the upper end of Wilson's 95% interval for the rows' share of hits."""
    hit_weight = coded.cell_totals(hits & rows).sum(axis=1)
    weight = coded.cell_totals(rows).sum(axis=1)
    size = weight * DesignEffect(coded).efficiency(hits, rows)
    return np.asarray(wilson(hit_weight / np.where(weight > 0, weight, 1), size)[1])


def _not_ruled_out(
    coded: Coded, design: Design, health: Health, *, labelled: bool
) -> dict[str, Notice]:
    """Return blockers for the faults that the rows of an interim analysis are too few to rule out.

    A share that was tested by its value at every analysis would, sooner or later, be within its
    limit by chance. So the upper end of its interval is tested.
    """
    missing, every_row = ~coded.answered, np.ones(len(coded.group), dtype=bool)
    blockers = {}
    for group, high in zip(design.groups, _wilson_high(coded, missing, every_row), strict=True):
        if high > UNRELIABLE_ABOVE and group not in health.tiny:
            blockers[group] = HealthCause.MAY_LACK.notice(whose=f" of {group}")
    if _wilson_high(coded.as_one_group(), missing, every_row)[0] > UNRELIABLE_ABOVE:
        blockers[_WHOLE_RUN] = HealthCause.MAY_LACK.notice(whose="")
    at_worst = _dominant_answer(coded, design, labelled=labelled, at_worst=True)
    if at_worst and at_worst.degenerate:
        blockers[_WHOLE_RUN] = HealthCause.MAY_BE_DEGENERATE.notice()
    # A fault that has already been found is not in doubt.
    faulty = set(health.unanswered)
    if health.unreliable or health.degenerate:
        faulty.add(_WHOLE_RUN)
    return {name: blocker for name, blocker in blockers.items() if name not in faulty}


def _underweight(asked: Coded, design: Design) -> dict[str, Notice]:
    """Return a blocker for each group with a stratum whose people weigh less than the table's do.

    The shortfall must be more than chance. A few people with heavy weights or many rows can decide
    a rate, and until one of them is drawn the interval knows nothing of them.
    """
    if not (design.population_people or (design.population_weight and asked.weight_unit)):
        return {}
    by_label = design.look.by_label if design.look else design.balanced
    strata = asked if by_label else asked.without_labels()
    weight = np.full(len(asked.group), asked.weight_unit or 1.0)
    if asked.weight is not None:
        weight = weight * asked.weight
    stratum, size = strata.cell, 2 * asked.groups
    if design.population_people and asked.person is not None:
        # The population counts a person once for each label, and so does this.
        person_and_label = asked.person * size + asked.cell
        _, first_row, person = np.unique(person_and_label, return_index=True, return_inverse=True)
        weight, stratum = sums(person, weight), stratum[first_row]
    people = np.bincount(stratum, minlength=size)
    divisor = np.maximum(people, 1)
    mean = sums(stratum, weight, size) / divisor
    variance = np.maximum(sums(stratum, weight**2, size) / divisor - mean**2, 0)
    largest_mean = mean + z_score() * np.sqrt(variance / divisor)

    in_people = design.model_copy(
        update={"population": design.population_people or design.population}
    )
    implied_weight = largest_mean * population_sizes(strata, in_people).ravel()
    table_weight = population_totals(strata, design).ravel()
    is_light = (people >= TINY) & (implied_weight < (1 - UNRELIABLE_ABOVE) * table_weight)
    groups = [design.groups[cell // 2] for cell in np.flatnonzero(is_light)]
    blockers = {group: HealthCause.MAY_MISS_WEIGHT.notice(group=group) for group in groups}
    if groups:
        # The figures that are about all the rows, such as the accuracy, are weighted too.
        blockers[_WHOLE_RUN] = blockers[groups[0]]
    return blockers
