"""Turns free text into a few numbers, so that texts with the same words are near each other."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 64
_MAX_FITTED_TEXTS = 2_000
_TEXTS_PER_BLOCK = 500
# Chinese and Japanese put no space between words, so each of their characters counts as a word.
_WORD = r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+"


class ProseEncoder:
    """Encodes a text as its TF-IDF weights, reduced to the directions in which texts differ most.

    Each vector has length 1. Two texts with no word in common are then as far apart as two
    different categories of a one-hot column.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        """Learn the word weights and the directions from an evenly spaced sample of `texts`."""
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
        from sklearn.pipeline import make_pipeline
        from sklearn.utils.extmath import randomized_svd

        word_counts = HashingVectorizer(
            token_pattern=_WORD, n_features=2**15, alternate_sign=False, norm=None
        )
        self._tfidf = make_pipeline(word_counts, TfidfTransformer(sublinear_tf=True))
        step = math.ceil(len(texts) / _MAX_FITTED_TEXTS)
        sample = self._tfidf.fit_transform(texts[::step])
        _, _, directions = randomized_svd(sample, min(DIMENSIONS, sample.shape[0]), random_state=0)
        self._directions = np.ascontiguousarray(directions.T)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Return a matrix with one unit vector for each text."""
        points = np.zeros((len(texts), self._directions.shape[1]))
        for start in range(0, len(texts), _TEXTS_PER_BLOCK):
            block = slice(start, start + _TEXTS_PER_BLOCK)
            points[block] = self._tfidf.transform(texts[block]) @ self._directions
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12))
