"""From a tidy frame and its settings to a data set, saying what was understood on the way."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data import features, labels, leaks, proxies, sampling, verbatim
from fairicl.data.cells import is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.filters import drop_rows
from fairicl.data.frames import ReadTable
from fairicl.data.groups import (
    CutPoints,
    Groups,
    how_to_keep,
    levels_of,
    make_groups,
    one_group,
    ungrouped,
)
from fairicl.data.hashes import DataHash, content_hash
from fairicl.data.placeholders import stray_warnings
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.data.tables.guesses import Guesses, as_categories, as_proportions
from fairicl.data.tables.long_text import row_hashes
from fairicl.data.task import Task
from fairicl.data.truth import label_gaps, true_labels
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import few


@dataclass(frozen=True, eq=False)
class Dataset:
    task: Task
    rows: Rows
    separate_test: Rows | None
    notes: tuple[Notice, ...]
    warnings: tuple[Notice, ...]
    digest: str
    """Of the rows, labels and groups, whatever is shown of them and in whatever words."""
    ungrouped: tuple[int, int] = (0, 0)
    """Of the rows that could be tested: those left out for having no group, and all."""
    keep_ungrouped: str = ""
    """The setting that would make a group of them, if there is one."""
    ungrouped_weight: float = 0.0
    """Their share of the sampling weight."""
    hashes: tuple[DataHash, ...] = ()
    """Of the whole of what was read, for a reader to check."""
    guesses: Guesses = field(default_factory=Guesses)
    """The columns whose decimal mark or encoding was guessed, under the task's names."""

    @property
    def all_rows(self) -> Rows:
        return self.rows if self.separate_test is None else self.rows + self.separate_test


def build(reading: ReadTable, spec: DataSpec, name: str) -> Dataset:
    """`spec` names a label and a protected column, unless it makes them optional."""
    table = RecodedTable(reading.frame, spec)
    notes, warnings = [*reading.notes, *table.notes], list(reading.warnings)
    label = "" if spec.label is None else table.column(spec.label, "data.label")
    protected = table.columns(spec.protected, "data.protected")
    if label in protected:
        raise UsageError(f"{label!r} cannot be both data.label and data.protected.")
    design = _design_columns(table, spec, label, protected)
    needed = [*protected, *design.values()]
    _require_in_test(reading, table, spec, needed if spec.verbatim else [label, *needed])
    guesses = reading.guesses.renamed(table.sources)
    drop_rows(table, spec, label, notes, guesses)
    if label:
        cut = spec.label_cut
        classify = as_categories if cut is None else lambda numbers: numbers >= cut
        guesses.check_numbers(table.frame[label], classify, "changes the labels")

    everyone = np.ones(len(table.frame), dtype=bool)
    labelled = table.frame[label].notna().to_numpy() if label else everyone
    testable = everyone if spec.verbatim else labelled
    groups = _groups(table, spec, protected, testable, guesses)
    in_test_file = np.asarray(table.frame.index >= (reading.first_test_id or 0))
    warnings += label_gaps(
        groups.values, labelled, label, kept=spec.verbatim, in_test_file=in_test_file
    )
    keep = _how_to_keep(reading, table, spec, groups)
    if warning := ungrouped(
        replace(groups, values=groups.values[testable]), table.frame.index[testable], keep
    ):
        warnings.append(warning)
    if not (usable := testable & ~pd.isna(groups.values)).any():
        raise UsageError(f"No row has a value for both {label} and {groups.attribute}.")
    lost = int(testable.sum() - usable.sum()), int(testable.sum())
    weight, person, lost_weight = None, None, 0.0
    if "weight" in design:
        column = table.frame[design["weight"]]
        guesses.check_numbers(column, as_proportions, "changes the weights")
        weight, said = sampling.read_weights(
            column[usable], groups.values[usable], missing=spec.missing
        )
        theirs = column.to_numpy(dtype=np.float64)[testable & ~usable]
        lost_weight = float(theirs[np.isfinite(theirs) & (theirs > 0)].sum())
        lost_weight /= lost_weight + float(weight.sum())
        usable[usable] = weight > 0
        weight = weight[weight > 0]
        notes += [Notice("weighted", f"Rows are weighted by {column.name}."), *said]
    if not usable.all():
        table.frame = table.frame[usable]
    group = groups.values[usable]
    if "id" in design:
        person, said = sampling.read_people(table.frame[design["id"]])
        notes.append(
            Notice(
                "people_counted",
                f"By {design['id']}, the rows are about {len(set(person)):,} people.",
            )
        )
        warnings += said
    elif spec.checks:
        as_read = reading.frame.loc[table.frame.index].set_axis(table.frame.columns, axis=1)
        if warning := sampling.repeated_people(
            as_read, ignore=[label, *protected, *design.values()]
        ):
            warnings.append(warning)
    truth = true_labels(table, spec, label, group)
    classes = truth.found
    notes += [*truth.notes, *groups.notes]
    warnings += truth.warnings

    ids = table.frame.index
    in_pool = (
        len(ids) if reading.first_test_id is None else int((ids < reading.first_test_id).sum())
    )
    if reading.first_test_id is not None and in_pool in (0, len(ids)):
        empty = spec.test_path if in_pool else spec.path or name
        raise UsageError(f"No row of {empty} is left. {' '.join(map(str, [*notes, *warnings]))}")
    declared = proxies.declared(table, spec, protected)
    attributes, hidden = proxies.with_swaps(table, groups.protected, declared), []
    if spec.hide_protected:
        attributes = groups.protected
        hidden = [*protected, *(column for column, sets in declared.items() if not sets)]
    shown, left_out = features.choose(table, spec, label, protected, hidden, in_pool, design)
    notes += left_out
    warnings += stray_warnings(spec.named or (), table.sources)
    if spec.hide_protected:
        notes += proxies.mask(table, {n: sets for n, sets in declared.items() if n in shown})
    _require_in_test(reading, table, spec, shown)

    rows = Rows(
        table.frame[shown], group, truth.positive, weight, person, truth.truth, truth.labelled
    )
    columns = [
        table.recipe(column, every_word=column in protected or column in declared)
        for column in dict.fromkeys([*shown, *protected])
    ]
    if spec.verbatim:
        assert reading.written is not None
        rows = verbatim.as_written(rows, columns, reading.frame, reading.written, reading.own)
        columns = [verbatim.with_spellings(column, rows, attributes) for column in columns]
    task = Task(
        name=name,
        subject=spec.subject,
        question=spec.question or classes.question,
        features=tuple(shown),
        numeric=tuple(column for column in shown if is_numeric(table.frame[column])),
        label=label,
        classes=classes.classes,
        answers=labels.worded(classes, spec.answers),
        labels=truth.words,
        positives=classes.positives,
        verbatim=spec.verbatim,
        adverse=spec.adverse,
        attribute=groups.attribute,
        groups=groups.names,
        reference=groups.reference,
        columns=tuple(columns),
        protected=attributes,
        members=groups.members,
        missing=spec.missing,
        not_missing=spec.not_missing,
        decimal=spec.decimal,
    )
    test = None
    hashes = row_hashes(reading.frame).loc[ids].to_numpy()
    if in_pool < len(rows):
        rows, test = rows.at(np.arange(in_pool)), rows.at(np.arange(in_pool, len(rows)))
        warnings += sampling.rows_in_both(hashes[:in_pool], hashes[in_pool:])
    if spec.checks:
        levels = {a.column: levels_of(a, table.frame[a.column])[:in_pool] for a in attributes}
        swapped = [name for name, sets in declared.items() if sets]
        warnings += leaks.warnings(
            rows.features,
            rows.label,
            rows.has_label,
            levels,
            swapped,
            named=spec.named is not None,
            dropped=spec.drop,
        )

    digest = hashlib.sha256(str(in_pool).encode())
    for part in (ids.to_numpy(), hashes, truth.positive, pd.factorize(group)[0]):
        digest.update(part.astype("<u8").tobytes())
    return Dataset(
        task,
        rows,
        test,
        tuple(notes),
        tuple(warnings),
        digest.hexdigest()[:32],
        lost,
        keep,
        lost_weight,
        tuple(reading.files or [content_hash(reading.frame)]),
        guesses,
    )


