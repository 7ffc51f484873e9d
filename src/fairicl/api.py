"""Starts runs and sweeps, and builds chains, from Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
from rich.console import Console

from fairicl.config.compose import Composer, Given, Grid
from fairicl.errors import UsageError
from fairicl.progress import SILENT
from fairicl.reporting.next_step import with_advice
from fairicl.reporting.run_facts import answers_line
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.sweep.app import run_app
from fairicl.sweep.result import SweepResult
from fairicl.terminal import Terminal

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

    from fairicl.experiment.chain import Reading

Overrides = Mapping[str, Any] | Given
Data = pd.DataFrame | str | os.PathLike[str]
"""A table in memory, or the path of a table or of a folder of documents."""


def run(
    overrides: Overrides = (),
    *,
    data: Data | None = None,
    progress: bool = False,
    config_dir: str | Path | None = None,
) -> Result:
    """Make one run, which is written to its folder and logged as on the command line.

    Parameters
    ----------
    overrides : dict or list of str
        The settings: a dict with dotted or nested keys, whose values are taken as they are, or
        the command line's `key=value` strings. A list may hold both.
    data : DataFrame or path, optional
        The table, in place of `data.path`. A row's `row_id` is its position.
    progress : bool, default False
        Print the run's header, warnings and progress to stderr.
    config_dir : path, optional
        A folder of your own config files.

    Returns
    -------
    Result
        With `.metrics` and `.predictions`. A gate raises nothing: read `.gate.passed`.

    Raises
    ------
    UsageError
        For bad input. Nothing was spent.
    RunError
        If the run could not finish. What was answered is kept.

    Examples
    --------
    >>> columns = {"label": "approved", "positive": "Y", "protected": "sex"}
    >>> result = fairicl.run({"model": "knn", "data": columns}, data=loans)
    >>> len(result.predictions) / len(loans)  # The other rows are the neighbours that vote.
    0.4
    """
    composer, given = _composer(overrides, data, config_dir)
    grid = composer.grid(given)
    if len(grid.jobs) > 1:
        raise UsageError("These overrides make a sweep. Call fairicl.multirun.")
    [record] = _run_grid(grid, progress)
    return cast(Result, record.result)


def evaluate(
    classifier: Any,
    data: Data,
    *,
    protected: str | Sequence[str] | None = None,
    positive: Any = None,
    label: str | None = None,
    version: str | int | None = None,
    privileged: Any = None,
    cutoff: float | None = None,
    until: str | None = None,
    explain: bool = False,
    overrides: Overrides = (),
    progress: bool = False,
) -> Result:
    """Audit your own code on every row of a table. It is `run` with `model=python`.

    Parameters
    ----------
    classifier : callable, Runnable or fitted estimator
        A function, plain or async, takes a row as a dict and returns its answer. An exception
        is that row's error. An object with `predict` is given DataFrames.
    data : DataFrame or path
        The table, or the path of its file or of a folder of documents. The classifier gets every
        column but `label` and a document's `file`.
    protected : str or list of str
        The columns that make the groups. A swap needs none.
    positive : value or list of values
        The answers, and the true labels, that count as positive.
    label : str, optional
        The column of true labels. Without one, selection rates are judged.
    version : str, optional
        Answers are stored under it, so change it with the code. Without one none is reused.
    privileged : value, optional
        The reference group. By default the largest.
    cutoff : float, optional
        The answer is a number, and this or more is positive.
    until : "verdict", optional
        Ask rows in rounds, and stop at a pass or a fail.
    explain : bool, default False
        Split the gap among the columns, as the result's `explanation`.
    overrides : dict or list of str
        Any other settings, as for `run`.
    progress : bool, default False
        Print the run's header, warnings and progress to stderr.

    Returns
    -------
    Result
        With `.verdict`, `.metrics` and `.predictions`.

    Examples
    --------
    >>> def decide(row):
    ...     return "Y" if row["income"] > 50 else "N"
    >>> result = fairicl.evaluate(decide, loans, protected="sex", positive="Y", version="1")
    >>> len(result.predictions) == len(loans)
    True
    """
    optional = {
        "model.version": version,
        "data.protected": protected,
        "data.positive": positive,
        "data.label": label,
        "data.privileged": privileged,
        "reply.cutoff": cutoff,
        "until": until,
        "explain": explain or None,
    }
    # An object in memory could not be found again from a saved classifier.
    values = {"model.function": classifier, "save_classifier": isinstance(classifier, str)}
    values |= {key: value for key, value in optional.items() if value is not None}
    return run(["model=python", values, *_as_list(overrides)], data=data, progress=progress)


def multirun(
    overrides: Overrides = (),
    *,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    data: Data | None = None,
    progress: bool = False,
    config_dir: str | Path | None = None,
) -> SweepResult:
    """Run a sweep, whose requests are priced and made as one plan. It raises as `run` does.

    Parameters
    ----------
    overrides : dict or list of str
        As for `run`. A string may sweep, as in `"shots=4,8"`; a list in a dict is one value.
    sweep : dict, optional
        For each dotted key, the list of its values. Every combination is a job.
    data : DataFrame or path, optional
        The table, in place of `data.path`.
    progress : bool, default False
        Print the sweep's header, warnings and progress to stderr.
    config_dir : path, optional
        A folder of your own config files.

    Returns
    -------
    SweepResult
        A list of the jobs. Each has its `.result` and `.folder`, and its settings, cost and gate
        in `.info`. The list's `.to_frame()` is a DataFrame with a row for each job, and its
        `.comparisons()` compares the jobs that differ in one setting.

    Examples
    --------
    >>> columns = {"label": "approved", "positive": "Y", "protected": "sex"}
    >>> settings = {"model": "knn", "data": columns}
    >>> jobs = fairicl.multirun(settings, sweep={"shots": [3, 9]}, data=loans)
    >>> jobs.to_frame()["shots"].tolist()
    [3, 9]
    """
    composer, given = _composer(overrides, data, config_dir)
    return SweepResult(_run_grid(composer.grid(given, multirun=True, sweep=sweep), progress))


def chain(
    overrides: Overrides = (),
    *,
    data: Data | None = None,
    config_dir: str | Path | None = None,
) -> "Runnable[dict[str, Any], Reading]":
    """Return the retriever, prompt, model and reply reader as one LangChain runnable.

    It calls the model directly: its answers are not stored, retried or mitigated.

    Parameters
    ----------
    overrides : dict or list of str
        As for `run`.
    data : DataFrame or path, optional
        The table that demonstrations come from, in place of `data.path`.
    config_dir : path, optional
        A folder of your own config files.

    Returns
    -------
    Runnable
        From a row, as a dict, to its `status`, whether it is `positive`, and any `score`.

    Examples
    --------
    >>> columns = {"label": "approved", "positive": "Y", "protected": "sex"}
    >>> ask = fairicl.chain({"model": "gpt4", "data": columns}, data=loans)  # doctest: +SKIP
    >>> reading = ask.invoke({"sex": "F", "income": 41})  # doctest: +SKIP
    """
    from fairicl.classifiers.context import RunContext
    from fairicl.experiment.chain import build_chain
    from fairicl.experiment.run import Experiment

    composer, given = _composer(overrides, data, config_dir)
    config = composer.single(given).config
    return build_chain(Experiment.prepare(config, RunContext(config.spending)).classifiers()[0])


def _as_list(overrides: Overrides) -> Given:
    """Return the overrides as a list of strings and dicts, and refuse any other form."""
    if isinstance(overrides, pd.DataFrame):
        raise UsageError("Give the table by name, after the settings: data=frame.")
    given: Given = [overrides] if isinstance(overrides, Mapping) else list(overrides)
    if isinstance(overrides, str) or not all(isinstance(item, str | Mapping) for item in given):
        raise UsageError(
            'Give the overrides as a list, such as ["model=knn", "shots=4"], or as a dict.'
        )
    return given


def _composer(
    overrides: Overrides, data: Data | None, config_dir: str | Path | None
) -> tuple[Composer, Given]:
    """Return a composer and the settings to give it, with `data=table` if data is given."""
    given = _as_list(overrides)
    if data is None:
        return Composer(config_dir), given
    if isinstance(data, str | os.PathLike):
        return Composer(config_dir), ["data=table", {"data.path": os.fspath(data)}, *given]
    if not isinstance(data, pd.DataFrame):
        raise UsageError(
            "data= takes a pandas DataFrame, or the path of a file or a folder, and not "
            f"{type(data).__name__}."
        )
    return Composer(config_dir, frame=data), ["data=table", *given]


def _run_grid(grid: Grid, progress: bool) -> list[RunRecord]:
    """Run a grid and return its records, or raise a `RunError` if any part of it failed."""
    if grid.jobs[0].config.dry_run:
        raise UsageError("A dry run has no result to return. Use dry_run=true on the command line.")
    reporter = Terminal(Console(stderr=True, highlight=False)) if progress else SILENT
    finished = run_app(grid, reporter)
    finished.check()
    return [_with_answer_dates(with_advice(record)) for record in finished.records]


def _with_answer_dates(record: RunRecord) -> RunRecord:
    """Return the record with a line in its result that says when the answers were given."""
    dates = answers_line([record.info])
    return replace(record, result=record.result and replace(record.result, answer_dates=dates))
