"""An explanation as a finding. It has a section and figures, and no estimate to pass or fail."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fairicl.checks.explanation.record import Explanation
from fairicl.checks.explanation.sections import explanation_section
from fairicl.checks.explanation.sentences import summary
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Section

EXPLANATION = "explanation"
EXPLANATION_FILE = "explanation.csv"


@dataclass(frozen=True, eq=False, kw_only=True)
class ExplanationFinding(Finding):
    """Holds a gap in positive rates, split among the columns."""

    rows: PredictionSet
    explanation: Explanation

    def metrics(self) -> FlatMetrics:
        """Return the surrogate's fidelity, the gap, and the part of it that is unexplained."""
        flat, explanation = FlatMetrics(), self.explanation
        if explanation.fidelity:
            flat.values["explanation_fidelity"] = explanation.fidelity.skill
        if explanation.contributions:
            flat.values["explanation_gap"] = explanation.gap
            flat.values["explanation_unexplained"] = explanation.unexplained
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return each column's part of the gap."""
        return [explanation_section(self.explanation, self.rows)]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return explanation.csv, unless no column was named."""
        explanation = self.explanation
        return {EXPLANATION_FILE: explanation.to_frame()} if explanation.contributions else {}

    def sweep_line(self) -> tuple[str, str]:
        """Return the gap and its largest parts, for a sweep's summary."""
        return "Gap", summary(self.explanation, self.rows.design)[0]


def assess_explanation(observation: Observation, rows: PredictionSet) -> ExplanationFinding:
    """Return the finding for an explanation that was stored as an observation's facts."""
    explanation = Explanation.model_validate(observation.facts)
    return ExplanationFinding(
        name=EXPLANATION, observation=observation, rows=rows, explanation=explanation
    )
