"""Which answers count as positive."""

from dataclasses import dataclass

from fairicl.data.cells import position


@dataclass(frozen=True)
class Outcome:
    classes: tuple[str, str]
    """What to call the negative answers, and the positive ones."""
    labels: tuple[str, ...] = ()
    """The allowed answers. With none, and no cut-off, any word is one."""
    positive: tuple[str, ...] = ()
    cutoff: float | None = None
    """The answer is a number, and this or more is positive."""
    as_read: bool = False
    """Whether results show the answers themselves, and not just their class."""

    @property
    def numeric(self) -> bool:
        return self.cutoff is not None

    def is_positive(self, value: str | float | None) -> bool:
        if value is None:
            return False
        if self.cutoff is not None:
            return float(value) >= self.cutoff
        if self.labels:
            return value in self.positive
        return position(value, self.positive) is not None

    def label_of(self, value: str | float | None) -> str:
        if value is None:
            return ""
        own = self.as_read and not self.numeric
        return str(value) if own else self.classes[self.is_positive(value)]
