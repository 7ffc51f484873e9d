"""Keeps a Chroma index on disk, as small parts that never change once they are built.

A part is built in a draft folder and then renamed. So an interrupted build keeps its finished
parts, and a pool that differs by a few rows needs only one more small part. Chroma is not safe
across processes, even for reading, so all work on an index happens under one lock.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from fairicl.errors import RunError, UsageError
from fairicl.messages import digest
from fairicl.models.local.quiet import first_line
from fairicl.progress import Progress
from fairicl.retrieval.vectors import Vectors

FORMAT_VERSION = 1
PART_ROWS = 5000
"""The most vectors in one part. Chroma takes at most 5,461 rows in one call."""
MANIFEST = "part.json"
_QUERIES_PER_CALL = 250
# One thread builds the same graph each time, and a wide search makes the results almost exact.
_HNSW_SETTINGS = {"space": "cosine", "ef_search": 200, "num_threads": 1}

Hits = list[list[tuple[float, str]]]
"""For each query, the distance and the key of each vector that was found."""


class DamagedPart(Exception):
    """A part of the index cannot be read, or does not hold what its manifest says."""


class ManifestVersion(BaseModel):
    """The one field of a manifest that every version of the format has."""

    format_version: int


class PartManifest(ManifestVersion):
    """Describes one part of the index.

    Attributes:
        keys: The store's key of each vector in the part.
        width: The length of each vector.
        checksums: The SHA-256 of each file of Chroma's search graph, by file name.
    """

    keys: list[str]
    width: int
    checksums: dict[str, str]


class Index:
    """Searches among the stored vectors that have these `keys`, building parts as it needs them."""

    def __init__(self, folder: Path, keys: Sequence[str], vectors: Vectors, progress: Progress):
        self.folder = folder
        self.vectors = vectors
        self.progress = progress
        self._keys = dict.fromkeys(keys)  # A dict serves as an ordered set.
        self._manifests: dict[Path, PartManifest] = {}

    def nearest(self, queries: NDArray[np.float32], count: int) -> Hits:
        """Return each query's `count` nearest vectors from every part, in no particular order."""
        try:
            # The folder is private, since an embedding can be turned back into its row.
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / "lock"):
                return self._search_parts(queries, count)
        except (OSError, DamagedPart) as error:
            raise RunError(
                f"The index in {self.folder} cannot be written or read ({first_line(error)}). "
                "Free some disk space, or set FAIRICL_CACHE_DIR. The embeddings are kept."
            ) from error

    def _search_parts(self, queries: NDArray[np.float32], count: int) -> Hits:
        """Search every part. A damaged part is set aside, and its keys are indexed once more."""
        hits: Hits = [[] for _ in queries]
        unsearched = dict(self._keys)
        for is_last_try in (False, True):
            keys_by_part = self._assign_to_parts(unsearched)
            with self.progress.task("Searching the index", len(keys_by_part), "parts") as advance:
                for part, keys in keys_by_part.items():
                    manifest = self._manifests[part]
                    self.vectors.check_widths({manifest.width, queries.shape[1]})
                    try:
                        part_hits = _query(part, manifest, keys, queries, count)
                    except DamagedPart:
                        if is_last_try:
                            raise
                        self._set_aside(part)
                        continue
                    for query_hits, new_hits in zip(hits, part_hits, strict=True):
                        query_hits += new_hits
                    for key in keys:
                        del unsearched[key]
                    advance(1)
            if not unsearched:
                break
        return hits

    def _assign_to_parts(self, keys: dict[str, None]) -> dict[Path, list[str]]:
        """Return the keys to search for in each part. Keys that no part has get new parts."""
        unassigned, keys_by_part = dict(keys), {}
        for part in sorted(self.folder.glob("part-*")):
            manifest = self._verified_manifest(part)
            held = [key for key in manifest.keys if key in unassigned] if manifest else []
            if held:
                keys_by_part[part] = held
                for key in held:
                    del unassigned[key]
        if new_keys := list(unassigned):
            with self.progress.task("Indexing", len(new_keys)) as advance:
                for start in range(0, len(new_keys), PART_ROWS):
                    part_keys = new_keys[start : start + PART_ROWS]
                    keys_by_part[self._build_part(part_keys)] = part_keys
                    advance(len(part_keys))
        return keys_by_part

    def _verified_manifest(self, part: Path) -> PartManifest | None:
        """Return a part's manifest. If its files are damaged, set the part aside and return None.

        The check comes before Chroma opens the files: a damaged graph can crash or mislead it.
        """
        if part not in self._manifests:
            try:
                text = (part / MANIFEST).read_bytes()
                if ManifestVersion.model_validate_json(text).format_version > FORMAT_VERSION:
                    raise UsageError(
                        f"The index in {self.folder} was written by a newer fairicl. "
                        "Upgrade, or set FAIRICL_CACHE_DIR to another folder."
                    )
                manifest = PartManifest.model_validate_json(text)
                if manifest.checksums != _graph_checksums(part):
                    raise DamagedPart
            except (FileNotFoundError, NotADirectoryError, ValidationError, DamagedPart):
                self._set_aside(part)
                return None
            self._manifests[part] = manifest
        return self._manifests[part]

    def _build_part(self, keys: list[str]) -> Path:
        """Index these keys' stored vectors as a new part, and return its folder."""
        for leftover in self.folder.glob("draft-*"):
            shutil.rmtree(leftover)
        # Chroma remembers a client by its path, so no path is used twice.
        name = digest(str(time.time_ns()), *keys)[:16]
        draft, matrix = self.folder / f"draft-{name}", self.vectors.load(keys)
        try:
            _write_collection(draft, keys, matrix)
            manifest = PartManifest(
                format_version=FORMAT_VERSION,
                keys=keys,
                width=matrix.shape[1],
                checksums=_graph_checksums(draft),
            )
            (draft / MANIFEST).write_text(manifest.model_dump_json())
            part = draft.rename(self.folder / f"part-{name}")
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self._manifests[part] = manifest
        return part

    def _set_aside(self, part: Path) -> None:
        """Rename a damaged part so that it is no longer searched, and tell the user."""
        self._manifests.pop(part, None)
        new_path = part.rename(part.with_name(f"damaged-{part.name}"))
        self.progress.note(
            f"A part of the index was damaged, and is now at {new_path}. "
            "It is rebuilt from stored embeddings, at no cost."
        )


