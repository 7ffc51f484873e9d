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
    """The model is what makes the decisions. It may be a hosted language model, a local one, your
    own code, or a baseline that uses no language model. See docs/models.md and
    docs/local-models.md."""
    prompt: Annotated[PromptSpec | OwnPromptSpec, BeforeValidator(_prompt_spec)]
    """The prompt is how the task, the demonstrations and a row are put to a language model. Any
    change of wording makes new requests, which are paid for again. See docs/prompts.md."""
    rule: Level
    """This group chooses how fully the fairness rule is worded. It has no effect with
    `fairness=none`."""
    fairness: Fairness
    """This group chooses the fairness rule that is added to the prompt, and with it the criterion
    that the run is judged by. docs/prompts.md shows how to add a rule of your own."""
    retriever: Annotated[
        Retriever,
        BeforeValidator(component_builder("retriever", Retriever)),
        PlainSerializer(with_target),
    ]
    """The retriever chooses the demonstrations for each row from the pool. To write your own, see
    docs/own-retriever.md."""
    demos: DemosSpec
    """This group says which rows of the pool may be shown as demonstrations."""
    reply: ReplySpec = ReplySpec()
    """These keys say where the answer stands in a reply, and which answers count as positive. A
    built-in prompt needs none of them. See docs/replies.md."""
    shots: Whole
    """The number of demonstrations, or labelled examples, in each prompt."""
    seed: Annotated[Whole, Field(lt=2**32)]
    """The seed of every random draw, such as the choice of test rows."""

    @property
    def sends_prompts(self) -> bool:
        """Return whether the model is prompted, which a baseline and a user's function are not."""
        return self.model.classifier == LanguageModel.classifier


class Spending(BaseModel, frozen=True, extra="forbid"):
    """Says how answers are requested, paid for and stored. It is the same for a whole sweep."""

    dry_run: bool = False
    """Whether to print the number of requests and their estimated price, and then stop. A dry run
    needs no API key, and covers a whole sweep. With `until=verdict`, it also gives the likely cost
    of reaching a verdict. See docs/cost.md."""
    budget_usd: NonNegativeFloat | None = None
    """The most that the whole command may spend, in US dollars. A command whose estimate is higher
    is refused before it spends anything. With `until=verdict`, the run stops at this amount. If it
    is not set, there is no limit."""
    batch: bool = False
    """Whether to use the batch service of OpenAI or Gemini, which charges half the list price and
    may take 24 hours. It applies to a whole sweep."""
    batch_poll: PositiveFloat = 30.0
    """The number of seconds between checks on a batch job."""
    offline: bool = False
    """Whether to use stored answers only. The command then fails if an answer is missing. It
    applies to a whole sweep."""
    store: str | None = None
    """The answer store, as the path of a SQLite file or as a `postgresql://` URL. If it is not set,
    it is `FAIRICL_STORE`, or else `answers.sqlite` in the cache folder. It applies to a whole
    sweep. See docs/store.md."""
    export: Path | None = None
    """A file to write the command's answers to, such as `answers.jsonl.gz`, so that it can be
    replayed elsewhere with no key. One file covers a whole sweep."""
    shards: Annotated[Whole, Field(gt=0)] | None = None
    """The number of workers that a sweep's requests are divided among when a Hydra launcher is
    used. If it is not set, it is the launcher's `n_jobs`, or else 4. See docs/sweeps.md."""

    @property
    def free(self) -> bool:
        """Say whether nothing may be called or downloaded."""
        return self.offline or self.dry_run
