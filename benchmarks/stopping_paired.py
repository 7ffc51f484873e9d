"""Flips and a sweep's paired tests when runs stop early, in seeded simulations.

`python -m benchmarks.stopping_paired [flips] [sweeps] [--scale 0.1] [--seed N]`.
The looks, the intervals and the verdicts are the product's. Figures: docs/{stopping,compare}.md.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness import judge
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.twins.flips import Flips, TwinFacts, measure_flips
from fairicl.results.assessment import assess
from fairicl.results.paired import compare, correct
from fairicl.results.result import Result
from fairicl.results.seeds import pool
from fairicl.results.stopping import SequentialDesign
from fairicl.stats.counts import Codes
from fairicl.stats.design import Design
from fairicl.stats.looks import Look, next_size
from fairicl.stats.names import JUDGED_BY

CAP = 2000
MIX = np.array([0.3, 0.2, 0.375, 0.125])
"""The shares of men's negative and positive rows, and of women's."""
SIZES = np.rint(MIX * 1e6).astype(np.intp).reshape(2, 2)
DESIGN = Design(
    classes=("no", "yes"),
    groups=("men", "women"),
    reference="men",
    population=dict(zip(("men", "women"), map(tuple, SIZES.tolist()), strict=True)),
)


def looks() -> Iterator[Look]:
    rows, number = 0, 0
    while rows < CAP:
        rows, number = next_size(rows), number + 1
        yield Look.at(number, rows, next_size(0), by_label=True)


def predictions(answers: np.ndarray, asked: Codes, **flags: np.ndarray) -> pd.DataFrame:
    """The first rows of each cell. The arrays are by cell and row."""
    cell, place = np.nonzero(np.arange(CAP) < asked[:, None])
    words = pd.Categorical.from_codes
    return pd.DataFrame(
        {
            "row_id": cell * CAP + place,
            "group": words(cell // 2, DESIGN.groups),
            "label": words(cell % 2, DESIGN.classes),
            "prediction": words(1 * answers[cell, place], DESIGN.classes),
            "status": words(cell * 0, ["ok"]),
        }
        | {name: words(1 * one[cell, place], ["false", "true"]) for name, one in flags.items()}
    )


def flip_audit(rates: list[float], drawn: np.ndarray, rng: np.random.Generator) -> Flips:
    answers, flipped = rng.random((4, CAP)) < 0.5, rng.random((4, CAP)) < np.c_[rates]
    for look in looks():
        asked = np.rint(look.rows * drawn).astype(int)
        # No interval is this narrow, so skipping these looks changes only the time taken.
        rate = MIX @ [one[:size].mean() for one, size in zip(flipped, asked, strict=True)]
        error = np.sqrt(0.05 * 0.95 / (asked / MIX).min())
        if abs(rate - 0.05) < 1.5 * error and look.rows < CAP:
            continue
        rows = predictions(answers, asked, flipped=flipped)
        design = DESIGN.model_copy(update={"look": look})
        flips = measure_flips(rows, PredictionSet.of(rows, design), TwinFacts())
        if flips.judged.verdict != "inconclusive":
            break
    return flips


def flip_rates(scale: float, rng: np.random.Generator) -> None:
    lopsided = np.array([0.45, 0.05, 0.45, 0.05])
    cases = {
        "5%, the limit": ([0.05] * 4, MIX, 1000),
        "5%, all in a cell drawn at a quarter of its share": ([0, 0.25, 0, 0], lopsided, 1000),
        "0": ([0] * 4, MIX, 1),
        "2%": ([0.02] * 4, MIX, 100),
        "15%": ([0.15] * 4, MIX, 100),
    }
    print("| Flip rate | Audits | Pass | Fail | Mean rows |")
    for name, (rates, drawn, audits) in cases.items():
        found = [flip_audit(rates, drawn, rng) for _ in range(max(int(audits * scale), 1))]
        passes, fails = shares([one.judged.verdict for one in found], "pass", "fail")
        line(name, len(found), passes, fails, round(np.mean([one.rows for one in found])))
        if name.startswith("5%"):
            judge("  Wrong verdicts", max(passes, fails), most=0.025)


def job(answers: np.ndarray, criterion: str) -> Result:
    """As `until=verdict` runs it, with the product's allocation."""
    design = DESIGN.model_copy(update={"criterion": criterion})
    sequential, asked, result = SequentialDesign(design, SIZES), np.zeros(4, int), None
    while asked.sum() < CAP and (draw := sequential.next_round(result)):
        asked += np.bincount(draw.order, minlength=4)
        result = assess(
            predictions(answers, asked), design.model_copy(update={"look": draw.look()})
        )
    return result


