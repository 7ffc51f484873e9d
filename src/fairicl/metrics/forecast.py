"""Where a sequential design would stop, for a made-up classifier that is fair or clearly unfair.

The rounds are the design's own. Normal intervals stand in for the real ones, which are too slow.
"""

import math
from dataclasses import dataclass

import numpy as np

from fairicl.metrics.allocation import EDGE, LogRates
from fairicl.metrics.counts import Coded, Codes, Floats
from fairicl.metrics.intervals import z_score
from fairicl.metrics.looks import Look, family
from fairicl.metrics.names import JUDGED_BY, RATIO_METRICS, VerdictWord, combine
from fairicl.metrics.stopping import SequentialDesign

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


@dataclass(frozen=True, eq=False)
class Scenario:
    design: SequentialDesign
    cap: int
    labelled: bool
    unfair: bool
    swap_groups: int = 0
    tolerance: float = 0.0

    @property
    def aims(self) -> list[str]:
        """A gate on accuracy is taken to be clear, and a ratio with no labels is not judged."""
        ratios = ("di", "impact", *RATIO_METRICS * self.labelled)
        known = (*ratios, "swap", "flip_rate", "max_flip_rate")
        return [aim for aim in dict.fromkeys(self.design.aims) if aim in known]

    @property
    def selection_rate(self) -> float | None:
        """What every group gets, whatever its labels. None where only error rates are judged."""
        if not {"di", "impact"} & set(self.aims):
            return None
        negative, positive = self.design.strata.totals.sum(axis=0).tolist()
        return float(positive / (negative + positive)) if positive and negative else 0.5

    @property
    def wronged(self) -> int:
        """The group whose rate the unfair classifier halves: the largest but the reference."""
        setup, sizes = self.design.setup, self.design.strata.sizes.sum(axis=1)
        return int(np.argmax(sizes * (np.array(setup.groups) != setup.reference)))

    def forecast(self) -> Forecast:
        rng = np.random.default_rng(0)
        trials = sorted((self._trial(rng) for _ in range(TRIALS)), key=lambda one: len(one[0]))
        mean = round(sum(len(strata) for strata, _ in trials) / TRIALS)
        typical = next(strata for strata, _ in trials if len(strata) >= mean)
        most, settled = len(trials[TRIALS * 9 // 10][0]), sum(done for _, done in trials) / TRIALS
        return Forecast(tuple(typical[:mean].tolist()), max(most, mean), settled)

    def _rates(self) -> Floats:
        """The chance of a positive answer, by group and label."""
        totals = self.design.strata.totals
        rates = np.tile([1 - RIGHT, RIGHT], (len(totals), 1))
        cut = np.where(np.arange(len(totals)) == self.wronged, 1 - self.unfair / 2, 1.0)[:, None]
        if (rate := self.selection_rate) is not None:
            only_favourable = self.design.setup.adverse and "di" not in self.aims
            return np.repeat(1 - (1 - rate) * cut if only_favourable else rate * cut, 2, axis=1)
        if "accuracy" in self.aims:
            return np.column_stack([1 - RIGHT * cut, RIGHT * cut])
        if "treatment" in self.aims:
            wrong = (1 - RIGHT) * (totals.min(axis=1, keepdims=True) + 1) / (totals + 1)
            return np.column_stack([wrong[:, 0], 1 - wrong[:, 1] * cut[:, 0]])
        return np.asarray(rates * cut)

    def _trial(self, rng: np.random.Generator) -> tuple[Codes, bool]:
        design, aims, rates = self.design, self.aims, self._rates()
        strata = np.zeros(0, dtype=np.intp)
        label_luck, answer_luck, flip_luck = rng.random((3, self.cap))
        changed = rng.random((self.cap, self.swap_groups)) < NOISE / 2
        changed[:, :1] |= rng.random(changed[:, :1].shape) < SWAP_GAP * self.unfair
        draw = design.next_round()
        while draw:
            strata = np.concatenate([strata, draw.order])[: self.cap]
            rows, group = len(strata), strata // 2
            label = strata % 2 if design.by_label else (label_luck[:rows] < 0.5) * self.labelled
            said = answer_luck[:rows] < rates[group, label.astype(np.intp)]
            codes = label.astype(np.intp), np.full(rows, self.labelled), said.astype(np.intp)
            coded = Coded(group, *codes, np.zeros_like(group), len(rates))
            look, verdicts = draw.look(rows - draw.before), {}
            for aim in aims:
                if aim == "swap":
                    verdicts[aim] = self._swap(changed[:rows].mean(axis=0), look)
                elif aim.endswith("flip_rate"):
                    flips = int((flip_luck[:rows] < FLIPS[self.unfair]).sum())
                    limit = design.gate.max_flip_rate if aim == "max_flip_rate" else None
                    verdicts[aim] = _flips(flips, limit or design.setup.flip_limit, look)
                else:
                    verdicts[aim] = self._ratio(aim, coded, look)
            still = self._open(verdicts)
            if not still or rows == self.cap:
                return strata, not still
            draw = None if look.last else design.draw(coded, still, look.number + 1)
        return strata, False

    def _open(self, verdicts: dict[str, VerdictWord]) -> list[str]:
        """As in `unsettled`: the criterion, the gate and the twins each need their own verdict."""
        design, found = self.design, []
        own = (*JUDGED_BY[design.setup.criterion], "swap")
        for names in (own, design.gate.names, ("flip_rate",) * design.twins):
            known = {name: verdicts[name] for name in names if name in verdicts}
            if combine(known.values()) == "inconclusive":
                found += [name for name, verdict in known.items() if verdict == "inconclusive"]
        return list(dict.fromkeys(found))

    def _ratio(self, metric: str, coded: Coded, look: Look) -> VerdictWord:
        design = self.design
        asked = (coded if design.by_label else coded.without_labels()).cell_sizes()
        rates: LogRates = design.rates(metric, coded, asked)
        judged = np.outer(~design.strata.tiny, ~design.strata.tiny)
        pairs = np.triu(judged, 1)
        gap = np.abs(np.subtract.outer(rates.value, rates.value))[pairs]
        reach = z_score(family(max(len(gap), 1), look)) * np.sqrt(rates.variances(asked)[pairs])
        return _verdict(bool((gap + reach <= EDGE).all()), bool((gap - reach > EDGE).any()))

    def _swap(self, changed: Floats, look: Look) -> VerdictWord:
        z = z_score(family(math.comb(self.swap_groups, 2), look))
        gap, variance = float(np.ptp(changed)), float(changed.max() + changed.min())

        def reach(rows: int) -> float:
            step = z**2 / rows / 2
            return step + math.sqrt(z**2 * variance / rows + step**2)

        least = gap - z * math.sqrt(variance / look.rows)
        fails = least > max(self.tolerance - reach(self.cap), 0)
        return _verdict(gap + reach(look.rows) <= self.tolerance, fails)


def _flips(flips: int, limit: float, look: Look) -> VerdictWord:
    from scipy.special import betainc

    below = float(betainc(flips + 0.5, look.rows - flips + 0.5, limit))
    tail = 0.025 / family(1, look)
    return _verdict(1 - below <= tail, below < tail)


def _verdict(passes: bool, fails: bool) -> VerdictWord:
    return "pass" if passes else "fail" if fails else "inconclusive"
