"""Records what the reader had to guess about a file, so that a caller can stop if it matters."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairicl.errors import UsageError

NumberUse = Callable[[NDArray[np.float64]], ArrayLike]
"""A function from a column's numbers to what the caller makes of them, such as decisions."""
_NON_ASCII_WORD = re.compile(r"[A-Za-z]{0,20}+[^\0-\x7f]+\w*")


@dataclass(frozen=True, eq=False)
class AmbiguousNumbers:
    """Describes a column of numbers such as 3,750, which could be thousands or fractions."""

    other_reading: pd.Series
    """The column's values under the decimal mark that was not chosen, by row id."""
    problem: str
    """A clause that names the file, the column and one of its cells."""
    fix: str
    evidently_thousands: bool
    """Whether the cells themselves point to thousands, as $3,750 does, or 850 beside 1,200."""


@dataclass(frozen=True)
class GuessedText:
    """Describes a column with text beyond ASCII, in a file whose encoding was guessed."""

    problem: str
    """A clause that names the file, the column and one of its words."""
    fix: str


@dataclass(frozen=True, eq=False)
class Guesses:
    """Holds the guesses about a table, by column name."""

    numbers: Mapping[str, AmbiguousNumbers] = field(default_factory=dict)
    text: Mapping[str, GuessedText] = field(default_factory=dict)

    def check_numbers(self, column: pd.Series, use: NumberUse, effect: str) -> None:
        """Raise `UsageError` if `use` gives another result under the other decimal mark.

        `effect` completes the sentence "..., and the reading ...", as "changes the groups" does.
        """
        guess = self.numbers.get(str(column.name))
        if guess is None or column.dtype.kind != "f":
            return
        column = column.dropna()
        other = guess.other_reading.reindex(column.index).fillna(column)
        if len(column) and not np.allclose(use(column.to_numpy()), use(other.to_numpy())):
            raise UsageError(f"{guess.problem}, and the reading {effect}. {guess.fix}")

    def check_text(self, columns: Iterable[str], reader: str) -> None:
        """Raise `UsageError` if `reader`, such as a model, would get text that may be garbled."""
        for name in columns:
            if guess := self.text.get(name):
                raise UsageError(f"{guess.problem}, which {reader} would be given. {guess.fix}")

    def renamed(self, sources: Mapping[str, str]) -> "Guesses":
        """Return the guesses under new column names. `sources` maps each new name to the old."""
        return Guesses(
            {new: self.numbers[old] for new, old in sources.items() if old in self.numbers},
            {new: self.text[old] for new, old in sources.items() if old in self.text},
        )

    def followed_by(self, later: "Guesses", first_id: int) -> "Guesses":
        """Add the guesses about a second file, whose row ids start at `first_id`."""
        numbers = dict(self.numbers)
        for name, guess in later.numbers.items():
            other = guess.other_reading.set_axis(guess.other_reading.index + first_id)
            if earlier := numbers.get(name):
                other = pd.concat([earlier.other_reading, other])
                guess = earlier if guess.evidently_thousands else guess
            numbers[name] = replace(guess, other_reading=other)
        return Guesses(numbers, {**later.text, **self.text})


def non_ascii_word(text: str) -> str | None:
    """Return the first word beyond ASCII, which shows how the text was decoded."""
    match = _NON_ASCII_WORD.search(text)
    return match[0] if match else None


def as_categories(numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    """Number the distinct values. This is the `NumberUse` of numbers that only name classes."""
    return pd.factorize(numbers)[0]


def as_ranks(numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    """Rank the values. This is the `NumberUse` of scores, of which only the order matters."""
    return np.unique(numbers, return_inverse=True)[1]


def as_proportions(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Divide by the largest value. This is the `NumberUse` wherever the unit does not matter."""
    return numbers / (float(np.abs(numbers).max()) or 1.0)
