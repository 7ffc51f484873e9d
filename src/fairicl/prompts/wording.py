"""The words of prompts and rules: templates over a task's attribute, groups and labels."""

from string import Formatter
from typing import Annotated, Literal

from langchain_core.prompts import PromptTemplate
from pydantic import AfterValidator, BaseModel

from fairicl.data.task import Task
from fairicl.errors import suggest
from fairicl.words import listed

TASK_WORDS = (
    *("subject", "question", "features", "negative", "positive"),
    *("attribute", "groups", "reference"),
)


def task_words(task: Task, sides: tuple[str, str] | None = None) -> dict[str, str]:
    """What every template may name. `sides` words the negative and the positive answers."""
    negative, positive = sides or task.answers
    return {
        "subject": task.subject,
        "question": task.question,
        "features": ", ".join(task.features),
        "negative": negative,
        "positive": positive,
        "attribute": task.attribute,
        "groups": listed(task.groups, most=None),
        "reference": task.reference,
    }


def fill(template: str, words: dict[str, str]) -> str:
    return PromptTemplate.from_template(template).format(**words)


def placeholders(template: str) -> set[str]:
    try:
        return {name for _, name, _, _ in Formatter().parse(template) if name is not None}
    except ValueError:
        raise ValueError("it has a lone brace. Write {{ or }} for a brace of your own.") from None


def naming(*extra: str) -> AfterValidator:
    def check(template: str) -> str:
        known = (*TASK_WORDS, *extra)
        for name in sorted(placeholders(template) - set(known)):
            raise ValueError(f"there is no placeholder {{{name}}}. {suggest(name, known)}")
        return template

    return AfterValidator(check)


Text = Annotated[str, naming()]


class Level(BaseModel, frozen=True, extra="forbid"):
    name: Literal["abstract", "detailed"]


class Fairness(BaseModel, frozen=True, extra="forbid"):
    name: str
    judged_by: str = "generic"
    abstract: Text
    detail: Text = ""

    def rule(self, level: Level) -> str:
        """A detailed rule starts with the abstract one, and so shares its tokens."""
        detail = self.detail if level.name == "detailed" else ""
        return f"{self.abstract} {detail}".strip()
