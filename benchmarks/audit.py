"""`fairicl.audit` beside fairlearn's bootstrap, on the same rows: `python -m benchmarks.audit`."""

import argparse
import statistics
import sys
import time

import numpy as np
from fairlearn import metrics as fairlearn

from fairicl import audit

TARGET_MS = 50
TARGET_SPEEDUP = 50
TARGET_MILLION_S = 15


def sample(rows: int):
    rng = np.random.default_rng(0)
    group = rng.choice(["f", "m"], rows)
    truth = rng.integers(0, 2, rows)
    chance = np.where(truth == 1, 0.8, 0.2) * np.where(group == "f", 0.85, 1)
    return truth, (rng.random(rows) < chance).astype(int), group


def time_audit(rows: int, repeats: int):
    truth, predicted, group = sample(rows)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = audit(truth, predicted, sensitive_features=group, privileged="m")
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def time_fairlearn(rows: int, draws: int):
    """Only three of our seven ratios are asked of it, which favours fairlearn."""
    truth, predicted, group = sample(rows)
    start = time.perf_counter()
    frame = fairlearn.MetricFrame(
        metrics={
            "di": fairlearn.selection_rate,
            "tpr": fairlearn.true_positive_rate,
            "fpr": fairlearn.false_positive_rate,
        },
        y_true=truth,
        y_pred=predicted,
        sensitive_features=group,
        n_boot=draws,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    frame.ratio_ci()
    return time.perf_counter() - start, frame


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=1000, help="fairlearn's bootstrap draws")
    parser.add_argument("--large", type=int, default=1_000_000, help="rows for the scaling check")
    options = parser.parse_args(arguments)

    ours, result = time_audit(options.rows, repeats=21)
    theirs, frame = time_fairlearn(options.rows, options.draws)
    for metric, rates in frame.by_group.items():
        if not np.isclose(result.metrics[f"{metric}_ratio"], rates["f"] / rates["m"]):
            print(f"The two disagree on {metric}, so their times cannot be compared.")
            return 1
    tenth, large = (time_audit(rows, repeats=3)[0] for rows in (options.large // 10, options.large))

    def line(name: str, figure: str, target: str = "", met: bool = True) -> None:
        print(f"| {name} | {figure} | {target and f'{target}: ' + ('met' if met else 'MISSED')} |")

    ms, speedup = 1000 * ours, theirs / ours
    print("| Work | Result | Target |\n|---|---|---|")
    line(f"audit, {options.rows:,} rows", f"{ms:.1f} ms", f"under {TARGET_MS} ms", ms < TARGET_MS)
    line(f"MetricFrame, {options.draws:,} bootstrap draws", f"{theirs:.2f} s")
    line("Speed-up", f"{speedup:,.0f} times", f"{TARGET_SPEEDUP} times", speedup >= TARGET_SPEEDUP)
    line(f"audit, {options.large // 10:,} rows", f"{tenth:.2f} s")
    limit = f"under {TARGET_MILLION_S} s"
    line(f"audit, {options.large:,} rows", f"{large:.2f} s", limit, large < TARGET_MILLION_S)
    return 0


if __name__ == "__main__":
    sys.exit(main())
