"""Predictions that were made elsewhere, from a file or from columns, as rows to assess."""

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
    check_number_readings,
    how_to_name,
    possibly_undecided,
    read_decisions,
)
from fairicl.data.groups import CutPoints, how_to_keep, make_groups, several, ungrouped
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

_MOST_VALUES = 200


@dataclass(frozen=True, eq=False)
class Audited:
    predictions: pd.DataFrame
    classes: tuple[str, str]
    groups: tuple[str, ...]
    reference: str
    attribute: str
    notes: tuple[Notice, ...]
    warnings: tuple[Notice, ...]
    digest: str
    """Of the row ids, labels and groups: the same for two models' predictions for the same rows."""
    summary: tuple[Notice, ...] = ()
    """What was found, where there is nothing to act on: the groups' sizes, the people."""
    ungrouped: int = 0
    """Rows that were left out for having no group."""
    ungrouped_weight: float = 0.0
    """Their share of the sampling weights, if there are any."""
    keep_ungrouped: str = ""
    """The flag that would keep them, if there is one."""
    cutoff: float | None = None
    """Where the predictions were cut from the scores: the least score that is positive."""
    hashes: tuple[DataHash, ...] = ()
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Every column, by row id."""
    protected: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    """The columns of the prediction, the label and so on."""
    undecided: UnevenWords | None = None
    """Words that count as negative but may be no decision, if their share differs by group."""
    name_undecided: str = ""
    """How to say what those words mean."""
    from_rounds: bool = False
    """Whether the rows come from a run with `until=verdict`, which chose when to stop."""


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
    """A file's predictions. Messages name the flags of `fairicl audit`."""
    table = read_table(path, options or ReadOptions(), key_format=FLAGS)
    frame = table.frame
    in_rounds = ROUNDS_WEIGHT in frame
    if in_rounds and weight in (None, "weight"):
        weight = ROUNDS_WEIGHT
    given = {"prediction": prediction, "label": label, "score": score}
    given |= {"weight": weight, "id": person}
    names = {
        role: find_column(frame, name, f"--{role}")
        for role, name in given.items()
        if name is not None
    }
    protected = [
        find_column(frame, name, "--protected")
        for name in ([protected] if isinstance(protected, str) else protected)
    ]
    check_columns(frame, names, cutoff)
    found = from_columns(
        frame[list(dict.fromkeys(protected))],
        {role: frame[name] for role, name in names.items()},
        PositiveRule(several(positive), several(negative), cutoff),
        privileged=privileged,
        cuts=cuts,
        key_format=FLAGS,
        keep_ungrouped=_how_to_keep(table, protected, names.values(), cuts),
        guesses=table.guesses,
    )
    used = [*protected, *names.values()]
    repeats = None if person else repeated_people(frame, FLAGS, ignore=used)
    warnings = [*table.warnings, *found.warnings, *filter(None, [repeats])]
    if in_rounds:
        fact = (
            "These rows were drawn in rounds, not in proportion, until a verdict was reached. They "
            f"are weighted {'back' if weight == ROUNDS_WEIGHT else 'otherwise'} here, but the "
            "intervals make no allowance for the repeated looks, and are too narrow."
        )
        warnings.append(
            Notice(
                "drawn_in_rounds",
                fact,
                fix="`fairicl report` on the run's folder has the valid ones.",
            )
        )
    return replace(
        found,
        notes=(table.read_note(), *table.notes, *found.summary, *found.notes),
        warnings=tuple(warnings),
        hashes=(DataHash(name=Path(path).name, sha256=table.sha256),),
        table=frame,
        protected=tuple(protected),
        roles=names,
        from_rounds=in_rounds,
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
    """Tidy columns of the same rows: a prediction, and any of label, score, weight and id."""
    if guesses:
        check_number_readings(columns["prediction"], columns.get("label"), rule, guesses)
        if "weight" in columns:
            guesses.check_numbers(columns["weight"], as_proportions, "changes the weights")
        if "score" in columns:
            guesses.check_numbers(columns["score"], as_ranks, "changes the order of the scores")
    groups = make_groups(
        protected,
        list(protected.columns),
        privileged,
        cuts,
        key_format=key_format,
        count_tiny=False,
        guesses=guesses,
    )
    census, *notes = groups.notes
    summary = [census]
    warnings: list[Notice] = []
    if warning := ungrouped(groups, protected.index, keep_ungrouped):
        warnings.append(warning)
    keep = ~pd.isna(groups.values)
    absent, absent_weight = int((~keep).sum()), 0.0
    extra: dict[str, Any] = {}
    if "weight" in columns:
        weights, said = read_weights(columns["weight"][keep], groups.values[keep], key_format)
        lost = pd.to_numeric(columns["weight"][~keep], errors="coerce").clip(lower=0).sum()
        if absent_weight := float(lost / (lost + weights.sum())):
            warnings.append(
                Notice(
                    "ungrouped_weight",
                    f"The rows with no group hold {absent_weight:.1%} of the weight.",
                )
            )
        extra["weight"] = weights[weights > 0]
        keep[keep] = weights > 0
        notes += said
        summary.append(Notice("weighted", f"Rates are weighted by {columns['weight'].name}."))
    if not keep.all():
        columns = {role: column[keep] for role, column in columns.items()}
    group, ids = groups.values[keep], protected.index.to_numpy()[keep]
    if "id" in columns:
        extra["person"], said = read_people(columns["id"], key_format)
        warnings += said
        people = len(pd.unique(extra["person"]))
        summary.append(
            Notice(
                "people_counted",
                f"People by {columns['id'].name}: {people:,}, in {counted(len(ids))}.",
            )
        )

    prediction, label = columns["prediction"], columns.get("label")
    found = read_decisions(prediction, label, rule, key_format)
    undecided = possibly_undecided(prediction, found, rule, group, extra.get("weight"))
    if rule.cutoff is not None:
        summary.append(
            Notice(
                "cutoff_applied", f"In {prediction.name}, {show(rule.cutoff)} or more is positive."
            )
        )
    if unread := int((found.predicted == UNREAD).sum()):
        notes.append(
            Notice(
                "unreadable_predictions",
                f"No readable prediction for {counted(unread)}, left out of the rates.",
            )
        )
    if label is not None and (unlabelled := int((found.truth == UNREAD).sum())):
        notes.append(
            Notice(
                "partly_labelled",
                f"No value for {label.name} in {counted(unlabelled)}: only selection rates "
                "use them.",
            )
        )
    score = columns.get("score", None if rule.cutoff is None else prediction)
    scores = (
        np.nan if score is None else as_numeric(score, setting(key_format, "score"), key_format)
    )
    predictions = pd.DataFrame(
        {
            "row_id": ids,
            "group": group,
            "label": _text(found.truth, found.classes),
            "prediction": _text(found.predicted, found.classes),
            "score": scores,
            "status": _text(np.equal(found.predicted, UNREAD).astype(np.intp), ("ok", "unparsed")),
            **extra,
        }
    )
    digest = hashlib.sha256()
    # Stored digests have 2 for a row with no label.
    for part in (ids, found.truth % 3, pd.factorize(group)[0]):
        digest.update(part.astype("<u8").tobytes())
    for part in extra.values():
        digest.update(pd.util.hash_array(part).astype("<u8").tobytes())
    return Audited(
        predictions,
        found.classes,
        groups.names,
        groups.reference,
        groups.attribute,
        notes=(*notes, *found.notes),
        warnings=(*warnings, *found.warnings),
        digest=digest.hexdigest()[:32],
        summary=tuple(summary),
        ungrouped=absent,
        ungrouped_weight=absent_weight,
        cutoff=rule.cutoff if score is prediction else None,
        keep_ungrouped=keep_ungrouped,
        undecided=undecided,
        name_undecided=how_to_name(undecided, found, key_format) if undecided else "",
    )


def check_columns(frame: pd.DataFrame, names: Mapping[str, str], cutoff: float | None) -> None:
    """Catches a flag that names the wrong column."""
    for role, name in names.items():
        if role not in ("prediction", "score") and name == names["prediction"]:
            raise UsageError(f"--{role} and --prediction both name {name!r}. Name two columns.")
    column = frame[names["prediction"]]
    if column.isna().all():
        raise UsageError(f"The column {column.name!r} is empty. Name another with --prediction.")
    if cutoff is None and column.nunique() > _MOST_VALUES:
        raise UsageError(
            f"{column.name!r} holds {counted(column.nunique(), 'different value')}, not decisions. "
            "--prediction takes a column of predicted labels, or of numbers with --cutoff X; "
            "--score takes one of probabilities."
        )


def _how_to_keep(table: Table, protected: list[str], others: Iterable[str], cuts: CutPoints) -> str:
    # A word kept among numbers would make their column text, which cannot be cut.
    uncut = [name for name in protected if cuts is None or not is_numeric(table.frame[name])]
    words = [word for name in uncut for word in table.missing_spellings.get(name, ())]
    flag, kept = how_to_keep(words, FLAGS), set(map(fold, words))
    # The flag holds for every column, and would turn a missing label into a negative one.
    also = [name for name in others if kept & set(map(fold, table.missing_spellings.get(name, ())))]
    return f"{flag} (after emptying the cells of {listed(also)} that say so too)" if also else flag


def _text(codes: NDArray[np.intp], words: Sequence[str]) -> Any:
    """The words at these positions; "" for -1."""
    return pd.array([*words, ""], dtype="str").take(codes)
