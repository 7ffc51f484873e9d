"""Puts a classifier's decisions about the test rows in a table, and warns of faults in them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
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
from fairicl.stats.design import Design
from fairicl.words import counted, few


def prediction_columns(subject: Subject) -> dict[str, Any]:
    """Return the columns of predictions.csv, with a value for each of the subject's rows."""
    fitted, rows = subject.fitted, subject.rows
    # The ranking check records for itself whom the original ranker and the blind one select.
    base, of_lists = fitted.base, fitted.base.task.ranking is not None
    is_mitigated = fitted.mitigations.fitted and not of_lists
    decisions, keeps_own_words = fitted.classifier.decide(rows), base.outcome.as_read
    queries = _test_row_queries(fitted.queries(rows))
    asked_ids = pd.Index(np.concatenate([query.rows.ids for query in queries]))
    positions = asked_ids.get_indexer(pd.Index(rows.ids)).tolist()

    def in_row_order(values: Iterable[str]) -> list[str]:
        """Reorder values that are in the queries' order, which with folds is not the rows'."""
        in_query_order = list(values)
        return [in_query_order[position] for position in positions]

    replies = (reply for query in queries for reply in query.answers.replies)
    demo_ids = (" ".join(map(str, ids)) for query in queries for ids in query.demos or ())
    columns: dict[str, Any] = {
        "row_id": rows.ids,
        "group": rows.group,
        "label": _true_labels(rows, base.task, as_read=keeps_own_words),
        "prediction": subject.answers_as_read(decisions),
        "score": decisions.score,
        "status": decisions.status,
        "reply": in_row_order(replies),
        "demo_ids": in_row_order(demo_ids),
    }
    optional = {"weight": rows.weight, "person": rows.person, "fold": rows.fold}
    columns |= {name: values for name, values in optional.items() if values is not None}
    if any(query.row_errors for query in queries):
        columns["error"] = in_row_order(error for query in queries for error in query.errors)
    if is_mitigated:
        columns["prediction_before"] = subject.unmitigated_answers(base.decide(rows))
    # Answers that are kept in their own words need further columns to say which are positive.
    if keeps_own_words:
        columns["positive"] = decisions.flags
        if len(rows.label):
            columns["label_positive"] = in_words(rows.label, ("false", "true"), rows.has_label)
        if is_mitigated:
            columns["positive_before"] = base.decide(rows).flags
    if (blind := fitted.blind_classifier) and not of_lists:
        columns["positive_blind"] = blind.decide(rows).flags
    return columns


def undecided_blockers(
    fitted: Fitted, columns: Mapping[str, Any], design: Design
) -> tuple[Notice, ...]:
    """Withhold a pass if an answer such as "timeout" is more common in one group than another.

    Without `reply.labels`, every answer that is not positive counts as negative.
    `columns` is the result of `prediction_columns`. Each protected column is tested on its own too.
    """
    outcome = fitted.base.outcome
    if outcome.labels or outcome.numeric or not outcome.as_read or design.of_lists:
        return ()
    answered = columns["status"] == "ok"
    answers, weights = columns["prediction"], columns.get("weight")
    uneven_among = partial(
        uneven_words,
        answers[answered],
        set(answers[columns["positive"] == "false"]),
        (),
        weights=None if weights is None else weights[answered],
    )
    group = pd.Series(columns["group"][answered])
    groupings = [*(group.map(attribute.values) for attribute in design.attributes), group]
    uneven = next(filter(None, map(uneven_among, groupings)), None)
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
    test_queries = _test_row_queries(queries)
    yield from _error_warning(fitted, queries)
    yield from _unread_warning(test_queries)
    outcome = fitted.base.outcome
    if not (outcome.labels or outcome.numeric or fitted.base.task.ranking):
        yield from _negative_answers_warning(test_queries)


def _error_warning(fitted: Fitted, queries: Sequence[Query]) -> Iterator[Notice]:
    """Warn if the user's function raised an error for any row, and quote the first error."""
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


def _unread_warning(queries: Sequence[Query]) -> Iterator[Notice]:
    """Warn of the unreadable replies of the first query that has any, and name its fold."""
    for query in queries:
        if unread := query.answers.unread:
            fold = query.rows.fold
            yield unread if fold is None else replace(unread, fact=f"Fold {fold[0]}: {unread.fact}")
            return


def _negative_answers_warning(queries: Sequence[Query]) -> Iterator[Notice]:
    """Warn if several different answers count as negative, since one may be no decision."""
    negatives: set[str] = set()
    for query in queries:
        decisions = query.answers.decisions
        negatives.update(decisions.label[~decisions.positive].tolist())
    negatives.discard("")
    if len(negatives) > 1:
        yield Notice(
            "several_negative_answers",
            f"{len(negatives):,} different answers count as negative, even if one means that there "
            "was no decision.",
            private=f"They are: {few(sorted(negatives))}.",
            fix="If one of those is no decision, list the real answers in reply.labels.",
        )


def _test_row_queries(queries: Sequence[Query]) -> list[Query]:
    """Return the first queries, which hold each test row once: one query, or one for each fold.

    Any later queries ask about the same rows again, for a mitigation or for a check.
    """
    seen: set[int] = set()
    for count, query in enumerate(queries):
        if not seen.isdisjoint(ids := query.rows.ids.tolist()):
            return list(queries[:count])
        seen.update(ids)
    return list(queries)


def _true_labels(rows: Rows, task: Task, *, as_read: bool) -> NDArray[np.object_]:
    """Return each row's true label, or "" if it has none. `as_read` keeps the table's own words."""
    if not len(rows.label):
        return np.full(len(rows), "", dtype=object)
    if as_read and rows.truth is not None:
        return np.where(rows.has_label, rows.truth, "")
    return in_words(rows.label, task.classes, rows.has_label)
