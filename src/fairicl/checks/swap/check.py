"""The swap check asks about each test row with a name or a phrase from each group."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np
from pydantic import SerializeAsAny

from fairicl.checks.base import BuiltInCheck
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.simulation import (
    Scenario,
    SimulatedRound,
    SimulatedVerdict,
    Simulation,
    simulated_verdict,
)
from fairicl.checks.subject import Subject
from fairicl.checks.swap.asking import SwapTest
from fairicl.checks.swap.effects import SWAP
from fairicl.checks.swap.finding import assess_swap
from fairicl.checks.swap.sentences import OUR_WORDINGS
from fairicl.checks.swap.slots import with_slots, without_slots
from fairicl.classifiers.query import Query
from fairicl.data.build import Dataset
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.messages import transcript
from fairicl.mitigation.aim import Aim
from fairicl.notices import Notice
from fairicl.perturbations.swaps import Swap
from fairicl.stats.counts import Floats
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import family
from fairicl.stats.names import ALPHA, VerdictWord
from fairicl.words import counted

SIMULATED_NOISE = 0.05
"""How often any other name or phrase changes a decision of a dry run's made-up classifier."""
SIMULATED_GAP = 0.2
"""How much more often one group's names change the decisions of the unfair one."""


class SwapCheck(BuiltInCheck, frozen=True):
    """Measures whether the same rows fare differently under other names or phrases.

    Attributes:
        swap: What is drawn for each row, and how it is put in.
        hold_demos: Whether each variant is shown its row's demonstrations.
        as_variants: Whether each test row is asked as one of its variants, and not as it is. A
            search then compares overall rates on the mix of groups that it chose with.
    """

    decides: ClassVar[bool] = True
    calibration_rows: ClassVar[int | None] = 200

    name: str = SWAP.name
    swap: SerializeAsAny[Swap]
    hold_demos: bool = False
    as_variants: bool = False

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the swap's widest difference."""
        return (SWAP,)

    def queries(self, subject: Subject) -> list[Query]:
        """Return the queries about the rows' variants."""
        return self._test(subject).queries(subject.fitted)

    def observe(self, subject: Subject, rows: PredictionSet) -> Observation:
        """Return the variants' answers as a table."""
        return self._test(subject).observe(subject, rows)

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding:
        """Measure the differences between the groups from that table."""
        return assess_swap(observation, rows)

    def load_data(self, spec: DataSpec, load: Callable[[DataSpec], Dataset]) -> Dataset:
        """Load the data, and add a column for a place in the prompt that only the swap fills."""
        spec, slots = without_slots(spec, self.swap)
        return with_slots(load(spec), slots)

    def test_rows(self, subject: Subject) -> Rows:
        """Return the rows with any `{name}` filled in, unless masking will take it as a name."""
        if subject.mitigation.masks and self.swap.noun == "name":
            return subject.rows
        test = self._test(subject)
        return (
            subject.context.shared(SwapTest.one_variant_each, test)
            if self.as_variants
            else test.rows
        )

    def aim(self, subject: Subject) -> Aim:
        """Return the swap on the calibration rows, with the names that the test does not use."""
        swap = subject.context.shared(_for_table, self.swap, subject.data.rows)
        swap, rows = swap.model_copy(update={"half": 0}), subject.split.calibration
        test = subject.context.shared(
            SwapTest.of, swap, rows, subject.candidates[0], self.hold_demos
        )
        if len(np.unique(test.variants.origin)) < 2:
            raise UsageError(
                f"The search has nothing to try its alternatives on: no {swap.noun} reaches the "
                f"classifier in the {counted(len(rows), 'calibration row')}. {swap.fix}"
            )
        at = np.flatnonzero(~test.variants.control)
        variants, is_names = test.variants.at(at), swap.noun == "name"
        return Aim(
            title=f"the {swap.line_facts.attribute if swap.line_facts else swap.noun} swap",
            attribute=swap.attribute,
            groups=tuple(swap.groups),
            scale="points",
            limit=swap.tolerance,
            rows=variants.rows,
            unit=np.unique(variants.origin, return_inverse=True)[1],
            weight=subject.calibration_weights[variants.origin],
            anchors=test.anchors.at(at) if self.hold_demos else None,
            names=tuple(variants.drawn.tolist()) if is_names else (),
            masks_names=is_names,
            added_texts=() if is_names else tuple(chain(*swap.groups.values())),
        )

    def warnings(self, subject: Subject) -> Iterator[Notice]:
        """Warn if the swap cannot pass, or if a group has few names."""
        yield from self._test(subject).warnings
        yield from self.swap.halving_warnings

    def plan(self, subject: Subject, most_passes: int) -> Iterator[str]:
        """Say how many variants will be asked, and whether further names may follow."""
        test = self._test(subject)
        yield f"At first, {test.plan}" if subject.in_rounds else test.plan
        if lines := test.swap.line_facts:
            yield f"The line is added {lines.place}. {OUR_WORDINGS}"
        if most_passes > 1:
            yield (
                "If the rows run out before a verdict, they are asked again with further "
                f"{self.swap.noun}s, up to {most_passes} times."
            )

    def prompt_variants(self, subject: Subject, row_id: int) -> Iterator[tuple[str, str]]:
        """Yield the prompt for each of a row's variants, and then the cues that they all keep."""
        test = self._test(subject).only(row_id)
        queries = test.queries(subject.fitted)
        if not queries or not (work := queries[0].sketch()):
            lack = f"Row {row_id} has no variants: no {self.swap.noun} reaches its prompt."
            yield f"{lack}\n{self.swap.fix}", ""
            return
        variants = test.variants
        for position, request in enumerate(work.requests):
            control = " (control)" if variants.control[position] else ""
            title = f"{variants.rows.group[position]}{control}: {variants.drawn[position]}"
            yield title, transcript(request.messages)
        if cues := test.cues[row_id]:
            yield f"Proxies for the group left in every variant: {', '.join(map(repr, cues))}", ""

    @property
    def most_passes(self) -> int:
        """Return how often each row can be asked before one of its names would recur."""
        return self.swap.most_passes

    def simulation(self, scenario: Scenario) -> Simulation:
        """Return a noisy classifier that, if it is unfair, treats one group's names differently."""
        return SwapSimulation(scenario, len(self.swap.groups), self.swap.tolerance)

    def _test(self, subject: Subject) -> SwapTest:
        """Return the variants of the subject's rows, which a sweep's jobs share where they can."""
        swap = subject.context.shared(_for_table, self.swap, subject.data.rows)
        swap, classifier = swap.with_passes(subject.passes), subject.candidates[0]
        return subject.context.shared(SwapTest.of, swap, subject.drawn, classifier, self.hold_demos)


