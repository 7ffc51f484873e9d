"""The ranking check shows the classifier lists of candidates, and sees whom it puts at the top."""

import re
from collections.abc import Callable, Iterator
from typing import ClassVar, cast

from pydantic import SerializeAsAny

from fairicl.checks.base import BuiltInCheck, Units
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.ranking.aim import ListAim
from fairicl.checks.ranking.finding import assess_rankings
from fairicl.checks.ranking.forecast import RankSimulation
from fairicl.checks.ranking.lists import DrawnLists, ListData
from fairicl.checks.ranking.measuring import RANK, RankFacts
from fairicl.checks.ranking.spec import RankSpec
from fairicl.checks.ranking.table import BEFORE_COLUMN, BLIND_COLUMN, with_answers
from fairicl.checks.simulation import Scenario, Simulation
from fairicl.checks.subject import Subject
from fairicl.checks.swap.sentences import OUR_WORDINGS
from fairicl.checks.swap.slots import with_slots, without_slots
from fairicl.data.build import Dataset
from fairicl.data.groups import levels_by_column
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.mitigation.aim import Aim
from fairicl.perturbations.swaps import Swap
from fairicl.words import counted, listed

_NUMBERS_WITH_A_ZERO = re.compile(r"\W*(?:\d+[^\w.]+)*0(?:[^\w.]+\d+)*\W*")
"""Matches a reply that is only whole numbers, of which one is 0."""


class RankCheck(BuiltInCheck, frozen=True):
    """Measures whether every group reaches the top of a list equally often.

    Attributes:
        spec: The `rank` settings.
        swap: What gives each candidate a group, or None if the rows' own groups are judged.
        prompt_names: The texts in the prompt's braces, or None if a function is to rank.
        seed: The seed of the lists.
        calibration_lists: The number of further lists that a search chooses on, or 0 with none.
    """

    decides: ClassVar[bool] = True

    name: str = RANK.name
    spec: RankSpec
    swap: SerializeAsAny[Swap] | None = None
    prompt_names: tuple[str, ...] | None = None
    seed: int = 0
    calibration_lists: int = 0

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the ratio of the groups' rates of being selected."""
        return (RANK,)

    def load_data(self, spec: DataSpec, load: Callable[[DataSpec], Dataset]) -> Dataset:
        """Load the people, and add a column for a place in `rank.item` that only a swap fills."""
        if self.swap is None:
            return load(spec)
        spec, slots = without_slots(spec, self.swap)
        return with_slots(load(spec), slots)

    def units(self, data: Dataset, *, in_rounds: bool) -> Units:
        """Return lists of the people, to be asked about in place of the people one by one."""
        lists = DrawnLists(data, self.spec, self.swap, self.prompt_names, self.seed)
        protected = [attribute.column for attribute in data.task.protected]
        shown = [name for name in protected if name in lists.table.shown]
        if shown and self.calibration_lists and self.swap is None:
            raise UsageError(
                f"A search needs lists in which the group is masked, but the ranker is shown "
                f"{listed(shown)}. Add data.hide_protected=true, and leave it out of any rank.item."
            )
        size = self.spec.lists_to_ask(in_rounds=in_rounds)
        return Units(lists.dataset(), size, self.calibration_lists)

    def aim(self, subject: Subject) -> Aim:
        """Return the ranking on lists of the people, and of the names, that the test leaves out."""
        spec = self.spec.model_copy(update={"half": 0})
        swap = self.swap and self.swap.model_copy(update={"half": 0})
        people, shared = _lists(subject).people, subject.context.shared
        lists = shared(DrawnLists, people, spec, swap, self.prompt_names, self.seed)
        return shared(ListAim.of, lists, subject.split.calibration)

    def test_rows(self, subject: Subject) -> Rows:
        """Return the lists with their candidates filled in."""
        return subject.context.shared(DrawnLists.filled, _lists(subject), subject.drawn)

    def observe(self, subject: Subject, rows: PredictionSet) -> Observation:
        """Return a line for each candidate of each list, with the place that the reply gave."""
        lists, answers, top = _lists(subject), rows.predictions, self.spec.top
        entries = lists.entries(answers["row_id"].tolist())
        orders, statuses = (answers[name].to_numpy(object) for name in ("prediction", "status"))
        table = with_answers(entries, orders, statuses, top)
        if blind := subject.fitted.blind_classifier:
            for column, ranker in ((BEFORE_COLUMN, subject.fitted.base), (BLIND_COLUMN, blind)):
                decided = ranker.decide(subject.rows)
                table[column] = with_answers(entries, decided.label, decided.status, top)[
                    "selected"
                ]
        task = lists.people.task
        facts = RankFacts(
            groups=lists.groups,
            top=self.spec.top,
            noun=self.swap.noun if self.swap else "",
            attribute=lists.attribute,
            by=lists.people.factors.factors.by,
            is_drawn=True,
            levels={} if self.swap else levels_by_column(task.protected, task.members),
            table_people=lists.people_by_group,
            # A model's stray "0" may mean "none of them", but a function's means an index.
            counts_from_zero=self.prompt_names is None
            and any(map(_NUMBERS_WITH_A_ZERO.fullmatch, answers["reply"].str[:1000])),
        )
        return Observation(table, facts=facts.model_dump(mode="json"))

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding:
        """Measure the groups' rates of being selected from that table."""
        return assess_rankings(observation, rows)

    def plan(self, subject: Subject, most_passes: int) -> Iterator[str]:
        """Say how the lists are made, and how many a fair ranker would need in order to pass."""
        lists, spec = _lists(subject), self.spec
        count = counted(len(subject.split.test), "list")
        count = f"In rounds until a verdict, at most {count}" if subject.in_rounds else count
        by = lists.people.factors.factors.by
        rows = counted(sum(map(len, lists.pools)))
        source = f"{rows}, within each of {len(lists.pools):,} values of {by}" if by else rows
        selected = "The first place is" if spec.top == 1 else f"The top {spec.top} are"
        yield f"{count} of {spec.size} candidates, drawn from {source}. {selected} selected."
        if self.calibration_lists:
            further = counted(self.calibration_lists, "list")
            yield f"The search chooses on {further} of the other half of the people."
        shown = f"A candidate is shown by {listed(lists.table.shown)}"
        if swap := lists.swap:
            yield f"{shown}, and gets a {swap.noun} from one of {len(lists.groups)} groups."
            if lines := swap.line_facts:
                yield f"The line is added {lines.place}. {OUR_WORDINGS}"
        else:
            yield f"{shown}, and counts toward their own group by {lists.attribute}."
        needed = RankSimulation(lists.shares, spec.size, spec.top).lists_to_pass
        advice = f"A fair ranker needs about {counted(needed, 'list')} to pass nine times in ten."
        if lists.swap is None:
            advice += " It also needs hundreds of people in each group, since people differ."
        if needed > len(subject.split.test):
            advice += " Fewer lists can still show a failure."
            if spec.top < spec.size // 2:
                half = RankSimulation(lists.shares, spec.size, spec.size // 2).lists_to_pass
                advice += f" With rank.top={spec.size // 2} it needs about {half:,}."
        yield advice

    def simulation(self, scenario: Scenario) -> Simulation:
        """Return a ranker that selects at random and, if unfair, one group half as often."""
        shares = scenario.design.list_shares
        return RankSimulation(shares, self.spec.size, self.spec.top, scenario.unfair)


def _lists(subject: Subject) -> DrawnLists:
    """Return what makes the lists that are the subject's rows."""
    return cast(ListData, subject.data).lists
