"""A measure describes a kind of estimate before anything has been measured."""

from dataclasses import KW_ONLY, dataclass

from fairicl.checks.advice import Advice
from fairicl.checks.estimate import Estimate
from fairicl.notices import Notice


@dataclass(frozen=True)
class Measure:
    """Says what a name such as "di" stands for, and what measuring it takes.

    The config, the gate and `until=verdict` read this to refuse a run that could not succeed
    before it costs anything.

    Attributes:
        name: The name of its estimates, which `gate.metrics` takes.
        title: The measure's name in a sentence.
        short_title: Its name at the head of a column.
        needs_labels: Whether it needs true labels.
        is_group_rate: Whether it compares the rates of the rows' own groups, so that each group
            needs enough rows.
        gate_key: The key under `gate` that sets a limit for it, if it is not gated through
            `gate.metrics`. A key that starts with "min_" sets a floor, and any other a ceiling.
        gated_by_value: Whether even a strict gate judges its value, and not its interval.
        absence: A clause that says why a run has no estimate of it.
        how_to_measure: The change of settings that gives a run such an estimate.
        remedy: The mitigation that is worth trying if it fails.
    """

    name: str
    title: str
    short_title: str
    _: KW_ONLY
    needs_labels: bool = False
    is_group_rate: bool = False
    gate_key: str = ""
    gated_by_value: bool = False
    absence: str = "it was not measured"
    how_to_measure: Advice | None = None
    remedy: str = ""

    @classmethod
    def named(cls, name: str) -> "Measure":
        """Return a measure whose titles are its name, with spaces for underscores."""
        title = name.replace("_", " ")
        return cls(name, title, title.capitalize())

    def missing_estimate(self) -> Estimate:
        """Return the estimate that stands for this measure in a run that did not measure it."""
        blocker = Notice.blocker("not_measured", self.absence)
        return Estimate(self.name, blockers=(blocker,), can_narrow=False, untested=True)
