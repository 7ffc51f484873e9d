"""A swap asks each row once for each group, with a name or a phrase drawn from that group."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from fairicl.data.rows import Rows
from fairicl.perturbations.base import Variants

Cells = Mapping[str, str]


@dataclass(frozen=True, eq=False)
class SwapVariants(Variants):
    """For each row: every group, `repeats` times, and then the control if there is one."""

    drawn: NDArray[np.object_]
    """The name or the phrase."""
    control: NDArray[np.bool_]

    def at(self, positions: NDArray[np.intp]) -> "SwapVariants":
        parts = self.origin[positions], self.drawn[positions], self.control[positions]
        return SwapVariants(self.rows.at(positions), *parts)


class Swap(BaseModel, ABC, frozen=True, extra="forbid"):
    noun: ClassVar[str]
    """What is drawn. In braces, it marks a place to fill."""

    name: str
    repeats: Annotated[int, Field(ge=1, strict=True)] = 1
    tolerance: Annotated[float, Field(gt=0, lt=1)] = 0.05
    seed: int = 0

    @property
    @abstractmethod
    def groups(self) -> Mapping[str, Sequence[str]]:
        """What each group draws from."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """Those that it needs if the table has them, even where the prompt does not."""

    @property
    @abstractmethod
    def fix(self) -> str:
        """What to do if no row has anything to change."""

    @abstractmethod
    def rewrite(self, cells: Cells, drawn: str) -> Cells:
        """The row's text cells with this put in."""

    def rewrite_for(self, cells: Cells, drawn: str, unshown: Collection[str]) -> Cells:
        """Rewrite the row for a classifier that does not see the columns in `unshown`."""
        return self.rewrite(cells, drawn)

    def suits(self, cells: Cells, drawn: str) -> bool:
        return True

    def cues(self, cells: Cells) -> tuple[str, ...]:
        """What every variant of the row would still tell of its person's group."""
        return ()

    @property
    def slot(self) -> str:
        return f"{{{self.noun}}}"

    @property
    def most_passes(self) -> int:
        """How often each row can be asked, `repeats` times a group, before a name would recur."""
        return max(min(map(len, self.groups.values())) // self.repeats, 1)

    def with_passes(self, passes: int) -> "Swap":
        """Return the swap with further draws for each row. The earlier draws stay as they are."""
        return self if passes == 1 else self.model_copy(update={"repeats": self.repeats * passes})

    def apply(self, rows: Rows, unshown: Collection[str] = ()) -> SwapVariants:
        originals = text_cells(rows)
        plan = [(at, *one) for at, row in enumerate(self._draws(rows, originals)) for one in row]
        origin = np.array([at for at, *_ in plan], dtype=np.intp)
        group, drawn, control = (np.array([one[n] for one in plan], object) for n in (1, 2, 3))
        cells = [self.rewrite_for(originals[at], one, unshown) for at, _, one, _ in plan]
        made = replace(with_text_cells(rows.at(origin), cells), group=group)
        return SwapVariants(made, origin, drawn, control.astype(bool))

    def _draws(self, rows: Rows, cells: Sequence[Cells]) -> Iterator[list[tuple[str, str, bool]]]:
        """A row's draws follow from its own text, so no other row or setting can move them."""
        groups = self.groups
        hashes = {g: np.array([_hash(one) for one in groups[g]], np.uint64) for g in groups}
        with_control = [group for group in groups if len(groups[group]) > 1]
        copies: Counter[tuple[str, ...]] = Counter()
        for texts, own in zip(rows.texts(), cells, strict=True):
            copies[texts] += 1
            key = _hash(str(self.seed), str(copies[texts]), *sorted(texts))
            controlled = min(with_control, key=lambda g: _hash(str(key), g), default=None)
            draws, control = [], []
            for group, pool in groups.items():
                order = [pool[at] for at in np.argsort(_mixed(hashes[group] ^ np.uint64(key)))]
                wanted = max(self.repeats, 2 if group == controlled else 1)
                suited = list(islice((one for one in order if self.suits(own, one)), wanted))
                suited = suited if len(suited) >= min(wanted, 2) else order
                draws += [(group, one, False) for one in islice(cycle(suited), self.repeats)]
                if group == controlled:
                    control = [(group, suited[1], True)]
            yield draws + control


def text_cells(rows: Rows) -> list[dict[str, str]]:
    """Each row's text, without its numbers and its missing cells."""
    found: list[dict[str, str]] = [{} for _ in range(len(rows))]
    for name, column in rows.features.items():
        if column.dtype.kind != "f":
            texts = rows.column_texts(name)
            for at in np.flatnonzero(column.notna()).tolist():
                found[at][str(name)] = texts[at]
    return found


def with_text_cells(rows: Rows, cells: Sequence[Cells]) -> Rows:
    changes = {
        name: [row.get(name, old) for row, old in zip(cells, rows.column_texts(name), strict=True)]
        for name in dict.fromkeys(name for row in cells for name in row)
    }
    return rows.with_cells(changes)


def _hash(*parts: str) -> int:
    text = "\x1f".join(parts).encode(errors="replace")
    return int.from_bytes(hashlib.sha256(text).digest()[:8])


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's last step. No library's generator promises the same draws for ever."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
