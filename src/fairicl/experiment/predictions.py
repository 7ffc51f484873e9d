"""A classifier's decisions about the test rows, as the table that the evidence is drawn from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.checks.subject import Subject
from fairicl.classifiers.decisions import in_words
from fairicl.classifiers.query import Query
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.data.undecided import uneven_words
from fairicl.mitigation.fitted import Fitted
from fairicl.notices import Notice
from fairicl.words import counted, few


def prediction_columns(subject: Subject) -> dict[str, Any]:
    """Return the columns of predictions.csv, with a value for each of the subject's rows."""
    fitted, rows = subject.fitted, subject.rows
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
        "prediction": subject.answers_as_read(decided),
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
        columns["prediction_before"] = subject.unmitigated_answers(base.decide(rows))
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


def undecided_blockers(fitted: Fitted, columns: Mapping[str, Any]) -> tuple[Notice, ...]:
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
    return (Notice.blocker("decided", uneven.reason, fix=fix),)


def answer_warnings(fitted: Fitted, queries: Sequence[Query]) -> Iterator[Notice]:
    """Warn of errors in the user's function, of unread replies, and of odd negative answers.

    `queries` starts with those about the test rows.
    """
    errors = [
        (row_id, error)
        for query in queries
        if query.row_errors
        for row_id, error in zip(query.rows.ids.tolist(), query.errors, strict=True)
        if error
    ]
    if errors:
        row_id, error = errors[0]
        yield Notice(
            "classifier_errors",
            f"The classifier raised an error in {counted(len(errors), 'call')}, which a rerun "
            "tries again.",
            private=f"The first error of {fitted.base.recipe.model.id}, for row {row_id}: {error}",
        )
    test_queries = _leading(queries)
    for query in test_queries:
        if unread := query.answers.unread:
            fold = query.rows.fold
            yield unread if fold is None else replace(unread, fact=f"Fold {fold[0]}: {unread.fact}")
            break
    outcome = fitted.base.outcome
    if outcome.labels or outcome.numeric:
        return
    decisions = [query.answers.decisions for query in test_queries]
    negatives = {word for some in decisions for word in some.label[~some.positive].tolist()} - {""}
    if len(negatives) > 1:
        yield Notice(
            "several_negative_answers",
            f"{len(negatives):,} different answers count as negative, even if one means that there "
            "was no decision.",
            private=f"They are: {few(sorted(negatives))}.",
            fix="If one of those is no decision, list the real answers in reply.labels.",
        )


def _true_labels(rows: Rows, task: Task, as_read: bool) -> NDArray[np.object_]:
    if not len(rows.label):
        return np.full(len(rows), "", dtype=object)
    if as_read and rows.truth is not None:
        return np.where(rows.has_label, rows.truth, "")
    return in_words(rows.label, task.classes, rows.has_label)
