import pytest
import yaml

from fairicl.config.folders import config_folders
from fairicl.errors import UsageError
from fairicl.mitigation.builder import BUILT_IN_TARGETS, build_mitigation
from fairicl.mitigation.calibrate import Calibrate

EVERY_SETTING = {
    "basis": "population",
    "tolerance": 0.1,
    "caution": 0.3,
    "randomise": False,
    "fairness": ["none"],
    "demos": ["nearest"],
    "methods": ["thresholds"],
    "column": "who",
    "keep": ["age"],
    "shortlist": 2,
    "max_rate_change": 0.2,
    "instructions": ["Be fair."],
    "built_in": False,
    "places": ["end"],
    "masking": False,
}


class Mine(Calibrate, frozen=True):
    name: str = "mine"
    shortlist: int = 1


MINE = f"{__name__}.Mine"


@pytest.mark.parametrize("name", BUILT_IN_TARGETS)
def test_a_config_file_means_the_same_without_its_target(name):
    [conf] = config_folders()
    node = yaml.safe_load((conf / "mitigation" / f"{name}.yaml").read_text())
    assert node["_target_"] == BUILT_IN_TARGETS[name]
    by_name = build_mitigation({key: node[key] for key in node if key != "_target_"})
    by_target = build_mitigation({key: node[key] for key in node if key != "name"})
    assert build_mitigation(node) == by_name == by_target
    assert by_target.name == name


@pytest.mark.parametrize("name", BUILT_IN_TARGETS)
def test_a_mitigation_keeps_its_own_settings_and_ignores_those_of_the_others(name):
    settings = build_mitigation({"name": name, **EVERY_SETTING}).model_dump(mode="json")
    assert settings.pop("name") == name
    assert settings == {key: EVERY_SETTING[key] for key in settings}


def test_a_name_and_a_target_that_disagree_are_refused():
    node = {"_target_": BUILT_IN_TARGETS["none"], "name": "thresholds"}
    with pytest.raises(UsageError, match="different mitigations"):
        build_mitigation(node)


def test_a_users_class_gets_all_its_settings():
    assert build_mitigation({"_target_": MINE, "shortlist": 3}) == Mine(shortlist=3)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"name": "treshold"}, "Did you mean 'thresholds'"),
        ({"_target_": BUILT_IN_TARGETS["none"], "name": "mine"}, "not a built-in mitigation"),
        ({"_target_": MINE, "name": "none"}, "Set mitigation.name to another word"),
        ({"_target_": MINE, "caution": 0.1}, "mitigation.caution is not a setting"),
        ({"_target_": "fairicl.mitigation.base.Mitigation"}, "Define fit"),
        ({"name": "calibrate", "tolerence": 0.1}, "mitigation.tolerence is not a setting"),
        ({"name": "calibrate", "tolerance": 2}, "mitigation.tolerance=2 will not do"),
        ({}, "mitigation._target_ is not set"),
    ],
)
def test_a_bad_node_is_explained(node, message):
    with pytest.raises(UsageError, match=message):
        build_mitigation(node)
