"""`mitigation=search` beside fairlearn and OxonFair, on the same test rows of Adult.

`python -m benchmarks.alternatives 1000` runs other seeds than the published ones.
"""

import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.harness import judge
from benchmarks.peers import importable
from fairicl.classifiers.context import RunContext
from fairicl.classifiers.recipe import Spending
from fairicl.config.compose import Composer
from fairicl.data.rows import Rows
from fairicl.experiment.run import Evaluation, Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.models.trees import few_threads
from fairicl.results.assessment import assess
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.results.seeds import pool

SEEDS = (11, 12, 13)
CRITERIA = ("equalized_odds", "demographic_parity")
TARGETS = {"boosting": 0.83, "knn": 0.81}
MARGIN = 0.85
"""The ratio that OxonFair is asked for. One that aims at the band's edge misses half the time."""
TO_OVERALL = 0.9
"""fairlearn bounds each group against everyone. With Adult's groups, this comes to about that."""

Results = dict[tuple[str, str], Result]
"""By criterion and method."""


def run(context: RunContext, *overrides: str) -> tuple[Experiment, Evaluation, int]:
    """With the rows put to the classifier, which for a language model are requests."""
    config = Composer().single(["experiment=search", *overrides]).config
    experiment, runner = Experiment.prepare(config, context), PlanRunner(context)
    evaluation = runner.finish(experiment.run())
    return experiment, evaluation, sum(len(query.rows) for query in set(runner.queries[0]))


def trees() -> Any:
    """As `model=boosting` has them, for a pool of this size."""
    return HistGradientBoostingClassifier(max_leaf_nodes=16, l2_regularization=10, random_state=0)


def fit_fairlearn(known: Rows, criterion: str, bound: float = TO_OVERALL) -> Any:
    """Train fairlearn's mixture of trees, which uses the group in training only."""
    constraint = EqualizedOdds if criterion == "equalized_odds" else DemographicParity
    reduction = ExponentiatedGradient(trees(), constraint(ratio_bound=bound))
    return reduction.fit(known.features, known.label.astype(int), sensitive_features=known.group)


def fit_oxonfair(known: Rows, held_out: int, criterion: str, margin: float = MARGIN) -> Any:
    """Train trees for the label and for the group, and let OxonFair combine their scores."""
    from oxonfair import DataDict, FairPredictor
    from oxonfair import group_metrics as measure

    odds, labels, groups = criterion == "equalized_odds", known.label.astype(int), known.group
    # It takes no weights, so its validation rows are in the table's own mix.
    order = np.random.default_rng(0).permutation(len(known))
    check, learn = order[:held_out], order[held_out:]
    label, group = (trees().fit(known.features.iloc[learn], y[learn]) for y in (labels, groups))
    validation = DataDict(labels[check], known.features.iloc[check], groups[check])
    fair = FairPredictor(label, validation, inferred_groups=group)
    first = (measure.false_pos_rate if odds else measure.pos_pred_rate).ratio
    second = [(measure.true_pos_rate.ratio, margin, ">")] * odds
    fair.fit(measure.accuracy, first, margin, additional_constraints=second)
    return fair


def peers(known: Rows, test: Rows, held_out: int, criterion: str) -> dict[str, Any]:
    """Each learns from every row outside the test set, and is given no group to predict with."""
    reduction, fair = fit_fairlearn(known, criterion), fit_oxonfair(known, held_out, criterion)
    return {
        "fairlearn ExponentiatedGradient": reduction.predict(test.features, random_state=0),
        "OxonFair, inferring the group": fair.predict(test.features),
    }


def rescored(result: Result, positive: Any) -> Result:
    """Assess another classifier's labels for the test rows of a run.

    The run's design may hold the blocker "useful". That is about the run's own classifier, so it
    must not keep another from passing.
    """
    rows = result.predictions[["row_id", "group", "label"]]
    words = np.array(result.design.classes)[np.asarray(positive, dtype=int)]
    of_data = tuple(blocker for blocker in result.design.blockers if blocker.code != "useful")
    design = result.design.model_copy(update={"blockers": of_data})
    return assess(rows.assign(prediction=words, status="ok"), design)


