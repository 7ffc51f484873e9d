"""Words the calibration of a run's scores, and lays it out as a table and a reliability diagram."""

from collections.abc import Iterator, Mapping

from fairicl.checks.calibration.by_group import GroupCalibration
from fairicl.checks.formats import number, percent, signed, span
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Block, Paragraph, ReliabilityDiagram, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.stats.calibration import BINS, Calibration
from fairicl.stats.names import TINY, Basis
from fairicl.stats.overall import Interval
from fairicl.words import counted, listed, sentence

_NAME, _TITLE, _LABEL = "calibration", "Are the scores calibrated?", "Calibration"
_EVERYONE = "Everyone"
_MAX_GROUPS_DRAWN = 8
_MIN_PEOPLE_DRAWN = 5
"""A dot for fewer people would be mostly noise, and could show one person's score and label."""
_METHOD = (
    f"Calibration is measured in {BINS} bins of score, of equal width. The interval of the "
    "expected calibration error allows for that error's upward bias in a small sample, and the "
    "intervals are widened for their number. Calibration has no bearing on the verdict."
)
_LIMIT = (
    "Scores from 0 to 1 are read as probabilities. Scores can be calibrated in every group while "
    "the decisions fail other criteria of fairness."
)


def unmeasured_section(reason: str) -> Section:
    """Return a section that says why there is no calibration, though there are scores."""
    text = Paragraph(f"Not measured: {reason}.")
    return Section(_NAME, _TITLE, [text], label=_LABEL)


def calibration_section(
    by_basis: Mapping[Basis, GroupCalibration], rows: PredictionSet, *, in_full: bool
) -> Section:
    """Return the section, on the basis of the run's verdict. It has a diagram if `in_full`."""
    design = rows.design
    found = by_basis[design.basis]
    lead = (
        "Scores are calibrated if, of the people who get a score of 0.7, 70% are truly positive "
        f"({design.classes[1]}), and so on for every score. The expected calibration error (ECE) "
        "is the mean distance between the score and that share, so 0 is perfect. It has no verdict."
    )
    summary = Paragraph(" ".join(_summary(found, is_reweighted=design.basis == "population")))
    is_balanced = design.basis == "population" and not design.look
    blocks: list[Block] = [
        Paragraph(lead, "lead"),
        summary,
        _sheet(found, by_basis["sample"] if is_balanced else None),
        *(_diagram_blocks(found) if in_full else ()),
        *(Paragraph(note, "note") for note in _notes(found, rows)),
    ]
    brief = [Paragraph(_one_line(found))]
    return Section(
        _NAME, _TITLE, blocks, brief=brief, label=_LABEL, method=[_METHOD], limits=[_LIMIT]
    )


def _summary(found: GroupCalibration, *, is_reweighted: bool) -> Iterator[str]:
    """Yield the overall error, and only those findings that sampling noise cannot explain."""
    overall, groups = found.overall, found.groups
    basis = " on the population's mix" if is_reweighted else ""
    yield (
        f"The scores' expected calibration error (ECE){basis} is {number(overall.ece.value, 3)} "
        f"(95% interval {span(overall.ece.low, overall.ece.high, 3)}); chance alone would give "
        f"about {number(overall.chance, 3)}."
    )
    by_reading: dict[str, list[str]] = {}
    for name, calibration in groups.items():
        if calibration.is_miscalibrated:
            by_reading.setdefault(_reading(calibration), []).append(name)
    if by_reading:
        clauses = (f"{reading} for {listed(names, 4)}" for reading, names in by_reading.items())
        yield f"The scores are {', and '.join(clauses)}."
    elif overall.is_miscalibrated:
        yield f"Over all the rows, the scores are {_reading(overall)}."
    else:
        yield "No miscalibration was detected."
        return
    # An error that is detected in one group and not in another is not yet a gap between them.
    if len(groups) > 1:
        yield sentence(_gap(groups) or "no difference between the groups was detected")


def _one_line(found: GroupCalibration) -> str:
    """Return the overall error and the one finding that matters most, for the terminal."""
    overall, ece = found.overall, found.overall.ece
    clause = "no miscalibration was detected"
    if overall.is_miscalibrated:
        clause = f"scores are {_reading(overall)}"
    elif names := [name for name, group in found.groups.items() if group.is_miscalibrated]:
        clause = f"scores are miscalibrated for {listed(names, 4)}"
    return f"ECE {number(ece.value)} ({span(ece.low, ece.high)}): {_gap(found.groups) or clause}."


def _gap(groups: Mapping[str, Calibration]) -> str:
    """Return a clause on two groups whose calibration differs beyond noise, or "" if none does."""
    if pair := _apart({name: group.ece for name, group in groups.items()}):
        return f"the error is larger for {pair[0]} than for {pair[1]}"
    if pair := _apart({name: group.excess for name, group in groups.items()}):
        return f"scores overrate {pair[0]} relative to {pair[1]}"
    return ""


