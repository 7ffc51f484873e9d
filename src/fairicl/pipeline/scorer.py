"""One model, prompt and pool: how a row gets its demonstrations, its request and its score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fairicl.config.schema import Recipe
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.models.baselines import Baseline
from fairicl.pipeline.workbench import Workbench
from fairicl.prompts.template import Example, Prompt, Values
from fairicl.retrieval import ExampleSelector, without_copies

Demos = list[tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Scorer:
    recipe: Recipe
    task: Task
    pool: Rows
    balanced: bool
    bench: Workbench
    fixed: tuple[int, ...] | None = None
    """Demonstrations for every row, where a search chose them instead of a retriever."""

    @property
    def shots(self) -> int:
        model = self.recipe.model
        unused = isinstance(model, Baseline) and not model.uses_demonstrations
        return 0 if unused else self.recipe.shots

    @property
    def needs_search(self) -> bool:
        return self.recipe.demos.name == "fcg" and self.shots > 0 and self.fixed is None

    def showing(self, ids: Sequence[int]) -> "Scorer":
        fixed = tuple(int(i) for i in ids)
        return self.bench.once(lambda: replace(self, fixed=fixed), "showing", self, fixed)

    @cached_property
    def prompt(self) -> Prompt:
        recipe = self.recipe
        rule = recipe.fairness.rule(recipe.rule)
        return Prompt(self.task, recipe.prompt, rule, stated=bool(recipe.prompt.ask_probability))

    @cached_property
    def selector(self) -> ExampleSelector | None:
        if not self.shots or self.recipe.demos.name == "fcg":
            return None
        recipe, bench = self.recipe, self.bench
        settings = (self.task, self.pool, recipe.retriever, recipe.demos, recipe.shots, recipe.seed)
        return bench.once(
            lambda: ExampleSelector(
                *settings,
                store=bench.store,
                budget=bench.budget,
                progress=bench.progress,
                offline=bench.spending.offline,
            ),
            "selector",
            *settings,
        )

    @property
    def demonstrator(self) -> ExampleSelector | None:
        return self.selector

    def demos(self, rows: Rows) -> Demos:
        """Pool ids for each row, nearest last. May build an index and buy embeddings."""
        if source := self.selector:
            return self.bench.once(lambda: source.choose(rows), "demos", source, rows)
        if self.fixed:
            return without_copies(self.task, self.pool, self.fixed, rows)
        return [()] * len(rows)

    def texts(self, rows: Rows) -> list[Values]:
        return self.bench.once(rows.texts, "texts", rows)

    def examples(self, demos: Demos) -> dict[int, Example]:
        ids = np.unique(np.fromiter((i for row in demos for i in row), dtype=np.int64))

        def look_up() -> dict[int, Example]:
            rows = self.pool.with_ids(ids)
            pairs = zip(rows.texts(), rows.label.tolist(), strict=True)
            return dict(zip(ids.tolist(), pairs, strict=True))

        return self.bench.once(look_up, "examples", self.pool, ids.tobytes())

    def baseline(self, model: Baseline) -> Callable[[Rows, Demos], NDArray[np.float64]]:
        """The model fitted to the pool."""
        seed = self.recipe.seed
        return self.bench.once(
            lambda: model.scorer(self.task, self.pool, seed, balanced=self.balanced),
            *("baseline", model, self.pool, seed, self.balanced),
        )


def make_scorer(recipe: Recipe, task: Task, pool: Rows, balanced: bool, bench: Workbench) -> Scorer:
    return bench.once(
        lambda: Scorer(recipe, task, pool, balanced, bench), "scorer", recipe, task, pool, balanced
    )
