"""Races instructions, masking and cut-offs against each other, with no need for true labels.

The original classifier is asked first, which shows the two groups that it treats most differently.
Every instruction is then tried on a few rows, for those two groups alone. The better ones go on to
twice the rows, and so on. A few finalists are asked about every row and every group.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.classifiers.query import Query, Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.mitigation.aim import Aim, Outcomes, Portion, TwoGroups
from fairicl.mitigation.alternatives import RaceFacts, SearchRecord
from fairicl.mitigation.candidates import ask, choose_demos
from fairicl.mitigation.contenders import (
    Contender,
    Showing,
    best_of,
    cut_for_rate,
    line_in_record,
    may_be_arbitrary,
    refusal,
    size_of_change,
    with_cut,
    worst_gap,
)
from fairicl.mitigation.decision import Cut, Decision, FitMetrics
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.instructions import instructions_to_try, with_instruction
from fairicl.mitigation.search_settings import SearchSettings
from fairicl.mitigation.withholding import Withholding, plan_withholding, without_columns
from fairicl.mitigation.wrappers import AppliedMitigations, Revision
from fairicl.prompts.own import OwnPromptSpec
from fairicl.prompts.wording import Fairness, task_words
from fairicl.stats.design import Design
from fairicl.stats.names import TINY
from fairicl.words import listed

FINALISTS = 3
_SHARE_KEPT = 0.4
"""This share of the instructions goes on from one heat to the next."""
_FIRST_HEAT_SHARE = 0.1
"""The first heat takes this share of the requests that asking every instruction in full would."""
_RATE_MARGIN = 0.8
"""A cut-off is fitted once the rate has moved by this share of the most that it may. A cut-off
alone moves it by as much. The rest is left for the test rows to differ by chance."""
_SAVINGS = "The search itself costs less with a lower split.calibration_size."
_ORIGINAL = Contender()


class Heat(NamedTuple):
    """Says how many instructions are asked in one heat, and about how many rows or lists."""

    contenders: int
    units: int


def heats(contenders: int, units: int, groups: int) -> list[Heat]:
    """Plan the heats before the final. `groups` is how many of them each unit is asked about in.

    The plan depends on no answer, so the most that a race can cost is known before it starts.
    """
    planned: list[Heat] = []
    size = max(math.ceil(units * _FIRST_HEAT_SHARE * groups / 2), TINY)
    while contenders > FINALISTS and not (planned and planned[-1].units == units):
        planned.append(Heat(contenders, min(size, units)))
        contenders, size = max(math.ceil(contenders * _SHARE_KEPT), FINALISTS), 2 * size
    return planned


def race(
    settings: SearchSettings,
    candidates: Sequence[ModelClassifier],
    calibration_rows: Rows,
    aims: Sequence[Aim],
    design: Design,
    upcoming: Upcoming,
    data_spec: DataSpec,
) -> Steps[Fitted]:
    """Run the race, and adopt the smallest change that is clearly fair, or else the nearest.

    `candidates` is the run's own classifier, followed by one for each fairness rule to try.
    """
    original = candidates[0]
    withholding = None
    if design.has_groups:
        withholding = original.context.shared(
            plan_withholding,
            original.task,
            calibration_rows,
            data_spec,
            settings.column,
            settings.keep,
        )
    rules = [candidate.recipe.fairness for candidate in candidates[1:]]
    track = _Track(settings, original, calibration_rows, aims, rules, withholding)

    def forecast(ready: Sequence[ModelClassifier]) -> list[Query]:
        stand_in = replace(track, original=ready[0])
        return stand_in.first_queries + stand_in.forecast(stand_in.entrants, 0, upcoming)

    [original] = yield from choose_demos([original], forecast)
    track = replace(track, original=original)
    yield from ask(track.first_queries, track.forecast(track.entrants, 0, upcoming), _SAVINGS)
    showings = {one: track.final_showing(one) for one in track.free_contenders}

    alive = [] if showings[_ORIGINAL].clear else track.entrants
    gaps = showings[_ORIGINAL].gaps
    worst = worst_gap(gaps, [aim.limit for aim in aims])
    lead, pair = aims[worst], gaps[worst].pair
    plan = track.plan(lead) if alive else []
    for number, heat in enumerate(plan, 1):
        portion = Portion(heat.units, pair)
        room = plan[number].contenders if number < len(plan) else FINALISTS
        later = track.forecast(alive[:room], number, upcoming, lead, pair)
        yield from ask(track.queries(alive, lead, portion), later)
        showings |= {one: track.showing(one, [lead], portion) for one in alive}
        alive = _leaders(alive, showings)[:room]
    if alive:
        later = track.forecast([], len(plan), upcoming)
        yield from ask(track.final_queries(alive), later)
        showings |= {one: track.final_showing(one) for one in alive}

    best = best_of(showings)
    record = track.record(showings, best, design.criterion)
    fitted = track.fitted(best or _ORIGINAL, showings[best or _ORIGINAL])
    notes = record.describe()
    if withholding and best and best.masked and (revision := fitted.mitigations.alternative):
        notes += withholding.remaining_risks(revision.task, data_spec)
    return replace(fitted, notes=tuple(notes), alternatives=(record,))


def _leaders(alive: Iterable[Contender], showings: dict[Contender, Showing]) -> list[Contender]:
    """Return the contenders that may yet be adopted, with the narrowest gap first."""

    def standing(one: Contender) -> tuple[object, ...]:
        showing = showings[one]
        gap = round(showing.relative.value, 9)
        return showing.refused is not None, gap, size_of_change(one, showing)

    return sorted((one for one in alive if not showings[one].is_hopeless), key=standing)


@dataclass(frozen=True)
class _Track:
    """Builds, asks and judges the contenders of one race.

    Attributes:
        settings: The mitigation's settings.
        original: The run's own classifier.
        rows: The calibration rows.
        aims: The gaps to close. The first also gives the overall rate and the agreement.
        rules: The fairness rules to try.
        withholding: What hides the rows' own groups, if those are judged.
    """

    settings: SearchSettings
    original: ModelClassifier
    rows: Rows
    aims: Sequence[Aim]
    rules: Sequence[Fairness]
    withholding: Withholding | None

    # The contenders.

    @cached_property
    def entrants(self) -> list[Contender]:
        """Return each instruction in each place, the longest first, so that a forecast is high."""
        original, settings, aim = self.original, self.settings, self.aims[0]
        if not isinstance(original, PromptedClassifier):
            return []
        words = task_words(original.task, original.answering.sides)
        words |= {"attribute": listed(dict.fromkeys(aim.attribute for aim in self.aims), None)}
        if not original.task.ranking:
            words["groups"] = "every group" if aim.added_texts else listed(aim.groups, None)
        instructions = instructions_to_try(
            settings.instructions,
            self.rules,
            original.recipe.rule,
            words,
            built_in=settings.built_in,
        )
        instructions.sort(key=lambda instruction: -len(instruction.text))
        # A built-in prompt has one place for a rule, which is its end.
        places = settings.places if original.recipe.prompt.verbatim else ("end",)
        return [Contender(one, place) for one in instructions for place in dict.fromkeys(places)]

    @property
    def free_contenders(self) -> Iterator[Contender]:
        """Yield the contenders that the original's answers and the blind ones are enough for."""
        yield _ORIGINAL
        decided = self._outcomes(_ORIGINAL, self.aims[0], self._whole(self.aims[0]))
        cuts = set()
        for direction in (1, -1):
            shift = direction * _RATE_MARGIN * self.settings.max_rate_change
            cut = cut_for_rate(decided, decided.rate + shift)
            if cut and cut not in cuts and with_cut(decided, cut).rate != decided.rate:
                cuts.add(cut)
                yield Contender(rate_shift=shift)
        if self._can_mask:
            yield Contender(masked=True)

    @property
    def _can_mask(self) -> bool:
        """Return whether masking hides the group. It cannot remove a sentence about one's age."""
        return self.settings.masking and not self.aims[0].added_texts

    def mitigations(self, contender: Contender) -> AppliedMitigations:
        """Return what turns the original classifier into a contender, with no cut-off yet."""
        original, recipe, withholding = self.original, self.original.recipe, self.withholding
        revision = Revision(original.task, recipe.fairness, recipe.demos, original.fixed)
        if contender.masked:
            column = self.settings.column if self.aims[0].masks_names else None
            if withholding:
                column, hidden = withholding.redacted or column, tuple(withholding.hidden)
                task = original.context.shared(without_columns, original.task, hidden, self.rows)
                revision = replace(revision, task=task)
            erased = self.aims[0].added_texts
            return AppliedMitigations(redacted=column, alternative=revision, erased=erased)
        if contender.instruction is None:
            return AppliedMitigations()
        name, text = contender.instruction
        if isinstance(recipe.prompt, OwnPromptSpec):
            prompt = with_instruction(recipe.prompt, text, contender.place)
            return AppliedMitigations(alternative=replace(revision, prompt=prompt))
        both = f"{recipe.fairness.rule(recipe.rule)} {text}".strip()
        rule = Fairness(name=name, judged_by=recipe.fairness.judged_by, abstract=both)
        return AppliedMitigations(alternative=replace(revision, fairness=rule))

    # Asking.

    def plan(self, lead: Aim) -> list[Heat]:
        """Return the heats in which the instructions are compared on one aim."""
        groups = len(lead.groups) if lead.can_ask_two_groups else 2
        return heats(len(self.entrants), lead.units, groups)

    def queries(self, contenders: Iterable[Contender], aim: Aim, portion: Portion) -> list[Query]:
        """Return the queries about a portion of one aim, for these and what they are set against.

        The original's answers and the blind ones are stored already, and are only read again.
        """
        everyone = _ORIGINAL, Contender(masked=True), *contenders
        return [
            query
            for one in everyone
            for query in aim.queries(self.original, self.mitigations(one), portion)
        ]

    def final_queries(self, contenders: Sequence[Contender]) -> list[Query]:
        """Return the queries about all the rows and groups of every aim."""
        return [q for aim in self.aims for q in self.queries(contenders, aim, self._whole(aim))]

    @property
    def first_queries(self) -> list[Query]:
        """Return the queries for the original's decisions, and for the blind ones."""
        return self.final_queries([])

    def forecast(
        self,
        alive: Sequence[Contender],
        heats_done: int,
        upcoming: Upcoming,
        lead: Aim | None = None,
        pair: TwoGroups | None = None,
    ) -> list[Query]:
        """Return stand-ins for the queries of the remaining heats, the final and the test.

        Until the aim and the two groups of the heats are known, those that cost the most stand in.
        """
        lead, queries = lead or max(self.aims, key=self._requests_in_heats), []
        for heat in self.plan(lead)[heats_done:]:
            portion = Portion(heat.units, pair) if pair else lead.largest_portion(heat.units)
            queries += self.queries(alive[: heat.contenders], lead, portion)
        longest = self.mitigations(next(iter(self.entrants), _ORIGINAL))
        tested = Fitted(self.original, longest, blind=self.mitigations(Contender(masked=True)))
        return [*queries, *self.final_queries(alive[:FINALISTS]), *upcoming(tested)]

    def _requests_in_heats(self, lead: Aim) -> int:
        """Return the most requests that the heats on one aim add to those of the final."""
        plan = self.plan(lead)
        sizes = [0, *(lead.size(lead.largest_portion(heat.units)) for heat in plan)]
        return sum(
            (heat.contenders - FINALISTS) * (size - before)
            for heat, (before, size) in zip(plan, pairwise(sizes), strict=True)
        )

    # Judging.

    def final_showing(self, contender: Contender) -> Showing:
        """Return how a contender did on all the rows and groups of every aim."""
        return self.showing(contender, self.aims, None)

    def showing(
        self, contender: Contender, aims: Sequence[Aim], portion: Portion | None
    ) -> Showing:
        """Return how a contender did on a portion of one aim, or with None on the whole of all."""
        portions = [portion or self._whole(aim) for aim in aims]
        first = aims[0], portions[0]
        original, blind = self._outcomes(_ORIGINAL, *first), self._blind(*first)[0]
        cut = self._cut(contender, *first)
        own = [
            with_cut(self._outcomes(contender, *on), cut) for on in zip(aims, portions, strict=True)
        ]
        gaps = [aim.gap(outcomes) for aim, outcomes in zip(aims, own, strict=True)]
        if contender.masked and aims[0].masked_gap_is_chance and math.isfinite(gaps[0].value):
            gaps[0] = gaps[0]._replace(shrunk=0.0, high=0.0)
        refused, is_hopeless = refusal(own[0], original, blind, self._rate_limit(*first))
        # A heat has too few rows to show that a noisy model reads them.
        if not (refused or portion or contender == _ORIGINAL):
            yardstick = None if contender.masked else blind.positive
            refused = (
                "arbitrary" if may_be_arbitrary(own[0], original.positive, yardstick) else None
            )
        return Showing(
            units=portions[0].units,
            cut=cut,
            rate=own[0].rate,
            rate_change=own[0].rate - original.rate,
            agreement=own[0].mean(own[0].agreement(blind))[0],
            gaps=tuple(gaps),
            limits=tuple(aim.limit for aim in aims),
            refused=refused,
            is_hopeless=is_hopeless,
            is_whole=portion is None,
        )

    def _outcomes(self, contender: Contender, aim: Aim, portion: Portion) -> Outcomes:
        return aim.outcomes(self.original, self.mitigations(contender), portion)

    def _rate_limit(self, aim: Aim, portion: Portion) -> float:
        """Return how far the rate of a portion may move from the original's.

        Closing the gap between two groups moves their own rate by half of it, which is far more
        than it moves the rate of all the groups.
        """
        limit = self.settings.max_rate_change
        if portion.groups and len(aim.groups) > 2:
            limit += self._outcomes(_ORIGINAL, aim, portion).gap(of_logs=False).value / 2
        return limit if math.isfinite(limit) else self.settings.max_rate_change

    def _cut(self, contender: Contender, aim: Aim, portion: Portion) -> Cut | None:
        """Return the cut-off that a contender is, or that restores its rate if that has moved."""
        own, rate = (
            self._outcomes(contender, aim, portion),
            self._outcomes(_ORIGINAL, aim, portion).rate,
        )
        has_moved = abs(own.rate - rate) > _RATE_MARGIN * self._rate_limit(aim, portion)
        if not (has_moved or contender.rate_shift):
            return None
        cut = cut_for_rate(own, rate + contender.rate_shift)
        is_nearer = abs(with_cut(own, cut).rate - rate) < abs(own.rate - rate)
        return cut if is_nearer or contender.rate_shift else None

    def _blind(self, aim: Aim, portion: Portion) -> tuple[Outcomes, Cut | None]:
        """Return the original prompt's decisions with the group masked, and any cut-off in them."""
        masked = Contender(masked=True)
        cut = self._cut(masked, aim, portion)
        return with_cut(self._outcomes(masked, aim, portion), cut), cut

    @staticmethod
    def _whole(aim: Aim) -> Portion:
        return Portion(aim.units)

    # The result.

    def fitted(self, contender: Contender, showing: Showing) -> Fitted:
        """Return a contender as the classifier to test, with the blind one to set it against."""
        _, blind_cut = self._blind(self.aims[0], self._whole(self.aims[0]))
        blind = self.mitigations(Contender(masked=True))
        return Fitted(
            self.original,
            replace(self.mitigations(contender), decision=self._decision(showing.cut, showing)),
            blind=replace(blind, decision=self._decision(blind_cut, showing)),
        )

    def _decision(self, cut: Cut | None, showing: Showing) -> Decision | None:
        if cut is None:
            return None
        return Decision(
            method="search",
            shared=cut,
            seed=self.original.recipe.seed,
            criterion=self.aims[0].title,
            basis="population",
            tolerance=self.settings.tolerance,
            met=showing.met,
            standing=FitMetrics(
                rows=showing.units, accuracy=None, ratios={}, missed=(), shortfall=0
            ),
        )

    def record(
        self, showings: dict[Contender, Showing], best: Contender | None, criterion: str
    ) -> SearchRecord:
        """Return the record of all that was tried: the original, then those that went furthest."""

        def progress(one: Contender) -> tuple[object, ...]:
            showing = showings[one]
            return one != _ORIGINAL, not showing.is_whole, -showing.units, showing.relative.value

        gaps, aims = showings[_ORIGINAL].gaps, self.aims
        worst = worst_gap(gaps, [aim.limit for aim in aims])
        facts = RaceFacts(
            aims=tuple(aim.title for aim in aims),
            scale=aims[worst].scale,
            pair=tuple(aims[worst].groups[group] for group in gaps[worst].pair),
            two_groups=len(aims[worst].groups) > 2,
            unit="list" if self.original.task.ranking else "row",
            max_rate_change=self.settings.max_rate_change,
        )
        return SearchRecord(
            format_version=2,
            criterion=criterion,
            tolerance=self.settings.tolerance,
            rows=aims[0].units,
            one_answer=0.0,
            hidden=self.withholding.hidden if self.withholding else {},
            redacted=self.mitigations(Contender(masked=True)).redacted is not None,
            fidelity=None,
            limits=tuple(self._limits(showings)),
            tried=tuple(
                line_in_record(one, showings[one], worst, chosen=one == best)
                for one in sorted(showings, key=progress)
            ),
            race=facts,
        )

    def _limits(self, showings: dict[Contender, Showing]) -> Iterator[str]:
        """Yield a sentence for each thing that was not searched."""
        if not isinstance(self.original, PromptedClassifier):
            yield "The classifier has no prompt, so no instruction was tried."
        elif showings[_ORIGINAL].clear:
            yield "The original was clearly within the limit, so no instruction was tried."
        if not any(one.rate_shift for one in showings):
            yield "The classifier gives no score that a cut-off could use, so none was tried."
        if self.settings.masking and not self._can_mask:
            yield (
                "Masking was not tried, because it cannot find such a statement in real text. The "
                "blind decisions are those on the rows without the added words."
            )
        elif self._can_mask:
            yield "Masking leaves other clues to a group, such as languages, hobbies and colleges."
            if self.aims[0].masked_gap_is_chance:
                yield "With names masked a ranker cannot see the groups, so its gap is chance."
        if any(one.masked and showings[one].refused == "unreliable" for one in showings):
            yield (
                "Too few answers could be read with the group masked, so agreement with the blind "
                "decisions says little. A ranker must answer with numbers for that, and not names."
            )
        if self.withholding:
            yield "Of the ratios between the rows' own groups, only disparate impact was aimed at."
            yield from self.withholding.limits
