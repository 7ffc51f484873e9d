"""The prompts that both sides of a benchmark are given: real ones, about real Adult rows."""

import tempfile
from collections.abc import Sequence

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.recipe import Spending
from fairicl.config.compose import Composer
from fairicl.experiment.run import Experiment
from fairicl.messages import Request

RULES = ["rule=abstract,detailed", "fairness=glob(*)"]


def of_jobs(overrides: Sequence[str]) -> list[list[Request]]:
    """Each job's requests, the no-rule jobs first."""
    jobs = Composer().grid(overrides, multirun=True).jobs
    found = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        RunContext(Spending(store=f"{scratch}/a.db")) as context,
    ):
        for job in sorted(jobs, key=lambda job: job.config.fairness.name != "none"):
            experiment = Experiment.prepare(job.config, context)
            work = experiment.classifiers()[0].query(experiment.split.test).prepare()
            assert work is not None
            found.append(list(work.requests))
    return found


def grid(rows: int, shots: int = 8) -> list[list[Request]]:
    """The 17 distinct prompts of each row."""
    jobs = of_jobs([*RULES, f"shots={shots}", f"split.test_size={max(rows, 4)}"])
    return [list(dict.fromkeys(family)) for family in zip(*jobs, strict=True)][:rows]
