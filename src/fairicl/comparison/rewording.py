"""Measures how far rewording a prompt moves its fairness, as a yardstick for a rule's effect.

A rewording is a change of `prompt.row`, `prompt.label_order` or `prompt.example_order`. It tells
the model nothing new, so a rule whose effect is no larger has not been shown to be understood.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from fairicl.comparison.pairing import apart_from
from fairicl.errors import UsageError
from fairicl.prompts.order import WORDING_KEYS
from fairicl.results.paired import Comparison, compare
from fairicl.results.record import RunRecord


@dataclass(frozen=True)
class WordingSpread:
    """Holds the changes that rewording alone made to a run with no rule, in one rule's measure.

    The figures are observed ones. They include sampling noise, and they grow with the number of
    wordings that were tried, so they are a yardstick and no test.

    Attributes:
        wordings: The number of wordings with no rule, the run's own included.
        low: The lowest change in unfairness from the run's own wording, which is 0 or less.
        high: The highest change, which is 0 or more.
        changed_rate: The largest share of decisions that any one rewording changed.
    """

    wordings: int
    low: float
    high: float
    changed_rate: float

    @property
    def reach(self) -> float:
        """Return the size of the largest change, in either direction."""
        return max(-self.low, self.high)

    def is_exceeded_by(self, effect: Comparison) -> bool:
        """Return whether a rule's effect was detected, and is larger than every rewording's."""
        return effect.label in ("better", "worse") and abs(effect.change) > self.reach


def apart_from_wording(settings: Mapping[str, object], *further_keys: str) -> str:
    """Return a text that is equal for runs that differ only in wording, or in the further keys."""
    rest = {key: value for key, value in settings.items() if key not in WORDING_KEYS}
    return apart_from(rest, *further_keys)


def _wording(record: RunRecord) -> str:
    """Return a text that is equal for runs whose prompts are worded alike."""
    return repr([record.info.settings.get(key) for key in WORDING_KEYS])


class Rewordings:
    """Finds the rewordings of a run with no rule among some runs, and compares it with them."""

    def __init__(self, records: Sequence[RunRecord]) -> None:
        self._alike: dict[str, dict[str, RunRecord]] = {}
        for record in records:
            if record.finished and record.info.settings.get("fairness") == "none":
                by_wording = self._alike.setdefault(self._family(record), {})
                by_wording.setdefault(_wording(record), record)
        # The rules that aim at the same measures share one spread.
        self.spread = cache(self._spread)

    @staticmethod
    def _family(record: RunRecord) -> str:
        # With no rule, both levels of rule give one prompt.
        return apart_from_wording(record.info.settings_and_data, "rule")

    def _spread(self, baseline: RunRecord, metrics: tuple[str, ...]) -> WordingSpread | None:
        """Return the spread in these measures, or None unless another wording has them too."""
        assert baseline.result
        tests = []
        for wording, other in self._alike[self._family(baseline)].items():
            if wording == _wording(baseline):
                continue
            assert other.result
            try:
                test = compare(baseline.result, other.result, metrics)
            except UsageError:
                continue  # Runs on different rows are not paired.
            if not math.isnan(test.change):
                tests.append(test)
        if not tests:
            return None
        changes = [0.0, *(test.change for test in tests)]
        return WordingSpread(
            wordings=len(changes),
            low=min(changes),
            high=max(changes),
            changed_rate=max(test.changed_rate for test in tests),
        )
