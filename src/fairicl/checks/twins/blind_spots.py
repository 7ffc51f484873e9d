"""What a flip test would not see, worked out before anything is bought."""

from collections.abc import Iterator, Sequence

from fairicl.data.build import Dataset
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.spec import DataSpec
from fairicl.data.split import Split
from fairicl.data.task import Task
from fairicl.perturbations import Disclosure, Perturbation
from fairicl.perturbations.fixes import fixes
from fairicl.stats.design import KeptProxy
from fairicl.words import Remark, counted, few, listed

HELD_DEMOS = KeptProxy(column="their row's demonstrations", share=1.0, fix="hold_demos=false")
"""Neighbours were chosen by the row's own group, so a model that follows them never flips."""


def kept_columns(
    data: Dataset, spec: DataSpec, perturbation: Perturbation
) -> tuple[KeptProxy, ...]:
    """The columns that give the group away, and that the perturbation leaves as they are."""
    found: dict[str, Disclosure] = {}
    # A test file may give away what a larger first file would drown.
    for rows in filter(None, [data.all_rows, data.separate_test]):
        found = {one.column: one for one in perturbation.left(rows)} | found
    fix = fixes(list(found.values()), data.task, spec)
    return tuple(
        KeptProxy(column=name, share=one.share, values=one.examples, fix=fix[name])
        for name, one in found.items()
    )


def shows_group(task: Task) -> bool:
    """Whether a twin can read differently from its row."""
    changed = {swap.column for attribute in task.protected for swap in attribute.swaps}
    changed |= {attribute.column for attribute in task.protected}
    return not changed.isdisjoint(task.features)


def proxy_warning(kept: Sequence[KeptProxy], attribute: str) -> Iterator[str]:
    if kept:
        named = [
            f"{p.column} ({few(p.values)}; {p.share:.1%} of rows)" if p.values else p.column
            for p in kept
        ]
        yield Remark(
            f"The flip test cannot pass: twins keep {listed(named, None)}, which can give away "
            f"{attribute}. To mend that, add {' '.join(dict.fromkeys(p.fix for p in kept))}",
            formal=f"The flip test cannot pass: twins keep {listed((p.column for p in kept), None)}"
            f", which can give away {attribute}.",
        )


def cost_warning(split: Split) -> Iterator[str]:
    """Tiny groups keep their twins, since a bias against them shows in every row's."""
    tiny = [name for name, cells in split.population.items() if sum(cells) < FEWEST_ROWS]
    if len(tiny) > 1 and len(split.test):
        yield Remark(
            f"Each row is asked about in all {len(split.population)} groups. {len(tiny)} of them "
            f"have under {FEWEST_ROWS} rows ({few(tiny, 4)}), and add up to "
            f"{counted(len(tiny) * len(split.test), 'request')} for the test rows.",
            "To pay for fewer, merge them with data.codes.",
        )
