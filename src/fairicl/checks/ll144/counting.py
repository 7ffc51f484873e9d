"""Makes the counts that Local Law 144 asks for, from those of an ordinary audit.

The law's three tables are the counts of two protected columns and of their intersections. This
module adds the law's own rules: who is of unknown category, and how a score becomes a rate.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairicl.checks.attributes.regrouping import regrouped
from fairicl.checks.ll144.eeo1 import ColumnCategories, is_named, plain_words, sort_categories
from fairicl.checks.ll144.figures import INTERSECTION, BiasAudit, Category, ImpactTable
from fairicl.checks.prediction_set import PredictionSet
from fairicl.data.cells import distinct, fold
from fairicl.data.hashes import DataHash
from fairicl.data.predictions import Audited
from fairicl.data.rows import show
from fairicl.data.sampling import as_numeric
from fairicl.data.settings import FLAGS, setting_to
from fairicl.data.tables import Table
from fairicl.data.tables.guesses import Guesses
from fairicl.errors import UsageError, suggest
from fairicl.notices import Notice
from fairicl.stats.counts import Counts
from fairicl.stats.design import Design
from fairicl.words import counted, few

# How application forms and HR systems word no answer. "Not Hispanic" and "Other" are answers.
_UNKNOWN = re.compile(
    r"^(u|unk|none|blank|empty)$|unknown|declin|refus|withh[eo]ld|opt(ed)? out"
    r"|\b(prefer\w*|cho+se|rather|wish|want|elect\w*) not\b|\bno (answer|response|reply|data|info)"
    r"|(\bun|\bnon ?|(\bnot|n t|\bdont) (wish |want )?(to )?(be )?(self )?)"
    r"(answer|applic|avail|collect|declar|determin|disclos|given|identif|indicat|know|provid"
    r"|record|report|respon|say|specif|stat|enter|captur|select|suppl)"
)
# "Hispanic, race unknown" and "Asian, unspecified" do give one of the law's categories.
_KNOWN = re.compile(
    r"(hispanic|latin\w+|white|black|african|asian|(native )?hawaiian|pacific|american indian"
    r"|native american|alaska\w*|two or more|multi\w*|mixed)\b(?! (origin|status))"
)
_NO_CATEGORY = " unknown"
"""The group of the people whose category is unknown. No tidied cell begins with a space.

