"""Reads a file of decisions or scores, and makes the counts that Local Law 144 asks for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.checks.ll144.eeo1 import ColumnCategories, is_named, plain_words, sort_categories
from fairicl.checks.ll144.figures import INTERSECTION, BiasAudit, Category, ImpactTable
from fairicl.data.cells import distinct, fold
from fairicl.data.decisions import (
    UNREAD,
    PositiveRule,
    check_number_readings,
    how_to_name,
    possibly_undecided,
    read_decisions,
)
from fairicl.data.groups import JOIN, MOST_GROUPS
from fairicl.data.hashes import DataHash
from fairicl.data.prediction_file import check_columns
from fairicl.data.rows import show
from fairicl.data.sampling import as_numeric, read_people, repeated_people
from fairicl.data.settings import FLAGS, setting_to
from fairicl.data.tables import ReadOptions, Table, find_column, read_table
from fairicl.data.tables.guesses import Guesses
from fairicl.errors import UsageError, suggest
from fairicl.notices import Notice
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


@dataclass
class BiasAuditReader:
    """Counts the rows of one file for a bias audit. Its messages name flags of `fairicl audit`.

    Attributes:
        path: The file.
        options: How to read it.
        unknown: Further words for an unknown category.
        adverse: Whether the positive decision, or a high score, is what people do not want.
        exclude_small: Whether small categories are left out of the ratios.
        eeo1: Values that the user says are EEO-1 categories, each as VALUE or COLUMN=VALUE.
        not_eeo1: Values that the user says are not.
        notes: What was read and how it was counted. `read` fills this in, and the next two.
        warnings: What may be wrong with the file.
        hashes: The file's hash.
    """

    path: Path
    options: ReadOptions
    unknown: Sequence[str] = ()
    adverse: bool = False
    exclude_small: bool = False
    eeo1: Sequence[str] = ()
    not_eeo1: Sequence[str] = ()
    notes: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    hashes: list[DataHash] = field(default_factory=list)

    def read(
        self, protected: Sequence[str], outcome: str, rule: PositiveRule | None, person: str | None
    ) -> BiasAudit:
        """Read the file, and return its tables by each protected column and by both.

        Args:
            protected: The column of sex and the column of race/ethnicity.
            outcome: The column of decisions or scores.
            rule: Which decisions are positive. With None, `outcome` holds scores.
            person: The column of people's ids, if there is one.
        """
        table = read_table(self.path, self.options, key_format=FLAGS)
        frame = table.frame
        self.notes += [table.read_note(), *table.notes]
        self.warnings += table.warnings
        self.hashes.append(DataHash(name=self.path.name, sha256=table.sha256))
        names = [find_column(frame, name, "--protected") for name in protected]
        outcome = find_column(frame, outcome, "--prediction" if rule else "--score")
        if len({*names, outcome}) < 3:
            raise UsageError(
                f"Sex, race and the outcome are three columns, not {few([*names, outcome])}."
            )
        if rule:
            check_columns(frame, {"prediction": outcome}, rule.cutoff)
        self._warn_of_absent_words([word for name in names for word in _spellings(table, name)])
        first, second = (self._categories(table, name) for name in names)
        groupings = [first, second, first + JOIN + second]
        if rule:
            selected = self._selected(frame[outcome], rule, groupings, table.guesses)
        else:
            selected = self._beyond_median(frame[outcome], table.guesses)
        rows = pd.DataFrame({"count": selected != UNREAD, "selected": selected == 1})
        rows["undecided"] = ~rows["count"]
        people = self._people(frame, person, ignore=[*names, outcome])
        rows["people"] = np.where(rows["count"], people, np.nan)

        kinds = self._sort_categories({names[0]: first, names[1]: second})
        is_other = _with_either(
            first.isin(kinds[names[0]].other), second.isin(kinds[names[1]].other)
        )
        is_doubtful = _with_either(
            first.isin(kinds[names[0]].doubtful), second.isin(kinds[names[1]].doubtful)
        )
        tables = []
        for name, groups, other, doubtful in zip(
            [*names, INTERSECTION], groupings, is_other, is_doubtful, strict=True
        ):
            tables.append(self._impact_table(name, groups, rows, not_eeo1=set(groups[other])))
            _refuse_doubtful_highest(tables[-1], set(groups[doubtful]), kinds)
        return BiasAudit(tables=tuple(tables), scoring=rule is None, adverse=self.adverse)

    def _people(
        self, frame: pd.DataFrame, person: str | None, ignore: list[str]
    ) -> NDArray[np.intp]:
        """Return a number for each row's person. Without ids, each row is another person."""
        if person is None:
            if repeated := repeated_people(frame, FLAGS, ignore=ignore):
                self.warnings.append(repeated)
            return np.arange(len(frame))
        ids, warnings = read_people(frame[find_column(frame, person, "--id")], FLAGS)
        people = pd.factorize(ids)[0]
        self.warnings += warnings
        fact = (
            f"The {counted(len(ids))} are about {people.max() + 1:,} people. The rates count each "
            "row, as an application."
        )
        self.notes.append(Notice("repeated_people", fact))
        return people

    def _selected(
        self,
        column: pd.Series,
        rule: PositiveRule,
        groupings: Sequence[pd.Series],
        guesses: Guesses,
    ) -> NDArray[np.intp]:
        """Return 1 for each row that was selected, 0 for one that was not, or else `UNREAD`."""
        check_number_readings(column, None, rule, guesses)
        decisions = read_decisions(column, None, rule, FLAGS)
        for groups in groupings:
            # These figures are published, and have no verdict that could be withheld instead.
            if uneven := possibly_undecided(column, decisions, rule, groups):
                raise UsageError(
                    f"In {column.name!r}, {uneven.reason}, which changes the impact ratios. "
                    f"{how_to_name(uneven, decisions, FLAGS)}"
                )
        self.notes += decisions.notes
        self.warnings += decisions.warnings
        decided = decisions.predicted != UNREAD
        if decisions.predicted[decided].all() and not decided.all():
            raise UsageError(
                f"{column.name!r} is {decisions.classes[1]} or empty in every row, so every rate "
                "would be the same. If an empty cell is a decision, write a word for it in the "
                "file."
            )
        positive = decisions.classes[1]
        which = f"is not {positive}, which is adverse" if self.adverse else f"is {positive}"
        self.notes.append(
            Notice("selection_rule", f"A person is selected if their {column.name} {which}.")
        )
        return np.where(decided, decisions.predicted != self.adverse, UNREAD)

    def _beyond_median(self, column: pd.Series, guesses: Guesses) -> NDArray[np.intp]:
        """Return 1 for a score on the wanted side of the median, 0 for another, or `UNREAD`."""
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
        return np.where(np.isnan(scores), UNREAD, beyond)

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
        """Return each row's category in one column, as text, or as missing where it is unknown."""
        column = table.frame[name]
        codes, words = distinct(column)
        if len(words) > MOST_GROUPS:
            raise UsageError(
                f"{column.name} makes {len(words):,} categories, and the limit is {MOST_GROUPS}. "
                "--protected takes the column of sex, and that of race/ethnicity."
            )
        named_unknown = set(map(fold, self.unknown))
        named_known = set(map(fold, self.options.not_missing))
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
        known = [None if word in unknown else word for word in words]
        self.warnings += _initial_warnings(name, [word for word in words if word not in unknown])
        return pd.Series(pd.array([*known, None], dtype="str").take(codes))

    def _sort_categories(self, columns: Mapping[str, pd.Series]) -> dict[str, ColumnCategories]:
        """Return each column's values that are not EEO-1 categories, or may not be."""
        values = {name: sorted(column.dropna().unique()) for name, column in columns.items()}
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
        self, name: str, groups: pd.Series, rows: pd.DataFrame, not_eeo1: Collection[str]
    ) -> ImpactTable:
        """Return the table that adds up the rows by their groups."""

        def category(group: object, members: pd.DataFrame) -> Category:
            sums = {key: int(members[key].sum()) for key in ("count", "selected", "undecided")}
            return Category(
                group=str(group),
                people=members["people"].nunique(),
                eeo1=group not in not_eeo1,
                **sums,
            )

        return ImpactTable(
            name=name,
            categories=tuple(category(group, members) for group, members in rows.groupby(groups)),
            unknown=category("unknown", rows[groups.isna()]),
            exclude_small=self.exclude_small,
            sample=int(rows["count"].sum()),
        )


def _with_either(first: pd.Series, second: pd.Series) -> list[pd.Series]:
    """Return two columns' masks, and the mask for their intersection: true where either is."""
    return [first, second, first | second]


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
