"""Warns of what it costs to ask about each row once for every group, when many groups are tiny."""

from collections.abc import Iterator

from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.split import Split
from fairicl.notices import Notice
from fairicl.words import counted, few


def every_group_cost(split: Split) -> Iterator[Notice]:
    """Warn of what tiny groups cost. They are kept, since a bias against one shows in any row."""
    tiny = [name for name, cells in split.population.items() if sum(cells) < FEWEST_ROWS]
    if len(tiny) > 1 and len(split.test):
        yield Notice(
            "tiny_group_requests",
            f"Each row is asked about in all {len(split.population)} groups. {len(tiny)} of them "
            f"have under {FEWEST_ROWS} rows ({few(tiny, 4)}), and add up to "
            f"{counted(len(tiny) * len(split.test), 'request')} for the test rows.",
            fix="To pay for fewer, merge them with data.codes.",
        )
