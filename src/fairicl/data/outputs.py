"""Writes a command's output files without ever destroying a file of the user's.

A file is replaced or deleted only if fairicl can show that it wrote those very bytes. Each output
folder has a manifest with the hash of each file. A web page carries its own hash in its last line
instead, so that it can be written anywhere without a second file beside it.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from fairicl.data.earlier_outputs import is_earlier_page, written_by_earlier_release
from fairicl.data.files import hidden_sibling, write_text
from fairicl.errors import UsageError
from fairicl.locations import user_path
from fairicl.words import listed

MANIFEST = ".fairicl-files.json"
_PAGE_SUFFIXES = (".html", ".htm")
_SEAL = b"<!-- Written by fairicl. SHA-256 of the lines above: %s -->\n"

DraftPath = Callable[[Path], Path]
"""Takes an output's path, and returns the temporary path to write its new content to."""


class OutputManifest(BaseModel, frozen=True, extra="forbid"):
    """Lists the files that fairicl wrote in one folder."""

    format: Literal[1] = 1
    files: dict[str, list[str]] = {}
    """The SHA-256 of each file, and that of the file it replaced, in case that was interrupted."""


class Outputs:
    """Replaces all the files that a command may write, together or not at all.

    Args:
        paths: Every file that the command may write. An earlier output at one of these paths is
            deleted if it is not written again, so that a folder never mixes two commands' results.
        elsewhere: How the user chooses another place, as in "choose another folder with --out".
        inputs: The files that the command reads. None is replaced, even if fairicl wrote it.
    """

    def __init__(
        self, paths: Iterable[Path], elsewhere: str, inputs: Iterable[str | Path] = ()
    ) -> None:
        self.paths = list(dict.fromkeys(paths))
        self._elsewhere = elsewhere
        self._inputs = [user_path(path) for path in inputs]

    def check(self) -> None:
        """Raise `UsageError` if any of the paths holds something that must not be replaced."""
        for path in self.paths:
            for source in self._inputs:
                if _same_file(path, source):
                    raise UsageError(
                        f"The results would overwrite {source}, which this command uses. "
                        f"To keep it, {self._elsewhere}."
                    )
        for folder in self._paths_by_folder():
            if blocker := next(filter(Path.is_file, (folder, *folder.parents)), None):
                raise UsageError(
                    f"{blocker} is a file, and a folder is needed there. "
                    f"Move it, or {self._elsewhere}."
                )
        foreign = [
            str(path)
            for folder, paths in self._paths_by_folder().items()
            for path in self._foreign_files(folder, paths)
        ]
        if foreign:
            them = "it" if len(foreign) == 1 else "them"
            raise UsageError(
                f"The results could overwrite {listed(foreign)}, which fairicl did not write, or "
                f"which changed after it did. Move {them}, or {self._elsewhere}."
            )

    @contextmanager
    def replacing(self) -> Iterator[DraftPath]:
        """Collect drafts, and put them in place only if the block ends without an exception."""
        drafts: dict[Path, Path] = {}

        def draft_path(path: Path) -> Path:
            if path not in self.paths:
                raise ValueError(f"{path} is not one of this command's outputs.")
            path.parent.mkdir(parents=True, exist_ok=True)
            return drafts.setdefault(path, hidden_sibling(path))

        self.check()
        new_folders = [folder for folder in self._paths_by_folder() if not folder.exists()]
        try:
            yield draft_path
            self._put_in_place(drafts)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
            for folder in sorted(new_folders, reverse=True):
                with suppress(OSError):  # Only an empty folder is removed.
                    folder.rmdir()

    def _put_in_place(self, drafts: dict[Path, Path]) -> None:
        """Rename the drafts to their outputs, and delete the outputs that have no draft."""
        # Whatever needs room on the disk comes first. The rest only renames and deletes.
        for path, draft in drafts.items():
            if _is_page(path):
                draft.write_bytes(_sealed(draft.read_bytes()))
        self.check()  # Writing the drafts may have taken a while.
        for folder, paths in self._paths_by_folder().items():
            self._record_hashes(folder, paths, drafts)
        for path in self.paths:
            if path in drafts:
                drafts[path].replace(path)
            elif _has_content(path):
                path.unlink()
        for folder in sorted(self._paths_by_folder(), reverse=True):
            if list(folder.glob("*")) == [folder / MANIFEST]:
                (folder / MANIFEST).unlink()
                with suppress(OSError):  # It may be the working folder, or a link.
                    folder.rmdir()

    def _record_hashes(self, folder: Path, paths: list[Path], drafts: dict[Path, Path]) -> None:
        """Write the hash of each draft, and of the file that it will replace, to the manifest."""
        hashes = {}
        for path in paths:
            versions = [file for file in (drafts.get(path), path) if file and _has_content(file)]
            if versions and not _is_page(path):
                hashes[path.name] = list(dict.fromkeys(map(_hash, versions)))
        if hashes:
            earlier = self._manifest(folder) or OutputManifest()
            manifest = OutputManifest(files=earlier.files | hashes)
            write_text(folder / MANIFEST, manifest.model_dump_json(indent=1))

    def _foreign_files(self, folder: Path, paths: list[Path]) -> list[Path]:
        """Return the paths in one folder that hold something fairicl cannot show it wrote."""
        # fairicl writes no links. An empty file, as `mktemp` leaves one, has nothing to lose.
        special = [p for p in paths if p.is_symlink() or (p.exists() and not p.is_file())]
        files = [path for path in paths if path not in special and _has_content(path)]
        manifest = self._manifest(folder)
        if manifest is None:
            ours = written_by_earlier_release(files)
        else:
            ours = [
                file
                for file in files
                if _hash(file) in manifest.files.get(file.name, ()) or is_earlier_page(file)
            ]
        return special + [file for file in files if file not in ours and not _is_sealed(file)]

    def _manifest(self, folder: Path) -> OutputManifest | None:
        """Read the folder's manifest, or return None if it has none."""
        path = folder / MANIFEST
        try:
            return OutputManifest.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValueError:
            raise UsageError(
                f"{path} is damaged, or from a newer fairicl, so it cannot show which files "
                f"fairicl wrote. Upgrade fairicl, or {self._elsewhere}."
            ) from None

    def _paths_by_folder(self) -> dict[Path, list[Path]]:
        folders: dict[Path, list[Path]] = {}
        for path in self.paths:
            folders.setdefault(path.parent, []).append(path)
        return folders


def recorded_files(folder: Path) -> list[Path]:
    """Return the files in a folder that its manifest names, whether or not they were edited since.

    A manifest that cannot be read names nothing here. `Outputs.check` then says what is wrong.
    """
    try:
        names = OutputManifest.model_validate_json((folder / MANIFEST).read_bytes()).files
        return sorted(file for file in folder.iterdir() if file.name in names)
    except (OSError, ValueError):
        return []


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.name == second.name and first.resolve() == second.resolve()


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in _PAGE_SUFFIXES


def _sealed(page: bytes) -> bytes:
    """Return a web page with a last line that holds the hash of the rest."""
    return page + _SEAL % hashlib.sha256(page).hexdigest().encode()


def _is_sealed(path: Path) -> bool:
    """Say whether the file is a web page whose last line still holds the hash of the rest."""
    if not _is_page(path):
        return False
    content = path.read_bytes()
    return content == _sealed(content[: -len(_sealed(b""))])
