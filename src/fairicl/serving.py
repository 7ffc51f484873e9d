"""Lets MLflow load and serve a logged classifier.

Every logged model names this module as its loader, so the module must not move.
"""

from typing import Any

import pandas as pd

from fairicl.config.environment import load_keys
from fairicl.experiment.saved import SavedClassifier


class ServedClassifier:
    """Gives a saved classifier the `predict` method that MLflow's pyfunc interface calls."""

    def __init__(self, classifier: SavedClassifier) -> None:
        self.classifier = classifier

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return a `prediction`, `score` and `status` for each row. `params` is not used."""
        decided = self.classifier.predict(self.classifier.rows(model_input))
        # A served reply is JSON, which has no NaN.
        return decided.astype(object).where(decided.notna(), None)


def _load_pyfunc(path: str) -> ServedClassifier:
    """Open the classifier in a logged model's folder. MLflow calls this function by its name."""
    load_keys()
    return ServedClassifier(SavedClassifier.load(path))
