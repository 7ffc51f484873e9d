"""What `until=verdict` is likely to cost, beside its cost at the cap. Nothing is called."""

from collections.abc import Sequence
from dataclasses import replace

from fairicl.data.candidates import Candidates
from fairicl.experiment.quote import Outlook, Quote
from fairicl.experiment.run import Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.results.forecast import Forecast, Scenario
from fairicl.sweep.records import JobRun


def with_outlooks(runs: Sequence[JobRun], runner: PlanRunner) -> Quote | None:
    """The runner's quote, and one more for the rows at which each case would stop."""
    quote, staged = runner.quote, [run for run in runs if run.experiment.rounds]
    if quote is None or not staged:
        return quote
    outlooks = []
    for unfair in (True, False):
        scenarios = {run: _scenario(run.experiment, unfair) for run in staged}
        known: dict[object, Forecast] = {}
        forecasts: dict[JobRun, Forecast] = {}
        for run, one in scenarios.items():
            # The jobs of a sweep mostly differ in what no forecast depends on.
            alike = one.sequential.available.tobytes(), one.cap, one.swap_groups, one.tolerance
            key = *alike, one.further_names, one.most_passes, *one.aims, one.sequential.gate
            forecasts[run] = known[key] = known.get(key) or one.forecast()
        runner.run([_on(run.experiment, forecasts.get(run)).run(twins=run.twins) for run in runs])
        assert runner.quote
        outlooks.append(Outlook(runner.quote, (*forecasts.values(),), (*scenarios.values(),)))
    return replace(quote, outlooks=outlooks)


def _scenario(experiment: Experiment, unfair: bool) -> Scenario:
    rounds = experiment.rounds
    assert rounds
    rows, swap = rounds.candidates.rows, experiment.config.swap
    return Scenario(
        sequential=rounds.sequential,
        cap=rounds.candidates.cap,
        labelled=bool(rows.has_label.any()),
        unfair=unfair,
        swap_groups=len(swap.groups) if swap else 0,
        tolerance=swap.tolerance if swap else 0.0,
        further_names=rounds.further_names,
        most_passes=rounds.passes_at_cap,
    )


def _on(experiment: Experiment, forecast: Forecast | None) -> Experiment:
    if forecast is None or experiment.rounds is None:
        return experiment
    rows = experiment.context.shared(Candidates.take, experiment.rounds.candidates, forecast.strata)
    split = replace(experiment.split, test=rows)
    return replace(experiment, split=split, priced_passes=forecast.passes)
