"""Defines `FairICLClassifier`, which offers the classifier as a scikit-learn estimator."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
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

_CONFIG_PARAMETERS = (
    "model", "fairness", "rule", "criterion", "shots", "retriever", "demos", "mitigation"
)  # fmt: skip
"""The estimator's parameters that set the config key of the same name."""


class _Overrides(Enum):
    """Marks the `overrides` of a loaded estimator, which a saved classifier does not record.

    The mark is a parameter's value, and not an attribute, so that scikit-learn's `clone` keeps it.
    """

    NOT_SAVED = "not saved"


class FairICLClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies rows with a language model, which is shown training rows as demonstrations.

    A parameter that is None leaves its config key at the default. Bad input raises `UsageError`,
    which is a `ValueError`.

    Parameters
    ----------
    model : str, default "smollm"
        An option of the config group `model`, such as "gpt" or "knn".
    fairness : str, optional
        The rule that the prompt states, such as "equalized_odds" or "none".
    rule : {"abstract", "detailed"}, optional
        How fully the rule is worded.
    criterion : str, optional
        The definition of fairness that a mitigation fits. By default, it is the rule's.
    shots : int, optional
        The number of demonstrations in each prompt.
    retriever : str, optional
        How the nearest training rows are found, such as "features" or "learned".
    demos : str, optional
        Which training rows may be demonstrations, such as "balanced" or "nearest".
    mitigation : str, optional
        How the decisions are made fairer, such as "search" or "thresholds". The mitigation is
        fitted on rows that are set aside from the training rows.
    question : str, optional
        What to predict, worded to follow "Predict": "whether the loan is approved".
    positive : label, optional
        The positive label. By default, it is the greater of the two.
    privileged : value, optional
        The reference group. By default, it is the largest group.
    protected : str or callable, optional
        The column of `X` that holds each row's group, or a function from `X` to the groups. It
        replaces the argument `sensitive_features`, which a pipeline or a grid search would have to
        pass along.
    random_state : int, default 0
        The config's `seed`.
    overrides : dict or list of str, optional
        Any other settings, such as `{"budget_usd": 5}`. They override the parameters above.
    config_dir : path, optional
        A folder of your own config files.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted.
    notes_ : tuple of str
        Sentences that say how the rows were read and what was fitted.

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
        overrides: Mapping[str, Any] | Sequence[str] | _Overrides = (),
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
        settings = config.data.model_dump(exclude_defaults=True, exclude={"label", "protected"})
        settings |= self._parameters_given(("positive", "privileged", "question"))
        data = from_arrays(X, y, self._groups(X, sensitive_features), **settings)
        split = training_split(data, config.split, config.seed, calibrate=config.mitigation.fitted)
        with RunContext(config.spending) as context:
            experiment = Experiment(config, data, split, context)
            fitted = PlanRunner(context).finish(experiment.fit())
            cautions = experiment.warnings
            context.resumption.finish()
        decision = fitted.mitigations.decision
        notes = (*data.notes, *fitted.notes, *(decision.describe() if decision else ()))
        self.notes_ = tuple(map(str, notes))
        for caution in (*cautions, *(decision.warnings if decision else ())):
            warnings.warn(str(caution), stacklevel=2)

        # The task holds each label as tidied text, so the first class is tidied in the same way.
        classes = np.unique(np.asarray(y))
        column = tidy(pd.DataFrame({"y": classes})).frame["y"]
        first_is_positive = find_value(column, classes.tolist()[0], "y") == data.task.classes[1]
        positive_index = 0 if first_is_positive else 1
        self._set_fitted(SavedClassifier.of(fitted), classes, positive_index, config.spending)
        named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
        self._set_inputs(list(X.columns) if named else [None] * np.shape(X)[1])
        return self

    def decisions(self, X: Any, sensitive_features: Any = None) -> pd.DataFrame:
        """Return a `prediction`, `score` and `status` for each row, even if it got no answer.

        Parameters
        ----------
        X : DataFrame or array
            The rows. A DataFrame's columns are found by name.
        sensitive_features : array or str, optional
            As in `fit`. Needed if the decision uses the group, and `X` does not hold it.
        """
        check_is_fitted(self)
        X = checked_table(X)
        if callable(self.protected) and self.classifier_.group_routes:
            sensitive_features = self._groups(X, sensitive_features)
        if not isinstance(X, pd.DataFrame) and hasattr(self, "n_features_in_"):
            if np.ndim(X) != 2 or np.shape(X)[1] != self.n_features_in_:
                raise UsageError(wrong_shape(X, self.n_features_in_))
            X = pd.DataFrame(X, columns=getattr(self, "feature_names_in_", None))
        rows = self.classifier_.rows(X, sensitive_features)
        return self.classifier_.predict(rows, self.spending_)

    def predict(self, X: Any, sensitive_features: Any = None) -> NDArray[Any]:
        """Return each row's label. If the model gave a row none, raise `RunError` and do not guess.

        Parameters
        ----------
        X, sensitive_features
            As in `decisions`.
        """
        decided = self.decisions(X, sensitive_features)
        _require_every_row(
            decided["status"] == "ok", "label", "Call decisions() to see each row's status."
        )
        positive = decided["prediction"] == self.classifier_.description.task.classes[1]
        return np.asarray(self.classes_[np.where(positive, self._positive, 1 - self._positive)])

    def predict_proba(self, X: Any, sensitive_features: Any = None) -> NDArray[np.float64]:
        """Return the model's score for each label, with columns in the order of `classes_`.

        A mitigation's threshold need not be 0.5, so `predict` can differ from the higher score.

        Parameters
        ----------
        X, sensitive_features
            As in `decisions`.
        """
        score = self.decisions(X, sensitive_features)["score"]
        _require_every_row(
            score.notna(), "score", "Add prompt.ask_probability=true to `overrides`."
        )
        pair = np.column_stack([1 - score, score])
        return pair if self._positive else pair[:, ::-1]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """Return the share of rows that are labelled correctly.

        Parameters
        ----------
        X, sensitive_features
            As in `decisions`.
        y : array
            The true labels.
        sample_weight : array, optional
            Each row's weight.
        """
        correct = self.predict(X, sensitive_features) == np.ravel(y)
        return float(np.average(correct, weights=sample_weight))

    def save(self, folder: str | Path) -> None:
        """Write a folder that `load` and `fairicl predict` open. It holds the training rows.

        Parameters
        ----------
        folder : path
            The folder to write to. It is created if it does not exist.
        """
        check_is_fitted(self)
        labels = (self.classes_[1 - self._positive], self.classes_[self._positive])
        inputs = getattr(self, "feature_names_in_", [None] * getattr(self, "n_features_in_", 0))
        self.classifier_.of_estimator(np.asarray(labels).tolist(), inputs).save(Path(folder))

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False, **spending: Any) -> Self:
        """Return a fitted estimator for the classifier that a run or `save` wrote.

        It predicts with all its saved settings. To fit it again, first set its `overrides`.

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
        masking = "redact" if saved.description.redacted else None
        estimator = cls(
            recipe.model.name,
            fairness=recipe.fairness.name,
            rule=recipe.rule.name,
            retriever=recipe.retriever.name,
            demos=recipe.demos.name,
            shots=recipe.shots,
            mitigation=decision.method if decision else masking,
            criterion=decision.criterion if decision else None,
            random_state=recipe.seed,
            overrides=_Overrides.NOT_SAVED,
        )
        labels = saved.description.labels or saved.description.task.classes
        classes = np.unique(labels)
        positive_index = classes.tolist().index(labels[1])
        estimator._set_fitted(saved, classes, positive_index, Spending(**spending))
        if saved.description.inputs:
            estimator._set_inputs(saved.description.inputs)
        return estimator

    def _groups(self, X: Any, sensitive_features: Any) -> Any:
        """Return the groups, or the name of their column, from the argument or `protected`."""
        if sensitive_features is not None:
            return sensitive_features
        return self.protected(X) if callable(self.protected) else self.protected

    def _set_fitted(
        self, saved: SavedClassifier, classes: NDArray[Any], positive_index: int, spending: Spending
    ) -> None:
        """Set the fitted attributes. `classes[positive_index]` is the positive label."""
        self.classifier_, self.classes_, self.spending_ = saved, classes, spending
        self._positive = positive_index

    def _set_inputs(self, names: Sequence[str | None]) -> None:
        """Record how many columns `X` has, and their names if they all have one."""
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if None not in names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _parameters_given(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the value of each named parameter that is not None."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _config(self) -> Config:
        """Compose the config from the estimator's parameters, and then from `overrides`."""
        if self.overrides is _Overrides.NOT_SAVED:
            raise UsageError(
                "This estimator was loaded from a folder, which does not record its overrides. "
                "Fitting it without them could send rows to another address, or show the model "
                "columns that were left out. State them first with set_params(overrides=[...]), "
                "or with an empty list if it had none."
            )
        # With data=table, all of the caller's columns are used, and nothing is downloaded.
        # The label is named only so that a search knows that there will be true labels.
        values = {"data": "table", "data.label": "y", "seed": self.random_state or 0}
        values |= self._parameters_given(_CONFIG_PARAMETERS)
        if isinstance(self.shots, str) and self.shots.isdecimal():
            values["shots"] = int(self.shots)
        is_single = isinstance(self.overrides, Mapping | str)
        overrides: Sequence[Any] = [self.overrides] if is_single else list(self.overrides)
        config = Composer(self.config_dir).single([values, *overrides]).config
        if config.dry_run:
            raise UsageError("dry_run=true fits nothing. Set budget_usd to cap the cost.")
        return config

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that `X` may hold text and missing values, and that `y` is binary."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags


def _require_every_row(has_value: pd.Series, noun: str, fix: str) -> None:
    """Raise `RunError`, ending with the fix, if any row lacks the label or score that is named."""
    if missing := int((~has_value).sum()):
        raise RunError(
            f"The model gave no {noun} for {missing:,} of {len(has_value):,} rows. {fix}"
        )
