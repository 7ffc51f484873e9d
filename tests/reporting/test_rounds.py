import io
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from fairicl.reporting.page import run_page
from fairicl.reporting.round_log import track
from fairicl.reporting.terminal import run_view
from fairicl.results.forecast import forecast
from fairicl.results.history import Round, RoundEstimate, Stopping
from fairicl.results.stopping import SequentialDesign
from fairicl.stats.design import Design
from fairicl.terminal import Terminal
from tests.reporting.made import HOSTILE, flowed, run

ENDS = [(100, 0.0, None), (200, 0.4, 0.9), (400, 0.5, 0.7)]


def figure(low, high, value=0.6, **more):
    verdict = "fail" if high == 0.7 else "inconclusive"
    measure = {"name": "di", "title": "DI", "scale": "ratio", "least": 0.8, "most": 1.25} | more
    return RoundEstimate(value=value, low=low, high=high, verdict=verdict, **measure)


def history(count=3, stopped=None, cap=5000, **more):
    figures = {rows: figure(low, high, **more) for rows, low, high in ENDS[:count]}
    rounds = [Round(rows=n, verdict=one.verdict, figures=(one,)) for n, one in figures.items()]
    return Stopping(rounds=rounds, cap=cap, available=9000, stopped=stopped)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (figure(0.9, 1.1, 1.0), "........|.==o==.|........"),
        (figure(0.0, None, 0.0), "<=======|=======|========"),
        (figure(None, None, None), "........|.......|........"),
        (
            figure(0.0, 0.1, 0.025, scale="share", least=None, most=0.05),
            "===o==|======............",
        ),
    ],
)
def test_an_interval_is_drawn_against_its_band(shown, expected):
    assert track(shown).plain == expected


@pytest.mark.parametrize(("jobs", "lines"), [(1, 4), (2, 9), (30, 5)])
def test_a_log_gets_each_round_once_and_is_not_flooded(jobs, lines):
    console = Console(file=io.StringIO(), width=80)
    terminal = Terminal(console)
    for count in (1, 2, 3, 3):
        terminal.round({f"job {n}": history(count) for n in range(jobs)}, 0.25 * count)
    log = console.file.getvalue().splitlines()
    assert len(log) == lines
    assert max(map(len, log)) <= 80
    assert " ".join(log[-1].split()[1:]).startswith(
        "400 ===o===.|.......|........ DI 0.60 (0.50 to 0.70) $0.75"
    )


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({"stopped": "verdict"}, "a verdict, after 400 people (of 5,000 allowed) in 3 rounds"),
        ({"stopped": "rows", "cap": 400}, "the cap on rows, after 400 people in 3 rounds"),
        ({"stopped": "rows"}, "the end of the rows that could help"),
        ({"stopped": "unusable"}, "answers that could settle nothing"),
    ],
)
def test_the_summary_and_the_page_say_where_and_why_it_stopped(chosen, words):
    record = run()
    stopping = history(pair=HOSTILE, **chosen)
    record = replace(record, result=replace(record.result, stopping=stopping))
    page = run_page(record)
    for said in (flowed(run_view(record)), page):
        assert f"Stopped at {words}" in said
        assert "allow for a test after every round" in said
    assert "<script>" not in page
    # The first interval has no ends, so it spans the whole plot.
    assert 'x1="5.0%" x2="5.0%" y1="100.0%" y2="0.0%"' in page
    assert "At 400 rows: DI 0.60 (0.50 to 0.70), fail." in page


@pytest.mark.parametrize(("unfair", "least", "most"), [(True, 250, 400), (False, 1000, 1450)])
def test_the_forecast_for_two_equal_groups_is_near_the_benchmark(unfair, least, most):
    population = dict.fromkeys("fm", (50_000, 50_000))
    named = {"classes": ("no", "yes"), "groups": ("f", "m"), "reference": "m"}
    design = Design(**named, criterion="demographic_parity", population=population)
    sequential = SequentialDesign(design, np.full((2, 2), 25_000))
    expected = forecast(sequential, cap=5000, labelled=True, unfair=unfair)
    assert least < len(expected.strata) < most
    assert expected.settled > 0.95
