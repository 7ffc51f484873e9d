"""The classifier, under scikit-learn's conventions."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.recipe import Spending
from fairicl.config.compose import Composer
from fairicl.config.environment import load_keys
from fairicl.config.schema import Config
from fairicl.data.estimator_input import checked_labels, checked_table, wrong_shape
from fairicl.data.load import from_arrays
from fairicl.data.split import training_split
from fairicl.data.tables import find_value, tidy
from fairicl.errors import RunError, UsageError
from fairicl.experiment.run import Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.experiment.saved import SavedClassifier

_KEYS = ("model", "fairness", "rule", "criterion", "shots", "retriever", "demos", "mitigation")


class FairICLClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies rows with a language model, shown its training rows as demonstrations.

    None leaves a config key at its default. Bad input raises `UsageError`, a `ValueError`.

    Parameters
    ----------
    model : str, default "smollm"
        An option of the config group `model`, such as "gpt" or "knn".
    fairness : str, optional
        The rule that the prompt states, such as "equalized_odds" or "none".
    rule : {"abstract", "detailed"}, optional
        How fully the rule is worded.
    criterion : str, optional
        The definition of fairness that a mitigation fits. By default, the rule's.
    shots : int, optional
        Demonstrations in each prompt.
    retriever : str, optional
        How the nearest training rows are found, such as "features" or "learned".
    demos : str, optional
        Which of them are shown, such as "balanced" or "nearest".
    mitigation : str, optional
        Such as "thresholds". It is fitted on rows set aside from the training rows.
    question : str, optional
        What to predict, worded to follow "Predict": "whether the loan is approved".
    positive : label, optional
        The positive label. By default, the greater.
    privileged : value, optional
        The reference group. By default, the largest.
    protected : str or callable, optional
        The column of `X` that holds each row's group, or a function from `X` to the groups. It
        stands in for `sensitive_features`, which a pipeline or a search would have to route.
    random_state : int, default 0
        The config's `seed`.
    overrides : dict or list of str, optional
        Any other settings, such as `{"budget_usd": 5}`. They win over the parameters above.
    config_dir : path, optional
        A folder of your own config files.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted.
    notes_ : tuple of str
        What was read and fitted.

    Examples
    --------
    >>> X, y = loans[["sex", "income"]], loans["approved"]
    >>> classifier = fairicl.FairICLClassifier("knn", protected="sex").fit(X, y)
    >>> classifier.predict(X.head(3)).shape
    (3,)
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
        protected: str | Callable[[Any], Any] | None = None,
        random_state: int = 0,
        overrides: Mapping[str, Any] | Sequence[str] = (),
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
        self.protected = protected
        self.random_state = random_state
        self.overrides = overrides
        self.config_dir = config_dir

    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        """Keep the rows as a pool, and fit any mitigation on a part set aside from it.

        Parameters
        ----------
        X : DataFrame or array
            The rows. The model sees the protected attribute only if it is a column here.
        y : array
            Each row's label, one of two.
        sensitive_features : array or str, optional
            Each row's group, or the name of a column of `X`. Needed unless `protected` is set.
        """
        X, y = checked_table(X), checked_labels(y)
        if np.ndim(X) != 2:
            raise UsageError("X must be a table, with a row for each case. Reshape your data.")
        config = self._config()
        keys = config.data.model_dump(exclude_defaults=True, exclude={"label", "protected"})
        given = {
            "positive": self.positive,
            "privileged": self.privileged,
            "question": self.question,
        }
        keys |= {key: value for key, value in given.items() if value is not None}
        data = from_arrays(X, y, self._groups(X, sensitive_features), **keys)
        classes = np.unique(np.asarray(y))
        calibrate = config.mitigation.fitted
        split = training_split(data, config.split, config.seed, calibrate=calibrate)
        with RunContext(config.spending) as context:
            experiment = Experiment(config, data, split, context)
            fitted = PlanRunner(context).finish(experiment.fit())
            cautions = experiment.warnings
            context.resumption.finish()
        decision = fitted.mitigations.decision
        self.notes_ = (*data.notes, *fitted.notes, *(decision.describe() if decision else ()))
        for caution in (*cautions, *(decision.warnings if decision else ())):
            warnings.warn(str(caution), stacklevel=2)
        column = tidy(pd.DataFrame({"y": classes})).frame["y"]
        first_is_positive = find_value(column, classes.tolist()[0], "y") == data.task.classes[1]
        self._adopt(
            SavedClassifier.of(fitted),
            classes,
            int(not first_is_positive),
            config.spending,
        )
        named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
        self._expect(list(X.columns) if named else [None] * np.shape(X)[1])
        return self

    def decisions(self, X: Any, sensitive_features: Any = None) -> pd.DataFrame:
        """`prediction`, `score` and `status` for each row, the unanswered ones included.

        Parameters
        ----------
        X : DataFrame or array
            The rows. A DataFrame's columns are found by name.
        sensitive_features : array or str, optional
            As in `fit`. Needed if the decision uses the group, and `X` does not hold it.
        """
        check_is_fitted(self)
        X = checked_table(X)
        derived = callable(self.protected) and self.classifier_.group_routes
        groups = self._groups(X, sensitive_features) if derived else None
        if not isinstance(X, pd.DataFrame) and hasattr(self, "n_features_in_"):
            if np.ndim(X) != 2 or np.shape(X)[1] != self.n_features_in_:
                raise UsageError(wrong_shape(X, self.n_features_in_))
            X = pd.DataFrame(X, columns=getattr(self, "feature_names_in_", None))
        rows = self.classifier_.rows(X, sensitive_features if groups is None else groups)
        return self.classifier_.predict(rows, self.spending_)

    def predict(self, X: Any, sensitive_features: Any = None) -> NDArray[Any]:
        """Each row's label. Raises `RunError` if the model gave a row none: it is never guessed.

        Parameters
        ----------
        X, sensitive_features
            As in `decisions`.
        """
        decided = self.decisions(X, sensitive_features)
        _require(decided["status"] == "ok", "label", "Call decisions() to see each row's status.")
        positive = decided["prediction"] == self.classifier_.description.task.classes[1]
        return np.asarray(self.classes_[np.where(positive, self._positive, 1 - self._positive)])

    def predict_proba(self, X: Any, sensitive_features: Any = None) -> NDArray[np.float64]:
        """The model's scores, in the order of `classes_`. A fitted threshold need not be 0.5.

        Parameters
        ----------
        X, sensitive_features
            As in `decisions`.
        """
        score = self.decisions(X, sensitive_features)["score"]
        _require(score.notna(), "score", "Add prompt.ask_probability=true to `overrides`.")
        pair = np.column_stack([1 - score, score])
        return pair if self._positive else pair[:, ::-1]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """The accuracy.

        Parameters
        ----------
        X, sensitive_features
            As in `decisions`.
        y : array
            The true labels.
        sample_weight : array, optional
            Each row's weight.
        """
        right = self.predict(X, sensitive_features) == np.ravel(y)
        return float(np.average(right, weights=sample_weight))

    def save(self, folder: str | Path) -> None:
        """Write a folder that `load` and `fairicl predict` open. It holds the training rows.

        Parameters
        ----------
        folder : path
            It is made if need be.
        """
        check_is_fitted(self)
        labels = (self.classes_[1 - self._positive], self.classes_[self._positive])
        inputs = getattr(self, "feature_names_in_", [None] * getattr(self, "n_features_in_", 0))
        self.classifier_.of_estimator(np.asarray(labels).tolist(), inputs).save(Path(folder))

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False, **spending: Any) -> Self:
        """A run's classifier, or a saved one.

        Parameters
        ----------
        folder : path
            A run's folder, or one that `save` wrote.
        trust : bool, default False
            Let a classifier that was saved elsewhere import the code that it names, or send a key
            to the address that it names. `FAIRICL_TRUST=1` does the same.
        **spending
            `budget_usd`, `offline`, `batch` or `store`, as in the config.
        """
        load_keys()
        saved = SavedClassifier.load(folder, trust=trust)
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

    def _groups(self, X: Any, given: Any) -> Any:
        if given is not None:
            return given
        return self.protected(X) if callable(self.protected) else self.protected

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
        chosen = {key: value for key in _KEYS if (value := getattr(self, key)) is not None}
        if isinstance(self.shots, str) and self.shots.isdecimal():
            chosen["shots"] = int(self.shots)
        # All of the caller's columns are used, and nothing is downloaded.
        values = {"data": "table", "seed": self.random_state or 0, **chosen}
        others = [self.overrides] if isinstance(self.overrides, Mapping | str) else self.overrides
        config = Composer(self.config_dir).single([values, *others]).config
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
