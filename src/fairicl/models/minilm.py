"""Sentence embeddings in process, through ONNX Runtime: no key and no torch."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import PositiveInt

from fairicl.errors import UsageError
from fairicl.messages import digest
from fairicl.models.embedders import Embedder
from fairicl.models.local.quiet import first_line, quiet

if TYPE_CHECKING:
    from langchain.embeddings import Embeddings

TOKENIZER, NETWORK = "tokenizer.json", "onnx/model.onnx"
WINDOW = 512
_PASS_TOKENS = 2048  # more in one pass is no faster, and attention takes the memory


class MiniLMEmbedder(Embedder, frozen=True):
    id: str = "Xenova/all-MiniLM-L6-v2"
    """A name on the Hugging Face Hub, or a folder with the same two files."""
    revision: str | None = "751bff37182d3f1213fa05d7196b954e230abad9"
    window: PositiveInt = WINDOW
    concurrency: PositiveInt = 1

    @property
    def endpoint(self) -> None:
        return None

    @cached_property
    def fingerprint(self) -> str:
        source = [self.id, self.revision]
        if Path(self.id).expanduser().is_dir():
            source = [_content(self._file(name)) for name in (TOKENIZER, NETWORK)]
        return digest(json.dumps(["onnx embedding", source]))

    def check_ready(self) -> None:
        """Needs no key."""

    def embeddings(self) -> "Embeddings":
        from langchain.embeddings import Embeddings

        tokenizer, session = _load(self._file(TOKENIZER), self._file(NETWORK), self.fingerprint)
        window = self.window

        class OnnxEmbeddings(Embeddings):
            def embed_documents(self, texts: list[str]) -> list[list[float]]:
                parts = [_parts(tokenizer, text, window) for text in texts]
                vectors = iter(_embed(session, [part for row in parts for part in row]))
                return [_mean([next(vectors) for _ in row]) for row in parts]

            def embed_query(self, text: str) -> list[float]:
                return self.embed_documents([text])[0]

        return OnnxEmbeddings()

    def _file(self, name: str) -> Path:
        if (folder := Path(self.id).expanduser()).is_dir():
            if not (folder / name).is_file():
                raise UsageError(
                    f"retriever.id={self.id} has no {name}. "
                    f"Give a folder that holds {TOKENIZER} and {NETWORK}."
                )
            return folder / name
        from huggingface_hub import hf_hub_download

        try:
            with quiet("huggingface_hub"):
                return Path(hf_hub_download(self.id, name, revision=self.revision))
        except Exception as error:
            raise UsageError(
                f"Cannot get {name} of {self.id} from the Hugging Face Hub ({first_line(error)}). "
                "Check the connection and retriever.revision, set retriever.id to a folder that "
                f"holds {TOKENIZER} and {NETWORK}, or use retriever=features."
            ) from error


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=1)
def _load(tokenizer_file: Path, network_file: Path, fingerprint: str) -> tuple[Any, Any]:
    """The fingerprint is only part of the cache's key, so that changed files are read again."""
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        session = onnxruntime.InferenceSession(network_file, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise UsageError(
            f"The embedding model in {tokenizer_file.parent} cannot be read "
            f"({first_line(error)}). Get its files again, or use retriever=features."
        ) from error
    # The file asks for every text to be cut at 128 tokens.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer, session


def _parts(tokenizer: Any, text: str, window: int) -> list[list[int]]:
    """A text's tokens, in equal parts that each fit the window."""
    encoded = tokenizer.encode(text)
    if len(ids := encoded.ids) <= window:
        return [ids]
    # A vector's key does not name the window, so only one window may decide the parts.
    if window != WINDOW:
        raise UsageError(
            f"A row has {len(ids):,} tokens, and retriever.window is {window:,}. Rows are never "
            f"cut: set retriever.window={WINDOW} to read it in parts, or use retriever=features."
        )
    own = np.flatnonzero(np.equal(encoded.special_tokens_mask, 0))
    opening, body, closing = ids[: own[0]], ids[own[0] : own[-1] + 1], ids[own[-1] + 1 :]
    count = math.ceil(len(body) / (window - len(opening) - len(closing)))
    return [[*opening, *part.tolist(), *closing] for part in np.array_split(body, count)]


def _mean(vectors: list[list[float]]) -> list[float]:
    if len(vectors) == 1:
        return vectors[0]
    total = np.sum(vectors, axis=0)
    return list(map(float, total / np.linalg.norm(total)))


def _embed(session: Any, rows: Sequence[list[int]]) -> list[list[float]]:
    """The mean of each row's token vectors, at unit length."""
    # Rows of one length need no padding, so a vector does not depend on its batch.
    by_length = defaultdict(list)
    for at, row in enumerate(rows):
        by_length[len(row)].append(at)
    vectors: dict[int, list[float]] = {}
    for length, places in by_length.items():
        step = max(_PASS_TOKENS // length, 1)
        for start in range(0, len(places), step):
            part = places[start : start + step]
            ids = np.array([rows[at] for at in part], dtype=np.int64)
            feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            states = session.run(None, {i.name: feed[i.name] for i in session.get_inputs()})[0]
            means = states.mean(axis=1)
            means /= np.linalg.norm(means, axis=1, keepdims=True)
            vectors.update(zip(part, means.tolist(), strict=True))
    return [vectors[at] for at in range(len(rows))]
