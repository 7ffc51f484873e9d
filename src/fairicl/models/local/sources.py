"""Finds a model's files, in a folder or on the Hugging Face Hub, and identifies their content.

This module needs neither torch nor transformers.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairicl.errors import UsageError
from fairicl.locations import cache_dir, user_path
from fairicl.messages import digest
from fairicl.models.local.quiet import quiet
from fairicl.models.local.template import tokenizer_template
from fairicl.progress import Advance, Progress

_SMALL_FILE_PATTERNS = ["*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
_WEIGHT_PATTERNS = {
    "model.safetensors": "model*.safetensors",
    "pytorch_model.bin": "pytorch_model*.bin",
}
_VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json", "spiece.model")
# Training leaves these files beside the model, and they cannot change an answer.
_IRRELEVANT_FILES = re.compile(r"trainer_state\.json|.*_results\.json|generation_config\.json")


@dataclass(frozen=True)
class Folder:
    """Stands for a model in a local folder, which is identified by a hash of its files."""

    path: Path
    content_hash: str

    @property
    def name(self) -> str:
        """Return the folder's path, for messages."""
        return str(self.path)

    def identity(self) -> dict[str, str]:
        """Return the part of the model's identity that names its files."""
        return {"files": self.content_hash}

    def served_name(self) -> str:
        """Return the folder's name and the start of its hash, to store with each reply."""
        return f"{self.path.name}@{self.content_hash[:12]}"

    def is_downloaded(self) -> bool:
        """Return True, since the files are on this machine."""
        return True

    def without_weights(self) -> Path:
        """Return the folder, which holds the config and the tokenizer."""
        return self.path

    def with_template(self, *, download: bool) -> Path | None:
        """Return the folder, which holds the chat template if the model has one."""
        return self.path

    def with_weights(self, progress: Progress) -> Path:
        """Return the folder, which holds the weights."""
        return self.path


@dataclass(frozen=True)
class Repository:
    """Stands for one commit of a model on the Hub, whose files are downloaded when needed."""

    name: str
    commit: str

    def identity(self) -> dict[str, str]:
        """Return the part of the model's identity that names its files."""
        return {"id": self.name, "commit": self.commit}

    def served_name(self) -> str:
        """Return the model's name and the start of its commit, to store with each reply."""
        return f"{self.name}@{self.commit[:12]}"

    def is_downloaded(self) -> bool:
        """Return whether the weights and the tokenizer are in the local cache."""
        return _has_weights(self._snapshot()) and self._has_tokenizer()

    def without_weights(self) -> Path:
        """Return the cached folder, after downloading the config and the tokenizer if needed."""
        if not self.is_downloaded():
            from huggingface_hub import snapshot_download

            with _hub_errors(self.name, self.commit):
                snapshot_download(
                    self.name,
                    revision=self.commit,
                    allow_patterns=_SMALL_FILE_PATTERNS,
                    ignore_patterns="*/*",
                )
        return self._snapshot()

    def with_template(self, *, download: bool) -> Path | None:
        """Return the cached folder if it shows which chat template the model has, or else None.

        With `download`, the files that show this are fetched first, if the Hub can be reached.
        """
        folder = self._snapshot()
        if download:
            # If the Hub is out of reach, a run that needs it says so later.
            with suppress(UsageError):
                if not self._has_tokenizer():
                    self.without_weights()
                elif not tokenizer_template(folder):
                    self._fetch_once("chat_template.json")  # A tokenizer is cached without it.
        return folder if self._has_tokenizer() else None

    def _has_tokenizer(self) -> bool:
        return any((self._snapshot() / name).exists() for name in _VOCABULARY_FILES)

    def _fetch_once(self, file: str) -> None:
        """Download a file, unless the cache has it or knows that it does not exist."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        with _hub_errors(self.name, self.commit):
            if try_to_load_from_cache(self.name, file, revision=self.commit) is None:
                hf_hub_download(self.name, file, revision=self.commit)

    def with_weights(self, progress: Progress) -> Path:
        """Return the cached folder, after downloading the weights if needed."""
        folder = self.without_weights()
        if not _has_weights(folder):
            with _hub_errors(self.name, self.commit):
                self._download_weights(progress)
        return folder

    def _download_weights(self, progress: Progress) -> None:
        """Download the safetensors weights, or else PyTorch's, and report the progress."""
        from huggingface_hub import hf_hub_download, snapshot_download

        for pattern in _WEIGHT_PATTERNS.values():
            if files := snapshot_download(
                self.name,
                revision=self.commit,
                allow_patterns=pattern,
                ignore_patterns="*/*",
                dry_run=True,
            ):
                break
        else:
            raise _no_weights_error(self.name)
        missing = [file for file in files if file.will_download]
        total = sum(file.file_size or 0 for file in missing) or None
        with progress.task(f"Downloading {self.name}", total, "bytes") as advance:
            for file in missing:
                hf_hub_download(
                    self.name,
                    file.filename,
                    revision=self.commit,
                    tqdm_class=_progress_bar_class(advance),
                )

    def _snapshot(self) -> Path:
        """Return this commit's folder in the Hub's local cache. It may not exist yet."""
        from huggingface_hub import constants

        repository = "--".join(["models", *self.name.split("/")])
        return user_path(constants.HF_HUB_CACHE) / repository / "snapshots" / self.commit


