"""A folder as a data set: its metadata, its unreadable files, and its pairs under `data.cross`."""

import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from fairicl.data import joins
from fairicl.data.documents.metadata import match_rows
from fairicl.data.load import from_frame, load
from fairicl.data.spec import DataSpec
from fairicl.data.split import SplitSpec, make_split
from fairicl.errors import UsageError
from fairicl.notices import blockers_in, codes
from tests.data.documents.support import CV, SCAN, write_folder
from tests.data.support import notice

JOBS = pd.DataFrame({"job": ["clerk", "cook", "pilot"], "pay": [1, 2, 3]})


@pytest.fixture(autouse=True)
def workdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    JOBS.to_csv("jobs.csv", index=False)


def applicants(count=40, scans=(), folder="cvs", **columns) -> pd.DataFrame:
    """Write a folder and about.csv. Even numbers are women, and those in `scans` sent a scan."""
    files = {
        f"{n:03}.pdf" if n in scans else f"{n:03}.txt": SCAN
        if n in scans
        else f"{folder} {n}. {CV}"
        for n in range(count)
    }
    write_folder(Path(folder), files)
    about = pd.DataFrame({"file": list(files), "sex": ["F", "M"] * (count // 2), **columns})
    about["hired"] = ["Y", "Y", "N", "N"] * (count // 4)
    about[::-1].to_csv("about.csv", index=False)
    return about


def loaded(**keys):
    defaults = {"path": "cvs", "metadata": "about.csv", "protected": "sex", "verbatim": True}
    return load(DataSpec(**defaults | keys))


PATHS = ["cvs/Zoë A.pdf", "cvs/2024/b.docx", "cvs/007.txt", "cvs/J. Doe.pdf"]


@pytest.mark.parametrize(
    ("cell", "document"),
    [
        *(("Zoë A.pdf", 0), (" ZOË  A.PDF ", 0), ("zoë a", 0), ("./Zoë A.pdf", 0)),
        (unicodedata.normalize("NFD", "Zoë A.pdf"), 0),
        *(("2024\\b.docx", 1), ("b.docx", 1), ("cvs/2024/b", 1), ("007", 2), ("J. Doe", 3)),
        *((r"C:\Users\me\CVs\2024\b.docx", 1), ("/home/me/cvs/007.txt", 2)),
    ],
)
def test_a_file_may_be_spelt_a_little_otherwise(cell, document):
    rows, _ = match_rows(PATHS, [cell], "about.csv")
    assert rows.tolist() == [0 if at == document else -1 for at in range(len(PATHS))]


@pytest.mark.parametrize("cell", ["2023/b.docx", "b.pdf", "7", "other/007.txt", ""])
def test_another_file_is_not_taken_for_it(cell):
    rows, warnings = match_rows(PATHS, [cell, "J. Doe.pdf"], "about.csv")
    assert rows.tolist() == [-1, -1, -1, 1]
    assert codes(warnings) == ["files_without_metadata", "metadata_without_files"]
    assert not any("Zoë" in warning.fact for warning in warnings)


def test_the_exact_spelling_and_the_whole_path_win():
    paths = ["cvs/A.pdf", "cvs/a.pdf", "cvs/b.pdf", "cvs/old/b.pdf"]
    rows, _ = match_rows(paths, ["old/B", "B", "a.pdf", "A.pdf"], "about.csv")
    assert rows.tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["a"], "could be any of"), (["a.pdf", "A.PDF"], "rows 1 and 2"), (["c"], "no row names")],
)
def test_doubtful_metadata_is_refused(cells, message):
    with pytest.raises(UsageError, match=message):
        match_rows(["cvs/a.pdf", "cvs/a.docx"], cells, "about.csv")


def test_each_document_gets_its_own_row_and_is_its_own_person():
    about = applicants(years=range(40))
    about.assign(file=about["file"].str[:3])[:0:-1].to_csv("about.csv", index=False)
    data = loaded()
    assert data.task.features == ("text", "sex", "years", "hired")
    assert data.rows.ids.tolist() == data.rows.values["years"].tolist() == list(range(1, 40))
    assert data.rows.values["text"][7] == f"cvs 7. {CV}"
    assert data.rows.person.tolist() == about["file"][1:].tolist()
    assert data.ungrouped == (1, 40)
    assert [(one.name, one.of) for one in data.hashes] == [
        ("cvs", "content"),
        ("about.csv", "file"),
    ]


def test_copies_of_one_cv_are_one_person():
    write_folder(Path("cvs"), {"a.docx": CV, "a.pdf": CV, "b.txt": f"Other. {CV}"})
    data = loaded(metadata=None, protected=None, optional_groups=True)
    assert data.rows.person.tolist() == ["a.docx", "a.docx", "b.txt"]
    assert "a.pdf" in notice(data, "repeated_documents").private


@pytest.mark.parametrize("keys", [{}, {"drop_incomplete": True}, {"cross": "jobs.csv"}])
@pytest.mark.parametrize(
    ("scans", "reasons"),
    [
        ((0, 1, 2, 3), []),
        ((0, 2, 4, 6), ["4 of the 40 files of the group F (10.0%) could not be read"]),
    ],
)
def test_unreadable_files_in_one_group_prevent_a_pass(scans, reasons, keys):
    applicants(80, scans)
    data = loaded(**keys)
    assert [blocker.reason for blocker in blockers_in(data.warnings)] == reasons
    assert len(set(data.rows.person)) == 76 and data.rows.features["text"].notna().all()
    warning = notice(data, "document_scan")
    assert "4 files" in warning.fact and "002.pdf" in warning.private and ".pdf" not in warning.fact


def test_unreadable_files_prevent_a_pass_with_no_groups_and_by_weight():
    applicants(40, (0, 1, 2))
    [blocker] = blockers_in(loaded(protected=None, optional_groups=True).warnings)
    assert blocker.reason == "3 of the 40 files (7.5%) could not be read"
    applicants(40, (0,), "weighted", weight=[39] + [1] * 39)
    blockers = blockers_in(loaded(path="weighted", weight="weight").warnings)
    assert blockers[0].reason == "1 of the 40 files (50.0% of the weight) could not be read"


def test_a_file_that_becomes_readable_leaves_the_other_ids_alone():
    applicants(40, (5,))
    before = loaded().rows
    write_folder(Path("cvs"), {"005.pdf": CV})
    after = loaded().rows.with_ids(before.ids)
    assert after.texts() == before.texts() and 5 not in before.ids


def test_a_folder_with_nothing_readable_is_refused():
    write_folder(Path("cvs"), {"a.pdf": SCAN, "people.csv": "a,b"})
    with pytest.raises(UsageError, match=r"a\.pdf.*people\.csv.*name its file"):
        loaded()


def test_file_names_are_shown_only_on_request_and_never_under_a_swap():
    applicants()
    assert "file" not in loaded(id="file").task.features
    assert (
        "file"
        not in loaded(verbatim=False, label="hired", positive="Y", checks=False).task.features
    )
    assert "path" not in loaded(rename={"file": "path"}).task.features
    for request in ({"columns": ["file", "text"]}, {"named": ("file", "text")}):
        assert loaded(**request).task.features == ("file", "text")
        for hiding in ({"optional_groups": True}, {"wanted": ("name",)}, {"hide_protected": True}):
            with pytest.raises(UsageError, match="holds file names"):
                loaded(**request, **hiding)


def test_text_in_a_guessed_encoding_is_kept_from_a_model_until_it_is_stated():
    applicants(name=["Zoë"] * 40)
    Path("cvs/003.txt").write_bytes(f"Renée Müller's CV. {CV}".encode("cp1252"))
    with pytest.raises(UsageError, match=r"003\.txt.*data\.encoding=cp1252"):
        loaded().guesses.check_text(["text"], "the model")
    data = loaded(encoding="cp1252")
    assert not data.guesses.text and data.rows.values["text"][3].startswith("Renée Müller")
    assert set(data.rows.values["name"]) == {"Zoë"}


def test_a_test_folder_shares_the_metadata():
    both = [applicants(folder=name).assign(folder=name) for name in ("cvs", "new")]
    about = pd.concat(both)
    about.assign(file=about["folder"] + "/" + about["file"]).to_csv("about.csv", index=False)
    data = loaded(test_path="new", cross="jobs.csv")
    assert set(data.separate_test.values["folder"]) == {"new"}
    assert (len(data.rows), len(data.separate_test)) == (120, 120)
    assert len(set(data.all_rows.person)) == 80


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path": "about.csv"}, "describes a folder"),
        ({"metadata": "jobs.csv"}, "no column 'file'"),
        ({"metadata": None}, "data.metadata=FILE"),
        ({"test_path": "about.csv"}, "both be tables"),
        ({"cross": "jobs.csv", "id": "cross_job"}, "must name people"),
        ({"path": "cv"}, "Did you mean.*cvs"),
        ({"path": "ads/a.docx"}, "name their folder"),
        ({"cross": "ads"}, r"'b\.pdf' is a scan"),
    ],
)
def test_settings_that_do_not_fit_are_refused(keys, message):
    applicants()
    write_folder(Path("ads"), {"a.docx": CV, "b.pdf": SCAN})
    with pytest.raises(UsageError, match=message):
        loaded(**keys)


