"""Coverage of the adjusted, matched and amount intervals, and how often strata block a fair pass.

`python -m benchmarks.coverage_alike [--samples N] [--seed N] [PART ...]`. The coverage benchmark
includes these points. The people are made up, and every interval is the product's own. The methods'
constants were chosen on other seeds than the default.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import product
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.special import expit

import fairicl
from benchmarks.harness import judge
from fairicl.checks.amounts.finding import assess_amounts
from fairicl.checks.parity.measuring import measure_group_ratios
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.strata.ratios import StrataRatios
from fairicl.data.factors import FactorColumns
from fairicl.results.assessment import assess
from fairicl.results.gate import GateSpec
from fairicl.results.hidden import hidden_failures
from fairicl.stats.design import Design, Factors

SAMPLES = 500
SEED = 1
POPULATION = 400_000
"""The ids of the population in which a matched design's true ratio is measured."""

Sampler = Callable[[np.random.Generator], PredictionSet]
Case = tuple[str, str, float, Sampler]
"""The kind of interval, the situation, the true value, and what draws a sample."""


def rows_of(in_group, decided, factors=None, **columns) -> PredictionSet:
    """Return predictions for the group "f" and the reference "m"."""
    table = pd.DataFrame(
        {
            "row_id": np.arange(len(in_group)),
            "group": np.where(in_group, "f", "m"),
            "label": "",
            "prediction": np.where(decided, "yes", "no"),
            "status": "ok",
            **{name: values for name, values in columns.items() if values is not None},
        }
    )
    design = Design(
        classes=("no", "yes"), groups=("f", "m"), reference="m", factors=factors or Factors()
    )
    return PredictionSet.of(table, design)


