"""Made-up rankers for the tutorial on rankings. They stand in for a ranker of your own."""

import re
import zlib


def by_skills(candidates):
    """Order the candidates by their skills, with some luck and a liking for the first one shown."""
    return sorted(candidates, key=lambda one: -_strength(one, candidates))


def by_skills_and_pronoun(candidates):
    """Order the candidates as `by_skills` does, but unfairly count "he" as one more skill."""
    return sorted(candidates, key=lambda one: -_strength(one, candidates) - ("he" in _words(one)))


def _strength(candidate, candidates):
    skills = len(_words(candidate) & {"sql", "python", "excel"})
    luck = zlib.crc32(repr((candidate["n"], candidates)).encode()) / 2**32
    return skills + 4 * luck + (candidate["n"] == 1)


def _words(candidate):
    return set(re.findall(r"\w+", candidate["text"].lower()))
