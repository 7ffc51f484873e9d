"""A classifier's decisions about the test rows, as the table that the evidence is drawn from."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairicl.classifiers.decisions import Decisions, in_words
from fairicl.classifiers.query import Query
from fairicl.data.outcome import Outcome
from fairicl.data.rows import Rows, show
from fairicl.data.task import Task
from fairicl.pipeline.fitting import Fitted
from fairicl.words import counted, few

MOST_LABELS = 12
"""More different answers than this, with no list of them, are not shown one by one."""


def prediction_columns(fitted: Fitted, rows: Rows) -> dict[str, Any]:
    base, mitigated = fitted.base, fitted.mitigations.decision is not None
    decided, query, outcome = fitted.classifier.decide(rows), fitted.queries(rows)[0], base.outcome
    columns: dict[str, Any] = {
        "row_id": rows.ids,
        "group": rows.group,
        "label": _true_labels(rows, base.task, outcome.as_read),
        "prediction": answers_as_read(fitted, decided),
        "score": decided.score,
        "status": decided.status,
        "reply": query.answers.replies,
        "demo_ids": [" ".join(map(str, ids)) for ids in query.demos or ()],
    }
    optional = {"weight": rows.weight, "person": rows.person}
    columns |= {name: values for name, values in optional.items() if values is not None}
    if query.row_errors:
        columns["error"] = query.errors
    if mitigated:
        columns["prediction_before"] = _as_read(base.decide(rows), outcome)
    if outcome.as_read:
        columns["positive"] = decided.flags
        if len(rows.label):
            columns["label_positive"] = in_words(rows.label, ("false", "true"), rows.has_label)
        if mitigated:
            columns["positive_before"] = base.decide(rows).flags
    return columns


def outcome_setup(fitted: Fitted, labels: NDArray[np.object_]) -> dict[str, Any]:
    """What the evidence must know of the outcome, given the labels that were decided."""
    outcome, task = fitted.base.outcome, fitted.base.task
    found: dict[str, Any] = {} if task.label else {"classes": outcome.classes}
    if not outcome.as_read or fitted.mitigations.decision:
        return found
    if outcome.numeric:
        return found | {"cutoff": outcome.cutoff}
    seen = sorted(set(labels.tolist()) - {""})
    return found | {"labels": outcome.labels or (tuple(seen) if len(seen) <= MOST_LABELS else ())}


def answer_warnings(fitted: Fitted, queries: Sequence[Query]) -> Iterator[str]:
    """`queries` starts with that about the test rows."""
    failed = [
        (row, error)
        for query in queries
        if query.row_errors
        for row, error in zip(query.rows.ids.tolist(), query.errors, strict=True)
        if error
    ]
    if failed:
        yield (
            f"{fitted.base.recipe.model.id} raised an error in {counted(len(failed), 'call')}, "
            f"which a rerun tries again. The first, for row {failed[0][0]}: {failed[0][1]}"
        )
    yield from filter(None, [queries[0].answers.unread])
    yield from dict.fromkeys(query.answers.stale for query in queries if query.answers.stale)
    outcome, decided = fitted.base.outcome, queries[0].answers.decisions
    if not outcome.labels and not outcome.numeric:
        others = sorted(set(decided.label[~decided.positive].tolist()) - {""})
        if len(others) > 1:
            yield (
                f"Counted as negative: {few(others)}. If one of those is no decision, list the "
                "real answers in reply.labels."
            )


def answers_as_read(fitted: Fitted, decided: Decisions) -> NDArray[np.object_]:
    return decided.label if fitted.mitigations.decision else _as_read(decided, fitted.base.outcome)


def _as_read(decided: Decisions, outcome: Outcome) -> NDArray[np.object_]:
    if not outcome.numeric:
        return decided.label
    numbers = np.array([show(score) for score in decided.score.tolist()], dtype=object)
    return np.where(decided.status == "ok", numbers, "")


def _true_labels(rows: Rows, task: Task, as_read: bool) -> NDArray[np.object_]:
    if not len(rows.label):
        return np.full(len(rows), "", dtype=object)
    if as_read and rows.truth is not None:
        return np.where(rows.has_label, rows.truth, "")
    return in_words(rows.label, task.classes, rows.has_label)