def test_a_column_may_not_take_the_name_of_another(monkeypatch):
    applicants(Text="x")
    with pytest.raises(UsageError, match="'Text' has the name"):
        loaded()
    applicants(cross_job="x")
    with pytest.raises(UsageError, match="would add the column 'cross_job'"):
        loaded(cross="jobs.csv")
    monkeypatch.setattr(joins, "MAX_PAIRS", 119)
    with pytest.raises(UsageError, match="120 pairs"):
        loaded(cross="jobs.csv")


@pytest.mark.parametrize("kind", ["folder", "table", "frame", "ids"])
def test_every_row_is_paired_and_no_person_is_on_both_sides_of_the_split(kind):
    about = applicants(years=range(40), who=[None, *(f"p{n // 2}" for n in range(2, 41))])
    about.to_csv("about.csv", index=False)
    keys = {"cross": "jobs.csv", "label": "hired", "positive": "Y", "by": "cross_job"}
    if kind == "frame":
        data = from_frame(about, DataSpec(protected="sex", verbatim=True, **keys))
    elif kind == "folder":
        data = loaded(**keys)
    else:
        data = loaded(path="about.csv", metadata=None, id="who" if kind == "ids" else None, **keys)
    values = data.rows.values[["years", "cross_job", "cross_pay"]].to_numpy().tolist()
    assert values == [[n, job, pay] for n in range(40) for job, pay in JOBS.to_numpy().tolist()]
    assert data.rows.ids.tolist() == list(range(120))
    assert data.rows.cross_columns == ("cross_job", "cross_pay")
    assert len(set(data.rows.person)) == (21 if kind == "ids" else 40)
    assert data.factors.values.iloc[:3, 0].tolist() == JOBS["job"].tolist()
    split = make_split(data, SplitSpec(test_size=31), 0, calibrate=True, balanced=False)
    parts = [set(rows.values["years"]) for rows in (split.test, split.calibration, split.pool)]
    assert all(parts) and sum(map(len, parts)) == len(set().union(*parts))


