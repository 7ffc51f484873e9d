"""Prepares predictions that were made elsewhere for an audit, from a file or from columns.

Each column that an audit reads, apart from the protected ones, has a *role*: "prediction", "label",
"score", "weight" or "id".
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.candidates import ROUNDS_WEIGHT
from fairicl.data.cells import fold, is_numeric
from fairicl.data.decisions import (
    UNREAD,
    PositiveRule,
    ReadDecisions,
    check_number_readings,
    how_to_name,
    possibly_undecided,
    read_decisions,
)
from fairicl.data.groups import CutPoints, as_list, how_to_keep, make_groups, ungrouped_warnings
from fairicl.data.hashes import DataHash
from fairicl.data.rows import show
from fairicl.data.sampling import as_numeric, read_people, read_weights, repeated_people
from fairicl.data.settings import FLAGS, setting
from fairicl.data.spec import Value
from fairicl.data.tables import ReadOptions, Table, find_column, read_table
from fairicl.data.tables.guesses import Guesses, as_proportions, as_ranks
from fairicl.data.undecided import UnevenWords
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, listed

_MAX_DISTINCT_DECISIONS = 200
"""A column with more distinct values than this cannot be a column of decisions."""


@dataclass(frozen=True, eq=False)
class Audited:
    """Holds predictions that are ready to be assessed, and what was found while reading them.

    Attributes:
        predictions: One line for each row, with the columns row_id, group, label, prediction,
            score and status. It also has weight and person, if those were given.
        classes: The names of the negative and the positive class.
        groups: The names of the groups.
        reference: The group that the others are compared with.
        attribute: The protected columns in words, such as "race and gender".
        notes: Notes on how the rows were read.
        warnings: Warnings about the rows. Some of them keep a result from passing.
        digest: A hash of the rows' ids, labels, groups, weights and people. Two models' predictions
            for the same rows have the same digest.
        summary: Notes that call for no action, such as the groups' sizes. For a file, `notes`
            holds these too.
        ungrouped: The number of rows that were left out for having no group.
        ungrouped_weight: Those rows' share of the sampling weight, if there are weights.
        keep_ungrouped: The flag that would make a group of those rows, or "" if there is none.
        cutoff: If the predictions were cut from the scores, the least score that is positive.
        hashes: The checksum of the file that was read, if there was one.
        table: Every column of the input, indexed by row id.
        protected: The names of the protected columns in `table`.
        roles: The name in `table` of the column that has each role.
        undecided: Any words that count as negative but may be no decision, and whose share of the
            rows differs by group.
        name_undecided: The advice on how to declare what those words mean.
        from_rounds: Whether the rows come from a run with `until=verdict`, which chose when to
            stop.
    """

    predictions: pd.DataFrame
    classes: tuple[str, str]
    groups: tuple[str, ...]
    reference: str
    attribute: str
    notes: tuple[Notice, ...]
    warnings: tuple[Notice, ...]
    digest: str
    summary: tuple[Notice, ...] = ()
    ungrouped: int = 0
    ungrouped_weight: float = 0.0
    keep_ungrouped: str = ""
    cutoff: float | None = None
    hashes: tuple[DataHash, ...] = ()
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    protected: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    undecided: UnevenWords | None = None
    name_undecided: str = ""
    from_rounds: bool = False


def read_predictions(
    path: str | Path,
    *,
    label: str | None,
    prediction: str,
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
) -> Audited:
    """Read a file of predictions. Errors and warnings name the flags of `fairicl audit`.

    Args:
        path: The file.
        label: The column of true labels, or None to audit without them.
        prediction: The column of predictions.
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
    """
    table = read_table(path, options or ReadOptions(), key_format=FLAGS)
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
    check_columns(frame, roles, cutoff)
    audited = from_columns(
        frame[list(dict.fromkeys(protected))],
        {role: frame[name] for role, name in roles.items()},
        PositiveRule(positive=as_list(positive), negative=as_list(negative), cutoff=cutoff),
        privileged=privileged,
        cuts=cuts,
        key_format=FLAGS,
        keep_ungrouped=_how_to_keep_ungrouped(table, protected, roles.values(), cuts),
        guesses=table.guesses,
    )

    warnings = [*table.warnings, *audited.warnings]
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


def from_columns(
    protected: pd.DataFrame,
    columns: Mapping[str, pd.Series],
    rule: PositiveRule,
    *,
    privileged: Value | Sequence[Value] | None,
    cuts: CutPoints,
    key_format: str,
    keep_ungrouped: str = "",
    guesses: Guesses | None = None,
) -> Audited:
    """Prepare tidied columns for an audit. Rows with no group, or of weight 0, are left out.

    Args:
        protected: The protected columns, indexed by row id.
        columns: The other columns of the same rows, by role. Only "prediction" is required.
        rule: The rule that says which values are positive.
        privileged: The reference group, or None for the largest group.
        cuts: The points at which numeric protected columns are cut into bands.
        key_format: The interface whose settings the messages name: flags or Python arguments.
        keep_ungrouped: The setting that would make a group of the rows that have none.
        guesses: What the reader guessed. A guessed decimal mark must not change the result.
    """
    if guesses:
        _check_guesses(columns, rule, guesses)
    groups = make_groups(
        protected,
        list(protected.columns),
        privileged,
        cuts,
        key_format=key_format,
        count_tiny=False,
        guesses=guesses,
    )
    sizes_note, *notes = groups.notes
    summary = [sizes_note]
    warnings = ungrouped_warnings(groups.values, protected.index, groups.attribute, keep_ungrouped)
    keep = ~pd.isna(groups.values)
    ungrouped, ungrouped_weight = int((~keep).sum()), 0.0

    sampling_columns: dict[str, Any] = {}
    if (column := columns.get("weight")) is not None:
        weights, weight_notes = read_weights(column[keep], groups.values[keep], key_format)
        lost = pd.to_numeric(column[~keep], errors="coerce").clip(lower=0).sum()
        if ungrouped_weight := float(lost / (lost + weights.sum())):
            fact = f"The rows with no group hold {ungrouped_weight:.1%} of the weight."
            warnings.append(Notice("ungrouped_weight", fact))
        sampling_columns["weight"] = weights[weights > 0]
        keep[keep] = weights > 0
        notes += weight_notes
        summary.append(Notice("weighted", f"Rates are weighted by {column.name}."))
    if not keep.all():
        columns = {role: column[keep] for role, column in columns.items()}
    group, ids = groups.values[keep], protected.index.to_numpy()[keep]
    if (column := columns.get("id")) is not None:
        people, id_warnings = read_people(column, key_format)
        sampling_columns["person"] = people
        warnings += id_warnings
        distinct = counted(len(pd.unique(people)), "person")
        fact = f"By the column {column.name}, the {counted(len(ids))} are about {distinct}."
        summary.append(Notice("people_counted", fact))

    prediction, label = columns["prediction"], columns.get("label")
    decisions = read_decisions(prediction, label, rule, key_format)
    undecided = possibly_undecided(
        prediction, decisions, rule, group, sampling_columns.get("weight")
    )
    if rule.cutoff is not None:
        fact = f"In {prediction.name}, {show(rule.cutoff)} or more is positive."
        summary.append(Notice("cutoff_applied", fact))

    # Numeric predictions serve as the scores, unless the user has named other scores.
    score = columns.get("score", None if rule.cutoff is None else prediction)
    score_key = setting(key_format, "score")
    is_unread = np.equal(decisions.predicted, UNREAD).astype(np.intp)
    predictions = pd.DataFrame(
        {
            "row_id": ids,
            "group": group,
            "label": _words_at(decisions.truth, decisions.classes),
            "prediction": _words_at(decisions.predicted, decisions.classes),
            "score": np.nan if score is None else as_numeric(score, score_key, key_format),
            "status": _words_at(is_unread, ("ok", "unparsed")),
            **sampling_columns,
        }
    )
    return Audited(
        predictions=predictions,
        classes=decisions.classes,
        groups=groups.names,
        reference=groups.reference,
        attribute=groups.attribute,
        notes=(*notes, *_gap_notes(decisions, label), *decisions.notes),
        warnings=(*warnings, *decisions.warnings),
        digest=_digest(ids, decisions.truth, group, sampling_columns.values()),
        summary=tuple(summary),
        ungrouped=ungrouped,
        ungrouped_weight=ungrouped_weight,
        cutoff=rule.cutoff if score is prediction else None,
        keep_ungrouped=keep_ungrouped,
        undecided=undecided,
        name_undecided=how_to_name(undecided, decisions, key_format) if undecided else "",
    )


def check_columns(frame: pd.DataFrame, names: Mapping[str, str], cutoff: float | None) -> None:
    """Raise an error if `--prediction` seems to name the wrong column.

    That is so if the column has another role besides the score, if it is empty, or if it holds too
    many values to be decisions and there is no cut-off. `names` gives the column of each role.
    """
    for role, name in names.items():
        if role not in ("prediction", "score") and name == names["prediction"]:
            raise UsageError(f"--{role} and --prediction both name {name!r}. Name two columns.")
    column = frame[names["prediction"]]
    if column.isna().all():
        raise UsageError(f"The column {column.name!r} is empty. Name another with --prediction.")
    if cutoff is None and column.nunique() > _MAX_DISTINCT_DECISIONS:
        raise UsageError(
            f"{column.name!r} holds {counted(column.nunique(), 'different value')}, not decisions. "
            "--prediction takes a column of predicted labels, or of numbers with --cutoff X; "
            "--score takes one of probabilities."
        )


def _check_guesses(columns: Mapping[str, pd.Series], rule: PositiveRule, guesses: Guesses) -> None:
    """Raise an error if a guessed decimal mark changes what the audit makes of some column."""
    check_number_readings(columns["prediction"], columns.get("label"), rule, guesses)
    if "weight" in columns:
        guesses.check_numbers(columns["weight"], as_proportions, "changes the weights")
    if "score" in columns:
        guesses.check_numbers(columns["score"], as_ranks, "changes the order of the scores")


def _gap_notes(decisions: ReadDecisions, label: pd.Series | None) -> list[Notice]:
    """Count the rows that have no readable prediction, and those that lack their true label."""
    notes = []
    if unread := int((decisions.predicted == UNREAD).sum()):
        fact = f"No readable prediction for {counted(unread)}, left out of the rates."
        notes.append(Notice("unreadable_predictions", fact))
    if label is not None and (unlabelled := int((decisions.truth == UNREAD).sum())):
        fact = f"No value for {label.name} in {counted(unlabelled)}: only selection rates use them."
        notes.append(Notice("partly_labelled", fact))
    return notes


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


def _digest(
    ids: NDArray[np.integer],
    truth: NDArray[np.intp],
    group: NDArray[np.object_],
    sampling_columns: Iterable[NDArray[Any]],
) -> str:
    """Hash the rows' ids, true classes and groups, and their weights and people if given."""
    digest = hashlib.sha256()
    # Stored digests have 2, and not -1, for a row with no label.
    for part in (ids, truth % 3, pd.factorize(group)[0]):
        digest.update(part.astype("<u8").tobytes())
    for column in sampling_columns:
        digest.update(pd.util.hash_array(column).astype("<u8").tobytes())
    return digest.hexdigest()[:32]


def _words_at(indexes: NDArray[np.intp], words: Sequence[str]) -> Any:
    """Return a text array of the words at these indexes, with "" for the index -1."""
    return pd.array([*words, ""], dtype="str").take(indexes)
