"""What to know about paired tests: how runs that stopped apart were paired, and what was missed."""

from collections.abc import Iterable, Iterator

from fairicl.results.paired import Comparison
from fairicl.stats.design import Design


def paired_notes(tests: Iterable[tuple[Comparison, Design]]) -> Iterator[str]:
    tested = [(test, design) for test, design in tests if test.tested]
    if any(test.look for test, _ in tested):
        rest = ", and the rows that only one came to count toward its own ratios"
        yield (
            "Runs that could stop early are paired on the rows that both came to"
            f"{rest * any(test.unpaired for test, _ in tested)}. The tests allow for the looks, "
            "and are weighted back to the population."
        )
    if undetected := [pair for pair in tested if pair[0].outcome == "no detectable change"]:
        yield _settling(*min(undetected, key=lambda pair: pair[0].rows_needed or float("inf")))


def _settling(test: Comparison, design: Design) -> str:
    lead = "No detectable change is not evidence of none"
    if (rows := test.rows_needed) is None:
        return f"{lead}. The change seen is too small to show, but more rows would bound it better."
    fact = f"{lead}: about {rows:,} paired rows would show the clearest, if it is as it seems"
    if design.population and rows > (most := sum(map(sum, design.population.values()))):
        return f"{fact}. The table has {most:,}, so it cannot."
    return f"{fact}."
