import pytest

from fairicl.errors import UsageError
from fairicl.perturbations import english
from fairicl.perturbations.name_list import Name, load_names

CLEAN = "name,faith,sex\nNa Li,None,F\nZoë Roy,None,F\nAli Khan,Muslim,M\nSam Aziz,Muslim,x\n"
GROUPS = {
    "Muslim": (Name("Ali Khan", "male"), Name("Sam Aziz", None)),
    "None": (Name("Na Li", "female"), Name("Zoë Roy", "female")),
}


def load(tmp_path, text, by=("faith",), encoding="utf-8"):
    (tmp_path / "names.csv").write_bytes(text.encode(encoding))
    return load_names(str(tmp_path / "names.csv"), by)


def test_the_built_in_list_has_forty_names_a_group_and_repeats_no_word():
    groups = load_names(None, ["race", "sex"])
    races = "Asian", "Black", "Hispanic", "White"
    assert {group: len(names) for group, names in groups.items()} == {
        f"{race} & {sex}": 40 for race in races for sex in ("female", "male")
    }
    assert all(group.endswith(f" {name.sex}") for group in groups for name in groups[group])
    words = [w.lower() for names in groups.values() for name in names for w in name.full.split()]
    assert len(set(words)) == len(words) == 640
    assert not english.ORDINARY.intersection(words)


def test_groups_may_be_coarser_and_names_keep_their_sex():
    assert [len(names) for names in load_names(None, ["sex"]).values()] == [160, 160]
    assert {name.sex for name in load_names(None, ["Race"])["Black"]} == {"female", "male"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (
            CLEAN.replace("name,faith,sex", "Name, Faith ,Gender").replace(",F\n", ",Woman\n"),
            "utf-8",
        ),
        (CLEAN + "\nAli  Khan ,MUSLIM,M\n", "utf-8"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding=encoding) == GROUPS


@pytest.mark.parametrize(
    ("text", "by", "message"),
    [
        (CLEAN + "ali khan,None,M\n", ["faith"], "(?i)'ali khan' is in both 'Muslim' and 'None'"),
        (CLEAN + "Bo Ek,Muslm,M\n", ["faith"], "'Muslm' has 1 name. A group needs at least 2"),
        (CLEAN + "Bo Ek,,M\n", ["faith"], "'Bo Ek' has no faith"),
        (CLEAN + ",Muslim,M\n", ["faith"], "a row of 'Muslim' has no name"),
        (CLEAN.replace("Muslim", "None"), ["faith"], "every name has the same faith"),
        (CLEAN, ["race", "sex"], r"no column 'race'.*swap.by, which is \[race,sex\]"),
        (CLEAN.replace("name,", "who,"), ["faith"], "no column 'name'"),
        (CLEAN + "<b>Bo Ek</b>,Muslim,M\n", ["faith"], "'<b>Bo Ek</b>' is not a name"),
        (CLEAN, [], "swap.by is empty"),
    ],
)
def test_a_faulty_file_gets_one_message(tmp_path, text, by, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, text, by)
