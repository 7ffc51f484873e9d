import numpy as np
import pytest

from fairicl.data.task import Task
from fairicl.perturbations.twins import twins, variants
from tests.data.support import loans
from tests.samples import dataset, people

TITLES = {"title": {"Male": "Mr", "Female": "Ms"}}


def titled(groups=("Female", "Male"), **keys):
    frame = people(90, groups=groups)
    frame["title"] = np.where(frame["sex"] == "Male", "Mr", "Ms")
    frame.loc[::5, "title"] = "Dr"
    return loans(frame, proxies=TITLES, **keys)


def test_a_twin_differs_in_the_attribute_and_its_proxies_alone():
    data = titled()
    before = data.rows.texts()
    pair = twins(data.task, data.rows)
    swap = {"Male": "Female", "Female": "Male", "Mr": "Ms", "Ms": "Mr"}
    assert pair.rows.texts() == [tuple(swap.get(v, v) for v in row) for row in before]
    assert pair.rows.group.tolist() == [swap[group] for group in data.rows.group]
    assert pair.rows.ids.tolist() == data.rows.ids.tolist()
    assert twins(data.task, pair.rows).rows.texts() == data.rows.texts() == before


def test_there_is_a_twin_for_each_other_group():
    data = dataset(30, groups=("a", "b", "c"))
    found = twins(data.task, data.rows)
    assert found.origin.tolist() == np.repeat(range(30), 2).tolist()
    for position, group in enumerate(data.rows.group):
        assert sorted([group, *found.rows.group[found.origin == position]]) == ["a", "b", "c"]
    assert found.rows.features["sex"].tolist() == found.rows.group.tolist()


def test_a_number_changes_only_when_its_band_does_and_lands_in_the_new_one():
    data = dataset(80, protected=["sex", "age"], cuts=[40], privileged=None)
    found = twins(data.task, data.rows)
    old, new = data.rows.features["age"].to_numpy()[found.origin], found.rows.features["age"]
    over = np.array([group.endswith("over 40") for group in found.rows.group])
    assert ((new > 40) == over).all()
    assert ((new == old) == ((old > 40) == over)).all()


def test_with_the_attribute_hidden_twins_look_the_same():
    data = titled(hide_protected=True)
    found = twins(data.task, data.rows)
    assert found.rows.texts() == data.rows.texts()
    assert (found.rows.group != data.rows.group).all()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"groups": ("Female", "Male", "Other")},
        {"protected": ["sex", "age"], "cuts": [30, 50]},
        {"hide_protected": True},
    ],
)
def test_a_row_and_its_twins_have_the_same_variants(keys):
    data = titled(**keys)
    size, found = len(data.task.groups), twins(data.task, data.rows)
    own = variants(data.task, data.rows)
    assert own.rows.group[:size].tolist() == list(data.task.groups)
    expected = own.rows.at((found.origin[:, None] * size + np.arange(size)).ravel())
    assert variants(data.task, found.rows).rows.texts() == expected.texts()


def test_a_task_built_without_a_recipe_has_twins():
    data = dataset(20)
    bare = Task(**data.task.model_dump(exclude={"columns", "protected", "members"}))
    assert twins(bare, data.rows).rows.texts() == twins(data.task, data.rows).rows.texts()
