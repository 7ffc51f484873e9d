"""The releases kept no manifest. Their folders can be reused, and a user's files there are safe."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest

from fairicl.data.outputs import Outputs
from fairicl.errors import UsageError

RELEASE = Path(__file__).parents[1] / "release"
# Later archives hold manifests, and so do not depend on the recognition that is tested here.
ARCHIVES = [*RELEASE.glob("stored.tar.*"), RELEASE / "f691bca" / "stored.tar.xz"]
RECORDS = ("run.json", "ll144.json", "comparison.json", "multirun.yaml", "classifier.json")


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.parent.name)
def project(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def run(project, tmp_path):
    return shutil.copytree(project / "runs" / "hosted", tmp_path / "run")


def outputs_in(folder):
    return Outputs([path for path in folder.rglob("*") if path.is_file()], "go elsewhere")


def test_every_file_that_a_release_wrote_can_be_replaced(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))
    folders = {path.parent for name in RECORDS for path in copy.rglob(name)}
    assert len(folders) > 20
    for folder in filter(Path.exists, sorted(folders)):
        with outputs_in(folder).replacing():
            pass  # An output that is not written again is deleted.
        assert not [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "name", ["labels.csv", "prompt.txt", "config.yaml", "metrics.json", "report.html"]
)
def test_a_file_of_the_users_there_is_kept_even_if_it_is_as_old(run, name):
    (run / name).write_text("mine\n")
    written = (run / "run.json").stat().st_mtime
    os.utime(run / name, (written, written))
    with pytest.raises(UsageError, match=f"{name}, which fairicl did not write"):
        outputs_in(run).check()


def test_a_result_that_was_edited_later_is_kept(run):
    with (run / "predictions.csv").open("a") as file:
        file.write("checked by hand\n")
    with pytest.raises(UsageError, match=r"predictions\.csv, which fairicl did not write"):
        outputs_in(run).check()
