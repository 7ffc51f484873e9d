"""`explain=true`: the columns that a run's classifier was shown, and no others."""

from fairicl.checks.explanation.columns import Inputs
from fairicl.checks.prediction_set import PredictionSet
from fairicl.data.build import Dataset
from fairicl.data.cells import fold
from fairicl.data.rows import categories_of
from fairicl.mitigation.fitted import Fitted


def shown_columns(
    fitted: Fitted, data: Dataset, result: PredictionSet, person: str | None
) -> Inputs:
    """`person` is `data.id`, which a user's function is given."""
    task, mitigations = data.task, fitted.mitigations
    seen = {*task.features} - mitigations.withheld(fitted.base)
    protected = [attribute.column for attribute in task.recipe().protected]
    unseen = [person, mitigations.redacted, *protected * mitigations.averaged]
    barred = set(map(fold, filter(None, unseen)))
    barred |= {fold(column.name) for column in task.columns if fold(column.source) in barred}
    rows = data.all_rows.with_ids(result.predictions["row_id"].to_numpy())
    frame = rows.features[[n for n in task.features if n in seen and fold(n) not in barred]]
    # A threshold for each group uses the group, though the model is not shown it.
    if mitigations.decision and mitigations.decision.uses_group and not {*protected} <= {*frame}:
        frame = frame.assign(**{task.attribute: categories_of(rows.group.tolist())})
    return Inputs(frame, [*protected, task.attribute], known=True)
