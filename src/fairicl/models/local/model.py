"""The in-process back end. torch and transformers are imported only when a prompt needs them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fairicl.errors import UsageError
from fairicl.messages import Reply, Request, Usage
from fairicl.models.base import InProcessModel
from fairicl.models.local.sources import Source, locate
from fairicl.models.local.template import encoding_of
from fairicl.progress import Progress

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel

    from fairicl.models.local.encoding import Encoder
    from fairicl.models.local.tree import Query

# The default model's encoding is known, so that its stored answers need none of its files.
_KNOWN_ENCODINGS = {"12fd25f77366fa6b3b4b768ec3050bf629380bac": 1}
# Families are sorted together up to this many tokens, so that they share prefixes in any order.
_SORTED_TOKENS = 100_000


class LocalModel(InProcessModel, frozen=True, coerce_numbers_to_str=True):
    """`id` is a name on the Hugging Face Hub, or a folder written by `save_pretrained`."""

    revision: str | None = None
    dtype: Literal["float32", "bfloat16"] = "float32"
    device: str = "auto"
    encoding: Literal[1, 2] | None = None
    """See `encoding_of`. Given only for a replay where the model's files cannot be read."""

    @property
    def scores(self) -> Literal["logits"]:
        return "logits"

    def identity(self) -> dict[str, Any]:
        return {
            "backend": "transformers",
            "encoding": self._encoding or 1,
            "dtype": self.dtype,
            **self._source.identity(),
        }

    def prepared(self, *, download: bool) -> "LocalModel":
        """With its encoding settled from its files, which must come before any key is made."""
        if self._source.identity().get("commit") in _KNOWN_ENCODINGS:
            return self
        folder = self._source.with_template(download=download and not _missing_packages())
        return type(self)(**self.model_dump() | {"encoding": self._encoding_in(folder)})

    @property
    def warnings(self) -> tuple[str, ...]:
        if self._encoding:
            return ()
        return (
            f"The chat template of {self.id} is not on this machine, so these answers may be from "
            "a fairicl that scored it at the wrong position. Add the model.encoding that "
            "`fairicl check` shows where the model is.",
        )

    def check_ready(self) -> None:
        if missing := _missing_packages():
            raise UsageError(
                f"model={self.name} runs in this process and needs {' and '.join(missing)}. "
                'In a clone of fairicl, run: pip install ".[local]"'
            )
        if self.device not in ("auto", "cpu"):
            _prepare_libraries()
            from fairicl.models.local.loading import pick_device

            pick_device(self.device)

    def count_tokens(self, request: Request) -> int:
        if _missing_packages() or not self._source.at_hand():
            return sum(len(message.content) // 3 + 5 for message in request.messages)
        return len(self._encoder.encode(request).tokens)

    def check_window(self, request: Request) -> None:
        if self._window is not None and self._encoder.most_tokens(request) > self._window:
            self._encode(request)

    def chat_model(self, labels: tuple[str, str]) -> "BaseChatModel":
        from fairicl.models.local.chat import LocalChat

        return LocalChat(local=self, labels=labels)

    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[dict[str, Reply]]:
        self.check_ready()
        _prepare_libraries()
        from fairicl.models.local.loading import load_network

        if (version := self._encoder.version) > self.identity()["encoding"]:
            raise UsageError(
                f"This run was planned without the files of {self.id}, which need "
                f"model.encoding={version}. Run it again with that."
            )
        network = load_network(self._source, self.dtype, self.device, progress)
        served = self._source.served_name()
        for scored in network.score(self._groups(families)):
            yield {
                key: Reply(
                    text=labels[logits[1] > logits[0]],
                    served_model=served,
                    usage=Usage(input_tokens=length, cached_tokens=shared, output_tokens=1),
                    label_logits=logits,
                    cost_usd=0.0,
                )
                for (key, labels), logits, length, shared in scored
            }

    def _groups(
        self, families: Iterable[Mapping[str, Request]]
    ) -> Iterator[list[tuple[tuple[str, tuple[str, str]], "Query"]]]:
        group, size = [], 0
        for family in families:
            for key, request in family.items():
                query = self._encode(request)
                group.append(((key, request.labels), query))
                size += len(query.tokens)
            if size >= _SORTED_TOKENS:
                yield group
                group, size = [], 0
        if group:
            yield group

    def _encode(self, request: Request) -> "Query":
        query = self._encoder.encode(request)
        if self._window is not None and len(query.tokens) > self._window:
            raise UsageError(
                f"A prompt has {len(query.tokens):,} tokens, but {self.id} reads at most "
                f"{self._window:,}. Lower shots, or choose a model with a longer window."
            )
        return query

    @cached_property
    def _source(self) -> Source:
        return locate(self.id, self.revision)

    @cached_property
    def _encoding(self) -> int | None:
        """None if it cannot be told. A pinned commit's files are left to `prepared`."""
        commit = self._source.identity().get("commit")
        if commit in _KNOWN_ENCODINGS:
            return _KNOWN_ENCODINGS[commit]
        if commit and commit == self.revision:
            return self.encoding
        return self._encoding_in(self._source.with_template(download=False))

    def _encoding_in(self, folder: Path | None) -> int | None:
        return max(self.encoding or 1, encoding_of(folder)) if folder else self.encoding

    @property
    def _encoder(self) -> "Encoder":
        _prepare_libraries()
        from fairicl.models.local.encoding import load_encoder

        return load_encoder(self._source)

    @cached_property
    def _window(self) -> int | None:
        self.check_ready()
        return min(filter(None, (self.window, self._encoder.window)), default=None)


def _missing_packages() -> list[str]:
    return [name for name in ("torch", "transformers") if find_spec(name) is None]


def _prepare_libraries() -> None:
    # OpenMP reads this as torch loads. Its default spins for milliseconds between operations,
    # which makes a run several times slower when another process wants the same cores.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
