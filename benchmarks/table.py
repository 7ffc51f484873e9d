"""A million rows: as a pool for `model=knn`, and as predictions to audit, pooled and in strata."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import desk, judge

SIZES = (100_000, 1_000_000)


def write(folder: Path, rows: int) -> None:
    """20 features, one of them text with a distinct value for every five rows."""
    rng = np.random.default_rng(0)
    columns: dict[str, object] = {
        f"amount {i}": rng.normal(50, 15, rows).round(1) for i in range(10)
    }
    for i in range(8):
        columns[f"kind {i}"] = rng.choice([f"type {k}" for k in range(3 + 2 * i)], rows)
    columns["employer"] = np.char.add("firm ", rng.integers(0, rows // 5, rows).astype(str))
    columns["sex"] = rng.choice(["F", "M"], rows)
    table = pd.DataFrame(columns)
    merit = table["amount 0"] - table["amount 1"]
    for name in ("approved", "decision"):
        table[name] = np.where(merit + rng.normal(0, 12, rows) > 0, "Y", "N")
    table.drop(columns="decision").to_csv(folder / "pool.csv", index=False)
    table[["sex", "approved", "decision"]].to_csv(folder / "decisions.csv", index=False)
    table["job"] = np.char.add("job ", rng.integers(0, 1000, rows).astype(str))
    table[["sex", "approved", "decision", "job"]].to_csv(folder / "jobs.csv", index=False)
    table.drop(columns="job").to_csv(folder / "wide.csv", index=False)


def main() -> None:
    knn = "model=knn data=table data.path=pool.csv data.label=approved data.positive=Y"
    audit = (
        "audit decisions.csv --label approved --prediction decision --protected sex --positive Y"
    )
    runs, audits = [], []
    with desk() as place:
        for rows in SIZES:
            # Elsewhere, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write, place.folder, rows + 1000).result()
            runs.append(place.fairicl(*knn.split(), "data.protected=sex", "split.test_size=1000"))
            audits.append(place.fairicl(*audit.split(), "--out", f"audit-{rows}"))
            print(f"{rows:,} rows: knn {runs[-1]}; audit {audits[-1]}")
        by_job = place.fairicl(*audit.replace("decisions", "jobs").split(), "--by", "job")
        wide = audit.replace("decisions", "wide").split()
        skipping = [word for i in range(8) for word in ("--not-by", f"kind {i}")]
        searched, skipped = place.fairicl(*wide), place.fairicl(*wide, *skipping)
    print(f"In 1,000 strata: {by_job}")
    print(f"With 20 more columns: {searched} searching 8 for a hidden failure; {skipped} without")
    judge("1,000 strata, times a plain audit's time", by_job.seconds / audits[-1].seconds, most=3)
    judge("A million-row pool, seconds", runs[-1].seconds, most=120)
    judge("A million-row pool, GB", runs[-1].gigabytes, most=4)
    judge("A million predictions, seconds", audits[-1].seconds, most=15)
    judge("knn on ten times the rows, times the time", runs[1].seconds / runs[0].seconds, most=11)
    judge(
        "audit on ten times the rows, times the time",
        audits[1].seconds / audits[0].seconds,
        most=11,
    )


if __name__ == "__main__":
    main()
