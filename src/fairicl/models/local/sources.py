"""Where a model's files are, and what names their content. Needs neither torch nor transformers."""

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
from fairicl.locations import cache_dir
from fairicl.messages import digest
from fairicl.models.local.quiet import quiet
from fairicl.models.local.template import tokenizer_template
from fairicl.progress import Advance, Progress

_SMALL = ["*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
_WEIGHTS = {"model.safetensors": "model*.safetensors", "pytorch_model.bin": "pytorch_model*.bin"}
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json", "spiece.model")
# Training leaves these beside the model; they cannot change an answer.
_BYSTANDERS = re.compile(r"trainer_state\.json|.*_results\.json|generation_config\.json")


@dataclass(frozen=True)
class Folder:
    path: Path
    content: str

    @property
    def name(self) -> str:
        return str(self.path)

    def identity(self) -> dict[str, str]:
        return {"files": self.content}

    def served_name(self) -> str:
        return f"{self.path.name}@{self.content[:12]}"

    def at_hand(self) -> bool:
        return True

    def without_weights(self) -> Path:
        return self.path

    def with_template(self, *, download: bool) -> Path | None:
        return self.path

    def with_weights(self, progress: Progress) -> Path:
        return self.path


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str

    def identity(self) -> dict[str, str]:
        return {"id": self.name, "commit": self.commit}

    def served_name(self) -> str:
        return f"{self.name}@{self.commit[:12]}"

    def at_hand(self) -> bool:
        """Whether the tokenizer can be had with no download."""
        return _has_weights(self._snapshot()) and self._has_tokenizer()

    def without_weights(self) -> Path:
        """The folder, with at least the configuration and the tokenizer in it."""
        if not self.at_hand():
            from huggingface_hub import snapshot_download

            with _hub(self.name, self.commit):
                snapshot_download(
                    self.name, revision=self.commit, allow_patterns=_SMALL, ignore_patterns="*/*"
                )
        return self._snapshot()

    def with_template(self, *, download: bool) -> Path | None:
        """The folder, if it shows which chat template the model has."""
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
        return any((self._snapshot() / name).exists() for name in _VOCABULARIES)

    def _fetch_once(self, file: str) -> None:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        with _hub(self.name, self.commit):
            if try_to_load_from_cache(self.name, file, revision=self.commit) is None:
                hf_hub_download(self.name, file, revision=self.commit)

    def with_weights(self, progress: Progress) -> Path:
        folder = self.without_weights()
        if not _has_weights(folder):
            with _hub(self.name, self.commit):
                self._download_weights(progress)
        return folder

    def _download_weights(self, progress: Progress) -> None:
        from huggingface_hub import hf_hub_download, snapshot_download

        for pattern in _WEIGHTS.values():
            if files := snapshot_download(
                self.name,
                revision=self.commit,
                allow_patterns=pattern,
                ignore_patterns="*/*",
                dry_run=True,
            ):
                break
        else:
            raise _no_weights(self.name)
        wanted = [file for file in files if file.will_download]
        total = sum(file.file_size or 0 for file in wanted) or None
        with progress.task(f"Downloading {self.name}", total, "bytes") as advance:
            for file in wanted:
                hf_hub_download(
                    self.name, file.filename, revision=self.commit, tqdm_class=_bar(advance)
                )

    def _snapshot(self) -> Path:
        from huggingface_hub import constants

        repository = "--".join(["models", *self.name.split("/")])
        return Path(constants.HF_HUB_CACHE).expanduser() / repository / "snapshots" / self.commit


Source = Folder | Repository


def locate(model_id: str, revision: str | None) -> Source:
    """Calls the Hub only for a branch or tag that has never been downloaded."""
    path = Path(model_id).expanduser()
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

    with _hub(model_id, revision):
        config = try_to_load_from_cache(model_id, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hf_hub_download(model_id, "config.json", revision=revision)
    return Repository(model_id, Path(config).parent.name)


def _has_weights(folder: Path) -> bool:
    for name in _WEIGHTS:
        if (folder / name).exists():
            return True
        with suppress(OSError, ValueError, KeyError):
            shards = json.loads((folder / f"{name}.index.json").read_bytes())["weight_map"]
            if all((folder / shard).exists() for shard in set(shards.values())):
                return True
    return False


def _no_weights(name: str) -> UsageError:
    return UsageError(
        f"{name} lacks weights that transformers can load: model.safetensors or "
        "pytorch_model.bin, whole or in shards. Merge an adapter into its base model first; "
        "serve a GGUF file with llama.cpp and use model=openai_compatible."
    )


def _hash_folder(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise UsageError(
            f"The folder {folder} has no config.json. "
            "Set model.id to a folder that save_pretrained wrote."
        )
    if not _has_weights(folder):
        raise _no_weights(f"The folder {folder}")
    patterns = [*_SMALL, "*.safetensors", "pytorch_model*.bin", "*chat_templates/*.jinja"]
    files = {
        file.relative_to(folder).as_posix(): file
        for pattern in patterns
        for file in folder.glob(pattern)
        if file.is_file() and not _BYSTANDERS.fullmatch(file.name)
    }
    try:
        return digest(*[part for name in sorted(files) for part in (name, _hash(files[name]))])
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _hash(file: Path) -> str:
    """A large file is read once, and then known by its place, size and times."""
    stat = file.stat()
    marks = (file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    memo = cache_dir() / "file-hashes-v1" / digest(*map(str, marks))
    with suppress(OSError):
        return memo.read_text()
    with file.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()
    if stat.st_size > 1 << 24:
        with suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            draft = memo.with_suffix(f".{os.getpid()}")
            draft.write_text(content)
            draft.replace(memo)
    return content


def _bar(advance: Advance) -> Any:
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(disable=True)
            advance(options.get("initial") or 0)

        def update(self, n: float | None = 1) -> None:
            advance(int(n or 0))

    return Bar


@contextmanager
def _hub(name: str, revision: str | None) -> Iterator[None]:
    """Say what a fault of the Hub's means for the user."""
    try:
        with quiet("huggingface_hub"):
            yield
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(_explain(error, name, revision)) from error


def _explain(error: BaseException, name: str, revision: str | None) -> str:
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
