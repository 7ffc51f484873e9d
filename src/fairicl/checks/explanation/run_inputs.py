"""Finds the columns that a run's classifier was shown. `explain=true` blames no others."""

from fairicl.checks.explanation.columns import Inputs
from fairicl.checks.prediction_set import PredictionSet
from fairicl.data.build import Dataset
from fairicl.data.cells import fold
from fairicl.data.rows import categories_of
from fairicl.mitigation.fitted import Fitted


def shown_columns(
    fitted: Fitted, data: Dataset, result: PredictionSet, id_column: str | None
) -> Inputs:
    """Return the columns that could sway a fitted classifier, for the rows that it decided.

    `id_column` is the setting `data.id`. A user's function is given that column, but it is no
    feature. Nor is a name that is masked, or a group that the scores are averaged over.
    """
    task, mitigations = data.task, fitted.mitigations
    protected = [attribute.column for attribute in task.recipe().protected]
    excluded = {fold(name) for name in (id_column, mitigations.redacted) if name}
    if mitigations.averaged:
        excluded.update(map(fold, protected))
    # A column that was made from an excluded one is excluded too.
    excluded |= {fold(column.name) for column in task.columns if fold(column.source) in excluded}
    withheld = mitigations.withheld(fitted.base)
    shown = [name for name in task.features if name not in withheld and fold(name) not in excluded]
    rows = data.all_rows.with_ids(result.predictions["row_id"].to_numpy())
    frame = rows.features[shown]
    # A threshold for each group uses the group, even if the model is not shown it.
    uses_group = mitigations.decision and mitigations.decision.uses_group
    if uses_group and not set(protected) <= set(shown):
        frame = frame.assign(**{task.attribute: categories_of(rows.group.tolist())})
    return Inputs(frame, [*protected, task.attribute], known=True)
