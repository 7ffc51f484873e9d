"""Times whole processes, beside a stub that runs in a process of its own."""

import compileall
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def timed(command: Sequence[str | Path], folder: Path, env: Mapping[str, str] = {}) -> Timed:
    log = folder / "process.log"
    with log.open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, **env}, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read_text()[-3000:]}")
    return Timed(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


@dataclass
class Desk:
    """A scratch folder to run fairicl in, which already has its MLflow store."""

    folder: Path
    env: dict[str, str]
    stores: int = 0

    def empty_store(self) -> None:
        self.stores += 1
        self.env["FAIRICL_CACHE_DIR"] = str(self.folder / f"cache-{self.stores}")

    def fairicl(self, *words: str) -> Timed:
        return timed([sys.executable, "-m", "fairicl", *words], self.folder, self.env)


@contextmanager
def desk(tree: Path = ROOT) -> Iterator[Desk]:
    """Yield a scratch folder that runs the source in `tree`, compiled as an installation is."""
    source = tree / "src"
    compileall.compile_dir(source, quiet=1)
    env = {"MLFLOW_TRACKING_URI": "", "FAIRICL_STORE": "", "PYTHONPATH": str(source)}
    with tempfile.TemporaryDirectory() as scratch:
        made = Desk(Path(scratch), env)
        made.empty_store()
        made.fairicl("model=knn", "split.test_size=20")
        yield made


@contextmanager
def checkout(commit: str) -> Iterator[Path]:
    """Yield a temporary folder that holds the source and the config files of a commit."""
    archive = subprocess.run(
        ["git", "archive", commit, "src", "conf"], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        sys.exit(
            f"git could not read commit {commit}: {archive.stderr.decode().strip()}\n"
            "This benchmark needs a clone with the whole history (git fetch --unshallow)."
        )
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)


@dataclass(frozen=True)
class Stub:
    url: str
    openai_url: str
    key: str

    def take_totals(self) -> dict[str, Any]:
        """The counts and the bill since they were last taken."""
        with urllib.request.urlopen(f"{self.url}/stub/totals") as reply:
            totals: dict[str, Any] = json.load(reply)
        urllib.request.urlopen(f"{self.url}/stub/reset", b"").close()
        return totals


@contextmanager
def stub(latency: float) -> Iterator[Stub]:
    command = [sys.executable, "-m", "tests.stubs", "--lean", "--latency", str(latency)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            about = json.loads(process.stdout.readline())
            yield Stub(about["url"], about["openai_url"], about["key"])
        finally:
            process.terminate()


def judge(
    what: str, value: float, *, most: float | None = None, least: float | None = None
) -> None:
    met = (most is None or value <= most) and (least is None or value >= least)
    target = f"at most {most:g}" if least is None else f"at least {least:g}"
    print(f"{what}: {value:.3g} (target: {target}) {'met' if met else 'MISSED'}", flush=True)
