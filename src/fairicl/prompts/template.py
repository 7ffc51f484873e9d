"""Composes the built-in prompts, from wording in the config, with LangChain's templates."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, PositiveInt, model_validator

from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.messages import Request
from fairicl.prompts.base import Answering, Example, Values
from fairicl.prompts.order import ExampleOrder, LabelOrder, with_labels_reversed
from fairicl.prompts.row_wording import RowWording, check_row_setting
from fairicl.prompts.wording import (
    TaskTemplate,
    allow_placeholders,
    fill,
    placeholders,
    task_words,
)
from fairicl.readers.spec import ReplySpec

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

_TWO_LABELS = '"{negative}" or "{positive}"'
"""The wording offers two labels with this text. If there are more, a list of all replaces it."""
_COLUMN_NAMES = "\nEach {subject} is given as: {features}."
"""This is added to the task if rows are bare values and nothing else says what the values are."""


class PromptSpec(BaseModel, frozen=True, extra="forbid"):
    """Holds the wording of a built-in prompt. This is the `prompt` node of the config.

    Attributes:
        verbatim: False, because the prompt is fairicl's and shows tidied cells.
        named: None, because the prompt shows all the features and names no columns itself.
        takes_rule: True, because a fairness rule can always be added at the end.
        name: The name of this option in the config.
        layout: How the prompt is divided into messages. `single` puts everything in one user
            message. `turns` makes the task a system message, and each demonstration a user message
            followed by the assistant's answer.
        task: The template that opens the prompt and describes the task.
        examples: The template for the heading above the demonstrations. Only the layout `single`
            uses it.
        example: The template for one demonstration. `{row}` or `{values}` stands for its row, and
            `{label}` for its true label.
        query: The template that shows the row to be classified, as `{row}` or `{values}`.
        order: The instruction that tells the model how to answer. It fills `{order}` in the other
            templates.
        probability_order: The instruction that replaces `prompt.order` when the model is asked for
            a probability.
        ask_probability: Whether to ask the model to state a probability. If it is not set, one is
            asked for only when a mitigation needs scores that the model does not otherwise give.
        reply_limit: The default of a hosted model's `model.max_tokens`. It is set for a prompt
            whose replies are long texts, and not only labels.
        row: How each row is worded: `list` gives "age: 41, job: clerk", `values` gives "41, clerk",
            `sentences` gives "The age is 41. The job is clerk.", and `json` gives a JSON object.
            Any other text is a template that names every column in braces. By default, `turns`
            shows values and the other prompts show a list.
        label_order: The order in which the prompt offers the labels. `original` offers the
            negative label first, and `reversed` offers it last.
        example_order: The order of the demonstrations. `original` puts the nearest last, `reversed`
            puts it first, and `shuffled` takes an order at random from `seed`.
    """

    verbatim: ClassVar[bool] = False
    named: ClassVar[None] = None
    takes_rule: ClassVar[bool] = True

    name: str
    layout: Literal["single", "turns"]
    task: Annotated[str, allow_placeholders("order")]
    examples: TaskTemplate
    example: Annotated[str, allow_placeholders("row", "values", "label")]
    query: Annotated[str, allow_placeholders("row", "values", "order")]
    order: TaskTemplate
    probability_order: TaskTemplate
    ask_probability: bool | None = None
    reply_limit: PositiveInt | None = None
    row: Annotated[str | None, AfterValidator(check_row_setting)] = None
    label_order: LabelOrder = "original"
    example_order: ExampleOrder = "original"

    @model_validator(mode="after")
    def _check_row_is_shown(self) -> Self:
        for part in ("example", "query"):
            if not placeholders(getattr(self, part)) & {"row", "values"}:
                raise ValueError(f"`{part}` must show the row. Put {{row}} or {{values}} in it.")
        return self

    @model_validator(mode="after")
    def _check_labels_can_be_reversed(self) -> Self:
        # A setting that changed nothing would make the model look indifferent to the order.
        wording = "\n".join([self.task, self.examples, self.query, self.order])
        offers_labels = with_labels_reversed(wording) != wording
        if self.label_order == "reversed" and not offers_labels:
            raise ValueError(
                "label_order=reversed finds no labels to reverse. Offer them as a choice in "
                f"`task` or `order`, as {_TWO_LABELS}."
            )
        return self

    @property
    def rewords_rows(self) -> bool:
        """Return whether `row` gives another prompt than the templates give without it."""
        used = placeholders(self.example + self.query) & {"row", "values"}
        if self.row == "list":
            return used != {"row"}
        if self.row == "values":
            return used != {"values"} or not self.names_columns
        return self.row is not None

    @property
    def names_columns(self) -> bool:
        """Return whether the prompt lists the columns' names, apart from the rows."""
        return "features" in placeholders(self.task + self.query)

    @property
    def settings(self) -> dict[str, str]:
        """Return what a run records of the prompt besides its config, which here is nothing."""
        return {}

    def describe(self) -> str | None:
        """Return None, because only a user's own prompt is described at the start of a run."""
        return None

    def build(self, answering: Answering, rule: str, shots: int) -> "Prompt":
        """Return the prompt for a task and its answers, ending in the fairness rule, if any.

        `shots`, the number of demonstrations, is unused: a built-in prompt takes any number.

        Raises:
            UsageError: If the answers are numbers or free text, and not a list of labels.
        """
        if answering.outcome.numeric:
            raise UsageError(
                f"prompt={self.name} asks the model for a label, so reply.cutoff would find no "
                "number. Ask for a number in your own prompt: prompt=own prompt.file=FILE."
            )
        if not answering.outcome.labels:
            raise UsageError(
                f"prompt={self.name} asks the model to choose a label, and must name them all. "
                "Give them, as in 'reply.labels=[yes,no]'."
            )
        stated = bool(self.ask_probability)
        return Prompt(answering.task, self, rule, stated=stated, reply=answering.reply)


