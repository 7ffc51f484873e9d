"""Reads the file of `fairicl audit`, and finds the columns that its flags name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fairicl.data.candidates import ROUNDS_WEIGHT
from fairicl.data.cells import fold, is_numeric
from fairicl.data.decisions import (
    PositiveRule,
)
from fairicl.data.factors import FactorChoice
from fairicl.data.groups import CutPoints, as_list, how_to_keep
from fairicl.data.hashes import DataHash
from fairicl.data.predictions import Audited, from_columns
from fairicl.data.replies import (
    ParsedReplies,
    ReplyParser,
    hinting_at_replies,
    how_to_read_replies,
    unread_replies_warning,
)
from fairicl.data.sampling import repeated_people
from fairicl.data.settings import FLAGS
from fairicl.data.spec import Value
from fairicl.data.tables import ReadOptions, Table, find_column, read_table
from fairicl.data.tables.read import read_with_texts
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, listed

_MAX_DISTINCT_DECISIONS = 200
"""A column with more distinct values than this cannot be a column of decisions."""

Recode = Callable[
    [Table, pd.DataFrame, Mapping[str, pd.Series]], tuple[pd.DataFrame, Mapping[str, pd.Series]]
]
"""Given a table, its protected columns and its other columns by role, returns those to audit."""


def read_predictions(
    path: str | Path,
    *,
    label: str | None,
    prediction: str | None,
    protected: Sequence[str],
    positive: Value | Sequence[Value] | None = None,
    privileged: Value | Sequence[Value] | None = None,
    score: str | None = None,
    cuts: CutPoints = None,
    options: ReadOptions | None = None,
    negative: Value | Sequence[Value] | None = None,
    cutoff: float | None = None,
    weight: str | None = None,
    person: str | None = None,
    factors: FactorChoice | None = None,
    recode: Recode | None = None,
    replies: ReplyParser | None = None,
) -> Audited:
    """Read a file of predictions. Errors and warnings name the flags of `fairicl audit`.

    Args:
        path: The file.
        label: The column of true labels, or None to audit without them.
        prediction: The column of predictions, or None to audit only the amount in `factors`.
        protected: The protected columns.
        positive: The value or values that are positive.
        privileged: The reference group. By default it is the largest group.
        score: The column of scores, if there is one.
        cuts: The points at which numeric protected columns are cut into bands.
        options: The file's separator, encoding and so on, where the user has stated them.
        negative: Predictions that count as negative, although no true label is worded so.
        cutoff: If this is set, predictions are numbers, and this number or more is positive.
        weight: The column of sampling weights. A file that a run in rounds wrote is weighted by
            its `until_weight` column by default.
        person: The column that says whom each row is about, if there is one.
        factors: The columns of strata, controls and amounts, as the user spelled them.
        recode: Rewrites the columns before they are read, as a standard's own rules may require.
        replies: What reads the column of predictions, if that holds a model's raw replies.
    """
    options, parsed = options or ReadOptions(), None
    rule = PositiveRule(positive=as_list(positive), negative=as_list(negative), cutoff=cutoff)
    if replies and prediction is not None:
        table, parsed = _read_replies(path, options, prediction, label, rule, replies)
        rule = parsed.rule
    else:
        table = read_table(path, options, key_format=FLAGS)
    frame = table.frame
    from_rounds = ROUNDS_WEIGHT in frame
    # The weights of a run in rounds already include any sampling weights.
    if from_rounds and weight in (None, "weight"):
        weight = ROUNDS_WEIGHT
    given_names = {
        "prediction": prediction,
        "label": label,
        "score": score,
        "weight": weight,
        "id": person,
    }
    roles = {
        role: find_column(frame, name, f"--{role}")
        for role, name in given_names.items()
        if name is not None
    }
    if isinstance(protected, str):
        protected = [protected]
    protected = [find_column(frame, name, "--protected") for name in protected]
    unread = None
    if prediction is not None:
        check_columns(frame, roles, cutoff, are_answers=parsed is not None)
        unread = None if parsed else unread_replies_warning(frame[roles["prediction"]], FLAGS)
    choice = (factors or FactorChoice()).found_in(frame, FLAGS)
    group_columns = frame[list(dict.fromkeys(protected))]
    columns: Mapping[str, pd.Series] = {role: frame[name] for role, name in roles.items()}
    if recode:
        group_columns, columns = recode(table, group_columns, columns)
    with hinting_at_replies(unread):
        audited = from_columns(
            group_columns,
            columns,
            rule,
            privileged=privileged,
            cuts=cuts,
            key_format=FLAGS,
            keep_ungrouped=_how_to_keep_ungrouped(table, protected, roles.values(), cuts),
            guesses=table.guesses,
            table=frame,
            choice=choice,
        )

    if parsed:
        audited = parsed.added_to(audited)

    warnings = [*table.warnings, *filter(None, [unread]), *audited.warnings]
    not_ids = [*protected, *roles.values()]
    if not person and (warning := repeated_people(frame, FLAGS, ignore=not_ids)):
        warnings.append(warning)
    if from_rounds:
        warnings.append(_rounds_warning(reweighted=weight == ROUNDS_WEIGHT))
    return replace(
        audited,
        notes=(table.read_note(), *table.notes, *audited.summary, *audited.notes),
        warnings=tuple(warnings),
        hashes=(DataHash(name=Path(path).name, sha256=table.sha256),),
        table=frame,
        protected=tuple(protected),
        roles=roles,
        from_rounds=from_rounds,
    )


def _read_replies(
    path: str | Path,
    options: ReadOptions,
    prediction: str,
    label: str | None,
    rule: PositiveRule,
    parse: ReplyParser,
) -> tuple[Table, ParsedReplies]:
    """Read a log, and return its table with each reply's answer in place of the reply."""
    table, texts = read_with_texts(path, options, prediction, "--prediction", FLAGS)
    frame, name = table.frame, str(texts.name)
    label = None if label is None else find_column(frame, label, "--label")
    # `check_columns` refuses one column in both roles.
    parsed = parse(texts, None if label in (None, name) else frame[label], rule)
    return replace(table, frame=frame.assign(**{name: parsed.answers})), parsed


