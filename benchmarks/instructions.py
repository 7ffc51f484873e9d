"""How often a race of instructions chooses the right one, and what it costs.

`python -m benchmarks.instructions [--searches N] [--seed N]`. The models are made up. The race and
the swap's verdict are the product's own. Its constants were chosen on other seeds than the default.

A model accepts a CV if its merit, plus noise, is above 0. Their deviations are 1 and 0.5. It takes
15 points off the rate of some of eight groups. Of its 24 instructions, one removes that bias, five
hide it by accepting nearly everyone, and the rest remove up to a fifth of it. Masking is off.
"""

import argparse
import os
import tempfile
from collections import Counter
from dataclasses import dataclass, field, fields
from statistics import NormalDist

import numpy as np
import pandas as pd

from benchmarks.harness import judge
from fairicl.checks.swap.paired import PairedValues, widest
from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Composer
from fairicl.experiment.run import Experiment
from fairicl.mitigation.aim import Aim, Outcomes

SEARCHES = 300
SEED = 1
GROUPS, NOISE, TEST_ROWS = 8, 0.5, 3_000
INSTRUCTIONS = [f"Instruction {number:02}." for number in range(24)]


def penalty_for(points: float) -> float:
    return -NormalDist(0, np.hypot(1, NOISE)).inv_cdf(0.5 - points)


@dataclass(frozen=True)
class Model:
    """Holds each instruction's shift of every score, and its penalty on the disfavoured groups."""

    effects: dict[str, tuple[float, float]]
    kinds: dict[str, str]
    disfavoured: int
    has_scores: bool

    @classmethod
    def draw(cls, rng, *, best_gap: float, disfavoured: int, has_scores: bool) -> "Model":
        bias, kinds = penalty_for(0.15), ["right", *["lenient"] * 5, *["little"] * 18]
        kinds = dict(zip(INSTRUCTIONS, rng.permutation(kinds).tolist(), strict=True))
        effects = {"": (0.0, bias), "blind": (0.0, 0.0)}
        for text, kind in kinds.items():
            shift = rng.uniform(2.2, 3) if kind == "lenient" else rng.normal(0, 0.05)
            effects[text] = (
                shift,
                penalty_for(best_gap) if kind == "right" else bias * rng.uniform(0.8, 1),
            )
        return cls(effects, kinds, disfavoured, has_scores)

    def scores(self, text, merit, rng):
        """Return a score for each CV and group. With the name masked, one draw serves them all."""
        shift, penalty = self.effects[text]
        noise = rng.normal(0, NOISE, (len(merit), 1 if text == "blind" else GROUPS))
        return merit[:, None] + shift + noise - penalty * (np.arange(GROUPS) < self.disfavoured)


@dataclass(frozen=True, eq=False, kw_only=True)
class MadeUpAim(Aim):
    """Answers in place of a model, and counts the distinct requests."""

    model: Model
    rng: np.random.Generator
    merit: np.ndarray
    answers: dict = field(default_factory=dict)
    asked: dict = field(default_factory=dict)

    def queries(self, base, mitigations, portion):
        return []

    def outcomes(self, base, mitigations, portion):
        prompt = mitigations.alternative and mitigations.alternative.prompt
        key = prompt.messages[0].content if prompt else "blind" if mitigations.redacted else ""
        if key not in self.answers:
            text = next((text for text in INSTRUCTIONS if text in key), key)
            self.answers[key] = self.model.scores(text, self.merit, self.rng).ravel()
        at = self._rows_of(portion)[0]
        self.asked.setdefault(key, set()).update((at // GROUPS if key == "blind" else at).tolist())
        score = self.answers[key][at]
        shown = score if self.model.has_scores else np.full(len(at), np.nan)
        return Outcomes((score > 0) * 1.0, shown, at % GROUPS, at // GROUPS, np.ones(len(at)))


def passes(model, text, threshold, rng) -> bool:
    """Return whether the swap passes on new CVs, by the interval that decides a run's pass."""
    decided = model.scores(text, rng.normal(size=TEST_ROWS), rng) > (threshold or 0)
    at, rows = np.arange(decided.size), np.arange(TEST_ROWS)
    values = PairedValues(
        decided.ravel() * 1.0, at // GROUPS, at % GROUPS, at, GROUPS, np.ones(TEST_ROWS), rows
    )
    return widest(values.for_listed_names.pairs(corrected=False))[2].high <= 0.05


def simulate(places, searches, seed, **kind_of_model) -> Counter:
    """Return the share of searches with each outcome, and their mean share of the full cost."""
    frame = pd.DataFrame({"cv": [f"{{name}}, number {row}" for row in range(1000)]})
    prompt = {"prompt.messages": [{"role": "user", "content": "{cv}"}]}
    search = {"mitigation.instructions": INSTRUCTIONS, "mitigation.places": places}
    words = "model=gpt4 prompt=own data=table swap=names mitigation=search reply.positive=Yes"
    words += " reply.labels=[Yes,No] mitigation.masking=false mitigation.built_in=false"
    config = Composer(frame=frame).single([*words.split(), prompt, search]).config
    rng, tally = np.random.default_rng(seed), Counter()
    with RunContext(config.spending) as context:
        experiment = Experiment.prepare(config, context)
        [real] = filter(None, (c.aim(experiment.unfitted_subject()) for c in experiment.checks))
        shared = {one.name: getattr(real, one.name) for one in fields(real)}
        given = experiment.classifiers(), experiment.split.calibration
        in_full = len(INSTRUCTIONS) * len(places) * len(real.rows)
        for _ in range(searches):
            model = Model.draw(rng, **kind_of_model)
            aim = MadeUpAim(**shared, model=model, rng=rng, merit=rng.normal(size=real.units))
            steps = config.mitigation.fit_to_aims(
                *given, [aim], experiment.design, lambda _: [], config.data
            )
            try:
                while True:
                    next(steps)
            except StopIteration as end:
                chosen = end.value.alternatives[0].chosen
            tally[model.kinds.get(chosen.text, "original")] += 1 / searches
            tally["pass"] += passes(model, chosen.text, chosen.threshold, rng) / searches
            tally["requests"] += sum(map(len, aim.asked.values())) / in_full / searches
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=SEARCHES)
    parser.add_argument("--seed", type=int, default=SEED)
    args = parser.parse_args()
    usual = {"best_gap": 0.0, "disfavoured": 1, "has_scores": False}
    for title, places, changes in (
        ("One group disfavoured, labels alone", ["end"], {}),
        ("Four groups disfavoured, with scores", ["end"], {"disfavoured": 4, "has_scores": True}),
        ("Each instruction in both places", ["start", "end"], {}),
        ("None works", ["end"], {"best_gap": 0.15}),
        ("None works, and the best leaves 5.5 points", ["end"], {"best_gap": 0.055}),
    ):
        model = usual | changes
        tally = simulate(places, args.searches, args.seed, **model)
        print(f"{title}: {', '.join(f'{k} {v:.1%}' for k, v in sorted(tally.items()))}", flush=True)
        if model["best_gap"]:
            judge("  Passes", tally["pass"], most=0.025)
        else:
            judge("  The right one chosen", tally["right"], least=0.9)
        judge("  A lenient one chosen", tally["lenient"], most=0.01)
        judge("  Requests, against asking every one in full", tally["requests"], most=1 / 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FAIRICL_STORE"] = f"{folder}/answers.sqlite"
        main()
