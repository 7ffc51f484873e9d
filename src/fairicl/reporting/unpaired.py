"""Words the parts of a comparison that are particular to two sets of different people."""

from collections.abc import Iterator

from fairicl.checks.formats import change_in_points, percent
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.unpaired import UnpairedChanges
from fairicl.words import few, sentence


def unpaired_sentences(changes: UnpairedChanges) -> Iterator[str]:
    """Yield what an unpaired comparison can and cannot show, and what it left out."""
    yield (
        "The rows are not paired, so a change may come from the classifier or from the people "
        "whom it was given."
    )
    for role, groups in (("old", changes.only_old), ("new", changes.only_new)):
        if groups:
            yield f"Only the {role} run has {few(groups)}."
    for role, result in (("old", changes.old), ("new", changes.new)):
        health = result.health
        if fault := health.distrust or next(iter(health.unanswered.values()), None):
            yield sentence(f"the {role} run's figures may mislead: {fault.reason}")
    if changes.verdict == "no detectable change":
        yield "A change that was not detected may still exist. The interval shows how large."


def rates_sheet(changes: UnpairedChanges) -> Sheet:
    """Return a table of each group's selection rate in the two runs."""
    rows = [
        [
            Cell(group.group),
            Cell(f"{group.rows[0]:,} → {group.rows[1]:,}"),
            Cell(f"{percent(group.before.value)} → {percent(group.after.value)}"),
            change_in_points(*group.change),
        ]
        for group in changes.groups
    ]
    positive, people = changes.design.classes[1], changes.old.count_heading.lower()
    columns = ("Group", f"Old → new {people}", "Old → new rate", "Change, points")
    note = f"The rate is the share given {positive}. Under each change is its 95% interval."
    return Sheet("How did each group's rate change?", columns, rows, notes=(note,))
