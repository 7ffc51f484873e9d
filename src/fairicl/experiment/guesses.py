"""Stops a command before its classifier is given text or numbers that were read by a guess."""

import numpy as np
from numpy.typing import NDArray

from fairicl.classifiers.recipe import Recipe
from fairicl.config.schema import Config
from fairicl.data.build import Dataset
from fairicl.data.rows import Rows
from fairicl.data.tables.guesses import Guesses, NumberUse, as_proportions
from fairicl.models.base import LanguageModel
from fairicl.models.baselines import Baseline


def check_run(config: Config, data: Dataset) -> None:
    """Raise `UsageError` if a guessed encoding or decimal mark could change a run's decisions."""
    task = data.task
    columns = [*task.features, task.label]
    if config.takes_rule and (config.fairness.name != "none" or config.candidates):
        # A fairness rule names the attribute, and may name its groups.
        columns += [attribute.column for attribute in task.protected]
    _check_text(config, data.guesses, columns)
    if data.guesses.numbers:
        # A baseline or a retriever learns its scale from these same rows, so any unit will do.
        learns_scale = isinstance(config.model, Baseline) or _sends_cells_as_written(config)
        use = as_proportions if learns_scale else _as_they_are
        _check_numbers(config, data.guesses, data.all_rows, use)


def check_new_rows(recipe: Recipe, rows: Rows, guesses: Guesses) -> None:
    """Raise `UsageError` if a guess could change a saved classifier's decisions on new rows."""
    _check_text(recipe, guesses, list(rows.features.columns))
    _check_numbers(recipe, guesses, rows, _as_they_are)


def _check_text(recipe: Recipe, guesses: Guesses, columns: list[str]) -> None:
    """Raise if text that may be garbled would reach a model or a hosted embedder."""
    # A baseline only compares words with each other, which it can do with garbled ones.
    if not isinstance(recipe.model, Baseline):
        guesses.check_text(columns, "the model")
    elif recipe.shots and recipe.retriever.endpoint:
        guesses.check_text(columns, "the embedder")


def _check_numbers(recipe: Recipe, guesses: Guesses, rows: Rows, use: NumberUse) -> None:
    """Raise if `use` makes something else of a feature under the other decimal mark."""
    if _sends_cells_as_written(recipe) and not recipe.shots:
        return
    for name, guess in guesses.numbers.items():
        if name in rows.features and not guess.evidently_thousands:
            guesses.check_numbers(rows.features[name], use, "can change the classifier's decisions")


def _sends_cells_as_written(recipe: Recipe) -> bool:
    return isinstance(recipe.model, LanguageModel) and recipe.prompt.verbatim


def _as_they_are(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    return numbers
