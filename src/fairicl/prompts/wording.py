"""The words of a prompt, as config: templates over a task's attribute, groups and labels."""

from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, model_validator

from fairicl.data.task import Task
from fairicl.errors import suggest
from fairicl.words import listed

TASK_WORDS = (
    *("subject", "question", "features", "negative", "positive"),
    *("attribute", "groups", "reference"),
)


def task_words(task: Task) -> dict[str, str]:
    """What every template may name."""
    return {
        "subject": task.subject,
        "question": task.question,
        "features": ", ".join(task.features),
        "negative": task.answers[0],
        "positive": task.answers[1],
        "attribute": task.attribute,
        "groups": listed(task.groups, most=None),
        "reference": task.reference,
    }


def placeholders(template: str) -> set[str]:
    try:
        return {name for _, name, _, _ in Formatter().parse(template) if name is not None}
    except ValueError:
        raise ValueError("it has a lone brace. Write {{ or }} for a brace of your own.") from None


def _naming(*extra: str) -> AfterValidator:
    def check(template: str) -> str:
        known = (*TASK_WORDS, *extra)
        for name in sorted(placeholders(template) - set(known)):
            raise ValueError(f"there is no placeholder {{{name}}}. {suggest(name, known)}")
        return template

    return AfterValidator(check)


Text = Annotated[str, _naming()]


class PromptSpec(BaseModel, frozen=True, extra="forbid"):
    name: str
    layout: Literal["single", "turns"]
    task: Annotated[str, _naming("order")]
    examples: Text
    example: Annotated[str, _naming("row", "values", "label")]
    query: Annotated[str, _naming("row", "values", "order")]
    order: Text
    probability_order: Text
    ask_probability: bool | None = None
    """None: only when a mitigation needs scores that the model does not give."""

    @model_validator(mode="after")
    def _shows_the_row(self) -> Self:
        for part in ("example", "query"):
            if not placeholders(getattr(self, part)) & {"row", "values"}:
                raise ValueError(f"`{part}` must show the row. Put {{row}} or {{values}} in it.")
        return self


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
