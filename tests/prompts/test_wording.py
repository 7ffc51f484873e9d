from fairicl.data.task import Task
from fairicl.prompts.wording import task_words


def test_a_rule_names_every_group_however_many():
    task = Task(
        name="jobs",
        question="whether to hire",
        features=("age",),
        label="hired",
        classes=("0", "1"),
        answers=("reject", "hire"),
        attribute="region",
        groups=tuple("ABCDEFGH"),
        reference="A",
    )
    assert task_words(task)["groups"] == "A, B, C, D, E, F, G and H"
