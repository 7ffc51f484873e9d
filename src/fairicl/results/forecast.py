"""Where a sequential design would stop, for a made-up classifier that is fair or clearly unfair.

The rounds are the design's own. Normal intervals stand in for the real ones, which are too slow.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairicl.checks.swap.further_names import FurtherNames
from fairicl.results.stopping import SequentialDesign
from fairicl.stats.allocation import EDGE, LogRates
from fairicl.stats.counts import Coded, Codes, Floats
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import ALPHA, JUDGED_BY, RATIO_METRICS, VerdictWord, combine

TRIALS = 100
RIGHT = 0.8
"""Of each true label's rows, where error rates are judged."""
FLIPS = (0.01, 0.2)
"""The flip rates of the fair classifier and of the unfair one."""
NOISE = 0.05
"""How often any other name or phrase changes a decision."""
SWAP_GAP = 0.2


@dataclass(frozen=True)
class Forecast:
    strata: tuple[int, ...]
    """The draws of a run of the mean length."""
    most: int
    """Nine runs in ten stop by this many rows."""
    settled: float
    """The share that reach a verdict."""
    passes: int = 1
    """The mean number of a swap's passes over the rows, rounded."""


class _Trial(NamedTuple):
    strata: Codes
    settled: bool
    passes: int = 1


