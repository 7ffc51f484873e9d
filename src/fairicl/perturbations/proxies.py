"""Finds the rows whose cell in one column reveals their group. docs/twins.md states the rule.

A proxy is a set of rows: those that share one value, one word, or a range of numbers. Each
candidate is tested against each side of the protected column. A side is the rows of one level
("Black"), or the rows of all levels but one ("not Black"). A candidate is decisive if it is
almost confined to one side, beyond what chance would give.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, is_numeric
from fairicl.data.rows import UNKNOWN, show
from fairicl.perturbations.group_words import word_families

MIN_PURITY = 0.9
"""The least share of a proxy's rows that must be on one side."""
MIN_RATIO = 20
"""How many times as common a proxy must be on that side as off it."""
NULL_RATIO = 2
"""A significance test must also rule out that a value or word is only this many times as common."""
STRICT_NULL_RATIO = 5
"""Replaces `NULL_RATIO` for ranges and for rare terms taken together.

It is higher because the tail of any number that is correlated with the group is lopsided.
"""
ALPHA = 0.01
"""The chance of a false alarm that the candidates of one test share between them."""
MIN_COVERAGE = 0.02
"""The least share of a side's rows that a column's proxies must reveal together."""

_MIN_ROWS = 5
"""The fewest rows that a proxy must have on its side, and that must exist off that side."""
_MIN_ROWS_TO_SEE_NAMES = 20
_MAX_BINS = 32
"""A column with more different numbers than this is cut at quantiles."""
_MAX_CHARACTERS = 3_000_000
"""About how much of a column's text is searched for words."""

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
"""Matches a word, or one character of Chinese or Japanese, which put no space between words."""
_LETTERS_BESIDE_DIGITS = re.compile(r"(?<=\d)[^\W\d_]+|(?<![^\W\d_])[^\W\d_]+(?=\d)")
"""Matches the "F" of "F0042" and the "jamal" of "jamal17".

The number makes each such word unique, so the letters must be counted by themselves.
"""
_YEAR = r"(?<!\d)((?:19|20)\d\d)(?!\d)"
"""Captures a year, such as the 1984 of "3/12/1984"."""
_NUMBER = r"(\d{1,15})"
"""Captures a run of digits, such as the 0042 of "F0042"."""
_NAME_HEADER = re.compile(r"(?i)(first|given|fore|middle|last|family|sur|maiden|full)?[\W_]*name")
"""Matches the header of a column of people's names, such as "Name" or "first_name"."""

Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Proxy:
    """Marks a set of rows whose cells reveal their group.

    Attributes:
        rows: True for each row in the set.
        text: The revealing word or range. It is empty if the rows' whole values are revealing.
    """

    rows: Flags
    text: str = ""


def find_proxies(
    column: pd.Series, row_levels: Positions, levels: Sequence[str], unchanged: Flags
) -> list[Proxy]:
    """Return the sets of rows whose cell in `column` reveals their level of a protected column.

    Args:
        column: The column to search.
        row_levels: For each row, the position of its level in `levels`.
        levels: The names of the protected column's levels.
        unchanged: True for each row whose twins keep the cell. All rows count as evidence, but
            only these rows are reported.
    """
    sides = _Sides(row_levels, len(levels))
    value_codes, values = distinct(column)
    # A proxy is found either by counting, with the side that it points to, or by its meaning.
    by_counts: list[tuple[int, Proxy]] = []
    by_meaning: list[Proxy] = []
    if is_numeric(column):
        by_counts += _decisive_ranges(column.to_numpy(), sides)
    elif values:
        texts = pd.Series(values, dtype=object)
        for pattern in (_YEAR, _NUMBER):
            numbers = texts.str.extract(pattern)[0].map(float).to_numpy(dtype=np.float64)
            # A missing cell has the code -1, which picks the NaN at the end.
            by_counts += _decisive_ranges(np.append(numbers, np.nan)[value_codes], sides)
        has_word, words = _word_matrix(values, value_codes, _LETTERS_BESIDE_DIGITS)
        if words:
            by_counts += _decisive_terms(has_word, sides, words)
        has_word, words = _word_matrix(values, value_codes, _WORD)
        # Cells of one word each are tested below, as whole values.
        if has_word.nnz > (value_codes >= 0).sum():
            by_counts += _decisive_terms(has_word, sides, words)
        by_meaning += _words_that_name_a_level(texts, value_codes, row_levels, levels)
        by_meaning += _personal_names(str(column.name), texts, value_codes, has_word, words)
    # Numbers that seldom repeat are amounts and not codes. Amounts repeat by chance or by a
    # formula, so the only thing tested about their values is whether they are missing.
    if is_numeric(column) and len(values) > max(len(column) / 4, 2):
        value_codes = np.where(value_codes < 0, -1, 0)
    by_counts += _decisive_terms(_one_hot(value_codes + 1), sides, words=None)

    proxies = [Proxy(proxy.rows & unchanged, proxy.text) for proxy in by_meaning]
    for side in dict.fromkeys(side for side, _ in by_counts):
        reportable = sides.masks[side] & unchanged
        of_side = [Proxy(p.rows & reportable, p.text) for at, p in by_counts if at == side]
        revealed = np.any([proxy.rows for proxy in of_side], axis=0)
        if revealed.sum() >= MIN_COVERAGE * sides.sizes[side]:
            proxies += of_side
    return [proxy for proxy in proxies if proxy.rows.any()]


