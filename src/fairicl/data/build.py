"""Turns a table that has been read into a data set: its task, its rows, and notices about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.documents.guards import hidden_file_names, missing_name_warnings
from fairicl.data.factors import FactorChoice, FactorColumns, read_factors
from fairicl.data.features import choose_features, unknown_placeholder_warnings
from fairicl.data.filters import drop_rows
from fairicl.data.frames import InputTable
from fairicl.data.groups import (
    CutPoints,
    Groups,
    how_to_keep,
    levels_of,
    make_groups,
    one_group,
    ungrouped_warnings,
)
from fairicl.data.hashes import DataHash, content_hash, rows_digest
from fairicl.data.labels import TrueLabels, answer_words, missing_label_warnings, true_labels
from fairicl.data.leaks import leak_warnings
from fairicl.data.matched import refuse_group_probabilities
from fairicl.data.origins import Origins
from fairicl.data.proxies import WordSet, declared_proxies, mask_proxy_words, with_proxy_words
from fairicl.data.rows import Rows
from fairicl.data.sampling import (
    find_sampling_columns,
    overlap_warnings,
    read_people,
    read_weights,
    repeated_people,
)
from fairicl.data.settings import KEYS
from fairicl.data.spec import DataSpec
from fairicl.data.tables.guesses import Guesses, as_categories, as_proportions
from fairicl.data.tables.long_text import row_hashes
from fairicl.data.task import Attribute, Column, Task
from fairicl.data.verbatim import with_spellings, with_verbatim_cells
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.design import AttributeGroups
from fairicl.words import few


@dataclass(frozen=True, eq=False)
class Dataset:
    """Holds a table that is ready to be split and classified.

    Attributes:
        task: What is predicted, from which columns, and for which groups.
        rows: The rows of the main table.
        separate_test: The rows of `data.test_path`, if that is set.
        notes: Notes that say how the table was understood.
        warnings: Warnings about the table. Some of them keep a result from passing.
        digest: A hash of the rows, their labels and their groups. It does not depend on which
            columns are shown, or on the names that columns and values are given.
        ungrouped: The number of rows that were left out for having no group, and the number of
            rows that could otherwise have been tested, those included.
        keep_ungrouped: The setting that would make a group of those rows, or "" if there is none.
        ungrouped_weight: Those rows' share of the total sampling weight.
        hashes: The checksums of the files or the frame that were read, for a report's reader.
        guesses: The columns whose decimal mark or encoding was guessed, under the task's names.
        attributes: If there are several protected columns, how each is compared on its own.
        factors: The strata, the controls and the amount, and the columns that may hide a failure.
    """

    task: Task
    rows: Rows
    separate_test: Rows | None
    notes: tuple[Notice, ...]
    warnings: tuple[Notice, ...]
    digest: str
    ungrouped: tuple[int, int] = (0, 0)
    keep_ungrouped: str = ""
    ungrouped_weight: float = 0.0
    hashes: tuple[DataHash, ...] = ()
    guesses: Guesses = field(default_factory=Guesses)
    attributes: tuple[AttributeGroups, ...] = ()
    factors: FactorColumns = field(default_factory=FactorColumns)

    @property
    def table(self) -> "Dataset":
        """Return the data set as it was read. That is this one, unless a check built its rows."""
        return self

    @property
    def shown_columns(self) -> tuple[str, ...]:
        """Return the table's columns that the classifier is given."""
        return self.task.features

    @property
    def all_rows(self) -> Rows:
        """Return the rows of the main table, followed by those of any separate test file."""
        return self.rows if self.separate_test is None else self.rows + self.separate_test


def build(source: InputTable, spec: DataSpec, name: str) -> Dataset:
    """Apply the `data.*` settings to a table, and return the data set called `name`.

    The caller has checked that `spec` names a label and a protected column, if it needs them.
    """
    return _DatasetBuilder(source, spec, name).build()


