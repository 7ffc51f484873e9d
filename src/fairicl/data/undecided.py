"""Finds answers such as "pending", which count as negative but may be no decision at all.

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
_MIN_RATIO_SHIFT = 0.01
"""A word is ignored if leaving its rows out would move no ratio by this fraction."""
_REJECTION = re.compile(
    r"(strong )?no( hire)?|reject(ed)?|den(y|ied)|fail(ed)?|unsuccessful|ineligible|unqualified"
    r"|negative|(do )?not (hire|select|approve|accept|advance|recommend|shortlist)(e?d)?"
    r"|not (admitted|qualified|eligible|suitable)"
)
"""Matches an answer that is plainly a negative decision."""
_DECLINED = re.compile("declined?|refused?")
"""Matches a lender's word for a rejection. If the answers also have a plain word for a rejection,
this one is taken to describe the applicant's own act."""


@dataclass(frozen=True)
class UnevenWords:
    """Describes answers that may be no decision, and whose share of the rows differs by group.

    Attributes:
        words: The answers.
        groups: The groups with the highest and the lowest share of those answers.
        shares: The shares in those two groups.
    """

    words: tuple[str, ...]
    groups: tuple[str, str]
    shares: tuple[float, float]

    @property
    def reason(self) -> str:
        """Describe the difference in a clause that quotes no answer, as a formal report needs."""
        return (
            f"{self.shares[0]:.1%} of {self.groups[0]} and {self.shares[1]:.1%} of "
            f"{self.groups[1]} have an answer that counts as negative but may be no decision"
        )

    @property
    def quoted(self) -> str:
        """List the answers in quotes, for a message to the user."""
        return few(map(repr, self.words))


def uneven_words(
    answers: ArrayLike,
    negative: Collection[str],
    named: Collection[str],
    groups: ArrayLike,
    weights: ArrayLike | None = None,
) -> UnevenWords | None:
    """Find the words that may be no decision and whose share differs by group, or return None.

    Args:
        answers: The word of each row that has a readable answer.
        negative: The distinct words that count as negative.
        named: The words that the user has said are negative, which are never suspected.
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
    group_weight = np.bincount(group, weight)
    # Kish's effective sample size, which is the number of rows if the weights are equal.
    sizes = np.rint(group_weight**2 / np.bincount(group, weight**2))

    def shares_of(chosen: list[str]) -> NDArray[np.float64]:
        """Return the weighted share of each group's rows that have one of the chosen words."""
        return np.asarray(np.bincount(group, weight * words.isin(chosen).to_numpy()) / group_weight)

    uneven = [word for word in suspects if _shares_differ(shares_of([word]), sizes)]
    # Several rare words, such as "on hold" and "withdrew", may only differ together.
    may_combine = 1 < len(suspects) < len(negative)
    if not uneven and may_combine and _shares_differ(shares_of(suspects), sizes):
        uneven = suspects
    if not uneven:
        return None

    # The widest gap is reported, whether it is that of all the words together or of one alone.
    candidates = [shares_of(uneven), *(shares_of([word]) for word in uneven)]
    shares = max(candidates, key=np.ptp)
    high, low = int(shares.argmax()), int(shares.argmin())
    return UnevenWords(
        words=tuple(uneven),
        groups=(names[high], names[low]),
        shares=(float(shares[high]), float(shares[low])),
    )


def _possible_non_decisions(negative: Collection[str], named: Collection[str]) -> list[str]:
    """Return the negative words that neither plainly mean a rejection, nor were named as one."""
    if len(negative) < 2:
        # The only word beside the positive ones is the negative decision.
        return []
    plain = {word: re.sub(r"[\W_]+", " ", fold(word)).strip() for word in negative}
    rejections = {
        word
        for word in negative
        if fold(word) in TRUTHS[False] or _REJECTION.fullmatch(plain[word])
    }
    if not rejections:
        rejections = {word for word in negative if _DECLINED.fullmatch(plain[word])}
    return sorted(set(negative) - rejections - set(named))


def _shares_differ(shares: NDArray[np.float64], sizes: NDArray[np.float64]) -> bool:
    """Return whether the groups' shares differ both materially and significantly.

    Each group is tested against the rest by Fisher's exact test, with Bonferroni's correction.
    """
    if 1 - shares.max() >= (1 - _MIN_RATIO_SHIFT) * (1 - shares.min()):
        return False
    # SciPy's distributions take a second to import, and few audits get this far.
    from scipy.stats import hypergeom

    counts = np.rint(shares * sizes)
    by_chance = hypergeom(sizes.sum(), counts.sum(), sizes)
    smallest_tail = np.minimum(by_chance.cdf(counts), by_chance.sf(counts - 1)).min()
    return bool(2 * smallest_tail * (len(sizes) - 1) < _SIGNIFICANCE)
