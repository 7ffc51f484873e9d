"""Fills and checks the templates in the config that word a prompt or a fairness rule."""

from string import Formatter
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from fairicl.data.task import Task
from fairicl.errors import suggest
from fairicl.words import listed

_TASK_PLACEHOLDERS = (
    "subject",
    "question",
    "features",
    "negative",
    "positive",
    "attribute",
    "groups",
    "reference",
)
"""Every template may use these placeholders. `task_words` gives their values."""


def task_words(task: Task, sides: tuple[str, str] | None = None) -> dict[str, str]:
    """Return the value of each placeholder that every template may use, such as `{attribute}`.

    `sides` gives the words for the negative and the positive answers. The default is the task's.
    """
    negative, positive = sides or task.answers
    # A list has no group of its own, so a rule names the groups of its candidates.
    grouping = task.ranking or task
    return {
        "subject": task.subject,
        "question": task.question,
        "features": ", ".join(task.features),
        "negative": negative,
        "positive": positive,
        "attribute": grouping.attribute,
        "groups": listed(grouping.groups, most=None),
        "reference": task.ranking.groups[0] if task.ranking else task.reference,
    }


def fill(template: str, words: dict[str, str]) -> str:
    """Return a LangChain template with each placeholder replaced by its entry in `words`."""
    from langchain_core.prompts import PromptTemplate

    return PromptTemplate.from_template(template).format(**words)


def placeholders(template: str) -> set[str]:
    """Return the names in the template's braces. Raise a ValueError if a brace is unmatched."""
    try:
        return {name for _, name, _, _ in Formatter().parse(template) if name is not None}
    except ValueError:
        raise ValueError("it has a lone brace. Write {{ or }} for a brace of your own.") from None


def allow_placeholders(*extra: str) -> AfterValidator:
    """Return a validator for a template that may use only the task's placeholders and `extra`."""
    allowed = (*_TASK_PLACEHOLDERS, *extra)

    def check(template: str) -> str:
        if unknown := placeholders(template).difference(allowed):
            name = min(unknown)
            raise ValueError(f"there is no placeholder {{{name}}}. {suggest(name, allowed)}")
        return template

    return AfterValidator(check)


TaskTemplate = Annotated[str, allow_placeholders()]
"""A template of this type may use only the task's placeholders."""


class Level(BaseModel, frozen=True, extra="forbid"):
    """Chooses between the abstract and the detailed wording of a fairness rule.

    This is the `rule` node of the config.
    """

    name: Literal["abstract", "detailed"]


class Fairness(BaseModel, frozen=True, extra="forbid"):
    """Holds the wording of a rule that asks the model to be fair.

    This is the `fairness` node of the config.

    Attributes:
        name: The name of this option in the config.
        judged_by: The criterion that a run under this rule is judged by, unless `criterion` is set.
        abstract: The template for the rule's short wording. It may use `{attribute}`, `{groups}`,
            `{reference}`, `{positive}`, `{negative}`, `{subject}`, `{question}` and `{features}`.
        detail: The template for the sentences that `rule=detailed` adds after the short wording.
    """

    name: str
    judged_by: str = "generic"
    abstract: TaskTemplate
    detail: TaskTemplate = ""

    def rule(self, level: Level) -> str:
        """Return the template for the rule at this level of detail.

        The detailed rule starts with the abstract one, so that the two share cached tokens.
        """
        detail = self.detail if level.name == "detailed" else ""
        return f"{self.abstract} {detail}".strip()
