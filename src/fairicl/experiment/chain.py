"""A classifier as one LangChain runnable, for a user to take away."""

from typing import Any

import pandas as pd
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableLambda

from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.unlabelled import new_rows
from fairicl.errors import UsageError
from fairicl.models.base import LanguageModel
from fairicl.models.replies import reply_of
from fairicl.prompts.replies import Reading


def build_chain(classifier: ModelClassifier) -> Runnable[dict[str, Any], Reading]:
    model, task = classifier.recipe.model, classifier.task
    if not (isinstance(model, LanguageModel) and isinstance(classifier, PromptedClassifier)):
        raise UsageError(f"model={model.name} has no prompt. Choose a language model.")
    if classifier.needs_search:
        raise UsageError(
            "demos=fcg must be fitted first. Use FairICLClassifier, or demos=balanced."
        )
    model.check_ready()
    selector = classifier.retrieval and classifier.retrieval.selector

    def retrieve(row: dict[str, Any]) -> dict[str, Any]:
        [values] = new_rows(task, pd.DataFrame([row]), need_group=False).texts()
        found = (
            selector.select_examples(dict(zip(task.features, values, strict=True)))
            if selector
            else []
        )
        ids = [one["row_id"] for one in found]
        return classifier.prompt.inputs(values, list(classifier.shown(ids).values()))

    def read(message: BaseMessage) -> Reading:
        status, value, score, source = classifier.reader.read(reply_of(message))
        positive = None if value is None else classifier.outcome.is_positive(value)
        return Reading(status, positive, score, source)

    return (
        RunnableLambda(retrieve)
        | classifier.prompt.template
        | model.chat_model(classifier.prompt.labels)
        | RunnableLambda(read)
    )
