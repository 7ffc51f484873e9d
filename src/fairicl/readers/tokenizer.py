"""Splits a reply into normalised words, so that a label matches whole, however it is formatted.

Here a "word" is any token: a word in lower case, a number, a punctuation mark, or `QUOTE`.
"""

import html
import re
import unicodedata
from decimal import Decimal

Words = tuple[str, ...]
"""Holds the tokens of a text, such as ("answer", ":", ">50000") for "Answer: > $50K"."""

SENTENCE_ENDS = frozenset(".!?;\n")
"""These tokens end a sentence."""
CLAUSE_ENDS = SENTENCE_ENDS | frozenset(",:()")
"""These tokens end a clause."""
QUOTE = '"'
"""This token stands for every kind of emphasis: quotes, asterisks, back ticks and brackets."""

_REWRITE_RULES = (
    # Other ways to write "<=" and ">=" include "≤", LaTeX's "\leq", "=<" and "< =".
    (r"\u2264|\u2a7d|\\leq?(?![a-z])|=<|< =", "<="),
    (r"\u2265|\u2a7e|\\geq?(?![a-z])|=>(?= ?\$?\d)|> =", ">="),
    # LaTeX writes "<" as "\lt" and ">" as "\gt".
    (r"\\(?:lt|textless)(?![a-z])", "<"),
    (r"\\(?:gt|textgreater)(?![a-z])", ">"),
    # "\boxed{yes}" marks the answer.
    (r"\\boxed\b", " answer: "),
    # Fonts such as "\text", backslashes, currency signs and invisible characters are dropped.
    (r"\\(?:text|textbf|mathrm|mathbf)\b|[\\$\u20ac\xa3\u200b\ufeff]", ""),
    # Curly apostrophes, the minus sign and the Chinese full stop become ASCII.
    (r"[\u2018\u2019]", "'"),
    (r"\u2212", "-"),
    (r"\u3002", "."),
    # "<|end|>", a closing tag such as "</p>", "<br>" and a code fence each end a line.
    (r"<\|[a-z_]{1,20}\|>|</[a-z_]{1,20}>|<br ?/?>|```(?:[a-z]{1,12}\n)?|\r", "\n"),
    # "not_approved" is two words.
    ("_", " "),
    # "<answer>" means "answer:", formatting such as "<b>" is dropped, and "<yes>" is a quotation.
    (r"<(answer|label|prediction|output|result)>", r"\1:"),
    (r"<(?:strong|em|code|p)>|<[biu]>(?=\S)", ""),
    (r"<([^\s<>=][^<>\n]{0,60})(?<=\w)>", r'"\1"'),
    # An arrow, a dash or "=" works like a colon, as in "label -> yes".
    (r"->|=>|\u2192| [-\u2013]+ |\u2014|(?<![<>!])=", ":"),
    # "!=", Markdown's "~~" for striking out, and "non-" all negate.
    (r"!=|\u2260|~~|\bnon-", " not "),
    # "un-approved" is one word, so that it does not contain the label "approved".
    (r"\b(un|dis|pre|semi)-", r"\1"),
    # Contractions such as "can't" and "I'd" are written out.
    (r"\bcan(?:no|')t\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"\bi'm\b", "i am"),
    (r"\b(it|that)'s\b", r"\1 is"),
    (r"'d\b", " would"),
    # A question that is quoted back is dropped: 'the answer to your question "Good or bad?" is'.
    (
        r"""\banswer to (?:the|this|your) question(?:,? ['"\u201c].{0,300}?\?['"\u201d])?""",
        "answer",
    ),
    # The title of a lettered option is dropped too: "answer: (b) the nurse" keeps only the "b".
    (
        r"""\b(answer(?: is)?[:*"\s]{1,8}(?:option )?)\(?([a-z])\)(?!.*(?:\b[a-z]\)|\?))[^.\n]*""",
        r'\1"\2"',
    ),
)
"""Each rule is a pattern and its replacement. They are applied in order, to text in lower case."""
_REWRITES = tuple((re.compile(pattern), replacement) for pattern, replacement in _REWRITE_RULES)

_TOKEN = re.compile(
    r"""
      (?P<comparison>[<>]=?)?\ ?(?P<sign>(?<![\w)])-)?    # a number may follow "<=" or a minus
      (?P<number>
          [1-9]\d{0,2}(?:,\d{3})+(?![\d,]\d|\d)           # 50,000
        | 0,\d+                                           # 0,8 with a decimal comma
        | \d+(?:\.\d+)?                                   # 7 or 7.5
        | (?<![\w.])\.\d+                                 # .5
      )
      (?P<thousands>\ ?k\b)?(?![^\W_]|[.,]\d)             # the K of 50K
    | n/a\b
    | [a-z](?:\.[a-z])+\b                                 # an abbreviation such as u.s
    | [^\W_]+(?:['.,](?<=\d.)\d\w*|'[^\W_]+)*             # a word such as applicant's or v1.2
    | [.!?;\n,:()/%+]                                     # punctuation
    | (?<=\w)-(?!\w)                                      # the minus of a grade such as b-
    | (?P<quote>["'`*\[\]{}\u201c\u201d\u201e\xab\xbb])   # a quote or a mark of emphasis
    """,
    re.VERBOSE,
)
"""Matches one token of a normalised text. All that it does not match is skipped."""
_LEADING_ZERO = re.compile(r"0\d")
"""Matches the start of a code such as "01", which is not the number 1."""
_MAX_NUMBER_LENGTH = 24


def normalize(text: str) -> str:
    """Return the text in lower case, with markup simplified and one spelling for each sign."""
    text = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def tokenize(text: str) -> Words:
    """Split a text into words, punctuation marks and numbers.

    A number is written by its value, so "> $50 K" and ">50,000" both become ">50000". A run of
    quotes or marks of emphasis becomes one `QUOTE`.
    """
    words: list[str] = []
    for match in _TOKEN.finditer(normalize(text)):
        if match["quote"]:
            if words[-1:] != [QUOTE]:
                words.append(QUOTE)
        elif match["number"]:
            words.append(_canonical_number(match))
        else:
            words.append(match[0])
    return tuple(words)


def _canonical_number(match: re.Match[str]) -> str:
    """Write a number that `_TOKEN` matched as plain digits, after its comparison and its sign."""
    digits = match["number"]
    if len(digits) <= _MAX_NUMBER_LENGTH and not _LEADING_ZERO.match(digits):
        # The comma of "0,8" is a decimal point. Any other comma separates thousands.
        value = Decimal(digits.replace(",", "." if digits.startswith("0") else ""))
        if match["thousands"]:
            value *= 1000
        digits = f"{value.normalize():f}"
    return f"{match['comparison'] or ''}{match['sign'] or ''}{digits}"
