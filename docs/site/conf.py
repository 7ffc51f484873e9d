"""Configures Sphinx to build the manual. Run `make docs`, and open build/site/index.html.

The source folder is the top of the repository. So the README and the changelog are pages too, and
a relative link means the same on the site as it does in the repository.
"""

import tomllib
from pathlib import Path

_PACKAGE = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))

project = _PACKAGE["project"]["name"]
release = _PACKAGE["project"]["version"]

extensions = ["myst_parser", "sphinx_external_toc"]
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/examples/README.md"]
# Naming these folders saves Sphinx from walking through them.
exclude_patterns = [".*", "build", "mlruns", "multirun", "outputs"]
external_toc_path = "docs/site/navigation.yml"

myst_heading_anchors = 4
highlight_language = "text"
# Smart punctuation would print a flag such as --gate with a dash in place of its two hyphens.
smartquotes = False

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["tables.css"]
html_extra_path = ["root"]
html_show_copyright = False
html_copy_source = False
html_use_index = False
