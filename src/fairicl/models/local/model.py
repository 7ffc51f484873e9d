"""The model class for Hugging Face models that run in this process.

torch and transformers are imported only when a prompt needs them.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import PositiveInt

from fairicl.errors import UsageError
from fairicl.messages import Reply, Request, Usage, digest
from fairicl.models.base import InProcessModel
from fairicl.models.local.sources import Source, locate
from fairicl.models.local.template import encoding_of
from fairicl.notices import Notice
from fairicl.progress import Progress

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel

    from fairicl.models.local.encoding import Encoder
    from fairicl.models.local.forks import Fork
    from fairicl.models.local.loading import Runner

# The default model's encoding is known, so that its stored answers need none of its files.
_KNOWN_ENCODINGS = {"12fd25f77366fa6b3b4b768ec3050bf629380bac": 1}
# Families are sorted together up to this many tokens, so that they share prefixes in any order.
_TOKENS_PER_GROUP = 100_000


class _ToScore(NamedTuple):
    """Holds a request with labels, and the places where those labels' tokens differ."""

    key: str
    request: Request
    forks: list["Fork"]


_ToGenerate = tuple[tuple[str, Request], list[int]]
"""A request without labels, as its key and itself, and the tokens of its prompt."""


class LocalModel(InProcessModel, frozen=True, coerce_numbers_to_str=True):
    """Scores labels, or generates text, with a model that transformers loads.

    Attributes:
        id: A name on the Hugging Face Hub, or a folder that `save_pretrained` wrote.
        revision: The branch, tag or commit on the Hub. If it is not set, the main branch is used as
            it was last downloaded.
        dtype: The data type to compute in. `bfloat16` halves the memory, and can change a close
            decision.
        device: The device to run on, such as `cpu`, `cuda:1` or `mps`. `auto` takes a GPU if there
            is one.
        max_tokens: The most tokens in a generated reply. Plain labels are scored and not generated,
            so this does not limit them.
        encoding: The version of the rules that turn a request into tokens, which answers are stored
            under. It is read from the model's chat template, so give it only to replay answers on a
            machine that lacks the model's files. `fairicl check` shows it.
    """

    revision: str | None = None
    dtype: Literal["float32", "bfloat16"] = "float32"
    device: str = "auto"
    max_tokens: PositiveInt = 256
    encoding: Literal[1, 2] | None = None

    @property
    def scores(self) -> Literal["logits"]:
        """Return "logits", since the labels' probabilities come from the model's own logits."""
        return "logits"

    def identity(self) -> dict[str, Any]:
        """Return the encoding's version, the data type, and the commit or the hash of the files."""
        return {
            "backend": "transformers",
            "encoding": self._encoding or 1,
            "dtype": self.dtype,
            **self._source.identity(),
        }

    def key(self, request: Request) -> str:
        """Return the key that a reply is stored under. For generated text it covers the limit."""
        key = super().key(request)
        return key if request.labels else digest(key, "greedy", str(self.max_tokens))

    def prepared(self, *, download: bool) -> "LocalModel":
        """Return the model with `encoding` read from its files. Call this before making any key."""
        if self._source.identity().get("commit") in _KNOWN_ENCODINGS:
            return self
        folder = self._source.with_template(download=download and not _missing_packages())
        return self.model_validate(self.model_dump() | {"encoding": self._encoding_in(folder)})

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Return a notice that blocks a pass if the model's encoding could not be found out."""
        if self._encoding:
            return ()
        unknown_encoding = Notice(
            "encoding",
            "The model's chat template was not at hand, so these answers may be from a fairicl "
            "that scored it at the wrong position.",
            private=f"The files of {self.id} are not on this machine.",
            fix="Add the model.encoding that `fairicl check` shows on a machine that has them.",
            reason="the stored answers may have been scored wrongly",
        )
        return (unknown_encoding,)

    def check_ready(self) -> None:
        """Raise `UsageError` if torch or transformers is missing, or the device is unusable."""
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
        """Return the prompt's tokens: exact if the model is downloaded, or else an estimate."""
        if _missing_packages() or not self._source.is_downloaded():
            return sum(len(message.content) // 3 + 5 for message in request.messages)
        if request.labels:
            return len(self._encoder.forks(request)[0].query.tokens)
        return len(self._encoder.prompt(request))

    def check_window(self, request: Request) -> None:
        """Raise `UsageError` if the prompt and its reply cannot fit in the window."""
        if self._window is None:
            return
        reply_tokens = 0 if request.labels else self.max_tokens
        if self._encoder.most_tokens(request) + reply_tokens > self._window:
            # Tokenizing the request checks its exact length.
            if request.labels:
                self._forks(request)
            else:
                self._prompt(request)

    def chat_model(self, labels: tuple[str, ...] = ()) -> "BaseChatModel":
        """Return a LangChain chat model that picks among `labels`, or generates text if none."""
        from fairicl.models.local.chat import LocalChat

        return LocalChat(local=self, labels=labels)

    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[dict[str, Reply]]:
        """Load the model, answer a stream of requests, and yield replies by key as they finish."""
        self.check_ready()
        _prepare_libraries()
        from fairicl.models.local.loading import load_network, runner_for

        if (version := self._encoder.version) > self.identity()["encoding"]:
            raise UsageError(
                f"This run was planned without the files of {self.id}, which need "
                f"model.encoding={version}. Run it again with that."
            )
        runner = runner_for(load_network(self._source, self.dtype, self.device, progress))
        unknown_characters: set[str] = set()
        for to_score, to_generate in self._tokenize_in_groups(families):
            requests = [item.request for item in to_score]
            requests += [request for (_, request), _ in to_generate]
            unknown_before = len(unknown_characters)
            for request in requests:
                unknown_characters |= self._encoder.unknown(request)
            if len(unknown_characters) > unknown_before:
                progress.note(_unknown_characters_note(self.id, unknown_characters))
            yield from self._score(runner, to_score)
            yield from self._generate(runner, to_generate)

    def _tokenize_in_groups(
        self, families: Iterable[Mapping[str, Request]]
    ) -> Iterator[tuple[list[_ToScore], list[_ToGenerate]]]:
        """Tokenize the requests, and yield them in groups of about 100,000 tokens.

        Each group has the requests whose labels are scored, and those that need generated text.
        """
        to_score: list[_ToScore] = []
        to_generate: list[_ToGenerate] = []
        token_count = 0
        for family in families:
            for key, request in family.items():
                if request.labels:
                    forks = self._forks(request)
                    to_score.append(_ToScore(key, request, forks))
                    token_count += sum(len(fork.query.tokens) for fork in forks)
                else:
                    prompt = self._prompt(request)
                    to_generate.append(((key, request), prompt))
                    token_count += len(prompt)
            if token_count >= _TOKENS_PER_GROUP:
                yield to_score, to_generate
                to_score, to_generate, token_count = [], [], 0
        yield to_score, to_generate

    def _score(self, runner: "Runner", group: list[_ToScore]) -> Iterator[dict[str, Reply]]:
        """Ask the model at every fork, and yield a request's reply once all its forks are known."""
        from fairicl.models.local.forks import label_logits

        queries = [
            ((item_index, fork_index), fork.query)
            for item_index, item in enumerate(group)
            for fork_index, fork in enumerate(item.forks)
        ]
        logits_by_item: dict[int, dict[int, tuple[float, ...]]] = defaultdict(dict)
        usages = {}
        for results in runner.score(queries):
            replies = {}
            for (item_index, fork_index), logits, length, shared in results:
                key, request, forks = group[item_index]
                by_fork = logits_by_item[item_index]
                by_fork[fork_index] = logits
                if fork_index == 0:
                    usages[item_index] = Usage(length, cached_tokens=shared, output_tokens=1)
                if len(by_fork) == len(forks):
                    totals = label_logits(forks, [by_fork[index] for index in range(len(forks))])
                    replies[key] = Reply(
                        text=request.labels[totals.index(max(totals))],
                        served_model=self._source.served_name(),
                        usage=usages[item_index],
                        label_logits=totals,
                        cost_usd=0.0,
                    )
            if replies:
                yield replies

    def _generate(self, runner: "Runner", group: list[_ToGenerate]) -> Iterator[dict[str, Reply]]:
        """Generate text for a group of requests, and yield the replies as they finish."""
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
        """Tokenize a request with labels, and check that its longest query fits in the window."""
        forks = self._encoder.forks(request)
        self._check_lengths(max((fork.query.tokens for fork in forks), key=len), 0)
        return forks

    def _prompt(self, request: Request) -> list[int]:
        """Tokenize a request without labels, and check that a full reply fits after it."""
        prompt = self._encoder.prompt(request)
        self._check_lengths(prompt, self.max_tokens)
        return prompt

    def _check_lengths(self, tokens: list[int], reply: int) -> None:
        """Check that the tokens fit in the window, with room for `reply` more.

        An encoder-decoder model has two sequences, each with a window of its own.
        """
        *earlier, last = self._encoder.sequences(tokens)
        for length in earlier:
            self._check_length(length, 0)
        self._check_length(last, reply)

    def _check_length(self, prompt: int, reply: int) -> None:
        """Raise `UsageError` if these numbers of tokens do not fit in the window together."""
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
        """Return the encoding's version, or None if it cannot be told without a download.

        The files of a pinned commit are not read here, since `prepared` reads them.
        """
        commit = self._source.identity().get("commit")
        if commit in _KNOWN_ENCODINGS:
            return _KNOWN_ENCODINGS[commit]
        if commit and commit == self.revision:
            return self.encoding
        return self._encoding_in(self._source.with_template(download=False))

    def _encoding_in(self, folder: Path | None) -> int | None:
        """Return the version that a folder's template needs, or the config's if that is higher."""
        return max(self.encoding or 1, encoding_of(folder)) if folder else self.encoding

    @property
    def _encoder(self) -> "Encoder":
        _prepare_libraries()
        from fairicl.models.local.loading import load_encoder

        return load_encoder(self._source)

    @cached_property
    def _window(self) -> int | None:
        """Return the smaller of the user's window and the model's own, or None with neither."""
        self.check_ready()
        return min(filter(None, (self.window, self._encoder.window)), default=None)


def _unknown_characters_note(name: str, characters: set[str]) -> str:
    """Return a note that lists the characters for which a model's vocabulary has no token."""
    shown = " ".join(map(repr, sorted(characters)[:20]))
    if len(characters) > 20:
        shown += " and more"
    return (
        f"The vocabulary of {name} lacks {shown}. It reads and writes every such character as the "
        "same unknown token, so names or values that differ only there look alike to it."
    )


def _missing_packages() -> list[str]:
    return [name for name in ("torch", "transformers") if find_spec(name) is None]


def _prepare_libraries() -> None:
    """Shorten OpenMP's busy wait, unless the user has set it. Call this before importing torch.

    By default OpenMP spins for milliseconds between operations, which makes a run several times
    slower when another process wants the same cores.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
