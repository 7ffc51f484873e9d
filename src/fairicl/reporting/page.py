"""The HTML report: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, cast

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairicl.checks.explanation import sentences as explanation_sentences
from fairicl.checks.parity.sentences import flip_findings
from fairicl.comparison import naming
from fairicl.comparison.study import Entry, Study
from fairicl.reporting import (
    alternatives,
    explanation_parts,
    findings,
    formats,
    gate,
    paper,
    paper_comparison,
    round_parts,
    run_parts,
    study_parts,
    swap_parts,
    swap_study,
)
from fairicl.reporting.charts import RatioAxis, ShareAxis
from fairicl.reporting.next_step import advice_for
from fairicl.reporting.outcome_sheets import outcome_sheets
from fairicl.reporting.study_advice import study_advice
from fairicl.results.record import RunRecord
from fairicl.stats.names import BAND, PLACES, RATIO_METRICS
from fairicl.words import clip, counted, dollars, formally, listed, printable

_COLOURS = 8


class Point(NamedTuple):
    entry: Entry
    accuracy: float
    ratio: float
    series: int


@cache
def _environment(formal: bool) -> Environment:
    worded = formally if formal else str

    def finish(value: object) -> object:
        # Escaping follows; control codes have no place in a page either.
        is_text = isinstance(value, str) and not isinstance(value, Markup)
        return printable(worded(cast(str, value))) if is_text else value

    loader = PackageLoader("fairicl.reporting")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=finish,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["worded"] = worded
    environment.globals.update(
        formal=formal,
        style=Markup(loader.get_source(environment, "style.css")[0]),
        BAND=BAND,
        RATIO_METRICS=RATIO_METRICS,
        PLACES=PLACES,
        PUBLISHED=paper.THEIRS,
        RatioAxis=RatioAxis,
        ShareAxis=ShareAxis,
        flip_findings=flip_findings,
        outcome_sheets=outcome_sheets,
        paper_comparison=paper_comparison,
        explanation_parts=explanation_parts,
        explanation_words=explanation_sentences,
        findings=findings,
        gate=gate,
        naming=naming,
        parts=run_parts,
        round_parts=round_parts,
        advice_for=advice_for,
        study_advice=study_advice,
        swap_parts=swap_parts,
        together=study_parts,
        tried=alternatives,
        words=formats,
        clip=clip,
        counted=counted,
        dollars=dollars,
        listed=listed,
    )
    return environment


def render(template: str, *, formal: bool = False, **values: object) -> str:
    """With `formal`, each `Remark` takes its formal wording."""
    return _environment(formal).get_template(template).render(**values)


def run_page(record: RunRecord) -> str:
    return render("run.html", record=record)


def sweep_page(study: Study, command: str) -> str:
    return render("sweep.html", command=command, **sweep_values(study))


def sweep_values(study: Study) -> dict[str, Any]:
    grouped = swap_study.has_groups(study)
    deciding = {entry: run_parts.deciding(entry.record.result) for entry in study.entries}
    series, panels = _panels(study.entries)
    accuracies = [point.accuracy for points in panels.values() for point in points]
    return {
        "study": study,
        "records": study.records,
        "found": findings.finding(study),
        "effects": study_parts.effects_sheet(study),
        "against": study_parts.against_first_sheet(study),
        "seeds": study_parts.seeds_sheet(study),
        "mitigations": study_parts.mitigations_sheet(study),
        "swapped": swap_study.swaps_sheet(study),
        "grouped": grouped,
        "several": len({entry.variant for entry in study.entries}) > 1,
        "ruled": grouped and any(entry.rule for entry in study.entries),
        "deciding": deciding,
        "axis": RatioAxis.around(ratio.value for ratio in deciding.values() if ratio),
        "series": series,
        "panels": panels,
        "height": ShareAxis.around(accuracies) if accuracies else None,
    }


def _panels(entries: Sequence[Entry]) -> tuple[list[str], dict[str, list[Point]]]:
    """Accuracy against each main ratio. Seeds share a colour, and so do variants past eight."""
    scored = [
        (entry, result)
        for entry in entries
        if (result := entry.record.result) and entry.record.finished
        if result.metrics["accuracy"] is not None and result.measured
    ]
    infos = [entry.record.info for entry, _ in scored]
    names = naming.variants(infos, shown_elsewhere=("seed",))
    if len(set(names)) > _COLOURS:
        names = [naming.model_of(info) for info in infos]
    named = list(dict.fromkeys(names))
    if len(named) > _COLOURS:
        named[_COLOURS - 1 :] = ["other models"]
    panels = {
        metric: [
            Point(entry, result.metrics["accuracy"], value, series)
            for (entry, result), name in zip(scored, names, strict=True)
            for series in [named.index(name) if name in named else _COLOURS - 1]
            if (value := result.worst(metric).value) >= 0
        ]
        for metric in run_parts.MAIN
    }
    return named, panels
