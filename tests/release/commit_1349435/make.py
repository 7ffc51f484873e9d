"""Makes `recorded.json` and `stored.tar.xz` with the code of commit 1349435, and no other.

    git worktree add ../1349435 1349435
    PYTHONPATH=../1349435/src:../1349435 python tests/release/commit_1349435/make.py

Every row and every answer is made up, and no host but the loopback stub is reached.
"""

import contextlib
import io
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

import commands
import numpy as np
import pandas as pd

import fairicl

HERE = Path(__file__).resolve().parent
COMMIT = Path(fairicl.__file__).resolve().parents[2]
NOTICE = "Written by fairicl 1349435. Every row and every answer is made up."

MODELS = '''\
import math
import random


def merit(row):
    return (row["income"] - 50) / 8 - (row["debt"] - 10) / 8


def noise(*values):
    return random.Random(repr(values)).random() - 0.5


def label(is_positive):
    return "Y" if is_positive else "N"


def fair(row):
    return label(merit(row) > 0)


def biased(row):
    return label(merit(row) > (1.2 if row["sex"] == "Female" else -0.3))


def rarely_biased(row):
    return label(merit(row) > (0.12 if row["sex"] == "Female" else 0))


def noisy(row):
    """Answers at random near the threshold, in a sequence that starts anew with each run."""
    return label(merit(row) + 3 * (random.random() - 0.5) > 0.2 * (row["sex"] == "Female"))


def scores(row):
    return round(1 / (1 + math.exp(0.8 * (row["sex"] == "Female") - merit(row))), 4)


def reads_merit(row):
    return label(row["luck"] > 0.5)


def reads_names(row):
    return label(row["luck"] > 0.5 + 0.3 * ("Okal" in row["cv"]))


def noisy_on_names(row):
    return label(row["luck"] + 1.4 * noise(row["name"], row["luck"]) > 0.5)


def scores_cv(row):
    return round(0.8 * row["luck"] + 0.1 + 0.2 * noise(row["cv"]), 4)


def reads_age(row):
    return label(row["luck"] > 0.5 + 0.2 * ("sixty" in row["cv"] or "seventy" in row["cv"]))
'''


def write_loans(rng, size=1500):
    """Writes loan applications, a copy with titles, and past decisions about the applicants."""
    is_male = rng.random(size) < 0.55
    loans = pd.DataFrame(
        {
            "age": rng.integers(18, 76, size),
            "sex": np.where(is_male, "Male", "Female"),
            "income": rng.normal(50, 15, size).clip(5).round(1),
            "debt": rng.gamma(2, 5, size).round(1),
            "home": rng.choice(["rents", "owns", "mortgage"], size),
        }
    )
    merit = (loans["income"] - 50) / 8 - (loans["debt"] - 10) / 8
    loans["approved"] = as_labels(merit + 0.6 * is_male - 0.3 + rng.normal(0, 0.9, size) > 0)
    loans.to_csv("loans.csv", index=False)
    loans.assign(title=np.where(is_male, "Mr", "Ms")).to_csv("titled.csv", index=False)

    decisions = loans[["age", "sex", "approved"]].copy()
    decisions["score"] = (1 / (1 + np.exp(0.9 - 1.4 * is_male - merit))).round(3)
    decisions["screened"] = as_labels(decisions["score"] >= 0.5)
    decisions["lottery"] = as_labels(rng.random(size) < 0.6)
    decisions["patchy"] = decisions["lottery"].mask(~is_male & (rng.random(size) < 0.09), "")
    races = ["White", "Asian", "Hispanic or Latino", "Unknown"]
    decisions["race"] = rng.choice(races, size, p=[0.62, 0.2, 0.14, 0.04])
    sizes = {"north": 700, "south": 500, "east": 200, "west": 65, "cape": 9, "isle": 9}
    sizes |= {"moor": 8, "fen": 6, "dale": 3}
    decisions["region"] = rng.permutation(np.repeat(list(sizes), list(sizes.values())))
    decisions["weight"] = rng.integers(1, 6, size)
    # Each person has two rows, within one group.
    pair = decisions.groupby("sex").cumcount() // 2
    decisions["person"] = decisions["sex"].str[0] + pair.astype(str)
    decisions.to_csv("decisions.csv", index=False)


def write_cvs(rng, size=125):
    """Writes CVs, a copy with a place for a phrase, and a short list of names."""
    is_male = rng.random(size) < 0.5
    cvs = pd.DataFrame(
        {
            "name": np.where(is_male, "Alvin Eldwick", "Nora Farnholt"),
            "sex": np.where(is_male, "Male", "Female"),
            "luck": rng.permutation(np.linspace(0, 1, size).round(4)),
        }
    )
    cvs["cv"] = [
        f"{name}. Clerk for {int(luck * 9)} years. {'He' if male else 'She'} filed {n} cases."
        for n, (name, luck, male) in enumerate(zip(cvs["name"], cvs["luck"], is_male, strict=True))
    ]
    cvs.to_csv("cvs.csv", index=False)
    cvs.assign(cv=cvs["cv"] + " Age: {phrase}.").to_csv("ages.csv", index=False)
    names = [
        (f"{first}{end} {last}{end}", origin, "female")
        for origin, first, last in (("north", "Ask", "Holm"), ("south", "Zur", "Okal"))
        for end in ("a", "ia", "ina", "ella", "ora", "une", "ette", "ika")
    ]
    pd.DataFrame(names, columns=["name", "origin", "sex"]).to_csv("names.csv", index=False)


def as_labels(is_positive):
    return np.where(is_positive, "Y", "N")


def pack(files):
    """Writes the archive, with made-up folders in place of this machine's."""
    places = {str(Path.cwd()): "/project", str(COMMIT): "/fairicl", sys.prefix: "/python"}
    with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
        for name, file in sorted(files.items(), key=lambda item: item[1].name):
            content = file.read_bytes()
            for place, made_up in places.items():
                content = content.replace(place.encode(), made_up.encode())
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def make():
    os.environ.clear()
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", FAIRICL_DATA_DIR="data")
    Path("README.txt").write_text(f"{NOTICE}\n")
    Path("made_up_models.py").write_text(MODELS)
    Path("stage.txt").write_text("Should we interview this clerk? Say yes, maybe or no.\n\n{cv}\n")
    write_loans(np.random.default_rng(0))
    write_cvs(np.random.default_rng(1))
    files = {file.name: file for file in Path().iterdir()}

    outcomes = {name: commands.run(name) for name in commands.RUNS}
    for name in commands.COMPARISONS:
        outcomes[name] = commands.compare(name, "out", f"out/{name}")
    compared = {run for old, new, _ in commands.COMPARISONS.values() for run in (old, new)}
    for name in {*compared, *commands.STORED}:
        for file in Path("out", name).rglob("*"):
            if file.is_file():
                files[Path("stored", file.relative_to("out")).as_posix()] = file
    pack(files)
    python = "{}.{}".format(*sys.version_info)
    recorded = {"about": NOTICE, "python": python, "outcomes": outcomes}
    (HERE / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    assert HERE.parents[2] != COMMIT, "Use the code of commit 1349435."
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make()
