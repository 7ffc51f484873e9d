"""Carries out runs without a command, so that no folder or report is written."""

import json
from pathlib import Path

from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Composer
from fairicl.experiment.run import Evaluation, Experiment
from fairicl.experiment.runner import PlanRunner


def evaluate_config(config) -> Evaluation:
    """Carry out the run that a config describes."""
    with RunContext(config.spending) as context:
        return PlanRunner(context).finish(Experiment.prepare(config, context).run())


def evaluate_overrides(*overrides, frame=None) -> Evaluation:
    """Carry out the run that these overrides describe, on a frame or on the file that they name."""
    return evaluate_config(Composer(frame=frame).single(list(overrides)).config)


def stored_notices(folder) -> dict[str, dict]:
    """Return the notes and warnings in a folder's run.json, by their codes."""
    info = json.loads((Path(folder) / "run.json").read_text(encoding="utf-8"))["info"]
    notices = [*info["notes"], *info["warnings"], *info["answer_warnings"]]
    return {notice["code"]: notice for notice in notices}