def check_columns(
    frame: pd.DataFrame,
    names: Mapping[str, str],
    cutoff: float | None,
    *,
    are_answers: bool = False,
) -> None:
    """Raise an error if `--prediction` seems to name the wrong column.

    That is so if the column has another role besides the score, if it is empty, or if it holds too
    many values to be decisions and there is no cut-off. `names` gives the column of each role.
    `are_answers` says that the values were read from raw replies.
    """
    for role, name in names.items():
        if role not in ("prediction", "score") and name == names["prediction"]:
            raise UsageError(f"--{role} and --prediction both name {name!r}. Name two columns.")
    column = frame[names["prediction"]]
    if column.isna().all():
        raise UsageError(f"The column {column.name!r} is empty. Name another with --prediction.")
    if cutoff is None and column.nunique() > _MAX_DISTINCT_DECISIONS:
        if are_answers:
            raise UsageError(
                f"The replies give {counted(column.nunique(), 'different answer')}, which are not "
                "decisions. Check --field or --pattern or, for a number, add --cutoff X."
            )
        raise UsageError(
            f"{column.name!r} holds {counted(column.nunique(), 'different value')}, not decisions. "
            "--prediction takes a column of predicted labels, or of numbers with --cutoff X; "
            f"--score takes one of probabilities. {how_to_read_replies(FLAGS)}"
        )


def _rounds_warning(*, reweighted: bool) -> Notice:
    """Warn that an audit cannot allow for a run that stopped as soon as it had a verdict."""
    weighting = "back to their table" if reweighted else "by another column"
    return Notice(
        "drawn_in_rounds",
        "These rows were drawn in rounds, not in proportion, until a verdict was reached. They "
        f"are weighted {weighting} here, but the intervals make no allowance for the interim "
        "analyses, and are too narrow.",
        fix="`fairicl report` on the run's folder has the valid intervals.",
    )


def _how_to_keep_ungrouped(
    table: Table, protected: Sequence[str], other_columns: Iterable[str], cuts: CutPoints
) -> str:
    """Return the flag that makes groups of the protected cells that were read as missing."""
    # A word that was kept among numbers would make their column text, which cannot be cut.
    uncut = [name for name in protected if cuts is None or not is_numeric(table.frame[name])]
    words = [word for name in uncut for word in table.missing_spellings.get(name, ())]
    flag = how_to_keep(words, FLAGS)
    # The flag applies to every column, so it would also turn a missing label into a negative one.
    normalized = set(map(fold, words))
    affected = [
        name
        for name in other_columns
        if any(fold(word) in normalized for word in table.missing_spellings.get(name, ()))
    ]
    if affected:
        return f"{flag} (after emptying the cells of {listed(affected)} that say so too)"
    return flag
