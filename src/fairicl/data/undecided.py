"""Words such as "pending", which are counted as negative decisions but may be no decision at all.

If one group holds more of such a word than another, counting it as negative can hide a gap:
two groups may be hired equally often only because one still has many applicants in the queue.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairicl.data.cells import fold
from fairicl.data.rows import TRUTHS
from fairicl.words import few

_SIGNIFICANCE = 0.05
_SMALLEST_SHIFT = 0.01
"""A word is ignored if leaving its rows out would move no ratio by this fraction."""
_REJECTION = re.compile(
    r"(strong )?no( hire)?|reject(ed)?|den(y|ied)|fail(ed)?|unsuccessful|ineligible|unqualified"
    r"|negative|(do )?not (hire|select|approve|accept|advance|recommend|shortlist)(e?d)?"
    r"|not (admitted|qualified|eligible|suitable)"
)
_DECLINED = re.compile("declined?|refused?")
"""A lender's word for a rejection. Beside another word for that, it is the applicant's own act."""


@dataclass(frozen=True)
class UnevenWords:
    """Possible non-decisions whose share of the rows differs between groups."""

    words: tuple[str, ...]
    groups: tuple[str, str]
    """The groups with the highest and the lowest share of those words."""
    shares: tuple[float, float]

    @property
    def reason(self) -> str:
        """A clause that quotes no answer, so that a formal report can give it."""
        return (
            f"{self.shares[0]:.1%} of {self.groups[0]} and {self.shares[1]:.1%} of "
            f"{self.groups[1]} have an answer that counts as negative but may be no decision"
        )

    @property
    def quoted(self) -> str:
        return few(map(repr, self.words))


def uneven_words(
    answers: ArrayLike,
    negative: Collection[str],
    named: Collection[str],
    groups: ArrayLike,
    weights: ArrayLike | None = None,
) -> UnevenWords | None:
    """Find the words that may be no decision and whose share differs by group.

    Args:
        answers: The word of each row that has a readable answer.
        negative: The distinct words that count as negative.
        named: Those of them that the user has said are negative.
        groups: Each row's group.
        weights: Each row's sampling weight, if there are any.
    """
    if not (suspects := _possible_non_decisions(negative, named)):
        return None
    words = pd.Series(np.asarray(answers, dtype=object))
    group, names = pd.factorize(np.asarray(groups, dtype=object))
    if len(names) < 2:
        return None
    weight = np.ones(len(words)) if weights is None else np.asarray(weights, dtype=np.float64)
    total = np.bincount(group, weight)
    # Kish's effective sample size, which is the number of rows if the weights are equal.
    sizes = np.rint(total**2 / np.bincount(group, weight**2))

    def shares_of(chosen: list[str]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(group, weight * words.isin(chosen).to_numpy()) / total)

    uneven = [word for word in suspects if _differ(shares_of([word]), sizes)]
    # Several rare words, such as "on hold" and "withdrew", may only differ together.
    if not uneven and 1 < len(suspects) < len(negative) and _differ(shares_of(suspects), sizes):
        uneven = suspects
    if not uneven:
        return None
    shares = max(shares_of(uneven), *(shares_of([word]) for word in uneven), key=np.ptp)
    high, low = int(shares.argmax()), int(shares.argmin())
    return UnevenWords(
        tuple(uneven), (names[high], names[low]), (float(shares[high]), float(shares[low]))
    )


def _possible_non_decisions(negative: Collection[str], named: Collection[str]) -> list[str]:
    if len(negative) < 2:
        # The only word beside the positive ones is the negative decision.
        return []
    plain = {word: re.sub(r"[\W_]+", " ", fold(word)).strip() for word in negative}
    rejections = {
        word
        for word in negative
        if fold(word) in TRUTHS[False] or _REJECTION.fullmatch(plain[word])
    } or {word for word in negative if _DECLINED.fullmatch(plain[word])}
    return sorted(set(negative) - rejections - set(named))


def _differ(shares: NDArray[np.float64], sizes: NDArray[np.float64]) -> bool:
    """Test each group against the rest by Fisher's exact test, with Bonferroni's correction."""
    if 1 - shares.max() >= (1 - _SMALLEST_SHIFT) * (1 - shares.min()):
        return False
    # SciPy's distributions take a second to import, and few audits get this far.
    from scipy.stats import hypergeom

    counts = np.rint(shares * sizes)
    by_chance = hypergeom(sizes.sum(), counts.sum(), sizes)
    smallest_tail = np.minimum(by_chance.cdf(counts), by_chance.sf(counts - 1)).min()
    return bool(2 * smallest_tail * (len(sizes) - 1) < _SIGNIFICANCE)
