"""Decides which of a classifier's answers count as positive."""

from dataclasses import dataclass

from fairicl.data.cells import position


@dataclass(frozen=True)
class Outcome:
    """Maps a classifier's answer, which is a word or a number, to one of two classes.

    Attributes:
        classes: The names of the negative and the positive class.
        labels: The allowed answers. If there are none, and no cut-off, any word is an answer.
        positive: The answers that count as positive.
        cutoff: If this is set, answers are numbers, and this number or more is positive.
        as_read: Whether results show each answer's own word, and not only its class.
    """

    classes: tuple[str, str]
    labels: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    cutoff: float | None = None
    as_read: bool = False

    @property
    def numeric(self) -> bool:
        """Return whether the answers are numbers that are compared with a cut-off."""
        return self.cutoff is not None

    def is_positive(self, value: str | float | None) -> bool:
        """Return whether an answer is positive. None, for an unreadable answer, is not."""
        if value is None:
            return False
        if self.cutoff is not None:
            return float(value) >= self.cutoff
        if self.labels:
            return value in self.positive
        # With no list of allowed answers, the answer has not been given a standard spelling.
        return position(value, self.positive) is not None

    def label_of(self, value: str | float | None) -> str:
        """Return what results show for an answer: its word, its class, or "" if it is None."""
        if value is None:
            return ""
        if self.as_read and not self.numeric:
            return str(value)
        return self.classes[self.is_positive(value)]
