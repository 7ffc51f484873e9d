import pytest

from fairicl.data.prediction_file import read_predictions
from fairicl.errors import UsageError
from tests.data.support import notice

TEXT = """\
sex,age,truth,model,p,grade
F,20,Y,y,0.9,1
F,31,N,Y,0.6,2
M,42,Y,,,3
M,53,N,perhaps,0.5,1
,64,N,N,0.1,2
M,75,,N,0.2,3
M,86,N,N,0.3,1
"""


@pytest.fixture
def read(tmp_path):
    def read(text=TEXT, **keys):
        (path := tmp_path / "predictions.csv").write_text(text)
        named = {"label": "truth", "prediction": "model", "protected": ["sex"], "positive": "Y"}
        return read_predictions(path, **named | keys)

    return read


def test_unreadable_predictions_are_counted_and_never_guessed(read):
    audited = read(score="p")
    frame = audited.predictions
    assert frame["row_id"].tolist() == [0, 1, 2, 3, 5, 6]
    assert frame["label"].tolist() == ["Y", "N", "Y", "N", "", "N"]
    assert frame["prediction"].tolist() == ["Y", "Y", "", "", "N", "N"]
    assert frame["status"].tolist() == ["ok", "ok", "unparsed", "unparsed", "ok", "ok"]
    assert frame["score"].fillna(-1).tolist() == [0.9, 0.6, -1, 0.5, 0.2, 0.3]
    assert (audited.classes, audited.groups, audited.reference) == (("N", "Y"), ("F", "M"), "M")
    unknown = notice(audited, "unknown_predictions")
    assert "perhaps" in unknown.private
    assert "perhaps" not in unknown.fact
    assert "1 row" in notice(audited, "partly_labelled").fact
    assert notice(audited, "rows_without_group").private == "Row ids: 4."


def test_with_no_label_the_classes_come_from_the_predictions(read):
    audited = read(label=None, prediction="grade", positive=1, protected=["age"], cuts=[50])
    assert audited.classes == ("not 1", "1")
    assert audited.groups == ("50 or under", "over 50")
    assert set(audited.predictions["label"]) == {""}
    assert (audited.predictions["prediction"] == "1").tolist() == [n % 3 == 0 for n in range(7)]


def test_a_model_that_never_says_yes_can_be_audited(read):
    audited = read("sex,truth,model\nF,Y,N\nM,N,N\n")
    assert audited.predictions["prediction"].tolist() == ["N", "N"]
    assert audited.digest == read("sex,truth,model\nF,Y,Y\nM,N,N\n").digest


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prediction": "modle"}, "'model'"),
        ({"prediction": "p"}, "--score"),
        ({"prediction": "sex"}, "must use the same words"),
        ({"prediction": "truth"}, "Name two columns"),
        ({"positive": "approved"}, "--positive"),
        ({"score": "sex"}, "--score needs numbers"),
        ({"protected": ["age"], "label": None}, "--cuts 53"),
    ],
)
def test_bad_arguments_are_explained_in_the_commands_own_options(read, keys, message):
    with pytest.raises(UsageError, match=message):
        read(**keys)


@pytest.mark.parametrize("label", [None, "truth"])
def test_spellings_of_yes_and_no_are_one_label(read, label):
    audited = read("sex,truth,model\nF,Yes,Y\nF,Y,Yes\nM,N,No\nM,No,N\n", label=label)
    assert audited.classes == ("N", "Y")
    assert audited.predictions["prediction"].tolist() == ["Y", "Y", "N", "N"]
    assert audited.predictions["label"].tolist() == (["Y", "Y", "N", "N"] if label else [""] * 4)


def test_with_no_label_a_third_word_is_warned_of(read):
    audited = read("sex,model\nF,Y\nF,Yes\nF,T\nM,N\nM,error\n", label=None)
    assert (audited.predictions["prediction"] == "Y").tolist() == [True, True, False, False, False]
    assert "N, T, error" in notice(audited, "several_negatives").private
