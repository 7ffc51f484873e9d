"""Embeds sentences in this process with ONNX Runtime, which needs no API key and no torch."""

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
from fairicl.locations import user_path
from fairicl.messages import digest
from fairicl.models.embedders import Embedder
from fairicl.models.local.quiet import first_line, quiet

if TYPE_CHECKING:
    from langchain.embeddings import Embeddings

TOKENIZER, NETWORK = "tokenizer.json", "onnx/model.onnx"
WINDOW = 512
_MAX_TOKENS_PER_PASS = 2048
"""A larger pass is no faster, and its attention takes more memory."""


class MiniLMEmbedder(Embedder, frozen=True):
    """Embeds texts with all-MiniLM-L6-v2, or with another model in the same two files."""

    id: str = "Xenova/all-MiniLM-L6-v2"
    """A name on the Hugging Face Hub, or a folder that holds `tokenizer.json` and
    `onnx/model.onnx`."""
    revision: str | None = "751bff37182d3f1213fa05d7196b954e230abad9"
    """The branch, tag or commit to download from the Hub."""
    window: PositiveInt = WINDOW
    """The most tokens that are embedded at once. A longer row is embedded in parts, which are
    averaged."""
    concurrency: PositiveInt = 1

    @property
    def endpoint(self) -> None:
        """Return None, since the texts stay on this machine."""
        return None

    @cached_property
    def fingerprint(self) -> str:
        """Return a hash of the model's name and revision, or of its files if it is a folder."""
        source = [self.id, self.revision]
        if user_path(self.id).is_dir():
            source = [_file_hash(self._file(name)) for name in (TOKENIZER, NETWORK)]
        return digest(json.dumps(["onnx embedding", source]))

    def check_ready(self) -> None:
        """Do nothing, since this embedder needs no API key."""

    def embeddings(self) -> "Embeddings":
        """Load the model, and return it as a LangChain embedding client.

        A text that is longer than the window is embedded in parts, and gets their mean vector.
        """
        from langchain.embeddings import Embeddings

        tokenizer, session = _load(self._file(TOKENIZER), self._file(NETWORK), self.fingerprint)
        window = self.window

        class OnnxEmbeddings(Embeddings):
            def embed_documents(self, texts: list[str]) -> list[list[float]]:
                parts_by_text = [_split_into_windows(tokenizer, text, window) for text in texts]
                all_parts = [part for parts in parts_by_text for part in parts]
                vectors = iter(_embed(session, all_parts))
                return [_unit_mean([next(vectors) for _ in parts]) for parts in parts_by_text]

            def embed_query(self, text: str) -> list[float]:
                return self.embed_documents([text])[0]

        return OnnxEmbeddings()

    def _file(self, name: str) -> Path:
        """Return the path of one of the model's files, and download it first if that is needed."""
        if (folder := user_path(self.id)).is_dir():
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


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=1)
def _load(tokenizer_file: Path, network_file: Path, fingerprint: str) -> tuple[Any, Any]:
    """Load the tokenizer and the ONNX session.

    The fingerprint serves only as part of the cache's key, so that changed files are read again.
    """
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
    # The tokenizer's file would otherwise cut every text at 128 tokens.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer, session


def _split_into_windows(tokenizer: Any, text: str, window: int) -> list[list[int]]:
    """Tokenize a text, in parts of equal length that each fit in the window.

    Each part gets the special tokens that open and close a text.
    """
    encoded = tokenizer.encode(text)
    if len(ids := encoded.ids) <= window:
        return [ids]
    # A vector's key does not name the window, so only one window may decide the parts.
    if window != WINDOW:
        raise UsageError(
            f"A row has {len(ids):,} tokens, and retriever.window is {window:,}. Rows are never "
            f"cut: set retriever.window={WINDOW} to read it in parts, or use retriever=features."
        )
    ordinary = np.flatnonzero(np.equal(encoded.special_tokens_mask, 0))
    start, end = ordinary[0], ordinary[-1] + 1
    opening, body, closing = ids[:start], ids[start:end], ids[end:]
    count = math.ceil(len(body) / (window - len(opening) - len(closing)))
    return [[*opening, *part.tolist(), *closing] for part in np.array_split(body, count)]


def _unit_mean(vectors: list[list[float]]) -> list[float]:
    """Return the mean of some unit vectors, scaled to unit length."""
    if len(vectors) == 1:
        return vectors[0]
    total = np.sum(vectors, axis=0)
    return list(map(float, total / np.linalg.norm(total)))


def _embed(session: Any, sequences: Sequence[list[int]]) -> list[list[float]]:
    """Return the mean of each sequence's token vectors, scaled to unit length."""
    # Sequences of one length need no padding, so a vector does not depend on its batch.
    positions_by_length = defaultdict(list)
    for position, sequence in enumerate(sequences):
        positions_by_length[len(sequence)].append(position)
    input_names = [model_input.name for model_input in session.get_inputs()]
    vectors: dict[int, list[float]] = {}
    for length, positions in positions_by_length.items():
        batch_size = max(_MAX_TOKENS_PER_PASS // length, 1)
        for start in range(0, len(positions), batch_size):
            batch = positions[start : start + batch_size]
            ids = np.array([sequences[position] for position in batch], dtype=np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            token_vectors = session.run(None, {name: inputs[name] for name in input_names})[0]
            means = token_vectors.mean(axis=1)
            means /= np.linalg.norm(means, axis=1, keepdims=True)
            vectors.update(zip(batch, means.tolist(), strict=True))
    return [vectors[position] for position in range(len(sequences))]