def commonest_examples(
    column: pd.Series, proxies: Sequence[Proxy], most: int = 4
) -> tuple[str, ...]:
    """Return the commonest revealing values, words or ranges, each cut to 40 characters."""
    row_counts: dict[str, int] = {}
    for proxy in proxies:
        cells = column[proxy.rows].map(show, na_action="ignore").astype(object).fillna(UNKNOWN)
        if proxy.text:
            counts = {proxy.text: len(cells)}
        else:
            counts = {str(cell): n for cell, n in cells.value_counts().head(most).items()}
        for text, count in counts.items():
            row_counts[text] = max(count, row_counts.get(text, 0))
    commonest = sorted(row_counts, key=lambda text: -row_counts[text])[:most]
    return tuple(text if len(text) <= 40 else f"{text[:37]}..." for text in commonest)


class _Sides:
    """Divides the rows into sides, and tests whether a candidate is confined to a side.

    Attributes:
        has_level: A sparse matrix of rows by levels, with a 1 at each row's level.
        masks: For each side, True for the rows on it. Each level is a side. With more than two
            levels, the complement of each level follows.
        sizes: The number of rows on each side.
    """

    def __init__(self, row_levels: Positions, level_count: int) -> None:
        self.has_level = _one_hot(row_levels, level_count)
        self.masks: list[Flags] = [row_levels == level for level in range(level_count)]
        self._level_in_side = np.eye(level_count)
        if level_count != 2:
            self.masks += [~mask for mask in self.masks]
            self._level_in_side = np.hstack([self._level_in_side, 1 - self._level_in_side])
        self.sizes = np.array([mask.sum() for mask in self.masks])
        self._row_count = len(row_levels)

    def count(self, by_level: NDArray[Any]) -> NDArray[np.float64]:
        """Convert counts of rows by candidate and level into counts by candidate and side."""
        return np.asarray(by_level @ self._level_in_side, dtype=np.float64)

    def is_decisive(self, on_side: NDArray[Any], total: NDArray[Any], null_ratio: float) -> Flags:
        """Return, for each candidate and side, whether the candidate is confined to the side.

        A pair must meet `MIN_PURITY` and `MIN_RATIO`, and then pass a one-sided binomial test
        with a Bonferroni correction for the number of candidates.

        Args:
            on_side: For each candidate and side, how many of the candidate's rows are on the side.
            total: How many rows each candidate has in all.
            null_ratio: The test's null hypothesis is that the candidate is only this many times
                as common on the side as off it.
        """
        from scipy.special import bdtrc, gammaln

        off_side = total - on_side
        rest_sizes = self._row_count - self.sizes
        tested = int((total >= _MIN_ROWS).any(axis=1).sum())
        alpha = ALPHA / max(tested, 1)

        decisive: Flags = (on_side >= _MIN_ROWS) & (rest_sizes >= _MIN_ROWS)
        decisive &= on_side >= MIN_PURITY * total
        decisive &= on_side * rest_sizes >= MIN_RATIO * off_side * self.sizes

        # Only the pairs that are left need the test.
        hits, misses, side_size, rest_size = (
            np.broadcast_to(counts, decisive.shape)[decisive].astype(np.int64)
            for counts in (on_side, off_side, self.sizes, rest_sizes)
        )
        null_share = null_ratio * side_size / (null_ratio * side_size + rest_size)
        p_binomial = bdtrc(hits - 1, hits + misses, null_share)
        # An exact copy of the side needs fewer rows: of all the ways to choose that many rows,
        # only one gives the copy.
        is_copy = (hits == side_size) & (misses == 0)
        p_copy = np.exp(
            gammaln(side_size + 1) + gammaln(rest_size + 1) - gammaln(self._row_count + 1)
        )
        decisive[decisive] = np.where(is_copy, p_copy, p_binomial) < alpha
        return decisive


def _one_hot(codes: Positions, count: int | None = None) -> Any:
    """Return a sparse matrix with a row for each code, and a 1 in the column that it names."""
    from scipy.sparse import csc_array

    shape = len(codes), count or int(codes.max()) + 1
    return csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), shape=shape)