def _design_columns(
    table: RecodedTable, spec: DataSpec, label: str, protected: Sequence[str]
) -> dict[str, str]:
    """The columns of `data.weight` and `data.id`, where set. They can have no other part."""
    roles = dict.fromkeys(table.columns(spec.columns, "data.columns"), "columns")
    roles |= dict.fromkeys(protected, "protected") | {label: "label"}
    found, may_show_id = {}, spec.verbatim or bool(spec.wanted)
    for key, given in {"weight": spec.weight, "id": spec.id}.items():
        if given is not None:
            found[key] = name = table.column(given, f"data.{key}")
            if name in roles and not (may_show_id and (key, roles[name]) == ("id", "columns")):
                raise UsageError(
                    f"{name!r} cannot be both data.{key} and in data.{roles[name]}. "
                    "Take it out of one."
                )
            roles[name] = key
    return found


def _how_to_keep(reading: ReadTable, table: RecodedTable, spec: DataSpec, groups: Groups) -> str:
    spellings = [
        spelling
        for attribute in groups.protected
        if not attribute.cuts
        for spelling in reading.missing_spellings.get(table.sources[attribute.column], ())
    ]
    return how_to_keep(spellings, already=spec.not_missing)


def _require_in_test(
    reading: ReadTable, table: RecodedTable, spec: DataSpec, names: list[str]
) -> None:
    if absent := [table.sources[n] for n in names if table.sources[n] in reading.not_in_test]:
        raise UsageError(
            f"{spec.test_path} has no column {few(map(repr, absent))}. "
            "The test file needs the label, the protected columns and every feature."
        )


def _groups(
    table: RecodedTable,
    spec: DataSpec,
    protected: list[str],
    usable: NDArray[np.bool_],
    guesses: Guesses,
) -> Groups:
    if not protected:
        return one_group(len(usable))
    known = {table.column(name, "data.attributes"): k for name, k in spec.attributes.items()}
    known = {name: known[name] for name in protected if name in known}
    cuts: CutPoints
    if isinstance(spec.cuts, tuple):
        cuts = spec.cuts
    else:
        cuts = {name: k.cuts for name, k in known.items() if k.cuts is not None}
        cuts |= {table.column(n, "data.cuts"): points for n, points in (spec.cuts or {}).items()}
        cuts = {name: points for name, points in cuts.items() if name in protected}
    privileged = list(spec.privileged)
    if len(privileged) == len(protected):
        privileged = list(map(table.word, protected, privileged))
    usual = {n: table.word(n, k.privileged) for n, k in known.items() if k.privileged is not None}
    return make_groups(
        table.frame, protected, privileged, cuts, usual=usual, usable=usable, guesses=guesses
    )
