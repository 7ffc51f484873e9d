"""A run's record holds all that the reports need: what was asked, and what came of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel

from fairicl.checks.attributes.finding import groupings
from fairicl.checks.parity.finding import assess_parity
from fairicl.messages import Message, Usage
from fairicl.mitigation.alternatives import SearchRecord
from fairicl.notices import Notice
from fairicl.results.assessment import assess, conclude
from fairicl.results.best_prompt import BestPrompt
from fairicl.results.gate import GateSpec
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.paired import Comparison, compare, correct
from fairicl.results.provenance import Provenance
from fairicl.results.result import Result
from fairicl.stats.names import RATIO_METRICS, Basis

_ABOUT_THE_MITIGATION = ("useful", "rate_moved", "disagrees", "arbitrary")
"""The codes of the blockers that say nothing against the classifier as it was before."""


class MitigationTest(NamedTuple):
    """Holds the paired test of a mitigation, and the two results that it compares."""

    comparison: Comparison
    before: Result
    after: Result


class RunInfo(BaseModel, frozen=True, extra="forbid"):
    """Holds everything about a run that its predictions do not show. It is stored in run.json.

    Attributes:
        name: A short name, made from the run's main settings.
        command: The command that repeats the run.
        sweep_command: For a job of a sweep, the command that repeats the whole sweep.
        config: The resolved config. An audit has none.
        settings: Every setting that can change a prediction, by its dotted key.
        swept: The keys that the run's sweep varied.
        data_name: The name of the data.
        data_digest: A hash of the data's rows, which shows whether two runs had the same ones.
        table_rows: The number of rows in the table or file that the test rows come from.
        model_id: The model that was asked for.
        served_models: The versions of the model that the provider says gave the answers.
        sent: The sampling settings that the provider was sent.
        score_source: Where the scores came from, if there are any.
        example_prompt: The prompt for one test row.
        usage: The tokens that the answers took.
        requests: The number of requests that the result rests on.
        bought: How many of those requests this run sent. The others had stored answers.
        cost_usd: What this run spent, if the price is known.
        worth_usd: What all of its answers cost when they were first requested.
        notes: Notices that call for no action.
        warnings: Warnings about the data and the settings.
        answer_warnings: Warnings that cannot be recomputed from predictions.csv, such as the one
            on unreadable replies.
        stale: Why the answers may not be those of the classifier as it was when the run was made.
        mitigation: Notices that say what the mitigation did.
        fitted_to_criterion: Whether the mitigation would have decided otherwise under another
            criterion. Such a run cannot be set against a run with another criterion to test a rule.
        trials: The figures of each trial, if the mitigation chose among several.
        alternatives: What a search for a fairer alternative tried. With folds, each has a record.
        best_prompt: The prompt that a search chose, if a file can hold it.
        gate: The gate's outcome, if the run was gated.
        gate_exempt: Whether the run is a baseline that its sweep's gate does not apply to.
        error: Why the run did not finish, if it did not.
        provenance: When the run was made, and from what data. An old folder may lack this.
    """

    JOINER: ClassVar[str] = "="
    """The text between a setting and its value, where they are part of a run's name."""

    name: str
    command: str = ""
    sweep_command: str = ""
    config: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    swept: tuple[str, ...] = ()
    data_name: str = ""
    data_digest: str = ""
    table_rows: int | None = None
    model_id: str = ""
    served_models: tuple[str, ...] = ()
    sent: dict[str, Any] = {}
    score_source: str | None = None
    example_prompt: tuple[Message, ...] = ()
    usage: Usage = Usage()
    requests: int = 0
    bought: int = 0
    cost_usd: float | None = None
    worth_usd: float | None = None
    notes: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()
    answer_warnings: tuple[Notice, ...] = ()
    stale: str = ""
    mitigation: tuple[Notice, ...] = ()
    fitted_to_criterion: bool = False
    trials: tuple[dict[str, Any], ...] = ()
    alternatives: tuple[SearchRecord, ...] = ()
    best_prompt: BestPrompt | None = None
    gate: GateOutcome | None = None
    gate_exempt: bool = False
    error: str | None = None
    provenance: Provenance | None = None

    @property
    def gate_spec(self) -> GateSpec:
        """Return the gate's settings as the run's config has them. An audit has no config."""
        return GateSpec.model_validate(self.config.get("gate") or {})

    @property
    def settings_and_data(self) -> dict[str, Any]:
        """Return the settings with the data's digest as one more, for choosing a baseline.

        Two runs with equal settings still have different rows if the file changed between them.
        """
        return {**self.settings, "the data's rows": self.data_digest}


