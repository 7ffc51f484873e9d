"""Turns a request into the tokens that a model reads, and the tokens that it writes into text."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from fairicl.errors import UsageError
from fairicl.messages import Message, Request
from fairicl.models.local.forks import Fork, find_forks
from fairicl.models.local.quiet import first_line
from fairicl.models.local.template import (
    PLAIN_TEMPLATE,
    answer_template,
    processor_template,
    with_fixed_date,
)
from fairicl.models.local.tree import ANY_OTHER, shared_length

_SHORTEST_PROMPT = (Message("user", "."),)
_CONTEXT_TOKENS = 8
"""This many tokens are enough to tell how the tokens after them are split and spaced."""


class Encoder:
    """Tokenizes prompts and labels with a causal model's chat template.

    Args:
        name: The model's name, for error messages.
        tokenizer: The model's tokenizer, from transformers.
        window: The most tokens that the model reads, if that is known.
        folder: The model's files, where a template is looked for if the tokenizer has none.
        end_tokens: The tokens that end a reply, beside the tokenizer's own.

    Attributes:
        version: 2 if version 1 of fairicl's encoding gave this model other tokens, and otherwise 1.
            Answers must not be stored under a lower version than this.
    """

    def __init__(
        self,
        name: str,
        tokenizer: Any,
        window: int | None,
        folder: Path | None = None,
        end_tokens: Iterable[int] = (),
    ) -> None:
        self.window = window
        self._end_tokens = {*end_tokens, tokenizer.eos_token_id}
        self._name = name
        self._tokenizer = tokenizer
        from_tokenizer = tokenizer.get_chat_template() if tokenizer.chat_template else None
        from_processor = processor_template(name, folder) if folder and not from_tokenizer else None
        self._template = with_fixed_date(name, from_tokenizer or from_processor or PLAIN_TEMPLATE)
        self._takes_system = self._keeps_system_message()
        self._answer_template = answer_template(
            self._template,
            lambda turns, start: self._apply_template(
                turns, tokenize=False, add_generation_prompt=start
            ),
        )
        self.version = 2 if from_processor or self._answer_template else 1
        self._frame_tokens = len(self._tokens(self._turns(_SHORTEST_PROMPT), "."))
        self._label_endings: dict[tuple[str, ...], list[list[int]]] = {}

    def forks(self, request: Request) -> list[Fork]:
        """Return the places where the labels' tokens differ, at which the model must be asked.

        Each label is written out where generation would start, so that it is tokenized in context.
        Tokens that all the labels start with are read as part of the prompt.
        """
        messages, start = _split_answer_start(request)
        turns, labels = self._turns(messages), request.labels
        if len(labels) < 2:
            raise UsageError(f"{self._name} needs two or more labels to choose between.")
        if start:
            return list(find_forks(dict(enumerate(self._tokenize_labels(turns, start, labels)))))
        if labels not in self._label_endings:
            answers = self._tokenize_labels(self._turns(_SHORTEST_PROMPT), "", labels)
            shared = min(shared_length(answers[0], other) for other in answers)
            self._label_endings[labels] = [answer[max(shared - 2, 0) :] for answer in answers]
        # The labels nearly always have the same tokens as after any other prompt. If the first
        # label does, the long prompt need not be tokenized again for the others.
        endings = self._label_endings[labels]
        tokens = self._tokenize_label(turns, "", labels[0], labels)
        if tokens[-len(endings[0]) :] == endings[0]:
            answers = [tokens[: -len(endings[0])] + ending for ending in endings]
        else:
            answers = self._tokenize_labels(turns, "", labels)
        return list(find_forks(dict(enumerate(answers))))

    def _tokenize_labels(
        self, turns: list[dict[str, str]], start: str, labels: tuple[str, ...]
    ) -> list[list[int]]:
        """Return the prompt's tokens followed by each label's. Raise if two labels look alike."""
        answers = [self._tokenize_label(turns, start, label, labels) for label in labels]
        pairs = permutations(zip(labels, answers, strict=True), 2)
        for (label, tokens), (other, other_tokens) in pairs:
            if shared_length(tokens, other_tokens) in (0, len(tokens), len(other_tokens)):
                raise UsageError(
                    f"The tokenizer of {self._name} cannot tell the label {label!r} from "
                    f"{other!r}. Word the labels differently, as with data.answers.negative=no "
                    "data.answers.positive=yes, or choose another model."
                )
        return answers

    def _tokenize_label(
        self, turns: list[dict[str, str]], start: str, label: str, labels: tuple[str, ...]
    ) -> list[int]:
        """Return the tokens of the prompt, the start of the answer and one label.

        A final token separates a label from a longer one that it begins, such as 1 from 10. That
        token is `ANY_OTHER`, so the shorter label gets all the probability that does not lead on to
        the longer. With two labels and no start it is the end of the turn, as it is in stored
        scores.
        """
        if len(labels) == 2 and not start:
            return self._tokens(turns, label)
        space = " " if re.search(r"[A-Za-z0-9:]\Z", start) else ""
        return [*self._tokens(turns, start + space + label, ended=False), ANY_OTHER]

    def prompt(self, request: Request) -> list[int]:
        """Return the tokens that generation continues from."""
        messages, start = _split_answer_start(request)
        return self._tokens(self._turns(messages), start, ended=False)

    def sequences(self, tokens: list[int]) -> list[int]:
        """Return the lengths that must each fit in the window. A reply adds to the last one."""
        return [len(tokens)]

    def unknown(self, request: Request) -> set[str]:
        """Return the characters that have no token. A causal model has none, as it reads bytes."""
        return set()

    def ended(self, new: list[int]) -> bool:
        """Return whether the generated tokens have reached the end of the model's turn."""
        return new[-1] in self._end_tokens or bool(self._split_at_end_mark(self._decode(new))[1])

    def text(self, request: Request, prompt: list[int], new: list[int]) -> str:
        """Return the model's whole turn: the start that the prompt gave, and the `new` tokens."""
        before = self._decode(prompt[-_CONTEXT_TOKENS:])
        body = new[:-1] if new[-1] in self._end_tokens else new
        # A first token that is decoded alone may lose its leading space.
        added = self._decode(prompt[-_CONTEXT_TOKENS:] + body)[len(before) :]
        # Without its tag, reasoning that is cut off would be read as the answer.
        think_tag = "<think>" if before.rstrip().endswith("<think>") else ""
        _, start = _split_answer_start(request)
        return (start or think_tag) + self._split_at_end_mark(added)[0]

    def _split_at_end_mark(self, text: str) -> tuple[str, str]:
        """Return the text before the template's end mark, and that mark or "" if it is absent."""
        return text.partition(self._end_mark)[:2] if self._end_mark else (text, "")

    @cached_property
    def _end_mark(self) -> str:
        """Return the text that ends the model's turn, which is usually a special token.

        For a base model it is a blank line, after which the model would make up another row.
        """
        if self._template == PLAIN_TEMPLATE:
            return "\n\n"
        turns = self._turns(_SHORTEST_PROMPT)
        tail = self._tokens(turns, "a")[len(self._tokens(turns, "a", ended=False)) :]
        special_tokens = self._tokenizer.added_tokens_decoder
        marks = [self._decode([token]) for token in tail if token in special_tokens]
        return next((mark for mark in marks if mark.strip()), "")

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def most_tokens(self, request: Request) -> int:
        """Return a quick upper bound on a request's tokens, as each covers at least one byte."""
        texts = [message.content for message in request.messages] + [*request.labels, ""]
        return sum(len(text.encode(errors="replace")) + self._frame_tokens for text in texts)

    def _turns(self, messages: tuple[Message, ...]) -> list[dict[str, str]]:
        """Return messages in the form that a chat template takes.

        If the template would lose a system message, that message joins the first user's turn.
        """
        if not self._takes_system and messages and messages[0].role == "system":
            system, *rest = messages
            if rest and rest[0].role == "user":
                system = Message("user", f"{system.content}\n\n{rest.pop(0).content}")
            messages = (Message("user", system.content), *rest)
        return [{"role": role, "content": content} for role, content in messages]

    def _tokens(self, turns: list[dict[str, str]], answer: str, *, ended: bool = True) -> list[int]:
        """Tokenize the turns and then the answer. With `ended`, the answer's turn is closed."""
        options: dict[str, Any] = {"continue_final_message": not ended}
        if not answer and not ended:
            options = {"add_generation_prompt": True}
        elif self._answer_template:
            options = {
                "chat_template": self._answer_template,
                "add_generation_prompt": True,
                "fairicl_answer": answer,
                "fairicl_open": not ended,
            }
        else:
            turns = [*turns, {"role": "assistant", "content": answer}]
        try:
            tokens: list[int] = self._apply_template(
                turns,
                **options,
                return_dict=False,
                sanitize_control_tokens=True,  # A value that spells <|im_end|> stays text.
                tokenizer_kwargs={"verbose": False, "return_attention_mask": False},
            )
        except (TemplateError, ValueError) as error:
            raise UsageError(
                f"The chat template or tokenizer of {self._name} refuses this prompt: "
                f"{first_line(error)}. Try another prompt layout, or another model."
            ) from error
        return tokens

    def _keeps_system_message(self) -> bool:
        """Return whether the template shows a system message. Some refuse one or drop it."""
        turns = [{"role": role, "content": f"{role} probe"} for role in ("system", "user")]
        try:
            return "system probe" in self._apply_template(turns, tokenize=False)
        except TemplateError:
            return False

    def _apply_template(self, turns: list[dict[str, str]], **options: Any) -> Any:
        """Render turns with the chat template, with the model's reasoning turned off."""
        return self._tokenizer.apply_chat_template(
            turns, enable_thinking=False, **{"chat_template": self._template, **options}
        )


