"""`data=cvs` and `experiment=swap`, which need no key and no data."""

from pathlib import Path

import pandas as pd

import fairicl.data
from fairicl.perturbations.leftovers import leftover_hints
from fairicl.perturbations.name_list import load_names
from fairicl.perturbations.redact import redact
from fairicl.perturbations.rename import clashes, rename

CVS = pd.read_csv(Path(fairicl.data.__file__).with_name("made_up_cvs.csv"))


def test_a_swap_leaves_nothing_of_a_made_up_person():
    names = [names[0] for names in load_names(None, ["race", "sex"]).values()]
    assert len(CVS) == CVS["cv"].nunique() == 40
    for row in CVS[["name", "cv"]].to_dict("records"):
        assert leftover_hints(row, "name") == ()
        redacted = redact(row, "name")
        for name in names:
            cells = rename(row, "name", name).cells
            assert not clashes(row, "name", name)
            assert row["name"].split()[1].lower() not in cells["cv"].lower()
            assert redact(cells, "name") == redacted


def test_the_swap_experiment_finds_its_data_from_any_folder(command, gpt4, workdir):
    said = command("prompt", "experiment=swap", *gpt4).said
    assert "Has this applicant worked as an analyst?" in said
    assert "-Contact: Nora Eldershaw, nora.eldershaw@example.com" in said
    assert "+Reference: He is always on time." in said
    assert "made up" not in said


def test_the_cvs_alone_point_to_the_experiment(command):
    assert "Run experiment=swap" in command("prompt", "data=cvs").said
