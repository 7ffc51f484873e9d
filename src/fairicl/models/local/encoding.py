"""Turns a request into the tokens to read, and the two tokens whose logits to compare."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from fairicl.errors import UsageError
from fairicl.messages import Message, Request
from fairicl.models.local.quiet import first_line, quiet
from fairicl.models.local.sources import Source
from fairicl.models.local.template import PLAIN, answering, processor_template, with_fixed_date
from fairicl.models.local.tree import Query, shared_length

_SHORTEST = (Message("user", "."),)
_WINDOW_KEYS = ("max_position_embeddings", "max_seq_len", "n_ctx")


class Encoder:
    def __init__(
        self, name: str, tokenizer: Any, window: int | None, folder: Path | None = None
    ) -> None:
        self.window = window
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
        self._endings: dict[tuple[str, str], tuple[Query, list[int]]] = {}

    def encode(self, request: Request) -> Query:
        """Both answers are written out where generation would start, end mark included.

        So each label is tokenized in its context, tokens that both start with are read as part of
        the prompt, and a label that is the start of the other differs from it at its end mark.
        """
        if request.labels not in self._endings:
            self._endings[request.labels] = self._fork(self._turns(_SHORTEST), request.labels)
        known, ending = self._endings[request.labels]
        # The labels nearly always part as they do after any other prompt, which saves a pass.
        turns = self._turns(request.messages)
        tokens = self._tokens(turns, request.labels[0])
        if tokens[-len(ending) - 2 :] == known.tokens[-2:] + ending:
            return Query(tokens[: -len(ending)], known.pair)
        return self._fork(turns, request.labels)[0]

    def _fork(
        self, turns: list[dict[str, str]], labels: tuple[str, str]
    ) -> tuple[Query, list[int]]:
        """The query, and the rest of the negative answer's tokens."""
        negative, positive = (self._tokens(turns, label) for label in labels)
        shared = shared_length(negative, positive)
        if shared in (0, len(negative), len(positive)):
            raise UsageError(
                f"The tokenizer of {self._name} cannot tell the label {labels[0]!r} from "
                f"{labels[1]!r}. Word the labels differently, or choose another model."
            )
        return Query(negative[:shared], (negative[shared], positive[shared])), negative[shared:]

    def most_tokens(self, request: Request) -> int:
        """A quick upper bound: a token covers at least a byte."""
        texts = [message.content for message in request.messages] + list(request.labels)
        return sum(len(text.encode(errors="replace")) + self._frame for text in texts)

    def _turns(self, messages: tuple[Message, ...]) -> list[dict[str, str]]:
        if not self._takes_system and messages and messages[0].role == "system":
            system, *rest = messages
            if rest and rest[0].role == "user":
                system = Message("user", f"{system.content}\n\n{rest.pop(0).content}")
            messages = (Message("user", system.content), *rest)
        return [{"role": role, "content": content} for role, content in messages]

    def _tokens(self, turns: list[dict[str, str]], label: str) -> list[int]:
        options: dict[str, Any] = {}
        if self._answering:
            options = {
                "chat_template": self._answering,
                "add_generation_prompt": True,
                "fairicl_answer": label,
            }
        else:
            turns = [*turns, {"role": "assistant", "content": label}]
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


@cache
def load_encoder(source: Source) -> Encoder:
    folder = source.without_weights()
    with quiet("transformers"):
        from transformers import AutoTokenizer

        config = read_config(source.name, folder)
        try:
            tokenizer = AutoTokenizer.from_pretrained(
                folder, config=config, local_files_only=True, trust_remote_code=False
            )
            if not tokenizer.encode("a b", add_special_tokens=False):
                raise ValueError("its files are missing")
        except Exception as error:
            raise UsageError(
                f"Cannot load the tokenizer of {source.name}: {first_line(error)}. "
                "A model's folder needs the files that tokenizer.save_pretrained writes."
            ) from error
        sizes = (getattr(config.get_text_config(), key, None) for key in _WINDOW_KEYS)
        window = next((size for size in sizes if isinstance(size, int) and size > 0), None)
        return Encoder(source.name, tokenizer, window, folder)


def read_config(name: str, folder: Path) -> Any:
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig

    try:
        config = AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    except Exception as error:
        raise UsageError(
            f"Cannot read the config.json of {name}: {first_line(error)}. fairicl runs no code "
            "that comes with a model; serve such a model and use model=openai_compatible."
        ) from error
    # BERT and its kin have a causal class too, but their checkpoints were not trained as one.
    encoder = not getattr(config, "is_decoder", True) and not any(
        kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in config.architectures or ()
    )
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder or encoder:
        raise UsageError(
            f"{name} is a {config.model_type} model, not a causal language model. "
            "Set model.id to one that generates text, such as HuggingFaceTB/SmolLM2-360M-Instruct."
        )
    return config
