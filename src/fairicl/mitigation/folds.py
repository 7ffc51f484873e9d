"""`split.folds`: fits a classifier for each fold, all in step, and joins them into one."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from fairicl.classifiers.query import Stage, Steps
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.folded import FoldedClassifier, FoldedMitigations
from fairicl.words import Remark, formally


def fit_folds(
    fits: Sequence[Callable[[Upcoming], Steps[Fitted]]], upcoming: Upcoming
) -> Steps[Fitted]:
    """Each stage holds every fold's queries, so that they are one plan with one price."""

    def own_share(fold: int) -> Upcoming:
        return lambda fitted: upcoming(_joined({fold: fitted}))

    waiting = {fold: fit(own_share(fold)) for fold, fit in enumerate(fits, 1)}
    done: dict[int, Fitted] = {}
    while waiting:
        stages = []
        for fold, steps in list(waiting.items()):
            try:
                stages.append(next(steps))
            except StopIteration as end:
                done[fold] = end.value
                del waiting[fold]
        if stages:
            now = [query for stage in stages for query in stage.now]
            yield Stage(now, [query for stage in stages for query in stage.later])
    return _joined(dict(sorted(done.items())))


def _joined(fits: Mapping[int, Fitted]) -> Fitted:
    return Fitted(
        FoldedClassifier.of({fold: fit.base for fold, fit in fits.items()}),
        FoldedMitigations.of({fold: fit.mitigations for fold, fit in fits.items()}),
        tuple(_notes(fits)),
        tuple({"fold": fold} | trial for fold, fit in fits.items() for trial in fit.trials),
        tuple(record for fit in fits.values() for record in fit.alternatives),
    )


def _notes(fits: Mapping[int, Fitted]) -> Iterator[str]:
    """A line for each fold with what is its own, and then what holds for all."""
    said = {
        fold: (*fit.notes, *(cuts.describe() if (cuts := fit.mitigations.decision) else ()))
        for fold, fit in fits.items()
    }
    common = [note for note in next(iter(said.values())) if all(note in s for s in said.values())]
    for fold, notes in said.items():
        if own := [note for note in notes if note not in common]:
            formal = " ".join(map(formally, own))
            yield Remark(f"Fold {fold}: {' '.join(own)}", formal=f"Fold {fold}: {formal}")
    yield from common