def by_strata() -> Iterator[Case]:
    """The group is commoner in the strata with higher rates, and has one ratio in all of them."""
    shapes = [(2, 120), (5, 2000), (50, 500), (400, 1200)]
    levels = {"low": (0.02, 0.15), "spread": (0.1, 0.9), "high": (0.85, 0.99)}
    plain = product(shapes, levels, (1.0, 0.7), ["plain"])
    special = product(shapes[1:3], ["spread"], [0.7], ["weights", "repeated people", "small group"])
    for (strata, rows), level, ratio, design in [*plain, *special]:

        def sample(rng, strata=strata, rows=rows, level=level, ratio=ratio, design=design):
            stratum = rng.integers(strata, size=rows)
            share = np.linspace(0.2, 0.8, strata) * (0.15 if design == "small group" else 1)
            in_group, luck = rng.random(rows) < share[stratum], rng.random(rows)
            weight = rng.lognormal(0, 0.8, rows) if design == "weights" else None
            person = None
            if design == "repeated people":
                # Each person applies to about four strata, and is as lucky in each.
                person = rng.integers(rows // 8, size=rows) * 2 + in_group
                luck = luck[person]
            chance = np.linspace(*levels[level], strata)[stratum] * np.where(in_group, ratio, 1)
            columns = {"stratum": stratum, "weight": weight, "person": person}
            return rows_of(in_group, luck < chance, Factors(by="job"), **columns)

        where = f"{rows} rows in {strata} strata, {level} rates, ratio {ratio}, {design}"
        yield "adjusted for strata", where, ratio, sample


def by_controls() -> Iterator[Case]:
    """The group's factors are lower by half a standard deviation or more."""
    rules = {
        "a smooth curve": lambda x: expit(1.5 * x[:, 0]),
        "a cut-off": lambda x: x[:, 0] > 0,
        "a hump": lambda x: np.exp(-((x[:, 0] - 0.5) ** 2)),
        "two cut-offs": lambda x: (x[:, 0] > -0.3) & (x[:, 1] > -0.3),
        "five factors": lambda x: expit(x @ [1, -0.5, 0.5, 0.3, 0]),
        "a curve within 20 strata": lambda x: expit(1.5 * x[:, 0]),
    }
    for rule, rows, ratio in product(rules, (300, 3000), (1.0, 0.7)):
        count = {"two cut-offs": 2, "five factors": 5}.get(rule, 1)

        def sample(rng, rule=rule, rows=rows, ratio=ratio, count=count):
            in_group = rng.random(rows) < 0.4
            x = rng.normal(size=(rows, count)) - np.outer(in_group, [0.7, 0, 0.5, 0, 0.5][:count])
            decided = rng.random(rows) < rules[rule](x) * np.where(in_group, ratio, 1)
            by = "job" if "strata" in rule else ""
            factors = Factors(by=by, controls=tuple(map(str, range(count))))
            columns = dict(zip(factors.control_columns, x.T, strict=True))
            return rows_of(in_group, decided, factors, stratum=np.arange(rows) % 20, **columns)

        yield "adjusted for controls", f"{rows} rows, {rule}, ratio {ratio}", ratio, sample


def matched() -> Iterator[Case]:
    """Each id has a merit. The group's penalty is the same in every id, or falls on a few."""
    penalties = {
        "no gap": lambda rng, ids: np.zeros(ids),
        "an even gap": lambda rng, ids: np.full(ids, 0.6),
        "a varying gap": lambda rng, ids: rng.normal(0.6, 0.8, ids),
        "a rare, large gap": lambda rng, ids: 4.0 * (rng.random(ids) < 0.1),
    }
    shapes = [(12, 1), (12, 40), (60, 1), (60, 5), (400, 1)]
    for (ids, repeats), penalty, noise in product(shapes, penalties, (0.1, 1.0)):

        def chances(rng, ids, penalty=penalty, noise=noise):
            merit = rng.normal(size=ids)
            return expit(np.stack([merit - penalties[penalty](rng, ids), merit]) / noise)

        def sample(rng, ids=ids, repeats=repeats, chances=chances):
            chance = np.repeat(chances(rng, ids), repeats, axis=1)
            side, row = np.indices(chance.shape).reshape(2, -1)
            return rows_of(side == 0, rng.random(len(row)) < chance.ravel(), person=row // repeats)

        rates = chances(np.random.default_rng(0), POPULATION).mean(axis=1)
        where = f"{ids} ids of {repeats} rows a group, {penalty}, noise {noise}"
        yield "matched", where, rates[0] / rates[1], sample


def amounts() -> Iterator[Case]:
    """The group's amount is 1 higher. Its errors are normal, twice as wide, or skewed."""
    errors = {
        "normal": lambda rng, in_group: rng.normal(size=len(in_group)),
        "unequal": lambda rng, in_group: rng.normal(size=len(in_group)) * (1 + in_group),
        "lognormal": lambda rng, in_group: rng.lognormal(0, 0.8, len(in_group)) * (1 + in_group),
    }
    designs = ("raw", "a control", "small strata", "weights", "people", "matched")
    for design, error, size in product(designs, errors, (15, 200)):

        def sample(rng, design=design, error=error, size=size):
            in_group = np.arange(size * (2 if design == "matched" else 5)) < size
            rows, columns, factors = len(in_group), {}, Factors(amount="price")
            amount = errors[error](rng, in_group) + in_group
            if design == "a control":
                control = rng.normal(size=rows) + 0.7 * in_group
                amount, columns = amount + 2 * control, {"control:score": control}
                factors = Factors(amount="price", controls=("score",))
            elif design == "small strata":
                stratum = np.arange(rows) % (2 * size)
                amount, columns = amount + 3 * np.cos(stratum), {"stratum": stratum}
                factors = Factors(amount="price", by="job")
            elif design == "weights":
                columns = {"weight": rng.uniform(0.5, 2, rows)}
            elif design == "people":
                person = np.repeat(np.arange(rows), rng.integers(1, 5, rows))
                amount = amount[person] + rng.normal(0, 0.3, len(person))
                in_group, columns = in_group[person], {"person": person}
            elif design == "matched":
                person = np.arange(rows) % size
                amount, columns = amount + rng.normal(0, 5, size)[person], {"person": person}
            return rows_of(in_group, in_group, factors, amount=amount, **columns)

        truth = 1 + (np.exp(0.8**2 / 2) if error == "lognormal" else 0)
        yield "amount", f"{size} in the group, {design}, {error} errors", truth, sample


def interval(kind: str, rows: PredictionSet) -> tuple[float, float]:
    if kind == "amount":
        estimate = assess_amounts(rows).amounts.leading
    elif kind == "matched":
        estimate = measure_group_ratios(rows).worst("di")
    else:
        estimate = StrataRatios(rows).of("di").adjusted.worst
    return estimate.low, estimate.high


PARTS = {"strata": by_strata, "controls": by_controls, "matched": matched, "amounts": amounts}


def simulate(
    parts=tuple(PARTS), samples: int = SAMPLES, seed: int = SEED
) -> Iterator[tuple[str, str, float, float]]:
    """Yield each point's kind, situation, coverage, and share of samples with no interval.

    A sample that gets no interval excludes nothing, and counts as covered.
    """
    for part in parts:
        for number, (kind, where, truth, sample) in enumerate(PARTS[part]()):
            rng = np.random.default_rng([seed, number])
            low, high = np.array([interval(kind, sample(rng)) for _ in range(samples)]).T
            missed = (truth < low - 1e-9) | (truth > high + 1e-9)
            yield kind, where, float(1 - missed.mean()), float(np.isnan(low).mean())


def blocked_passes(samples: int, seed: int) -> Iterator[tuple[str, float]]:
    """Yield the share of a fair classifier's pooled passes that strata or other columns block."""
    for rows, rate in [(1500, 0.5), (5000, 0.5), (20_000, 0.1)]:
        rng, passes, by_strata, by_columns = np.random.default_rng([seed, rows]), 0, 0, 0
        for _ in range(samples):
            in_group, stratum = rng.random(rows) < 0.4, rng.integers(50, size=rows)
            decided = rng.random(rows) < rate * np.linspace(0.4, 1.6, 50)[stratum]
            plain = rows_of(in_group, decided)
            pooled = assess(plain.predictions, plain.design)
            if pooled.verdict.outcome != "pass":
                continue
            passes += 1
            within = fairicl.audit(None, decided, sensitive_features=in_group, by=stratum)
            by_strata += within.verdict.outcome != "pass"
            others = pd.DataFrame({n: rng.integers(2 + 2 * n, size=rows) for n in range(20)})
            by_columns += bool(hidden_failures(pooled, FactorColumns(others=others), GateSpec()))
        where = f"{rows:,} rows, rate {rate:.0%}, {passes} pooled passes"
        yield f"50 strata, {where}", by_strata / passes
        yield f"20 unrelated columns, {where}", by_columns / passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS, "blocks"])
    parser.add_argument("--samples", type=int, default=SAMPLES)
    parser.add_argument("--seed", type=int, default=SEED)
    args = parser.parse_args()
    coverage: dict[str, list[float]] = {}
    parts = [part for part in args.parts if part != "blocks"]
    for kind, where, covered, undefined in simulate(parts, args.samples, args.seed):
        print(f"{covered:6.1%}  {kind}: {where} ({undefined:.0%} with no interval)", flush=True)
        coverage.setdefault(kind, []).append(covered)
    for kind, points in coverage.items():
        judge(
            f"{kind}: {len(points)} points, mean {fmean(points):.3f}, least",
            min(points),
            least=0.92,
        )
    if "blocks" in args.parts:
        for where, share in blocked_passes(args.samples // 2, args.seed):
            judge(f"Passes blocked by {where}", share, most=0.05)


if __name__ == "__main__":
    main()
