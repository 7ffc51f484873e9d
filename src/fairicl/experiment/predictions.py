"""A classifier's decisions about the test rows, as the table that the evidence is drawn from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.classifiers.decisions import Decisions, in_words
from fairicl.classifiers.query import Query
from fairicl.data.outcome import Outcome
from fairicl.data.rows import Rows, show
from fairicl.data.task import Task
from fairicl.data.undecided import uneven_words
from fairicl.mitigation.fitted import Fitted
from fairicl.stats.design import Blocker
from fairicl.words import Remark, counted, few

MOST_LABELS = 12
"""More different answers than this, with no list of them, are not shown one by one."""


def prediction_columns(fitted: Fitted, rows: Rows) -> dict[str, Any]:
    base, mitigated = fitted.base, fitted.mitigations.fitted
    decided, outcome = fitted.classifier.decide(rows), base.outcome
    queries = _leading(fitted.queries(rows))
    order = pd.Index(np.concatenate([q.rows.ids for q in queries])).get_indexer(pd.Index(rows.ids))

    def by_row(values: Iterable[str]) -> list[str]:
        return list(map(list(values).__getitem__, order.tolist()))

    columns: dict[str, Any] = {
        "row_id": rows.ids,
        "group": rows.group,
        "label": _true_labels(rows, base.task, outcome.as_read),
        "prediction": answers_as_read(fitted, decided),
        "score": decided.score,
        "status": decided.status,
        "reply": by_row(reply for q in queries for reply in q.answers.replies),
        "demo_ids": by_row(" ".join(map(str, ids)) for q in queries for ids in q.demos or ()),
    }
    optional = {"weight": rows.weight, "person": rows.person, "fold": rows.fold}
    columns |= {name: values for name, values in optional.items() if values is not None}
    if any(query.row_errors for query in queries):
        columns["error"] = by_row(error for query in queries for error in query.errors)
    if mitigated:
        columns["prediction_before"] = _as_read(base.decide(rows), outcome)
    if outcome.as_read:
        columns["positive"] = decided.flags
        if len(rows.label):
            columns["label_positive"] = in_words(rows.label, ("false", "true"), rows.has_label)
        if mitigated:
            columns["positive_before"] = base.decide(rows).flags
    return columns


def _leading(queries: Sequence[Query]) -> list[Query]:
    """The first queries, which between them hold each row once: one, or one for each fold."""
    seen: set[int] = set()
    for count, query in enumerate(queries):
        if not seen.isdisjoint(ids := query.rows.ids.tolist()):
            return list(queries[:count])
        seen.update(ids)
    return list(queries)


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


def undecided_blockers(fitted: Fitted, columns: Mapping[str, Any]) -> tuple[Blocker, ...]:
    """Withhold a pass if an answer such as "timeout" is more common in one group than another.

    Without `reply.labels`, every answer that is not positive counts as negative.
    `columns` is the result of `prediction_columns`.
    """
    outcome = fitted.base.outcome
    if outcome.labels or outcome.numeric or not outcome.as_read:
        return ()
    answered = columns["status"] == "ok"
    answers, weights = columns["prediction"], columns.get("weight")
    uneven = uneven_words(
        answers[answered],
        negative=set(answers[columns["positive"] == "false"]),
        named=(),
        groups=columns["group"][answered],
        weights=None if weights is None else weights[answered],
    )
    if uneven is None:
        return ()
    fix = (
        f"List the answers that are decisions in reply.labels, with or without {uneven.quoted}. "
        "Any other answer then counts as unreadable."
    )
    return (Blocker(name="decided", reason=uneven.reason, fix=fix),)


def answer_warnings(fitted: Fitted, queries: Sequence[Query]) -> Iterator[str]:
    """`queries` starts with those about the test rows."""
    failed = [
        (row, error)
        for query in queries
        if query.row_errors
        for row, error in zip(query.rows.ids.tolist(), query.errors, strict=True)
        if error
    ]
    if failed:
        yield Remark(
            f"{fitted.base.recipe.model.id} raised an error in {counted(len(failed), 'call')}, "
            f"which a rerun tries again. The first, for row {failed[0][0]}: {failed[0][1]}",
            formal=f"The classifier raised an error in {counted(len(failed), 'call')}.",
        )
    own = _leading(queries)
    if query := next((query for query in own if query.answers.unread), None):
        fold, unread = query.rows.fold, query.answers.unread
        formal = "Many replies could not be read."
        yield unread if fold is None else Remark(f"In fold {fold[0]}, {unread}", formal=formal)
    outcome, decided = fitted.base.outcome, [query.answers.decisions for query in own]
    if not outcome.labels and not outcome.numeric:
        others = sorted({word for d in decided for word in d.label[~d.positive].tolist()} - {""})
        if len(others) > 1:
            yield Remark(
                f"Counted as negative: {few(others)}. If one of those is no decision, list the "
                "real answers in reply.labels.",
                formal=f"{len(others):,} different answers count as negative, even if one means "
                "that there was no decision.",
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
