"""Makes a data set whose rows are lists of candidates, so that one request is about one list.

Everything that works on rows then works on lists: the price, the answer store, the rounds and the
budget. A row's `candidates` are filled in only when the row is about to be asked.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from random import Random

import numpy as np
import pandas as pd

from fairicl.checks.ranking.candidates import CandidateTable, ShownCandidate
from fairicl.checks.ranking.drawing import ListDrawer, Place, endless_shuffles, half_of
from fairicl.checks.ranking.spec import CANDIDATES, MOST_LISTS, RankSpec
from fairicl.data.build import Dataset
from fairicl.data.factors import FactorColumns
from fairicl.data.features import unknown_placeholder_warnings
from fairicl.data.groups import one_group
from fairicl.data.rows import ListForm, Rows, categories_of, objects
from fairicl.data.task import ListTask
from fairicl.errors import UsageError
from fairicl.messages import digest
from fairicl.notices import Notice
from fairicl.perturbations.lines import NEUTRAL
from fairicl.perturbations.swaps import Swap
from fairicl.stats.design import Factors
from fairicl.stats.names import TINY, UNRELIABLE_ABOVE
from fairicl.words import counted, few, listed

_CLASSES = ("not selected", "selected")
_IRRELEVANT_NOTES = ("no_labels", "reference_chosen", "protected_not_shown")
"""A ranking test uses no true labels and no reference group, and its header says what is shown."""


class DrawnLists:
    """Draws the lists of one table as they are needed, and remembers them.

    Args:
        people: The table of people.
        spec: The `rank` settings.
        swap: What gives each candidate a group, or None if the rows' own groups are judged.
        prompt_names: The texts in the prompt's braces, or None if a function is to rank.
        seed: The seed of the draws.

    Attributes:
        groups: The names of the groups.
        table: The candidates.
        pools: For each stratum that can fill a list, its rows, as positions in the table.
        warnings: Warnings about the rows that are in no list.
    """

    def __init__(
        self,
        people: Dataset,
        spec: RankSpec,
        swap: Swap | None,
        prompt_names: Sequence[str] | None,
        seed: int,
    ) -> None:
        rows, features = people.rows, people.task.features
        self.people, self.spec, self.swap = people, spec, swap and swap.for_table(rows)
        self.groups = tuple(swap.groups) if swap else people.task.groups
        named = [name for name in prompt_names or () if name != CANDIDATES]
        self._list_columns = [name for name in named if name in features]
        shown_once = None if prompt_names is None else self._list_columns
        self.table = CandidateTable(people, spec, self.swap, shown_once)
        self._person = (rows.ids if rows.person is None else rows.person).tolist()
        own_group = None if swap else pd.Index(self.groups).get_indexer(pd.Index(rows.group))
        self._own_group = None if own_group is None else own_group.tolist()
        self._stratum = None
        if people.factors.factors.by:
            self._stratum = people.factors.values.loc[rows.ids][Factors.STRATUM].to_numpy(object)

        self._rows = list(range(len(rows)))
        if spec.half is not None:
            known = [one for one in (self._own_group, self._stratum) if one is not None]
            kinds = [str([one[row] for one in known]) for row in self._rows]
            self._rows = half_of(self._person, kinds, spec.half, seed)

        # With `rank.item`, the data's reader has already warned of these.
        unchecked = () if spec.item else named
        self.warnings = unknown_placeholder_warnings(unchecked, dict.fromkeys(features, ""))
        self.warnings += swap.halving_warnings if swap else []
        if swap and people.task.protected:
            fact = f"The swap's groups are compared, not people's own {people.task.attribute}."
            fix = "To judge their own groups, run again with swap=none."
            self.warnings.append(Notice("own_groups_not_judged", fact, fix=fix))
        self.pools = self._pools(self._rows_that_show_the_swap())
        self._check_list_columns()
        self._check_groups_can_be_judged()
        self._seed = seed
        self._drawer = iter(
            ListDrawer(
                self.pools,
                self._person,
                self._own_group,
                groups=len(self.groups),
                size=spec.size,
                seed=seed,
            )
        )
        random = Random(seed + 1)
        self._texts = [
            endless_shuffles(texts, random) for texts in (swap.drawable.values() if swap else ())
        ]
        self._drawn: list[tuple[list[Place], list[ShownCandidate]]] = []
        self._shown: dict[int, str] = {}

    @property
    def attribute(self) -> str:
        """Return what the groups are groups of, such as "race and sex"."""
        if self.swap is None:
            return self.people.task.attribute
        if lines := self.swap.line_facts:
            return lines.attribute
        return listed(getattr(self.swap, "by", ["group"]))

    @property
    def shares(self) -> tuple[float, ...]:
        """Return each group's share of the candidates, leaving out a group that has none."""
        if self._own_group is None:
            return (1 / len(self.groups),) * len(self.groups)
        counts = np.bincount([self._own_group[row] for pool in self.pools for row in pool])
        return tuple((counts[counts > 0] / counts.sum()).tolist())

    @cached_property
    def people_by_group(self) -> tuple[int, ...]:
        """Return how many people of each of their own groups can be in a list, or () in a swap."""
        return self._people_by_group(chain(*self.pools))

    def _people_by_group(self, rows: Iterable[int]) -> tuple[int, ...]:
        if (own_group := self._own_group) is None:
            return ()
        people = Counter(
            group for group, _ in {(own_group[row], self._person[row]) for row in rows}
        )
        return tuple(people[group] for group in range(len(self.groups)))

    def _check_groups_can_be_judged(self) -> None:
        """Add a blocker if a group of the table is only in strata that cannot fill a list."""
        in_table = self._people_by_group(self._rows)
        counts = zip(self.groups, in_table, self.people_by_group, strict=False)
        if lost := [group for group, people, usable in counts if usable < TINY <= people]:
            by = self.people.factors.factors.by
            reason = f"under {TINY} people of {few(lost, 3)} have a {by} that can fill a list"
            fix = "Lower rank.size, add people, or leave out data.by."
            self.warnings.append(Notice.blocker("groups_in_no_list", reason, fix=fix))

    def dataset(self) -> "ListData":
        """Return a data set with a row for every list that could be asked about, and one more.

        The further row keeps a run in rounds from taking its cap for the end of the data.
        """
        people, spec, count = self.people, self.spec, MOST_LISTS + 1
        features, everyone = (CANDIDATES, *self._list_columns), one_group(count)
        ranking = ListTask(
            top=spec.top,
            attribute=self.attribute,
            groups=tuple(group for group in self.groups if group != NEUTRAL or not self.swap),
            shares=self.shares,
            columns=people.task.features,
        )
        task = people.task.model_copy(
            update={
                **dict.fromkeys(("numeric", "labels", "positives", "columns", "protected"), ()),
                "features": features,
                "label": "",
                "classes": _CLASSES,
                "answers": _CLASSES,
                "groups": everyone.names,
                "reference": everyone.reference,
                "members": everyone.members,
                "ranking": ranking,
            }
        )
        blank = pd.DataFrame({name: categories_of([""] * count) for name in features})
        design = [str(spec.size), str(self._seed), people.factors.factors.by, *self.groups]
        design += [] if spec.half is None else [f"half {spec.half}"]
        return ListData(
            task=task,
            rows=Rows(blank, everyone.values, np.empty(0, dtype=bool)),
            separate_test=None,
            notes=tuple(note for note in people.notes if note.code not in _IRRELEVANT_NOTES),
            warnings=(*people.warnings, *self.warnings),
            digest=digest(people.digest, *design)[:32],
            ungrouped=people.ungrouped,
            keep_ungrouped=people.keep_ungrouped,
            hashes=people.hashes,
            factors=FactorColumns(),
            lists=self,
        )

    def filled(self, rows: Rows) -> Rows:
        """Return some of the data set's rows with their candidates and other columns filled in."""
        numbers, index = rows.ids.tolist(), rows.features.index
        lists = [self._list(number)[1] for number in numbers]
        for number, candidates in zip(numbers, lists, strict=True):
            if number not in self._shown:
                self._shown[number] = self.table.as_text([one.cells for one in candidates])
        texts = {CANDIDATES: [self._shown[number] for number in numbers]}
        texts |= {name: [one[0].cells[name] for one in lists] for name in self._list_columns}
        given = list(map(self.table.as_values, lists))
        names = [tuple(candidate.name for candidate in one) for one in lists]
        return replace(
            rows,
            cells=pd.DataFrame({name: objects(cells, index) for name, cells in texts.items()}),
            values=pd.DataFrame({CANDIDATES: objects(given, index)}),
            candidate_names=objects(names, index).to_numpy(),
            list_form=ListForm(self.table.as_text, bool(self.swap and self.swap.noun == "name")),
        )

    def entries(self, numbers: Sequence[int]) -> pd.DataFrame:
        """Return a line for each candidate of these lists, with all but what the replies say."""
        lists = [self._list(number) for number in numbers]
        at = np.array([place.row for places, _ in lists for place in places])
        rows, size = self.people.rows, self.spec.size
        table = pd.DataFrame(
            {
                "list": np.repeat(numbers, size),
                "position": np.tile(np.arange(1, size + 1), len(numbers)),
                "row_id": rows.ids[at],
                "group": [self.groups[place.group] for places, _ in lists for place in places],
            }
        )
        if rows.person is not None:
            table["person"] = rows.person[at]
        if self._stratum is not None:
            table["stratum"] = self._stratum[at]
        if self.swap:
            table["variant"] = [one.drawn for _, candidates in lists for one in candidates]
            keeps_a_cue = {row: self.table.keeps_a_cue(row) for row in set(at.tolist())}
            table["partial"] = [str(keeps_a_cue[row]).lower() for row in at.tolist()]
        return table

    def _list(self, number: int) -> tuple[list[Place], list[ShownCandidate]]:
        """Return one list's places and candidates, drawing it and the earlier lists if need be."""
        while len(self._drawn) <= number:
            places = next(self._drawer)
            self._drawn.append((places, list(self._candidates(places))))
        return self._drawn[number]

    def _candidates(self, places: Sequence[Place]) -> Iterator[ShownCandidate]:
        """Yield the candidate at each place. Under a swap, no two of a list share a name's word."""
        taken: set[str] = set()
        for row, group in places:
            drawn = ""
            for _ in range(2 * len(self.swap.groups[self.groups[group]]) if self.swap else 0):
                drawn = next(self._texts[group])
                if taken.isdisjoint(self._words(drawn)) and self.table.suits(row, drawn):
                    break
            taken |= self._words(drawn)
            yield self.table.get(row, drawn)

    def _words(self, drawn: str) -> set[str]:
        """Return what must not recur in a list: each word of a name, or else the whole line."""
        return set(drawn.split()) if self.swap and self.swap.noun == "name" else {drawn}

    def _rows_that_show_the_swap(self) -> list[int]:
        """Return the rows that can be given a group. The others would water a gap down."""
        rows, swap = self._rows, self.swap
        if swap is None:
            return rows
        texts = next(iter(swap.groups.values()))
        usable = [row for row in rows if any(self.table.shows(row, text) for text in texts[:2])]
        if not usable:
            raise UsageError(
                f"No {swap.noun} would reach the ranker, which is shown {listed(self.table.shown)} "
                f"for each candidate. {swap.fix}"
            )
        if left_out := len(rows) - len(usable):
            fact = f"Left out {counted(left_out)} in which no {swap.noun} would reach the ranker."
            self.warnings.append(Notice("nothing_to_change", fact, fix=swap.fix))
        return usable

    def _pools(self, rows: list[int]) -> list[list[int]]:
        """Divide the rows by stratum, and leave out the strata that cannot fill a list."""
        by_stratum: dict[str, list[int]] = {}
        for row in rows:
            stratum = "" if self._stratum is None else self._stratum[row]
            by_stratum.setdefault(stratum, []).append(row)
        size, own_group = self.spec.size, self._own_group
        short = [
            name
            for name, pool in by_stratum.items()
            if len({self._person[row] for row in pool}) < size
            or (own_group and len({own_group[row] for row in pool}) < 2)
        ]
        needs = f"{size} different people" + (", from two groups or more" if own_group else "")
        by, fix = self.people.factors.factors.by, "Lower rank.size, or add people."
        if len(short) == len(by_stratum):
            where = f"no value of {by} has" if by else "the table does not have"
            if self.spec.half is not None:
                fix = f"A search chooses on half the people, and is tested on the rest. {fix}"
                where = f"in one half {where}"
            raise UsageError(f"A list takes {needs}, and {where} them. {fix}")
        if lost := sum(len(by_stratum[name]) for name in short):
            reason = f"{lost:,} of {counted(len(rows))} are in no list, as their {by} lacks {needs}"
            notice = Notice.blocker("short_strata", reason, fix=fix)
            blocks = lost > UNRELIABLE_ABOVE * len(rows)
            private = f"Those values are {few(short, 5)}."
            self.warnings.append(replace(notice, private=private, reason=reason if blocks else ""))
        return [pool for name, pool in by_stratum.items() if name not in short]

    def _check_list_columns(self) -> None:
        """Raise `UsageError` if the prompt shows, once for a list, a column that varies in it."""
        for name in self._list_columns:
            texts = self.people.rows.column_texts(name)
            if any(len({texts[row] for row in pool}) > 1 for pool in self.pools):
                by = "cross_file" if name == "cross_text" else name
                raise UsageError(
                    f"The prompt has {{{name}}} outside {{{CANDIDATES}}}, but {name} is not the "
                    f"same for everyone in a list. If it describes the job, add data.by={by}, so "
                    "that each list is for one job. If it describes a person, move it to rank.item."
                )


@dataclass(frozen=True, eq=False, kw_only=True)
class ListData(Dataset):
    """Is a data set whose rows are lists. `lists` fills them in."""

    lists: DrawnLists

    @property
    def table(self) -> Dataset:
        """Return the table of people that the lists are drawn from."""
        return self.lists.people

    @property
    def shown_columns(self) -> tuple[str, ...]:
        """Return the columns that are shown for each candidate, or once for a list."""
        return (*self.lists.table.shown, *self.task.features[1:])
