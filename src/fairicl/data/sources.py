"""Gets a published data set's files from the data folder, else the publisher, else a mirror."""

import hashlib
import shutil
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from os import environ
from pathlib import Path, PurePosixPath

from fairicl.data.spec import PublishedData, SourceFile
from fairicl.errors import UsageError
from fairicl.locations import data_dir
from fairicl.progress import Progress

CONNECT_SECONDS = 4
READ_SECONDS = 30
MAX_BYTES = 500_000_000

_Downloader = Callable[[str, PublishedData, Path, Progress], Path]


class _Unavailable(Exception):
    """One place did not give the files, for the reason in the message. The next place may."""


def fetch(name: str, source: PublishedData, progress: Progress) -> list[bytes]:
    """Return the content of each of the source's files, checked against its SHA-256.

    A file that the data folder lacks, or holds damaged, is downloaded first.
    """
    files = list(source.files.values())
    # Good files need no lock, so the data folder may be read-only.
    contents = [content for file in files if (content := _stored_content(file)) is not None]
    if len(contents) == len(files):
        return contents
    folder = (data_dir() / files[0].path).parent
    try:
        with _locked(folder, progress):
            _download(name, source, folder / ".download", progress)
            return [(data_dir() / file.path).read_bytes() for file in files]
    except OSError as error:
        raise UsageError(
            f"The {name} data cannot be saved in {folder}: {error.strerror or error}. "
            "Set FAIRICL_DATA_DIR to a folder that can be written to and has space."
        ) from None


@contextmanager
def _locked(folder: Path, progress: Progress) -> Iterator[None]:
    """Hold the folder's lock, so that only one process downloads to it."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        progress.note(f"Waiting for another process that is downloading to {folder}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _download(name: str, source: PublishedData, work: Path, progress: Progress) -> None:
    """Download the missing files by way of the folder `work`, or raise with what was tried."""
    wanted = [file for file in source.files.values() if _stored_content(file) is None]
    damage = [sentence for file in wanted if (sentence := _set_aside(file))]
    faults = list(damage)
    places: list[tuple[str | None, _Downloader, str | None]] = [
        (source.url, _from_publisher, None),
        (source.mirror, _from_mirror, source.mirror_folder),
    ]
    for address, download_from, inner_folder in places:
        if not address or not wanted:
            continue
        shutil.rmtree(work, ignore_errors=True)  # A killed process may have left it.
        work.mkdir(exist_ok=True)
        try:
            download = download_from(name, source, work, progress)
            for file in list(wanted):
                (work / "part").write_bytes(_extract(download, file, inner_folder))
                (data_dir() / file.path).parent.mkdir(parents=True, exist_ok=True)
                (work / "part").replace(data_dir() / file.path)
                wanted.remove(file)
        except _Unavailable as fault:
            faults.append(f"Tried {address}: {fault}.")
        finally:
            shutil.rmtree(work, ignore_errors=True)
    if wanted:
        lines = [
            f"The {name} data is not on this machine and could not be downloaded.",
            *faults,
            f"Get {'these files from ' + source.url if source.url else 'these files'} and put them "
            "here, or set FAIRICL_DATA_DIR to a folder that holds them:",
            *(f"  {data_dir() / file.path} (SHA-256 {file.sha256})" for file in wanted),
        ]
        raise UsageError("\n".join(lines))
    for sentence in damage:
        progress.note(f"{sentence} A good copy took its place.")


def _has_checksum(content: bytes, file: SourceFile) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256.lower()


def _stored_content(file: SourceFile) -> bytes | None:
    """Return the file's content from the data folder, or None if it is absent or damaged."""
    try:
        content = (data_dir() / file.path).read_bytes()
    except OSError:
        return None
    return content if _has_checksum(content, file) else None


def _set_aside(file: SourceFile) -> str | None:
    """Rename a damaged copy of the file, if there is one, and return a sentence that says so."""
    path = data_dir() / file.path
    if not path.exists():
        return None
    short_hash = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    aside = path.replace(path.with_name(f"{path.name}.damaged-{short_hash}"))
    return f"{path} has the wrong checksum, and was set aside as {aside.name}."


