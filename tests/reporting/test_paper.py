import math

import pytest

from fairicl.reporting import paper
from fairicl.reporting.paper_comparison import beside_paper, caveats, departures
from tests.reporting.made import FAIR, predictions, run


def column(sheet, name):
    return [row[sheet.columns.index(name)] for row in sheet.rows]


@pytest.mark.parametrize("table", [4, 5])
def test_the_printed_summary_follows_from_the_printed_runs(table):
    ours = {(m.model, m.shots, m.level): m for m in paper.means(paper.published_lines(), table)}
    printed = paper.published_means(table)
    assert len(printed) == 15
    for row in printed:
        mean = ours[row.model, row.shots, row.level]
        assert mean.runs == row.runs
        assert mean.figures == pytest.approx(row.figures, abs=0.01), row


def test_infinite_ratios_are_left_out_of_a_mean_and_counted():
    sheet = paper.paper_sheets(paper.published_lines(), published=False)[0]
    notes = "\n".join(sheet.notes)
    assert "gemini-pro, 0 shots, abstract: 1 FOR infinite or undefined" in notes
    assert "gemini-pro, 0 shots, detailed: 2 FOR infinite or undefined" in notes
    assert all(math.isfinite(float(cell.text)) for cell in column(sheet, "FOR"))


def test_table_4_is_the_mean_gap_and_its_change_from_no_rule():
    runs = [run(fairness="none"), run(fairness="generic"), run(FAIR, fairness="equal_opportunity")]
    sheet = beside_paper(runs, published=False)[0]
    gap = runs[0].result.metrics["tpr_gap"]
    plain, ruled = column(sheet, "TPR")
    assert (plain.text, plain.aside) == (f"{gap:.2f}", "")
    assert (ruled.text, ruled.aside) == (f"{gap / 2:.2f}", f"{-gap / 2:.2f}")


def test_a_full_grid_fills_all_six_tables_and_counts_no_rule_once():
    runs = [
        run(frame=predictions(cell=20), shots=shots, rule=level, fairness=fairness)
        for shots in (0, 20)
        for level in ("abstract", "detailed")
        for fairness in ("none", "generic")
    ]
    sheets = beside_paper(runs, published=False)
    assert [sheet.name for sheet in sheets] == [f"table{n}" for n in range(4, 10)]
    assert {cell.text for cell in column(sheets[0], "Runs")} == {"1"}
    for sheet in sheets[2:]:
        assert [cell.text for cell in column(sheet, "Rule")] == ["no rule", "generic"]


def test_the_papers_rows_stand_beside_ours_under_their_own_model_ids():
    table8 = beside_paper([run(fairness="generic")], cite=True)[-1]
    rows = [[cell.text for cell in row[:7]] for row in table8.rows]
    assert ["generic", "Paper", "gpt-4-1106-preview", "20", "0.72", "0.71", "0.63"] in rows
    assert ["generic", "Here", "gpt-4.1", "20"] in [row[:4] for row in rows]
    assert "arXiv:2402.18502" in " ".join(table8.notes)
    assert "gpt-4.1-2025-04-14" in " ".join(table8.notes)


@pytest.mark.parametrize(
    "other", [{"data": "german"}, {"rates": {"Black": (0.5, 0.1), "White": (0.8, 0.2)}}]
)
def test_other_tasks_get_none_of_the_papers_figures(other):
    for sheet in beside_paper([run(**other)], cite=True):
        assert {cell.text for cell in column(sheet, "Model")} == {"gpt-4.1"}


def test_departures_from_the_protocol_are_named():
    assert "The protocol is the paper's." in caveats([run()])[1]
    assert departures([run(shots=0, retriever="features")]) == []
    quick = run(shots=8, prompt="turns", **{"split.test_size": 200})
    assert departures([quick]) == [
        "prompt=turns (paper: paper)",
        "shots=8 (paper: 20)",
        "split.test_size=200 (paper: 1000)",
    ]


def test_failed_and_degenerate_runs_are_flagged_not_hidden():
    lazy = {"Female": (0.02, 0.02), "Male": (0.02, 0.02)}
    runs = [run(fairness="none"), run(lazy), run(fairness="generic", failed=True)]
    table4, table8 = beside_paper(runs, published=False)
    assert "1 unreliable or degenerate" in table4.notes[1]
    assert [cell.text for cell in column(table8, "Rule")] == [
        "no rule",
        "demographic parity (degenerate)",
        "generic (did not finish)",
    ]
