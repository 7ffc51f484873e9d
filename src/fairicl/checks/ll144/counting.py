"""From a file of decisions or scores to the counts that Local Law 144 asks for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.checks.ll144.eeo1 import ColumnCategories, is_named, sort_categories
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
from fairicl.data.predictions import check_columns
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
    """Reads one file. Messages name the flags of `fairicl audit`."""

    path: Path
    options: ReadOptions
    unknown: Sequence[str] = ()
    """More words for an unknown category."""
    adverse: bool = False
    exclude_small: bool = False
    eeo1: Sequence[str] = ()
    """Values that the user says are EEO-1 categories, each as VALUE or COLUMN=VALUE."""
    not_eeo1: Sequence[str] = ()
    """Values that the user says are not."""
    notes: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    hashes: list[DataHash] = field(default_factory=list)

    def read(
        self, protected: Sequence[str], outcome: str, rule: PositiveRule | None, person: str | None
    ) -> BiasAudit:
        """With no `rule`, the column `outcome` holds scores."""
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
        self._check_unknown([word for name in names for word in _spellings(table, name)])
        first, second = (self._categories(table, name) for name in names)
        splits = [first, second, first + JOIN + second]
        if rule:
            selected = self._selected(frame[outcome], rule, splits, table.guesses)
        else:
            selected = self._scored(frame[outcome], table.guesses)
        rows = pd.DataFrame({"count": selected != UNREAD, "selected": selected == 1})
        rows["undecided"] = ~rows["count"]
        if person is None:
            people = np.arange(len(frame))
            self.warnings += filter(None, [repeated_people(frame, FLAGS, ignore=[*names, outcome])])
        else:
            ids, said = read_people(frame[find_column(frame, person, "--id")], FLAGS)
            people = pd.factorize(ids)[0]
            self.warnings += said
            about = f"The {counted(len(ids))} are about {people.max() + 1:,} people."
            self.notes.append(
                Notice("repeated_people", f"{about} The rates count each row, as an application.")
            )
        rows["people"] = np.where(rows["count"], people, np.nan)

        kinds = self._sort(dict(zip(names, splits, strict=False)))
        other = [splits[at].isin(kinds[name].other) for at, name in enumerate(names)]
        doubtful = [splits[at].isin(kinds[name].doubtful) for at, name in enumerate(names)]
        other.append(other[0] | other[1])
        doubtful.append(doubtful[0] | doubtful[1])
        tables = []
        for at, name in enumerate([*names, INTERSECTION]):
            tables.append(self._table(name, splits[at], rows, set(splits[at][other[at]])))
            _check_highest(tables[-1], set(splits[at][doubtful[at]]), kinds)
        return BiasAudit(tables=tuple(tables), scoring=rule is None, adverse=self.adverse)

    def _selected(
        self, column: pd.Series, rule: PositiveRule, splits: Sequence[pd.Series], guesses: Guesses
    ) -> NDArray[np.intp]:
        check_number_readings(column, None, rule, guesses)
        found = read_decisions(column, None, rule, FLAGS)
        for groups in splits:
            # These figures are published, and have no verdict that could be withheld instead.
            if uneven := possibly_undecided(column, found, rule, groups):
                raise UsageError(
                    f"In {column.name!r}, {uneven.reason}, which changes the impact ratios. "
                    f"{how_to_name(uneven, found, FLAGS)}"
                )
        self.notes += found.notes
        self.warnings += found.warnings
        decided = found.predicted != UNREAD
        if found.predicted[decided].all() and not decided.all():
            raise UsageError(
                f"{column.name!r} is {found.classes[1]} or empty in every row, so every rate would "
                "be the same. If an empty cell is a decision, write a word for it in the file."
            )
        which = f"is not {found.classes[1]}, which is adverse" if self.adverse else ""
        which = which or f"is {found.classes[1]}"
        self.notes.append(
            Notice("selection_rule", f"Selected are those whose {column.name} {which}.")
        )
        return np.where(decided, found.predicted != self.adverse, UNREAD)

    def _scored(self, column: pd.Series, guesses: Guesses) -> NDArray[np.intp]:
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
        self.notes.append(
            Notice(
                "scoring_rule",
                f"A scoring rate is the share whose {column.name} is {side} {show(median)}, the "
                f"median of all {counted(scored, 'score')}, unknown categories included."
                + " A high score is adverse."
                * self.adverse,
            )
        )
        if (tied := int((scores == median).sum())) > 1:
            self.warnings.append(
                Notice(
                    "scores_at_median",
                    f"{counted(tied, 'score')} ({tied / scored:.1%}) equal the median, and do not "
                    f"count as {side} it, so {beyond.sum() / scored:.1%} of all scores do.",
                )
            )
        return np.where(np.isnan(scores), UNREAD, beyond)

    def _check_unknown(self, words: list[str]) -> None:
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
        """Each row's category, as text; missing where it is unknown."""
        column = table.frame[name]
        codes, words = distinct(column)
        if len(words) > MOST_GROUPS:
            raise UsageError(
                f"{column.name} makes {len(words):,} categories, and the limit is {MOST_GROUPS}. "
                "--protected takes the column of sex, and that of race/ethnicity."
            )
        named, real = set(map(fold, self.unknown)), set(map(fold, self.options.not_missing))
        unknown = [
            word
            for word in words
            if fold(word) in named or (fold(word) not in real and _is_no_answer(word))
        ]
        if len(unknown) == len(words):
            raise UsageError(f"No row has a known {column.name}. Name another with --protected.")
        # The reader has already taken out "NA", which may be someone's code for Native American.
        if every := [*unknown, *table.missing_spellings.get(name, ())]:
            self.notes.append(
                Notice(
                    "counted_as_unknown",
                    f"In {column.name}, counted as unknown: {few(map(repr, every), 50)}.",
                    fix="To keep one as a category, add --not-missing WORD.",
                )
            )
        known = [None if word in unknown else word for word in words]
        self.warnings += _initials(name, [word for word in words if word not in unknown])
        return pd.Series(pd.array([*known, None], dtype="str").take(codes))

    def _sort(self, columns: Mapping[str, pd.Series]) -> dict[str, ColumnCategories]:
        """Tell each column's EEO-1 categories from its other values."""
        values = {name: sorted(column.dropna().unique()) for name, column in columns.items()}
        pairs = [(name, value) for name in values for value in values[name]]
        for flag, words in (("--eeo1", self.eeo1), ("--not-eeo1", self.not_eeo1)):
            for word in words:
                if not any(is_named(name, value, [word]) for name, value in pairs):
                    near = suggest(word, [value for _, value in pairs])
                    raise UsageError(f"{flag}: no row's category is {word!r}. {near}")
        kinds = {n: sort_categories(n, values[n], self.eeo1, self.not_eeo1) for n in values}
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

    def _table(
        self, name: str, groups: pd.Series, rows: pd.DataFrame, not_eeo1: Collection[str]
    ) -> ImpactTable:
        def category(group: object, own: pd.DataFrame) -> Category:
            sums = {key: int(own[key].sum()) for key in ("count", "selected", "undecided")}
            return Category(
                group=str(group), people=own["people"].nunique(), eeo1=group not in not_eeo1, **sums
            )

        return ImpactTable(
            name=name,
            categories=tuple(category(group, own) for group, own in rows.groupby(groups)),
            unknown=category("unknown", rows[groups.isna()]),
            exclude_small=self.exclude_small,
            sample=int(rows["count"].sum()),
        )


def _check_highest(
    table: ImpactTable, doubtful: Collection[str], kinds: Mapping[str, ColumnCategories]
) -> None:
    """Stop if every ratio would rest on a category that may not be one of EEO-1's."""
    certain = [one.rate for one in table.compared if one.selected and one.group not in doubtful]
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
    return [*distinct(table.frame[name])[1], *table.missing_spellings.get(name, ())]


def _is_no_answer(word: str) -> bool:
    plain = re.sub(r"[\W_]+", " ", fold(word)).strip()
    return bool(_UNKNOWN.search(plain)) and not _KNOWN.match(plain)


def _initials(name: str, words: Sequence[str]) -> list[Notice]:
    """Files from two systems may hold both F and Female, which splits one category's count."""
    pairs = [
        f"{short!r} and {word!r}"
        for short in words
        for word in words
        if len(short) == 1 < len(word) and word[:2].isalpha() and fold(short) == fold(word[0])
    ]
    fact = f"In {name}, these count as different categories: {'; '.join(pairs)}."
    return (
        [Notice("similar_categories", fact, fix="If they mean the same, use one word in the file.")]
        if pairs
        else []
    )
