import hashlib
import io
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from fairicl.data.sources import fetch
from fairicl.data.spec import PublishedData
from fairicl.errors import UsageError
from fairicl.locations import data_dir
from fairicl.progress import SILENT
from tests.data.support import Recorder

FILES = {"toy/a.data": b"1,2\n" * 500, "toy/b.data": b"3,4\n" * 500}


def source(files=FILES, **keys):
    listed = {
        path: {"path": path, "sha256": hashlib.sha256(content).hexdigest()}
        for path, content in files.items()
    }
    return PublishedData(files=listed, **keys)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def kept():
    return sorted(path.name for path in (data_dir() / "toy").iterdir() if path.name != ".lock")


@pytest.fixture
def publisher():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.body)))
            self.end_headers()
            self.wfile.write(server.body[: server.cut])

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.status, server.cut = 0, 200, None
    server.body = zipped({Path(path).name: content for path, content in FILES.items()})
    server.url = f"http://127.0.0.1:{server.server_port}/toy.zip"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """A mirror that the user's pip settings point to."""
    path = tmp_path / "wheels" / "toy_mirror-1.0-py3-none-any.whl"
    path.parent.mkdir()
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: toy-mirror\nVersion: 1.0\nRequires-Dist: gone\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members = {f"toy_mirror-1.0.dist-info/{name}": text for name, text in about.items()}
    path.write_bytes(zipped(members | {f"toy_mirror/{p}": c for p, c in FILES.items()}))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(path.parent))
    return path


def test_files_are_downloaded_once_with_progress_in_bytes(publisher):
    progress = Recorder()
    for _ in range(2):
        assert fetch("toy", source(url=publisher.url), progress) == list(FILES.values())
    assert publisher.asked == 1
    assert progress.tasks == [("bytes", len(publisher.body), len(publisher.body))]
    assert kept() == ["a.data", "b.data"]


def test_a_publisher_may_serve_the_file_itself(publisher):
    publisher.body = b"x,y\n1,2\n"
    one = source({"toy/a.csv": publisher.body}, url=publisher.url)
    assert fetch("toy", one, SILENT) == [publisher.body]


def test_files_in_place_are_used_and_nothing_is_written_beside_them():
    (data_dir() / "toy").mkdir(parents=True)
    for path, content in FILES.items():
        (data_dir() / path).write_bytes(content)
    assert fetch("toy", source(), SILENT) == list(FILES.values())
    assert len(list((data_dir() / "toy").iterdir())) == 2


def test_a_damaged_file_is_set_aside_and_replaced(publisher):
    fetch("toy", source(url=publisher.url), SILENT)
    (data_dir() / "toy/a.data").write_bytes(b"half a fi")
    progress = Recorder()
    assert fetch("toy", source(url=publisher.url), progress) == list(FILES.values())
    [aside] = (data_dir() / "toy").glob("a.data.damaged-*")
    assert aside.read_bytes() == b"half a fi"
    assert aside.name in progress.notes[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 503}, "it answered 503"),
        ({"cut": 100}, "closed connection"),
        ({"body": b"<html>Please log in</html>"}, "wrong checksum"),
        ({"body": zipped({"other": b""})}, "holds no a.data"),
        ({"body": zipped({"a.data": b"1,2\n" * 9}).replace(b"1,2", b"7,7")}, "archive is damaged"),
    ],
)
def test_a_bad_download_is_not_kept_and_the_message_says_what_to_put_where(publisher, fault, cause):
    vars(publisher).update(fault)
    with pytest.raises(UsageError, match=cause) as error:
        fetch("toy", source(url=publisher.url), SILENT)
    assert all(str(data_dir() / path) in str(error.value) for path in FILES)
    assert "FAIRICL_DATA_DIR" in str(error.value)
    assert kept() == []


def test_the_mirror_serves_when_the_publisher_fails(publisher, wheel):
    publisher.status = 404
    progress = Recorder()
    mirrored = source(url=publisher.url, mirror="toy-mirror==1.0", mirror_folder="toy_mirror")
    assert fetch("toy", mirrored, progress) == list(FILES.values())
    assert progress.tasks == [("bytes", None, wheel.stat().st_size)]
    assert kept() == ["a.data", "b.data"]


def test_a_mirror_that_pip_cannot_find_is_reported(wheel):
    with pytest.raises(UsageError, match=r"Tried toy-mirror==2\.0: pip said: No matching"):
        fetch("toy", source(mirror="toy-mirror==2.0"), SILENT)


def test_a_folder_that_cannot_be_written_is_reported(publisher):
    data_dir().write_text("a file is in the way")
    with pytest.raises(UsageError, match=r"cannot be saved.*FAIRICL_DATA_DIR"):
        fetch("toy", source(url=publisher.url), SILENT)


def test_what_a_killed_download_left_is_cleared(publisher):
    (data_dir() / "toy/.download").mkdir(parents=True)
    (data_dir() / "toy/.download/part").write_bytes(b"1,")
    fetch("toy", source(url=publisher.url), SILENT)
    assert kept() == ["a.data", "b.data"]


def test_four_processes_download_once(publisher):
    script = (
        "import sys; from fairicl.data import sources, spec; from fairicl.progress import SILENT\n"
        "source = spec.PublishedData.model_validate_json(sys.argv[1]); print(flush=True); input()\n"
        "print(sum(map(len, sources.fetch('toy', source, SILENT))))"
    )
    command = [sys.executable, "-c", script, source(url=publisher.url).model_dump_json()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen(command, **pipes) for _ in range(4)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert [worker.communicate()[0].strip() for worker in workers] == ["4000"] * 4
    assert publisher.asked == 1