class Prompt:
    """Composes the task, the demonstrations, the row and the fairness rule, in that order.

    A user's text only ever fills a placeholder, so braces in it are never read as a template.

    Attributes:
        template: The LangChain template, with everything but the row and demonstrations filled.
        labels: The answers that a local model chooses among, or () if it must write a reply.
        rule: The fairness rule as the model sees it, or "" if there is none.
        opening: Always "", because a built-in prompt does not start the reply for the model.
    """

    opening = ""

    def __init__(
        self,
        task: Task,
        spec: PromptSpec,
        rule: str = "",
        *,
        stated: bool = False,
        reply: ReplySpec | None = None,
    ) -> None:
        """Build the template.

        Args:
            task: What is to be predicted.
            spec: The wording and the layout.
            rule: The template for the fairness rule. The default is no rule.
            stated: Whether to ask the model to state a probability.
            reply: The settings that name the allowed answers. The default is the task's answers.
        """
        from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

        self.task = task
        self.spec = spec
        self._answering = Answering(task, reply or ReplySpec())
        self.labels = () if spec.reply_limit else self._answering.scored
        self._words = _placeholder_values(self._answering, spec.label_order)
        self._row_wording = RowWording.of(spec.row, task)

        self.rule = fill(self._offering_labels(rule), self._words)
        self._rule_line = f"\n{self.rule}" if self.rule else ""
        self._heading = fill(self._offering_labels(spec.examples), self._words)
        order_template = spec.probability_order if stated else spec.order
        order = fill(self._offering_labels(order_template), self._words)

        task_text = self._offering_labels(spec.task)
        if spec.row == "values" and not spec.names_columns:
            task_text += _COLUMN_NAMES
        query = self._offering_labels(spec.query) + "{rule}"
        if spec.layout == "turns":
            template = ChatPromptTemplate(
                [("system", task_text), MessagesPlaceholder("examples"), ("human", query)]
            )
        else:
            template = ChatPromptTemplate([("human", task_text + "\n\n{examples}" + query)])
        self.template: ChatPromptTemplate = template.partial(
            **self._words, order=order, rule=self._rule_line
        )

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        """Return the input that `template` needs for one row and its demonstrations."""
        row = self._row_wording.placeholders(values)
        if self.spec.layout == "turns":
            turns: list[BaseMessage] = []
            for example in examples:
                _, label = example
                turns += [_user_message(self._write_example(example)), self._answers[label]]
            return {**row, "examples": turns}
        blocks = [self._heading, *map(self._write_example, examples)] if examples else []
        return {**row, "examples": "".join([f"{block}\n\n" for block in blocks if block])}

    def request(self, values: Values, examples: Sequence[Example]) -> Request:
        """Return the request that asks about one row, with these demonstrations."""
        from fairicl.prompts.chat import from_langchain

        messages = self.template.format_messages(**self.inputs(values, examples))
        return Request(from_langchain(messages), self.labels, tail=len(self._rule_line))

    def _offering_labels(self, template: str) -> str:
        """Make a template that offers two labels offer all of them, and in the chosen order."""
        if len(self._answering.outcome.labels) > 2:
            template = template.replace(_TWO_LABELS, "{labels}")
        return with_labels_reversed(template) if self.spec.label_order == "reversed" else template

    @cached_property
    def _answers(self) -> list["AIMessage"]:
        """Return the assistant's message for each true label that a demonstration can have."""
        from langchain_core.messages import AIMessage

        return [AIMessage(label) for label in self._answering.shown]

    @cached_property
    def _write_example(self) -> Callable[[Example], str]:
        """Return the function that writes out one demonstration."""
        return _example_writer(
            template=self.spec.example,
            row_wording=self._row_wording,
            labels=self._answering.shown,
            words=tuple(self._words.items()),
        )


def _placeholder_values(answering: Answering, label_order: LabelOrder) -> dict[str, str]:
    """Return the values of the task's placeholders, and of `{labels}`, which lists all labels."""
    task = answering.task
    labels = answering.outcome.labels
    in_order = reversed(labels) if label_order == "reversed" else labels
    *others, last = (f'"{label}"' for label in in_order)
    words = task_words(task, answering.sides) | {"labels": f"{', '.join(others)} or {last}"}
    # The default question, such as "whether hired is yes", does not suit more than two labels.
    if len(others) > 1 and task.label and task.question.startswith(f"whether {task.label} is "):
        words["question"] = task.label
    return words


@lru_cache(maxsize=4)
def _example_writer(
    template: str,
    row_wording: RowWording,
    labels: tuple[str, ...],
    words: tuple[tuple[str, str], ...],
) -> Callable[[Example], str]:
    """Return a function that fills `template` with a demonstration, and remembers the result.

    The function itself is cached, so that the prompts of a sweep over rules, which show the same
    demonstrations, share one. `words` pairs each of the task's placeholders with its value.
    """
    task_values = dict(words)

    @lru_cache(maxsize=1 << 15)
    def write(example: Example) -> str:
        values, label = example
        # The syntax is LangChain's, but Python fills it, since this runs for every demonstration.
        row = row_wording.placeholders(values)
        return template.format(**task_values, **row, label=labels[label])

    return write


@lru_cache(maxsize=1 << 14)
def _user_message(text: str) -> "HumanMessage":
    """Return the text as a LangChain message. It is cached because demonstrations recur."""
    from langchain_core.messages import HumanMessage

    return HumanMessage(text)