Source = Folder | Repository


def locate(model_id: str, revision: str | None) -> Source:
    """Return the folder or the Hub commit that `model.id` and `model.revision` name.

    The Hub is called only for a branch or a tag that has never been downloaded.
    """
    path = user_path(model_id)
    if path.is_dir():
        return Folder(path.resolve(), _hash_folder(path.resolve()))
    if path.is_file() or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", model_id):
        raise UsageError(
            f"model.id={model_id} is neither a folder nor a name on the Hugging Face Hub. "
            "Give the folder that holds config.json, or a name in the form owner/model."
        )
    if revision and re.fullmatch(r"[0-9a-f]{40}", revision):
        return Repository(model_id, revision)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _hub_errors(model_id, revision):
        config = try_to_load_from_cache(model_id, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hf_hub_download(model_id, "config.json", revision=revision)
    return Repository(model_id, Path(config).parent.name)


def _has_weights(folder: Path) -> bool:
    """Return whether a folder holds all of a model's weights, in one file or in shards."""
    for name in _WEIGHT_PATTERNS:
        if (folder / name).exists():
            return True
        with suppress(OSError, ValueError, KeyError):
            shards = json.loads((folder / f"{name}.index.json").read_bytes())["weight_map"]
            if all((folder / shard).exists() for shard in set(shards.values())):
                return True
    return False


def _no_weights_error(name: str) -> UsageError:
    return UsageError(
        f"{name} lacks weights that transformers can load: model.safetensors or "
        "pytorch_model.bin, whole or in shards. Merge an adapter into its base model first; "
        "serve a GGUF file with llama.cpp and use model=openai_compatible."
    )


def _hash_folder(folder: Path) -> str:
    """Return a hash of the files in a model's folder that can change an answer."""
    if not (folder / "config.json").is_file():
        raise UsageError(
            f"The folder {folder} has no config.json. "
            "Set model.id to a folder that save_pretrained wrote."
        )
    if not _has_weights(folder):
        raise _no_weights_error(f"The folder {folder}")
    patterns = [
        *_SMALL_FILE_PATTERNS,
        "*.safetensors",
        "pytorch_model*.bin",
        "*chat_templates/*.jinja",
    ]
    files = {
        file.relative_to(folder).as_posix(): file
        for pattern in patterns
        for file in folder.glob(pattern)
        if file.is_file() and not _IRRELEVANT_FILES.fullmatch(file.name)
    }
    names_and_hashes = []
    try:
        for name in sorted(files):
            names_and_hashes += [name, _hash_file(files[name])]
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return digest(*names_and_hashes)


def _hash_file(file: Path) -> str:
    """Return a file's SHA-256.

    The hash of a file over 16 MiB is cached under the file's path, inode, size and times.
    """
    stat = file.stat()
    signature = (file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    memo = cache_dir() / "file-hashes-v1" / digest(*map(str, signature))
    with suppress(OSError):
        return memo.read_text()
    with file.open("rb") as stream:
        content_hash = hashlib.file_digest(stream, "sha256").hexdigest()
    if stat.st_size > 1 << 24:
        with suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            draft = memo.with_suffix(f".{os.getpid()}")
            draft.write_text(content_hash)
            draft.replace(memo)
    return content_hash


def _progress_bar_class(advance: Advance) -> Any:
    """Return a tqdm class that draws nothing, and reports the downloaded bytes to `advance`."""
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(disable=True)
            advance(options.get("initial") or 0)

        def update(self, n: float | None = 1) -> None:
            advance(int(n or 0))

    return Bar


@contextmanager
def _hub_errors(name: str, revision: str | None) -> Iterator[None]:
    """Silence the Hub's client, and turn its exceptions into a `UsageError` that names a fix."""
    try:
        with quiet("huggingface_hub"):
            yield
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(_explain_hub_error(error, name, revision)) from error


def _explain_hub_error(error: BaseException, name: str, revision: str | None) -> str:
    """Return the message for an error from the Hub, with its likely cause and a fix."""
    from huggingface_hub import errors

    cause: BaseException | None = error
    while cause is not None:  # The client wraps what the server said in its own errors.
        if isinstance(cause, errors.GatedRepoError):
            return (
                f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
                "then set HF_TOKEN or run `hf auth login`."
            )
        if isinstance(cause, errors.RevisionNotFoundError):
            return (
                f"{name} has no revision {revision}. Set model.revision=null for its latest; "
                "model=smollm pins a commit, so name other models with model=hf."
            )
        if isinstance(cause, errors.RemoteEntryNotFoundError):
            return f"{name} has no config.json, so transformers cannot load it. Check model.id."
        status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
        if status in (401, 403, 404) or isinstance(cause, errors.HFValidationError):
            return (
                f"There is no folder {name}, and the Hugging Face Hub serves no model of that "
                "name. Check model.id; for a private model, set HF_TOKEN."
            )
        cause = cause.__cause__
    reason = error.strerror if isinstance(error, OSError) and error.strerror else None
    return (
        f"Cannot download {name} from the Hugging Face Hub ({reason or 'it could not be reached'})."
        " Check the connection and HF_HUB_OFFLINE, or set model.id to a folder that holds it."
    )