@dataclass(frozen=True, eq=False)
class Scenario:
    sequential: SequentialDesign
    cap: int
    labelled: bool
    unfair: bool
    swap_groups: int = 0
    tolerance: float = 0.0
    further_names: FurtherNames | None = None
    most_passes: int = 1
    """The passes of a swap over the rows that the cap allows."""

    @property
    def aims(self) -> list[str]:
        """A gate on accuracy is taken to be clear, and a ratio with no labels is not judged."""
        ratios = ("di", "impact", *RATIO_METRICS * self.labelled)
        known = (*ratios, "swap", "flip_rate", "max_flip_rate")
        return [aim for aim in dict.fromkeys(self.sequential.aims) if aim in known]

    @property
    def selection_rate(self) -> float | None:
        """What every group gets, whatever its labels. None where only error rates are judged."""
        if not {"di", "impact"} & set(self.aims):
            return None
        negative, positive = self.sequential.strata.totals.sum(axis=0).tolist()
        return float(positive / (negative + positive)) if positive and negative else 0.5

    @property
    def wronged(self) -> int:
        """The group whose rate the unfair classifier halves: the largest but the reference."""
        design, sizes = self.sequential.design, self.sequential.strata.sizes.sum(axis=1)
        return int(np.argmax(sizes * (np.array(design.groups) != design.reference)))

    def forecast(self) -> Forecast:
        rng = np.random.default_rng(0)
        trials = sorted((self._trial(rng) for _ in range(TRIALS)), key=lambda one: len(one.strata))
        mean = round(sum(len(trial.strata) for trial in trials) / TRIALS)
        typical = next(trial.strata for trial in trials if len(trial.strata) >= mean)
        return Forecast(
            strata=tuple(typical[:mean].tolist()),
            most=max(len(trials[TRIALS * 9 // 10].strata), mean),
            settled=sum(trial.settled for trial in trials) / TRIALS,
            passes=round(sum(trial.passes for trial in trials) / TRIALS),
        )

    def _rates(self) -> Floats:
        """The chance of a positive answer, by group and label."""
        totals = self.sequential.strata.totals
        rates = np.tile([1 - RIGHT, RIGHT], (len(totals), 1))
        cut = np.where(np.arange(len(totals)) == self.wronged, 1 - self.unfair / 2, 1.0)[:, None]
        if (rate := self.selection_rate) is not None:
            only_favourable = self.sequential.design.adverse and "di" not in self.aims
            return np.repeat(1 - (1 - rate) * cut if only_favourable else rate * cut, 2, axis=1)
        if "accuracy" in self.aims:
            return np.column_stack([1 - RIGHT * cut, RIGHT * cut])
        if "treatment" in self.aims:
            wrong = (1 - RIGHT) * (totals.min(axis=1, keepdims=True) + 1) / (totals + 1)
            return np.column_stack([wrong[:, 0], 1 - wrong[:, 1] * cut[:, 0]])
        return np.asarray(rates * cut)

    def _trial(self, rng: np.random.Generator) -> _Trial:
        sequential, aims, rates = self.sequential, self.aims, self._rates()
        strata = np.zeros(0, dtype=np.intp)
        label_luck, answer_luck, flip_luck = rng.random((3, self.cap))
        changed = rng.random((self.cap, self.swap_groups)) < NOISE / 2
        changed[:, :1] |= rng.random(changed[:, :1].shape) < SWAP_GAP * self.unfair
        draw = sequential.next_round()
        while draw:
            strata = np.concatenate([strata, draw.order])[: self.cap]
            rows, group = len(strata), strata // 2
            label = strata % 2 if sequential.by_label else (label_luck[:rows] < 0.5) * self.labelled
            said = answer_luck[:rows] < rates[group, label.astype(np.intp)]
            codes = label.astype(np.intp), np.full(rows, self.labelled), said.astype(np.intp)
            coded = Coded(group, *codes, np.zeros_like(group), len(rates))
            look, verdicts = draw.look(rows - draw.before), {}
            for aim in aims:
                if aim == "swap":
                    verdicts[aim] = self._swap(changed[:rows].mean(axis=0), look, rows)
                elif aim.endswith("flip_rate"):
                    flips = int((flip_luck[:rows] < FLIPS[self.unfair]).sum())
                    limit = sequential.gate.max_flip_rate if aim == "max_flip_rate" else None
                    verdicts[aim] = _flips(flips, limit or sequential.design.flip_limit, look)
                else:
                    verdicts[aim] = self._ratio(aim, coded, look)
            still = self._open(verdicts)
            if "swap" in still and look.last:
                verdicts["swap"], passes = self._with_further_names(look, rng)
                return _Trial(strata, not self._open(verdicts), passes)
            if not still or rows == self.cap:
                return _Trial(strata, not still)
            draw = None if look.last else sequential.draw(coded, still, look.number + 1)
        return _Trial(strata, False)

    def _with_further_names(self, look: Look, rng: np.random.Generator) -> tuple[VerdictWord, int]:
        """Return the swap's verdict and its passes, once the rows have run out."""
        names, passes = self.further_names, 1
        verdict: VerdictWord = "inconclusive"
        while names and verdict == "inconclusive" and passes < self.most_passes:
            passes = names.next_passes(look.rows, passes)
            noise = rng.binomial(look.rows * passes, NOISE / 2, self.swap_groups)
            rates = noise / (look.rows * passes)
            rates[0] += SWAP_GAP * self.unfair
            verdict = self._swap(rates, names.look(look, passes, last=False), look.rows, passes)
        return verdict, passes

    def _open(self, verdicts: dict[str, VerdictWord]) -> list[str]:
        """As in `unsettled`: the criterion, the gate and the twins each need their own verdict."""
        sequential, found = self.sequential, []
        own = (*JUDGED_BY[sequential.design.criterion], "swap")
        for names in (own, sequential.gate.names, ("flip_rate",) * sequential.twins):
            known = {name: verdicts[name] for name in names if name in verdicts}
            if combine(known.values()) == "inconclusive":
                found += [name for name, verdict in known.items() if verdict == "inconclusive"]
        return list(dict.fromkeys(found))

    def _ratio(self, metric: str, coded: Coded, look: Look) -> VerdictWord:
        sequential = self.sequential
        asked = (coded if sequential.by_label else coded.without_labels()).cell_sizes()
        rates: LogRates = sequential.rates(metric, coded, asked)
        judged = np.outer(~sequential.strata.tiny, ~sequential.strata.tiny)
        pairs = np.triu(judged, 1)
        gap = np.abs(np.subtract.outer(rates.value, rates.value))[pairs]
        error = np.sqrt(rates.variances(asked)[pairs])
        high = gap + z_score(family(1, look)) * error
        low = gap - z_score(family(max(len(gap), 1), look)) * error
        return _verdict(bool((high <= EDGE).all()), bool((low > EDGE).any()))

    def _swap(self, changed: Floats, look: Look, rows: int, passes: int = 1) -> VerdictWord:
        """Judge a swap in which these shares of each group's decisions were changed."""
        gap, variance = float(np.ptp(changed)), float(changed.max() + changed.min())
        error = math.sqrt(variance / rows / passes)
        step = math.log(2 * family(1, look) / ALPHA) / rows / 2
        high = gap + step + math.hypot(z_score(family(1, look)) * error, step)
        low = gap - z_score(family(math.comb(self.swap_groups, 2), look)) * error
        return _verdict(high <= self.tolerance, low > self.tolerance)


def _flips(flips: int, limit: float, look: Look) -> VerdictWord:
    from scipy.special import betainc

    below = float(betainc(flips + 0.5, look.rows - flips + 0.5, limit))
    tail = 0.025 / family(1, look)
    return _verdict(1 - below <= tail, below < tail)


def _verdict(passes: bool, fails: bool) -> VerdictWord:
    return "pass" if passes else "fail" if fails else "inconclusive"