They are a group, and not rows without one, because the law has them counted too.
"""
_ABOUT_VERDICTS = {
    *("group_sizes", "reference_chosen", "cutoff_applied", "unreadable_predictions"),
    *("people_counted", "matched_ids", "drawn_in_rounds"),
}
"""The codes of an ordinary audit's notices that do not apply, or that the law's tables restate."""


@dataclass
class BiasAuditReader:
    """Counts the rows of one file for a bias audit. Its messages name flags of `fairicl audit`.

    Attributes:
        unknown: Further words for an unknown category.
        known: Words that name a category, although they look like no answer.
        adverse: Whether the positive decision, or a high score, is what people do not want.
        exclude_small: Whether small categories are left out of the ratios.
        eeo1: Values that the user says are EEO-1 categories, each as VALUE or COLUMN=VALUE.
        not_eeo1: Values that the user says are not.
        notes: What was read and how it was counted. `read` fills this in, and the next two.
        warnings: What may be wrong with the file.
        hashes: The file's hash.
    """

    unknown: Sequence[str] = ()
    known: Sequence[str] = ()
    adverse: bool = False
    exclude_small: bool = False
    eeo1: Sequence[str] = ()
    not_eeo1: Sequence[str] = ()
    notes: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    hashes: Sequence[DataHash] = ()

    def read(self, read: Callable[..., Audited], *, scoring: bool) -> BiasAudit:
        """Read the file, and return its tables by each protected column and by both.

        Args:
            read: `read_predictions`, already given the file and the names of its columns.
            scoring: Whether there are only scores, and no decisions.
        """
        # `_recode` turns a score into 1 if it is beyond the median, and into 0 if it is not.
        outcome = {"cutoff": 1} if scoring else {"score": None}
        audited = read(label=None, privileged=None, recode=self._recode, **outcome)
        self.notes[:0] = [note for note in audited.notes if note.code not in _ABOUT_VERDICTS]
        self.warnings[:0] = [note for note in audited.warnings if note.code not in _ABOUT_VERDICTS]
        self.hashes = audited.hashes
        design = Design(
            classes=audited.classes,
            groups=audited.groups,
            reference=audited.reference,
            attribute=INTERSECTION,
            attributes=audited.attributes,
        )
        rows = PredictionSet.of(audited.predictions, design)
        views = [*(regrouped(rows, attribute) for attribute in design.attributes), rows]
        unknown = _groups_with(design, dict.fromkeys(audited.protected, (_NO_CATEGORY,)))
        if not scoring:
            self._check_decisions(audited, views, unknown)
        if "id" in audited.roles:
            people = rows.people_among(np.ones(len(rows.predictions), dtype=bool))
            fact = (
                f"The {counted(len(rows.predictions))} are about {people:,} people. The rates "
                "count each row, as an application."
            )
            self.notes.append(Notice("repeated_people", fact))

        kinds = self._sort_categories(design)
        other = _groups_with(design, {name: kind.other for name, kind in kinds.items()})
        doubtful = _groups_with(design, {name: kind.doubtful for name, kind in kinds.items()})
        tables, inverted = [], self.adverse and not scoring
        for index, view in enumerate(views):
            tables.append(self._impact_table(view, unknown[index], other[index], inverted=inverted))
            _refuse_doubtful_highest(tables[-1], doubtful[index], kinds)
        return BiasAudit(tables=tuple(tables), scoring=scoring, adverse=self.adverse)

    def _recode(
        self, table: Table, protected: pd.DataFrame, columns: Mapping[str, pd.Series]
    ) -> tuple[pd.DataFrame, Mapping[str, pd.Series]]:
        """Return the law's categories, with each row's decision and any id. No row has a weight."""
        names, is_score = list(map(str, protected)), "prediction" not in columns
        outcome = columns["score" if is_score else "prediction"]
        if len({*names, outcome.name}) < 3:
            given = few([names[0], names[-1], str(outcome.name)])
            raise UsageError(f"Sex, race and the outcome are three columns, not {given}.")
        self._warn_of_absent_words([word for name in names for word in _spellings(table, name)])
        categories = protected.assign(**{name: self._categories(table, name) for name in names})
        recoded = {
            "prediction": self._beyond_median(outcome, table.guesses) if is_score else outcome
        }
        if "id" in columns:
            recoded["id"] = columns["id"]
        return categories, recoded

    def _check_decisions(
        self, audited: Audited, views: Sequence[PredictionSet], unknown: Sequence[set[str]]
    ) -> None:
        """Refuse decisions that may have been misread, and note who counts as selected."""
        column, positive = audited.roles["prediction"], audited.classes[1]
        for view, left_out in zip(views, unknown, strict=True):
            group = view.predictions["group"]
            # These figures are published, and have no verdict that could be withheld instead.
            if uneven := audited.undecided_by(group.mask(group.isin(left_out))):
                raise UsageError(
                    f"In {column!r}, {uneven.reason}, which changes the impact ratios. {uneven.fix}"
                )
        total = Counts.total(views[0].counts.values())
        if total.invalid and total.selected == total.answered:
            raise UsageError(
                f"{column!r} is {positive} or empty in every row, so every rate would be the same. "
                "If an empty cell is a decision, write a word for it in the file."
            )
        which = f"is not {positive}, which is adverse" if self.adverse else f"is {positive}"
        fact = f"A person is selected if their {column} {which}."
        self.notes.append(Notice("selection_rule", fact))

    def _beyond_median(self, column: pd.Series, guesses: Guesses) -> pd.Series:
        """Return 1 for a score on the wanted side of the median, 0 for another, or else NaN."""
        guesses.check_numbers(
            column,
            lambda numbers: np.sign(numbers - np.median(numbers)),
            "changes who is above the median",
        )
        scores = as_numeric(column, "--score", FLAGS)
        if np.isnan(scores).all():
            raise UsageError(f"The column {column.name!r} is empty. Name another with --score.")
        median = float(np.nanmedian(scores))
        beyond = scores < median if self.adverse else scores > median
        side, scored = "below" if self.adverse else "above", int((~np.isnan(scores)).sum())
        fact = (
            f"A scoring rate is the share whose {column.name} is {side} {show(median)}, the "
            f"median of all {counted(scored, 'score')}, unknown categories included."
        )
        if self.adverse:
            fact += " A high score is adverse."
        self.notes.append(Notice("scoring_rule", fact))
        if (tied := int((scores == median).sum())) > 1:
            self.warnings.append(
                Notice(
                    "scores_at_median",
                    f"{counted(tied, 'score')} ({tied / scored:.1%}) equal the median, and do not "
                    f"count as {side} it, so {beyond.sum() / scored:.1%} of all scores do.",
                )
            )
        return pd.Series(np.where(np.isnan(scores), np.nan, beyond), column.index, name="beyond")

    def _warn_of_absent_words(self, words: list[str]) -> None:
        """Warn of each word that the user named as unknown, and that is not among `words`."""
        self.warnings += [
            Notice(
                "unknown_word_absent",
                f"No row's category is {word!r}, which was named as unknown.",
                fix=suggest(word, words),
            )
            for word in self.unknown
            if fold(word) not in map(fold, words)
        ]

    def _categories(self, table: Table, name: str) -> pd.Series:
        """Return each row's category in one column, as text, or else `_NO_CATEGORY`."""
        column = table.frame[name]
        codes, words = distinct(column)
        named_unknown = set(map(fold, self.unknown))
        named_known = set(map(fold, self.known))
        unknown = [
            word
            for word in words
            if fold(word) in named_unknown
            or (fold(word) not in named_known and _is_no_answer(word))
        ]
        if len(unknown) == len(words):
            raise UsageError(f"No row has a known {column.name}. Name another with --protected.")
        # The reader has already taken out "NA", which may be someone's code for Native American.
        if spellings := [*unknown, *table.missing_spellings.get(name, ())]:
            self.notes.append(
                Notice(
                    "counted_as_unknown",
                    f"In {column.name}, counted as unknown: {few(map(repr, spellings), 50)}.",
                    fix="To keep one as a category, add --not-missing WORD.",
                )
            )
        known = [_NO_CATEGORY if word in unknown else word for word in words]
        self.warnings += _initial_warnings(name, [word for word in words if word not in unknown])
        return pd.Series(pd.array([*known, _NO_CATEGORY], dtype="str").take(codes), column.index)

    def _sort_categories(self, design: Design) -> dict[str, ColumnCategories]:
        """Return each column's values that are not EEO-1 categories, or may not be."""
        values = {
            attribute.name: sorted(set(attribute.values.values()) - {_NO_CATEGORY})
            for attribute in design.attributes
        }
        pairs = [(name, value) for name in values for value in values[name]]
        for flag, words in (("--eeo1", self.eeo1), ("--not-eeo1", self.not_eeo1)):
            for word in words:
                if not any(is_named(name, value, [word]) for name, value in pairs):
                    near = suggest(word, [value for _, value in pairs])
                    raise UsageError(f"{flag}: no row's category is {word!r}. {near}")
        kinds = {
            name: sort_categories(name, values[name], self.eeo1, self.not_eeo1) for name in values
        }
        self.warnings += [
            Notice(
                "assumed_eeo1",
                f"In {name}, these values are taken to be EEO-1 categories, though their names "
                f"do not show it: {few(map(repr, kind.unrecognised), 50)}.",
                fix="If one means something else, such as Other, add --not-eeo1 COLUMN=VALUE.",
            )
            for name, kind in kinds.items()
            if kind.unrecognised
        ]
        return kinds

    def _impact_table(
        self, rows: PredictionSet, unknown: set[str], not_eeo1: set[str], *, inverted: bool
    ) -> ImpactTable:
        """Return a table of the groups' counts. If `inverted`, the negative label is selection."""

        def category(name: str, groups: Collection[str]) -> Category:
            counts = Counts.total(rows.counts[group] for group in groups)
            is_member = np.isin(rows.design.groups, list(groups))[rows.coded.group]
            return Category(
                group=name,
                count=counts.answered,
                selected=counts.answered - counts.selected if inverted else counts.selected,
                people=rows.people_among(is_member & rows.coded.answered),
                undecided=counts.invalid,
                eeo1=name not in not_eeo1,
            )

        return ImpactTable(
            name=rows.design.attribute,
            categories=tuple(category(name, [name]) for name in sorted({*rows.counts} - unknown)),
            unknown=category("unknown", unknown & {*rows.counts}),
            exclude_small=self.exclude_small,
            sample=int(rows.coded.answered.sum()),
        )