def _graph_checksums(part: Path) -> dict[str, str]:
    """Return the SHA-256 of each file of a part's search graph, by file name.

    Chroma's database file is left out, since Chroma writes to it whenever it is opened.
    """
    checksums = {}
    for path in sorted(part.glob("*/*")):
        with path.open("rb") as file:
            checksums[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums


@contextmanager
def _chroma_client(folder: Path) -> Iterator[Any]:
    """Open a Chroma client on a part's folder. Any error inside the block becomes `DamagedPart`."""
    import chromadb

    if "ANONYMIZED_TELEMETRY" in os.environ:
        settings = chromadb.Settings()
    else:
        settings = chromadb.Settings(anonymized_telemetry=False)
    try:
        with chromadb.PersistentClient(folder, settings) as client:
            yield client
    except BaseException as error:
        # A panic in Chroma's Rust core is not an Exception, and its class cannot be imported.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise DamagedPart(first_line(error)) from error
        raise


def _write_collection(folder: Path, keys: list[str], matrix: NDArray[np.float32]) -> None:
    """Create a Chroma collection in `folder` that holds each row of `matrix` under its key."""
    from langchain.embeddings import Embeddings
    from langchain_chroma import Chroma

    class StoredEmbeddings(Embeddings):
        def embed_documents(self, texts: list[str]) -> Any:
            return matrix

        def embed_query(self, text: str) -> list[float]:
            raise ValueError("A part is searched by vector.")

    # Below its threshold Chroma does not save the graph, and rewrites its files on every opening.
    settings: Any = {"hnsw": _HNSW_SETTINGS | {"sync_threshold": len(keys)}}
    with _chroma_client(folder) as client:
        chroma = Chroma(
            "rows", StoredEmbeddings(), client=client, collection_configuration=settings
        )
        # The index holds no row's text: only vectors, and the keys that they are stored under.
        chroma.add_texts([""] * len(keys), ids=keys)


def _query(
    part: Path, manifest: PartManifest, keys: list[str], queries: NDArray[np.float32], count: int
) -> Hits:
    """Return each query's `count` nearest vectors among those of one part that have these keys."""
    key_filter = None if len(keys) == len(manifest.keys) else keys
    hits: Hits = []
    with _chroma_client(part) as client:
        # Chroma is called directly, since LangChain sends one query at a time and is much slower.
        collection = client.get_collection("rows", embedding_function=None)
        if collection.count() != len(manifest.keys):
            raise DamagedPart("rows are missing")
        for start in range(0, len(queries), _QUERIES_PER_CALL):
            results = collection.query(
                queries[start : start + _QUERIES_PER_CALL],
                ids=key_filter,
                n_results=min(count, len(keys)),
                include=["distances"],
            )
            for distances, hit_keys in zip(results["distances"], results["ids"], strict=True):
                hits.append(list(zip(distances, hit_keys, strict=True)))
    if not {key for query_hits in hits for _, key in query_hits} <= set(keys):
        raise DamagedPart("it holds unknown rows")
    return hits
