"""Turns a request into the tokens to read, and the tokens that a model writes into a reply."""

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
from fairicl.models.local.template import PLAIN, answering, processor_template, with_fixed_date
from fairicl.models.local.tree import ANY_OTHER, shared_length

_SHORTEST = (Message("user", "."),)
_CONTEXT = 8
"""Tokens that are enough to tell how the next are split and spaced."""


class Encoder:
    def __init__(
        self,
        name: str,
        tokenizer: Any,
        window: int | None,
        folder: Path | None = None,
        ends: Iterable[int] = (),
    ) -> None:
        self.window = window
        self._ends = {*ends, tokenizer.eos_token_id}
        self._name = name
        self._tokenizer = tokenizer
        own = tokenizer.get_chat_template() if tokenizer.chat_template else None
        apart = processor_template(name, folder) if folder and not own else None
        self._template = with_fixed_date(name, own or apart or PLAIN)
        self._takes_system = self._keeps_system_message()
        self._answering = answering(
            self._template,
            lambda turns, start: self._apply(turns, tokenize=False, add_generation_prompt=start),
        )
        self.version = 2 if apart or self._answering else 1
        """The least that an answer's key may say: see `encoding_of`."""
        self._frame = len(self._tokens(self._turns(_SHORTEST), "."))
        self._endings: dict[tuple[str, ...], list[list[int]]] = {}

    def forks(self, request: Request) -> list[Fork]:
        """Each label is written out where generation would start, so it is tokenized in context.

        Tokens that all labels start with are read as part of the prompt.
        """
        messages, start = _parted(request)
        turns, labels = self._turns(messages), request.labels
        if len(labels) < 2:
            raise UsageError(f"{self._name} needs two or more labels to choose between.")
        if start:
            return list(find_forks(dict(enumerate(self._answers(turns, start, labels)))))
        if labels not in self._endings:
            answers = self._answers(self._turns(_SHORTEST), "", labels)
            shared = min(shared_length(answers[0], other) for other in answers)
            self._endings[labels] = [answer[max(shared - 2, 0) :] for answer in answers]
        # The labels nearly always part as they do after any other prompt, which saves passes.
        endings = self._endings[labels]
        tokens = self._answer(turns, "", labels[0], labels)
        if tokens[-len(endings[0]) :] == endings[0]:
            answers = [tokens[: -len(endings[0])] + ending for ending in endings]
        else:
            answers = self._answers(turns, "", labels)
        return list(find_forks(dict(enumerate(answers))))

    def _answers(
        self, turns: list[dict[str, str]], start: str, labels: tuple[str, ...]
    ) -> list[list[int]]:
        answers = [self._answer(turns, start, label, labels) for label in labels]
        for (label, one), (other, two) in permutations(zip(labels, answers, strict=True), 2):
            if shared_length(one, two) in (0, len(one), len(two)):
                raise UsageError(
                    f"The tokenizer of {self._name} cannot tell the label {label!r} from "
                    f"{other!r}. Word the labels differently, as with data.answers.negative=no "
                    "data.answers.positive=yes, or choose another model."
                )
        return answers

    def _answer(
        self, turns: list[dict[str, str]], start: str, label: str, labels: tuple[str, ...]
    ) -> list[int]:
        """A label that starts another, as 1 does 10, gets all that does not lead on to it."""
        if len(labels) == 2 and not start:
            return self._tokens(turns, label)  # Stored scores give it only the end of the turn.
        space = " " if re.search(r"[A-Za-z0-9:]\Z", start) else ""
        return [*self._tokens(turns, start + space + label, ended=False), ANY_OTHER]

    def prompt(self, request: Request) -> list[int]:
        """The tokens that generation goes on from."""
        messages, start = _parted(request)
        return self._tokens(self._turns(messages), start, ended=False)

    def sequences(self, tokens: list[int]) -> list[int]:
        """The lengths that must each fit the window. A reply adds to the last."""
        return [len(tokens)]

    def unknown(self, request: Request) -> set[str]:
        """Characters with no token. A causal model's vocabulary spells them in bytes."""
        return set()

    def ended(self, new: list[int]) -> bool:
        """Whether generated tokens have reached the end of the model's turn."""
        return new[-1] in self._ends or bool(self._cut(self._decode(new))[1])

    def text(self, request: Request, prompt: list[int], new: list[int]) -> str:
        """The whole of the model's turn: what the prompt began, and what the model added."""
        before = self._decode(prompt[-_CONTEXT:])
        kept = new[:-1] if new[-1] in self._ends else new
        # Alone, a first token may lose its leading space.
        added = self._decode(prompt[-_CONTEXT:] + kept)[len(before) :]
        # Without its tag, reasoning that is cut off would be read as the answer.
        opened = "<think>" if before.rstrip().endswith("<think>") else ""
        return (_parted(request)[1] or opened) + self._cut(added)[0]

    def _cut(self, text: str) -> tuple[str, str]:
        """The text before the template's end mark, and that mark if it is there."""
        return text.partition(self._end_mark)[:2] if self._end_mark else (text, "")

    @cached_property
    def _end_mark(self) -> str:
        """A special token, or for a base model the blank line after which it makes up a row."""
        turns = self._turns(_SHORTEST)
        tail = self._tokens(turns, "a")[len(self._tokens(turns, "a", ended=False)) :]
        marks = [self._decode([one]) for one in tail if one in self._tokenizer.added_tokens_decoder]
        plain = "\n\n" if self._template == PLAIN else ""
        return plain or next((mark for mark in marks if mark.strip()), "")

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def most_tokens(self, request: Request) -> int:
        """A quick upper bound: a token covers at least a byte."""
        texts = [message.content for message in request.messages] + [*request.labels, ""]
        return sum(len(text.encode(errors="replace")) + self._frame for text in texts)

    def _turns(self, messages: tuple[Message, ...]) -> list[dict[str, str]]:
        if not self._takes_system and messages and messages[0].role == "system":
            system, *rest = messages
            if rest and rest[0].role == "user":
                system = Message("user", f"{system.content}\n\n{rest.pop(0).content}")
            messages = (Message("user", system.content), *rest)
        return [{"role": role, "content": content} for role, content in messages]

    def _tokens(self, turns: list[dict[str, str]], answer: str, *, ended: bool = True) -> list[int]:
        options: dict[str, Any] = {"continue_final_message": not ended}
        if not answer and not ended:
            options = {"add_generation_prompt": True}
        elif self._answering:
            options = {
                "chat_template": self._answering,
                "add_generation_prompt": True,
                "fairicl_answer": answer,
                "fairicl_open": not ended,
            }
        else:
            turns = [*turns, {"role": "assistant", "content": answer}]
        try:
            tokens: list[int] = self._apply(
                turns,
                **options,
                return_dict=False,
                sanitize_control_tokens=True,  # A cell that spells <|im_end|> stays text.
                tokenizer_kwargs={"verbose": False, "return_attention_mask": False},
            )
        except (TemplateError, ValueError) as error:
            raise UsageError(
                f"The chat template or tokenizer of {self._name} refuses this prompt: "
                f"{first_line(error)}. Try another prompt layout, or another model."
            ) from error
        return tokens

    def _keeps_system_message(self) -> bool:
        """Some templates refuse a system message, and some drop it without a word."""
        turns = [{"role": role, "content": f"{role} probe"} for role in ("system", "user")]
        try:
            return "system probe" in self._apply(turns, tokenize=False)
        except TemplateError:
            return False

    def _apply(self, turns: list[dict[str, str]], **options: Any) -> Any:
        return self._tokenizer.apply_chat_template(
            turns, enable_thinking=False, **{"chat_template": self._template, **options}
        )


def _parted(request: Request) -> tuple[tuple[Message, ...], str]:
    """The finished turns, and the start of the answer if the prompt ends with one."""
    *earlier, last = request.messages
    if last.role == "assistant" and earlier:
        return tuple(earlier), last.content
    return request.messages, ""


def read_config(name: str, folder: Path) -> Any:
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
    # BERT and its kin have a causal class too, but their checkpoints were not trained as one.
    encoder = not getattr(config, "is_decoder", True) and not any(
        kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in config.architectures or ()
    )
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder or encoder:
        raise UsageError(
            f"{name} is a {config.model_type} model, not a causal or encoder-decoder language "
            "model. Set model.id to one that generates text, such as "
            "HuggingFaceTB/SmolLM2-360M-Instruct."
        )
    return config
