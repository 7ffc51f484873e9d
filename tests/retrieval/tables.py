"""Tasks and rows made straight from a frame, so that a test controls every value."""

import numpy as np
import pandas as pd

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.engine import Budget
from fairicl.retrieval import DemosSpec, ExampleSelector
from fairicl.retrieval.features import FeatureRetriever
from tests.samples import people


def table(features, group=None, label=None) -> tuple[Task, Rows]:
    frame = pd.DataFrame(features)
    numeric = tuple(frame.select_dtypes("number"))
    frame = frame.astype({name: float if name in numeric else "category" for name in frame})
    group = np.resize(["a", "b"], len(frame)) if group is None else np.asarray(group)
    label = np.resize([False, False, True, True], len(frame)) if label is None else label
    names = tuple(sorted(set(group.tolist())))
    task = Task(
        name="table",
        question="whether it holds",
        features=tuple(frame),
        numeric=numeric,
        label="outcome",
        classes=("N", "Y"),
        answers=("no", "yes"),
        attribute="group",
        groups=names,
        reference=names[-1],
    )
    return task, Rows(frame, group.astype(object), np.asarray(label, dtype=bool))


def loans(n=300, queries=20, groups=("Female", "Male"), seed=0) -> tuple[Task, Rows, Rows]:
    """A task, a pool of `n` rows, and rows to ask about."""
    frame = people(n + queries, seed, groups)
    task, rows = table(frame.drop(columns="approved"), frame.sex, frame.approved == "Y")
    return task, rows.at(np.arange(n)), rows.at(np.arange(n, n + queries))


def selector(store, task, pool, retriever=None, demos="nearest", shots=4, seed=0, **more):
    more.setdefault("budget", Budget(None))
    retriever = retriever or FeatureRetriever()
    return ExampleSelector(
        task, pool, retriever, DemosSpec(name=demos), shots, seed, store=store, **more
    )
