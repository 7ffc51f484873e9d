"""Reports a race of instructions: as lines of alternatives.csv, and as a page's tables."""

import math
from collections.abc import Iterator
from typing import Any

from fairicl.checks.formats import NOTHING, percent
from fairicl.checks.sheets import Cell, Sheet
from fairicl.mitigation.alternatives import REFUSALS, Alternative, RaceFacts, SearchRecord
from fairicl.reporting.page_elements import Box, Bullets, Element
from fairicl.reporting.page_sections import table_elements
from fairicl.words import counted, sentence


def race_csv_line(
    alternative: Alternative, search: SearchRecord, race: RaceFacts
) -> dict[str, Any]:
    """Return one alternative's line of alternatives.csv."""
    gap = alternative.gap
    figures = ("threshold", "rows", "positive_rate", "rate_change")
    return {
        "name": sentence(alternative.in_race).removesuffix("."),
        "instruction": alternative.text,
        "place": alternative.place,
        "redacted": str(alternative.masked).lower(),
        **{key: getattr(alternative, key) for key in figures},
        "blind_agreement": alternative.agreement,
        **({"gap": gap} if race.scale == "points" else {"worst_ratio": _as_ratio(gap)}),
        **{key: str(getattr(alternative, key)).lower() for key in ("met", "clear", "chosen")},
        "outcome": _outcome(alternative, search),
    }


def race_elements(search: SearchRecord, race: RaceFacts) -> Iterator[Element]:
    """Yield a table of all that was tried, the instructions' wordings, and the search's limits."""
    rows = []
    for alternative in search.tried:
        texts = [
            sentence(alternative.in_race).removesuffix("."),
            _outcome(alternative, search),
            f"{alternative.rows:,}",
            NOTHING if alternative.gap is None else race.gap_figure(alternative.gap),
            percent(alternative.positive_rate),
            percent(alternative.agreement),
        ]
        rows.append([Cell(text, tone="marked" if alternative.chosen else "") for text in texts])
    gap = "Gap, points" if race.scale == "points" else "Lowest ratio"
    columns = ["Alternative", "Outcome", f"{race.unit.capitalize()}s", gap, "Positive rate"]
    notes = [
        f"These figures are from the {counted(search.rows, f'calibration {race.unit}')} that the "
        "choice was made on, so they are optimistic and are not a verdict.",
        "The blind decisions are those that the original prompt makes with the group masked. An "
        f"alternative may move the positive rate by {100 * race.max_rate_change:g} points at most.",
    ]
    if race.two_groups and any(alternative.eliminated for alternative in search.tried):
        notes.append(
            "An instruction that did not reach the final was judged only on "
            f"{' and '.join(race.pair)}, whom the original treats most differently."
        )
    yield from table_elements(
        Sheet("", [*columns, "Agrees with blind"], rows, labels=2, notes=notes)
    )
    wordings = {one.instruction: one.text for one in search.tried if one.instruction}
    if wordings:
        lines = [[Cell(name), Cell(text)] for name, text in sorted(wordings.items())]
        yield from table_elements(Sheet("The instructions", ["Name", "Wording"], lines, labels=2))
    closing = "This is not every possible alternative, and it does not show that any is lawful."
    yield Box("note", [Bullets([*search.limits, closing])])


def _as_ratio(gap: float | None) -> float | None:
    return None if gap is None else math.exp(-gap)


def _outcome(alternative: Alternative, search: SearchRecord) -> str:
    """Say what became of an alternative: whether it was chosen, and if not, why."""
    if alternative.chosen:
        return "chosen" if alternative.met else "chosen as the nearest"
    if alternative.source == "original":
        return "starting point"
    if alternative.refused:
        return f"refused: {REFUSALS[alternative.refused]}"
    if alternative.eliminated:
        return "did not reach the final"
    if not (alternative.met and search.chosen):
        return "not shown to be within the limit"
    if (alternative.gap or 0) > (search.chosen.gap or 0):
        return "a wider gap than the one chosen"
    return "a larger change than the one chosen"
