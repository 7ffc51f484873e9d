"""The in-process back end. torch and transformers are imported only when a prompt needs them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import PositiveInt

from fairicl.errors import UsageError
from fairicl.messages import Reply, Request, Usage, digest
from fairicl.models.base import InProcessModel
from fairicl.models.local.sources import Source, locate
from fairicl.models.local.template import encoding_of
from fairicl.progress import Progress
from fairicl.words import Blocks, Remark

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel

    from fairicl.models.local.encoding import Encoder
    from fairicl.models.local.forks import Fork
    from fairicl.models.local.loading import Runner

# The default model's encoding is known, so that its stored answers need none of its files.
_KNOWN_ENCODINGS = {"12fd25f77366fa6b3b4b768ec3050bf629380bac": 1}
# Families are sorted together up to this many tokens, so that they share prefixes in any order.
_SORTED_TOKENS = 100_000


class LocalModel(InProcessModel, frozen=True, coerce_numbers_to_str=True):
    """`id` is a name on the Hugging Face Hub, or a folder written by `save_pretrained`."""

    revision: str | None = None
    dtype: Literal["float32", "bfloat16"] = "float32"
    device: str = "auto"
    max_tokens: PositiveInt = 256
    """The longest generated reply. Labels are scored, and so have no limit."""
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

    def key(self, request: Request) -> str:
        key = super().key(request)
        return key if request.labels else digest(key, "greedy", str(self.max_tokens))

    def prepared(self, *, download: bool) -> "LocalModel":
        """With its encoding settled from its files, which must come before any key is made."""
        if self._source.identity().get("commit") in _KNOWN_ENCODINGS:
            return self
        folder = self._source.with_template(download=download and not _missing_packages())
        return self.model_validate(self.model_dump() | {"encoding": self._encoding_in(folder)})

    @property
    def warnings(self) -> tuple[str, ...]:
        if self._encoding:
            return ()
        return (
            Remark(
                f"The chat template of {self.id} is not on this machine, so these answers may "
                "be from a fairicl that scored it at the wrong position.",
                "Add the model.encoding that `fairicl check` shows where the model is.",
                formal="The model's chat template was not at hand, so these answers may be from a "
                "fairicl that scored it at the wrong position.",
                blocks=Blocks("encoding", "the stored answers may have been scored wrongly"),
            ),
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
        if request.labels:
            return len(self._encoder.forks(request)[0].query.tokens)
        return len(self._encoder.prompt(request))

    def check_window(self, request: Request) -> None:
        reply = 0 if request.labels else self.max_tokens
        if self._window is not None and self._encoder.most_tokens(request) + reply > self._window:
            (self._forks if request.labels else self._prompt)(request)

    def chat_model(self, labels: tuple[str, ...] = ()) -> "BaseChatModel":
        from fairicl.models.local.chat import LocalChat

        return LocalChat(local=self, labels=labels)

    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[dict[str, Reply]]:
        self.check_ready()
        _prepare_libraries()
        from fairicl.models.local.loading import load_network, runner_for

        if (version := self._encoder.version) > self.identity()["encoding"]:
            raise UsageError(
                f"This run was planned without the files of {self.id}, which need "
                f"model.encoding={version}. Run it again with that."
            )
        runner = runner_for(load_network(self._source, self.dtype, self.device, progress))
        to_score: list[tuple[str, Request, list[Fork]]] = []
        to_write: list[tuple[tuple[str, Request], list[int]]] = []
        unknown: set[str] = set()
        size = told = 0
        for family in chain(families, [None]):
            for key, request in (family or {}).items():
                unknown |= self._encoder.unknown(request)
                if request.labels:
                    to_score.append((key, request, forks := self._forks(request)))
                    size += sum(len(fork.query.tokens) for fork in forks)
                else:
                    to_write.append(((key, request), prompt := self._prompt(request)))
                    size += len(prompt)
            if family is None or size >= _SORTED_TOKENS:
                if len(unknown) > told:
                    progress.note(_unknown_note(self.id, unknown))
                    told = len(unknown)
                yield from self._scored(runner, to_score)
                yield from self._written(runner, to_write)
                to_score, to_write, size = [], [], 0

    def _scored(
        self, runner: "Runner", group: list[tuple[str, Request, list["Fork"]]]
    ) -> Iterator[dict[str, Reply]]:
        from fairicl.models.local.forks import label_logits

        queries = [
            ((at, place), fork.query)
            for at, (_, _, forks) in enumerate(group)
            for place, fork in enumerate(forks)
        ]
        found: dict[int, dict[int, tuple[float, ...]]] = defaultdict(dict)
        usages = {}
        for scored in runner.score(queries):
            replies = {}
            for (at, place), logits, length, shared in scored:
                key, request, forks = group[at]
                found[at][place] = logits
                if not place:
                    usages[at] = Usage(input_tokens=length, cached_tokens=shared, output_tokens=1)
                if len(found[at]) == len(forks):
                    totals = label_logits(forks, [found[at][one] for one in range(len(forks))])
                    replies[key] = Reply(
                        text=request.labels[totals.index(max(totals))],
                        served_model=self._source.served_name(),
                        usage=usages[at],
                        label_logits=totals,
                        cost_usd=0.0,
                    )
            if replies:
                yield replies

    def _written(
        self, runner: "Runner", group: list[tuple[tuple[str, Request], list[int]]]
    ) -> Iterator[dict[str, Reply]]:
        encoder = self._encoder
        for finished in runner.generate(group, self.max_tokens, encoder.ended):
            yield {
                key: Reply(
                    text=encoder.text(request, prompt, new),
                    served_model=self._source.served_name(),
                    finish="stop" if encoder.ended(new) else "length",
                    usage=Usage(len(prompt), shared, output_tokens=len(new)),
                    cost_usd=0.0,
                )
                for (key, request), prompt, new, shared in finished
            }

    def _forks(self, request: Request) -> list["Fork"]:
        forks = self._encoder.forks(request)
        self._check_lengths(max((fork.query.tokens for fork in forks), key=len), 0)
        return forks

    def _prompt(self, request: Request) -> list[int]:
        prompt = self._encoder.prompt(request)
        self._check_lengths(prompt, self.max_tokens)
        return prompt

    def _check_lengths(self, tokens: list[int], reply: int) -> None:
        *earlier, last = self._encoder.sequences(tokens)
        for length in earlier:
            self._check_length(length, 0)
        self._check_length(last, reply)

    def _check_length(self, prompt: int, reply: int) -> None:
        if self._window is None or prompt + reply <= self._window:
            return
        if (room := self._window - prompt) > 0:
            raise UsageError(
                f"A prompt of {prompt:,} tokens and a reply of up to {reply:,} do not fit in the "
                f"{self._window:,} that {self.id} reads. Set model.max_tokens={room}, shorten the "
                "prompt, or choose a model with a longer window."
            )
        raise UsageError(
            f"A prompt has {prompt:,} tokens, but {self.id} reads at most {self._window:,}. "
            "Lower shots, shorten the prompt, or choose a model with a longer window."
        )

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
        from fairicl.models.local.loading import load_encoder

        return load_encoder(self._source)

    @cached_property
    def _window(self) -> int | None:
        self.check_ready()
        return min(filter(None, (self.window, self._encoder.window)), default=None)


def _unknown_note(name: str, characters: set[str]) -> str:
    shown = " ".join(map(repr, sorted(characters)[:20])) + " and more" * (len(characters) > 20)
    return (
        f"The vocabulary of {name} lacks {shown}. It reads and writes every such character as the "
        "same unknown token, so names or values that differ only there look alike to it."
    )


def _missing_packages() -> list[str]:
    return [name for name in ("torch", "transformers") if find_spec(name) is None]


def _prepare_libraries() -> None:
    # OpenMP reads this as torch loads. Its default spins for milliseconds between operations,
    # which makes a run several times slower when another process wants the same cores.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
