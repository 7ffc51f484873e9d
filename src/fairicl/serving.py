"""MLflow opens a logged classifier through this module, whose name every logged model holds."""

from typing import Any

import pandas as pd

from fairicl.config.environment import load_keys
from fairicl.experiment.saved import SavedClassifier


class Served:
    def __init__(self, classifier: SavedClassifier) -> None:
        self.classifier = classifier

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        decided = self.classifier.predict(self.classifier.rows(model_input))
        # JSON has no NaN.
        return decided.astype(object).where(decided.notna(), None)


def _load_pyfunc(path: str) -> Served:
    load_keys()
    return Served(SavedClassifier.load(path))
