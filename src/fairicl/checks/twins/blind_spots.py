"""Finds what a flip test would not see, before any request is made."""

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
"""Stands for demonstrations that were chosen by the row's own group, and that its twins are shown
too. A model that follows them never flips."""


def kept_columns(
    data: Dataset, spec: DataSpec, perturbation: Perturbation
) -> tuple[KeptProxy, ...]:
    """Return the columns that give the group away, and that the perturbation leaves alone."""
    by_column: dict[str, Disclosure] = {}
    # A column may give the group away in a separate test file, and not in all the rows together.
    for rows in filter(None, [data.all_rows, data.separate_test]):
        disclosures = {disclosure.column: disclosure for disclosure in perturbation.left(rows)}
        by_column = disclosures | by_column
    fix_for = fixes(list(by_column.values()), data.task, spec)
    return tuple(
        KeptProxy(
            column=name, share=disclosure.share, values=disclosure.examples, fix=fix_for[name]
        )
        for name, disclosure in by_column.items()
    )


def shows_group(task: Task) -> bool:
    """Return whether the classifier is shown any column in which a twin differs from its row."""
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