def _apart(intervals: Mapping[str, Interval]) -> tuple[str, str] | None:
    """Return the higher and the lower of two groups whose intervals do not overlap, if any."""
    if not intervals:
        return None
    higher = max(intervals, key=lambda name: intervals[name].low)
    lower = min(intervals, key=lambda name: intervals[name].high)
    return (higher, lower) if intervals[higher].low > intervals[lower].high else None


def _reading(calibration: Calibration) -> str:
    """Return what the rows show of some scores, as words that can follow "the scores are"."""
    if calibration.excess.low > 0:
        return "too high on average"
    if calibration.excess.high < 0:
        return "too low on average"
    return "miscalibrated" if calibration.is_miscalibrated else "within noise"


def _lines(found: GroupCalibration) -> list[tuple[str, Calibration]]:
    return [(_EVERYONE, found.overall), *found.groups.items()]


def _sheet(found: GroupCalibration, as_sampled: GroupCalibration | None) -> Sheet:
    """Return the table of groups. A balanced test set's also has the ECE of the rows as sampled."""
    columns = ["Group", "Scores are", "Rows", "ECE", "By chance"]
    columns += ["Mean score", "Truly positive", "Difference"]
    rows = []
    for name, calibration in _lines(found):
        ece, excess = calibration.ece, calibration.excess
        difference = [signed(100 * value, 1) for value in excess]
        rows.append(
            [
                Cell(name),
                Cell(_reading(calibration)),
                Cell(f"{calibration.rows:,}"),
                Cell(number(ece.value, 3), span(ece.low, ece.high, 3)),
                Cell(number(calibration.chance, 3)),
                Cell(percent(calibration.mean_score)),
                Cell(percent(calibration.positive_rate)),
                Cell(difference[0], " to ".join(difference[1:])),
            ]
        )
    notes = [
        'Under each figure is its 95% interval. "By chance" is the ECE that perfectly calibrated '
        "scores would show on so few rows, on average. It is larger in a smaller group, so compare "
        'groups by their intervals and not by their ECE alone. "Difference" is the mean score less '
        "the true share, in percentage points."
    ]
    if as_sampled:
        columns.append("ECE as sampled")
        for row, (_, calibration) in zip(rows, _lines(as_sampled), strict=True):
            ece = calibration.ece
            row.append(Cell(number(ece.value, 3), span(ece.low, ece.high, 3)))
        notes.append(
            "The test set is balanced, so all but the last column are reweighted to the "
            "population's mix. Scores that suit one mix of labels do not suit another."
        )
    return Sheet("", columns, rows, labels=2, notes=notes)


def _diagram_blocks(found: GroupCalibration) -> Iterator[Block]:
    """Yield the reliability diagram of everyone and of the largest groups, and how to read it."""
    largest = sorted(found.groups, key=lambda name: -found.groups[name].rows)[:_MAX_GROUPS_DRAWN]
    drawn = [(_EVERYONE, found.overall)]
    drawn += [(name, group) for name, group in found.groups.items() if name in largest]
    panels = []
    for name, calibration in drawn:
        bins = [one for one in calibration.bins if one.people >= _MIN_PEOPLE_DRAWN]
        if bins:
            panels.append((name, [(one.mean_score, *one.positive_rate) for one in bins]))
    if not panels:
        return
    yield ReliabilityDiagram(panels)
    note = (
        "Each dot is one bin of scores, and its line is a 95% interval for that bin alone. "
        "Calibrated scores lie on the diagonal, and a dot under it has scores that are too high. "
        f"A bin with under {_MIN_PEOPLE_DRAWN} people counts in the table, but is not drawn."
    )
    if len(largest) < len(found.groups):
        note += f" Only the {len(largest)} largest groups are drawn."
    yield Paragraph(note, "note")


def _notes(found: GroupCalibration, rows: PredictionSet) -> Iterator[str]:
    """Yield sentences on the rows and groups that are left out, and on a mitigation."""
    if left_out := len(rows.predictions) - found.overall.rows:
        yield (
            f"Left out for lack of a score, a true label or any weight: {counted(left_out)}. "
            "The scores of those rows may be calibrated better or worse."
        )
    if rows.design.has_groups and (small := len(rows.design.groups) - len(found.groups)):
        yield (
            f"Counted only under {_EVERYONE}, with under {TINY} people who have a score: "
            f"{counted(small, 'group')}."
        )
    if "prediction_before" in rows.predictions:
        yield (
            "These are the scores that the mitigated classifier decides by. A threshold changes "
            "the decisions and not the scores, so it leaves their calibration as it was."
        )