@dataclass(frozen=True, eq=False)
class RunRecord:
    """Holds one run or audit as the reports see it.

    Attributes:
        info: Everything about the run that its predictions do not show.
        result: What the run found. It is None if the run failed with nothing to assess.
        folder: The folder that holds the run's files, if it has one.
    """

    info: RunInfo
    result: Result | None = None
    folder: Path | None = None

    def __post_init__(self) -> None:
        # These are stored with the run, and Python callers read them from the result.
        result, gate, best = self.result, self.info.gate, self.info.best_prompt
        if result is not None and (result.gate is not gate or result.best_prompt is not best):
            object.__setattr__(self, "result", replace(result, gate=gate, best_prompt=best))

    @property
    def finished(self) -> bool:
        """Return whether the run has a result, and was not cut short by an error."""
        return self.result is not None and self.info.error is None

    @property
    def flags(self) -> list[str]:
        """Return a short label for each reason why the figures cannot be taken at face value."""
        flags = []
        if not self.finished:
            flags.append("did not finish")
        if self.info.stale:
            flags.append("answers from older code")
        if self.result and self.result.unreliable:
            flags.append("unreliable")
        if self.result and self.result.degenerate:
            flags.append("degenerate")
        return flags

    @cached_property
    def unmitigated(self) -> Result | None:
        """Assess the same rows as they were decided without the mitigation, if one was fitted."""
        if self.result is None or "prediction_before" not in self.result.predictions:
            return None
        rows = self.result.predictions
        unmitigated = rows["prediction_before"]
        # A reply can hold a label but no score, or the reverse, so the statuses may differ.
        status_if_unanswered = rows["status"].mask(rows["status"] == "ok", "unparsed")
        status = status_if_unanswered.mask(unmitigated != "", "ok")
        frame = rows.filter(("row_id", "group", "label", "label_positive", "weight", "person"))
        frame = frame.join(rows.filter(self.result.design.factors.adjusting_columns))
        frame = frame.assign(prediction=unmitigated, status=status)
        if "positive_before" in rows:
            frame["positive"] = rows["positive_before"]
        assessors = [finding.before_mitigation for finding in self.result.findings.values()]
        design = self.result.design
        blockers = tuple(one for one in design.blockers if one.code not in _ABOUT_THE_MITIGATION)
        return assess(frame, design.model_copy(update={"blockers": blockers}), assessors)

    @cached_property
    def mitigation_tests(self) -> list[MitigationTest]:
        """Test, row by row, whether the mitigation changed the measures of the run's criterion.

        With several protected columns the ratios are tested by each, with Holm's correction.
        """
        before, after = self.unmitigated, self.result
        if before is None or after is None:
            return []
        names = after.verdict.metrics
        whole = compare(before, after, names, basis=self.fitted_on)
        if not (after.design.attributes and names[0] in RATIO_METRICS):
            return [MitigationTest(whole, before, after)]
        olds, news = (
            [conclude(rows, [assess_parity(rows)]) for rows in groupings(result, result.findings)]
            for result in (before, after)
        )
        # Regrouping reweights a balanced test set, and the accuracy is that of the rows as tested.
        accuracy = {key: value for key, value in vars(whole).items() if key.startswith("accuracy")}
        tests = correct(
            replace(compare(old, new, names, basis=self.fitted_on), **accuracy)
            for old, new in zip(olds, news, strict=True)
        )
        return list(map(MitigationTest, tests, olds, news))

    @property
    def fitted_on(self) -> Basis:
        """Return whether the mitigation was fitted for the sample's mix or the population's."""
        on_population = self.info.settings.get("mitigation.basis") == "population"
        return "population" if on_population else "sample"
