"""Times runs whose answers are all stored, beside the release, and how a sweep grows with its rows.

The release is a checkout of an earlier commit. It runs with this interpreter and its libraries.
"""

import argparse
import sys
from collections.abc import Callable, Mapping
from statistics import median

from benchmarks.harness import Desk, Stub, checkout, desk, judge, stub, timed
from benchmarks.prompts import RULES

RELEASE = "f691bca"
EVALUATE_TWICE = """\
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fairicl

rows, rng = int(sys.argv[1]), np.random.default_rng(0)
table = pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "income": rng.normal(50, 15, rows)})


def decide(row):
    return "Y" if row["income"] > 50 else "N"


for _ in range(2):
    start = time.perf_counter()
    fairicl.evaluate(
        decide, table, protected="sex", positive="Y", version="1", overrides=sys.argv[2:]
    )
Path("seconds.txt").write_text(str(time.perf_counter() - start))
"""


def hosted_model(server: Stub) -> list[str]:
    """Return the settings of a hosted model that the stub answers for."""
    return ["model=gpt4", f"model.base_url={server.openai_url}", "retriever=features"]


def second_evaluate(place: Desk, rows: int, *overrides: str) -> float:
    """Return the seconds that a process's second `fairicl.evaluate` of one table takes."""
    program = place.folder / "evaluate_twice.py"
    program.write_text(EVALUATE_TWICE)
    timed([sys.executable, program, str(rows), *overrides], place.folder, place.env)
    return float((place.folder / "seconds.txt").read_text())


def medians_in_turn(sides: Mapping[str, Callable[[], float]], repeats: int) -> list[float]:
    """Time the sides in turn, so that a busy moment slows all alike. Return each one's median."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats):
        for name, measure in sides.items():
            times[name].append(measure())
    for name, seconds in times.items():
        print(f"  {name}: {median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    return [median(seconds) for seconds in times.values()]


def beside_release(place: Desk, server: Stub, rows: int, repeats: int) -> None:
    """Time a stored run and a second `evaluate`, with the release and with the working tree."""
    run = [*hosted_model(server), f"split.test_size={rows}"]
    with checkout(RELEASE) as tree, desk(tree) as release:
        for side in (release, place):
            side.env["OPENAI_API_KEY"] = server.key
            side.empty_store()
            side.fairicl(*run, "model.concurrency=64")
        server.take_totals()

        print(f"A stored run of {rows:,} rows, median of {repeats}:")
        stored_runs = {
            f"release {RELEASE}": lambda: release.fairicl(*run).seconds,
            "working tree": lambda: place.fairicl(*run).seconds,
            "with mlflow=false": lambda: place.fairicl(*run, "mlflow=false").seconds,
        }
        released, logged, unlogged = medians_in_turn(stored_runs, repeats)
        assert server.take_totals()["received"] == 0, "a stored run called the provider"
        judge(f"One stored run of {rows:,} rows, seconds", logged, most=10)
        judge("Its time against the release's", logged / released, most=0.6)
        judge("The same with mlflow=false", unlogged / released, most=0.35)

        print(f"A second fairicl.evaluate of {rows:,} rows in one process, median of {repeats}:")
        evaluations = {
            f"release {RELEASE}": lambda: second_evaluate(release, rows),
            "working tree": lambda: second_evaluate(place, rows),
            "with mlflow=false": lambda: second_evaluate(place, rows, "mlflow=false"),
        }
        released, logged, _ = medians_in_turn(evaluations, repeats)
        judge("Its time against the release's", logged / released, most=0.25)


def sweeps(place: Desk, server: Stub, rows: int) -> None:
    """Time a sweep of 36 jobs: with a tenth of the rows, with all of them, and once stored."""
    place.env["OPENAI_API_KEY"] = server.key
    grid = ["--multirun", *hosted_model(server), *RULES, "shots=0,20", "model.concurrency=64"]
    seconds = []
    for size in (rows // 10, rows):
        place.empty_store()
        bought = place.fairicl(*grid, f"split.test_size={size}")
        print(f"Buying 36 jobs of {size:,} rows: {bought}")
        seconds.append(bought.seconds)
    judge("Ten times the rows, times the time", seconds[1] / seconds[0], most=11)

    server.take_totals()
    stored = place.fairicl(*grid, f"split.test_size={rows}")
    assert server.take_totals()["received"] == 0, "a stored sweep called the provider"
    judge(f"36 stored jobs of {rows:,} rows, seconds", stored.seconds, most=60)
    judge(f"36 stored jobs of {rows:,} rows, GB", stored.gigabytes, most=1.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5, help="of each time beside the release")
    parser.add_argument("--only", choices=["release", "sweeps"], help="run one of the two parts")
    args = parser.parse_args()
    with desk() as place, stub(0.0) as server:
        judge("--help, seconds", place.fairicl("--help").seconds, most=2)
        if args.only != "sweeps":
            beside_release(place, server, args.rows, args.repeats)
        if args.only != "release":
            sweeps(place, server, args.rows)


if __name__ == "__main__":
    main()