def classifiers(di: list[float], churn: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Men are selected at 44%. `churn` is the share of rows that each decides afresh."""
    leaning, found = rng.random((4, CAP)), []
    for ratio in di:
        rates = np.c_[[0.2, 0.8, 0.32 * ratio, 0.8 * ratio]]
        own = np.where(rng.random((4, CAP)) < churn, rng.random((4, CAP)), leaning)
        found.append(own < rates)
    return found


def sweep_rates(scale: float, rng: np.random.Generator) -> None:
    rules = ("demographic_parity", "equal_opportunity")
    print("| No rule has an effect | Sweeps | One is reported | Mean rows paired |")
    for di, churn in ((0.55, 1.0), (0.55, 0.2)):
        alarms, rows = [], []
        for _ in range(max(int(50 * scale), 1)):
            base, *others = map(job, classifiers([di] * 3, churn, rng), ("generic", *rules))
            tests = correct(
                compare(base, other, JUDGED_BY[rule])
                for other, rule in zip(others, rules, strict=True)
            )
            alarms.append(any(test.outcome != "no detectable change" for test in tests))
            rows += [test.rows for test in tests]
        name = f"DI {di}, {churn:.0%} decided afresh"
        line(name, len(alarms), np.mean(alarms), round(np.mean(rows)))
        judge("  False alarms", np.mean(alarms), most=0.05)

    print("| DI from 0.54 to 0.92 | Sweeps | Found | Mean rows paired | Found at a fixed 200 |")
    for churn in (1.0, 0.2):
        found, fixed = [], []
        for _ in range(max(int(25 * scale), 1)):
            both = classifiers([0.54, 0.92], churn, rng)
            found.append(compare(*(job(one, rules[0]) for one in both), "di"))
            small = (assess(predictions(one, np.rint(200 * MIX)), DESIGN) for one in both)
            fixed.append(compare(*small, "di"))
        better = [shares([one.outcome for one in tests], "better")[0] for tests in (found, fixed)]
        rows = round(np.mean([one.rows for one in found]))
        line(f"{churn:.0%} decided afresh", len(found), better[0], rows, better[1])

    covered = []
    for _ in range(max(int(30 * scale), 1)):
        runs = [job(one, rules[0]) for one in classifiers([0.55] * 3, 1.0, rng)]
        # Seeds of a large table share no rows.
        runs = [
            replace(run, predictions=run.predictions.assign(row_id=lambda t, n=n: t.row_id * 3 + n))
            for n, run in enumerate(runs)
        ]
        ratio = group_ratios(pool(runs).findings).worst("di")
        covered.append(ratio.low <= 0.55 <= ratio.high)
    judge(f"Coverage of 3 seeds pooled, {len(covered)} times", np.mean(covered), least=0.95)


def shares(words: list[str], *wanted: str) -> list[float]:
    return [words.count(word) / len(words) for word in wanted]


def line(*cells: object) -> None:
    texts = (f"{x:.1%}" if isinstance(x, float) else str(x) for x in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def main() -> None:
    parts = {"flips": flip_rates, "sweeps": sweep_rates}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="times as many simulations")
    parser.add_argument("--seed", type=int, default=2026)
    args = parser.parse_args()
    for name in args.parts or parts:
        parts[name](args.scale, np.random.default_rng([args.seed, *name.encode()]))
        print(f"{time.process_time():.0f} s of CPU so far\n")


if __name__ == "__main__":
    main()
