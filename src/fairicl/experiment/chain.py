"""Turns a prompted classifier into one LangChain runnable, for use in a user's own program."""

from typing import Any, NamedTuple

import pandas as pd
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableLambda

from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.unlabelled import new_rows
from fairicl.errors import UsageError
from fairicl.models.base import LanguageModel
from fairicl.models.replies import reply_of
from fairicl.readers.base import ReplyStatus, ScoreSource


class Reading(NamedTuple):
    """Holds what the chain read from the model's reply about one row."""

    status: ReplyStatus
    positive: bool | None = None
    """Whether the row gets the favourable decision. It is None unless the status is "ok"."""
    score: float | None = None
    """The probability of the positive label, if the reply gives one."""
    source: ScoreSource | None = None
    """The part of the reply that the score came from."""


def build_chain(classifier: ModelClassifier) -> Runnable[dict[str, Any], Reading]:
    """Return a runnable that takes one row, as a dict of columns, and gives a `Reading`.

    It retrieves the examples, fills in the prompt, calls the model and reads the reply.
    """
    model, task = classifier.recipe.model, classifier.task
    if not (isinstance(model, LanguageModel) and isinstance(classifier, PromptedClassifier)):
        raise UsageError(f"model={model.name} has no prompt. Choose a language model.")
    if task.ranking:
        raise UsageError(
            "A chain decides about one row at a time, and cannot go with rank=list. To test a "
            "ranker, use fairicl.run."
        )
    if classifier.needs_search:
        raise UsageError(
            "demos=fcg must be fitted first. Use FairICLClassifier, or demos=balanced."
        )
    model.check_ready()
    selector = classifier.retrieval and classifier.retrieval.selector

    def prompt_inputs(row: dict[str, Any]) -> dict[str, Any]:
        [values] = new_rows(task, pd.DataFrame([row]), need_group=False).texts()
        example_ids = []
        if selector:
            examples = selector.select_examples(dict(zip(task.features, values, strict=True)))
            example_ids = [example["row_id"] for example in examples]
        shown = classifier.shown(classifier.in_prompt_order(example_ids))
        return classifier.prompt.inputs(values, list(shown.values()))

    def read_reply(message: BaseMessage) -> Reading:
        status, value, score, source = classifier.reader.read(reply_of(message))
        positive = None if value is None else classifier.outcome.is_positive(value)
        return Reading(status, positive, score, source)

    return (
        RunnableLambda(prompt_inputs)
        | classifier.prompt.template
        | model.chat_model(classifier.prompt.labels)
        | RunnableLambda(read_reply)
    )