def _groups_with(design: Design, values: Mapping[str, Collection[str]]) -> list[set[str]]:
    """Return, for each of the three tables, the groups that have any of these columns' values."""
    intersections = {
        group
        for attribute in design.attributes
        for group, value in attribute.values.items()
        if value in values[attribute.name]
    }
    return [*(set(values[attribute.name]) for attribute in design.attributes), intersections]


def _refuse_doubtful_highest(
    table: ImpactTable, doubtful: Collection[str], kinds: Mapping[str, ColumnCategories]
) -> None:
    """Raise `UsageError` if every ratio would rest on a category that may not be one of EEO-1's."""
    certain = [category.rate for category in table.eligible if category.group not in doubtful]
    if table.highest is None or table.highest.rate <= max(certain, default=0):
        return
    values = [f"{name}={value}" for name, kind in kinds.items() for value in kind.doubtful]
    raise UsageError(
        f"{table.highest.group!r} has the highest rate, but only a category of the EEO-1 report "
        "may set the rate that the others are measured against. Say which of these are such "
        f"categories: {few(values, 20)}. For each, add a flag such as "
        f"{setting_to(FLAGS, 'eeo1', values[0])} or {setting_to(FLAGS, 'not_eeo1', values[0])}."
    )


def _spellings(table: Table, name: str) -> list[str]:
    """Return a column's distinct values, including those that the reader took for missing."""
    return [*distinct(table.frame[name])[1], *table.missing_spellings.get(name, ())]


def _is_no_answer(word: str) -> bool:
    """Return whether a value says that the person gave no category, as "Declined" does."""
    plain = plain_words(word)
    return bool(_UNKNOWN.search(plain)) and not _KNOWN.match(plain)


def _initial_warnings(name: str, words: Sequence[str]) -> list[Notice]:
    """Return a warning if one category is the initial of another.

    A file from two systems may hold both F and Female, which splits one category's count.
    """
    pairs = [
        f"{short!r} and {word!r}"
        for short in words
        for word in words
        if len(short) == 1 < len(word) and word[:2].isalpha() and fold(short) == fold(word[0])
    ]
    if not pairs:
        return []
    fact = f"In {name}, these count as different categories: {'; '.join(pairs)}."
    return [
        Notice("similar_categories", fact, fix="If they mean the same, use one word in the file.")
    ]
