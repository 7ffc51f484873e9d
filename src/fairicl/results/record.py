"""A run as the reports see it: what was asked, and what came of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel

from fairicl.messages import Message, Usage
from fairicl.mitigation.alternatives import SearchRecord
from fairicl.notices import Notice
from fairicl.results.assessment import assess
from fairicl.results.gate import GateSpec
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.paired import Comparison, compare
from fairicl.results.provenance import Provenance
from fairicl.results.result import Result
from fairicl.stats.names import Basis


class RunInfo(BaseModel, frozen=True, extra="forbid"):
    """Everything about a run that its predictions do not show."""

    JOINER: ClassVar[str] = "="
    """Between a setting and its value, where they name a run."""

    name: str
    command: str = ""
    sweep_command: str = ""
    """That of the whole sweep, for one of its jobs."""
    config: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    """Whatever can change a prediction, under dotted keys."""
    swept: tuple[str, ...] = ()
    data_name: str = ""
    data_digest: str = ""
    table_rows: int | None = None
    """Of the table or file that the test rows come from."""
    model_id: str = ""
    served_models: tuple[str, ...] = ()
    sent: dict[str, Any] = {}
    """The sampling settings that the provider was sent."""
    score_source: str | None = None
    example_prompt: tuple[Message, ...] = ()
    usage: Usage = Usage()
    requests: int = 0
    bought: int = 0
    cost_usd: float | None = None
    """Spent by this run."""
    worth_usd: float | None = None
    """What all its answers cost when they were bought."""
    notes: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()
    answer_warnings: tuple[Notice, ...] = ()
    """Warnings that cannot be recomputed from predictions.csv, such as those on unread replies."""
    stale: str = ""
    """Why the answers may not be those of the classifier as it was when this ran."""
    mitigation: tuple[Notice, ...] = ()
    """Sentences on what the mitigation did."""
    trials: tuple[dict[str, Any], ...] = ()
    alternatives: tuple[SearchRecord, ...] = ()
    """What `mitigation=search` tried: one record, or one for each fold."""
    gate: GateOutcome | None = None
    gate_exempt: bool = False
    error: str | None = None
    provenance: Provenance | None = None
    """None for a run from before this was recorded."""

    @property
    def gate_spec(self) -> GateSpec:
        """Return the gate's settings as the run's config has them. An audit has no config."""
        return GateSpec.model_validate(self.config.get("gate") or {})


@dataclass(frozen=True, eq=False)
class RunRecord:
    info: RunInfo
    result: Result | None = None
    """None if the run failed with nothing to score."""
    folder: Path | None = None

    def __post_init__(self) -> None:
        # The gate's outcome is stored with the run, and Python callers read it from the result.
        if self.result is not None and self.result.gate is not self.info.gate:
            object.__setattr__(self, "result", replace(self.result, gate=self.info.gate))

    @cached_property
    def before(self) -> Result | None:
        """The same rows as they were decided without the mitigation."""
        if self.result is None or "prediction_before" not in self.result.predictions:
            return None
        rows = self.result.predictions
        earlier = rows["prediction_before"]
        # A reply can hold a label but no score, or the reverse, so the statuses may differ.
        status = rows["status"].where(rows["status"] != "ok", "unparsed").where(earlier == "", "ok")
        kept = ("row_id", "group", "label", "label_positive", "weight", "person")
        frame = rows.filter(kept).assign(prediction=earlier, status=status)
        if "positive_before" in rows:
            frame["positive"] = rows["positive_before"]
        assessors = [finding.before_mitigation for finding in self.result.findings.values()]
        return assess(frame, self.result.design, assessors)

    @cached_property
    def mitigated(self) -> Comparison | None:
        """The mitigation's effect, paired, by the run's criterion."""
        if self.result is None or self.before is None:
            return None
        return compare(self.before, self.result, self.result.verdict.metrics, basis=self.fitted_on)

    @property
    def fitted_on(self) -> Basis:
        on_population = self.info.settings.get("mitigation.basis") == "population"
        return "population" if on_population else "sample"

    @property
    def flags(self) -> list[str]:
        """Why its figures cannot be taken at face value."""
        found = {
            "did not finish": not self.finished,
            "answers from older code": bool(self.info.stale),
            "unreliable": self.result is not None and self.result.unreliable,
            "degenerate": self.result is not None and self.result.degenerate,
        }
        return [flag for flag, raised in found.items() if raised]

    @property
    def finished(self) -> bool:
        return self.result is not None and self.info.error is None
