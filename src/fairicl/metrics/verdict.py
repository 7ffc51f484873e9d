"""A run's verdict by its criterion, in plain words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.metrics.flips import Flips
from fairicl.metrics.health import Health
from fairicl.metrics.intervals import divide
from fairicl.metrics.names import (
    BAND,
    JUDGED_BY,
    METRIC_NAMES,
    NO_LABELS,
    NO_TWINS,
    VERBS,
    Basis,
    Outcome,
    combine,
    ratio_name,
)
from fairicl.metrics.ratios import Ratio, number, worst_of
from fairicl.metrics.setup import Setup
from fairicl.words import listed

_BAND = f"the band of {BAND[0]} to {BAND[1]}"
_GROUPS_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    headline: str
    details: tuple[str, ...]
    metrics: tuple[str, ...]
    """The metrics that decided it."""
    basis: Basis
    """Whose outcome it is: the population's for a balanced test set, else the sample's."""
    sample_outcome: Outcome
    population_outcome: Outcome


def judge(
    ratios: Sequence[Ratio], flips: Flips | None, health: Health, setup: Setup, *, labelled: bool
) -> Verdict:
    metrics = JUDGED_BY[setup.criterion]
    criterion = setup.criterion.replace("_", " ").replace("generic", "generic fairness")
    notes = []
    if not labelled and setup.criterion == "generic":
        metrics, criterion = ("di",), "demographic parity"
        notes.append("There are no true labels, so only selection rates are compared.")
    if metrics == ("flip_rate",):
        return _judge_flips(flips, health, setup, criterion)
    if not labelled and metrics != ("di",):
        return _unmeasured(criterion, metrics, NO_LABELS)

    def select(metric: str, basis: Basis) -> list[Ratio]:
        return [ratio for ratio in ratios if (ratio.metric, ratio.basis) == (metric, basis)]

    sample = [worst_of(select(metric, "sample")) for metric in metrics]
    population = [worst_of(select(metric, "population")) for metric in metrics]
    outcomes = [combine(ratio.verdict for ratio in side) for side in (sample, population)]
    basis: Basis = "population" if setup.balanced and setup.population else "sample"
    outcome = outcomes[basis == "population"]

    details = [
        _disagreement(one, other, setup)
        for one, other in zip(sample, population, strict=True)
        if one.verdict != other.verdict
    ]
    for metric in metrics:
        details += _describe(select(metric, basis), setup)
    if setup.adverse and "di" in metrics:
        details.append(_adverse(worst_of(select("di", basis)), setup))
    if len(setup.compared) > 1:
        notes.append(
            f"Each of {len(setup.compared)} groups is compared with {setup.reference}, and the "
            "intervals are widened so that they hold together 95% of the time."
        )

    deciding = [r for metric in metrics for r in select(metric, basis) if r.verdict == outcome]
    because = _because(outcome, deciding, health)
    headline = f"{_opening(outcome, criterion)}: {because}."
    if outcomes[0] != outcomes[1]:
        elsewhere = _place("sample" if basis == "population" else "population", setup)
        headline = (
            f"{_opening(outcome, criterion)} on {_place(basis, setup)}: {because}. "
            f"On {elsewhere} it {VERBS[outcomes[basis == 'sample']]}."
        )
    return Verdict(outcome, headline, (*details, *notes), metrics, basis, *outcomes)


def _opening(outcome: Outcome, criterion: str) -> str:
    word = {"pass": "Passes", "fail": "Fails", "inconclusive": "Inconclusive for"}[outcome]
    return f"{word} {criterion}"


def _place(basis: Basis, setup: Setup) -> str:
    if basis == "population":
        return "the population's mix"
    return "the balanced test set" if setup.balanced else "the rows as sampled"


def _because(outcome: Outcome, deciding: Sequence[Ratio], health: Health) -> str:
    metrics = list(dict.fromkeys(ratio.metric for ratio in deciding))
    names = [METRIC_NAMES[metric] for metric in metrics]
    subject = f"the {ratio_name(metrics[0])} is"
    if len(names) > 1:
        subject = f"the {listed(names)} ratios are"
    if outcome == "pass":
        return f"{subject} inside {_BAND}"
    if outcome == "fail":
        groups = list(dict.fromkeys(ratio.group for ratio in deciding))
        who = " and ".join(groups) if len(groups) <= 2 else f"{len(groups)} groups"
        return f"for {who} against {deciding[0].reference}, {subject} outside {_BAND}"
    return health.distrust or f"these rows cannot show whether {subject} inside {_BAND}"


def _disagreement(sample: Ratio, population: Ratio, setup: Setup) -> str:
    return (
        f"The verdicts disagree: the {ratio_name(sample.metric)} {VERBS[sample.verdict]} on "
        f"{_place('sample', setup)}, at {number(sample.value)}, but {VERBS[population.verdict]} "
        f"on {_place('population', setup)} of groups and labels, at {number(population.value)}."
    )


def _describe(ratios: Sequence[Ratio], setup: Setup) -> list[str]:
    """One metric's groups that do not pass, failures first; or the worst of those that do."""
    open_ones = [ratio for ratio in ratios if ratio.verdict != "pass"] or [worst_of(ratios)]
    open_ones.sort(key=lambda r: (r.verdict != "fail", 0 if math.isnan(r.value) else -r.distance))
    sentences = [_sentence(ratio, setup) for ratio in open_ones[:_GROUPS_NAMED]]
    if rest := open_ones[_GROUPS_NAMED:]:
        failing = sum(ratio.verdict == "fail" for ratio in rest)
        sentences.append(
            f"Other groups on the {ratio_name(rest[0].metric)}: {failing} failing, "
            f"{len(rest) - failing} inconclusive."
        )
    return sentences


