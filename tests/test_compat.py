import pickle
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

import fairicl
from fairicl.compat import MOVED, RENAMED
from fairicl.config.schema import Retriever, get_class


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_a_moved_module_imports_under_its_old_path(old, new):
    file = Path(fairicl.__file__).parents[1].joinpath(*old.split("."))
    assert not file.with_suffix(".py").exists() and not (file / "__init__.py").exists()
    was, now = import_module(old), import_module(new)
    assert (was.__name__, now.__name__) == (old, new)
    assert all(getattr(was, name) is getattr(now, name) for name in dir(now) if name[0] != "_")


@pytest.mark.parametrize(("old", "new"), RENAMED.items())
def test_a_renamed_name_is_the_same_object(old, new):
    module, name = old.split(":")
    found = {}
    exec(f"from {module} import {name}", found)
    assert found[name] is pkgutil.resolve_name(new)
    assert pickle.loads(f"c{module}\n{name}\n.".encode()) is found[name]
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = import_module(module).no_such_name


def test_a_released_target_resolves():
    assert issubclass(get_class("fairicl.retrieval.chance.RandomRetriever"), Retriever)
