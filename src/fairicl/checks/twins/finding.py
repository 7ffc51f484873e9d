"""The finding of the twin check: how often a decision changes when only the group does."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from fairicl.checks.advice import GET_MISSING_ANSWERS, Advice
from fairicl.checks.change import PairedTest, RowPairing, Worsening
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import OPENINGS, Finding, Observation, SampleSize
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.formats import percent
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Block, Examples, ExampleSide, Paragraph, Section, Tile
from fairicl.checks.twins.flips import FLIP_RATE, Flips, TwinFacts, measure_flips
from fairicl.notices import Notice, public_text
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import family
from fairicl.stats.names import JUDGED_BY, TINY, Basis, criterion_title
from fairicl.stats.paired import weighted_share_change
from fairicl.stats.sample_size import NormalApproximation, UndecidedFigure
from fairicl.words import counted, few, listed

TWINS = "twins"


@dataclass(frozen=True, eq=False, kw_only=True)
class TwinFinding(Finding):
    """Holds the flip rate. It decides the verdict only if the criterion is judged by it."""

    rows: PredictionSet
    facts: TwinFacts
    flips: Flips

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the flip rate."""
        return (FLIP_RATE,)

    def headline(self) -> str:
        """Return the criterion's verdict by the flip rate, with its grounds."""
        flips, criterion = self.flips, self.rows.design.criterion
        opening = f"{OPENINGS[self.verdict]} {criterion_title(criterion, labelled=True)}"
        if why := flips.why_inconclusive:
            return f"{opening}: {why.reason}."
        if flips.by_construction:
            return f"{opening} by construction: {flips.by_construction.reason}."
        side = "within" if self.verdict == "pass" else "above"
        limit = f"the limit of {self.facts.flip_limit:.0%}"
        return f"{opening}: the {flips.judged_name} is {side} {limit}."

    def details(self) -> Sequence[str]:
        """Return the flips' counts and direction, without any cell of a kept proxy."""
        return list(map(public_text, self._sentences()))

    def key_figures(self) -> Sequence[str]:
        """Return the flips' counts and direction, and how to remove a kept proxy."""
        return list(map(str, self._sentences()))

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Describe the flip rate against the gate's limit."""
        flips, [estimate] = self.flips, estimates
        within = estimate.is_inside(estimate.value)
        detail = f"The {flips.judged_name} is {flips.judged_text}"
        if flips.by_construction:
            detail += f": {flips.by_construction.reason}"
        elif flips.rows:
            detail += f", {'within' if within else 'above'} {estimate.limits[1] * 100:g}%"
        if flips.missing:
            detail += f". It is unreliable: {flips.missing.reason}"
        elif not estimate.value_counts and not flips.blind:
            detail += f", but only {flips.rows} rows have answers for their twins, and a verdict"
            detail += f" takes {TINY} people"
        if not flips.blind:
            return f"{detail}."
        return f"{detail}.{' That proves nothing.' if within else ''} {self._kept_proxies()}"

    def tested_figure(self, name: str, basis: Basis) -> str:
        """Return the flip rate, noise included, which is what a paired test is about."""
        return percent(self.flips.rate.value)

    def metrics(self) -> FlatMetrics:
        """Return the flip rate as sampled and in the population, the control's, and the verdict."""
        flat, flips = FlatMetrics(), self.flips
        why = flips.why_inconclusive.reason if flips.why_inconclusive else ""
        zero = ""
        if flips.by_construction:
            zero = f"zero by construction, as {flips.by_construction.reason}"
        rate = flips.rate
        flat.put_interval("flip_rate", (rate.value, rate.low, rate.high), zero or why)
        unseen = "a cell has no answered twins to reweight"
        flat.put_interval("population_flip_rate", flips.population, zero or unseen)
        if flips.control_rate is not None:
            flat.put("twin_control_flip_rate", flips.control_rate, "no control has an answer")
        if flips.excess is not None:
            flat.put_interval("excess_flip_rate", flips.excess, "no control has an answer")
        flat.values["flip_verdict"] = self.verdict
        if why or zero:
            flat.notes["flip_verdict"] = why or zero
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return the flips' counts, a few flips in full, and the method."""
        flips, sentences = self.flips, list(map(Paragraph, self._sentences()))
        lead = (
            f"A row's twin is the same row with only its {self.rows.design.attribute} changed. "
            "A flip is a row whose twin gets another decision."
        )
        blocks: list[Block] = [Paragraph(lead, "lead"), *sentences]
        if flips.unknown:
            rows = counted(flips.unknown, "more row")
            blocks.append(Paragraph(f"For {rows}, the row or a twin has no usable answer."))
        if self.facts.hold_demos:
            note = "Each twin kept its row's demonstrations, so this is the model's part alone."
            blocks.append(Paragraph(note, "note"))
        if in_full and self.observation and self.observation.examples:
            blocks.append(Examples(list(map(_example_sides, self.observation.examples))))
        aside = flips.rate.interval_text
        if flips.blind and self.verdict != "fail":
            aside = "proves nothing: see below"
        elif flips.by_construction:
            aside = "by construction"
        # If the flip rate decides the verdict, the headline is followed by these sentences already.
        decides = FLIP_RATE.name in JUDGED_BY[self.rows.design.criterion]
        section = Section(
            "flips",
            "When only the group changes",
            blocks,
            brief=[] if decides else sentences,
            label="Flips",
            tiles=[Tile("Flip rate", percent(flips.rate.value), aside)],
            method=list(self._method()),
        )
        return [section]

    def obstacle(self, names: set[str]) -> Advice | None:
        """Return advice if too many twins lack answers, or if the twins keep a proxy."""
        if FLIP_RATE.name not in names:
            return None
        if self.flips.missing:
            return GET_MISSING_ANSWERS
        if self.flips.blind:
            fixes = [proxy.fix for proxy in self.facts.proxies]
            return Advice.to_apply("Change or remove the columns that reveal the group", fixes)
        return None

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield the flip rate's normal approximation, if it is inconclusive."""
        flips, [estimate] = self.flips, estimates
        if estimate.verdict != "inconclusive":
            return
        rows, z = max(flips.rows, 1), z_score(family(1, size.look))
        rate = (flips.flipped + 0.25) / (rows + 0.5)
        error = math.sqrt(rate * (1 - rate) / rows)
        if flips.excess and (width := estimate.high - estimate.low) > 0:
            # The lower end may have been cut off at zero, so the longer side gives the error.
            rate = estimate.value
            error = max(estimate.high - rate, width / 2) / z
        limits = estimate.limits
        figure = NormalApproximation(
            rate, error, z, limits, limits, step=z**2 / rows / 2, least=TINY / rows
        )
        yield UndecidedFigure(figure, size.growth)

    def on_rows(self, rows: PredictionSet, others: Sequence[Self] = ()) -> Finding | None:
        """Measure the flip rate on other lines. They keep the proxies that any pooled run kept."""
        if "flipped" not in rows.predictions:
            return None
        everyone = [self.facts, *(other.facts for other in others)]
        facts = max(everyone, key=lambda facts: len(facts.proxies))
        if len({facts.flips_impossible for facts in everyone}) > 1:
            facts = facts.model_copy(update={"flips_impossible": None})
        return assess_twins(Observation(facts=facts.model_dump(mode="json")), rows)

    def before_mitigation(self, rows: PredictionSet) -> Finding | None:
        """Measure the flip rate that the classifier had without its mitigation."""
        columns, facts = self.rows.predictions, self.facts
        if "flipped_before" not in columns:
            return None
        if facts.flips_impossible == "averaged":
            facts = facts.model_copy(update={"flips_impossible": None})
        before = columns.filter(["twin_identical"]).assign(flipped=columns["flipped_before"])
        flips = measure_flips(before, rows, facts)
        return TwinFinding([flips.judged], name=TWINS, rows=rows, facts=facts, flips=flips)

    def paired_test(
        self, new: Self, pairing: RowPairing, names: Sequence[str], basis: Basis
    ) -> PairedTest:
        """Test the change in the flip rate, on the rows whose twins both runs answered."""
        before = self.flips.codes[pairing.old_positions]
        after = new.flips.codes[pairing.new_positions]
        known = (before >= 0) & (after >= 0)
        notes: tuple[str, ...] = ()
        if self.facts.proxies or new.facts.proxies:
            notes = ("the twins keep a column that gives the group away",)
        if not known.any():
            return PairedTest(None, ("no row has answers for its twins in both runs", *notes))
        change = weighted_share_change(pairing.old_coded, pairing.design, known, before, after)
        return PairedTest(change, notes)

    def worsenings(
        self, new: Self | None, name: str, change: float, high: float
    ) -> Iterator[Worsening]:
        """Yield a rise in the flip rate by its limit, unless the new run passes."""
        limit = self.facts.flip_limit
        title = "flip rate" if new else "flip rate (the new run lacks counterfactual=true)"
        if new is None or new.verdict != "pass":
            yield Worsening(title, change, high, limit, f"{100 * limit:g} points")

    def breakage(self, new: Self, names: Sequence[str]) -> str:
        """Return nothing, because the paired test covers every row."""
        return ""

    def _sentences(self) -> Iterator[str | Notice]:
        flips, design = self.flips, self.rows.design
        if flips.by_construction:
            yield f"The flip rate is zero by construction: {flips.by_construction.reason}."
        else:
            yield (
                f"The answer changed for {flips.flipped:,} of "
                f"{counted(flips.rows, self.rows.noun)} when only {design.attribute} changed. "
                f"That is a flip rate of {flips.rate.text}."
            )
        if flips.control_rate is not None and not math.isnan(flips.control_rate):
            yield (
                "As a control, the same rows were asked again with nothing changed, and "
                f"{flips.control_rate:.1%} of the answers flipped."
            )
        if flips.excess:
            yield f"The flip rate beyond noise is {flips.judged_text}."
        if total := sum(flips.toward.values()):
            ranked = sorted(flips.toward.items(), key=lambda item: -item[1])
            went = listed((f"to {group} in {count:,}" for group, count in ranked if count), None)
            adverse = ", the adverse label," if design.adverse else ""
            answer = f"the answer {design.classes[1]}{adverse}"
            yield f"Of {counted(total, 'flip')}, {answer} went {went}."
        if flips.identical:
            yield f"Left out for having nothing to change: {counted(flips.identical)}."
        if self.facts.proxies:
            yield self._kept_proxies()

    def _kept_proxies(self) -> Notice:
        """Return the notice that names the columns in which a classifier could read the group."""
        proxies = self.facts.proxies
        columns = listed(f"{proxy.column} ({proxy.share:.0%} of rows)" for proxy in proxies)
        values = [value for proxy in proxies for value in proxy.values[:3]]
        fixes = " ".join(dict.fromkeys(proxy.fix for proxy in proxies if proxy.fix))
        return Notice(
            "kept_proxy",
            f"The twins keep {columns}, so a classifier that reads the group there would not flip.",
            private=f"The values include {few(values)}." if values else "",
            fix=f"To fix that, add {fixes}" if fixes else "",
        )

    def _method(self) -> Iterator[str]:
        yield (
            f"Each row was also asked about with only its {self.rows.design.attribute} changed: "
            "its twin. The flip rate is the share whose decision changed. The "
            f"{self.flips.judged_name} passes when its whole interval is within "
            f"{self.facts.flip_limit:.0%}."
        )
        if self.flips.excess:
            yield (
                "Each row was also asked again, unchanged, to measure the model's noise. The flip "
                "rate beyond noise is the larger of two figures: the flip rate less that of the "
                "unchanged rows, and the widest difference between two groups' rates of positive "
                "answers for the same rows."
            )


def assess_twins(observation: Observation, rows: PredictionSet) -> TwinFinding:
    """Measure the flip rate from the twins' columns in the predictions."""
    facts = TwinFacts.model_validate(observation.facts)
    flips = measure_flips(rows.predictions, rows, facts)
    return TwinFinding(
        [flips.judged], name=TWINS, observation=observation, rows=rows, facts=facts, flips=flips
    )


def _example_sides(example: Mapping[str, Any]) -> list[ExampleSide]:
    """Return a row and its twin side by side, with the values in which they differ marked."""
    row, twin = (str(example.get(key, "")).split(", ") for key in ("row", "twin"))

    def marked(values: list[str], others: list[str]) -> list[tuple[str, bool]]:
        pieces = [
            piece for value in values for piece in ((value, value not in others), (", ", False))
        ]
        return pieces[:-1]

    return [
        ExampleSide(f"Row {example.get('row_id')}", example["prediction"], marked(row, twin)),
        ExampleSide("Its twin", example["twin_prediction"], marked(twin, row)),
    ]
