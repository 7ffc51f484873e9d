import numpy as np
import pandas as pd
import pytest

from fairicl.data.features import free_text_columns, is_id_like
from fairicl.data.frames import add_test_file, read_input
from fairicl.data.spec import DataSpec
from fairicl.data.tables import tidy
from fairicl.progress import SILENT
from tests.data.support import loans
from tests.samples import people

INCOMES = np.random.default_rng(0).choice(90_000, 100, replace=False) + 1000


@pytest.mark.parametrize("form", ["{}", "{}.25", "{},25", "${:,}"])
@pytest.mark.parametrize("wordy", [1, 12])
def test_wordy_numbers_are_named_and_their_column_stays(form, wordy):
    cells = [("about " if n < wordy else "") + form.format(pay) for n, pay in enumerate(INCOMES)]
    data = loans(people(100).assign(pay=cells))
    assert data.rows.features["pay"].tolist() == cells
    [notice] = [notice for notice in data.warnings if notice.code == "words_among_numbers"]
    assert "'pay'" in notice.fact and repr(cells[0]) in notice.private


@pytest.mark.parametrize("cells", [range(5000, 5100), [f"{n:07}" for n in INCOMES]])
def test_a_word_among_identifiers_does_not_make_them_a_feature(cells):
    frame = tidy(pd.DataFrame({"ticket": [*map(str, cells), "lost"]})).frame
    assert is_id_like(frame["ticket"], "ticket")


def test_free_text_is_told_from_categories_and_codes():
    rows = range(30)
    frame = pd.DataFrame(
        {
            "cv": [f"Engineer\nBuilt {n} bridges in the north of the country" for n in rows],
            "advert": ["We are looking for someone who can build bridges. " * 5] * 30,
            "chinese": [f"我在北方建造了{n}座桥梁并且管理过一个很大的工程师团队" for n in rows],
            "history": ["all credits at this bank were paid back duly", "none"] * 15,
            "name": [f"Ann Lee {n}" for n in rows],
            "hash": [f"{n}f" * 150 for n in rows],
            "age": rows,
            "empty": None,
        }
    )
    assert free_text_columns(tidy(frame).frame) == ["cv", "advert", "chinese"]


def test_a_test_file_adds_its_verbatim_cells_and_missing_spellings(tmp_path):
    (tmp_path / "a.csv").write_text('group,cv\nNA," a\nb"\nEU,007\n')
    (tmp_path / "b.csv").write_text("CV,Group\nc  d,NA\n")
    spec = DataSpec(path=str(tmp_path / "a.csv"), test_path=str(tmp_path / "b.csv"), verbatim=True)
    reading = read_input(spec, SILENT)
    add_test_file(reading, spec)
    assert reading.written.to_numpy().tolist() == [["NA", " a\nb"], ["EU", "007"], ["NA", "c  d"]]
    assert reading.written.index.equals(reading.frame.index)
    assert reading.missing_spellings == {"group": {"NA": 2}}
