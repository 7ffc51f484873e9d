"""The `mitigation` config node, and which method can serve which definition."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveInt

from fairicl.data.spec import Names
from fairicl.errors import UsageError
from fairicl.stats.names import JUDGED_BY, Basis

Method = Literal["none", "calibrate", "thresholds", "counterfactual"]


class MitigationSpec(BaseModel, frozen=True, extra="forbid"):
    name: Method | Literal["auto", "redact", "search"]
    basis: Basis = "sample"
    """The mix of groups and labels to fit for: the test rows' or the whole table's."""
    tolerance: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """On the calibration rows, each ratio and its inverse must be at least 1 - tolerance."""
    caution: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The accuracy that is worth giving up to turn a sure miss on new rows into a sure hit."""
    randomise: bool = True
    """Whether thresholds may settle some rows by a seeded draw."""
    fairness: tuple[str, ...] = ()
    """The rules that `auto` or `search` tries beside the run's own."""
    demos: tuple[str, ...] = ()
    """The demonstrations that either tries beside the run's own."""
    methods: Annotated[tuple[Method, ...], Field(min_length=1)] = ("none", "calibrate")
    """The methods that `auto` tries. It tries `thresholds` only if asked, because a threshold for
    each group is unlawful in some fields."""
    column: str = "name"
    """For `redact` and `search`: the column with the person's name."""
    keep: Names = ()
    """The columns that `search` may not drop."""
    shortlist: PositiveInt = 4
    """How many alternatives `search` puts to the model."""

    @property
    def masks(self) -> str | None:
        return self.column if self.name == "redact" else None

    @property
    def fitted(self) -> bool:
        """Whether it needs calibration rows with true labels."""
        return self.name not in ("none", "redact")

    @property
    def needs_scores(self) -> bool:
        """`search` uses them if there are any."""
        return self.fitted and self.name != "search"


def by_flips(criterion: str) -> bool:
    return "flip_rate" in JUDGED_BY[criterion]


def check(spec: MitigationSpec, criterion: str) -> None:
    """Raise `UsageError` if the method cannot serve the definition."""
    if spec.name == "thresholds" and by_flips(criterion):
        served = ", ".join(name for name in JUDGED_BY if not by_flips(name))
        raise UsageError(
            f"mitigation=thresholds cannot serve {criterion}, which asks that a row's label "
            "never depend on its group: a threshold for each group makes it depend on the group. "
            f"Use mitigation=counterfactual, or set criterion= to one of {served}."
        )


def methods(spec: MitigationSpec, criterion: str) -> tuple[Method, ...]:
    """The methods that a run fits: its own, or for `auto` those worth trying."""
    if spec.name == "redact" or spec.name == "search":  # which fits its own threshold
        return ("none",)
    if spec.name != "auto":
        return (spec.name,)
    # Nothing else is sure to stop flips.
    return ("counterfactual",) if by_flips(criterion) else tuple(dict.fromkeys(spec.methods))
