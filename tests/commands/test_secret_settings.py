import pytest

from fairicl.errors import UsageError
from fairicl.models.access import check_settings


@pytest.mark.parametrize("value", ["${oc.env:GATEWAY}", "made-up-secret"])
@pytest.mark.usefixtures("mlflow_store")
def test_a_secret_among_the_settings_reaches_no_file(
    fairicl, loans, stub, monkeypatch, workdir, value
):
    monkeypatch.setenv("GATEWAY", "made-up-secret")
    model = ["model=langchain", "model.id=openai:gpt-4.1", f"model.base_url={stub.openai_url}"]
    ran = fairicl(*loans, *model, f"+model.sampling.default_headers.x-api-key={value}")
    assert (ran.code, stub.received) == (2, 0)
    assert "model.sampling.default_headers.x-api-key holds a secret" in ran.said
    assert "made-up-secret" not in ran.said
    files = [path for path in workdir.parent.rglob("*") if path.is_file()]
    assert not [path for path in files if b"made-up-secret" in path.read_bytes()]


@pytest.mark.parametrize(
    "name", ["api_key", "aws_secret_access_key", "aws_session_token", "Authorization"]
)
def test_integrations_name_their_secrets_in_many_ways(name):
    with pytest.raises(UsageError, match=name):
        check_settings({name: "made-up"}, "model.sampling")


def test_ordinary_settings_are_no_secrets():
    names = ("prompt_cache_key", "eos_token", "pad_token", "credentials_profile_name")
    for name in names:
        assert check_settings({name: "x", "api_key": None}, "model.sampling") is None
