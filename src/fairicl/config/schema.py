"""The typed schema of a run. Each layer's own classes describe its part."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pandas as pd
from hydra.utils import get_class, instantiate
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    InstanceOf,
    NonNegativeFloat,
    PlainSerializer,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fairicl.data.spec import DataSpec
from fairicl.data.split import SplitSpec
from fairicl.errors import UsageError, suggest
from fairicl.metrics import JUDGED_BY, GateSpec
from fairicl.mitigation import MitigationSpec, check
from fairicl.models.base import HostedModel, LanguageModel, Model
from fairicl.models.baselines import Baseline
from fairicl.perturbations.swaps import Swap
from fairicl.prompts.own import OwnPromptSpec
from fairicl.prompts.template import PromptSpec
from fairicl.prompts.wording import Fairness, Level
from fairicl.readers.spec import ReplySpec
from fairicl.retrieval import DemosSpec, Retriever

Whole = Annotated[int, Field(ge=0, strict=True)]
Schema = TypeVar("Schema", bound=BaseModel)


def _built(key: str, base: type[BaseModel]) -> Callable[[Any], Any]:
    def build(node: Any) -> Any:
        if not isinstance(node, Mapping):
            return node
        target = node.get("_target_")
        try:
            kind = get_class(str(target))
        except (ImportError, ValueError):
            raise UsageError(f"{key}._target_={target}: there is no such class.") from None
        # Saved classifiers name their classes too, and opening one must not call anything else.
        if not issubclass(kind, base):
            raise UsageError(f"{key}._target_={target} is not a subclass of {base.__name__}.")
        make = instantiate({"_target_": target, "_partial_": True})
        try:
            return make(**{name: value for name, value in node.items() if name != "_target_"})
        except ValidationError as error:
            raise UsageError(_explain(error, key)) from None

    return build


def _with_target(component: BaseModel) -> dict[str, Any]:
    kind = type(component)
    return {
        "_target_": f"{kind.__module__}.{kind.__qualname__}",
        **component.model_dump(mode="json"),
    }


def _prompt(node: Any) -> Any:
    if not isinstance(node, Mapping):
        return node
    return validate(OwnPromptSpec if node.get("layout") == "own" else PromptSpec, node, "prompt")


def _swap(node: Any) -> Any:
    return None if node == {"name": "none"} else _built("swap", Swap)(node)


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """Everything that turns a pool of labelled rows into a score for a new row."""

    model: Annotated[Model, BeforeValidator(_built("model", Model)), PlainSerializer(_with_target)]
    prompt: Annotated[PromptSpec | OwnPromptSpec, BeforeValidator(_prompt)]
    rule: Level
    fairness: Fairness
    retriever: Annotated[
        Retriever, BeforeValidator(_built("retriever", Retriever)), PlainSerializer(_with_target)
    ]
    demos: DemosSpec
    reply: ReplySpec = ReplySpec()
    shots: Whole
    seed: Annotated[Whole, Field(lt=2**32)]


class Spending(BaseModel, frozen=True, extra="forbid"):
    """How answers are bought. One setting covers a whole sweep."""

    dry_run: bool = False
    budget_usd: NonNegativeFloat | None = None
    batch: bool = False
    batch_poll: PositiveFloat = 30.0
    offline: bool = False
    store: str | None = None
    export: Path | None = None
    shards: Annotated[Whole, Field(gt=0)] | None = None

    @property
    def free(self) -> bool:
        """Whether nothing may be called or downloaded."""
        return self.offline or self.dry_run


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


def validate(schema: type[Schema], values: Mapping[str, Any], key: str = "") -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise UsageError(_explain(error, key)) from None


def _explain(error: ValidationError, prefix: str) -> str:
    """The first fault, in the words of the command line."""
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, UsageError):
        return str(cause)
    # Pydantic puts the members of a union, such as `tuple[str, ...]`, in the path.
    path = [str(part) for part in fault["loc"] if "[" not in str(part)]
    key = ".".join(filter(None, [prefix, *path]))
    if fault["type"] == "extra_forbidden":
        # The value is left out: it may be a key, given where none belongs.
        return f"{key} is not a setting. Remove it; `--cfg job` lists the settings."
    if fault["type"] == "missing":
        return f"{key} is not set. Add {key}=..."
    if cause is not None:
        return f"{key}: {cause}"
    need = fault["msg"].replace("Input should", "must").replace("a valid integer", "a whole number")
    need = need.replace("greater than or equal to", "at least").partition(", unable")[0]
    return (
        f"{key}={fault['input']} will not do: it {need}."
        if need.startswith("must")
        else (f"{key}={fault['input']} will not do. {need}.")
    )