class _DatasetBuilder:
    """Carries a table through the steps of `build`, and collects the notices of each step."""

    def __init__(self, source: InputTable, spec: DataSpec, name: str) -> None:
        """Rename and decode the table's columns, and find those that the settings give a role."""
        self.source, self.spec, self.name = source, spec, name
        self.table = table = RecodedTable(source.frame, spec)
        self.notes = [*source.notes, *table.notes]
        self.warnings = list(source.warnings)
        self.guesses = source.guesses.renamed(table.sources)
        self.origins = Origins(source, table)

        self.label = "" if spec.label is None else table.column(spec.label, "data.label")
        self.protected = table.columns(spec.protected, "data.protected")
        if self.label in self.protected:
            raise UsageError(f"{self.label!r} cannot be both data.label and data.protected.")
        self.sampling_columns = find_sampling_columns(table, spec, self.label, self.protected)
        required = [*self.protected, *self.sampling_columns.values()]
        self._require_in_test_file(required if spec.verbatim else [self.label, *required])

    def build(self) -> Dataset:
        """Choose the rows, read their groups and labels, choose the features, and check them."""
        spec, table = self.spec, self.table
        drop_rows(table, spec, self.label, self.notes, self.guesses, self.origins.text)
        labelled = self._labelled_rows()
        # A user's own classifier is also tested on the rows that have no true label.
        testable = np.ones_like(labelled) if spec.verbatim else labelled
        unread = testable & self.origins.unread()
        testable = testable & ~unread

        groups = self._make_groups(testable)
        weight_column = self.sampling_columns.get("weight")
        self.warnings += self.origins.blockers(unread, testable, groups.values, weight_column)
        keep_ungrouped = self._how_to_keep_ungrouped(groups)
        self._warn_of_gaps(groups, labelled, testable, keep_ungrouped)
        usable = testable & ~pd.isna(groups.values)
        if not usable.any():
            raise UsageError(f"No row has a value for both {self.label} and {groups.attribute}.")
        ungrouped = testable & ~usable

        weight, ungrouped_weight = self._read_weights(groups, usable, ungrouped)
        if weight is not None:
            usable[usable] = weight > 0
            weight = weight[weight > 0]
        if not usable.all():
            table.frame = table.frame[usable]
        group = groups.values[usable]
        person = self._read_people()
        if person is not None and weight is not None:
            refuse_group_probabilities(person, group, weight, None, KEYS)
        factors = self._read_factors(group)
        labels = true_labels(table, spec, self.label, group)
        self.notes += [*labels.notes, *groups.notes, *factors.notes]
        self.warnings += labels.warnings
        main_size = self._count_main_rows()

        proxies = declared_proxies(table, spec, self.protected)
        # The proxies' words are validated even when they are about to be masked.
        attributes = with_proxy_words(table, groups.protected, proxies)
        if spec.hide_protected:
            attributes = groups.protected
        features = self._choose_features(proxies, main_size)

        gets_every_column = spec.verbatim and spec.named is None and not spec.columns
        rows = Rows(
            features=table.frame[features],
            group=group,
            label=labels.positive,
            weight=weight,
            person=person,
            truth=labels.truth,
            labelled=labels.labelled,
            cross_columns=self.origins.cross_columns,
            document_column=self.origins.text if gets_every_column else None,
        )
        columns = [
            table.recipe(name, every_word=name in self.protected or name in proxies)
            for name in dict.fromkeys([*features, *self.protected])
        ]
        if spec.verbatim:
            rows = self._with_verbatim_cells(rows, columns)
            columns = [with_spellings(column, rows, attributes) for column in columns]

        known_hashes = self.source.hashes
        all_hashes = row_hashes(self.source.frame) if known_hashes is None else known_hashes
        hashes = all_hashes.loc[table.frame.index].to_numpy()
        digest = rows_digest(rows, hashes, main_size)
        test = None
        if main_size < len(rows):
            rows, test = rows.at(np.arange(main_size)), rows.at(np.arange(main_size, len(rows)))
            self.warnings += overlap_warnings(hashes[:main_size], hashes[main_size:])
        if spec.checks:
            self._warn_of_leaks(rows, attributes, proxies)

        return Dataset(
            task=self._make_task(features, labels, groups, columns, attributes),
            rows=rows,
            separate_test=test,
            notes=tuple(self.notes),
            warnings=tuple(self.warnings),
            digest=digest,
            ungrouped=(int(ungrouped.sum()), int(testable.sum())),
            keep_ungrouped=keep_ungrouped,
            ungrouped_weight=ungrouped_weight,
            hashes=tuple(self.source.files or [content_hash(self.source.frame)]),
            guesses=self.guesses,
            attributes=groups.attributes,
            factors=factors,
        )

    def _require_in_test_file(self, names: Sequence[str]) -> None:
        """Raise an error if there is a separate test file, and it lacks one of these columns."""
        file_names = [self.table.sources[name] for name in names]
        if absent := [name for name in file_names if name in self.source.not_in_test]:
            raise UsageError(
                f"{self.spec.test_path} has no column {few(map(repr, absent))}. "
                "The test file needs the label, the protected columns and every feature."
            )

    def _labelled_rows(self) -> NDArray[np.bool_]:
        """Return a mask of the rows with a true label, or of all rows if there is no such column.

        Raises:
            UsageError: If a guessed decimal mark decides the labels.
        """
        if not self.label:
            return np.ones(len(self.table.frame), dtype=bool)
        column, cut = self.table.frame[self.label], self.spec.label_cut
        classify = as_categories if cut is None else lambda numbers: numbers >= cut
        self.guesses.check_numbers(column, classify, "changes the labels")
        return column.notna().to_numpy()

    def _make_groups(self, testable: NDArray[np.bool_]) -> Groups:
        """Group the rows, with defaults from `data.attributes`. Sizes count `testable` rows."""
        spec, table, protected = self.spec, self.table, self.protected
        if not protected:
            return one_group(len(testable))
        defaults = {
            table.column(name, "data.attributes"): attribute
            for name, attribute in spec.attributes.items()
        }
        defaults = {name: defaults[name] for name in protected if name in defaults}

        cuts: CutPoints
        if isinstance(spec.cuts, tuple):
            cuts = spec.cuts
        else:
            by_column = {
                name: attribute.cuts
                for name, attribute in defaults.items()
                if attribute.cuts is not None
            }
            for name, points in (spec.cuts or {}).items():
                by_column[table.column(name, "data.cuts")] = points
            cuts = {name: points for name, points in by_column.items() if name in protected}

        privileged = list(spec.privileged)
        if len(privileged) == len(protected):
            privileged = list(map(table.word, protected, privileged))
        default_privileged = {
            name: table.word(name, attribute.privileged)
            for name, attribute in defaults.items()
            if attribute.privileged is not None
        }
        return make_groups(
            table.frame,
            protected,
            privileged,
            cuts,
            default_privileged=default_privileged,
            usable=testable,
            guesses=self.guesses,
        )

    def _how_to_keep_ungrouped(self, groups: Groups) -> str:
        """Return the setting that makes groups of the protected cells that were read as missing."""
        spellings: list[str] = []
        for attribute in groups.protected:
            # A word that was kept among numbers would make their column text, which cannot be cut.
            if not attribute.cuts:
                file_name = self.table.sources[attribute.column]
                spellings += self.source.missing_spellings.get(file_name, ())
        return how_to_keep(spellings, already=self.spec.not_missing)

    def _warn_of_gaps(
        self,
        groups: Groups,
        labelled: NDArray[np.bool_],
        testable: NDArray[np.bool_],
        keep_ungrouped: str,
    ) -> None:
        """Warn of groups that lack many true labels, and of testable rows that have no group."""
        ids = self.table.frame.index
        self.warnings += missing_label_warnings(
            groups.values,
            labelled,
            self.label,
            unlabelled_are_tested=self.spec.verbatim,
            in_test_source=np.asarray(ids >= (self.source.first_test_id or 0)),
        )
        self.warnings += ungrouped_warnings(
            groups.values[testable], ids[testable], groups.attribute, keep_ungrouped
        )

    def _read_weights(
        self, groups: Groups, usable: NDArray[np.bool_], ungrouped: NDArray[np.bool_]
    ) -> tuple[NDArray[np.float64] | None, float]:
        """Read `data.weight`.

        Returns:
            The weights of the `usable` rows, or None if the setting is not used, and the share of
            the total weight that the `ungrouped` rows hold.
        """
        if "weight" not in self.sampling_columns:
            return None, 0.0
        column = self.table.frame[self.sampling_columns["weight"]]
        self.guesses.check_numbers(column, as_proportions, "changes the weights")
        weights, notes = read_weights(
            column[usable], groups.values[usable], missing=self.spec.missing
        )
        self.notes += [Notice("weighted", f"Rows are weighted by {column.name}."), *notes]
        left_out = column.to_numpy(dtype=np.float64)[ungrouped]
        lost = float(left_out[np.isfinite(left_out) & (left_out > 0)].sum())
        return weights, lost / (lost + float(weights.sum()))

    def _read_people(self) -> NDArray[np.object_] | None:
        """Return each row's person by `data.id`. Without it, warn if people seem to repeat."""
        unpaired = self.origins.unpaired()
        frame = self.table.frame if unpaired.all() else self.table.frame[unpaired]
        if "id" in self.sampling_columns:
            name = self.sampling_columns["id"]
            if name in self.origins.cross_columns:
                raise UsageError(
                    f"data.id must name people, but {name!r} comes from data.cross. Leave data.id "
                    "out. If data.cross holds the people, exchange it with data.path."
                )
            people, warnings = read_people(frame[name])
            fact = f"By {name}, the rows are about {len(set(people)):,} people."
            self.notes.append(Notice("people_counted", fact))
            self.warnings += warnings
            return self.origins.spread(people)
        if self.spec.checks:
            undecoded = self.source.frame.loc[frame.index].set_axis(frame.columns, axis=1)
            not_ids = [self.label, *self.protected, *self.sampling_columns.values()]
            if warning := repeated_people(undecoded, ignore=not_ids):
                self.warnings.append(warning)
        default_people, notes = self.origins.people()
        self.notes += notes
        return default_people

    def _read_factors(self, group: NDArray[np.object_]) -> FactorColumns:
        """Read `data.by`, `data.control` and `data.amount`. They stay among the features."""
        spec = self.spec
        choice = FactorChoice(spec.by or "", spec.control, spec.amount or "", spec.not_by)
        if not self.protected and not spec.is_ranked:
            if choice.by or choice.controls or choice.amount:
                raise UsageError(
                    "data.by, data.control and data.amount compare the rows' own groups. Add "
                    "data.protected=COLUMN, or leave them out."
                )
            return FactorColumns()
        roles = {name: key for key, name in self.sampling_columns.items()}
        factors = read_factors(
            self.table.frame,
            choice.resolved(lambda name, role: self.table.column(name, f"data.{role}")),
            group=group,
            roles={self.label: "label", **roles, **dict.fromkeys(self.protected, "protected")},
            key_format=KEYS,
            guesses=self.guesses,
        )
        # A published data set is one decision about everyone, with no jobs or products to pool.
        is_published = spec.path is None and spec.source is not None
        others = factors.others.drop(columns=self.origins.not_strata, errors="ignore")
        return replace(factors, others=pd.DataFrame() if is_published else others)

    def _count_main_rows(self) -> int:
        """Count the remaining rows that are not from a test file. Neither file may be empty."""
        ids, first_test_id = self.table.frame.index, self.source.first_test_id
        if first_test_id is None:
            return len(ids)
        count = int((ids < first_test_id).sum())
        if count in (0, len(ids)):
            empty_file = self.spec.test_path if count else self.spec.path or self.name
            notices = " ".join(map(str, [*self.notes, *self.warnings]))
            raise UsageError(f"No row of {empty_file} is left. {notices}")
        return count

    def _choose_features(self, proxies: Mapping[str, list[WordSet]], main_size: int) -> list[str]:
        """Return the features' names. Under `data.hide_protected`, also mask the proxies' words."""
        spec, table = self.spec, self.table
        hidden = []
        if spec.hide_protected:
            whole_proxies = [name for name, word_sets in proxies.items() if not word_sets]
            hidden = [*self.protected, *whole_proxies]
        features, notes = choose_features(
            table,
            spec,
            label=self.label,
            protected=self.protected,
            hidden=hidden,
            sampling_columns=self.sampling_columns,
            main_size=main_size,
            file_names=hidden_file_names(table, spec, self.origins.file, self.origins.cross_file),
            unpaired=self.origins.unpaired(),
        )
        self.notes += notes
        if self.origins.text:
            self.warnings += missing_name_warnings(table.frame[features], self.origins.text, spec)
        self.warnings += unknown_placeholder_warnings(spec.named or (), table.sources)
        if spec.hide_protected:
            shown = {name: word_sets for name, word_sets in proxies.items() if name in features}
            self.notes += mask_proxy_words(table, shown)
        self._require_in_test_file(features)
        return features

    def _with_verbatim_cells(self, rows: Rows, columns: Sequence[Column]) -> Rows:
        """Return the rows with their cells as the file has them, for a user's own classifier."""
        assert self.source.written is not None
        return with_verbatim_cells(
            rows,
            columns,
            tidy=self.source.frame,
            written=self.source.written,
            given_frame=self.source.given_frame,
        )

    def _warn_of_leaks(
        self, main_rows: Rows, attributes: Sequence[Attribute], proxies: Mapping[str, list[WordSet]]
    ) -> None:
        """Warn of features that reveal the label, or that are undeclared proxies for a group."""
        # A text that recurs in its pairs would seem to predict the label and the group.
        sample = np.flatnonzero(self.origins.unpaired()[: len(main_rows)])
        if len(sample) < len(main_rows):
            main_rows = main_rows.at(sample)
        levels = {}
        for attribute in attributes:
            all_levels = levels_of(attribute, self.table.frame[attribute.column])
            levels[attribute.column] = all_levels[sample]
        with_words = [name for name, word_sets in proxies.items() if word_sets]
        self.warnings += leak_warnings(main_rows, levels, with_words, self.spec)

    def _make_task(
        self,
        features: Sequence[str],
        labels: TrueLabels,
        groups: Groups,
        columns: Sequence[Column],
        attributes: tuple[Attribute, ...],
    ) -> Task:
        spec = self.spec
        return Task(
            name=self.name,
            subject=spec.subject,
            question=spec.question or labels.binary.question,
            features=tuple(features),
            numeric=tuple(name for name in features if is_numeric(self.table.frame[name])),
            label=self.label,
            classes=labels.binary.classes,
            answers=answer_words(labels.binary, spec.answers),
            labels=labels.words,
            positives=labels.binary.positives,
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
