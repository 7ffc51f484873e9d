"""A report's charts are also written as figures for a paper, and its tables as LaTeX."""

import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest

from fairicl.checks.section import Plot, PlotPanel, PlotRow
from fairicl.checks.sheets import Cell, latex_text, to_latex
from fairicl.comparison.study import study_of
from fairicl.errors import UsageError
from fairicl.reporting.axes import RatioAxis, labelled_ticks
from fairicl.reporting.figure_drawing import figure_bytes, figure_of
from fairicl.reporting.figure_files import (
    SWEEP_FIGURES,
    page_figures,
    report_figures,
    sweep_figures,
    written_figures,
)
from fairicl.reporting.page_elements import Heading
from fairicl.reporting.page_sections import plot_elements
from fairicl.reporting.paper_comparison import beside_paper
from fairicl.reporting.run_folder import write_sweep
from fairicl.reporting.sweep_page import sweep_page
from tests.reporting.made import FAIR, HOSTILE, hostile, run
from tests.reporting.test_rounds import history

MONEY = "from $1,000 to $2,000"


def plot(*lines, axis="ratio", **more):
    rows = [PlotRow(MONEY, *line, figure=Cell("0.50", "0.40 to 0.60")) for line in lines]
    return Plot([PlotPanel(rows)], axis, **more)


def texts_of(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def with_rounds(record):
    return replace(record, result=record.result.with_stopping(history(stopped="verdict")))


@pytest.fixture(scope="module")
def runs():
    return [run(fairness="none"), run(FAIR), run(fairness="generic", failed=True)]


def test_a_figure_keeps_its_text_as_text_and_its_bytes_from_one_day_to_the_next(monkeypatch):
    content = plot((0.5, 0.4, 0.6), band=(0.8, 1.25), axis_title="Selection ratio")
    files = figure_bytes(content, ["svg", "pdf"])
    shown = {MONEY, "0.50 (0.40 to 0.60)", "Selection ratio", "Range that passes", "95% interval"}
    assert shown <= set(texts_of(files["svg"]))
    assert b"/CIDFontType2" in files["pdf"] and b"/Type3" not in files["pdf"]

    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        before = dict(matplotlib.rcParams)
        assert figure_bytes(content, ["svg", "pdf"]) == files
        assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("axis", "line", "marks"),
    [
        ("ratio", (0.5, 0.4, 0.6), {"None": [0.4, 0.6], "o": [0.5]}),
        ("points", (-0.1, -0.3, 0.02), {"None": [-0.3, 0.02], "o": [-0.1]}),
        ("number", (7, 7, 7), {"None": [7, 7], "o": [7]}),
        ("ratio", (3, 1.5, math.inf), {"None": [1.5, 4], "o": [3], ">": [4]}),
        ("ratio", (0, 0, 0.3), {"None": [0.1, 0.3], "<": [0.1]}),
        ("share", (0.2, math.nan, math.nan), {"o": [0.2]}),
        ("ratio", (math.nan, math.nan, math.nan), {}),
    ],
)
def test_marks_are_at_their_values_and_an_arrow_shows_what_is_beyond_the_axis(axis, line, marks):
    [axes] = figure_of(plot(line, axis=axis)).axes
    drawn = [mark for mark in axes.lines if mark.get_transform() is axes.transData]
    assert {mark.get_marker(): list(mark.get_xdata()) for mark in drawn} == marks
    first, last = axes.get_xlim()
    assert all(first <= x <= last for values in marks.values() for x in values)


def test_a_chart_says_when_a_value_is_drawn_at_the_end_of_its_axis():
    ticks = labelled_ticks(RatioAxis(2.0), "ratio", [0.1, 1.9, None, math.nan])
    assert [label for _, label in ticks] == ["≤0.5", "0.8", "1", "1.25", "2"]


def test_a_dot_in_a_chart_stands_at_its_runs_ratio_and_accuracy(runs):
    axes = figure_of(sweep_figures(runs[:1] * 2)["tradeoff"]).axes[0]
    [dot] = [mark for mark in axes.lines if mark.get_marker() == "o"]

    def value_at(position, axis, read):
        ticks = [read(label.get_text()) for label in axis.get_ticklabels()]
        first, *_, last = axis.get_ticklocs()
        return ticks[0] + (position - first) / (last - first) * (ticks[-1] - ticks[0])

    ratio = math.exp(value_at(dot.get_xdata()[0], axes.xaxis, lambda text: math.log(float(text))))
    accuracy = value_at(dot.get_ydata()[0], axes.yaxis, lambda text: float(text[:-1]) / 100)
    metrics = runs[0].result.metrics
    assert (ratio, accuracy) == pytest.approx((metrics["di_ratio"], metrics["accuracy"]), abs=2e-3)