def _extract(download: Path, file: SourceFile, inner_folder: str | None) -> bytes:
    """Return the file's content, from the downloaded archive or as it was downloaded.

    In an archive it is looked for under `inner_folder` or, if that is None, anywhere.
    """
    path = PurePosixPath(file.path)
    if not zipfile.is_zipfile(download):
        copies = [download.read_bytes()]
    else:
        try:
            with zipfile.ZipFile(download) as archive:
                copies = [
                    archive.read(member)
                    for member in archive.infolist()
                    if PurePosixPath(member.filename).name == path.name
                    and member.filename.startswith(inner_folder or "")
                    and member.file_size <= MAX_BYTES
                ]
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise _Unavailable("the archive is damaged") from None
    if not copies:
        raise _Unavailable(f"it holds no {path.name}")
    for content in copies:
        if _has_checksum(content, file):
            return content
    raise _Unavailable(f"its {path.name} has the wrong checksum")


def _from_publisher(name: str, source: PublishedData, work: Path, progress: Progress) -> Path:
    """Download the publisher's file or archive to the folder `work`, and return its path."""
    import httpx2

    target = work / "download"
    timeout = httpx2.Timeout(READ_SECONDS, connect=CONNECT_SECONDS)
    try:
        with httpx2.stream("GET", str(source.url), timeout=timeout, follow_redirects=True) as reply:
            if not reply.is_success:
                raise _Unavailable(f"it answered {reply.status_code}")
            size = int(reply.headers.get("content-length", 0)) or None
            title, reported_bytes = f"Downloading {name}", 0
            with progress.task(title, size, "bytes") as advance, target.open("wb") as out:
                for chunk in reply.iter_bytes():
                    out.write(chunk)
                    if out.tell() > MAX_BYTES:
                        raise _Unavailable("it is far too large")
                    advance(reply.num_bytes_downloaded - reported_bytes)
                    reported_bytes = reply.num_bytes_downloaded
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise _Unavailable(str(error).rstrip(".") or type(error).__name__) from None
    return target


def _from_mirror(name: str, source: PublishedData, work: Path, progress: Progress) -> Path:
    """Download the mirror's wheel to the folder `work`, and return its path.

    pip does the downloading, so that the user's index and proxy settings apply.
    """
    if find_spec("pip"):
        pip = [sys.executable, "-m", "pip"]
    elif program := shutil.which("pip3") or shutil.which("pip"):
        pip = [program]
    else:
        raise _Unavailable("pip is not installed")
    # Wheels only: pip would run a source package's build script.
    options = "--no-deps --only-binary=:all: --ignore-requires-python --no-input --retries=1"
    command = [*pip, "download", *options.split(), "--disable-pip-version-check"]
    command += ["--dest", str(work), str(source.mirror)]
    title = f"Downloading {name} from the mirror"
    with (
        (work / "log").open("wb") as log,
        progress.task(title, source.mirror_bytes, "bytes") as advance,
    ):
        # With its temporary files in our folder, the wheel can be watched as it grows.
        environment = {**environ, "TMPDIR": str(work)}
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, env=environment)
        try:
            reported_bytes, running = 0, True
            while running:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
                    running = False
                with suppress(OSError):
                    size = max(
                        [reported_bytes, *(wheel.stat().st_size for wheel in work.rglob("*.whl"))]
                    )
                    advance(size - reported_bytes)
                    reported_bytes = size
        finally:
            process.kill()
            process.wait()
    wheels = list(work.glob("*.whl"))
    if process.returncode or not wheels:
        log_lines = (work / "log").read_text(errors="replace").strip().splitlines() or ["no wheel"]
        raise _Unavailable(f"pip said: {log_lines[-1].removeprefix('ERROR: ').rstrip('.')}")
    return wheels[0]
