"""The HTML report: one file, with no script and nothing to fetch."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, cast

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairicl.checks import formats
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.parity.measures import ABBREVIATIONS, MAIN_RATIOS, RATE_NAMES, SHORT_NAMES
from fairicl.checks.section import Plot, PlotPanel, PlotRow
from fairicl.comparison import naming
from fairicl.comparison.study import Entry, Study
from fairicl.notices import Notice, public_text
from fairicl.reporting import (
    alternatives,
    findings,
    gate,
    paper,
    paper_comparison,
    round_parts,
    run_parts,
    study_parts,
)
from fairicl.reporting.charts import RatioAxis, ShareAxis, extent, plot_axis, tick_text
from fairicl.reporting.check_sweeps import check_sheets
from fairicl.reporting.next_step import advice_for
from fairicl.reporting.study_advice import study_advice
from fairicl.reporting.template_cache import template_cache
from fairicl.results.record import RunRecord
from fairicl.stats.names import BAND, RATIO_METRICS
from fairicl.words import clip, counted, dollars, listed, printable

_COLOURS = 8


class Point(NamedTuple):
    entry: Entry
    accuracy: float
    ratio: float
    series: int


@cache
def _environment(formal: bool) -> Environment:
    worded = public_text if formal else str

    def finish(value: object) -> object:
        # Escaping follows; control codes have no place in a page either.
        is_text = isinstance(value, str | Notice) and not isinstance(value, Markup)
        return printable(worded(cast(str | Notice, value))) if is_text else value

    loader = PackageLoader("fairicl.reporting")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=finish,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=template_cache(__file__, formal),
    )
    environment.filters["worded"] = worded
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["defined_number"] = lambda value: not math.isnan(value)
    environment.globals.update(
        formal=formal,
        style=Markup(loader.get_source(environment, "style.css")[0]),
        BAND=BAND,
        RATIO_METRICS=RATIO_METRICS,
        ABBREVIATIONS=ABBREVIATIONS,
        RATE_NAMES=RATE_NAMES,
        SHORT_NAMES=SHORT_NAMES,
        extent=extent,
        plot_axis=plot_axis,
        tick_text=tick_text,
        PUBLISHED=paper.THEIRS,
        RatioAxis=RatioAxis,
        ShareAxis=ShareAxis,
        paper_comparison=paper_comparison,
        findings=findings,
        gate=gate,
        naming=naming,
        parts=run_parts,
        round_parts=round_parts,
        advice_for=advice_for,
        study_advice=study_advice,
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
    """With `formal`, each notice shows its fact alone."""
    return _environment(formal).get_template(template).render(**values)


def run_page(record: RunRecord) -> str:
    return render("run.html", record=record)


def sweep_page(study: Study, command: str) -> str:
    return render("sweep.html", command=command, **sweep_values(study))


def sweep_values(study: Study) -> dict[str, Any]:
    grouped = study.has_groups
    leading = {
        entry: entry.record.result.verdict.leading
        for entry in study.entries
        if entry.record.result and entry.record.finished
    }
    ratios = [estimate for estimate in leading.values() if estimate and estimate.scale == "ratio"]
    series, panels = _panels(study.entries)
    accuracies = [point.accuracy for points in panels.values() for point in points]
    return {
        "study": study,
        "records": study.records,
        "found": findings.summarise(study),
        "effects": study_parts.effects_sheet(study),
        "against": study_parts.against_first_sheet(study),
        "seeds": study_parts.seeds_sheet(study),
        "mitigations": study_parts.mitigations_sheet(study),
        "check_sheets": check_sheets(study),
        "grouped": grouped,
        "several": len({entry.variant for entry in study.entries}) > 1,
        "ruled": grouped and any(entry.rule for entry in study.entries),
        "leading": leading,
        "leading_plot": Plot([PlotPanel([PlotRow.of(r, "") for r in ratios])], "ratio", band=BAND),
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
        if result.metrics["accuracy"] is not None and result.design.has_groups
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
            if (ratios := group_ratios(result.findings))
            if (value := ratios.worst(metric).value) >= 0
        ]
        for metric in MAIN_RATIOS
    }
    return named, panels
