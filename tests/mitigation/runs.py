"""Runs an experiment from its overrides, with no output folder, report or MLflow."""

from contextlib import contextmanager

from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Composer
from fairicl.experiment.run import Experiment
from fairicl.experiment.runner import PlanRunner


@contextmanager
def _prepared(settings, frame):
    config = Composer(frame=frame).single(settings).config
    with RunContext(config.spending) as context:
        yield Experiment.prepare(config, context), PlanRunner(context)


def evaluate(*settings, frame=None):
    """Return the run's evaluation, or its quote if it is a dry run."""
    with _prepared(settings, frame) as (experiment, runner):
        steps = experiment.run()
        if not experiment.config.dry_run:
            return runner.finish(steps)
        runner.run([steps])
        return runner.quote


def fit(*settings, frame=None):
    """Return the fitted classifier, which has been asked about no test row."""
    with _prepared(settings, frame) as (experiment, runner):
        return runner.finish(experiment.fit())
