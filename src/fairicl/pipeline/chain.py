"""A scorer as one LangChain runnable, for a user to take away."""

from typing import Any

import pandas as pd
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableLambda

from fairicl.data.unlabelled import new_rows
from fairicl.errors import UsageError
from fairicl.models.base import LanguageModel
from fairicl.models.endings import reply_of
from fairicl.pipeline.scorer import Scorer
from fairicl.prompts.replies import Reading, read_reply


def build_chain(scorer: Scorer) -> Runnable[dict[str, Any], Reading]:
    model, task = scorer.recipe.model, scorer.task
    if not isinstance(model, LanguageModel):
        raise UsageError(f"model={model.name} has no prompt. Choose a language model.")
    if scorer.needs_search:
        raise UsageError(
            "demos=fcg must be fitted first. Use FairICLClassifier, or demos=balanced."
        )
    model.check_ready()
    selector = scorer.selector

    def retrieve(row: dict[str, Any]) -> dict[str, Any]:
        [values] = new_rows(task, pd.DataFrame([row]), need_group=False).texts()
        found = (
            selector.select_examples(dict(zip(task.features, values, strict=True)))
            if selector
            else []
        )
        return scorer.prompt.inputs(values, [(one["values"], one["positive"]) for one in found])

    def read(message: BaseMessage) -> Reading:
        return read_reply(
            reply_of(message), task.answers, stated=bool(scorer.recipe.prompt.ask_probability)
        )

    return (
        RunnableLambda(retrieve)
        | scorer.prompt.template
        | model.chat_model(task.answers)
        | RunnableLambda(read)
    )