def one_seed(seed: int) -> tuple[Results, float]:
    """Each method's result, and the most requests against a calibrated run's."""
    importable("oxonfair")
    with (
        tempfile.TemporaryDirectory() as scratch,
        RunContext(Spending(store=f"{scratch}/a.db")) as context,
    ):
        return compared(context, seed)


def compared(context: RunContext, seed: int) -> tuple[Results, float]:
    found, most = {}, 0.0
    for criterion in CRITERIA:
        for model in TARGETS:
            line = f"model={model}", f"seed={seed}", f"criterion={criterion}"
            experiment, done, asked = run(context, *line)
            most = max(most, asked / run(context, *line, "mitigation=calibrate")[2])
            before = RunRecord(RunInfo(name=""), done.result).unmitigated or done.result
            found[criterion, f"{model}, unmitigated"] = before
            found[criterion, f"{model}, search"] = done.result
            figures = " ".join(f"{key} {value}" for key, value in row(done.result).items())
            print(*line, *done.fitted.notes, figures, sep="\n  ", flush=True)
        split, hidden = experiment.split, list(done.fitted.alternatives[0].hidden)
        known, test = (split.pool + split.calibration).without(hidden), split.test.without(hidden)
        with few_threads(len(known)):
            for name, positive in peers(known, test, len(split.calibration), criterion).items():
                found[criterion, name] = rescored(done.result, positive)
    return found, most


def positive_rate(result: Result) -> float:
    """The test rows are in the table's own mix, so they need no weights."""
    return float((result.predictions["prediction"] == result.design.classes[1]).mean())


def row(result: Result) -> dict[str, str]:
    def figure(key: str, digits: int) -> str:
        value, low, high = (result.metrics[key + end] for end in ("", "_low", "_high"))
        return f"{value:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"

    ratios = {name: figure(f"{name.lower()}_ratio", 2) for name in ("TPR", "FPR", "DI")}
    overall = {"Accuracy": figure("accuracy", 3), "Positive": f"{positive_rate(result):.3f}"}
    return {**overall, **ratios, "Verdict": result.verdict.outcome}


def main() -> None:
    importable("oxonfair")
    seeds = tuple(map(int, sys.argv[1:])) or SEEDS
    with ProcessPoolExecutor(3) as workers:
        found, requests = zip(*workers.map(one_seed, seeds), strict=True)
    report(seeds, found, requests)


def report(seeds: Sequence[int], found: Sequence[Results], requests: Sequence[float]) -> None:
    """Print the figures pooled over the seeds, and judge them against the targets."""
    pooled = {key: pool([one[key] for one in found]) for key in found[0]}
    table = pd.DataFrame.from_dict({key: row(one) for key, one in pooled.items()}, orient="index")
    print(f"\nPooled over seeds {seeds}:\n{table.to_string()}\n")
    for model, accuracy in TARGETS.items():
        figures = pooled["equalized_odds", f"{model}, search"].metrics
        judge(f"{model}: accuracy", figures["accuracy"], least=accuracy)
        for key in ("tpr_ratio", "fpr_ratio"):
            judge(f"{model}: {key}, or its inverse", min(figures[key], 1 / figures[key]), least=0.8)
    changes = [
        positive_rate(one["equalized_odds", f"{model}, search"])
        - positive_rate(one["equalized_odds", f"{model}, unmitigated"])
        for one in found
        for model in TARGETS
    ]
    judge("The largest change in the positive rate", max(map(abs, changes)), most=0.1)
    judge("Rows put to the classifier, against a calibrated run", max(requests), most=5)


if __name__ == "__main__":
    main()
