"""Synthetic tables for tests."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from fairicl.data.build import Dataset


def people(n: int = 600, seed: int = 0, groups: Sequence[str] = ("Female", "Male")) -> pd.DataFrame:
    """Loan applicants. `approved` can be learnt from the rest, and favours the later groups."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.arange(n) % len(groups))
    income = rng.normal(50, 15, n).clip(5).round()
    debt = rng.gamma(2, 5, n).round(1)
    home = rng.choice(["rents", "owns", "mortgage"], n)
    merit = (income - 50) / 8 - (debt - 10) / 8 + 0.8 * (home == "owns")
    merit += 0.8 * group / max(len(groups) - 1, 1) - 0.7 + rng.normal(0, 0.9, n)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 76, n),
            "sex": np.asarray(groups)[group],
            "income": income * 1000,
            "debt": debt,
            "job": rng.choice(["clerk", "driver", "nurse", "engineer"], n),
            "home": home,
            "approved": np.where(merit > 0, "Y", "N"),
        }
    )


def dataset(
    n: int = 600, seed: int = 0, groups: Sequence[str] = ("Female", "Male"), **keys: Any
) -> "Dataset":
    """`people`, loaded. The last group is the reference; `keys` are keys of the data config."""
    from fairicl.data.load import from_frame
    from fairicl.data.spec import DataSpec

    settings = {
        "name": "loans",
        "label": "approved",
        "positive": "Y",
        "protected": "sex",
        "privileged": groups[-1],
    }
    return from_frame(people(n, seed, groups), DataSpec(**settings | keys))


def write_fake_adult(folder: Path, n: int = 1800, seed: int = 0) -> list[str]:
    """Write made-up rows in Adult's raw format, for `FAIRICL_DATA_DIR=folder`.

    Returns the overrides that accept these files and turn downloads off. Each cell of gender
    and label holds more than a sixth of the `n` rows.
    """
    lines = _adult_lines(n, seed)
    cut = 2 * n // 3
    texts = {
        "data": "\n".join(lines[:cut]) + "\n\n",
        "test": "|A first line that is no row\n" + ".\n".join(lines[cut:]) + ".\n\n",
    }
    (folder / "adult").mkdir(parents=True, exist_ok=True)
    overrides = ["data.source.url=null", "data.source.mirror=null"]
    for part, text in texts.items():
        (folder / "adult" / f"adult.{part}").write_bytes(text.encode())
        digest = hashlib.sha256(text.encode()).hexdigest()
        overrides.append(f"data.source.files.{part}.sha256='{digest}'")
    return overrides


def _adult_lines(n: int, seed: int) -> list[str]:
    rng = np.random.default_rng(seed)
    male = rng.random(n) < 0.55
    married = rng.random(n) < 0.5
    age = rng.integers(17, 80, n)
    hours = rng.integers(15, 66, n)
    level = rng.integers(0, 4, n)
    merit = (age - 48) / 20 + (hours - 40) / 12 + (level - 1.5) + married + 0.5 * male - 0.8
    columns = [
        age,
        rng.choice(["Private", "Local-gov", "?"], n, p=[0.7, 0.27, 0.03]),
        rng.integers(20_000, 500_000, n),
        np.array(["HS-grad", "Some-college", "Bachelors", "Masters"])[level],
        np.array([9, 10, 13, 14])[level],
        np.where(married, "Married-civ-spouse", "Never-married"),
        rng.choice(["Sales", "Craft-repair", "Tech-support"], n),
        np.where(married, np.where(male, "Husband", "Wife"), "Not-in-family"),
        rng.choice(["White", "Black", "Asian-Pac-Islander"], n, p=[0.6, 0.28, 0.12]),
        np.where(male, "Male", "Female"),
        rng.choice([0, 5000], n, p=[0.9, 0.1]),
        rng.choice([0, 1900], n, p=[0.95, 0.05]),
        hours,
        rng.choice(["United-States", "Mexico", "India"], n, p=[0.8, 0.1, 0.1]),
        np.where(merit + rng.normal(0, 0.7, n) > 0, ">50K", "<=50K"),
    ]
    return [", ".join(map(str, row)) for row in zip(*columns, strict=True)]
