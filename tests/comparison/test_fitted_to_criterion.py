"""A run that was fitted to its criterion says so, whichever version stored it."""

import pytest

from fairicl.config.compose import Composer
from fairicl.reporting.earlier_folders import upgrade_run


@pytest.mark.parametrize(
    "name", ["none", "redact", "calibrate", "counterfactual", "thresholds", "auto", "search"]
)
def test_an_earlier_folder_agrees_with_the_mitigation_itself(name):
    mitigation = Composer(None).single(["model=gpt4", f"mitigation={name}"]).config.mitigation
    stored = {"info": {"name": "run", "settings": {"mitigation": name}}, "setup": None}
    upgrade_run(stored, set())
    expected = mitigation.fitted and mitigation.follows_criterion
    assert stored["info"]["fitted_to_criterion"] is expected