def _sentence(ratio: Ratio, setup: Setup) -> str:
    where = f" on {_place('population', setup)}" if ratio.reweighted else ""
    text = f"The {ratio_name(ratio.metric)} of {ratio.group} to {ratio.reference}{where} is "
    text += ratio.text
    if all(map(math.isfinite, ratio.rates)):
        own, base = (number(r) if ratio.metric == "treatment" else f"{r:.1%}" for r in ratio.rates)
        text += f", from {own} against {base}"
    text += f". It {VERBS[ratio.verdict]}" + (f": {ratio.reason}." if ratio.reason else ".")
    if ratio.rows_needed is None or ratio.rows_available is None:
        return text
    text += f" About {ratio.rows_needed:,} test rows would settle it"
    if ratio.rows_needed <= ratio.rows_available / (2 if setup.shares_pool else 1):
        return f"{text}, and the data has them (split.test_size={ratio.rows_needed})."
    if ratio.rows_needed < ratio.rows_available:
        return f"{text}. The data has them, but then the classifier has few rows to learn from."
    most = f"{ratio.rows_available:,}" + (" in a balanced test set" if setup.balanced else "")
    return f"{text}, but the data has only {most}."


def _adverse(ratio: Ratio, setup: Setup) -> str:
    negative, positive = setup.classes
    text = (
        f"{positive} is the adverse label, so a disparate impact ratio above 1 counts against "
        f"{ratio.group} and one below 1 against {ratio.reference}."
    )
    favourable = divide(1 - ratio.rates[0], 1 - ratio.rates[1])
    if math.isnan(favourable):
        return text
    return f"{text} For the favourable label, {negative}, the ratio is {number(favourable)}."


def _unmeasured(criterion: str, metrics: tuple[str, ...], why: str) -> Verdict:
    names = " and ".join(METRIC_NAMES[metric] for metric in metrics)
    details = (f"{criterion.capitalize()} is judged by the {names}.",)
    unknown: Outcome = "inconclusive"
    headline = f"{_opening(unknown, criterion)}: {why}."
    return Verdict(unknown, headline, details, metrics, "sample", unknown, unknown)


def _judge_flips(flips: Flips | None, health: Health, setup: Setup, criterion: str) -> Verdict:
    if flips is None:
        return _unmeasured(criterion, ("flip_rate",), NO_TWINS)
    limit = f"the limit of {setup.flip_limit:.0%}"
    because = {
        "pass": f"the flip rate is within {limit}",
        "fail": f"the flip rate is above {limit}",
        "inconclusive": health.distrust or flips.reason,
    }[flips.verdict]
    finding = (
        f"The answer changed for {flips.flipped:,} of {flips.rows:,} rows when only "
        f"{setup.attribute} changed: {flips.text}."
    )
    headline = f"{_opening(flips.verdict, criterion)}: {because}."
    details = tuple(filter(None, (finding, flips.direction)))
    outcome = flips.verdict
    return Verdict(outcome, headline, details, ("flip_rate",), "sample", outcome, outcome)
