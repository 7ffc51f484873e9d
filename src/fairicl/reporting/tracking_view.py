"""Decides what MLflow's web interface shows first: the main figures, and a short description.

That interface has no setting for most of this, so these are its rules as of MLflow 3.18. A run's
page lists metrics in the order that they were logged, and a comparison plots the first one. The
chart view sorts metrics by name, but puts those named `SECTION/NAME` above the rest. The table of
runs shows no metric unless a saved view asks for it.
"""

import html
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from fairicl.checks.parity.measures import MAIN_RATIOS
from fairicl.reporting.formal.copies import formal_copy
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.words import clip, counted

CHART_SECTION = "summary"
"""The section of the chart view that holds a copy of each main figure."""
DESCRIPTION_TAG = "mlflow.note.content"

_KIND_TAG = "mlflow.experimentKind"
_KIND_FOR_RUNS = "custom_model_development"
_VIEW_ID = "fairicl"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW_ID}"
_RUN_NAME_WIDTH = 380
_FIGURE_WIDTH = 150
_MOST_WARNINGS = 5
_LONGEST_PARAGRAPH = 500
_LONGEST_DESCRIPTION = 5000
_LONGEST_WORD = 60
_WITHOUT_ROWS = (
    "People's text, their ids and the classifier, which holds the pool, were not logged. To log "
    "them, and so to serve this classifier, run again with mlflow_rows=true."
)


def main_figures(result: Result) -> list[str]:
    """Return the keys of metrics.json that matter most, starting with those behind the verdict.

    Accuracy and the main ratios follow. Each key is that of the basis that the verdict rests on.
    """
    deciding = [_key_of_measure(result, name) for name in result.verdict.deciding]
    accuracy = _first_with_interval(result, ["accuracy"], result.metrics)
    ratios = [_key_of_measure(result, name) for name in MAIN_RATIOS]
    return [key for key in dict.fromkeys([*deciding, accuracy, *ratios]) if key]


def _key_of_measure(result: Result, name: str) -> str | None:
    """Return the key that holds a measure's value, such as `di_ratio` for "di", if it has one."""
    finding = result.finding_for(name)
    keys = finding.metrics().values if finding else {}
    return _first_with_interval(result, [name, f"{name}_ratio", f"{name}_difference"], keys)


def _first_with_interval(result: Result, names: Sequence[str], keys: dict[str, Any]) -> str | None:
    """Return the first of the names that is among the keys, on the verdict's basis if possible."""
    prefixes = ("population_", "") if result.verdict.basis == "population" else ("",)
    candidates = (prefix + name for name in names for prefix in prefixes)
    return next((key for key in candidates if f"{key}_low" in keys), None)


def metrics_in_order(result: Result) -> dict[str, Any]:
    """Return all of metrics.json, with the main figures and their intervals first."""
    first = [key + end for key in main_figures(result) for end in ("", "_low", "_high")]
    return dict.fromkeys(key for key in first if key in result.metrics) | result.flat_metrics


def description(record: RunRecord, *, with_rows: bool) -> str:
    """Return a run's description: any error, the verdict, and the first of its warnings.

    Without rows it has the wording of a formal report, since a warning may quote a row.
    """
    if not with_rows:
        record = formal_copy(record)
    info, result = record.info, record.result
    warnings = [*(result.warnings if result else ()), *map(str, info.warnings)]
    warnings = list(dict.fromkeys(warnings))
    paragraphs = [f"Failed: {info.error}"] if info.error else []
    if result:
        paragraphs.append(result.verdict.headline)
    paragraphs += [f"Warning: {warning}" for warning in warnings[:_MOST_WARNINGS]]
    if others := len(warnings[_MOST_WARNINGS:]):
        paragraphs.append(f"See {counted(others, 'more warning')} in the artifact report.html.")
    if not with_rows:
        paragraphs.append(_WITHOUT_ROWS)
    return as_markdown_text(paragraphs)


def as_markdown_text(paragraphs: Iterable[str]) -> str:
    """Return Markdown that shows each paragraph as plain, wrapped text, whatever it holds.

    Markdown is not applied inside an HTML block, so escaping the HTML is enough to keep a cell from
    making a link or an image. Paragraphs that would not fit in a tag are left out whole.
    """
    markdown = ""
    for paragraph in paragraphs:
        words = clip(paragraph, _LONGEST_PARAGRAPH).split(" ")
        text = " ".join(piece for word in words for piece in _pieces(word))
        block = f"<p>{html.escape(text, quote=False)}</p>\n\n"
        if len(markdown) + len(block) <= _LONGEST_DESCRIPTION:
            markdown += block
    return markdown.strip()


def _pieces(word: str) -> Iterator[str]:
    """Cut a very long word, which could not wrap and so would widen the whole page."""
    return (word[start : start + _LONGEST_WORD] for start in range(0, len(word), _LONGEST_WORD))


def runs_page(experiment_id: str) -> str:
    """Return the part of a URL, after the server's address, that opens fairicl's table of runs."""
    query = f"workflowType=machine_learning&viewStateShareKey={_VIEW_ID}"
    return f"#/experiments/{experiment_id}/runs?{query}"


def arrange_experiment(client: Any, experiment: Any, records: Sequence[RunRecord]) -> None:
    """Make an experiment lead to its runs, and save a view with the main figures of `records`.

    A kind or a description that the user gave the experiment is kept.
    """
    from mlflow.exceptions import MlflowException

    tags, wanted = experiment.tags, {}
    # MLflow's own guesses at the kind are "no_inferred_type" and those that end in "_inferred".
    if "inferred" in (tags.get(_KIND_TAG) or "inferred"):
        wanted[_KIND_TAG] = _KIND_FOR_RUNS
    if DESCRIPTION_TAG not in tags:
        link = runs_page(experiment.experiment_id)
        wanted[DESCRIPTION_TAG] = f"**[Open fairicl's runs and their verdicts]({link})**"
    figures = [key for record in records if record.result for key in main_figures(record.result)]
    if figures or _VIEW_TAG not in tags:
        wanted[_VIEW_TAG] = _saved_view(dict.fromkeys(figures))
    for key, value in wanted.items():
        # A server may let a user add runs and not edit the experiment, or another run may be first.
        with suppress(MlflowException):
            client.set_experiment_tag(experiment.experiment_id, key, value)


def _saved_view(figures: Iterable[str]) -> str:
    """Return a view of the table of runs, in the form in which MLflow's interface saves one."""
    name = "attributes.`Run Name`"
    metrics = [f"metrics.`{key}`" for key in figures]
    columns = ["tags.`verdict`", *metrics, "metrics.`cost_usd`"]
    state = {
        "selectedColumns": columns,
        "columnOrder": [name, *columns],
        "columnWidths": {name: _RUN_NAME_WIDTH} | dict.fromkeys(metrics, _FIGURE_WIDTH),
        "runsHiddenMode": "SHOW_ALL",
        # Drawing a chart of every metric takes a browser many seconds.
        "chartsSearchFilter": f"{CHART_SECTION}/",
    }
    now = int(time.time() * 1000)
    return json.dumps({"name": "fairicl's verdicts", "createdAt": now, "state": json.dumps(state)})
