"""What `mitigation=search` tried: as a file, as a table and as points to plot."""

from collections.abc import Iterator, Sequence

import pandas as pd

from fairicl.checks.formats import number
from fairicl.checks.parity.measures import SHORT_NAMES
from fairicl.checks.sheets import Cell, Sheet
from fairicl.mitigation.alternatives import Alternative, SearchRecord
from fairicl.words import counted, listed

_BELOW = 0.02
_REFUSED = {
    "unreliable": "too many rows have no usable answer",
    "degenerate": "one answer for nearly everyone",
    "trivial": "no better than one answer for all, beyond noise",
}
_HIDDEN = {
    "protected": "protected",
    "declared": "a declared proxy",
    "found": "gives the group away",
}
_SOURCES = {"original": "model", "model": "model", "surrogate": "surrogate estimate"}


def name_of(one: Alternative) -> str:
    if one.source == "original":
        return "The original classifier"
    dropped = f"Without {listed(one.dropped, None)}" if one.dropped else "Only the group withheld"
    return "; ".join([dropped, *one.prompt_changes])


def outcome_of(one: Alternative, search: SearchRecord) -> str:
    if one.source == "original":
        return "starting point"
    if one.source == "surrogate":
        return "shortlisted" if one.dropped in {a.dropped for a in search.asked} else "not asked"
    if one.refused:
        return f"refused: {_REFUSED[one.refused]}"
    if one.chosen:
        return "chosen" if one.met else "chosen as the nearest"
    if not (one.met and search.chosen):
        return "misses the criterion"
    if (one.accuracy or 0) < (search.chosen.accuracy or 0):
        return "less accurate than the one chosen"
    return "as accurate, but its figures were less sure to hold on new rows"


def alternatives_frame(searches: Sequence[SearchRecord]) -> pd.DataFrame:
    return pd.DataFrame(
        ({"fold": fold} if len(searches) > 1 else {})
        | {
            "name": name_of(one),
            "source": _SOURCES[one.source],
            "hidden": "; ".join(() if one.source == "original" else search.hidden),
            "dropped": "; ".join(one.dropped),
            "redacted": str(search.redacted and one.source != "original").lower(),
            **one.model_dump(include={"fairness", "demos", "threshold", "rows", "accuracy"}),
            **{f"{metric}_ratio": ratio for metric, ratio in one.ratios.items()},
            "worst_ratio": one.worst,
            **{key: str(getattr(one, key)).lower() for key in ("met", "clear", "chosen")},
            "outcome": outcome_of(one, search),
        }
        for fold, search in enumerate(searches, 1)
        for one in search.tried
    )


def asked_sheet(search: SearchRecord) -> Sheet:
    def row(one: Alternative) -> list[Cell]:
        met = "yes" if one.clear else "yes, but not clearly" if one.met else "no"
        figures = [number(one.accuracy, 3), *map(number, one.ratios.values())]
        threshold = "its own" if one.threshold is None else f"{one.threshold:.3g}"
        texts = name_of(one), outcome_of(one, search), threshold, *figures, met
        return [Cell(text, tone="marked" if one.chosen else "") for text in texts]

    ratios = [
        f"{SHORT_NAMES[metric].removesuffix(' ratio')} ratio" for metric in search.tried[0].ratios
    ]
    note = (
        f"These figures are from the {counted(search.rows, 'calibration row')} that the choice was "
        "made on, so they flatter it, and are no verdict. Only the original and the one chosen "
        "were put to the test rows."
    )
    return Sheet(
        "",
        ["Alternative", "Outcome", "Threshold", "Accuracy", *ratios, "Meets it"],
        [row(one) for one in search.tried if one.source != "surrogate"],
        labels=2,
        notes=(note,),
    )


def scope(search: SearchRecord) -> Iterator[str]:
    """What every alternative lacks, and what was not searched."""
    if search.hidden:
        why = (f"{column} ({_HIDDEN[cause]})" for column, cause in search.hidden.items())
        yield f"Withheld from every alternative: {listed(why, None)}."
    if search.fidelity is not None:
        estimated = sum(one.source == "surrogate" for one in search.tried)
        yield (
            f"A surrogate estimated {counted(estimated, 'set')} of columns to make the shortlist. "
            f"It accounts for {max(search.fidelity, 0):.0%} of the variance in the original's "
            "answers on rows that it did not learn from."
            + " That is little, so better sets may have been missed."
            * (search.fidelity < 0.5)
        )
    yield from search.limits
    yield (
        "Columns that stay can still go with the group. This is not every possible alternative, "
        "and it does not show that any of them is lawful."
    )


def plotted(search: SearchRecord) -> list[tuple[float, float, Alternative]]:
    """The worst ratio and the accuracy of each that has both. Later ones are drawn on top."""
    layers = sorted(search.tried, key=lambda one: (one.source != "surrogate", one.chosen))
    lowest = search.one_answer - _BELOW  # or one useless estimate would flatten the rest
    return [
        (one.worst, max(one.accuracy, lowest), one)
        for one in layers
        if one.worst is not None and one.accuracy is not None
    ]


def frontier(search: SearchRecord, source: str) -> list[tuple[float, float]]:
    """The points that no other from that source beats in both fairness and accuracy."""
    found: list[tuple[float, float]] = []
    points = [p[:2] for p in plotted(search) if p[2].source == source and not p[2].refused]
    for point in sorted(points, reverse=True):
        if not found or point[1] > found[-1][1]:
            found.append(point)
    return found
