"""The templates' environment."""

import functools
from typing import Any

import jinja2

from e2e.reduce.rendering import environment_of
from e2e.text import count


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = environment_of("e2e.inspection")
    environment.filters |= {"repr": repr, "counted": count}
    return environment