def _word_matrix(
    values: Sequence[str], value_codes: Positions, pattern: re.Pattern[str]
) -> tuple[Any, list[str]]:
    """Return a sparse matrix of which rows contain which words, and the word for each column.

    `values` are the column's different texts, and `value_codes` gives each row's position among
    them, or -1 for a missing cell. Of a column of long documents, an even sample is read.
    """
    from scipy.sparse import csr_array

    step = max(sum(map(len, values)) // _MAX_CHARACTERS, 1)
    words_by_value = [
        dict.fromkeys(pattern.findall(value)) if position % step == 0 else {}
        for position, value in enumerate(values)
    ]
    occurrences = [word for value_words in words_by_value for word in value_words]
    word_index, words = pd.factorize(np.array(occurrences, dtype=object))
    value_index = np.repeat(np.arange(len(values)), list(map(len, words_by_value)))
    # One more row, which is empty, stands for the missing cells.
    by_value = csr_array(
        (np.ones(len(word_index)), (value_index, word_index)), shape=(len(values) + 1, len(words))
    )
    return by_value[np.where(value_codes < 0, len(values), value_codes)].tocsc(), words.tolist()


def _decisive_terms(
    has_term: Any, sides: _Sides, words: Sequence[str] | None
) -> Iterator[tuple[int, Proxy]]:
    """Yield each side with the terms that reveal it, either singly or as many rare ones together.

    Args:
        has_term: A sparse matrix of which rows contain which terms.
        sides: The sides to test against.
        words: The word for each term, or None if the terms are whole values.
    """
    by_level = (has_term.T @ sides.has_level).tocsr()
    total = np.asarray(by_level.sum(axis=1)).ravel()
    repeated = np.flatnonzero(total > 1)
    has_term, total = has_term[:, repeated], total[repeated, None]
    on_side = sides.count(by_level[repeated].toarray())

    def as_proxies(side: int, is_chosen: Flags) -> Iterator[tuple[int, Proxy]]:
        """Yield a proxy for each of the three commonest chosen terms, and one for all the rest."""
        commonest_first = np.argsort(-total[is_chosen, 0], kind="stable")
        for terms in np.split(np.flatnonzero(is_chosen)[commonest_first], [1, 2, 3]):
            if len(terms):
                text = words[repeated[terms[0]]] if words else ""
                yield side, Proxy(has_term[:, terms].sum(axis=1) > 0, text)

    decisive = sides.is_decisive(on_side, total, NULL_RATIO)
    for side in np.flatnonzero(decisive.any(axis=0)).tolist():
        yield from as_proxies(side, decisive[:, side])

    # First names and postcodes are too rare to test singly. So each row's side is guessed from
    # the other rows with its term, if they all agree, and the guesses are tested together. Each
    # tier requires more of those other rows.
    off_side = total - on_side
    is_on_side = np.column_stack(sides.masks)
    tiers = [total > other_rows for other_rows in (1, 3, 6)]
    right_guesses, wrong_guesses = [], []
    for in_tier in tiers:
        has_unanimous_term = has_term @ (in_tier & (off_side == 0)) > 0
        right_guesses.append((has_unanimous_term & is_on_side).sum(axis=0))
        # If only one of a term's rows is off the side, the other rows agree and mislead that one.
        has_term_with_exception = has_term @ (in_tier & (off_side == 1)) > 0
        wrong_guesses.append((has_term_with_exception & ~is_on_side).sum(axis=0))
    right, wrong = np.array(right_guesses), np.array(wrong_guesses)
    decisive = sides.is_decisive(right, right + wrong, STRICT_NULL_RATIO)
    for tier, side in np.argwhere(decisive).tolist():
        yield from as_proxies(side, tiers[tier][:, 0] & (off_side[:, side] == 0))


def _decisive_ranges(numbers: NDArray[np.float64], sides: _Sides) -> Iterator[tuple[int, Proxy]]:
    """Yield each side that a range of the numbers reveals, with the widest such range."""
    is_known = ~np.isnan(numbers)
    edges = np.unique(numbers[is_known])
    if len(edges) < 3:
        return
    if len(edges) > _MAX_BINS:
        edges = _fewer_edges(numbers, edges, sides)
    # Each edge is the top of a bin. One more bin takes the missing numbers, and is then dropped.
    bins = np.where(is_known, np.searchsorted(edges, numbers), len(edges))
    by_level = (_one_hot(bins, len(edges) + 1).T @ sides.has_level).toarray()[:-1]
    cumulative = np.vstack([np.zeros(by_level.shape[1]), by_level.cumsum(axis=0)])

    # The two tails of the column are tested first. The ranges between them are far more numerous,
    # so they are a separate test, which is made only if no tail is decisive.
    all_starts, all_stops = np.triu_indices(len(edges) + 1, 1)
    is_tail = (all_starts == 0) | (all_stops == len(edges))
    families = [is_tail, ~is_tail] if len(edges) <= 2 * _MAX_BINS else [is_tail]
    for in_family in families:
        starts, stops = all_starts[in_family], all_stops[in_family]
        counts = cumulative[stops] - cumulative[starts]
        on_side = sides.count(counts)
        decisive = sides.is_decisive(on_side, counts.sum(axis=1, keepdims=True), STRICT_NULL_RATIO)
        for side in np.flatnonzero(decisive.any(axis=0)).tolist():
            widest = np.argmax(on_side[:, side] * decisive[:, side])
            rows = (bins >= starts[widest]) & (bins < stops[widest])
            low, high = show(float(numbers[rows].min())), show(float(numbers[rows].max()))
            yield side, Proxy(rows, low if low == high else f"{low} to {high}")
        if decisive.any():
            return


def _fewer_edges(
    numbers: NDArray[np.float64], sorted_values: NDArray[np.float64], sides: _Sides
) -> NDArray[np.float64]:
    """Return bin edges at even quantiles, and where each side's numbers begin and end.

    The latter are the edges that a range needs in order to copy a side exactly.
    """
    is_known = ~np.isnan(numbers)
    edges = list(np.quantile(numbers[is_known], np.linspace(0, 1, _MAX_BINS + 1), method="lower"))
    for mask in sides.masks:
        of_side = numbers[is_known & mask]
        if len(of_side):
            just_below = max(int(np.searchsorted(sorted_values, of_side.min())) - 1, 0)
            edges += [sorted_values[just_below], of_side.max()]
    return np.unique(edges)


def _words_that_name_a_level(
    texts: pd.Series, value_codes: Positions, row_levels: Positions, levels: Sequence[str]
) -> Iterator[Proxy]:
    """Yield the rows that name their own level, with a word such as "she" or "Hispanic".

    Such a word counts if it mostly names the level of the row that it is in. One row is enough.
    `texts` are the column's different values, and `value_codes` each row's position among them.
    """
    for family in word_families(levels):
        matched = {level: texts.str.extract(f"({pattern})")[0] for level, pattern in family.items()}
        # A text that names two levels, such as "Mr or Ms", reveals nothing.
        names_one_level = sum(words.notna().to_numpy(dtype=int) for words in matched.values()) == 1
        for level, words in matched.items():
            # A missing cell has the code -1, which picks the False at the end.
            names_level = np.append(words.notna().to_numpy() & names_one_level, False)[value_codes]
            has_level = row_levels == level
            revealed = names_level & has_level
            right, wrong = int(revealed.sum()), int((names_level & ~has_level).sum())
            # The words must be right four times as often as wrong, both in counts and in rates.
            right_by_rate = right * (~has_level).sum() >= 4 * wrong * has_level.sum()
            if right and right >= 4 * wrong and right_by_rate:
                for word in pd.unique(words.to_numpy()[value_codes[revealed]]):
                    yield Proxy(revealed & (words == word).to_numpy()[value_codes], word)


def _personal_names(
    header: str, texts: pd.Series, value_codes: Positions, has_word: Any, words: Sequence[str]
) -> Iterator[Proxy]:
    """Yield the rows that seem to hold a person's name or e-mail address.

    Every name counts as a proxy. Most names occur once, so no count can show whether they reveal
    a group.

    Args:
        header: The name of the column.
        texts: The column's different values.
        value_codes: Each row's position in `texts`, or -1 for a missing cell.
        has_word: A sparse matrix of which rows contain which of `words`.
        words: All the words in the column.
    """
    is_filled = value_codes >= 0
    is_short = texts.str.count(" ") < 4
    could_be_name = (is_short & (texts.str.contains("@") | ~texts.str.contains(r"\d"))).to_numpy()
    if _NAME_HEADER.fullmatch(header):
        yield Proxy(is_filled & could_be_name[value_codes])
    if is_filled.sum() < _MIN_ROWS_TO_SEE_NAMES:
        return

    # Whatever its header, a column of short texts that hardly repeat is taken for names.
    is_rare = np.bincount(value_codes[is_filled]) <= 2
    rows = is_filled & (could_be_name & is_rare)[value_codes]
    if rows.sum() > 0.75 * is_filled.sum():
        yield Proxy(rows)
        return

    # In longer texts, a name is a rare word that is capitalised wherever it occurs.
    vocabulary = set(words)
    is_proper = np.array(
        [word.isalpha() and word[0].isupper() and word.lower() not in vocabulary for word in words],
        dtype=bool,
    )
    names = np.flatnonzero(is_proper & (has_word.sum(axis=0) <= 2))
    rows = has_word[:, names].sum(axis=1) > 0
    if rows.sum() > 0.5 * (has_word.sum(axis=1) > 0).sum():
        for name in names[:3]:
            yield Proxy(rows, words[name])
