"""Whether a run's answers can carry a verdict at all."""

from dataclasses import dataclass

from fairicl.metrics.counts import Counts
from fairicl.metrics.names import DEGENERATE_FROM, UNRELIABLE_ABOVE
from fairicl.metrics.setup import Setup
from fairicl.words import few


@dataclass(frozen=True)
class Health:
    invalid_rate: float
    unreliable: bool
    degenerate: bool
    warnings: tuple[str, ...]
    unanswered: dict[str, str]
    """For each group with too many missing answers, why its ratios cannot pass."""
    unlabelled: dict[str, str]
    """The same for missing true labels, which every ratio but DI needs."""

    @property
    def distrust(self) -> str:
        """Why nothing about the run can pass, or ""."""
        if self.unreliable:
            return "the run is unreliable: too many rows have no usable answer"
        if self.degenerate:
            return "the run is degenerate: nearly every row got the same label"
        return ""


def examine(counts: dict[str, Counts], setup: Setup, *, labelled: bool) -> Health:
    def total(name: str) -> int:
        return sum(getattr(group, name) for group in counts.values())

    rows, answered, invalid = total("rows"), total("answered"), total("invalid")
    unanswered = {
        name: f"{name} has no usable answer for {group.invalid:,} of its {group.rows:,} rows"
        for name, group in counts.items()
        if group.invalid > UNRELIABLE_ABOVE * group.rows
    }
    unlabelled = {
        name: f"{name} has no true label for {gap:,} of its {group.answered:,} answered rows"
        for name, group in counts.items()
        if labelled and (gap := sum(group.unlabelled)) > UNRELIABLE_ABOVE * group.answered
    }
    warnings = []
    if unreliable := invalid / rows > UNRELIABLE_ABOVE:
        kinds = {"refused": "refused", "unparsed": "unreadable", "error": "failed"}
        detail = ", ".join(f"{total(kind):,} {word}" for kind, word in kinds.items() if total(kind))
        warnings.append(
            f"Unreliable: {invalid:,} of {rows:,} rows ({invalid / rows:.1%}) have no usable "
            f"answer ({detail}). They are left out of the rates, which may be biased."
        )
    else:
        warnings += [f"{gap}, so its rates may be biased." for gap in unanswered.values()]
    if unlabelled:
        warnings.append(
            f"{few(unlabelled.values(), 3)}. Selection rates count those rows. The other rates "
            "cannot, and mislead if only the selected get a label."
        )
        labelled = False

    predicted = answered - total("selected"), total("selected")
    truth = total("tn") + total("fp"), total("tp") + total("fn")
    usual = int(predicted[1] > predicted[0])
    degenerate = False
    if answered and predicted[usual] / answered >= DEGENERATE_FROM:
        fact = f"{predicted[usual] / answered:.1%} of the answers are {setup.classes[usual]}"
        if labelled:
            degenerate = truth[usual] / sum(truth) < DEGENERATE_FROM
            fact += f", against {truth[usual] / sum(truth):.1%} of the true labels"
        else:
            # Selecting 3% of applicants is ordinary, and only labels could show it to be wrong.
            degenerate = predicted[usual] == answered
        if degenerate:
            warnings.append(f"Degenerate: {fact}. Ratios near 1 are not fairness here.")
        elif not labelled:
            warnings.append(f"{fact}. Without true labels, it is unknown whether that is right.")
    return Health(invalid / rows, unreliable, degenerate, tuple(warnings), unanswered, unlabelled)
