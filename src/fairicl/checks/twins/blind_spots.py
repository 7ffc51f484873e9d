"""What a flip test would not see, worked out before anything is bought."""

from collections.abc import Iterator, Sequence

from fairicl.checks.twins.flips import KeptProxy
from fairicl.data.build import Dataset
from fairicl.data.spec import DataSpec
from fairicl.data.task import Task
from fairicl.notices import Notice
from fairicl.perturbations import Disclosure, Perturbation
from fairicl.perturbations.fixes import fixes
from fairicl.words import few, listed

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


def proxy_warning(proxies: Sequence[KeptProxy], attribute: str) -> Iterator[Notice]:
    """Warn that the flip test cannot pass, if the twins keep any column that tells the group."""
    if not proxies:
        return
    columns = listed((proxy.column for proxy in proxies), None)
    values = [
        f"{proxy.column} has {few(proxy.values)} in {proxy.share:.1%} of rows."
        for proxy in proxies
        if proxy.values
    ]
    yield Notice(
        "kept_proxy",
        f"The flip test cannot pass: twins keep {columns}, which can give away {attribute}.",
        private=" ".join(values),
        fix=f"To fix that, add {' '.join(dict.fromkeys(proxy.fix for proxy in proxies))}",
    )
