"""A design holds what predictions alone cannot say: the labels, the groups and the sampling."""

from typing import ClassVar, Self

from pydantic import BaseModel, Field, model_validator

from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.looks import Look
from fairicl.stats.names import JUDGED_BY, Basis, check_name
from fairicl.words import listed


class Ungrouped(BaseModel, frozen=True, extra="forbid"):
    """Counts the rows that were left out because they have no group.

    Attributes:
        rows: The rows that were left out.
        of: All the table's rows, those included.
        fix: The setting that would keep the rows as a group, if there is one.
        weight_share: The rows' share of the table's sampling weight.
        positive_share: The share of those rows that got the positive label, or None if that is not
            known. A run never asks about them.
        lacks: What they lack, such as "sex or race", if that is not just the design's attribute.
    """

    rows: int
    of: int
    fix: str = ""
    weight_share: float = 0.0
    positive_share: float | None = None
    lacks: str = Field(default="", exclude=True)

    @property
    def share(self) -> float:
        """Return their share of the rows or their share of the weight, whichever is larger."""
        return max(self.rows / self.of, self.weight_share)


class AttributeGroups(BaseModel, frozen=True, extra="forbid"):
    """Describes one of several protected columns, whose values are compared on their own too.

    Attributes:
        name: The column's name, such as "sex".
        reference: The value that the column's other values are compared with.
        values: The column's value in each of the intersections, such as "Female" for
            "Female & Asian".
    """

    name: str
    reference: str
    values: dict[str, str]

    @property
    def column(self) -> str:
        """Return the column that holds this attribute, for a row that lacks another attribute."""
        return f"group:{self.name}"


class Factors(BaseModel, frozen=True, extra="forbid"):
    """Names the user's columns by which like is compared with like, and any column of amounts.

    The predictions hold their values, in the columns `STRATUM`, `control_columns` and `AMOUNT`.

    Attributes:
        by: The column whose values are the strata, such as the job. It is empty if there is none.
        period: If that column holds dates, what each stratum is, such as "month".
        controls: The numeric columns to adjust for, such as a credit score.
        amount: The column of a continuous outcome, such as a price.
    """

    STRATUM: ClassVar[str] = "stratum"
    AMOUNT: ClassVar[str] = "amount"

    by: str = ""
    period: str = ""
    controls: tuple[str, ...] = ()
    amount: str = ""

    @property
    def control_columns(self) -> list[str]:
        """Return the columns of the predictions that hold the controls."""
        return [f"control:{name}" for name in self.controls]

    @property
    def adjusting_columns(self) -> list[str]:
        """Return the columns of the predictions that hold the strata and the controls."""
        return [self.STRATUM, *self.control_columns] if self.by else self.control_columns

    @property
    def adjustment(self) -> str:
        """Return what is adjusted for, as in "product and score", or "" if nothing is."""
        return listed(filter(None, [self.period or self.by, *self.controls]), None)


