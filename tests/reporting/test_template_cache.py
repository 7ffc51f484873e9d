import shutil
import tempfile

import pytest
from jinja2 import DictLoader, Environment

from fairicl.reporting.template_cache import template_cache


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def render(cache, **options):
    loader = DictLoader({"page": "{{ text }}"})
    environment = Environment(loader=loader, bytecode_cache=cache, **options)
    return environment.get_template("page").render(text="<b>")


def test_a_template_is_compiled_once_for_each_variant(monkeypatch):
    assert render(template_cache(__file__, "plain")) == "<b>"
    assert render(template_cache(__file__, "escaped"), autoescape=True) == "&lt;b&gt;"
    monkeypatch.delattr(Environment, "compile")
    assert render(template_cache(__file__, "plain")) == "<b>"


def test_a_damaged_or_missing_cache_loses_no_page(tmp_path):
    cache = template_cache(__file__, "plain")
    render(cache)
    [file] = tmp_path.rglob("fairicl-*.cache")
    file.write_bytes(file.read_bytes()[:20])
    assert render(cache) == "<b>"
    shutil.rmtree(file.parent)
    assert render(cache) == "<b>"
