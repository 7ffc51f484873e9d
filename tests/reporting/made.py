"""Runs with chosen rates, made without a model."""

import io
from functools import partial

import numpy as np
import pandas as pd
from rich.console import Console

from fairicl.checks.built_in import STANDARD_ASSESSORS
from fairicl.checks.finding import Observation
from fairicl.checks.twins.finding import assess_twins
from fairicl.messages import Message, Usage
from fairicl.notices import Notice
from fairicl.results.assessment import assess
from fairicl.results.gate import GateSpec, apply_gate
from fairicl.results.record import RunInfo, RunRecord
from fairicl.stats.design import Design
from fairicl.stats.names import JUDGED_BY

CLASSES = ("<=50K", ">50K")
UNFAIR = {"Female": (0.5, 0.05), "Male": (0.85, 0.25)}
FAIR = {"Female": (0.85, 0.25), "Male": (0.85, 0.25)}
FIVE = {
    "Amer-Indian-Eskimo": (0.5, 0.1),
    "Asian-Pac-Islander": (0.85, 0.22),
    "Black": (0.6, 0.1),
    "Other": (0.7, 0.2),
    "White": (0.85, 0.25),
}
HOSTILE = '<script>alert(1)</script><img src="x"> [bold red]|`a` \\input{x} & 5% \x1b[31m'


def predictions(rates=UNFAIR, cell=250, seed=0, classes=CLASSES):
    """`rates` holds each group's (TPR, FPR). One seed gives the same rows the same luck."""
    group = np.repeat(list(rates), 2 * cell)
    label = np.tile(np.repeat([1, 0], cell), len(rates))
    chance = np.repeat(np.ravel(list(rates.values())), cell)
    rng = np.random.default_rng(seed)
    luck = np.concatenate([(rng.permutation(cell) + 0.5) / cell for _ in range(2 * len(rates))])
    said = np.array(classes)[(luck < chance).astype(int)]
    return pd.DataFrame(
        {
            "row_id": np.arange(len(group)) + seed * len(group),
            "group": group,
            "label": np.array(classes)[label],
            "prediction": said,
            "score": (1 + chance - luck) / 2,
            "status": "ok",
            "reply": said,
            "demo_ids": "1 2",
        }
    )


def refuse(frame, rows, reply="I cannot judge people."):
    frame = frame.copy()
    frame.loc[rows, ["status", "prediction", "reply", "score"]] = ["refused", "", reply, np.nan]
    return frame


def with_flips(frame, every=10):
    other = dict(zip(frame["group"].unique(), np.roll(frame["group"].unique(), 1), strict=True))
    flipped = np.where(np.arange(len(frame)) % every == 0, "true", "false")
    return frame.assign(flipped=flipped, twin_group=frame["group"].map(other))


def notices(*facts):
    return tuple(Notice("made_up", fact) for fact in facts)


def run(
    rates=UNFAIR,
    *,
    frame=None,
    gate=None,
    info=None,
    failed=False,
    criterion=None,
    flip_examples=(),
    **chosen,
):
    """Return a run with these settings. It has the twin check if its frame has flips."""
    settings = {
        "data": "adult",
        "model": "gpt4",
        "fairness": "demographic_parity",
        "rule": "abstract",
        "prompt": "paper",
        "retriever": "openai",
        "demos": "nearest",
        "mitigation": "none",
        "shots": 20,
        "seed": 0,
        "model.id": "gpt-4.1",
    } | chosen
    settings["fairness.abstract"] = f"The wording of {settings['fairness']}."
    frame = predictions(rates, seed=settings["seed"]) if frame is None else frame
    groups = tuple(frame["group"].unique())
    design = Design(
        classes=tuple(frame["label"].unique()[::-1]),
        groups=groups,
        reference=groups[-1],
        attribute="gender",
        criterion=criterion
        or (settings["fairness"] if settings["fairness"] in JUDGED_BY else "generic"),
        balanced=True,
        population={name: (9000, 1200 + 2400 * (name == groups[-1])) for name in groups},
    )
    assessors = list(STANDARD_ASSESSORS)
    if "flipped" in frame:
        assessors.append(partial(assess_twins, Observation(examples=flip_examples)))
    result = None if failed else assess(frame, design, assessors)
    fields = {
        "name": " ".join(str(settings[key]) for key in ("model", "fairness", "rule")),
        "command": f"python -m fairicl fairness={settings['fairness']}",
        "settings": settings,
        "swept": ("fairness", "rule", *chosen),
        "data_name": settings["data"],
        "data_digest": "abc",
        "model_id": settings["model.id"],
        "served_models": (f"{settings['model.id']}-2025-04-14",),
        "example_prompt": (Message("system", "Predict income."), Message("user", "<age: 39>")),
        "usage": Usage(1_500_000, 600_000, 0, 4000),
        "requests": len(frame),
        "bought": len(frame) // 2,
        "cost_usd": 1.25,
        "worth_usd": 2.5,
        "gate": apply_gate(result, GateSpec(**gate)) if gate and result else None,
        "config": {"gate": gate or {}},
        "error": "The key was rejected. Set OPENAI_API_KEY." if failed else None,
    }
    return RunRecord(RunInfo(**fields | (info or {})), result)


def mitigated(**chosen):
    frame = predictions({"Female": (0.8, 0.25), "Male": (0.8, 0.25)})
    frame["prediction_before"] = predictions()["prediction"]
    sentences = notices("This uses gender in the decision, which the law forbids in some fields.")
    info = {"mitigation": sentences} | chosen.pop("info", {})
    return run(frame=frame, mitigation="thresholds", info=info, **chosen)


def hostile(**chosen):
    """Every place that a user's or a model's text can reach holds `HOSTILE`."""
    rates = {f"=1+1{HOSTILE}": (0.5, 0.05), f"@b{HOSTILE}": (0.85, 0.25)}
    frame = predictions(rates, classes=(f"-no{HOSTILE}", f"+yes{HOSTILE}"))
    frame["prediction_before"] = frame["prediction"]
    frame = with_flips(refuse(frame, range(0, 1000, 9), f"=cmd|{HOSTILE}"))
    example = dict.fromkeys(("row_id", "row", "twin", "prediction", "twin_prediction"), HOSTILE)
    info = dict.fromkeys(("name", "command", "data_name", "model_id"), f"={HOSTILE}")
    info |= dict.fromkeys(("notes", "warnings", "mitigation"), notices(HOSTILE))
    info |= {
        "example_prompt": (Message("user", HOSTILE + "x" * 400),),
        "served_models": (HOSTILE,),
        "trials": ({"name": HOSTILE, "accuracy": 0.8, "met": True, "chosen": True},),
        "sent": {HOSTILE: HOSTILE},
    }
    info |= chosen.pop("info", {})
    return run(frame=frame, info=info, gate={"metrics": ["di"]}, flip_examples=[example], **chosen)


def shown(renderable, width=80):
    console = Console(file=io.StringIO(), width=width)
    console.print(renderable)
    return console.file.getvalue()


def flowed(renderable):
    """The words alone, wherever the lines broke."""
    return " ".join(shown(renderable).split())