class Design(BaseModel, frozen=True, extra="forbid"):
    """Describes the labels and the groups of some predictions, and how their rows were drawn.

    Attributes:
        classes: The negative label and the positive label.
        labels: All the possible answers, if `classes` puts several of them together.
        cutoff: The least number that counts as positive, if the answer is a number.
        groups: The names of the groups.
        reference: The group that each of the others is compared with.
        attribute: The name of what the groups are groups of, such as "sex".
        attributes: If the groups are the intersections of several protected columns, those columns.
            Each then has to pass, and the intersections only must not fail.
        is_part: Whether this is the design of one such column, made from the intersections'.
        factors: The strata, the controls and the amount, if there are any.
        has_decisions: False if only an amount is audited, or if the rows are lists. `classes` then
            means nothing.
        of_lists: Whether each row is a list of candidates that was ranked.
        list_shares: Each group's share of those candidates, for a forecast. It is not stored.
        adverse: Whether the positive label is the one that people do not want.
        criterion: The fairness criterion that decides the verdict.
        balanced: Whether the test set has a fixed number of rows for each group and label.
        population: Each group's negative and positive rows in the table that the test rows were
            drawn from. It is None if the test rows are the whole table.
        population_weight: The summed sampling weights of those rows, if they have weights.
        population_people: The number of people whom those rows are about, if they have ids. One
            person may have rows of both labels.
        shares_pool: Whether demonstrations come from that table too, so that a larger test set
            leaves fewer of them.
        ungrouped: The rows that were left out because they have no group, if there are any.
        blockers: Faults in the data. Any of them turns a pass into "inconclusive" and closes a
            gate. A fail stays a fail.
        folds: Under cross-validation, the number of fits that made the predictions. Each fit
            learnt from the other folds' rows.
        look: The interim analysis, if the rows were asked in rounds. Every figure is then weighted
            back to `population`.
        subject: What a row is about, as `data.subject` says. It affects only the wording, and is
            stored with the run's config, not with the design.
    """

    classes: tuple[str, str]
    labels: tuple[str, ...] = ()
    cutoff: float | None = None
    groups: tuple[str, ...]
    reference: str
    attribute: str = "group"
    attributes: tuple[AttributeGroups, ...] = ()
    is_part: bool = Field(default=False, exclude=True)
    factors: Factors = Factors()
    has_decisions: bool = True
    of_lists: bool = False
    list_shares: tuple[float, ...] = Field(default=(), exclude=True)
    adverse: bool = False
    criterion: str = "generic"
    balanced: bool = False
    population: dict[str, tuple[int, int]] | None = None
    population_weight: dict[str, tuple[float, float]] | None = None
    population_people: dict[str, tuple[int, int]] | None = None
    shares_pool: bool = False
    ungrouped: Ungrouped | None = None
    blockers: tuple[Notice, ...] = ()
    folds: int | None = None
    look: Look | None = None
    subject: str = Field(default="person", exclude=True)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        """Refuse an unknown criterion or reference, and groups or labels that repeat."""
        check_name(self.criterion, JUDGED_BY, "criterion")
        check_name(self.reference, self.groups, "reference group")
        if len(set(self.groups)) < len(self.groups):
            raise UsageError(f"Fairness compares two or more distinct groups, not {self.groups}.")
        if self.classes[0] == self.classes[1] or "" in self.classes:
            raise UsageError(f"The two labels must be distinct words, not {self.classes}.")
        return self

    @property
    def has_groups(self) -> bool:
        """Return whether there are groups to compare.

        The rows of a table with no protected column are all in one group.
        """
        return len(self.groups) > 1

    @property
    def has_criterion(self) -> bool:
        """Return whether the criterion applies, which takes both groups and decisions."""
        return self.has_groups and self.has_decisions

    @property
    def has_only_amount(self) -> bool:
        """Return whether nothing but an amount is audited, so that there can be no verdict."""
        return not (self.has_decisions or self.of_lists)

    @property
    def unit(self) -> str:
        """Return what one line of the predictions is: a "row" of the table, or a "list" of them."""
        return "list" if self.of_lists else "row"

    @property
    def scope(self) -> str:
        """Return words that say whose verdict this is, if several columns are protected."""
        if self.attributes:
            return f" by {self.attribute} together"
        return f" by {self.attribute}" if self.is_part else ""

    @property
    def compared(self) -> tuple[str, ...]:
        """Return every group but the reference."""
        return tuple(group for group in self.groups if group != self.reference)

    @property
    def basis(self) -> Basis:
        """Return "population" if the test set is balanced or drawn in rounds, and else "sample".

        Such test sets are not representative, so the verdict rests on reweighted figures.
        """
        return "population" if (self.balanced or self.look) and self.population else "sample"

    @property
    def pooling_key(self) -> str:
        """Return a text that is the same for any runs whose rows can be pooled."""
        stopping_point = {"number", "rows", "shrink", "last"}
        return self.model_dump_json(exclude={"blockers": True, "look": stopping_point})
