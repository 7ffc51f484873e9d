"""Defines the flags of `fairicl audit`."""

import argparse
from pathlib import Path

from fairicl.cli.audit_rankings import add_ranking_flags
from fairicl.cli.ll144 import add_ll144_flags
from fairicl.cli.reading import add_read_flags


def audit_parser() -> argparse.ArgumentParser:
    """Return the parser of the command's file and flags."""
    parser = argparse.ArgumentParser(
        prog="fairicl audit",
        description="Judge the fairness of a file of predictions. No model is called. Below, C is "
        "a column's name, V is a value in a column, and X is a number.",
        epilog="Exit codes: 0 done, 2 bad input, 3 the gate failed or is undecided.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV, text, xlsx, Parquet or JSON Lines")
    add(
        "--label",
        metavar="C",
        help="the column of true labels; without it, only selection rates are judged",
    )
    add(
        "--prediction",
        metavar="C",
        help="the column of predicted labels, or of numbers to use with --cutoff",
    )
    add(
        "--protected",
        metavar="C",
        required=True,
        action="append",
        help="the column of groups, such as sex; repeat it to judge several, and their "
        "intersections",
    )
    add("--positive", metavar="V", action="append", help="the positive label; may be repeated")
    add(
        "--negative",
        metavar="V",
        action="append",
        help="a prediction to count as negative, if it matches no true label; may be repeated",
    )
    add("--cutoff", metavar="X", help="predictions are numbers, and X or more is positive")
    add("--weight", metavar="C", help="the column of sampling weights")
    add(
        "--id",
        metavar="C",
        help="the column that identifies a person, so that their rows count as one person; if "
        "most ids have rows in several groups, the groups are compared within ids",
    )
    add(
        "--privileged",
        metavar="V",
        action="append",
        help="the reference group, once for each --protected (default: the largest)",
    )
    add(
        "--out",
        type=Path,
        default=Path("audit"),
        metavar="DIR",
        help="the folder to write to (default: audit)",
    )
    add(
        "--cuts",
        metavar="[C=]N,N",
        action="append",
        help="cut points for a numeric attribute, as 25,60 or age=25,60",
    )
    add("--score", metavar="C", help="a column of scores, where higher means more likely positive")
    add(
        "--criterion",
        metavar="NAME",
        help="the definition of fairness, such as demographic_parity or equalized_odds (default: "
        "generic, which judges the selection, true positive and false positive rates)",
    )
    add(
        "--adverse",
        action="store_true",
        help="the positive label is the one that people do not want",
    )
    add(
        "--explain",
        action="store_true",
        help="show which columns account for the gap between groups",
    )
    add(
        "--feature",
        metavar="C",
        action="append",
        help="a column for --explain to use (default: all); may be repeated",
    )

    add = parser.add_argument_group("if --prediction holds a model's raw replies").add_argument
    add("--field", metavar="PATH", help="the JSON field that holds the answer, as result.stage")
    add("--pattern", metavar="REGEX", help="a regular expression whose group captures the answer")
    add(
        "--replies",
        action="store_true",
        default=None,
        help="find one of the --positive and --negative answers, or of the true labels, in prose",
    )

    add = parser.add_argument_group("comparing like with like").add_argument
    add(
        "--by",
        metavar="C",
        action="append",
        help="also compare the groups within each value of this column: the job, product or date",
    )
    add(
        "--control",
        metavar="C",
        action="append",
        help="a numeric column to adjust for, such as a credit score; may be repeated",
    )
    add(
        "--not-by",
        metavar="C",
        action="append",
        help="a column not to search for a failure that pooling hides; may be repeated",
    )
    add(
        "--amount",
        metavar="C",
        help="a continuous outcome, such as a price, to compare; it needs no --prediction",
    )

    add = parser.add_argument_group("gate").add_argument
    add(
        "--gate-metrics",
        metavar="M,M",
        action="append",
        help="exit 3 unless these ratios pass, such as di, impact,tpr or rank",
    )
    add("--gate-min-accuracy", metavar="X", help="exit 3 if the accuracy is below X, from 0 to 1")
    add(
        "--gate-strict",
        action=argparse.BooleanOptionalAction,
        help="require a pass (the default), or judge by the estimate and ignore its interval",
    )

    add_ranking_flags(parser)
    add_ll144_flags(parser)
    add_read_flags(parser)
    return parser
