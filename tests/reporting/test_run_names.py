import itertools

from fairicl.reporting.run_names import told_apart

FIRST = {"seed": "0", "retriever": "features", "data": "table", "data.hash": "a"}


def names(runs):
    return [told_apart("knn", run, runs[:at]) for at, run in enumerate(runs)]


def test_a_name_holds_what_differs_and_no_more():
    openai = {"retriever": "openai", "retriever.id": "small"}
    changes = [{}, {"seed": "1"}, {}, openai, openai | {"retriever.id": "large"}]
    changes += [{"data.hash": "b"}, {"data.hash": "b", "data.path": "b.csv"}, {"note": "hi"}]
    assert names([FIRST | change for change in changes]) == [
        "knn",
        "knn seed=1",
        "knn",
        "knn retriever=openai",
        "knn retriever=openai retriever.id=large",
        "knn data.hash=b",
        "knn data.path=b.csv",
        "knn note=hi",
    ]


def test_runs_that_differ_never_share_a_name():
    long = "whether the applicant, in the next two years, "
    questions = [{}, {"data.question": f"{long}repays"}, {"data.question": f"{long}defaults"}]
    choices = itertools.product([{}, {"seed": "1"}], [{"retriever": "random"}, {}], questions)
    runs = [FIRST | a | b | c for a, b, c in choices]
    assert len(set(names(runs))) == len(set(names(runs[::-1]))) == len(runs)
