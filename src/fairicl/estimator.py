"""The classifier, under scikit-learn's conventions."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fairicl.config.compose import Composer
from fairicl.config.environment import load_keys
from fairicl.config.schema import Config, Spending
from fairicl.data.load import from_arrays
from fairicl.data.split import training_split
from fairicl.data.tables import find_value, tidy
from fairicl.errors import RunError, UsageError
from fairicl.experiment import Experiment
from fairicl.pipeline.buying import Buyer
from fairicl.pipeline.saved import SavedClassifier
from fairicl.pipeline.workbench import Workbench
from fairicl.words import counted

_KEYS = ("model", "fairness", "rule", "criterion", "shots", "retriever", "demos", "mitigation")


class FairICLClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies rows with a language model, shown its training rows as demonstrations.

    Parameters take the values of the config keys of the same names; None leaves a key's default.
    `overrides` holds any others, such as `["model.id=...", "budget_usd=5"]`.
    """

    def __init__(
        self,
        model: str = "smollm",
        *,
        fairness: str | None = None,
        rule: str | None = None,
        criterion: str | None = None,
        shots: int | None = None,
        retriever: str | None = None,
        demos: str | None = None,
        mitigation: str | None = None,
        question: str | None = None,
        positive: Any = None,
        privileged: Any = None,
        random_state: int = 0,
        overrides: Sequence[str] = (),
        config_dir: str | Path | None = None,
    ) -> None:
        self.model = model
        self.fairness = fairness
        self.rule = rule
        self.criterion = criterion
        self.shots = shots
        self.retriever = retriever
        self.demos = demos
        self.mitigation = mitigation
        self.question = question
        self.positive = positive
        self.privileged = privileged
        self.random_state = random_state
        self.overrides = overrides
        self.config_dir = config_dir

    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        """Keep the rows as a pool, and fit any mitigation on a part set aside from it."""
        config = self._config()
        keys = config.data.model_dump(exclude_defaults=True, exclude={"label", "protected"})
        given = {
            "positive": self.positive,
            "privileged": self.privileged,
            "question": self.question,
        }
        keys |= {key: value for key, value in given.items() if value is not None}
        if absent := int(np.sum(pd.isna(np.asarray(y, dtype=object)))):
            raise UsageError(f"y has no label for {counted(absent)}. Take those out of X and y.")
        data = from_arrays(X, y, sensitive_features, **keys)
        classes = np.unique(np.asarray(y))
        if len(classes) != 2:
            raise UsageError(f"y must hold two labels, but it holds {len(classes)}.")
        calibrate = config.mitigation.name != "none"
        split = training_split(data, config.split, config.seed, calibrate=calibrate)
        with Workbench(config.spending) as bench:
            experiment = Experiment(config, data, split, bench)
            fitted = Buyer(bench).finish(experiment.fit())
            cautions = experiment.warnings
        decision = fitted.classifier.decision
        self.notes_ = (*data.notes, *fitted.notes, *(decision.describe() if decision else ()))
        for caution in (*cautions, *(decision.warnings if decision else ())):
            warnings.warn(caution, stacklevel=2)
        column = tidy(pd.DataFrame({"y": classes})).frame["y"]
        first_is_positive = find_value(column, classes.tolist()[0], "y") == data.task.classes[1]
        self._adopt(
            SavedClassifier.of(fitted.classifier),
            classes,
            int(not first_is_positive),
            config.spending,
        )
        named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
        self._expect(list(X.columns) if named else [None] * np.shape(X)[1])
        return self

    def decisions(self, X: Any, sensitive_features: Any = None) -> pd.DataFrame:
        """`prediction`, `score` and `status` for each row, the unanswered ones included."""
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame) and hasattr(self, "n_features_in_"):
            if np.ndim(X) != 2 or np.shape(X)[1] != self.n_features_in_:
                raise UsageError(f"X must have {self.n_features_in_} columns, as it had in fit.")
            X = pd.DataFrame(X, columns=getattr(self, "feature_names_in_", None))
        return self.classifier_.predict(
            self.classifier_.rows(X, sensitive_features), self.spending_
        )

    def predict(self, X: Any, sensitive_features: Any = None) -> NDArray[Any]:
        """Raises `RunError` if the model gave a row no label: none is ever guessed."""
        decided = self.decisions(X, sensitive_features)
        _require(decided["status"] == "ok", "label", "Call decisions() to see each row's status.")
        positive = decided["prediction"] == self.classifier_.description.task.classes[1]
        return np.asarray(self.classes_[np.where(positive, self._positive, 1 - self._positive)])

    def predict_proba(self, X: Any, sensitive_features: Any = None) -> NDArray[np.float64]:
        """The model's scores, in the order of `classes_`. A fitted threshold need not be 0.5."""
        score = self.decisions(X, sensitive_features)["score"]
        _require(score.notna(), "score", "Add prompt.ask_probability=true to `overrides`.")
        pair = np.column_stack([1 - score, score])
        return pair if self._positive else pair[:, ::-1]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        right = self.predict(X, sensitive_features) == np.ravel(y)
        return float(np.average(right, weights=sample_weight))

    def save(self, folder: str | Path) -> None:
        """Write a folder that `load` and `fairicl predict` open. It holds the training rows."""
        check_is_fitted(self)
        labels = (self.classes_[1 - self._positive], self.classes_[self._positive])
        inputs = getattr(self, "feature_names_in_", [None] * getattr(self, "n_features_in_", 0))
        self.classifier_.of_estimator(np.asarray(labels).tolist(), inputs).save(Path(folder))

    @classmethod
    def load(cls, folder: str | Path, **spending: Any) -> Self:
        """A run's classifier, or a saved one. Takes `budget_usd`, `offline`, `batch`, `store`."""
        load_keys()
        saved = SavedClassifier.load(folder)
        recipe, decision = saved.description.recipe, saved.description.decision
        made = cls(
            recipe.model.name,
            **{
                key: getattr(recipe, key).name for key in ("fairness", "rule", "retriever", "demos")
            },
            shots=recipe.shots,
            mitigation=decision.method if decision else None,
            criterion=decision.criterion if decision else None,
            random_state=recipe.seed,
        )
        labels = saved.description.labels or saved.description.task.classes
        classes = np.unique(labels)
        made._adopt(saved, classes, classes.tolist().index(labels[1]), Spending(**spending))
        if saved.description.inputs:
            made._expect(saved.description.inputs)
        return made

    def _adopt(
        self, saved: SavedClassifier, classes: NDArray[Any], positive: int, spending: Spending
    ) -> None:
        self.classifier_, self.classes_, self.spending_ = saved, classes, spending
        self._positive = positive

    def _expect(self, inputs: Sequence[str | None]) -> None:
        self.n_features_in_ = len(inputs)
        self.__dict__.pop("feature_names_in_", None)
        if None not in inputs:
            self.feature_names_in_ = np.array(inputs, dtype=object)

    def _config(self) -> Config:
        chosen = [f"{key}={value}" for key in _KEYS if (value := getattr(self, key)) is not None]
        # All of the caller's columns are used, and nothing is downloaded.
        line = ["data=table", f"seed={self.random_state or 0}", *chosen, *self.overrides]
        config = Composer(self.config_dir).single(line).config
        if config.dry_run:
            raise UsageError("dry_run=true fits nothing. Set budget_usd to cap the cost.")
        return config

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags


def _require(known: pd.Series, what: str, fix: str) -> None:
    if not known.all():
        raise RunError(
            f"The model gave no {what} for {(~known).sum():,} of {len(known):,} rows. {fix}"
        )
