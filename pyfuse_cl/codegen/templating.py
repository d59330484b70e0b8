"""Finds and renders the Mako templates."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parent.parent


def template_folder() -> Path:
    """Inside the package once it is installed, and beside it in a checkout."""
    for folder in (_PACKAGE / "templates", _PACKAGE.parent / "templates"):
        if (folder / "functions").is_dir():
            return folder
    raise FileNotFoundError(
        f"pyfuse_cl's kernel templates are neither in nor beside {_PACKAGE}; reinstall the package"
    )


@cache
def _lookup() -> Any:
    # Mako loads Pygments, which would slow down every `import pyfuse_cl`.
    from mako.lookup import TemplateLookup

    return TemplateLookup(
        directories=[str(template_folder())], strict_undefined=True, filesystem_checks=False
    )


def template(name: str) -> Any:
    """The template at `name`, such as "kernel.mako"."""
    return _lookup().get_template(name)


def render(name: str, definition: str = "body", /, **context: object) -> str:
    """The text of a template, or of one `<%def>` of it. An undefined name is an error."""
    return str(template(name).get_def(definition).render(**context))
