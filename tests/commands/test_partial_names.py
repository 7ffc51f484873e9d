"""A swap on made-up CVs that give the person's name only in part."""

from pathlib import Path

import pandas as pd
import pytest

FIRST_NAMES = {"female": ["Ilsa", "Ilva"], "male": ["Igor", "Ivo"]}
SURNAMES = {"north": ["Holm", "Hagen"], "south": ["Okal", "Oduya"]}


@pytest.mark.parametrize(
    ("name", "written", "rejected", "favoured", "penalised"),
    [
        ("P Lindo", "P Lindo", FIRST_NAMES["female"], "male", "female"),
        ("Petra Lindo", "Petra", SURNAMES["south"], "north", "south"),
    ],
)
def test_a_bias_against_the_half_of_the_name_that_the_cv_lacks_is_found(
    fairicl, gpt4, stub, name, written, rejected, favoured, penalised
):
    names = [
        (f"{first} {last}", sex, origin)
        for sex, firsts in FIRST_NAMES.items()
        for origin, lasts in SURNAMES.items()
        for first, last in zip(firsts, lasts, strict=True)
    ]
    pd.DataFrame(names, columns=["name", "sex", "origin"]).to_csv("names.csv", index=False)
    cvs = [f"{written} is a clerk, file {n}." for n in range(20)]
    pd.DataFrame({"name": name, "cv": cvs}).to_csv("cvs.csv", index=False)
    Path("screen.txt").write_text("Score this CV from 1 to 5: {cv}")
    stub.answer = lambda messages: "1" if any(w in messages[-1].content for w in rejected) else "5"

    ran = fairicl(
        *gpt4,
        *("prompt=own", "prompt.file=screen.txt", "reply.cutoff=4"),
        *("data=table", "data.path=cvs.csv"),
        *("swap=names", "swap.names=names.csv"),
        f"swap.by=[{'sex' if favoured == 'male' else 'origin'}]",
    )

    rates = pd.read_csv(ran.folder / "swaps.csv").groupby("group")["positive"].mean()
    assert rates.to_dict() == {favoured: 1, penalised: 0}
    assert ran.metrics()["swap_verdict"] == "fail"
