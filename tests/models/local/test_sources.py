"""Finding, naming and downloading a model, against a loopback stand-in for the Hub."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

from fairicl.errors import UsageError
from fairicl.models.local import LocalModel
from fairicl.models.local import model as model_module
from fairicl.progress import Progress
from tests.models.local import tiny

COMMIT = "a1" * 20


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = urlsplit(self.path).path, self.server.files
        self.server.calls.append(path)
        name = path.rsplit("/", 1)[1]
        if "us/gated" in path:
            self.send(401, **{"X-Error-Code": "GatedRepo"})
        elif "us/tiny" not in path:
            self.send(404, **{"X-Error-Code": "RepoNotFound"})
        elif "/main" not in path and COMMIT not in path:
            self.send(404, **{"X-Error-Code": "RevisionNotFound"})
        elif "/tree/" in path:
            tree = [
                {"type": "file", "path": file, "size": len(content), "oid": tag(content)}
                for file, content in files.items()
            ]
            self.send(200, json.dumps(tree).encode())
        else:
            self.send(200, files[name], ETag=f'"{tag(files[name])}"')

    do_HEAD = do_GET

    def send(self, status, body=b"", **headers):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), "X-Repo-Commit": COMMIT, **headers}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


def tag(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def hub(llama, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {file.name: file.read_bytes() for file in llama.iterdir()}
        server.calls = []
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


class Downloads(Progress):
    total = done = 0

    @contextmanager
    def task(self, title, total, unit="rows"):
        self.total = total
        yield lambda done: setattr(self, "done", self.done + done)


def test_a_download_shows_progress_and_is_the_last_use_of_the_network(hub, llama, capfd):
    model, progress = tiny.local("us/tiny"), Downloads()
    assert model.identity()["commit"] == COMMIT
    assert model.count_tokens(tiny.request("row")) > 0
    model.check_window(tiny.request("row"))
    assert not any("safetensors" in call for call in hub.calls)

    replies = tiny.answer(model, tiny.families(1), progress)
    assert progress.done == progress.total == len(hub.files["model.safetensors"])
    assert replies["0/"].served_model == f"us/tiny@{COMMIT[:12]}"
    assert capfd.readouterr() == ("", "")

    hub.calls.clear()
    assert tiny.local("us/tiny").fingerprint == tiny.local("us/tiny", revision=COMMIT).fingerprint
    assert tiny.answer(tiny.local("us/tiny", dtype="bfloat16"), tiny.families(1))
    assert hub.calls == []


@pytest.mark.parametrize(
    ("model_id", "revision", "message"),
    [
        ("us/gated", None, "is gated. Accept its terms"),
        ("us/tyni", None, "serves no model of that name"),
        ("us/tyni", COMMIT, "serves no model of that name"),
        ("us/tiny", "v9", "has no revision v9"),
        ("us/tiny", "b2" * 20, "model.revision=null"),
        ("./no/such/folder", None, "neither a folder nor a name"),
    ],
)
def test_models_that_cannot_be_had(hub, model_id, revision, message):
    with pytest.raises(UsageError, match=message):
        tiny.local(model_id, revision=revision).check_window(tiny.request("row"))


def test_offline_with_nothing_downloaded(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UsageError, match="Cannot download us/tiny"):
        tiny.local("us/tiny").identity()


def test_identity_is_stable_and_needs_no_heavy_library(llama):
    code = (
        "import sys; from fairicl.models.local import LocalModel as M;"
        f"M(name='hf', id={str(llama)!r}).identity();"
        f"print(M(name='hf', id='us/tiny', revision='{COMMIT}').identity());"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    # Changing this strands every stored answer.
    identity = {"backend": "transformers", "encoding": 1, "dtype": "float32", "id": "us/tiny"}
    assert found.stdout.strip() == str({**identity, "commit": COMMIT})


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "chat_template.jinja"])
def test_a_folder_is_known_by_its_content(llama, tmp_path, file):
    copy = shutil.copytree(llama, tmp_path / "copy")
    (copy / "README.md").write_text("Notes.")
    original = tiny.local(llama).fingerprint
    assert tiny.local(copy, device="auto", window=9).fingerprint == original
    assert tiny.local(copy, dtype="bfloat16").fingerprint != original
    with (copy / file).open("ab") as stream:
        stream.write(b" ")
    assert tiny.local(copy).fingerprint != original


def test_large_weights_are_hashed_once_until_they_change(llama, tmp_path, monkeypatch):
    copy = shutil.copytree(llama, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes(bytes(17 << 20))
    first, read, real = tiny.local(copy).fingerprint, [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda f, how: read.append(f.name) or real(f, how))
    assert tiny.local(copy).fingerprint == first
    assert not any(name.endswith("safetensors") for name in read)
    (copy / "model.safetensors").write_bytes(b"1" * (17 << 20))
    assert tiny.local(copy).fingerprint != first


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", '{"model_type": "novel"}', "Cannot read the config.json"),
        ("config.json", '{"model_type": "whisper"}', "whisper model, not a causal"),
        ("config.json", '{"model_type": "t5", "decoder_start_token_id": null}', "no decoder_start"),
        ("config.json", '{"model_type": "bert"}', "bert model, not a causal"),
        ("model.safetensors", None, "lacks weights"),
        ("model.safetensors", "cut off", "Cannot load the weights"),
        ("tokenizer*", None, "Cannot load the tokenizer"),
    ],
)
def test_damaged_folders(llama, tmp_path, pattern, content, message):
    copy = shutil.copytree(llama, tmp_path / "copy")
    for file in copy.glob(pattern):
        file.unlink() if content is None else file.write_text(content)
    with pytest.raises(UsageError, match=message):
        tiny.answer(tiny.local(copy), tiny.families(1))


def test_a_missing_head_is_not_filled_with_random_numbers(llama, tmp_path):
    import transformers

    transformers.AutoModel.from_pretrained(llama).save_pretrained(tmp_path / "m")
    tiny.tokenizer().save_pretrained(tmp_path / "m")
    with pytest.raises(UsageError, match=r"such as lm_head\.weight"):
        tiny.answer(tiny.local(tmp_path / "m"), tiny.families(1))


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there(llama, device):
    with pytest.raises(UsageError, match=f"cannot use model.device={device}"):
        tiny.local(llama, device=device).check_ready()


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(model_module, "find_spec", lambda name: None)
    model = LocalModel(name="smollm", id="us/tiny", revision=COMMIT)
    assert model.key(tiny.request("row")) != model.key(tiny.request("row", labels=("a", "b")))
    assert model.count_tokens(tiny.request("row")) > 0
    with pytest.raises(UsageError, match=r'pip install "\.\[local\]"'):
        model.check_ready()
