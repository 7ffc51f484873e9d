"""Turns a page's elements into HTML: one file, with no script and nothing to fetch."""

from collections.abc import Callable, Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from fairicl.notices import Notice, public_text
from fairicl.reporting.page_elements import Element
from fairicl.reporting.template_cache import template_cache
from fairicl.stats.names import BAND
from fairicl.words import printable

_VERDICT_FOOTER = (
    "A measure passes when its whole 95% interval is inside its limits, fails when the interval "
    "is wholly outside them, and is otherwise inconclusive. For the ratio of two groups' rates, "
    f"the limits are {BAND[0]} and {BAND[1]}. A verdict covers one definition of fairness on this "
    "data, and is not a legal finding."
)


def render(title: str, body: Iterable[Element], footer: str = _VERDICT_FOOTER) -> str:
    """Return the HTML of a page with these elements."""
    return _template(formal=False).render(title=title, body=list(body), footer=footer)


def render_formal(title: str, body: Iterable[Element]) -> str:
    """Return the HTML of a page that is to be sent out or printed.

    Each notice shows its fact alone, examples are left out, and nothing is collapsed. There is no
    footer, because on paper it could be all that the last page holds.
    """
    return _template(formal=True).render(title=title, body=list(body), footer="")


@cache
def _template(*, formal: bool) -> Template:
    """Compile the template, which escapes all text and words each notice for its kind of page."""
    worded: Callable[[str | Notice], str] = public_text if formal else str

    def before_escaping(value: object) -> object:
        if isinstance(value, str | Notice) and not isinstance(value, Markup):
            # Escaping does not remove control codes, which have no place in a page either.
            return printable(worded(value))
        return value

    loader = PackageLoader("fairicl.reporting")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=before_escaping,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=template_cache(__file__, formal),
    )
    environment.filters["worded"] = worded
    environment.filters["kind"] = lambda element: type(element).__name__
    style = Markup(loader.get_source(environment, "style.css")[0])
    return environment.get_template("page.html", globals={"formal": formal, "style": style})