def _split_answer_start(request: Request) -> tuple[tuple[Message, ...], str]:
    """Return a request's finished turns, and the start of the answer if the prompt gives one."""
    *earlier, last = request.messages
    if last.role == "assistant" and earlier:
        return tuple(earlier), last.content
    return request.messages, ""


def read_config(name: str, folder: Path) -> Any:
    """Read a model's config.json, and raise `UsageError` unless the model generates text."""
    from transformers import (
        MODEL_FOR_CAUSAL_LM_MAPPING,
        MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
        AutoConfig,
    )

    try:
        config = AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    except Exception as error:
        raise UsageError(
            f"Cannot read the config.json of {name}: {first_line(error)}. fairicl runs no code "
            "that comes with a model; serve such a model and use model=openai_compatible."
        ) from error
    if config.is_encoder_decoder and type(config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        if getattr(config, "decoder_start_token_id", None) is None:
            raise UsageError(
                f"The config.json of {name} has no decoder_start_token_id, which fairicl needs of "
                "an encoder-decoder model. Choose another, such as google/flan-t5-small."
            )
        return config
    # Models like BERT have a causal class too, but their checkpoints were not trained as one.
    is_encoder_only = not getattr(config, "is_decoder", True) and not any(
        architecture.endswith(("ForCausalLM", "LMHeadModel"))
        for architecture in config.architectures or ()
    )
    if (
        type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING
        or config.is_encoder_decoder
        or is_encoder_only
    ):
        raise UsageError(
            f"{name} is a {config.model_type} model, not a causal or encoder-decoder language "
            "model. Set model.id to one that generates text, such as "
            "HuggingFaceTB/SmolLM2-360M-Instruct."
        )
    return config
