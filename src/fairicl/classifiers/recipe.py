"""Defines the settings of a classifier, and those that say how its answers are paid for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PlainSerializer,
    PositiveFloat,
)

from fairicl.components import component_builder, validate, with_target
from fairicl.models.base import LanguageModel, Model
from fairicl.prompts.own import OwnPromptSpec
from fairicl.prompts.template import PromptSpec
from fairicl.prompts.wording import Fairness, Level
from fairicl.readers.spec import ReplySpec
from fairicl.retrieval import DemosSpec, Retriever

Whole = Annotated[int, Field(ge=0, strict=True)]


def _prompt_spec(node: Any) -> Any:
    """Validate a prompt's config as the kind of prompt that its `layout` names."""
    if not isinstance(node, Mapping):
        return node
    return validate(OwnPromptSpec if node.get("layout") == "own" else PromptSpec, node, "prompt")


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """Holds every setting that turns a pool of labelled rows into a score for a new row."""

    model: Annotated[
        Model, BeforeValidator(component_builder("model", Model)), PlainSerializer(with_target)
    ]
    prompt: Annotated[PromptSpec | OwnPromptSpec, BeforeValidator(_prompt_spec)]
    rule: Level
    fairness: Fairness
    retriever: Annotated[
        Retriever,
        BeforeValidator(component_builder("retriever", Retriever)),
        PlainSerializer(with_target),
    ]
    demos: DemosSpec
    reply: ReplySpec = ReplySpec()
    shots: Whole
    seed: Annotated[Whole, Field(lt=2**32)]

    @property
    def sends_prompts(self) -> bool:
        """Return whether the model is prompted, which a baseline and a user's function are not."""
        return self.model.classifier == LanguageModel.classifier


class Spending(BaseModel, frozen=True, extra="forbid"):
    """Says how answers are requested, paid for and stored. It is the same for a whole sweep."""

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
        """Say whether nothing may be called or downloaded."""
        return self.offline or self.dry_run
