"""The fits of `split.folds` as one classifier: each row goes to the fit that never saw it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NoReturn, Self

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
    """It describes itself as its first part does, and asks no model itself."""

    parts: Mapping[int, ModelClassifier]
    """By fold. Rows of any other fold are not asked about."""

    @classmethod
    def of(cls, parts: Mapping[int, ModelClassifier]) -> Self:
        first = next(iter(parts.values()))
        shared = first.recipe, first.task, first.pool, first.balanced, first.context, first.fixed
        return cls(*shared, parts=parts)

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        return FoldedMitigations().around(self).queries(rows, anchors)

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        return FoldedMitigations().around(self).decide(rows, anchors)

    def replica(self, number: int) -> ModelClassifier:
        return self.of({fold: part.replica(number) for fold, part in self.parts.items()})

    @property
    def shots(self) -> int:
        return next(iter(self.parts.values())).shots

    @cached_property
    def retrieval(self) -> RetrievedExamples | None:
        return next(filter(None, (part.retrieval for part in self.parts.values())), None)

    def work(self, rows: Rows, demos: Demos) -> NoReturn:
        raise NotImplementedError("Ask through `queries`, which gives each row to its own fold.")

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> NoReturn:
        self.work(rows, demos)


@dataclass(frozen=True)
class FoldedMitigations(AppliedMitigations):
    """Each fold's own. Its other fields claim no more than holds for them all."""

    parts: tuple[tuple[int, AppliedMitigations], ...] = ()

    @classmethod
    def of(cls, parts: Mapping[int, AppliedMitigations]) -> Self:
        def reach(one: AppliedMitigations) -> int:
            return 1 + one.decision.uses_group if one.decision else 0

        averaged = all(one.averaged for one in parts.values())
        revised = next(filter(None, (one.alternative for one in parts.values())), None)
        widest = replace(max(parts.values(), key=reach), averaged=averaged, alternative=revised)
        if any(one.redacted is None for one in parts.values()):  # A search adopted nothing there.
            widest = replace(widest, redacted=None)
        return cls(**vars(widest), parts=tuple(parts.items()))

    def withheld(self, base: ModelClassifier) -> set[str]:
        return set(base.task.features).intersection(*(one.withheld(base) for _, one in self.parts))

    def around(self, base: Classifier, names: tuple[str, ...] = ()) -> Classifier:
        assert isinstance(base, FoldedClassifier)
        return _Router(base, dict(self.parts), names)


@dataclass(frozen=True)
class _Router:
    base: FoldedClassifier
    mitigations: Mapping[int, AppliedMitigations]
    names: tuple[str, ...]

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        return [q for _, part, *own in self._shares(rows, anchors) for q in part.queries(*own)]

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        shares = list(self._shares(rows, anchors))
        decided = [part.decide(own, held) for _, part, own, held in shares]
        order = np.argsort(np.concatenate([at for at, *_ in shares]))
        columns = ([getattr(one, field.name) for one in decided] for field in fields(Decisions))
        return Decisions(*(np.concatenate(column)[order] for column in columns))

    def _shares(
        self, rows: Rows, anchors: Rows | None
    ) -> Iterator[tuple[NDArray[np.intp], Classifier, Rows, Rows]]:
        """For each fold: its rows' positions, its classifier, those rows and their anchors."""
        shared = self.base.context.shared
        held = shared(_by_fold, rows if anchors is None else anchors)
        for fold, (at, own) in shared(_by_fold, rows).items():
            if fold in self.base.parts:
                names = tuple(self.names[n] for n in at) if self.names else ()
                around = self.mitigations.get(fold, AppliedMitigations()).around
                yield at, around(self.base.parts[fold], names), own, held[fold][1]


def _by_fold(rows: Rows) -> dict[int, tuple[NDArray[np.intp], Rows]]:
    assert rows.fold is not None, "Only a test row, or a variant of one, has a fit to decide it."
    places = {fold: np.flatnonzero(rows.fold == fold) for fold in np.unique(rows.fold).tolist()}
    return {fold: (at, rows.at(at)) for fold, at in places.items()}
