"""Fills the templates, which show every value as text."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from certify.report.numbers import counted, printable

_TEMPLATES = Environment(
    loader=PackageLoader("certify.report.html"),
    autoescape=True,
    undefined=StrictUndefined,
    # Autoescaping lets control codes and surrogates through. What has `__html__` is a template's own output.
    finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(counted=counted, commas="{:,}".format, split_at=lambda text, pattern: re.split(pattern, text))


def render(template: str, **values: object) -> str:
    """Pass no certificate: a template's values outlive the call, until the garbage collector runs."""
    html = _TEMPLATES.get_template(template).render(values)
    return re.sub(r"\n\s+", "\n", html) + "\n"  # a notebook exported to Markdown would show indented HTML as code