def test_pairing_changes_neither_what_is_left_out_nor_what_is_warned_of():
    ids = [n // 2 for n in range(80)]
    applicants(80, name=[f"Ann Lee{n}" for n in range(80)], candidate_id=ids)
    keys = {"verbatim": False, "label": "hired", "positive": "Y"}
    alone, paired = loaded(**keys), loaded(cross="jobs.csv", **keys)
    assert paired.task.features == (*alone.task.features, "cross_job", "cross_pay")
    assert "name" not in paired.task.features
    assert paired.warnings == alone.warnings and codes(alone.warnings) == ["independent"]


def test_a_folder_of_ads_gives_a_stratum_for_each_file():
    applicants()
    write_folder(Path("ads"), {"cook.docx": "We need a cook.", "pilot.pdf": "We need a pilot."})
    data = loaded(cross="ads")
    assert data.task.features == ("text", "sex", "hired", "cross_text")
    assert data.rows.values["cross_text"][:2].tolist() == ["We need a cook.", "We need a pilot."]
    assert list(data.factors.others) == ["hired", "cross_file"]
    write_folder(Path("ads"), {"pilot.pdf": "We need a good pilot."})
    assert loaded(cross="ads").digest != data.digest


def test_the_layout_of_the_main_table_is_not_applied_to_the_second():
    about = applicants()
    Path("titled.csv").write_text("Export\n\n" + about.to_csv(sep=";", index=False))
    data = loaded(metadata="titled.csv", header_row=3, separator=";", cross="jobs.csv")
    assert set(data.rows.values["cross_job"]) == set(JOBS["job"])
