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


def render(name: str, /, **context: object) -> str:
    """The text of the template at `name`, such as "map.mako". An undefined name is an error."""
    return str(_lookup().get_template(name).render(**context))


def render_def(name: str, definition: str, /, **context: object) -> str:
    """The text of one `<%def>` of the template at `name`."""
    return str(_lookup().get_template(name).get_def(definition).render(**context))
