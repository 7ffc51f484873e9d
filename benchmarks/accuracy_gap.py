"""Why the peers are more accurate than `mitigation=search`, for equalized odds on Adult.

Each line takes one possible advantage away from a peer. The seeds are development seeds, so that
nothing here is learned from the published test rows. `python -m benchmarks.accuracy_gap 1000` runs
other seeds.
"""

import sys
import tempfile
from typing import Any

import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.alternatives import fit_fairlearn, fit_oxonfair, run, trees
from benchmarks.peers import importable
from fairicl.classifiers.context import RunContext
from fairicl.classifiers.recipe import Spending
from fairicl.data.rows import Rows

SEEDS = (1000, 1001, 1002, 1003)
CRITERION = "equalized_odds"
PLAIN = "plain trees"


def one_seed(context: RunContext, seed: int) -> pd.DataFrame:
    """Return each method's decisions, indexed by whether the row is a woman's and is positive."""
    experiment, done, _ = run(context, "model=boosting", f"seed={seed}")
    split, [search] = experiment.split, done.fitted.alternatives
    held_out, hidden = len(split.calibration), list(search.hidden)
    known, test = (split.pool + split.calibration).without(hidden), split.test.without(hidden)
    dropped, is_woman = list(search.chosen.dropped), test.group == "Female"
    narrow = known.without(dropped)

    def decide(model: Any, rows: Rows, **options: Any) -> Any:
        """Return a model's labels for the test rows, in the columns that it learned from."""
        return model.predict(test.features[list(rows.features)], **options)

    def plain(rows: Rows) -> Any:
        return decide(trees().fit(rows.features, rows.label), rows)

    for name, rows in {"the peers' columns": known, "the search's columns": narrow}.items():
        model = trees().fit(rows.features, rows.group == "Female")
        guess = model.predict_proba(test.features[list(rows.features)])[:, 1]
        print(f"Seed {seed}: AUC for gender from {name}: {roc_auc_score(is_woman, guess):.2f}")

    strict = fit_fairlearn(known, CRITERION, bound=0.99)
    votes = sum(
        weight * decide(strict.predictors_[index], known)
        for index, weight in strict.weights_.items()
    )
    decisions = {
        PLAIN: plain(known),
        "search": done.result.predictions["prediction"].to_numpy() == done.result.design.classes[1],
        "fairlearn": decide(fit_fairlearn(known, CRITERION), known, random_state=0),
        "fairlearn, stricter": decide(strict, known, random_state=0),
        "fairlearn, stricter, by majority and with no draw": votes > 0.5,
        "fairlearn, the search's columns": decide(
            fit_fairlearn(narrow, CRITERION), narrow, random_state=0
        ),
        "OxonFair": decide(fit_oxonfair(known, held_out, CRITERION), known),
        "OxonFair, stricter": decide(fit_oxonfair(known, held_out, CRITERION, 0.95), known),
        "OxonFair, the search's columns": decide(fit_oxonfair(narrow, held_out, CRITERION), narrow),
        "plain trees, the search's columns": plain(narrow),
        "plain trees, the search's columns, the pool alone": plain(
            split.pool.without([*hidden, *dropped])
        ),
        "plain trees, without marital status": plain(known.without(["marital status"])),
    }
    index = pd.MultiIndex.from_arrays([is_woman, test.label.astype(bool)], names=["woman", "label"])
    return pd.DataFrame(decisions, index=index).astype(bool)


def report(decisions: pd.DataFrame) -> None:
    """Print each method's figures, and whose decisions the peers change."""
    is_woman, label = (decisions.index.get_level_values(level).to_numpy() for level in (0, 1))
    rates = decisions.groupby(["woman", "label"]).mean()
    ratios = rates.xs(True) / rates.xs(False)
    figures = {
        "Accuracy": decisions.eq(label, axis=0).mean(),
        "Positive": decisions.mean(),
        "TPR ratio": ratios.xs(True),
        "FPR ratio": ratios.xs(False),
    }
    print(f"\n{pd.DataFrame(figures).round(4).to_string()}\n")
    before = decisions[PLAIN].to_numpy()
    for peer in ("fairlearn", "OxonFair"):
        after = decisions[peer].to_numpy()
        print(
            f"Against {PLAIN}, women are {is_woman[after & ~before].mean():.0%} of those whom "
            f"{peer} turns to yes, and {is_woman[before & ~after].mean():.0%} of those whom it "
            f"turns to no. They are {is_woman.mean():.0%} of the rows."
        )


def main() -> None:
    importable("oxonfair")
    seeds = tuple(map(int, sys.argv[1:])) or SEEDS
    with (
        tempfile.TemporaryDirectory() as scratch,
        RunContext(Spending(store=f"{scratch}/a.db")) as context,
    ):
        report(pd.concat([one_seed(context, seed) for seed in seeds]))


if __name__ == "__main__":
    main()
