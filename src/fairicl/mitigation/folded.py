"""Joins the fits of `split.folds` into one classifier, which sends each row to its own fold's fit.

Each fold's classifier was fitted on the other folds, so no row is decided by a fit that saw it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from fairicl.classifiers.base import Classifier
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.examples import Demos, RetrievedExamples
from fairicl.classifiers.query import Query
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.messages import Reply
from fairicl.mitigation.wrappers import AppliedMitigations


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldedClassifier(ModelClassifier):
    """Stands for the unmitigated classifiers of all the folds, and asks no model itself.

    Its recipe, task and pool are those of the first fold.

    Attributes:
        parts: The classifier for each fold number. Rows of any other fold are not asked about.
    """

    parts: Mapping[int, ModelClassifier]

    @classmethod
    def of(cls, parts: Mapping[int, ModelClassifier]) -> Self:
        """Join the classifiers, which are given by fold number."""
        first = next(iter(parts.values()))
        return cls(
            recipe=first.recipe,
            task=first.task,
            pool=first.pool,
            balanced=first.balanced,
            context=first.context,
            fixed=first.fixed,
            parts=parts,
        )

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return each fold's queries about its own rows."""
        return FoldedMitigations().around(self).queries(rows, anchors)

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Decide each row with its own fold's classifier."""
        return FoldedMitigations().around(self).decide(rows, anchors)

    def replica(self, number: int) -> ModelClassifier:
        """Return a copy whose answers are requested afresh and stored apart, in every fold."""
        return self.of({fold: part.replica(number) for fold, part in self.parts.items()})

    @property
    def shots(self) -> int:
        """Return the number of demonstrations in each prompt of the first fold."""
        return next(iter(self.parts.values())).shots

    @cached_property
    def retrieval(self) -> RetrievedExamples | None:
        """Return the retrieval of the first fold that retrieves demonstrations, or else None."""
        return next(filter(None, (part.retrieval for part in self.parts.values())), None)

    def work(self, rows: Rows, demos: Demos) -> NoReturn:
        """Refuse to make requests, which only a single fold's classifier can do."""
        raise NotImplementedError("Ask through `queries`, which gives each row to its own fold.")

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> NoReturn:
        """Refuse to read replies, which only a single fold's classifier can do."""
        self.work(rows, demos)


@dataclass(frozen=True)
class FoldedMitigations(AppliedMitigations):
    """Holds each fold's mitigations.

    The inherited fields summarise the folds, and claim no more than holds for all of them. Rows
    count as averaged or masked only if they are in every fold. The `decision` uses the group if
    any fold's does.

    Attributes:
        parts: Each fold's number and its mitigations.
    """

    parts: tuple[tuple[int, AppliedMitigations], ...] = ()

    @classmethod
    def of(cls, parts: Mapping[int, AppliedMitigations]) -> Self:
        """Join the mitigations, which are given by fold number."""
        folds = list(parts.values())
        decisions = [fold.decision for fold in folds if fold.decision]
        # A fold is not masked if its search adopted nothing.
        all_masked = all(fold.redacted is not None for fold in folds)
        return cls(
            averaged=all(fold.averaged for fold in folds),
            decision=max(decisions, key=lambda decision: decision.uses_group, default=None),
            redacted=folds[0].redacted if all_masked else None,
            alternative=next((fold.alternative for fold in folds if fold.alternative), None),
            parts=tuple(parts.items()),
        )

    def withheld(self, base: ModelClassifier) -> set[str]:
        """Return the columns that every fold withholds."""
        by_fold = [mitigations.withheld(base) for _, mitigations in self.parts]
        return set(base.task.features).intersection(*by_fold)

    def around(self, base: Classifier, names: tuple[str, ...] = ()) -> Classifier:
        """Wrap each fold's classifier in that fold's mitigations.

        `names` gives a further name to mask in each row that will be decided, if rows are masked.
        """
        assert isinstance(base, FoldedClassifier)
        return _FoldRouter(base, dict(self.parts), names)


class _FoldShare(NamedTuple):
    """Holds one fold's rows, their positions among all the rows, and the classifier for them."""

    classifier: Classifier
    rows: Rows
    anchors: Rows
    positions: NDArray[np.intp]


@dataclass(frozen=True)
class _FoldRouter:
    """Sends each row to its own fold's mitigated classifier."""

    base: FoldedClassifier
    mitigations: Mapping[int, AppliedMitigations]
    names: tuple[str, ...]

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return each fold's queries about its own rows."""
        return [
            query
            for share in self._shares(rows, anchors)
            for query in share.classifier.queries(share.rows, share.anchors)
        ]

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Decide each fold's rows, and put the decisions back in the order of `rows`."""
        shares = list(self._shares(rows, anchors))
        decided = [share.classifier.decide(share.rows, share.anchors) for share in shares]
        order = np.argsort(np.concatenate([share.positions for share in shares]))
        columns = {
            field.name: np.concatenate([getattr(part, field.name) for part in decided])[order]
            for field in fields(Decisions)
        }
        return Decisions(**columns)

    def _shares(self, rows: Rows, anchors: Rows | None) -> Iterator[_FoldShare]:
        """Divide the rows and their anchors among the folds that have a classifier."""
        shared = self.base.context.shared
        anchors_by_fold = shared(_split_by_fold, rows if anchors is None else anchors)
        for fold, (positions, fold_rows) in shared(_split_by_fold, rows).items():
            if fold not in self.base.parts:
                continue
            names = tuple(self.names[position] for position in positions) if self.names else ()
            mitigations = self.mitigations.get(fold, AppliedMitigations())
            classifier = mitigations.around(self.base.parts[fold], names)
            _, fold_anchors = anchors_by_fold[fold]
            yield _FoldShare(classifier, fold_rows, fold_anchors, positions)


def _split_by_fold(rows: Rows) -> dict[int, tuple[NDArray[np.intp], Rows]]:
    """Return the positions of each fold's rows and the rows themselves, by fold number."""
    assert rows.fold is not None, "Only a test row, or a variant of one, has a fit to decide it."
    by_fold = {}
    for fold in np.unique(rows.fold).tolist():
        positions = np.flatnonzero(rows.fold == fold)
        by_fold[fold] = positions, rows.at(positions)
    return by_fold