def test_every_chart_that_compares_a_sweeps_runs_is_a_figure_with_a_reserved_name(runs):
    records = [with_rounds(runs[0]), *runs[1:]]
    figures = sweep_figures(records)
    assert {"verdicts", "rounds", "tradeoff"} <= set(figures)
    assert {name.split("-")[0] for name in figures} <= set(SWEEP_FIGURES)
    comparison = sweep_page(study_of(records), "").split('id="runs"')[0]
    plots = [figure for figure in figures.values() if isinstance(figure, Plot)]
    grids = [figure for figure in figures.values() if not isinstance(figure, Plot)]
    assert comparison.count('<svg aria-hidden="true">') == sum(len(one.rows) for one in plots)
    assert comparison.count("<figure>") == sum(len(grid.charts) for grid in grids)


def test_only_an_audit_stands_under_the_heading_for_predictions_made_elsewhere(runs):
    def headings(*records):
        return [row.heading for row in sweep_figures(records)["verdicts"].rows]

    votes = [run(model="knn", shots=shots, **{"model.id": "neighbour-vote"}) for shots in (2, 8)]
    audit = run(info={"settings": {}, "name": "audit"})
    assert headings(*votes) == ["", ""]
    assert headings(votes[0], audit) == [
        "Classifiers that take no fairness rule",
        "Predictions made elsewhere",
    ]


def test_figures_are_named_by_their_heading():
    elements = [Heading("Mine", anchor="../mine"), *plot_elements(plot((1, 1, 1))) * 2]
    assert list(page_figures([*elements, *plot_elements(plot())])) == ["___mine", "___mine-2"]


def test_a_sweep_replaces_its_own_figures_and_no_others(runs, tmp_path):
    figures = tmp_path / "figures"
    write_sweep([with_rounds(runs[0]), *runs[1:]], tmp_path)
    (figures / "mine.svg").write_text("mine")
    assert figures / "rounds.pdf" in written_figures(figures)
    verdicts = texts_of((figures / "verdicts.svg").read_bytes())
    assert {"no rule", "demographic parity, abstract", "fail", "not finished"} <= set(verdicts)

    write_sweep(runs, tmp_path)
    assert not list(figures.glob("rounds.*"))
    assert set(figures.glob("[!.]*")) == {*written_figures(figures), figures / "mine.svg"}
    assert figures / "mine.svg" not in written_figures(figures)

    (figures / "verdicts.svg").write_text("edited")
    with pytest.raises(UsageError, match=r"verdicts\.svg"):
        write_sweep(runs, tmp_path)
    assert (figures / "verdicts.svg").read_text() == "edited"


def test_users_text_stays_text_and_no_row_is_shown():
    example = dict.fromkeys(("row_id", "row", "twin", "prediction", "twin_prediction"), "Ada Byron")
    record = run(frame=hostile().result.predictions, flip_examples=[example])
    assert "Ada Byron" in repr(record.result.sections(in_full=True))
    assert "Ada Byron" not in repr(report_figures([record]))

    content = sweep_figures([run(model="own", **{"model.id": f"模型 {HOSTILE}"}), run()])[
        "verdicts"
    ]
    svg = figure_bytes(content, ["svg", "pdf"])["svg"]
    assert b"<script" not in svg
    assert "<script>alert(1)</script>" in " ".join(texts_of(svg))


def test_a_control_code_does_not_stop_latex():
    assert latex_text("a\x1b_b") == r"a?\_b"


def test_the_papers_tables_give_a_baseline_no_rule():
    [sheet] = beside_paper([run(model="knn", **{"model.id": "neighbour-vote"})], published=False)
    assert [row[0].text for row in sheet.rows] == ["no rule"]


def test_latex_numbers_the_tables_itself(runs):
    sheets = beside_paper([*runs, run(shots=0), run(rule="detailed")])
    assert len(sheets) >= 4
    for sheet in sheets:
        [(caption, label)] = re.findall(r"\\caption\{(.*)\}\n\\label\{(.*)\}", to_latex(sheet))
        assert label == f"tab:fairicl-{sheet.name}"
        assert caption.startswith("Accuracy, F1 and ")
        assert caption.endswith(f"follows Table {sheet.name[-1]} of Chhikara et al. (2024).")