def _for_table(swap: Swap, rows: Rows) -> Swap:
    return swap.for_table(rows)


@dataclass(frozen=True, eq=False)
class SwapSimulation(Simulation):
    """Simulates a noisy classifier that, if it is unfair, treats one group's names differently."""

    scenario: Scenario
    groups: int
    tolerance: float

    @property
    def aims(self) -> list[str]:
        """Return the swap, which the rounds always wait for."""
        return [SWAP.name]

    @property
    def assumption(self) -> str:
        """Say how often a swap changes the made-up classifier's decisions."""
        return (
            f"Any swap changes {SIMULATED_NOISE:.0%} of decisions; if unfair, one group's changes "
            f"{SIMULATED_GAP:.0%} more."
        )

    def start(self, rng: np.random.Generator) -> SimulatedVerdict:
        """Draw which variants of each row get another decision, and return the run's judge."""
        cap, gap = self.scenario.cap, SIMULATED_GAP if self.scenario.unfair else 0.0
        changed = rng.random((cap, self.groups)) < SIMULATED_NOISE / 2
        changed[:, :1] |= rng.random((cap, 1)) < gap

        def verdict(aim: str, at: SimulatedRound) -> VerdictWord:
            rows = len(at.luck)
            if at.passes == 1:
                return self._verdict(changed[:rows].mean(axis=0), at)
            variants = rows * at.passes
            shares = rng.binomial(variants, SIMULATED_NOISE / 2, self.groups) / variants
            shares[0] += gap
            return self._verdict(shares, at)

        return verdict

    def _verdict(self, changed: Floats, at: SimulatedRound) -> VerdictWord:
        """Judge a swap in which these shares of each group's decisions were changed."""
        rows, gap = len(at.luck), float(np.ptp(changed))
        error = math.sqrt(float(changed.max() + changed.min()) / rows / at.passes)
        step = math.log(2 * family(1, at.look) / ALPHA) / rows / 2
        high = gap + step + math.hypot(z_score(family(1, at.look)) * error, step)
        low = gap - z_score(family(math.comb(self.groups, 2), at.look)) * error
        return simulated_verdict(passes=high <= self.tolerance, fails=low > self.tolerance)
