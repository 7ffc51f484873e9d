"""Fits a mitigation once for each fold of `split.folds`, and joins the results into one."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from fairicl.classifiers.query import Stage, Steps
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.folded import FoldedClassifier, FoldedMitigations
from fairicl.notices import Notice


def fit_folds(
    fits: Sequence[Callable[[Upcoming], Steps[Fitted]]], upcoming: Upcoming
) -> Steps[Fitted]:
    """Run the folds' fits in step with each other, and return one result for them all.

    Each stage holds the queries of every fold, so that they are planned and priced together.

    Args:
        fits: For each fold in order, a function that starts its fit.
        upcoming: Returns the queries that the run will put to the joined classifier.
    """

    def upcoming_in(fold: int) -> Upcoming:
        return lambda fitted: upcoming(_join({fold: fitted}))

    running = {fold: fit(upcoming_in(fold)) for fold, fit in enumerate(fits, 1)}
    finished: dict[int, Fitted] = {}
    while running:
        stages = []
        for fold, steps in list(running.items()):
            try:
                stages.append(next(steps))
            except StopIteration as end:
                finished[fold] = end.value
                del running[fold]
        if stages:
            yield Stage(
                now=[query for stage in stages for query in stage.now],
                later=[query for stage in stages for query in stage.later],
            )
    return _join(dict(sorted(finished.items())))


def _join(fits: Mapping[int, Fitted]) -> Fitted:
    """Join the fits, given by fold number, into one that decides each row with its fold's fit."""
    return Fitted(
        base=FoldedClassifier.of({fold: fit.base for fold, fit in fits.items()}),
        mitigations=FoldedMitigations.of({fold: fit.mitigations for fold, fit in fits.items()}),
        notes=_join_notes(fits),
        trials=tuple({"fold": fold} | trial for fold, fit in fits.items() for trial in fit.trials),
        alternatives=tuple(record for fit in fits.values() for record in fit.alternatives),
    )


def _join_notes(fits: Mapping[int, Fitted]) -> tuple[Notice, ...]:
    """Return a notice for each fold with what is particular to it, and then what all folds share.

    The notices describe each fold's thresholds too, since no one decision stands for them all.
    """
    by_fold = {}
    for fold, fit in fits.items():
        decision = fit.mitigations.decision
        by_fold[fold] = [*fit.notes, *(decision.describe() if decision else ())]
    first = next(iter(by_fold.values()))
    common = [note for note in first if all(note in notes for notes in by_fold.values())]
    summaries = []
    for fold, notes in by_fold.items():
        if particular := [note for note in notes if note not in common]:
            summaries.append(
                Notice(
                    "fold_fit",
                    f"Fold {fold}: {_run_together(note.fact for note in particular)}",
                    private=_run_together(note.private for note in particular),
                    fix=_run_together(note.fix for note in particular),
                )
            )
    return (*summaries, *common)


def _run_together(sentences: Iterable[str]) -> str:
    return " ".join(sentence for sentence in sentences if sentence)
