"""Prices what `until=verdict` is likely to cost, beside its cost at the cap. Nothing is called."""

from collections.abc import Sequence
from dataclasses import replace

from fairicl.data.candidates import Candidates
from fairicl.experiment.quote import Outlook, Quote
from fairicl.experiment.rounds import Rounds
from fairicl.experiment.run import Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.results.forecast import Forecast, forecast
from fairicl.sweep.records import JobRun


def with_outlooks(runs: Sequence[JobRun], runner: PlanRunner) -> Quote | None:
    """Return the runner's quote, with the prices of an unfair and of a fair classifier's runs."""
    quote = runner.quote
    in_rounds = {run: rounds for run in runs if (rounds := run.experiment.rounds)}
    if quote is None or not in_rounds:
        return quote
    outlooks = []
    for unfair in (True, False):
        # The jobs of a sweep mostly differ in what no forecast depends on.
        distinct = {_forecast_key(rounds): rounds for rounds in in_rounds.values()}
        by_key = {key: _forecast(rounds, unfair=unfair) for key, rounds in distinct.items()}
        forecasts = {run: by_key[_forecast_key(rounds)] for run, rounds in in_rounds.items()}
        runner.run(
            [_stopping_as_forecast(run.experiment, forecasts.get(run)).run() for run in runs]
        )
        assert runner.quote
        outlooks.append(Outlook(runner.quote, tuple(forecasts.values())))
    return replace(quote, outlooks=outlooks)


def _forecast_key(rounds: Rounds) -> object:
    """Return a value that is equal for rounds whose forecasts are the same."""
    sequential = rounds.sequential
    checks = tuple(check.model_dump_json() for check in sequential.checks)
    sizes = sequential.available.tobytes(), rounds.candidates.cap, rounds.passes_at_cap
    return sizes, sequential.aims, sequential.gate, checks


def _forecast(rounds: Rounds, *, unfair: bool) -> Forecast:
    return forecast(
        rounds.sequential,
        cap=rounds.candidates.cap,
        labelled=bool(rounds.candidates.rows.has_label.any()),
        unfair=unfair,
        most_passes=rounds.passes_at_cap,
    )


def _stopping_as_forecast(experiment: Experiment, expected: Forecast | None) -> Experiment:
    """Return the experiment with the test rows, and the passes, of a run of the mean length."""
    if expected is None or experiment.rounds is None:
        return experiment
    rows = experiment.context.shared(Candidates.take, experiment.rounds.candidates, expected.strata)
    split = replace(experiment.split, test=rows)
    return replace(experiment, split=split, priced_passes=expected.passes)
