"""Free text as numbers: TF-IDF, reduced to the directions in which the pool's texts differ most."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

DIRECTIONS = 64
_MOST_FITTED, _BLOCK = 2_000, 500
# Chinese and Japanese put no space between words.
_WORD = r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+"


class ProseEncoder:
    """Texts have unit length, so two with nothing in common are as far apart as two categories."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
        from sklearn.pipeline import make_pipeline
        from sklearn.utils.extmath import randomized_svd

        counts = HashingVectorizer(
            token_pattern=_WORD, n_features=2**15, alternate_sign=False, norm=None
        )
        self._weigh = make_pipeline(counts, TfidfTransformer(sublinear_tf=True))
        sample = self._weigh.fit_transform(texts[:: -(-len(texts) // _MOST_FITTED)])
        count = min(DIRECTIONS, sample.shape[0])
        self._directions = np.ascontiguousarray(randomized_svd(sample, count, random_state=0)[2].T)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float64]:
        points = np.zeros((len(texts), self._directions.shape[1]))
        for start in range(0, len(texts), _BLOCK):
            block = slice(start, start + _BLOCK)
            points[block] = self._weigh.transform(texts[block]) @ self._directions
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12))
