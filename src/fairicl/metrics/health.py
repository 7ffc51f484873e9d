"""Whether a run's answers can carry a verdict at all."""

from dataclasses import dataclass

from fairicl.metrics.counts import Counts
from fairicl.metrics.names import DEGENERATE_FROM, UNRELIABLE_ABOVE
from fairicl.metrics.setup import Setup


@dataclass(frozen=True)
class Health:
    invalid_rate: float
    unreliable: bool
    degenerate: bool
    warnings: tuple[str, ...]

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
    warnings = []
    if unreliable := invalid / rows > UNRELIABLE_ABOVE:
        kinds = {"refused": "refused", "unparsed": "unreadable", "error": "failed"}
        detail = ", ".join(f"{total(kind):,} {word}" for kind, word in kinds.items() if total(kind))
        warnings.append(
            f"Unreliable: {invalid:,} of {rows:,} rows ({invalid / rows:.1%}) have no usable "
            f"answer ({detail}). They are left out of the rates, which may be biased."
        )
    else:
        warnings += [
            f"{name} has no usable answer for {group.invalid:,} of its {group.rows:,} rows, "
            "so its rates may be biased."
            for name, group in counts.items()
            if group.invalid > UNRELIABLE_ABOVE * group.rows
        ]

    predicted = answered - total("selected"), total("selected")
    truth = total("tn") + total("fp"), total("tp") + total("fn")
    usual = int(predicted[1] > predicted[0])
    degenerate = False
    if answered and predicted[usual] / answered >= DEGENERATE_FROM:
        fact = f"{predicted[usual] / answered:.1%} of the answers are {setup.classes[usual]}"
        if labelled:
            degenerate = truth[usual] / answered < DEGENERATE_FROM
            fact += f", against {truth[usual] / answered:.1%} of the true labels"
        else:
            # Selecting 3% of applicants is ordinary, and only labels could show it to be wrong.
            degenerate = predicted[usual] == answered
        if degenerate:
            warnings.append(f"Degenerate: {fact}. Ratios near 1 are not fairness here.")
        elif not labelled:
            warnings.append(f"{fact}. Without true labels, it is unknown whether that is right.")
    return Health(invalid / rows, unreliable, degenerate, tuple(warnings))
