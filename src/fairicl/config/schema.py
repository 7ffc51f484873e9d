"""The typed schema of a run. Each layer's own classes describe its part."""

from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fairicl.classifiers.recipe import Recipe, Spending
from fairicl.components import component_builder
from fairicl.data.spec import DataSpec
from fairicl.data.split import SplitSpec
from fairicl.errors import UsageError, suggest
from fairicl.mitigation.spec import MitigationSpec, check
from fairicl.models.base import HostedModel, LanguageModel
from fairicl.models.baselines import Baseline
from fairicl.perturbations.swaps import Swap
from fairicl.prompts.wording import Fairness
from fairicl.results.gate import GateSpec
from fairicl.retrieval import DemosSpec
from fairicl.stats.names import JUDGED_BY


def _swap(node: Any) -> Any:
    return None if node == {"name": "none"} else component_builder("swap", Swap)(node)


class Config(Recipe, Spending, frozen=True):
    swap: Annotated[Swap | None, BeforeValidator(_swap)] = None
    mitigation: MitigationSpec
    data: DataSpec
    frame: InstanceOf[pd.DataFrame] | None = Field(default=None, exclude=True, repr=False)
    """A Python caller's table, in place of `data.path`."""
    split: SplitSpec
    until: Literal["verdict"] | None = None
    protocol: str
    criterion: str
    counterfactual: bool
    hold_demos: bool
    twin_control: bool | None = None
    explain: bool = False
    gate: GateSpec
    candidates: tuple[tuple[Fairness, DemosSpec], ...] = ()
    """What `mitigation=auto` or `search` tries, each composed from its own config file."""
    mlflow_experiment: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
    mlflow_rows: Annotated[bool, Field(strict=True)] | None = None
    """Whether people's text, ids and the pool go to MLflow. None: only to this machine's disk."""
    save_classifier: bool

    @field_validator("data")
    @classmethod
    def _with_the_prompts_columns(cls, data: DataSpec, info: ValidationInfo) -> DataSpec:
        prompt = info.data.get("prompt")
        if swap := info.data.get("swap"):
            data = data.model_copy(update={"optional_groups": True, "wanted": swap.columns})
        own, mitigation = bool(prompt and prompt.verbatim), info.data.get("mitigation")
        # A search needs the name to mask it, but must not add it to a built-in prompt.
        if mitigation and (mitigation.masks or (own and mitigation.name == "search")):
            data = data.model_copy(update={"wanted": (*data.wanted, mitigation.column)})
        if prompt is None or not own:
            return data
        return data.model_copy(update={"verbatim": True, "named": prompt.named})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.criterion not in JUDGED_BY:
            raise UsageError(
                f"criterion={self.criterion} is not a definition of fairness. "
                + suggest(self.criterion, JUDGED_BY)
            )
        files = [key for key in ("source", "path", "test_path") if getattr(self.data, key)]
        if self.frame is not None and files:
            fix = "choose data=table" if files[0] == "source" else f"set data.{files[0]} to None"
            raise UsageError(f"The rows are in the DataFrame, so no file is read: {fix}.")
        check(self.mitigation, self.criterion)
        if isinstance(self.model, Baseline):
            self.model.check_shots(self.shots)
        self._check_prompt()
        if self.hold_demos and not (self.twins or self.swap):
            raise UsageError("hold_demos=true is about twins. Add counterfactual=true.")
        if self.twin_control and not self.twins:
            raise UsageError("twin_control=true is about twins. Add counterfactual=true.")
        if self.twin_control and not isinstance(self.model, LanguageModel):
            raise UsageError(f"model={self.model.name} has no noise. Leave out twin_control=true.")
        self._check_swap()
        if self.until and self.split.balanced:
            raise UsageError(
                "until=verdict chooses each round's mix itself, and weights it back to the "
                "table's. Leave out split.balanced=true."
            )
        if self.until and self.gate.basis == "sample":
            raise UsageError(
                "until=verdict judges the table's own mix alone. Leave out gate.basis=sample."
            )
        return self

    def _check_swap(self) -> None:
        if not self.swap:
            if "swap" in self.gate.metrics:
                raise UsageError("gate.metrics=[swap] needs a swap. Add swap=names.")
            return
        by_group = {
            "counterfactual=true": self.counterfactual,
            "explain=true": self.explain,
            "gate.max_flip_rate": self.gate.max_flip_rate is not None,
            f"mitigation={self.mitigation.name}": self.mitigation.fitted,
            **{f"gate.metrics=[{metric}]": metric != "swap" for metric in self.gate.metrics},
        }
        if not self.data.protected and (key := next(filter(by_group.get, by_group), None)):
            raise UsageError(f"{key} needs the rows' own groups. Add data.protected=COLUMN.")

    def _check_prompt(self) -> None:
        if not isinstance(self.model, LanguageModel):
            if self.prompt.verbatim:
                raise UsageError(
                    f"model={self.model.name} takes no prompt. Leave out prompt=own, or choose "
                    "a language model."
                )
            return
        needs = f"mitigation={self.mitigation.name} needs a score for each row"
        number = "Ask for a number, and read it with reply.cutoff=N"
        if not self.mitigation.needs_scores:
            return
        if self.reply.cutoff is None and not self.needs_label_scores:
            raise UsageError(f"{needs}, and a label in a field or a pattern has none. {number}.")
        unscored = self.model.scores is None and not self.prompt.ask_probability
        if self.needs_label_scores and self.prompt.verbatim and unscored:
            raise UsageError(f"{needs}, and {self.model.id} gives no log-probabilities. {number}.")

    @property
    def needs_label_scores(self) -> bool:
        """Whether a mitigation needs to know how likely the model found each label."""
        reply = self.reply
        return (
            self.mitigation.fitted and reply.cutoff is None and not (reply.field or reply.pattern)
        )

    @property
    def takes_rule(self) -> bool:
        return self.model.classifier == LanguageModel.classifier and self.prompt.takes_rule

    @property
    def twins(self) -> bool:
        return self.counterfactual or self.gate.max_flip_rate is not None

    @property
    def controls_twins(self) -> bool:
        """Whether any twins come with a control, which asks each row afresh to measure noise.

        By default they do for a hosted model that is not sent a temperature of 0.
        """
        if self.twin_control is not None:
            return self.twin_control
        return isinstance(self.model, HostedModel) and self.model.sent.get("temperature") != 0

    @property
    def spending(self) -> Spending:
        return Spending(**{name: getattr(self, name) for name in Spending.model_fields})

    @property
    def recipe(self) -> Recipe:
        parts = {name: getattr(self, name) for name in Recipe.model_fields}
        if self.prompt.ask_probability is None:
            scores = self.model.scores if isinstance(self.model, LanguageModel) else "own"
            # A local model that writes its reply gives no logits.
            unscored = scores is None or (scores == "logits" and bool(self.prompt.reply_limit))
            ask = unscored and self.mitigation.fitted
            parts["prompt"] = self.prompt.model_copy(update={"ask_probability": ask})
        return Recipe(**parts)
