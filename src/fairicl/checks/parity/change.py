"""Tests whether the ratios between groups differ between two runs on the same rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fairicl.checks.change import PairedTest, RowPairing, Worsening
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.stats.counts import Codes, Floats, encode_as_asked, population_totals
from fairicl.stats.design import Design
from fairicl.stats.names import BAND, METRIC_NAMES, TINY, Basis
from fairicl.stats.overlap import stopped_apart, unpaired_counts
from fairicl.stats.paired import Disparity, disparity_change, paired_table
from fairicl.stats.reasons import HealthCause
from fairicl.words import few


def paired_ratio_test(pairing: RowPairing, metrics: Sequence[str], basis: Basis) -> PairedTest:
    """Test the change in the mean, over these metrics, of the widest |log ratio|."""
    old, design, answered = pairing.old_coded, pairing.design, pairing.answered
    selection_only = tuple(metrics) == ("di",)
    if not (old.labelled or selection_only):
        return PairedTest(None, (HealthCause.NO_LABELS.value,))
    if selection_only and not old.has_label.all():
        old = old.without_labels()
    usable = answered & old.has_label if old.labelled else answered
    table = paired_table(old, old.prediction, pairing.new_coded.prediction, usable)
    if basis == "population" or design.look:
        mix = population_totals(old, design)
    else:
        mix = old.cell_totals(usable)
    unpaired, unpaired_rows = _unpaired(pairing, labelled=old.labelled)
    groups, notes = _comparable_groups(table, mix, metrics, design)
    if not groups:
        return PairedTest(None, notes, unpaired_rows)
    positive_shares = mix[:, 1] / np.maximum(mix.sum(axis=1), 1e-300)
    disparity = Disparity(groups, positive_shares)
    change = disparity_change(table, disparity, unpaired, design.look, for_gate=pairing.for_gate)
    return PairedTest(change, notes, unpaired_rows)


def ratio_worsenings(
    old: GroupRatios, new: GroupRatios, metric: str, change: float, high: float
) -> Iterator[Worsening]:
    """Yield a ratio's possible worsenings. Intersections need not pass, so they yield fewer."""
    title = METRIC_NAMES[metric] + (new.design.scope if new.design.is_part else "")
    if not new.design.attributes and new.parity(metric, new.design.basis).verdict != "pass":
        yield material_worsening(title, change, high)
    # The paired test leaves out the tiny groups, so only their estimates can be compared.
    if (after := _tiny_groups_distance(new, metric)) is not None:
        before = _tiny_groups_distance(old, metric) or 0.0
        change = 0.0 if after == before else after - before
        high = change if change <= math.log(BAND[1]) else math.nan
        yield material_worsening(f"{title} for the smallest groups together", change, high)


def material_worsening(title: str, change: float, high: float) -> Worsening:
    """Return a change in |log ratio| against its limit. A factor of 1.25 is material."""
    size = f"a factor of {BAND[1]}"
    return Worsening(title, float(change), float(high), math.log(BAND[1]), size)


def _tiny_groups_distance(ratios: GroupRatios, metric: str) -> float | None:
    return max((ratio.distance for ratio in ratios.tiny_objections(metric)), default=None)


def _unpaired(pairing: RowPairing, *, labelled: bool) -> tuple[Codes | None, int]:
    """Count the rows that only one run came to, by [group, label, run, answer], and in all."""
    if not stopped_apart(pairing.old.design, pairing.new.design):
        return None, 0
    counts, rows = [], 0
    runs = (pairing.old, pairing.old_positions), (pairing.new, pairing.new_positions)
    for run, shared in runs:
        coded = encode_as_asked(run.predictions, pairing.old.design)
        if coded.person is not None:
            # Further rows of the paired people are no independent evidence.
            return None, 0
        is_unpaired = np.ones(len(coded.group), dtype=bool)
        is_unpaired[shared] = False
        coded = coded if labelled else coded.without_labels()
        counts.append(unpaired_counts(coded, is_unpaired))
        rows += int((is_unpaired & coded.answered).sum())
    return (np.stack(counts, axis=2), rows) if rows else (None, 0)


def _comparable_groups(
    table: Codes, mix: Floats, metrics: Sequence[str], design: Design
) -> tuple[dict[str, Sequence[int]], tuple[str, ...]]:
    """Return, for each metric, the groups with enough rows to compare, and notes on the rest.

    The groups are chosen by the true labels alone, as choosing by the answers would bias the test.
    """
    sizes = table.sum(axis=(2, 3))
    reference = design.groups.index(design.reference)
    groups: dict[str, Sequence[int]] = {}
    notes = []
    for metric in metrics:
        if metric in ("di", "accuracy"):
            enough = (sizes.sum(axis=1) >= TINY) & ((sizes > 0) | (mix == 0)).all(axis=1)
        else:
            labels = {"tpr": [1], "fpr": [0]}.get(metric, [0, 1])
            enough = sizes[:, labels].min(axis=1) >= TINY
        if not enough.all():
            small = few(design.groups[position] for position in np.flatnonzero(~enough))
            notes.append(f"too few rows to compare the {METRIC_NAMES[metric]} of {small}")
        if enough.sum() > 1:
            positions = np.flatnonzero(enough).tolist()
            groups[metric] = sorted(positions, key=lambda position: position != reference)
    return groups, tuple(notes)
